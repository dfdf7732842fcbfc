"""Stands in for a trainer's torch DataLoader. accelerate never sees it, and so cannot shard it again."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dcp_data._core import UsageError
from dcp_data._dataset import Dataset
from dcp_data._loader import Loader
from dcp_data._request import Batch
from dcp_data.huggingface._inputs import Inputs


class DataLoader:
    """Yields one epoch of this rank's model inputs, `accumulation` of them for each step but the last.

    With `max_steps`, the whole run counts as one epoch, as it does for an iterable dataset. `convert` makes
    the inputs of one forward pass from `batches_per_pass` of the loader's micro-batches.
    """

    def __init__(
        self,
        keywords: Mapping[str, Any],
        convert: Callable[[list[Batch]], Inputs],
        *,
        batches_per_pass: int,
        accumulation: int,
        max_steps: int | None,
    ) -> None:
        self._convert = convert
        self._batches_per_pass = batches_per_pass
        self._accumulation = accumulation
        self._max_steps = max_steps
        self._step_samples: int = (
            keywords["micro_batch_size"] * batches_per_pass * accumulation * keywords["grid"].world_size
        )
        self._keywords: dict[str, Any] = {
            **keywords,
            "global_batch_size": self._step_samples,
            "framework": "torch",
        }
        self._loader: Loader | None = None
        self._epoch = 0
        if max_steps is None:
            self._epoch_samples = len(Dataset(**self._keywords, epochs=1))
        else:
            self._epoch_samples = max_steps * self._step_samples
        self._epoch_steps: int = math.ceil(self._epoch_samples / self._step_samples)
        # The trainer asks this for its length only, to report the number of examples.
        self.dataset = range(self._epoch_samples // (2 if keywords.get("preference") else 1))

    def __len__(self) -> int:
        return self._epoch_steps * self._accumulation

    def __iter__(self) -> Iterator[Inputs]:
        if self._loader is None or len(self._loader) == 0:
            self._loader = self._open_epoch()
        for step in self._loader:
            for first in range(0, len(step), self._batches_per_pass):
                yield self._convert(step[first : first + self._batches_per_pass])

    def set_epoch(self, epoch: int) -> None:
        if epoch != self._epoch:
            self._epoch, self._loader = epoch, None

    def steps_done(self) -> int:
        """The steps of the present batch size that come before the position, over all epochs."""
        steps_left = self._epoch_steps if self._loader is None else len(self._loader)
        return (self._epoch + 1) * self._epoch_steps - steps_left

    def epochs_done(self) -> float:
        return self.steps_done() / self._epoch_steps

    def state_dict(self) -> dict[str, Any]:
        self._loader = self._open_epoch() if self._loader is None else self._loader
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], global_step: int) -> None:
        """Goes on after `global_step` steps, which may have had another batch size."""
        consumed = int(state["consumed_samples"])
        if self._max_steps is None:
            self._epoch = max(consumed - 1, 0) // self._epoch_samples
            self._loader = self._open_epoch()
        else:
            self._loader = self._open_steps(consumed, max(self._max_steps - global_step, 0))
        self._loader.load_state_dict(state)

    def _open_epoch(self) -> Loader:
        if self._max_steps is not None:
            return self._open_steps(0, self._max_steps)
        # A run of this many epochs ends with a partial step, as each epoch of a trainer does.
        start = self._epoch * self._epoch_samples
        return Loader(**self._keywords, epochs=self._epoch + 1, consumed_samples=start)

    def _open_steps(self, start: int, steps: int) -> Loader:
        end = start + steps * self._step_samples
        loader = Loader(**self._keywords, train_samples=end, consumed_samples=start)
        if len(loader) < steps:
            raise UsageError(
                f"the data ends after {len(loader)} of {steps} steps, because a blend without weights is "
                "read once. Give weights, or num_train_epochs in place of max_steps"
            )
        return loader
