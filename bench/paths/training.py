"""The paths from datasets to batches and plans."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from harness import Bench
from suites import cache as cache_suite
from suites.planner import time_best_fit
from synthetic import write_dataset, write_loss_mask, write_shards
from timing import Finished, run_call, run_process, run_self_timed
from training_job import TrainingJob, corners

from paths.sweep import sizes, sweeping

LENGTH, BATCH, MEAN_LENGTH = 2048, 4, 300


def caches(bench: Bench) -> None:
    """Building a cache.

    The job reads two epochs at sequence length 2048. The documents have 300 tokens on average.
    """

    def in_cpp(job: TrainingJob) -> Finished:
        bench.emptied(job.cache.name)
        return run_self_timed(bench.program("bench-loader"), "--call", "prepare_cache", *job.flags())

    cases = [("one dataset", f"{n:,} documents", 1, n) for n in sizes(10_000, 500_000)]
    cases += [("a blend", f"{n:,} datasets", n, 5000 * n) for n in sizes(4, 50)]
    with sweeping(bench, "megatron-core") as sweep:
        for kind, size, shards, count in cases:
            words, tokens = write_shards(bench.emptied("data"), shards, count, MEAN_LENGTH)
            job = TrainingJob(
                words if shards > 1 else words[1:], bench.scratch / "cache", 2 * tokens // LENGTH - 1, LENGTH
            )
            called = bench.best(partial(in_cpp, job))
            ours = bench.best(partial(cache_suite.time_dcp, bench, job))
            theirs = cache_suite.time_peer(bench, job)
            sweep.add(f"`dcp-prepare-cache`, {kind}", size, ours, theirs)
            sweep.add(f"`prepare_cache()` in C++, {kind}", size, called, theirs)
            sweep.same.append(theirs.output)


def megatron_batches(job: TrainingJob) -> int:
    return sum(map(corners, job.torch_batches(job.megatron_dataset(), job.samples // job.batch)))


def loader_batches(job: TrainingJob) -> int:
    import dcp_data

    with dcp_data.Loader(**job.keywords()) as loader:
        return sum(map(corners, loader.batches()))


def dataset_batches(job: TrainingJob) -> int:
    import dcp_data

    return sum(map(corners, job.torch_batches(dcp_data.Dataset(**job.keywords()), job.samples // job.batch)))


def adapter_batches(job: TrainingJob) -> int:
    from dcp_data import megatron

    dataset = job.megatron_dataset(megatron.BlendedMegatronDatasetBuilder)
    batches = iter(megatron.DataLoader(dataset, 0, job.batch, 0, 1))
    return sum(corners(next(batches)) for _ in range(job.samples // job.batch))


def batches(bench: Bench) -> None:
    """Reading batches.

    Each method reads one epoch from a ready cache, at sequence length 2048 and batch size 4. The peer is
    megatron-core's `GPTDataset` in a `DataLoader` without workers, and dcp's `Dataset` runs in the same
    `DataLoader`. `dcp-batches` prints only the last step. The last two methods have no peer.
    """
    calls: dict[str, Callable[[TrainingJob], int]] = {
        "`Loader`": loader_batches,
        "`Dataset`": dataset_batches,
        "`dcp_data.megatron`": adapter_batches,
    }
    prefix, program = bench.scratch / "data", bench.program("bench-loader")
    with sweeping(bench, "megatron-core") as sweep:
        for count in sizes(1000, 20_000):
            steps = (
                write_dataset(prefix, count, 9, sparse=False, mean_length=MEAN_LENGTH) // LENGTH // BATCH - 1
            )
            job = TrainingJob([str(prefix)], bench.emptied("cache"), steps * BATCH, LENGTH, BATCH)
            cache_suite.time_dcp(bench, job)
            size, theirs = f"{steps:,} batches", bench.best_of_peer(partial(run_call, megatron_batches, job))
            for path, call in calls.items():
                sweep.add(path, size, ours := bench.best(partial(run_call, call, job)), theirs)
                sweep.same.append(ours.output == theirs.output)
            for name in ("Loader", "BatchReader"):
                ours = bench.best(partial(run_self_timed, program, "--call", name, *job.flags()))
                sweep.add(f"`{name}` in C++", size, ours, theirs)
                sweep.same.append(ours.output["digest"] == theirs.output)
            last = partial(
                run_process, bench.program("dcp-batches"), *job.flags(), "--step", steps - 1, "--json"
            )
            sweep.add("`dcp-batches`", size, bench.best(last))
            write_loss_mask(prefix)
            rows = [*replace(job, samples=count // 2).flags(), "--sft", "--overflow", "truncate"]
            sweep.add(
                "`Loader` in C++, `--sft` rows",
                f"{count // 2:,} rows",
                bench.best(partial(run_self_timed, program, *rows)),
            )


def plans(bench: Bench) -> None:
    """Planning a step.

    The sample lengths are log-normal, and a rank holds 4,096 tokens. `dcp-plan` compares all the schedulers
    on 64 ranks. The rows for `plan_step()` time only the dynamic planner, but show the memory of the whole
    command.
    """
    path = bench.scratch / "lengths.txt"

    def command(ranks: int, samples: int) -> list[object]:
        lengths = np.random.default_rng(9).lognormal(7, 1.3, samples).clip(8, 8 * 4096)
        np.savetxt(path, lengths, "%d")
        grid = ["--data-parallel-size", ranks // 8, "--context-parallel-size", 8]
        return [bench.program("dcp-plan"), "--lengths", path, *grid, "--max-seqlen-per-dp-cp-rank", 4096]

    def plan_step(words: list[object]) -> Finished:
        done = run_process(*words, "--json", "--sequence-packing-scheduler", "default_dynamic_cp")
        return replace(done, seconds=json.loads(done.output)["plan_seconds"])

    with sweeping(bench) as sweep:
        for samples in sizes(128, 2048):
            words = command(64, samples)
            sweep.add("`dcp-plan`", f"{samples:,} samples", bench.best(partial(run_process, *words)))
            sweep.add(
                "`plan_step()` in C++, 64 ranks",
                f"{samples:,} samples",
                bench.best(partial(plan_step, words)),
            )
        for ranks in sizes(8, 128):
            words = command(ranks, 16 * ranks)
            sweep.add(
                "`plan_step()` in C++, 16 samples a rank",
                f"{ranks:,} ranks",
                bench.best(partial(plan_step, words)),
            )
        for samples in sizes(10_000, 1_000_000):
            sweep.add("`best_fit()` in C++", f"{samples:,} samples", time_best_fit(bench, samples, 4096, 400))
