"""Hugging Face datasets and iterables of dicts, in the two forms that C++ reads: Arrow batches and JSONL."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dcp_data._core import Error, UsageError, printable

_ROWS_AT_A_TIME = 1000
_CHARACTERS_AT_A_TIME = 256 << 10
_NO_ROW = object()


class JsonLines:
    """Writes each row by itself, so that no row loses a field for being unlike those before it."""

    def __init__(self, rows: Iterable[Any], *, drops_nulls: bool = False, schema: Any = None) -> None:
        self._rows = iter(rows)
        self._drops_nulls = drops_nulls
        self._schema = schema
        self._done = 0
        self._encode = json.JSONEncoder(default=_plain_value).encode

    def __call__(self, keys: Sequence[str]) -> bytes:
        """The next lines, with the fields that `keys` need. Empty at the end."""
        wanted = {key.rsplit(".", cuts)[0] for key in keys for cuts in range(key.count(".") + 1)}
        lines, size = [], 0
        try:
            for row in itertools.islice(self._rows, _ROWS_AT_A_TIME):
                lines.append(self._line(row, wanted))
                self._done += 1
                size += len(lines[-1])
                if size >= _CHARACTERS_AT_A_TIME:
                    break
        except Exception as error:  # The caller's generator can raise anything.
            raise Error(printable(f"the rows:{self._done + 1}: {type(error).__name__}: {error}")) from error
        return "".join(lines).encode()

    def _line(self, row: Any, wanted: set[str]) -> str:
        if not isinstance(row, Mapping):
            raise TypeError(f"a row must be a dict, not a {type(row).__name__}")
        fields = {key: value for key, value in row.items() if key in wanted}
        if self._drops_nulls:
            fields = _without_nulls(fields, self._schema)
        # A row without the wanted fields keeps the names of its own, which the error then lists.
        return self._encode(fields or dict.fromkeys(map(str, row))) + "\n"


def _plain_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "tolist"):  # An array, a tensor or one of their scalars.
        return value.tolist()
    raise TypeError(f"JSON has no {type(value).__name__}; turn it into text, numbers, lists or dicts")


def _without_nulls(value: Any, kind: Any) -> Any:
    """`kind` is the value's Arrow type, if it is known. The nulls within a Json value are the user's own."""
    if hasattr(kind, "extension_name"):
        return value
    if isinstance(value, dict):
        kinds = {field.name: field.type for field in kind or ()}
        return {key: _without_nulls(item, kinds.get(key)) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item, getattr(kind, "value_type", None)) for item in value]
    return value


def readable(input: Any) -> Any:
    """JsonLines, an object with `__arrow_c_stream__`, or else what should be paths."""
    if hasattr(input, "with_format") and hasattr(input, "iter"):
        return _from_hugging_face(input)
    if hasattr(input, "__arrow_c_stream__") or isinstance(input, str | bytes | os.PathLike):
        return input
    if isinstance(input, Mapping):
        raise UsageError(f"choose one split of the dataset: {', '.join(map(str, input))}")
    if not isinstance(input, Iterable):
        return input
    rows = iter(input)
    first = next(rows, _NO_ROW)
    if first is _NO_ROW and isinstance(input, Iterator):
        return JsonLines([])
    return JsonLines(itertools.chain([first], rows)) if isinstance(first, Mapping) else input


def _from_hugging_face(dataset: Any) -> Any:
    """The rows that iterating over the dataset gives. Arrow is faster, but only a table has one schema.

    A dataset gives a row None for the fields that only other rows have, so such fields are left out again.
    """
    if not hasattr(dataset, "format"):  # It is streamed.
        return JsonLines(dataset.with_format(None), drops_nulls=True)
    form = dataset.format
    if form["type"] == "custom":
        return JsonLines(dataset, drops_nulls=True)
    columns = None if form["output_all_columns"] else form["columns"]
    # An extension type, such as that of the Json feature, is decoded on the way out of the table.
    if any("extension<" in str(kind) for kind in dataset.data.schema.types):
        return JsonLines(
            dataset.with_format(None, columns=columns), drops_nulls=True, schema=dataset.data.schema
        )

    import pyarrow

    # The table itself knows nothing of a shuffle, a selection or a filter.
    tables = dataset.with_format("arrow", columns=columns).iter(_ROWS_AT_A_TIME)
    first = next(tables, None)
    if first is None:
        return pyarrow.table({})
    batches = (batch for table in itertools.chain([first], tables) for batch in table.to_batches())
    return pyarrow.RecordBatchReader.from_batches(first.schema, batches)
