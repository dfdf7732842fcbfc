"""A training job's samples by number."""

from typing import Any, NamedTuple, SupportsIndex

from dcp_data import _core
from dcp_data._indexed import position
from dcp_data._request import Batch, Framework, Subset, core_of, from_dlpack


class Piece(NamedTuple):
    """A run of a sample's tokens that comes from one document."""

    dataset: str
    document: int
    first_token: int
    ids: list[int]


class Dataset:
    """The samples that a Loader with the same keywords draws, by number, as whole rows with every field.

    It has no threads, so it may be shared, forked and pickled, as the workers of a torch DataLoader need.
    """

    def __init__(self, *, subset: Subset = "train", framework: Framework | None = None, **flags: Any) -> None:
        self._keywords = {"subset": subset, "framework": framework, **flags}
        grid = flags.pop("grid", None)
        request = _core.Request(flags, core_of(grid), subset)
        self._core = _core.Dataset(request, from_dlpack(framework))

    def __len__(self) -> int:
        return self._core.size()

    def __getitem__(self, index: SupportsIndex) -> Batch:
        return self._core.read(position(index, len(self), "sample"))

    def pieces(self, index: SupportsIndex) -> list[Piece]:
        """Where a sample's inputs and its last label come from."""
        return [Piece(*piece) for piece in self._core.pieces(position(index, len(self), "sample"))]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_core"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Dataset.__init__(self, **self._keywords)
