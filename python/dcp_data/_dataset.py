"""A training job's samples by number."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from dcp_data import _core
from dcp_data._grid import Grid
from dcp_data._indexed import position
from dcp_data._launch import warn_on_rank_0
from dcp_data._request import Batch, Framework, Subset, config_of, from_dlpack

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import LoaderKeywords

# The files that are read before the pin is, so the pin's working directory does not reach them.
_FILE_KEYWORDS = (
    "tokenizer_model",
    "vocab_file",
    "merge_file",
    "train_config",
    "continue_from",
    "mask_documents",
)


class Piece(NamedTuple):
    """A run of a sample's tokens that comes from one document."""

    dataset: str
    document: int
    first_token: int
    ids: list[int]


class Dataset:
    """The samples that a Loader with the same keywords draws, by number, as whole rows with every field.

    It has no threads, so it may be shared, forked and pickled, as the workers of a torch DataLoader need.
    A copy reads the same data as the original, or raises an error that names the file which has changed.
    """

    def __init__(
        self,
        *,
        subset: Subset = "train",
        grid: Grid | None = None,
        rank: int | None = None,
        framework: Framework | None = None,
        **options: "Unpack[LoaderKeywords]",
    ) -> None:
        self._keywords: dict[str, Any] = {
            "subset": subset,
            "grid": grid,
            "rank": rank,
            "framework": framework,
            **options,
        }
        self._pinned: dict[str, Any] = {}
        warn_on_rank_0(self._samples.warnings())  # This pins the data now, and not at the first read.
        for name in _FILE_KEYWORDS:
            if isinstance(path := options.get(name), str | os.PathLike) and os.path.exists(path):
                # A file keeps its name and its neighbours, since in the hub's cache it links to a bare blob.
                folder, file = (path, "") if os.path.isdir(path) else os.path.split(path)
                self._pinned[name] = os.path.normpath(os.path.join(os.path.realpath(folder), file))

    @cached_property
    def _samples(self) -> _core.Dataset:
        """A copy opens at its first read, where a DataLoader's worker can pass an error to its parent."""
        keywords = self._keywords | self._pinned
        grid, framework = keywords.pop("grid", None), keywords.pop("framework")
        return _core.Dataset(config_of(keywords, grid), from_dlpack(framework))

    def _pinned_keywords(self) -> dict[str, Any]:
        """With these added to its keywords, another Dataset or a Loader reads the same data as this one."""
        if "_pin" not in self._pinned:
            self._pinned["_pin"] = self._samples.pin()
        return self._pinned

    def __len__(self) -> int:
        return self._samples.size()

    def __getitem__(self, index: SupportsIndex) -> Batch:
        return self._samples.read(self._number_of(index))

    def pieces(self, index: SupportsIndex) -> list[Piece]:
        """Where a sample's inputs and its last label come from."""
        return [Piece(*piece) for piece in self._samples.pieces(self._number_of(index))]

    def _number_of(self, index: SupportsIndex) -> int:
        return position(index, len(self), "sample")

    def _state_at(self, consumed_samples: int, step: int) -> dict[str, int | str]:
        """The state_dict() of a Loader at this position, for a framework that counts the steps itself."""
        return self._samples.state_at(consumed_samples, step)

    def __getstate__(self) -> dict[str, Any]:
        self._pinned_keywords()
        return {name: value for name, value in vars(self).items() if name != "_samples"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_pinned": {}} | state)  # Older pickles have no pin.
