"""Building the index cache.

These benchmarks compare `dcp-prepare-cache` with megatron-core's dataset builder. The datasets are synthetic,
and their `.bin` files are sparse.
"""

import filecmp
import json
import shutil
import subprocess
import time
import zlib
from dataclasses import replace

import numpy as np
from harness import Bench, CannotRun
from synthetic import write_dataset, write_shards
from timing import Finished, run_call, run_process, run_self_timed, warm_memory
from training_job import TrainingJob

# The datasets, the samples, and the least speed-up.
BLENDS = [(2419, 2_000_000, 40), (256, 5_000_000, 10), (16, 20_000_000, 3)]


def time_dcp(bench: Bench, job: TrainingJob) -> Finished:
    bench.emptied(job.cache.name)
    return run_process(bench.program("dcp-prepare-cache"), *job.flags())


def time_peer(bench: Bench, job: TrainingJob) -> Finished:
    """The output says whether its files equal those in the job's own cache."""
    best = bench.best_of_peer(lambda: run_call(replace(job, cache=bench.emptied("peer")).build_with_megatron))
    theirs = list((bench.scratch / "peer").iterdir())
    same = all(filecmp.cmp(path, job.cache / path.name, shallow=False) for path in theirs)
    shutil.rmtree(bench.scratch / "peer")
    return replace(best, output=same and bool(theirs))


def compare_caches(bench: Bench, job: TrainingJob, least: float) -> float:
    """Returns dcp's share of the peer's memory."""
    ours = bench.best(lambda: time_dcp(bench, job))
    warm_memory(4e9)
    theirs = time_peer(bench, job)
    runs = {"megatron-core": theirs, "dcp": ours}
    rows = [[name, f"{run.seconds:.2f}", f"{run.peak_mb:,.0f}"] for name, run in runs.items()]
    bench.table(["Builder", "Seconds", "Peak MB"], rows)
    bench.check("The same files", theirs.output)
    bench.target("Speed-up", theirs.seconds / ours.seconds, "x", least=least)
    return ours.peak_bytes / theirs.peak_bytes


def one_dataset(bench: Bench) -> None:
    """One large dataset.

    The dataset has 50 million documents, and the job reads it for three epochs at sequence length 4096.
    """
    tokens = write_dataset(bench.scratch / "data", 50_000_000, seed=0, sparse=True)
    job = TrainingJob([str(bench.scratch / "data")], bench.scratch / "cache", (3 * tokens - 1) // 4096)
    bench.target("Share of the peer's memory", compare_caches(bench, job, least=5), most=1 / 3)


def whole_cache(bench: Bench) -> None:
    """A blend of many datasets.

    The job draws 30 million samples from 2,419 datasets.
    """
    words, _ = write_shards(bench.emptied("data"), 2419, documents=50_000_000)
    compare_caches(bench, TrainingJob(words, bench.scratch / "cache", 30_000_000), least=30)


def compare_blends(bench: Bench, weights: np.ndarray, samples: int) -> tuple[float, float]:
    """Nanoseconds a sample: the peer's, and dcp's."""
    from megatron.core.datasets import helpers

    weights = weights / weights.sum()
    weights.tofile(bench.scratch / "weights")
    datasets, numbers = np.ones(samples, np.int16), np.ones(samples, np.int64)

    def peer() -> float:
        start = time.perf_counter()
        helpers.build_blending_indices(datasets, numbers, weights, len(weights), samples, False)
        return time.perf_counter() - start

    def dcp() -> float:
        done = run_self_timed(bench.program("bench-blend"), bench.scratch / "weights", samples)
        if done.output["checksums"] != [zlib.crc32(datasets.data), zlib.crc32(numbers.data)]:
            raise RuntimeError("the blend indices differ")
        return done.seconds

    return bench.best_of_peer(peer) * 1e9 / samples, bench.best(dcp) * 1e9 / samples


def blend_index(bench: Bench) -> None:
    """The blend index alone.

    The figures are nanoseconds for each sample, on one thread, writing to memory that is already allocated.
    Both tools produce the same arrays. The benchmark tries five distributions of weights, and each row shows
    the one with the lowest speed-up.
    """
    rows = []
    for count, samples, least in BLENDS:
        if not bench.wants(str(count)):
            continue
        random = np.random.default_rng(count)
        shapes = {
            "uniform": random.random(count),
            "heavy-tailed": random.lognormal(0, 2.5, count),
            "equal": np.ones(count),
            "nearly equal": 1 + random.random(count) / 100,
            "1 to 5": random.integers(1, 6, count).astype(float),
        }
        times = {shape: compare_blends(bench, weights, samples) for shape, weights in shapes.items()}
        ratio, shape = min((peer / ours, shape) for shape, (peer, ours) in times.items())
        rows.append([f"{count:,}", shape, *(f"{each:,.1f}" for each in times[shape]), f"{ratio:.1f}x"])
        bench.target(f"Speed-up with {count:,} datasets", ratio, "x", least=least)
    bench.table(["Datasets", "Weights", "megatron-core", "dcp", "Speed-up"], rows)


def count_file_operations(bench: Bench, *command: object) -> str:
    if not shutil.which("strace"):
        return "needs strace"
    log = bench.scratch / "strace.log"
    trace = ["strace", "-f", "-s", "4096", "-e", "trace=%file", "-o", log]
    subprocess.run([*map(str, trace), *map(str, command)], check=True, capture_output=True)
    return f"{sum(str(bench.scratch) in line for line in log.read_text().splitlines()):,}"


def first_batch(bench: Bench, job: TrainingJob, rank: int) -> list[object]:
    """The command that reads it, within 256 descriptors."""
    grid = ["--data-parallel-size", 8, "--rank", rank]
    return ["prlimit", "--nofile=256", bench.program("dcp-batches"), *job.flags(), *grid]


def warm_start(bench: Bench) -> None:
    """Starting from a ready cache.

    `dcp-batches` starts a job with 5,000 datasets, under a limit of 256 open files. The file operations are
    the system calls that name a path, because those calls reach a cluster's metadata server.
    """
    words, tokens = write_shards(bench.emptied("data"), 5000, documents=5_000_000)
    job = TrainingJob(words, bench.scratch / "cache", tokens // 4096, batch=1)
    time_dcp(bench, job)
    rows = []
    for rank in (0, 1):
        command = first_batch(bench, job, rank)
        seconds = min(run_process(*command).seconds for _ in range(bench.repeats))
        rows.append([rank, f"{seconds:.3f}", count_file_operations(bench, *command)])
        bench.target(f"Time to the first batch on rank {rank}", seconds, " s", most=1)
    bench.table(["Rank", "First batch (s)", "File operations"], rows)


def trillions(bench: Bench) -> None:
    """Trillions of tokens.

    Each job has 5,000 datasets, and is run once. To fit on the disk, it reads four epochs of documents of
    16,000 tokens, at sequence length 8192. Real web text has shorter documents, and would need 70 GB for its
    `.idx` files alone.
    """
    if shutil.disk_usage(bench.scratch).free < 40e9:
        raise CannotRun("needs 40 GB of free disk")
    rows = []
    for name, tokens in {"1T": 10**12, "10T": 10**13}.items():
        if not bench.wants(name):
            continue
        words, _ = write_shards(bench.emptied("data"), 5000, int(tokens / 3.98 / 16_000), mean_length=16_000)
        job = TrainingJob(words, bench.scratch / "cache", tokens // 8192, length=8192, batch=1)
        plan = run_process(bench.program("dcp-prepare-cache"), *job.flags(), "--dry-run", "--json")
        build = time_dcp(bench, job)
        check = run_process(bench.program("dcp-prepare-cache"), *job.flags(), "--check")
        times = [
            f"{run.seconds:.2f}" for run in (plan, build, check, run_process(*first_batch(bench, job, 0)))
        ]
        rows.append(
            [name, f"{json.loads(plan.output)['cache_bytes'] / 1e9:.1f}", *times, f"{build.peak_mb:.0f}"]
        )
    header = [
        "Tokens",
        "Cache (GB)",
        "`--dry-run` (s)",
        "Build (s)",
        "`--check` (s)",
        "First batch (s)",
        "Peak MB",
    ]
    bench.table(header, rows)


PARTS = [one_dataset, whole_cache, blend_index, warm_start, trillions]
