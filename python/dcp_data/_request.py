"""The arguments and results that a Loader and a Dataset have in common."""

import importlib.util
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal

from dcp_data import _core
from dcp_data._core import UsageError
from dcp_data._device import torch_from_capsule
from dcp_data._grid import Grid

Batch = dict[str, Any]
Subset = Literal["train", "valid", "test"]
Framework = Literal["torch", "numpy"]


def core_of(grid: object) -> _core.Grid | None:
    if grid is not None and not isinstance(grid, Grid):
        raise TypeError(f"grid must be a dcp_data.Grid, not a {type(grid).__name__}")
    return None if grid is None else grid._core


def job_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Two options name a file on the command line, and in Python may also be that file's contents."""
    given = dict(keywords)
    if not isinstance(given.get("continue_from"), str | bytes | os.PathLike | None):
        given["_state"] = checked_state(given.pop("continue_from"))
    if not isinstance(given.get("mask_documents"), str | bytes | os.PathLike | None):
        given["_documents"] = [_document_of(item) for item in given.pop("mask_documents")]
    if isinstance(steps := given.get("skip_steps"), list | tuple | range) and len(steps) == 0:
        del given["skip_steps"]
    return given


def config_of(keywords: Mapping[str, Any], grid: object) -> _core.LoaderConfig:
    return _core.LoaderConfig(job_keywords(keywords), core_of(grid))


def checked_state(state: object) -> dict[str, int | str]:
    if not isinstance(state, Mapping):
        raise UsageError(f"a {type(state).__name__} is not a Loader's state_dict()")
    for key, value in state.items():
        if not isinstance(value, int | str):
            raise UsageError(f"this is not a Loader's state_dict(): its {key!r} is a {type(value).__name__}")
    return dict(state)


def _document_of(item: Any) -> tuple[bytes, int]:
    try:
        return os.fsencode(item["dataset"]), operator.index(item["document"])
    except (TypeError, KeyError, IndexError):
        raise UsageError(
            f'mask_documents takes items such as {{"dataset": "data/web", "document": 17}}, not {item!r:.200}'
        ) from None


def from_dlpack(framework: Framework | None) -> Callable[[Any], Any] | None:
    if framework == "numpy" or (framework is None and importlib.util.find_spec("torch") is None):
        return None
    if framework not in ("torch", None):
        raise UsageError(f"framework must be torch or numpy, not {framework}")
    return torch_from_capsule()
