"""Loading batches.

The dataset has 700 MB, so the tokens come from main memory and not from the CPU cache. In Python, the batches
hold torch tensors. dcp checks every read against the dataset's checksums.
"""

import gc
import itertools
import json
import sys
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness import Bench
from synthetic import write_dataset, write_loss_mask
from timing import Finished, cores, evict, memory_bytes, run_call, run_process, run_self_timed
from training_job import TrainingJob, corners

DOCUMENTS = 500_000
TOKENS = 1 << 30
PEER_SHARE = 32  # The peer reads this many times fewer.


@dataclass
class Case:
    name: str
    length: int = 4096
    batch: int = 8
    masks: bool = False
    blend: bool = False
    tokens: int = TOKENS
    least_in_cpp: float = 0
    least_in_python: float = 0

    def job(self, folder: Path) -> TrainingJob:
        prefix = str(folder / "data")
        words = (
            [word for weight in range(1, 17) for word in (str(weight), prefix)] if self.blend else [prefix]
        )
        return TrainingJob(
            words, folder / "cache", self.tokens // self.length, self.length, self.batch, self.masks
        )


PLAIN = Case("length 4096, batch 8", least_in_cpp=10, least_in_python=15)
MASKED = Case("the same, with EOD resets and mask", masks=True, least_in_cpp=10, least_in_python=15)
CASES = [
    PLAIN,
    MASKED,
    Case("the same, as a blend of 16", blend=True, least_in_cpp=10),
    Case("length 512, batch 8", length=512, tokens=TOKENS // 4),
    Case("length 131,072, batch 1", length=131072, batch=1),
]
SCHEDULERS = ["dp_balanced", "best_fit", "default_dynamic_cp"]


def add_checksums(bench: Bench, *prefixes: object) -> None:
    run_process(bench.program("dcp-inspect"), "--add-checksums", *prefixes)


def write_checked_dataset(bench: Bench, prefix: Path, seed: int) -> None:
    write_dataset(prefix, DOCUMENTS, seed, sparse=False)
    add_checksums(bench, prefix)


def open_loader(job: TrainingJob, **keywords: Any) -> Any:
    import dcp_data

    return dcp_data.Loader(**job.keywords(), **keywords)


def steps_of(job: TrainingJob, share: int) -> int:
    return job.samples // job.batch // share


def time_peer(job: TrainingJob, dataset: Any, workers: int, share: int = PEER_SHARE) -> Finished:
    """Seconds a token, once the workers have started. The output is the batches' digest."""
    steps = steps_of(job, share)
    batches = job.torch_batches(dataset, steps, workers)
    first = corners(next(batches))
    start = time.perf_counter()
    digest = first + sum(map(corners, batches))
    return Finished((time.perf_counter() - start) / ((steps - 1) * job.length * job.batch), 0, digest)


def time_best_peer(bench: Bench, job: TrainingJob) -> tuple[Finished, int]:
    """Short runs choose the number of workers. All runs share one dataset, and so its mapped pages."""
    timer = partial(time_peer, job, job.megatron_dataset())
    first = timer(0)
    workers = min({0, 1, cores() // 2, cores()}, key=lambda count: timer(count, 8 * PEER_SHARE))
    best = bench.best_of_peer(partial(timer, workers))
    return (first, 0) if first < best else (best, workers)


def time_cpp(bench: Bench, flags: list[object]) -> float:
    result = run_self_timed(bench.program("bench-loader"), *flags).output
    return float((result["seconds"] - result["opening_seconds"]) / result["tokens"])


def time_python(job: TrainingJob, share: int = 1) -> float:
    steps = steps_of(job, share)
    with open_loader(job) as loader:
        start = time.perf_counter()
        for step in itertools.islice(loader, steps):
            for _ in step:
                pass
        return (time.perf_counter() - start) / (steps * job.length * job.batch)


def rate(seconds_a_token: float) -> str:
    return f"{1e-6 / seconds_a_token:,.0f}"


def gpt_samples(bench: Bench) -> None:
    """GPT samples.

    The figures are millions of tokens a second. The peer is megatron-core's `GPTDataset` in a torch
    `DataLoader`, with the number of workers that makes it fastest.
    """
    write_checked_dataset(bench, bench.scratch / "data", seed=0)
    rows, same = [], []
    for case in (case for case in CASES if bench.wants(case.name)):
        job = case.job(bench.scratch)
        start = run_self_timed(
            bench.program("bench-loader"), *job.flags(), "--stop-after-tokens", case.tokens // PEER_SHARE
        )
        digests = {start.output["digest"]}
        with open_loader(job) as loader:
            digests.add(sum(map(corners, itertools.islice(loader.batches(), steps_of(job, PEER_SHARE)))))
        theirs, workers = time_best_peer(bench, job)
        same.append(digests == {theirs.output})
        peer = theirs.seconds
        row = [case.name, f"{rate(peer)} ({workers} workers)"]
        for language, timer, least in (
            ("C++", partial(time_cpp, bench, job.flags()), case.least_in_cpp),
            ("Python", partial(time_python, job), case.least_in_python),
        ):
            ours = bench.best(timer)
            row += [rate(ours), f"{peer / ours:.1f}x"]
            if least:
                bench.target(f"Speed-up in {language}: {case.name}", peer / ours, "x", least=least)
        rows.append(row)
    bench.table(["Case", "megatron-core", "dcp in C++", "Speed-up", "dcp in Python", "Speed-up"], rows)
    bench.check("The same batches", all(same))


def cold_cache(bench: Bench) -> None:
    """Reading from the disk.

    The figures are millions of tokens a second in Python, at sequence length 4096 and batch size 8. The page
    cache starts empty, and each tool reads a tenth of the dataset.
    """
    write_checked_dataset(bench, bench.scratch / "data", seed=0)
    job = PLAIN.job(bench.scratch)
    open_loader(job).close()

    def cold(workers: int | None) -> float:
        gc.collect()  # Unmaps the last run's files.
        evict(bench.scratch)
        if workers is None:
            return time_python(job, PEER_SHARE)
        return time_peer(job, job.megatron_dataset(), workers).seconds

    ours = bench.best(partial(cold, None))
    peer, workers = min((bench.best_of_peer(partial(cold, count)), count) for count in (0, cores()))
    row = [f"{rate(peer)} ({workers} workers)", rate(ours), f"{peer / ours:.1f}x"]
    bench.table(["megatron-core", "dcp", "Speed-up"], [row])
    bench.target("Speed-up in Python with a cold page cache", peer / ours, "x", least=3)


def documents(bench: Bench) -> None:
    """Variable-length samples.

    The figures are millions of tokens a second on one rank in C++, including padding and the time to plan. A
    pack has 16,384 tokens. A padded row has 4,096, most of which are padding. megatron-core has no loader of
    tokenized documents to compare with.
    """
    prefix = bench.scratch / "data"
    write_checked_dataset(bench, prefix, seed=1)
    job: list[object] = ["--data-path", prefix, "--split", "1", "--data-cache-path", bench.scratch / "cache"]
    job += ["--overflow", "split", "--train-iters", 300]
    packed = ["--seq-length", 16384, "--max-seqlen-per-dp-cp-rank", 16384, "--sequence-packing-scheduler"]
    layouts = [["--seq-length", 4096, "--micro-batch-size", 8], *([*packed, name] for name in SCHEDULERS)]
    rows = []
    for kind, ranks in itertools.product(["--use-varlen-dataset", "--sft"], [1, 8]):
        if bench.wants(f"{kind} {ranks}"):
            if kind == "--sft" and not Path(f"{prefix}_loss_mask.idx").exists():  # Only --sft accepts a mask.
                write_loss_mask(prefix)
                add_checksums(bench, f"{prefix}_loss_mask")
            flags = [*job, kind, "--data-parallel-size", ranks, "--global-batch-size", 128 * ranks]
            flags += ["--stop-after-tokens", TOKENS // 8]
            rates = [rate(bench.best(partial(time_cpp, bench, [*flags, *layout]))) for layout in layouts]
            rows.append([f"`{kind}`", ranks, *rates])
    bench.table(["Samples", "Ranks", "Padded rows", *SCHEDULERS], rows)


def consume_slowly(folder: Path) -> dict[str, float]:
    """Sleeps for as long as a GPU would compute."""
    job, waits = PLAIN.job(folder), []
    with open_loader(job, mmap_bin_files=False) as loader:
        start = time.perf_counter()
        while (before := time.perf_counter()) - start < 30:
            next(loader)
            waits.append(time.perf_counter() - before)
            time.sleep(job.length * job.batch / 1e6)
        seconds = time.perf_counter() - start - waits[0]
        return {"first": waits[0], "share": sum(waits[1:]) / seconds, "threads": loader.stats()["threads"]}


def slow_reads(bench: Bench) -> None:
    """Slow storage.

    Every `pread` is delayed by 5 ms, and a Python loop takes 1 million tokens a second for 30 seconds. The
    table shows the share of that time in which the loop waits for data. Most of the waiting is at the start,
    while the loader adds threads.
    """
    write_checked_dataset(bench, bench.scratch / "data", seed=0)
    open_loader(PLAIN.job(bench.scratch)).close()  # Builds the cache at full speed.
    faults = [f"LD_PRELOAD={bench.build / 'tests/bin/libfilesystem_faults.so'}", "FAULT_READ_DELAY_MS=5"]
    found = json.loads(run_process("env", *faults, sys.executable, "-m", __name__, bench.scratch).output)
    row = [f"{found['first']:.2f}", f"{found['share']:.2%}", found["threads"]]
    bench.table(["First batch (s)", "Time spent waiting after that", "Threads"], [row])
    bench.target("Share of the time spent waiting after the first batch", 100 * found["share"], "%", most=1)


def watch_memory(job: TrainingJob) -> list[tuple[float, float, float]]:
    readings = []
    with open_loader(job) as loader:
        for quarter in [len(loader) // 4] * 4:
            for _ in itertools.islice(loader, quarter):
                pass
            readings.append(
                (loader.stats()["tokens"] / 1e9, memory_bytes("VmRSS") / 1e6, memory_bytes("RssAnon") / 1e6)
            )
    return readings


def long_run(bench: Bench) -> None:
    """Memory in a long run.

    The figures include Python and its imports. The memory that is not private holds mapped data and indices.
    It cannot grow beyond the size of those files, and the system can reclaim it.
    """
    write_checked_dataset(bench, bench.scratch / "data", seed=0)
    readings = run_call(watch_memory, replace(MASKED, tokens=8 * TOKENS).job(bench.scratch)).output
    rows = [[f"{figure:,.1f}" for figure in reading] for reading in readings]
    bench.table(["Billion tokens", "Resident MB", "Private MB"], rows)
    growth = max(private for *_, private in readings) - readings[0][2]
    bench.target("Growth of private memory after the first quarter", growth, " MB", most=4)


PARTS = [gpt_samples, cold_cache, documents, slow_reads, long_run]

if __name__ == "__main__":  # A process of its own, since LD_PRELOAD acts at a program's start.
    print(json.dumps(consume_slowly(Path(sys.argv[1]))))
