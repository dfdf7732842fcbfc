"""The arguments and results that a Loader and a Dataset have in common."""

import importlib.util
from collections.abc import Callable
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


def from_dlpack(framework: Framework | None) -> Callable[[Any], Any] | None:
    if framework == "numpy" or (framework is None and importlib.util.find_spec("torch") is None):
        return None
    if framework not in ("torch", None):
        raise UsageError(f"framework must be torch or numpy, not {framework}")
    return torch_from_capsule()
