"""Packs samples that only one rank holds. See docs/guides/rerouting.md."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from dcp_data import _core
from dcp_data._core import Error, UsageError
from dcp_data._device import current_stream, device_ordinal, torch_from_capsule
from dcp_data._loader import Step
from dcp_data._read_ahead import ReadAhead

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import RerouterKeywords

Samples = Iterable[Any]

_DTYPES = {
    "tokens": np.int64,
    "labels": np.int64,
    "loss_mask": np.float32,
    "position_ids": np.int64,
    "padded_seq_len": np.int64,
}


class Rerouter:
    """Plans each step over the samples of all the ranks in `group`, and brings every rank its own slices.

    The group's rank is dp_rank * cp + cp_rank. Further keywords are the packing flags, with underscores.
    Every rank makes the same calls in the same order, from its training thread.
    """

    def __init__(
        self,
        group: Any = None,
        *,
        max_seqlen_per_dp_cp_rank: int,
        device: Any = None,
        route: Literal["all_gather", "send_receive"] = "all_gather",
        timeout: float = 600,
        **options: "Unpack[RerouterKeywords]",
    ) -> None:
        from dcp_data._host_group import HostGroup

        ordinal = device_ordinal(device)
        self._stream = current_stream(ordinal)
        self._group = HostGroup(group, timeout)
        # NCCL starts only if all ranks want it.
        if len(set(self._group.gather_json(ordinal is None))) > 1:
            raise UsageError("the ranks of a Rerouter need the same settings, but only some have a device")
        keywords = {"max_seqlen_per_dp_cp_rank": max_seqlen_per_dp_cp_rank, "route": route, **options}
        self._core: _core.Rerouter | None = _core.Rerouter(
            keywords, self._group, torch_from_capsule(), ordinal, float(timeout)
        )
        self._ahead: ReadAhead[_core.PreparedStep | None] = ReadAhead(self)
        self._next_job = 0  # The number of the one whose step is handed over next.
        self._is_reading = False

    def reroute(self, samples: Samples) -> Step:
        """This rank's micro-batches of the step that all ranks' `samples` make. Either may be empty."""
        self._check_nothing_ahead()
        return self._deliver(self._prepare(lambda: samples))

    def steps(self, source: Iterable[Samples]) -> Iterator[Step]:
        """Reroutes each item of `source` as a step, until every rank's has ended.

        A thread reads `source` one step ahead. The iterator may go on after a break or an error.
        """
        self._check_nothing_ahead()
        job = partial(self._prepare_next, iter(source))
        steps = iter(partial(self._take, job), None)
        self._is_reading = True
        self._ahead.start(self._next_job, job)
        return steps

    def stats(self) -> dict[str, int]:
        """The steps prepared so far, and the bytes of tokens that this rank has sent and received in them."""
        return self._open().stats()

    def close(self) -> None:
        """Ends the thread and the connections now. Batches stay valid."""
        self._ahead.close()
        self._core = None
        vars(self).pop("_group", None)

    def __enter__(self) -> "Rerouter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> _core.Rerouter:
        if self._core is None:
            raise UsageError("this Rerouter is closed")
        return self._core

    def _check_nothing_ahead(self) -> None:
        self._open()
        if self._is_reading:
            raise UsageError("steps() has read a step ahead, which would be lost. Go on with its iterator")

    def _take(self, job: Callable[[], _core.PreparedStep | None]) -> Step | None:
        """Python raises KeyboardInterrupt after calls, so each call here is safe to repeat."""
        self._open()
        number = self._next_job
        outcome: Step | _core.PreparedStep | BaseException | None = self._ahead.wait(number)
        if outcome is not None:
            self._ahead.start(number + 1, job)
        if isinstance(outcome, _core.PreparedStep):
            try:
                outcome = self._deliver(outcome)
            except Error as error:
                outcome = error
        failure, step = (outcome, None) if isinstance(outcome, BaseException) else (None, outcome)
        # No call may follow.
        self._next_job, self._is_reading = number + 1, outcome is not None
        del self._ahead.outcomes[number]
        if failure is not None:
            raise failure
        return step

    def _prepare(self, get_samples: Callable[[], Samples]) -> _core.PreparedStep:
        try:
            arrays = _arrays_of_all(get_samples())
        except Exception as error:
            # The other ranks are waiting for this one's lengths, so they hear of it too.
            reason = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
            self._ahead.exchange(lambda: self._open().fail(reason))
            raise
        return self._ahead.exchange(lambda: self._open().prepare(arrays))

    def _prepare_next(self, items: Iterator[Samples]) -> _core.PreparedStep | None:
        ended = False

        def get_samples() -> Samples:
            nonlocal ended
            try:
                return next(items)
            except StopIteration:
                ended = True
                return ()

        while (prepared := self._prepare(get_samples)).empty():
            if all(self._ahead.exchange(lambda: self._group.gather_json(ended))):
                return None
        return prepared

    def _deliver(self, prepared: _core.PreparedStep) -> Step:
        return Step._of(self._open().deliver(prepared, self._stream()))


def on_host(values: Any) -> NDArray[Any]:
    """A list, an array, or a torch tensor on any device."""
    return np.asarray(values.numpy(force=True) if hasattr(values, "detach") else values)


def _arrays_of_all(samples: Samples) -> list[tuple[NDArray[Any], ...]]:
    if isinstance(samples, Mapping):
        raise Error("a step is a list of samples, not one dict")
    arrays = []
    for sample in samples:
        fields = sample if isinstance(sample, Mapping) else {"tokens": sample}
        if "tokens" not in fields or not fields.keys() <= _DTYPES.keys():
            raise Error(
                f"a sample has tokens, and may have labels, loss_mask and position_ids; not {list(fields)}"
            )
        arrays.append(tuple(_array(name, fields.get(name), dtype) for name, dtype in _DTYPES.items()))
    return arrays


def _array(name: str, values: Any, dtype: type) -> NDArray[Any]:
    if values is None:
        return np.empty(0, dtype)
    array = on_host(values)
    if array.ndim != 1 or len(array) == 0:
        raise Error(f"a sample's {name} must have one dimension and some values, not the shape {array.shape}")
    if array.dtype != dtype and not np.can_cast(
        array.dtype, dtype, "same_kind" if name == "loss_mask" else "safe"
    ):
        raise Error(f"a sample's {name} are {array.dtype}, which {np.dtype(dtype)} cannot hold")
    return np.ascontiguousarray(array, dtype)
