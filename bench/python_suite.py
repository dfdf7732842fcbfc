"""dcp_data.Loader, yielding torch tensors, beside megatron-core's best DataLoader setting."""

import gc
import importlib
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import Bench, cores, print_table, run_process
from loader_suite import DOCUMENTS, PEER_TOKENS, TOKENS, Case, corners, time_peer
from synthetic import VOCAB_SIZE, megatron_builder, write_dataset

COLD = Case("length 4096, batch 8, cold page cache", 4096, 8)
CASES = [
    Case("length 4096, batch 8", 4096, 8, least=6),
    Case("length 4096, batch 8, EOD resets and mask", 4096, 8, masks=True, least=15),
    Case("length 512, batch 8", 512, 8),
    Case("length 131072, batch 1", 131072, 1),
    COLD,
]
CONSUMER_TOKENS_A_SECOND = 1e6
LONG_RUN_TOKENS = 1 << 33


def keywords_of(folder: Path, case: Case, tokens: int = TOKENS) -> dict[str, Any]:
    return {
        "data_path": str(folder / "data"),
        "data_cache_path": str(folder / "cache"),
        "split": "100,0,0",
        "seq_length": case.length,
        "micro_batch_size": case.batch,
        "train_samples": tokens // case.length,
        "tokenizer_type": "NullTokenizer",
        "vocab_size": VOCAB_SIZE,
        "reset_position_ids": case.masks,
        "eod_mask_loss": case.masks,
    }


def open_loader(keywords: dict[str, Any]) -> Any:
    return importlib.import_module("dcp_data").Loader(**keywords)


def evict(folder: Path) -> None:
    gc.collect()  # Pages that are still mapped would stay.
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_dcp(folder: Path, case: Case) -> float:
    """Seconds a token. A cold run reads only as much as the peer, or it would soon be warm."""
    tokens = PEER_TOKENS if case is COLD else TOKENS
    if case is COLD:
        evict(folder)
    with open_loader(keywords_of(folder, case)) as loader:
        start = time.perf_counter()
        for step in itertools.islice(loader, tokens // (case.length * case.batch)):
            for _ in step:
                pass
        return (time.perf_counter() - start) / tokens


def megatron_timer(folder: Path, case: Case, checks: set[int]) -> Callable[[int], float]:
    """Times a number of workers. Unless the case is cold, all runs share one dataset and its mapped pages."""
    masks = {"reset_position_ids": case.masks, "eod_mask_loss": case.masks}
    builder = megatron_builder(
        [str(folder / "data")], TOKENS // case.length, folder / "cache", case.length, **masks
    )
    if case is not COLD:
        return partial(time_peer, builder.build()[0], case, checks=checks)

    def time_cold(workers: int) -> float:
        evict(folder)
        return time_peer(builder.build()[0], case, workers, checks)

    return time_cold


def compare(bench: Bench, cases: list[Case]) -> None:
    import torch

    torch.set_num_threads(1)  # As under torchrun, and faster for it.
    rows, ratios = [], []
    for case in cases:
        steps = PEER_TOKENS // (case.length * case.batch)
        with open_loader(keywords_of(bench.scratch, case)) as loader:
            checks = {sum(map(corners, itertools.islice(loader.batches(), steps)))}
        ours = bench.best(partial(time_dcp, bench.scratch, case))
        timer = megatron_timer(bench.scratch, case, checks)
        peer, workers = min((bench.best(partial(timer, n)), n) for n in sorted({0, 1, cores() // 2, cores()}))
        del timer  # Its mappings would keep the files in memory.
        if len(checks) != 1:
            raise SystemExit(f"{case.name}: the batches differ from megatron-core's")
        rows.append(
            [
                case.name,
                f"{1e-6 / peer:,.0f} ({workers} workers)",
                f"{1e-6 / ours:,.0f}",
                f"{peer / ours:.1f}x",
            ]
        )
        ratios.append(peer / ours)
    print_table("Python loader, million tokens a second", ["Case", "megatron-core", "dcp", "Speed-up"], rows)
    for case, ratio in zip(cases, ratios, strict=True):
        if case.least:
            bench.target(f"Python loader speed-up, {case.name}", ratio, least=case.least)


def consume_slowly(folder: Path) -> dict[str, float]:
    """A consumer that sleeps for as long as a GPU would compute."""
    case = CASES[0]
    waits = []
    with open_loader(keywords_of(folder, case) | {"mmap_bin_files": False}) as loader:
        start = time.perf_counter()
        while (before := time.perf_counter()) - start < 30:
            next(loader)
            waits.append(time.perf_counter() - before)
            time.sleep(case.length * case.batch / CONSUMER_TOKENS_A_SECOND)
        seconds = time.perf_counter() - start - waits[0]
        return {"first": waits[0], "share": sum(waits[1:]) / seconds, "threads": loader.stats()["threads"]}


def watch_memory(folder: Path) -> list[list[float]]:
    """Megabytes that are resident, and those of them that no file backs, after each quarter of a long run."""
    readings = []
    with open_loader(keywords_of(folder, CASES[1], LONG_RUN_TOKENS)) as loader:
        for quarter in [len(loader) // 4] * 4:
            for _ in itertools.islice(loader, quarter):
                pass
            status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
            readings.append([int(status[name].split()[0]) * 1.024e-3 for name in ("VmRSS", "RssAnon")])
    return readings


def in_fresh_process(bench: Bench, function: str, *environment: str) -> Any:
    path = f"PYTHONPATH={bench.build / 'python'}"
    return json.loads(
        run_process("env", path, *environment, sys.executable, __file__, function, bench.scratch).output
    )


def run(bench: Bench) -> None:
    sys.path.insert(0, str(bench.build / "python"))
    write_dataset(bench.scratch / "data", DOCUMENTS, seed=0, sparse=False)
    if cases := [case for case in CASES if bench.wants(case.name)]:
        compare(bench, cases)
    if bench.wants("slow reads"):
        preload = f"LD_PRELOAD={bench.build / 'tests/bin/libfilesystem_faults.so'}"
        open_loader(keywords_of(bench.scratch, CASES[0])).close()  # Builds the cache at full speed.
        found = in_fresh_process(bench, "consume_slowly", preload, "FAULT_READ_DELAY_MS=5")
        print(f"\nWith 5 ms a read, batch 0 took {found['first']:.2f} s; {found['threads']} threads ran.")
        bench.target(
            "percent of the next 30 s that a 1M tokens/s consumer waits", 100 * found["share"], most=1
        )
    if bench.wants("resident memory"):
        readings = in_fresh_process(bench, "watch_memory")
        rows = [
            [f"{LONG_RUN_TOKENS * (i + 1) / 4e9:.1f}", *(f"{size:.1f}" for size in sizes)]
            for i, sizes in enumerate(readings)
        ]
        print_table(
            "Memory of a long run, torch included",
            ["Billion tokens", "Resident MB", "Of that, private"],
            rows,
        )
        # The rest is mapped data and indices, which their files bound and the system can take back.
        growth = max(private for _, private in readings) - readings[0][1]
        bench.target("MB of private growth after the first quarter", growth, most=4)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
