"""dcp-prepare-cache beside megatron-core's builder, and dcp alone at sizes that the peer takes hours for."""

import filecmp
import json
import multiprocessing
import os
import resource
import shutil
import subprocess
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Finished, print_table, run_process
from synthetic import NULL_TOKENIZER, megatron_builder, write_dataset

LENGTH = 4096


def job_flags(bench: Bench, words: list[str], samples: int) -> list[object]:
    (bench.scratch / "blend.txt").write_text(" ".join(words))
    return [
        *("--data-args-path", bench.scratch / "blend.txt", "--data-cache-path", bench.scratch / "ours"),
        *("--split", "100,0,0", "--seq-length", LENGTH, "--global-batch-size", 8, "--train-samples", samples),
        *NULL_TOKENIZER,
    ]


def write_shards(bench: Bench, count: int, documents: int, mean_length: int = 700) -> tuple[list[str], int]:
    """Shards of uneven size, weighted by their tokens. Returns the blend's words and its tokens."""
    sizes = np.random.default_rng(count).lognormal(0, 1, count)
    (bench.scratch / "data").mkdir()
    words, total = [], 0
    for number, size in enumerate(sizes / sizes.sum() * documents):
        prefix = bench.scratch / "data" / f"shard{number:04}"
        tokens = write_dataset(prefix, int(size) + 1, number, sparse=True, mean_length=mean_length)
        words += [str(tokens), str(prefix)]
        total += tokens
    return words, total


def time_dcp(bench: Bench, flags: list[object]) -> Finished:
    shutil.rmtree(bench.scratch / "ours", ignore_errors=True)
    os.sync()
    return run_process(bench.program("dcp-prepare-cache"), *flags)


def time_peer(words: list[str], samples: int, cache: Path) -> tuple[float, int]:
    """Seconds and bytes of memory, without what importing takes."""
    builder = megatron_builder(words, samples, cache, LENGTH)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    builder.build()
    return time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024


def compare_caches(bench: Bench, name: str, words: list[str], samples: int, least: float) -> float:
    """Returns dcp's share of the peer's memory. dcp is timed as a whole process, with its files synced."""
    ours, theirs = bench.scratch / "ours", bench.scratch / "theirs"
    runs = [time_dcp(bench, job_flags(bench, words, samples)) for _ in range(bench.repeats)]
    seconds, peak = min(run.seconds for run in runs), max(run.peak_bytes for run in runs)
    peer_runs = []
    for _ in range(bench.repeats):
        shutil.rmtree(theirs, ignore_errors=True)
        # A process of its own, so that its peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            peer_runs.append(process.submit(time_peer, words, samples, theirs).result())
        if peer_runs[-1][0] > 20:
            break
    peer_seconds, peer_peak = min(peer_runs)
    if not all(filecmp.cmp(path, ours / path.name, shallow=False) for path in theirs.iterdir()):
        raise SystemExit(f"{name}: the caches differ")
    cells = [
        f"{time:.2f} s, {size / 1e9:.2f} GB" for time, size in ((peer_seconds, peer_peak), (seconds, peak))
    ]
    print_table(name, ["megatron-core", "dcp"], [cells])
    bench.target(f"speed-up, {name}", peer_seconds / seconds, least=least)
    return peak / peer_peak


def one_dataset(bench: Bench, name: str) -> None:
    tokens = write_dataset(bench.scratch / "data", 50_000_000, seed=0, sparse=True)
    memory = compare_caches(bench, name, [str(bench.scratch / "data")], (3 * tokens - 1) // LENGTH, least=5)
    bench.target(f"share of the peer's memory, {name}", memory, most=1 / 3)


def whole_cache(bench: Bench, name: str) -> None:
    words, _ = write_shards(bench, 2419, documents=50_000_000)
    compare_caches(bench, name, words, 30_000_000, least=20)


def compare_blends(bench: Bench, weights: np.ndarray, samples: int) -> tuple[float, float]:
    """Nanoseconds a sample on one thread, into memory that is already touched: the peer's, and dcp's."""
    from megatron.core.datasets import helpers

    weights = weights / weights.sum()
    weights.tofile(bench.scratch / "weights")
    datasets, numbers = np.ones(samples, np.int16), np.ones(samples, np.int64)

    def peer() -> float:
        start = time.perf_counter()
        helpers.build_blending_indices(datasets, numbers, weights, len(weights), samples, False)
        return time.perf_counter() - start

    def dcp() -> float:
        seconds, *sums = run_process(
            bench.program("bench-blend"), bench.scratch / "weights", samples
        ).output.split()
        if list(map(int, sums)) != [zlib.crc32(datasets.data), zlib.crc32(numbers.data)]:
            raise SystemExit("the blend indices differ")
        return float(seconds)

    return bench.best(peer) * 1e9 / samples, bench.best(dcp) * 1e9 / samples


def blend_index(bench: Bench, name: str, count: int, samples: int, least: float) -> None:
    random = np.random.default_rng(count)
    kinds = {
        "uniform": random.random(count),
        "heavy-tailed": random.lognormal(0, 2.5, count),
        "equal": np.ones(count),
        "nearly equal": 1 + random.random(count) / 100,
        "1 to 5": random.integers(1, 6, count).astype(float),
    }
    times = {kind: compare_blends(bench, weights, samples) for kind, weights in kinds.items()}
    rows = [
        [kind, f"{peer:.1f}", f"{ours:.1f}", f"{peer / ours:.1f}x"] for kind, (peer, ours) in times.items()
    ]
    print_table(f"{name}, ns a sample", ["Weights", "megatron-core", "dcp", "Speed-up"], rows)
    bench.target(f"least speed-up, {name}", min(peer / ours for peer, ours in times.values()), least=least)


def count_file_operations(bench: Bench, *command: object) -> str:
    """Calls that name a path under the scratch folder, which are what a metadata server sees."""
    if not shutil.which("strace"):
        return "needs strace"
    log = bench.scratch / "strace.log"
    trace = ["strace", "-f", "-s", "4096", "-e", "trace=%file", "-o", log]
    subprocess.run([*map(str, trace), *map(str, command)], check=True, capture_output=True)
    calls = sum(str(bench.scratch) in line for line in log.read_text().splitlines())
    return f"{calls:,}"


def first_batch(bench: Bench, name: str, flags: list[object]) -> None:
    rows, slowest = [], 0.0
    for rank in (0, 1):
        grid = ["--data-parallel-size", 8, "--rank", rank]
        command = ["prlimit", "--nofile=256", bench.program("dcp-batches"), *flags, *grid]
        seconds = min(run_process(*command).seconds for _ in range(bench.repeats))
        rows.append([rank, f"{seconds:.3f} s", count_file_operations(bench, *command)])
        slowest = max(slowest, seconds)
    print_table(
        f"{name}: a warm start within 256 descriptors", ["Rank", "First batch", "File operations"], rows
    )
    bench.target(f"seconds to the first batch, {name}", slowest, most=1)


def many_shards(bench: Bench, name: str) -> None:
    words, tokens = write_shards(bench, 5000, documents=5_000_000)
    flags = job_flags(bench, words, tokens // LENGTH)
    time_dcp(bench, flags)
    first_batch(bench, name, flags)


def trillions(bench: Bench, name: str, tokens: int) -> None:
    """Length 8192, and four epochs over long documents: web text would need 70 GB of .idx files alone."""
    words, _ = write_shards(bench, 5000, documents=int(tokens / 3.98 / 16_000), mean_length=16_000)
    flags = [*job_flags(bench, words, tokens // 8192), "--seq-length", 8192]
    plan = run_process(bench.program("dcp-prepare-cache"), *flags, "--dry-run", "--json")
    size = json.loads(plan.output)["cache_bytes"]
    build = time_dcp(bench, flags)
    again = run_process(bench.program("dcp-prepare-cache"), *flags, "--check")
    times = [f"{run.seconds:.2f} s" for run in (plan, build, again)]
    header = ["Cache", "--dry-run", "Build", "--check", "Memory"]
    print_table(name, header, [[f"{size / 1e9:.1f} GB", *times, f"{build.peak_bytes / 1e6:.0f} MB"]])
    first_batch(bench, name, flags)


def run(bench: Bench) -> None:
    cases: dict[str, Callable[[Bench, str], None]] = {
        "one dataset of 50M documents, 3 epochs": one_dataset,
        "blend index of 2,419 datasets": partial(blend_index, count=2419, samples=2_000_000, least=40),
        "blend index of 256 datasets": partial(blend_index, count=256, samples=5_000_000, least=10),
        "blend index of 16 datasets": partial(blend_index, count=16, samples=20_000_000, least=3),
        "whole cache of 2,419 datasets, 30M samples": whole_cache,
        "5,000 shards": many_shards,
    }
    if "scale" in bench.only.split():  # The larger needs 35 GB of disk.
        cases = {
            f"scale of {n}T tokens, 5,000 datasets": partial(trillions, tokens=n * 10**12) for n in (1, 10)
        }
    for name, case in cases.items():
        if bench.wants(name):
            case(bench, name)
            shutil.rmtree(bench.scratch)
            bench.scratch.mkdir()
