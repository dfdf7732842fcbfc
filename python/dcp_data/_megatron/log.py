"""The adapter's log."""

import logging

from dcp_data import _core
from dcp_data._launch import is_rank_0


def log_on_rank_0(message: str) -> None:
    """Logs a warning, since Python shows nothing lower unless the script sets up logging."""
    if is_rank_0():
        logging.getLogger("dcp_data.megatron").warning(_core.printable(message))
