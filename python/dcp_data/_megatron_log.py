"""The adapter's log."""

import logging
import multiprocessing
import os
import sys


def log_on_rank_0(message: str) -> None:
    """Logs a warning, since Python shows nothing lower unless the script sets up logging."""
    dist = sys.modules.get("torch.distributed")
    if dist is not None and dist.is_initialized():
        is_rank_0 = dist.get_rank() == 0
    else:
        # A rank's helper processes, such as those that write checkpoints, inherit its variables.
        is_helper = multiprocessing.current_process().name != "MainProcess"
        is_rank_0 = not is_helper and int(os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or 0) == 0
    if is_rank_0:
        logging.getLogger("dcp_data.megatron").warning(message)
