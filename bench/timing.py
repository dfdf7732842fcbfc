"""Measures the time and the peak memory of a program or of a Python call."""

import contextlib
import gc
import importlib
import json
import mmap
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

# Imported once, before any process is forked, so that no call pays for them. Missing ones are left out.
PRELOADED = [
    "dcp_data.megatron",
    "megatron.core.datasets.blended_megatron_dataset_builder",
    "megatron.core.tokenizers",
    "numpy.ma",
    "pyarrow",
    "tiktoken",
    "transformers.models.auto.tokenization_auto",
]


@dataclass(order=True)
class Finished:
    """The least of several is the fastest."""

    seconds: float
    peak_bytes: int
    output: Any = field(compare=False)

    @property
    def peak_mb(self) -> float:
        return self.peak_bytes / 1e6


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def only_cores(count: int) -> Iterator[None]:
    """Confines the processes that are started meanwhile to the first `count` of our cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_process(*command: object) -> Finished:
    """Times a whole process. GNU time gives the peak memory, since a child of ours would inherit our own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        words = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(words[5:])} failed:\n{done.stderr}")
        return Finished(seconds, int(peak.read()) * 1024, done.stdout)


def run_call(function: Callable[..., Any], *arguments: object) -> Finished:
    """Times a call in a forked process, so that no cache carries over. Its memory is what the call adds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_measure, function, *arguments).result()


def run_alone(modules: list[str], function: Callable[..., Any], *arguments: object) -> Finished:
    """The same in a new interpreter that has imported these. gigatoken's threads do not survive a fork."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _import, (modules,)) as process:
        return process.submit(_measure, function, *arguments).result()


def warm_memory(size_bytes: float) -> None:
    """Touches and frees memory. In a virtual machine a first touch is slow, which a peer would pay."""
    most = os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE
    with mmap.mmap(-1, min(int(size_bytes), most) + 1, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] = 1


def run_self_timed(*command: object) -> Finished:
    """For a program that prints JSON with the "seconds" of a call in C++. The output is that JSON."""
    done = run_process(*command)
    output = json.loads(done.output)
    return Finished(output["seconds"], done.peak_bytes, output)


def memory_bytes(name: str) -> int:
    """One of this process's figures in /proc, such as VmRSS."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[name].split()[0]) * 1024


def evict(folder: Path) -> None:
    """Drops a folder's files from the page cache, but for pages that are still mapped."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _import(modules: list[str]) -> None:
    for name in modules:
        importlib.import_module(name)


def _measure(function: Callable[..., Any], *arguments: object) -> Finished:
    gc.freeze()  # A collection would walk, and so copy, all that the imports made.
    before = memory_bytes("VmRSS")
    start = time.perf_counter()
    output = function(*arguments)
    return Finished(time.perf_counter() - start, memory_bytes("VmHWM") - before, output)
