"""Stops a job that was started with dcp installed, and would train on data that dcp did not supply."""

import functools
import gc
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from dcp_data._core import UsageError
from dcp_data._megatron.log import log_on_rank_0

Function = Callable[..., Any]

_MAX_OBJECTS = 100_000  # A foreign dataset may hold millions of samples.
# dcp's classes that supply data. A foreign dataset may well hold another of dcp's objects, such as a Grid.
_SUPPLIERS = {"Dataset", "Loader", "Rerouter", "Step", "_Admitted", "_Packs"}


class Guard:
    """Makes wrappers for Megatron's functions. A rank that reads no data passes every check."""

    def __init__(self) -> None:
        self._has_checked = False
        self._last_passed: Any = None

    def of_loaders(self, function: Function, skips_training: Callable[[], bool]) -> Function:
        """For a function that returns the train, valid and test loaders.

        The train loader is checked. In a job that only evaluates, the first loader that exists is.
        """

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            loaders = function(*arguments, **keywords)
            self._check(next(_each(list(loaders)), None) if skips_training() else loaders[0])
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
    """Whether `source` is a dataset or loader of dcp's, or refers to one through wrappers."""
    queue, seen = deque([source]), {id(source)}
    while queue:
        item = queue.popleft()
        if any(map(_is_supplier, type(item).__mro__)):
            return True
        # Modules and classes lead to everything in the program.
        if issubclass(type(item), ModuleType | type):
            continue
        parts = _variables_of(item) if type(item) is FunctionType else gc.get_referents(item)
        for part in parts[: _MAX_OBJECTS - len(seen)]:
            if id(part) not in seen:
                seen.add(id(part))
                queue.append(part)
    return False


def _is_supplier(cls: type) -> bool:
    return cls.__name__ in _SUPPLIERS and str(cls.__module__).startswith("dcp_data.")


def _variables_of(function: FunctionType) -> list[Any]:
    """What a function uses from outside itself. Its other globals would lead to everything in the program."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    return [*(function.__closure__ or ()), *named]


def _description(source: Any) -> str:
    """The class of the dataset or iterator inside a RerunDataIterator and torch's DataLoader."""
    for wrapped in ("iterable", "_dataset", "dataset"):
        if type(source).__module__.startswith(("torch.utils.data", "megatron.core.rerun_state_machine")):
            source = getattr(source, wrapped, source)
    return f"a {type(source).__module__}.{type(source).__qualname__}"
