"""A data loader for torchtitan 0.4 and later. See docs/guides/training-loop.md."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import grain.python as grain
import numpy as np
from torchtitan.components.data.collators import TextCollator
from torchtitan.components.data.dataset import TextSequence
from torchtitan.components.data.loader import BaseDataLoader
from torchtitan.components.data.types import DatasetBuildContext, TrainingMicrobatch
from torchtitan.components.loss import IGNORE_INDEX

from dcp_data import Batch, Error, Grid, Loader, UsageError

__all__ = ["DataLoader"]


class DataLoader(BaseDataLoader):  # type: ignore[misc]
    """Megatron's samples, end to end as torchtitan's micro-batches. It resumes at any number of ranks."""

    @dataclass(kw_only=True, slots=True)
    class Config(BaseDataLoader.Config):  # type: ignore[misc]
        flags: dict[str, Any] = field(default_factory=dict)
        """dcp_data.Loader's keywords. torchtitan gives the length, the micro-batch size and the ranks."""
        repeat: bool = False
        """Start again at the end. torchtitan's validator sets this."""
        continue_data: bool = False
        """If the options have changed since the checkpoint, each dataset goes on from where it stopped."""

    def __init__(
        self,
        config: Config,
        *,
        dp_world_size: int,
        dp_rank: int,
        tokenizer: Any,
        max_context_length: int,
        num_tokens_per_microbatch: int,
        **_: Any,
    ) -> None:
        rows, rest = divmod(num_tokens_per_microbatch, max_context_length)
        if rest != 0:
            raise UsageError(
                f"a micro-batch of {num_tokens_per_microbatch} tokens is not a whole number of samples "
                f"of {max_context_length}"
            )
        self.max_num_documents = config.max_num_documents
        self._repeat = config.repeat
        self._continues = config.continue_data
        # torchtitan slices for context parallelism itself.
        self._open = functools.partial(
            Loader,
            **config.flags,
            seq_length=max_context_length,
            micro_batch_size=rows,
            grid=Grid(dp=dp_world_size),
            rank=dp_rank,
            framework="numpy",
        )
        self.loader = self._open()
        self._start = self.loader.state_dict()
        context = DatasetBuildContext(
            tokenizer=tokenizer,
            max_context_length=max_context_length,
            num_tokens_per_microbatch=num_tokens_per_microbatch,
            read_options=grain.ReadOptions(),
            max_num_documents=config.max_num_documents,
            num_mtp_layers=config.num_mtp_layers,
        )
        # It pins the memory, and counts the tokens of each depth of multi-token prediction.
        self._collate = TextCollator.Config().build(context=context)

    def __iter__(self) -> Iterator[TrainingMicrobatch]:
        while True:
            yield from self.loader._batches_as(self._convert)
            if not self._repeat:
                return
            self.loader.load_state_dict(self._start)
            if len(self.loader) == 0:
                return

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not state_dict:  # It is empty where a checkpoint leaves the loader out.
            return
        if self._continues:
            earlier, self.loader = self.loader, self._open(continue_from=state_dict)
            earlier.close()
        else:
            self.loader.load_state_dict(state_dict)

    def close(self) -> None:
        self.loader.close()

    def _convert(self, batch: Batch) -> TrainingMicrobatch:
        positions = batch["position_ids"].ravel()
        padding = batch["padding_mask"].ravel() if "padding_mask" in batch else None
        if self.max_num_documents is not None:
            documents = np.count_nonzero((positions if padding is None else positions[~padding]) == 0)
            if documents > self.max_num_documents:
                raise Error(
                    f"a micro-batch holds {documents} documents, but max_num_documents is "
                    f"{self.max_num_documents}; raise it"
                )
        labels = np.where(batch["loss_mask"] != 0, batch["labels"], IGNORE_INDEX).ravel()
        return self._collate(
            [
                TextSequence(
                    input_ids=batch["tokens"].ravel(),
                    labels=labels,
                    positions=positions,
                    padding_mask=padding,
                )
            ]
        )
