"""TRL's SFTTrainer and DPOTrainer on dcp's loader. TRL still computes the losses and the metrics."""

from typing import Any

import datasets
import torch
import trl

from dcp_data._core import UsageError
from dcp_data._request import Batch
from dcp_data.huggingface._data import Data
from dcp_data.huggingface._inputs import IGNORED, Inputs, model_inputs
from dcp_data.huggingface._trainer import Trainer


class _TrlTrainer(Trainer):
    def _placeholder(self, data: Data | None) -> Any:
        """TRL looks at the first example to learn what sort of data it has, and prepares the model for it."""
        if data is not None and data.options.get("use_varlen_dataset"):
            return datasets.Dataset.from_dict({"text": [""]})
        messages = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "!"}]
        return datasets.Dataset.from_dict({"messages": [messages]})

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def _default_keywords(self, data: Data, is_training: bool) -> dict[str, Any]:
        keywords = super()._default_keywords(data, is_training)
        keywords["pad_to_multiple_of"] = self.args.pad_to_multiple_of
        if self.args.max_length is not None and "seq_length" not in data.options:
            # TRL counts a sample's tokens, and dcp its inputs, which leave out the last token.
            keywords |= {"seq_length": self.args.max_length - 1, "overflow": "truncate"}
        return keywords

    def _unsupported_arguments(self) -> dict[str, bool]:
        mode = self.args.truncation_mode
        return super()._unsupported_arguments() | {f"truncation_mode={mode!r}": mode != "keep_start"}


class SFTTrainer(_TrlTrainer, trl.SFTTrainer):  # type: ignore[misc]
    """Takes a `Data` of chats or plain text. `max_length` and `packing` mean what they do in TRL."""

    def _default_keywords(self, data: Data, is_training: bool) -> dict[str, Any]:
        args = self.args
        keywords = super()._default_keywords(data, is_training)
        keywords["sft"] = not data.options.get("use_varlen_dataset")
        if args.packing if is_training or args.eval_packing is None else args.eval_packing:
            keywords["sequence_packing_scheduler"] = "best_fit"
            if "seq_length" in keywords:
                keywords["max_seqlen_per_dp_cp_rank"] = args.max_length
            if args.packing_strategy == "bfd_split":
                keywords["overflow"] = "split"
        return keywords

    def _unsupported_arguments(self) -> dict[str, bool]:
        args = self.args
        return super()._unsupported_arguments() | {
            "packing_strategy='wrapped'": args.packing and args.packing_strategy == "wrapped",
            "chat_template_path (give the template to dcp-preprocess)": args.chat_template_path is not None,
        }

    def _takes_shifted_labels(self) -> bool:
        """TRL's own loss reads them with any model, so a pack stays within max_length."""
        return self.compute_loss_func is None and self.label_smoother is None and self.compute_metrics is None


class DPOTrainer(_TrlTrainer, trl.DPOTrainer):  # type: ignore[misc]
    """Takes a `Data` of preference pairs. As in TRL, a batch size counts pairs."""

    def _default_keywords(self, data: Data, is_training: bool) -> dict[str, Any]:
        return super()._default_keywords(data, is_training) | {"preference": True}

    def _precompute_ref_logps(self, *_: Any, **__: Any) -> None:
        raise UsageError("dcp's DPOTrainer does not support precompute_ref_log_probs")

    def _rows_per_example(self, keywords: dict[str, Any]) -> int:
        if not keywords["preference"] or keywords.get("sequence_packing_scheduler"):
            raise UsageError("DPOTrainer reads preference pairs as padded rows")
        return 2

    def _inputs_of(self, batches: list[Batch], multiple: int) -> Inputs:
        inputs = model_inputs(batches[0], pad_to_multiple_of=multiple)
        inputs["completion_mask"] = (inputs["labels"] != IGNORED).long()
        # dcp alternates chosen and rejected rows, and TRL wants all the chosen ones first.
        keys = ("input_ids", "attention_mask", "completion_mask")
        return {key: torch.cat([inputs[key][0::2], inputs[key][1::2]]) for key in keys}

    def _units_in(self, inputs: Inputs) -> torch.Tensor:
        return _real_pairs(inputs).sum()

    def _mean_loss(self, model: Any, inputs: Inputs, return_outputs: bool) -> Any:
        is_real = _real_pairs(inputs)
        is_real_on = self.accelerator.gather(is_real.long()).view(-1, len(is_real))
        if is_real_on.all():
            return trl.DPOTrainer.compute_loss(self, model, inputs, return_outputs)

        # An epoch's last micro-batch has padding. TRL would count it in the mean, and needs equally many
        # pairs on every rank. So the pairs run one at a time, and padding becomes a pair that weighs nothing.
        loss: Any = 0
        for pair in is_real_on.any(dim=0).nonzero().flatten().tolist() or [0]:
            one = {key: value[[pair, pair + len(is_real)]] for key, value in inputs.items()}
            if not is_real[pair]:
                one = {key: torch.ones_like(value) for key, value in one.items()}
            loss = loss + trl.DPOTrainer.compute_loss(self, model, one) * is_real[pair]
        loss = loss / is_real.sum().clamp(min=1)
        if not return_outputs:
            return loss
        with torch.no_grad():
            return loss, model(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])


def _real_pairs(inputs: Inputs) -> torch.Tensor:
    return inputs["completion_mask"].chunk(2)[0].any(dim=1)
