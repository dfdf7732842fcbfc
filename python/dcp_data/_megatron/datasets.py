"""Megatron's dataset builder and the datasets that it returns."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import torch
from megatron.core.datasets import blended_megatron_dataset_builder, gpt_dataset
from megatron.core.datasets.utils import Split

from dcp_data._core import UsageError
from dcp_data._dataset import Dataset
from dcp_data._indexed import position
from dcp_data._megatron import continuation, interfaces, release
from dcp_data._megatron.config import config_keywords
from dcp_data._megatron.guard import admit
from dcp_data._megatron.packing import wrap_data_iterator

# Read before install() replaces the class.
MegatronsBuilder = release.attribute(blended_megatron_dataset_builder, "BlendedMegatronDatasetBuilder")

# The flag that chooses each of Megatron's other datasets. The first part of a name that matches decides.
_FLAG_OF_DATASET = {
    "Mock": "--mock-data",
    "FIM": "--fim-data",
    "Varlen": "--use-varlen-dataset",
    "SFT": "--sft",
}
_CHAT_DATASETS = ("SFTDataset", "VarlenDataset")


class GPTDataset(Dataset):
    """One split, with the items of Megatron's GPTDataset or, for a blend, of its BlendedDataset."""

    __module__ = "dcp_data.megatron"  # The name in pickles.
    _shift = 0  # What to add to a number of Megatron's sampler to get a position in the run.

    def __init__(self, split: Split, keywords: dict[str, Any]) -> None:
        self.split = self.index_split = split
        self.keywords = {"subset": split.name, "framework": "torch", **keywords}
        super().__init__(**self.keywords, micro_batch_size=1)


class ContinuedDataset(GPTDataset):
    """The training data of a continued run. Its items have the numbers that Megatron's sampler gives them."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        start, (size, *others) = keywords["consumed_samples"], keywords["sample_counts"]
        sampler_start, left = release.sampler_range(size)
        super().__init__(Split.train, keywords | {"sample_counts": [start + left, *others]})
        self._shift = start - sampler_start
        self._first_item: int = int(self._state_at(start, 0)["phase_start"]) - self._shift

    def __len__(self) -> int:
        return self._first_item + super().__len__()

    def _number_of(self, index: SupportsIndex) -> int:
        item = position(index, len(self), "sample")
        if item < self._first_item:
            raise IndexError(f"sample {item} was read before the run changed, at sample {self._first_item}")
        return item - self._first_item


class BlendedMegatronDatasetBuilder:
    """Takes the arguments of Megatron's builder. Further keywords are dcp's flags, and win over `config`.

    Unlike Megatron's, it uses no barrier, so the ranks need not all call it.
    """

    def __init__(
        self,
        cls: type,
        sizes: Sequence[int | None],
        is_built_on_rank: Callable[[], bool],
        config: Any,
        **flags: Any,
    ) -> None:
        interfaces.check_builder(MegatronsBuilder)
        self._refuse_overrides()
        self.cls, self.sizes, self.is_built_on_rank, self.config = cls, sizes, is_built_on_rank, config
        if _is_only_packed(cls):
            return
        _refuse_other_datasets(cls)
        release.validate_dataset_config(config)
        counts = [-1 if size is None else size for size in sizes]
        self._keywords = config_keywords(config) | {"sample_counts": counts} | flags

    def build(self) -> list[Any]:
        """The train, valid and test datasets. With multiple validation sets, the second is a list."""
        if _is_only_packed(self.cls):
            return self._build_with_megatron()
        if torch.distributed.is_initialized() and not self.is_built_on_rank():
            return [None] * len(Split)
        return [self._build(split) for split in Split]

    def _build(self, split: Split) -> GPTDataset | list[GPTDataset] | None:
        config = self.config
        blend = config.blend or config.blend_per_split[split.value]
        if blend is None or (config.blend and config.split_matrix[split.value] is None):
            return None
        prefixes, weights = blend
        if (
            split == Split.valid
            and config.multiple_validation_sets
            and not config.blend
            and len(prefixes) > 1
        ):
            return [GPTDataset(split, self._keywords | {"validation_set": i}) for i in range(len(prefixes))]
        is_blend = len(prefixes) > 1 or bool(config.blend and weights)
        keywords = self._keywords | {"dataset_id": is_blend}
        if split == Split.train:
            keywords |= continuation.training_keywords(keywords)
            if continuation.job.continues and "continue_from" in keywords:
                return ContinuedDataset(keywords)
        return GPTDataset(split, keywords)

    def _build_with_megatron(self) -> list[Any]:
        for blend in filter(None, [self.config.blend, *(self.config.blend_per_split or [])]):
            for path in blend[0]:
                if os.path.exists(f"{path}.idx"):
                    raise UsageError(
                        f"{path} is tokenized, and Megatron's {self.cls.__name__} reads text. Give it the "
                        "JSONL file, or return a dcp_data.megatron.PackedLoader from the dataset provider"
                    )
        datasets = list(MegatronsBuilder(self.cls, self.sizes, self.is_built_on_rank, self.config).build())
        admit(datasets)
        return datasets

    def _refuse_overrides(self) -> None:
        """After install(), a subclass that was written for Megatron's builder derives from this one."""
        for name in vars(MegatronsBuilder):
            if hasattr(self, name) and not hasattr(BlendedMegatronDatasetBuilder, name):
                raise UsageError(
                    f"{type(self).__name__} overrides {name} of Megatron's builder, which dcp's builder "
                    "never calls. Run this job without dcp"
                )


def _is_only_packed(cls: type) -> bool:
    """Whether `cls` is one of Megatron's datasets of chats, and the model will get dcp's packs of them."""
    return (
        cls.__name__ in _CHAT_DATASETS
        and release.job_packs_sequences()
        and getattr(sys.modules.get("megatron.training.training"), "wrap_data_iterator", None)
        is wrap_data_iterator
    )


def _refuse_other_datasets(cls: type) -> None:
    if cls in (gpt_dataset.GPTDataset, GPTDataset):
        return
    flag = next((f" ({flag})" for part, flag in _FLAG_OF_DATASET.items() if part in cls.__name__), "")
    remedy = "Run this job without dcp"
    if cls.__name__ in _CHAT_DATASETS and release.installed().has_packing:
        remedy = (
            "Let dcp pack its samples, with install() and --sequence-packing-scheduler, or run without dcp"
        )
    raise UsageError(f"dcp stands in for GPTDataset, not for {cls.__name__}{flag}. {remedy}")
