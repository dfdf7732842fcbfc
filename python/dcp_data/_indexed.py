"""Megatron's .bin and .idx files, as NumPy arrays."""

import operator
import os
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dcp_data import _core
from dcp_data._core import Error, UsageError

Path = str | os.PathLike[str]


def position(index: SupportsIndex, size: int, what: str) -> int:
    """Counts a negative index from the end."""
    number = operator.index(index)
    if not -size <= number < size:
        raise IndexError(f"there is no {what} {number}; there are {size}, counted from 0")
    return number % size


class IndexedDataset:
    """The sequences of PREFIX.bin and PREFIX.idx, with the members of Megatron's class of this name.

    Opening takes constant time. A dataset may be shared between threads, forked and pickled.
    """

    def __init__(self, path_prefix: Path, mmap: bool = True) -> None:
        self.path_prefix = os.fspath(path_prefix)
        self._arguments = (os.path.abspath(path_prefix), mmap)
        self._files = _core.IndexedDataset(os.fsencode(path_prefix), mmap)
        self.dtype: np.dtype[Any] = np.dtype(self._files.dtype())
        self.token_count = self._files.token_count()
        self.sequence_lengths: NDArray[np.int32] = self._files.lengths().view(np.int32)
        #: Document d is the sequences from document_indices[d] up to document_indices[d + 1].
        self.document_indices: NDArray[np.int64] = self._files.document_bounds().view(np.int64)
        modes = self._files.modes()
        self.sequence_modes: NDArray[np.int8] | None = modes.view(np.int8) if len(modes) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __len__(self) -> int:
        return len(self.sequence_lengths)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.get, range(len(self)))

    @overload
    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(index, slice):
            return [self.get(number) for number in range(len(self))[index]]
        return self.get(index)

    def get(self, idx: SupportsIndex, offset: int = 0, length: int | None = None) -> NDArray[Any]:
        """A part of one sequence; by default all from `offset` on."""
        sequence = position(idx, len(self), "sequence")
        size = int(self.sequence_lengths[sequence])
        end = size if length is None else offset + length
        if not 0 <= offset <= end <= size:
            raise IndexError(f"sequence {sequence} has {size} tokens, so none from {offset} up to {end}")
        return self._files.read(sequence, offset, end - offset)

    @property
    def document_count(self) -> int:
        return len(self.document_indices) - 1

    def document(self, index: SupportsIndex) -> NDArray[Any]:
        """All the sequences of a document, joined."""
        number = position(index, self.document_count, "document")
        first, end = self.document_indices[number : number + 2]
        return np.concatenate([np.empty(0, self.dtype), *map(self.get, range(first, end))])


class DatasetWriter:
    """Writes a dataset in constant memory. Give `dtype`, or `vocab_size` for Megatron's choice of it.

    The dataset appears whole at finish(), or at the end of a `with` block that raised nothing. A writer that
    ends in any other way leaves nothing behind.
    """

    def __init__(
        self,
        path_prefix: Path,
        *,
        dtype: DTypeLike | None = None,
        vocab_size: int | None = None,
        multimodal: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.path_prefix = os.fspath(path_prefix)
        if dtype is None and vocab_size is not None:
            dtype = _core.dtype_for_vocabulary(vocab_size)
        elif dtype is None or vocab_size is not None:
            raise UsageError("give either dtype or vocab_size")
        if not overwrite and any(os.path.exists(self.path_prefix + end) for end in (".bin", ".idx")):
            raise Error(f"{self.path_prefix}: there is a dataset already; replace it with overwrite=True")
        self.dtype: np.dtype[Any] = np.dtype(np.dtype(dtype).name)
        self._multimodal = multimodal
        self._writer: _core.DatasetWriter | None = _core.DatasetWriter(
            os.fsencode(path_prefix), self.dtype.name, multimodal
        )

    def add_document(
        self, tokens: ArrayLike, lengths: Sequence[int] | None = None, modes: Sequence[int] | None = None
    ) -> None:
        """`lengths` cuts the document into sequences; by default it has one, or none if it is empty."""
        ids = self._exactly(tokens, self.dtype)
        sizes = ([len(ids)] if len(ids) else []) if lengths is None else list(lengths)
        self._check_lengths(len(ids), sum(sizes), min(sizes, default=0))
        kinds = [] if modes is None else self._exactly(modes, np.int8).tolist()
        if len(kinds) != (len(sizes) if self._multimodal else 0):
            raise UsageError(
                f"{self.path_prefix}: only a multimodal dataset has modes, one for each sequence"
            )
        self._open().add_document(ids.view(np.uint8), sizes, kinds)

    def add_documents(self, tokens: ArrayLike, lengths: ArrayLike) -> None:
        """Adds many documents, whose tokens lie end to end. This is far faster than one call for each."""
        ids, sizes = self._exactly(tokens, self.dtype), self._exactly(lengths, np.int32)
        self._check_lengths(len(ids), int(sizes.sum(dtype=np.int64)), int(sizes.min(initial=0)))
        if self._multimodal:
            raise UsageError(f"{self.path_prefix}: a multimodal dataset needs add_document(), for its modes")
        self._open().add_documents(ids.view(np.uint8), sizes[sizes != 0], (sizes != 0).astype(np.uint32))

    def finish(self) -> None:
        self._open().finish()
        self._writer = None

    def __enter__(self) -> "DatasetWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, _: object, __: TracebackType | None) -> None:
        try:
            if kind is None and self._writer is not None:
                self.finish()
        finally:
            self._writer = None

    def _open(self) -> _core.DatasetWriter:
        if self._writer is None:
            raise UsageError(f"{self.path_prefix}: this writer is closed")
        return self._writer

    def _check_lengths(self, tokens: int, total: int, least: int) -> None:
        if total != tokens or least < 0:
            raise UsageError(f"{self.path_prefix}: the lengths do not divide up the {tokens} tokens")

    def _exactly(self, values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
        """NumPy alone would wrap an id that is too large."""
        given = np.asarray(values)
        if given.ndim != 1 or given.dtype.kind not in "biuf":
            raise UsageError(f"{self.path_prefix}: expected a flat array of numbers")
        converted = np.ascontiguousarray(given, dtype)
        if converted.dtype != given.dtype and (changed := converted != given).any():
            raise UsageError(f"{self.path_prefix}: {given[changed][0]} does not fit in {converted.dtype}")
        return converted
