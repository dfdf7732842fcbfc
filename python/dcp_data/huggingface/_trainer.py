"""transformers' Trainer on dcp's loader."""

import json
import os
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from dcp_data._core import Error, UsageError
from dcp_data._grid import Grid
from dcp_data._request import Batch, Subset
from dcp_data.huggingface._data import Data
from dcp_data.huggingface._dataloader import DataLoader
from dcp_data.huggingface._inputs import IGNORED, Inputs, model_inputs, pack_inputs
from dcp_data.huggingface._pack_check import has_recurrent_layers, keeps_samples_apart

STATE_FILE = "dcp_loader_state.json"

# If transformers stopped calling one of these, a resumed run would silently read other data.
_HOOKS = ("_inner_training_loop", "_init_training_state", "_save_checkpoint", "get_resumed_dataloader")


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a `Data` as `train_dataset` and `eval_dataset`. All else is as in transformers' Trainer."""

    def __init__(self, *values: Any, train_dataset: Data | None = None, **kwargs: Any) -> None:
        if missing := [name for name in _HOOKS if not hasattr(transformers.Trainer, name)]:
            raise Error(
                f"the Trainer of transformers {transformers.__version__} has no {missing[0]}, which dcp "
                "needs. dcp is tested with transformers 5.27"
            )
        for name in ("data_collator", "formatting_func"):
            if kwargs.get(name) is not None:
                raise UsageError(f"dcp makes the batches from stored tokens, so leave out {name}")
        if train_dataset is not None:
            _check_is_data(train_dataset)
        super().__init__(*values, train_dataset=self._placeholder(train_dataset), **kwargs)
        self.train_dataset = train_dataset
        self._check_arguments()
        self._takes_packs: bool | None = None
        self._train_data: DataLoader | None = None
        self._checkpoint: str | None = None  # The one that training resumes from.
        self._step_units = 1  # The tokens that carry loss in this step, on all ranks. DPO counts pairs.
        self._eval_sums = torch.zeros(
            2
        )  # Of the loss and of its units, in this rank's part of an evaluation.

    # TRL's trainers change the following methods.

    def _placeholder(self, data: Data | None) -> Any:
        """What the base class's constructor gets as its dataset."""
        return None

    def _default_keywords(self, data: Data, is_training: bool) -> dict[str, Any]:
        """The Loader's keywords that the arguments imply. Those of `data` win."""
        return {"seed": self.args.seed if self.args.data_seed is None else self.args.data_seed}

    def _unsupported_arguments(self) -> dict[str, bool]:
        args = self.args
        return {
            "several GPUs in one process (launch it with torchrun)": args.n_gpu > 1,
            "tensor, context or sequence parallelism": self.get_tp_size()
            * self.get_cp_size()
            * self.get_sp_size()
            > 1,
            "dataloader_drop_last": args.dataloader_drop_last,
            "batch_eval_metrics": args.batch_eval_metrics,
            f"train_sampling_strategy={args.train_sampling_strategy!r}": args.train_sampling_strategy
            != "random",
        }

    def _rows_per_example(self, keywords: dict[str, Any]) -> int:
        if keywords.get("preference"):
            raise UsageError("this trainer would learn the rejected answers too; use DPOTrainer for pairs")
        return 1

    def _takes_shifted_labels(self) -> bool:
        return False

    def _inputs_of(self, batches: list[Batch], multiple: int) -> Inputs:
        if "cu_seqlens" not in batches[0]:
            return model_inputs(
                batches[0], pad_to_multiple_of=multiple, shift_labels=self._takes_shifted_labels()
            )
        # Attention with a mask takes time for the square of a row's width, so each pack gets a row. Kernels
        # that read the offsets of the samples want a single row.
        attention = self.model.config.get_text_config()._attn_implementation
        as_rows = attention in ("eager", "sdpa") and not has_recurrent_layers(self.model)
        return pack_inputs(batches, multiple, self._takes_shifted_labels(), as_rows)

    def _units_in(self, inputs: Inputs) -> torch.Tensor:
        """How many terms the loss of these inputs is the mean of."""
        return inputs["shift_labels" if "shift_labels" in inputs else "labels"].ne(IGNORED).sum()

    def _mean_loss(self, model: Any, inputs: Inputs, return_outputs: bool) -> Any:
        """The loss over this rank's units. If there are none, it does not count."""
        if model.training and self._units_in(inputs) == 0:
            # The mean of no labels is NaN, which would spoil the gradients that the other ranks wait for.
            inputs = inputs | {key: torch.zeros_like(inputs[key]) for key in inputs if key.endswith("labels")}
        return super().compute_loss(model, inputs, return_outputs=return_outputs)

    # The data.

    def get_train_dataloader(self) -> DataLoader:
        max_steps = self.args.max_steps if self.args.max_steps > 0 else None
        return self._dataloader(
            self.train_dataset,
            "train",
            self._train_batch_size,
            self.args.gradient_accumulation_steps,
            max_steps,
        )

    def get_eval_dataloader(self, eval_dataset: Data | str | None = None) -> DataLoader:
        data = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        return self._dataloader(data or self.eval_dataset, "valid", self.args.eval_batch_size)

    def get_test_dataloader(self, test_dataset: Data) -> DataLoader:
        return self._dataloader(test_dataset, "test", self.args.eval_batch_size)

    def _dataloader(
        self, data: Any, subset: Subset, batch_size: int, accumulation: int = 1, max_steps: int | None = None
    ) -> DataLoader:
        _check_is_data(data)
        keywords = self._default_keywords(data, subset == "train") | data.loader_keywords(subset)
        multiple = keywords.pop("pad_to_multiple_of", None) or 1
        scheduler = keywords.get("sequence_packing_scheduler")
        if scheduler not in (None, "best_fit") or keywords.get("dynamic_context_parallel"):
            raise UsageError("a trainer needs equally many micro-batches in each step, so pack with best_fit")
        if scheduler or keywords.get("dataloader_inter_document_masking"):
            self._check_model_takes_packs()
        elif any(keywords.get(kind) for kind in ("sft", "preference", "use_varlen_dataset")):
            keywords["pad_to_multiple_of"] = (
                1  # The inputs are padded to `multiple` once they have their width.
            )
        rows = batch_size * self._rows_per_example(keywords)
        keywords |= {
            "grid": Grid(dp=self.accelerator.num_processes),
            "rank": self.accelerator.process_index,
            "micro_batch_size": 1 if scheduler else rows,
        }
        return DataLoader(
            keywords,
            lambda batches: self._inputs_of(batches, multiple),
            batches_per_pass=rows if scheduler else 1,
            accumulation=accumulation,
            max_steps=max_steps,
        )

    def _check_arguments(self) -> None:
        for name, is_given in self._unsupported_arguments().items():
            if is_given:
                raise UsageError(f"dcp's {type(self).__name__} does not support {name}")

    def _check_model_takes_packs(self) -> None:
        if self._takes_packs is None:
            model = self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
            is_sharded = (
                self.is_deepspeed_enabled
                or self.is_fsdp_enabled
                or self.is_distributed_loading_by_transformers
            )
            with self.accelerator.autocast():
                self._takes_packs = keeps_samples_apart(model, can_run=not is_sharded)
        if not self._takes_packs:
            raise UsageError(
                f"{type(self.model).__name__} would let the samples of a pack see each other. Train it on "
                "padded rows"
            )

    # The loss.

    def get_batch_samples(
        self, epoch_iterator: Iterator[Inputs], num_batches: int, device: Any
    ) -> tuple[list[Inputs], Any]:
        batches = [inputs for _, inputs in zip(range(num_batches), epoch_iterator, strict=False)]
        units = torch.stack([self._units_in(inputs) for inputs in batches]).sum().to(device)
        self._step_units = max(int(self.accelerator.gather(units).sum()), 1)
        # The gradients are averaged over the ranks. The base class makes up for that only with this argument.
        ranks = 1 if self.args.average_tokens_across_devices else self.accelerator.num_processes
        return batches, torch.tensor(
            self._step_units / ranks, device=device
        ) if self._divides_by_step_units() else None

    def compute_loss(
        self, model: Any, inputs: Inputs, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if model.training and num_items_in_batch is not None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        units = self._units_in(inputs)
        result = self._mean_loss(model, inputs, return_outputs)
        loss = result[0] if return_outputs else result
        if model.training:
            # The base class takes the mean over the micro-batches and ranks, whatever their sizes.
            parts = self.current_gradient_accumulation_steps * self.accelerator.num_processes
            loss = loss * (units * parts / self._step_units)
        elif units > 0:
            self._eval_sums += torch.stack([loss.detach().float() * units, units.float()]).cpu()
        return (loss, result[1]) if return_outputs else loss

    def _divides_by_step_units(self) -> bool:
        """Whether the base class's loss is a sum over tokens, divided by `num_items_in_batch`."""
        if self.loss_is_scaled_for_ga is not None:
            return bool(self.loss_is_scaled_for_ga)
        return bool(self.model_accepts_loss_kwargs or self.compute_loss_func is not None)

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        """Reports the mean over the whole set, which depends neither on the batch size nor on the ranks."""
        self._eval_sums = torch.zeros(2, dtype=torch.float64)
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        loss, units = self.accelerator.reduce(self._eval_sums.float().to(self.args.device), "sum").tolist()
        if units > 0:
            output.metrics[f"{metric_key_prefix}_loss"] = loss / units
        return output

    # Saving and resuming.

    def _inner_training_loop(
        self, *values: Any, resume_from_checkpoint: str | None = None, **kwargs: Any
    ) -> Any:
        self._checkpoint = None if self.args.ignore_data_skip else resume_from_checkpoint
        return super()._inner_training_loop(*values, resume_from_checkpoint=resume_from_checkpoint, **kwargs)

    def set_initial_training_values(self, args: Any, dataloader: DataLoader) -> tuple[Any, ...]:
        self._train_data = dataloader
        *values, max_steps = super().set_initial_training_values(args, dataloader)
        if self._checkpoint is None:
            return (*values, max_steps)
        path = os.path.join(self._checkpoint, STATE_FILE)
        if not os.path.exists(path):
            raise Error(
                f"{path} is missing, so dcp does not know where the run stopped. To start the data again, "
                "set ignore_data_skip=True"
            )
        with open(path) as file:
            saved = json.load(file)
        dataloader.load_state_dict(saved["loader"], saved["global_step"])
        # With another global batch size, the rest of the data takes another number of steps.
        return (*values, max_steps + saved["global_step"] - dataloader.steps_done())

    def _init_training_state(self, max_steps: int, steps_per_epoch: int, *args: Any) -> tuple[int, int]:
        start: tuple[int, int] = super()._init_training_state(max_steps, steps_per_epoch, *args)
        if self._checkpoint is None or self._train_data is None:
            return start
        epoch, steps = divmod(self._train_data.steps_done(), steps_per_epoch)
        return epoch, steps * self.args.gradient_accumulation_steps

    def get_resumed_dataloader(self, dataloader: DataLoader, num_batches: int) -> DataLoader:
        """The loader is at its position already, so no batch is read only to be skipped."""
        return dataloader

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        if self._train_data is not None:
            self.state.epoch = (
                self._train_data.epochs_done()
            )  # The last step may have had fewer micro-batches.
        super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # This comes first, so that a checkpoint which the base class has completed always has the file.
        if self.args.should_save and self._train_data is not None:
            step = self.state.global_step
            folder = os.path.join(self._get_output_dir(trial), f"{PREFIX_CHECKPOINT_DIR}-{step}")
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, STATE_FILE), "w") as file:
                json.dump({"global_step": step, "loader": self._train_data.state_dict()}, file)
        super()._save_checkpoint(model, trial)


def _check_is_data(data: object) -> None:
    if not isinstance(data, Data):
        raise TypeError(
            f"dcp's trainers read a dcp_data.huggingface.Data, not a {type(data).__name__}. Give Data the "
            "keywords that you would give a Loader, without the batch sizes"
        )
