"""Text to datasets, from files or from data in this process."""

import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dcp_data import _core
from dcp_data._rows import JsonLines, readable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import PreprocessKeywords


def preprocess(
    input: Any,
    *,
    on_progress: Callable[[int, int], object] | None = None,
    **options: "Unpack[PreprocessKeywords]",
) -> dict[str, Any]:
    """Does what dcp-preprocess does, with its flags as keywords, and returns the summary of its --json.

    `input` is a path, folder or glob, or a list of them; a Hugging Face dataset; an iterable of dicts; or
    anything with `__arrow_c_stream__`, such as a pyarrow table or reader or a Polars frame. `on_progress` is
    called on this thread with the bytes done and the total, which is 0 for a stream.
    """
    input = readable(input)
    if isinstance(input, JsonLines):
        text = _core.preprocess(dict(options), input, on_progress)
    elif hasattr(input, "__arrow_c_stream__"):
        text = _core.preprocess(dict(options), input.__arrow_c_stream__(), on_progress)
    else:
        text = _core.preprocess({"input": input, **options}, None, on_progress)
    summary: dict[str, Any] = json.loads(text)
    for note in summary["notes"]:
        logging.getLogger("dcp_data").warning("%s", _core.printable(note))
    return summary
