"""A training job's batches in order."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from dcp_data import _core
from dcp_data._core import UsageError
from dcp_data._device import current_stream, device_ordinal
from dcp_data._grid import Grid
from dcp_data._launch import launched_rank
from dcp_data._request import Batch, Framework, Subset, checked_state, config_of, from_dlpack

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import LoaderKeywords

_SIZE_KEYWORDS = [f"{axis}_parallel_size" for axis in ("data", "context", "tensor_model", "pipeline_model")]


class StepTotals(NamedTuple):
    """Over the whole global batch, without its padding."""

    supervised_tokens: int
    length_sum: int
    squared_length_sum: int


class LengthSums(NamedTuple):
    """Over the whole global batch, with the padding that the plan gave each sample."""

    length_sum: int
    squared_length_sum: int


class Step(list[Batch]):
    """This rank's micro-batches of one global batch."""

    __slots__ = ("_host_offsets", "number", "padded_totals", "totals")
    number: int  # 0 is Megatron's iteration 1.
    totals: StepTotals | None  # Only for variable-length samples.
    padded_totals: LengthSums | None  # Only for packs.
    _host_offsets: list[bytes]  # Each pack's cu_seqlens, cu_seqlens_padded and dummy tokens, as int32.

    @classmethod
    def _of(cls, parts: "_core.StepParts") -> "Step":
        batches, number, totals, padded_totals, host_offsets = parts
        step = cls(batches)
        step.number, step._host_offsets = number, host_offsets
        step.totals = totals and StepTotals(*totals)
        step.padded_totals = padded_totals and LengthSums(*padded_totals)
        return step


class Loader:
    """Yields one rank's steps in order, while C++ threads read ahead. A batch stays valid while it is held.

    The keywords are the flags of dcp-batches, with underscores. `rank` defaults to that of torch.distributed
    or torchrun, and `grid` to data parallelism over all their ranks. Batches hold torch tensors if torch is
    installed, and else NumPy arrays. With `device="cuda"` they are on the GPU, ready for the stream that is
    current when they are taken. One thread at a time may use a Loader, and no forked child.
    """

    def __init__(
        self,
        *,
        subset: Subset = "train",
        grid: Grid | None = None,
        rank: int | None = None,
        framework: Framework | None = None,
        device: Any = None,
        **options: "Unpack[LoaderKeywords]",
    ) -> None:
        sizes = [name for name in _SIZE_KEYWORDS if options.get(name) is not None]
        if grid is not None and sizes:
            raise UsageError(f"give either grid or {sizes[0]}")
        world_size = None
        if rank is None:
            rank, world_size = launched_rank()
            if options.get("train_config") is not None:
                options.setdefault("world_size", world_size)
            elif grid is None and not sizes:
                grid = Grid(dp=world_size)
        config = config_of({"rank": rank, "subset": subset, **options}, grid)
        self.rank = rank
        self.grid = Grid._wrap(config.grid)
        if world_size not in (None, self.grid.world_size):
            raise UsageError(
                f"the grid has {self.grid.world_size} ranks, but the job has {world_size}; "
                "correct the grid, or give rank= to read as one of its ranks"
            )
        ordinal = device_ordinal(device)
        if ordinal is not None and framework == "numpy":
            raise UsageError("NumPy has no arrays on a GPU: leave out device or framework")
        self._stream = current_stream(ordinal)
        self._core: _core.Loader | None = _core.Loader(config, from_dlpack(framework), ordinal)
        self._start = None if subset == "train" else self.state_dict()

    def __len__(self) -> int:
        """The steps that are left."""
        return self._open().steps_left()

    def __iter__(self) -> "Loader":
        """Goes on from where the last loop stopped. After its end, a valid or test loader starts again."""
        if self._start is not None and len(self) == 0:
            self.load_state_dict(self._start)
        return self

    def __next__(self) -> Step:
        core = self._open()
        parts = core.peek_step(self._stream())
        if parts is None:
            raise StopIteration
        step = Step._of(parts)
        core.taken = True  # No call may follow, since Python raises KeyboardInterrupt after calls.
        return step

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError("a Loader batches and reads ahead by itself, so iterate over it; Dataset has items")

    def batches(self) -> Iterator[Batch]:
        """The same micro-batches, one at a time. Like the Loader, this iterator may go on after an error."""
        return self._batches_as(None)

    @property
    def consumed_samples(self) -> int:
        """What all ranks together have read, in whole steps."""
        return self._open().consumed_samples()

    def state_dict(self) -> dict[str, int | str]:
        """The position after the last whole step. It is the same on every rank."""
        return self._open().state()

    def load_state_dict(self, state_dict: Mapping[str, int | str]) -> None:
        """Goes on from a state of any grid or micro-batch size, or refuses if the order would change.

        To go on with other options, give the state to a new Loader as `continue_from`.
        """
        self._open().load_state(checked_state(state_dict))

    def stats(self) -> dict[str, Any]:
        """What this rank has been handed, how long it has waited, and how far each source has been read."""
        return self._open().stats()

    def close(self) -> None:
        """Stops the threads now, and not when the Loader is collected. Batches stay valid."""
        self._core = None

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Loader has threads, so it cannot be pickled; use state_dict(), or a Dataset")

    def _batches_as(self, convert: Callable[[Batch], Any] | None) -> Iterator[Any]:
        """batches(), each passed through `convert`. A batch counts as taken only once that has returned."""
        return _Batches(iter(self), convert)

    def _open(self) -> _core.Loader:
        if self._core is None:
            raise UsageError("this Loader is closed")
        return self._core


class _Batches(Iterator[Any]):
    def __init__(self, loader: Loader, convert: Callable[[Batch], Any] | None) -> None:
        self._loader: Loader | None = loader
        self._convert = convert

    def __next__(self) -> Any:
        if self._loader is None:
            raise StopIteration
        core = self._loader._open()
        batch = core.peek_batch(self._loader._stream())
        if batch is None:
            self._loader = None
            raise StopIteration
        result = batch if self._convert is None else self._convert(batch)
        core.taken = True  # As in Loader.__next__, no call may follow.
        return result
