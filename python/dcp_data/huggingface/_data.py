"""What a trainer is given in place of a dataset."""

from typing import TYPE_CHECKING, Any

from dcp_data._core import UsageError
from dcp_data._request import Subset

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import LoaderKeywords

# The Loader's keywords that the training arguments decide, and the argument to give in place of each.
_DECIDED_BY = {
    "micro_batch_size": "per_device_train_batch_size",
    "global_batch_size": "gradient_accumulation_steps",
    "step_batch_size_schedule": "gradient_accumulation_steps",
    "eval_micro_batch_size": "per_device_eval_batch_size",
    "eval_global_batch_size": "per_device_eval_batch_size",
    "epochs": "num_train_epochs",
    "train_iters": "max_steps",
    "train_samples": "max_steps",
    "consumed_samples": "resume_from_checkpoint",
    "continue_from": "resume_from_checkpoint",
}


class Data:
    """Names the data for a trainer's `train_dataset` or `eval_dataset`, with the keywords of a Loader.

    The trainer adds the batch sizes, the length of the run and the ranks. Without `split`, all of `data_path`
    is read. With it, `subset` defaults to "train" for training and to "valid" for evaluation.
    """

    def __init__(self, *, subset: Subset | None = None, **options: "Unpack[LoaderKeywords]") -> None:
        self.subset = subset
        self.options: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        for keyword, argument in _DECIDED_BY.items():
            if keyword in self.options:
                raise UsageError(f"the trainer decides {keyword}; set its {argument} instead")

    def loader_keywords(self, default_subset: Subset) -> dict[str, Any]:
        subset = self.subset or default_subset
        keywords = {"subset": subset, **self.options}
        if "data_path" in keywords or "data_args_path" in keywords:
            keywords.setdefault("split", [int(subset == name) for name in ("train", "valid", "test")])
        return keywords

    def __repr__(self) -> str:
        return f"Data(subset={self.subset!r}, **{self.options!r})"
