"""Changing a run.

Each job is stopped half way, and continued with other weights and another length. The peer is dcp itself,
starting the same new job afresh in Megatron's order.
"""

import json
from dataclasses import replace
from pathlib import Path

from harness import Bench
from synthetic import write_shards
from timing import Finished, run_process
from training_job import TrainingJob

from suites.cache import time_dcp
from suites.loader import TOKENS, time_cpp, write_checked_dataset

SOURCES = 2419
# The samples of length 4096 in each job. The datasets have 8.5 million.
JOBS = {"under one epoch": 8_000_000, "3.5 epochs": 30_000_000}


def state_half_way(bench: Bench, job: TrainingJob) -> Path:
    state = bench.scratch / "state.json"
    half = ["--consumed-samples", job.samples // 2, "--write-state", state]
    run_process(bench.program("dcp-prepare-cache"), *job.flags(), *half)
    return state


def changed(job: TrainingJob, length: int) -> TrainingJob:
    """Every third dataset gets a quarter more weight. The second half has as many tokens as the first."""
    words = [str(float(word) * 1.25) if i % 6 == 0 else word for i, word in enumerate(job.data_path)]
    half = job.samples // 2
    return replace(job, data_path=words, length=length, samples=half + half * job.length // length)


def preparing(bench: Bench) -> None:
    """Preparing a change.

    `dcp-prepare-cache` builds the cache for 2,419 datasets with 50 million documents in all, starting with an
    empty cache folder. The fresh job has the new weights and the new length, and as many tokens as the whole
    run.
    """
    words, _ = write_shards(bench.emptied("data"), SOURCES, documents=50_000_000)
    rows = []
    for name, samples in JOBS.items():
        lengths = [length for length in (4096, 8192) if bench.wants(f"{name}, length {length}")]
        if not lengths:
            continue
        old = TrainingJob(words, bench.emptied("cache"), samples)
        state = state_half_way(bench, old)
        for length in lengths:
            new = changed(old, length)

            def time_change(job: TrainingJob = new, state: Path = state) -> Finished:
                bench.emptied(job.cache.name)
                return run_process(bench.program("dcp-prepare-cache"), *job.flags(), "--continue-from", state)

            afresh = replace(new, samples=samples * old.length // length)
            fresh = bench.best(lambda job=afresh: time_dcp(bench, job)).seconds  # type: ignore[misc]
            change = bench.best(time_change).seconds
            size = len(json.dumps(json.loads(state.read_text())))
            rows.append([name, length, f"{fresh:.2f}", f"{change:.2f}", f"{size / 1000:.0f}"])
            bench.target(f"Time over a fresh cache's: {name}, length {length}", change / fresh, "x", most=1.5)
    bench.table(["Run", "New length", "Fresh cache (s)", "Change (s)", "State (KB)"], rows)


def reading(bench: Bench) -> None:
    """Reading after a change.

    The C++ loader reads a blend of two datasets of 700 MB each. Megatron's order had mixed their epochs
    before the change, which leaves the most documents in parts.
    """
    prefixes = [bench.scratch / name for name in "ab"]
    for seed, prefix in enumerate(prefixes):
        write_checked_dataset(bench, prefix, seed)
    old = TrainingJob(
        ["1", str(prefixes[0]), "1", str(prefixes[1])], bench.emptied("cache"), 2 * TOKENS // 4096
    )
    state = state_half_way(bench, old)
    rows = []
    for length in (4096, 8192):
        new = changed(old, length)
        afresh = replace(new, samples=TOKENS // length).flags()
        flags = {"unchanged": afresh, "continued": [*new.flags(), "--continue-from", state]}
        # The runs take turns, so that a slow spell of the machine hits both.
        runs = [{name: time_cpp(bench, each) for name, each in flags.items()} for _ in range(bench.repeats)]
        rates = {name: 1e-6 / min(run[name] for run in runs) for name in flags}
        rows.append([length, *(f"{rate:,.0f}" for rate in rates.values())])
        share = rates["continued"] / rates["unchanged"]
        bench.target(f"Share of an unchanged run's rate at length {length}", share, least=0.9)
    bench.table(["New length", "Unchanged (M tokens/s)", "Continued (M tokens/s)"], rows)


PARTS = [preparing, reading]
