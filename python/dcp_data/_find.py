"""From a text to the documents that hold it, and to the steps that train on it."""

import json
import logging
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from dcp_data import _core
from dcp_data._grid import Grid
from dcp_data._request import core_of, job_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import FindKeywords

Texts = str | bytes | Iterable[str | bytes]


def _encoded(texts: Texts | None) -> list[bytes]:
    listed = [] if texts is None else [texts] if isinstance(texts, str | bytes) else list(texts)
    for text in listed:
        if not isinstance(text, str | bytes):
            raise TypeError(f"a text to find must be a str, not a {type(text).__name__}")
    return [text.encode(errors="surrogateescape") if isinstance(text, str) else text for text in listed]


class Search:
    """An iterator over the hits of find(), which takes the same arguments. It holds few hits at a time."""

    def __init__(
        self,
        text: Texts | None = None,
        *,
        grid: Grid | None = None,
        on_progress: Callable[[int, int], object] | None = None,
        **options: "Unpack[FindKeywords]",
    ) -> None:
        self._core = _core.Search(job_keywords(options), _encoded(text), core_of(grid))
        self._on_progress = on_progress
        self._hits: deque[dict[str, Any]] = deque()
        self._may_have_lost_hits = False
        for warning in self._core.warnings():
            logging.getLogger("dcp_data").warning("%s", warning)

    def __iter__(self) -> "Search":
        return self

    def __next__(self) -> dict[str, Any]:
        if self._may_have_lost_hits:
            raise _core.Error("this search has failed or was interrupted, so start a new one")
        while not self._hits:
            if self._core.is_done():
                raise StopIteration
            self._may_have_lost_hits = True
            self._hits.extend(json.loads(self._core.advance()))
            self._may_have_lost_hits = False
            if self._on_progress is not None:
                self._on_progress(*self._core.progress())
        return self._hits.popleft()

    def counts(self) -> list[dict[str, Any]]:
        """Returns the numbers of hits and of documents that each query has had so far."""
        return [json.loads(line) for line in self._core.counts()]


def find(
    text: Texts | None = None,
    *,
    grid: Grid | None = None,
    on_progress: Callable[[int, int], object] | None = None,
    **options: "Unpack[FindKeywords]",
) -> list[dict[str, Any]]:
    """Does what dcp-find does, with its flags as keywords, and returns the lines of its --json as dicts.

    `text` is one text or several; `queries` names a file of texts instead. `on_progress` is called on this
    thread with the bytes done and the total. A Loader takes the hits as its `mask_documents`.
    """
    search = Search(text, grid=grid, on_progress=on_progress, **options)
    hits = list(search)
    return search.counts() if options.get("count") else hits
