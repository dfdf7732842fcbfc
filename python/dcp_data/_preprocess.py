"""Text to datasets, from files or from Arrow data in this process."""

import itertools
import json
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

from dcp_data import _core
from dcp_data._chat import renderer_factory

_ROWS_AT_A_TIME = 1000


def preprocess(
    input: Any,
    *,
    on_progress: Callable[[int, int], object] | None = None,
    chat_template: str | os.PathLike[str] | None = None,
    chat_template_kwargs: Mapping[str, Any] | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Does what dcp-preprocess does, with its flags as keywords, and returns the summary of its --json.

    `input` is a path, folder or glob, or a list of them; a Hugging Face dataset; or anything with
    `__arrow_c_stream__`, such as a pyarrow table or reader or a Polars frame. `on_progress` is called on this
    thread with the bytes done and the total, which is 0 for a stream.

    With sft=True, `chat_template` is "tokenizer" for the model's own Jinja template, a file or a template,
    and `chat_template_kwargs` are its variables (see docs/chat.md).
    """
    renderer = renderer_factory(chat_template, chat_template_kwargs, flags)
    if hasattr(input, "with_format") and hasattr(input, "iter"):
        input = _read_hugging_face(input)
    if hasattr(input, "__arrow_c_stream__"):
        text = _core.preprocess(flags, input.__arrow_c_stream__(), on_progress, renderer)
    elif isinstance(input, dict):
        raise _core.UsageError(f"choose one split of the dataset: {', '.join(map(str, input))}")
    else:
        text = _core.preprocess({"input": input, **flags}, None, on_progress, renderer)
    summary: dict[str, Any] = json.loads(text)
    for note in summary["notes"]:
        logging.getLogger("dcp_data").warning("%s", note)
    return summary


def _read_hugging_face(dataset: Any) -> Any:
    """Goes through the dataset's own iteration, since its table knows nothing of a shuffle or a filter."""
    import pyarrow

    tables = dataset.with_format("arrow").iter(_ROWS_AT_A_TIME)
    first = next(tables, None)
    if first is None:
        return pyarrow.table({})
    # A streamed dataset infers each table's types anew.
    alike = (table.cast(first.schema) for table in itertools.chain([first], tables))
    batches = (batch for table in alike for batch in table.to_batches())
    return pyarrow.RecordBatchReader.from_batches(first.schema, batches)
