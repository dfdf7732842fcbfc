"""The command `python -m dcp_data.megatron SCRIPT ARGS...`."""

import argparse
import multiprocessing.spawn
import os
import runpy
import sys
from typing import Any

from dcp_data._megatron.install import install_on_import
from dcp_data._megatron.log import log_on_rank_0


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m dcp_data.megatron",
        usage="%(prog)s SCRIPT [ARGS...]",
        description="Runs an unmodified Megatron script on dcp's datasets, loader, packing and planner.",
    )
    parser.add_argument("script", metavar="SCRIPT", help="such as pretrain_gpt.py. It gets all later words")
    script = parser.parse_args(sys.argv[1:2]).script
    if not os.path.isfile(script):
        parser.error(f"there is no file {script}")

    # The script sees what `python SCRIPT ARGS...` would show it.
    del sys.argv[0]
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    install_on_import()
    _install_in_spawned_processes()
    runpy.run_path(script, run_name="__main__")
    if "megatron.core" not in sys.modules:
        log_on_rank_0(f"dcp replaced nothing in this process, since {script} did not import Megatron")


class _Installer:
    """Unpickling it installs dcp."""

    def __reduce__(self) -> tuple[Any, ...]:
        return install_on_import, ()


def _install_in_spawned_processes() -> None:
    """A script may start its ranks with multiprocessing, whose children import the script but not dcp."""
    original = multiprocessing.spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        return original(name) | {"dcp_data": _Installer()}

    multiprocessing.spawn.get_preparation_data = preparation_data
