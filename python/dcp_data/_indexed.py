"""Megatron's .bin and .idx files, as NumPy arrays."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import TracebackType
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dcp_data import _core
from dcp_data._core import Error, UsageError

Path = str | os.PathLike[str]
position = _core.position


class IndexedDataset:
    """The sequences of PREFIX.bin and PREFIX.idx, with the members of Megatron's class of this name.

    Opening takes constant time. A dataset may be shared between threads, forked and pickled. A copy reads the
    same data as the original, or raises an error that names the file which has changed.
    """

    def __init__(self, path_prefix: Path, mmap: bool = True) -> None:
        self.path_prefix = os.fspath(path_prefix)
        self._files = _core.IndexedDataset(os.fsencode(path_prefix), mmap, None)
        self._reopening = (_core.absolute_prefix(os.fsencode(path_prefix)), mmap, self._files.identity())

    def __getstate__(self) -> dict[str, Any]:
        opened = ("_files", "sequence_lengths", "document_indices", "sequence_modes")
        return {name: value for name, value in vars(self).items() if name not in opened}

    @cached_property
    def _files(self) -> _core.IndexedDataset:
        """A copy opens at its first use, where a DataLoader's worker can pass an error to its parent."""
        return _core.IndexedDataset(*self._reopening)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._files.dtype()

    @property
    def token_count(self) -> int:
        return self._files.token_count()

    @cached_property
    def sequence_lengths(self) -> NDArray[np.int32]:
        return self._files.lengths().view(np.int32)

    @cached_property
    def document_indices(self) -> NDArray[np.int64]:
        """Document d is the sequences from document_indices[d] up to document_indices[d + 1]."""
        return self._files.document_bounds().view(np.int64)

    @cached_property
    def sequence_modes(self) -> NDArray[np.int8] | None:
        modes = self._files.modes()
        return modes.view(np.int8) if len(modes) else None

    def __len__(self) -> int:
        return self._files.size()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.get, range(len(self)))

    @overload
    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(index, slice):
            numbers = range(len(self))[index]
            return self._files.read_each(numbers.start, numbers.step, len(numbers))
        return self._files.read(index, 0, None)

    def get(self, idx: SupportsIndex, offset: int = 0, length: int | None = None) -> NDArray[Any]:
        """A part of one sequence; by default all from `offset` on."""
        return self._files.read(idx, offset, length)

    @property
    def document_count(self) -> int:
        return self._files.document_count()

    def document(self, index: SupportsIndex) -> NDArray[Any]:
        """All the sequences of a document, joined."""
        number = position(index, self.document_count, "document")
        first, end = self._files.sequences_of(number)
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
        if not overwrite and any(
            _core.file_exists(os.fsencode(self.path_prefix + end)) for end in (".bin", ".idx")
        ):
            raise Error(f"{self.path_prefix}: there is a dataset already; replace it with overwrite=True")
        self.dtype: np.dtype[Any] = np.dtype(np.dtype(dtype).name)
        self._writer: _core.DatasetWriter | None = _core.DatasetWriter(
            os.fsencode(path_prefix), self.dtype.name, multimodal
        )

    def add_document(
        self, tokens: ArrayLike, lengths: Sequence[int] | None = None, modes: Sequence[int] | None = None
    ) -> None:
        """`lengths` cuts the document into sequences; by default it has one, or none if it is empty."""
        writer, kinds = self._open(), () if modes is None else self._exactly(modes, np.int8).tolist()
        if not writer.add_document(tokens, lengths, kinds):  # It takes only the usual kinds as they are.
            added = writer.add_document(self._exactly(tokens, self.dtype), lengths, kinds)
            assert added

    def add_documents(self, tokens: ArrayLike, lengths: ArrayLike) -> None:
        """Adds many documents, whose tokens lie end to end. This is far faster than one call for each."""
        ids, sizes = self._exactly(tokens, self.dtype), self._exactly(lengths, np.int32)
        self._open().add_documents(ids.view(np.uint8), sizes)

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

    def _exactly(self, values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
        """NumPy alone would wrap an id that is too large."""
        given = np.asarray(values)
        if given.ndim != 1 or given.dtype.kind not in "biuf":
            raise UsageError(f"{self.path_prefix}: expected a flat array of numbers")
        converted = np.require(given, dtype, ["C_CONTIGUOUS", "ALIGNED"])
        if converted.dtype != given.dtype and (changed := converted != given).any():
            raise UsageError(f"{self.path_prefix}: {given[changed][0]} does not fit in {converted.dtype}")
        return converted
