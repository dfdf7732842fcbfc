"""Finds the suites. A suite is a module in this folder whose PARTS lists functions that take a Bench.

The docstrings of a suite and of its parts are the page's prose: a heading, then the method. A suite imports
its peers inside its parts, so that the page can be written where they are missing.
"""

import importlib
import pkgutil
from collections.abc import Callable
from types import ModuleType

from harness import Bench

Part = Callable[[Bench], None]

# The page's order. Any others follow.
FIRST = ["tokenizer", "inputs", "chat", "cache", "loader", "continuation", "planner", "find", "paths"]


def names() -> list[str]:
    found = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [name for name in dict.fromkeys(FIRST + found) if name in found]


def module(suite: str) -> ModuleType:
    return importlib.import_module(f"suites.{suite}")


def parts(suite: str) -> dict[str, Part]:
    return {part.__name__: part for part in module(suite).PARTS}


def select(word: str) -> list[tuple[str, Part]]:
    """The parts that SUITE or SUITE:PART names."""
    suite, _, part = word.partition(":")
    if suite not in names():
        raise ValueError(f"no suite named {suite}; there are {', '.join(names())}")
    if part and part not in parts(suite):
        raise ValueError(f"{suite} has no part named {part}; it has {', '.join(parts(suite))}")
    return [(suite, function) for name, function in parts(suite).items() if part in ("", name)]
