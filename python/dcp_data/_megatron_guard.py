"""Stops a job that was started with dcp installed, and would train on data that dcp did not supply."""

import functools
import gc
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from dcp_data._core import UsageError
from dcp_data._megatron_log import log_on_rank_0

Function = Callable[..., Any]

_MAX_OBJECTS = 100_000  # A foreign dataset may hold millions of samples.


class Guard:
    """Makes wrappers for Megatron's functions. A rank that reads no data passes every check."""

    def __init__(self) -> None:
        self._has_checked = False
        self._last_passed: Any = None

    def of_loaders(self, function: Function) -> Function:
        """For a function that returns the train, valid and test loaders. The first that exists is checked."""

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            loaders = function(*arguments, **keywords)
            self._check(next(_each(list(loaders)), None))
            return loaders

        return checked

    def of_argument(self, function: Function, name: str, *, as_last_resort: bool = False) -> Function:
        """For a function whose argument `name` is the training data.

        A last resort checks only if nothing has checked before, as in a training loop of the user's own.
        Megatron's loop may hand its inner functions copies of the batches, which cannot be traced.
        """
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if not (as_last_resort and self._has_checked):
                self._check(signature.bind_partial(*arguments, **keywords).arguments.get(name))
            return function(*arguments, **keywords)

        return checked

    def _check(self, data: Any) -> None:
        if data is not self._last_passed:
            for source in _each(data):
                if not _holds_dcp_data(source):
                    raise UsageError(
                        f"this job would train on {_description(source)}, which dcp did not supply. Build "
                        "the datasets with BlendedMegatronDatasetBuilder after install(), or run the job "
                        "without dcp"
                    )
        self._has_checked, self._last_passed = True, data


class _Admitted:
    pass


def admit(datasets: list[Any]) -> None:
    """Lets other datasets than dcp's pass the checks, because the model will get dcp's packs of them."""
    admitted = list(_each(datasets))
    for dataset in admitted:
        dataset._dcp_admitted = _Admitted()  # An object of dcp's, which the checks will find.
    if admitted:
        log_on_rank_0(f"dcp packs the samples of {_description(admitted[0])}, and does not read them itself")


def _each(data: Any) -> Iterator[Any]:
    """Virtual pipeline stages and multiple validation sets come as lists, with None for no data."""
    if isinstance(data, list):
        for part in data:
            yield from _each(part)
    elif data is not None:
        yield data


def _holds_dcp_data(source: Any) -> bool:
    """Whether `source` is one of dcp's objects, or refers to one through iterators and other wrappers."""
    queue, seen = deque([source]), {id(source)}
    while queue:
        item = queue.popleft()
        if any(str(base.__module__).partition(".")[0] == "dcp_data" for base in type(item).__mro__):
            return True
        # Modules, classes and a function's globals lead to everything in the program.
        if issubclass(type(item), ModuleType | type):
            continue
        parts = (item.__closure__ or ()) if type(item) is FunctionType else gc.get_referents(item)
        for part in parts[: _MAX_OBJECTS - len(seen)]:
            if id(part) not in seen:
                seen.add(id(part))
                queue.append(part)
    return False


def _description(source: Any) -> str:
    """The class of the dataset or iterator inside a RerunDataIterator and torch's DataLoader."""
    for wrapped in ("iterable", "_dataset", "dataset"):
        if type(source).__module__.startswith(("torch.utils.data", "megatron.core.rerun_state_machine")):
            source = getattr(source, wrapped, source)
    return f"a {type(source).__module__}.{type(source).__qualname__}"
