"""What the launcher of a job tells each process."""

import logging
import multiprocessing
import sys
from collections.abc import Iterable
from types import ModuleType

from dcp_data import _core


def _process_group() -> ModuleType | None:
    distributed = sys.modules.get("torch.distributed")
    is_ready = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return distributed if is_ready else None


def launched_rank() -> tuple[int, int]:
    """This process's rank, and the number of ranks. Refuses to make several processes rank 0."""
    if distributed := _process_group():
        return distributed.get_rank(), distributed.get_world_size()
    return _core.training_process()


def is_rank_0() -> bool:
    """Whether this is the process that logs for the whole job."""
    if distributed := _process_group():
        return bool(distributed.get_rank() == 0)
    # A rank's helper processes, such as those that write checkpoints, inherit its variables.
    return multiprocessing.current_process().name == "MainProcess" and _core.launcher_rank() == 0


def warn_on_rank_0(warnings: Iterable[str]) -> None:
    for warning in warnings:
        if is_rank_0():
            logging.getLogger("dcp_data").warning("%s", _core.printable(warning))
