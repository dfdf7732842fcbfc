"""The command `python -m dcp_data.megatron SCRIPT ARGS...`."""

import argparse
import multiprocessing.spawn
import os
import runpy
import sys
from typing import Any

from dcp_data._megatron import continuation
from dcp_data._megatron.install import install_on_import
from dcp_data._megatron.log import log_on_rank_0


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m dcp_data.megatron",
        usage="%(prog)s [OPTIONS] SCRIPT [ARGS...]",
        allow_abbrev=False,
        description="Runs an unmodified Megatron script on dcp's datasets, loader, packing and planner.",
    )
    parser.add_argument("script", metavar="SCRIPT", help="such as pretrain_gpt.py. It gets all later words")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument(
        "--continue-data",
        action="store_true",
        help="if the data flags have changed since the checkpoint, go on from where each dataset stopped",
    )
    parser.add_argument(
        "--continue-from", metavar="FILE", help="the same, from this state while the checkpoint holds none"
    )
    parser.add_argument(
        "--epoch-by-epoch", action="store_true", help="read all of a dataset before any of it is read again"
    )
    parser.add_argument("--mask-documents", metavar="FILE", help="leave the listed documents out of the loss")
    given = parser.parse_args()
    script = given.script
    if not os.path.isfile(script):
        parser.error(f"there is no file {script}")

    # The script sees what `python SCRIPT ARGS...` would show it.
    del sys.argv[: _place_of_script(script)]
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    keywords = {"epoch_by_epoch": given.epoch_by_epoch, "mask_documents": given.mask_documents}
    _install(continuation.Request(given.continue_data, given.continue_from, keywords))
    _install_in_spawned_processes()
    runpy.run_path(script, run_name="__main__")
    if "megatron.core" not in sys.modules:
        log_on_rank_0(f"dcp replaced nothing in this process, since {script} did not import Megatron")


def _place_of_script(script: str) -> int:
    """argparse may drop a `--` from the script's words, so they are taken from sys.argv itself."""
    return sys.argv.index(script, 1)


def _install(request: continuation.Request) -> None:
    continuation.ask(request)
    install_on_import()


class _Installer:
    """Unpickling it installs dcp."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _install, (continuation.job.request,)


def _install_in_spawned_processes() -> None:
    """A script may start its ranks with multiprocessing, whose children import the script but not dcp."""
    original = multiprocessing.spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        return original(name) | {"dcp_data": _Installer()}

    multiprocessing.spawn.get_preparation_data = preparation_data
