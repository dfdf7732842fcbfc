"""dcp::Loader beside megatron-core's GPTDataset under its best DataLoader setting."""

import json
import time
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness import Bench, cores, print_table, run_process
from synthetic import NULL_TOKENIZER, megatron_builder, write_dataset

DOCUMENTS = 500_000  # 700 MB, so that tokens come from memory and not from the processor's cache.
TOKENS = 1 << 30
PEER_TOKENS = 1 << 25


@dataclass
class Case:
    name: str
    length: int
    batch: int
    masks: bool = False
    blend: bool = False
    least: float = 0


CASES = [
    Case("length 4096, batch 8", 4096, 8, least=10),
    Case("length 4096, batch 8, EOD resets and mask", 4096, 8, masks=True, least=10),
    Case("length 4096, batch 8, blend of 16", 4096, 8, blend=True, least=10),
    Case("length 512, batch 8", 512, 8),
    Case("length 131072, batch 1", 131072, 1),
]


def time_peer(dataset: Any, case: Case, workers: int, checks: set[int]) -> float:
    """Seconds a token, once the workers have started."""
    from torch.utils.data import DataLoader

    steps = PEER_TOKENS // (case.length * case.batch)
    sampler = [range(step * case.batch, (step + 1) * case.batch) for step in range(steps)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # More workers than cores.
        batches = iter(DataLoader(dataset, batch_sampler=sampler, num_workers=workers))
    ends = [corners(next(batches))]
    start = time.perf_counter()
    ends += map(corners, batches)
    seconds = time.perf_counter() - start
    checks.add(sum(ends))
    return seconds / ((steps - 1) * case.length * case.batch)


def corners(batch: Any) -> int:
    first = batch["tokens"].numpy()[0, 0]
    return int(first + sum(batch[key].numpy()[-1, -1] for key in ("labels", "position_ids", "loss_mask")))


def time_dcp(bench: Bench, flags: list[object]) -> float:
    result = json.loads(run_process(bench.program("bench-loader"), *flags).output)
    return float(result["seconds"] / result["tokens"])


def time_documents(bench: Bench) -> None:
    """Megatron has no loader for these to compare with."""
    prefix = bench.scratch / "documents"
    write_dataset(prefix, DOCUMENTS, seed=1, sparse=False)
    job: list[object] = ["--data-path", prefix, "--split", "1", "--data-cache-path", bench.scratch / "cache"]
    job += ["--use-varlen-dataset", "--overflow", "split", "--seq-length", 16384, "--train-iters", 300]
    rows = []
    for ranks in (1, 8):
        flags = [*job, "--data-parallel-size", ranks, "--global-batch-size", 128 * ranks]
        schedulers = ["dp_balanced", "best_fit", "default_dynamic_cp"]
        cases = [
            [*flags, "--sequence-packing-scheduler", name, "--max-seqlen-per-dp-cp-rank", 16384]
            for name in schedulers
        ]
        rows.append([ranks, *(f"{1e-6 / bench.best(partial(time_dcp, bench, case)):,.0f}" for case in cases)])
    print_table("Packed documents, million tokens a second on one rank", ["Ranks", *schedulers], rows)


def run(bench: Bench) -> None:
    if bench.wants("packed documents"):
        time_documents(bench)
    cases = [case for case in CASES if bench.wants(case.name)]
    if not cases:
        return
    import torch

    torch.set_num_threads(1)  # As under torchrun, and faster for it.
    prefix, cache = bench.scratch / "data", bench.scratch / "cache"
    write_dataset(prefix, DOCUMENTS, seed=0, sparse=False)
    rows, ratios = [], []
    for case in cases:
        words = (
            [word for weight in range(1, 17) for word in (str(weight), str(prefix))]
            if case.blend
            else [str(prefix)]
        )
        samples = TOKENS // case.length
        flags: list[object] = ["--data-path", *words, "--split", "100,0,0", "--data-cache-path", cache]
        flags += ["--seq-length", case.length, "--micro-batch-size", case.batch, "--train-samples", samples]
        flags += [*NULL_TOKENIZER, *(["--reset-position-ids", "--eod-mask-loss"] if case.masks else [])]
        ours = bench.best(partial(time_dcp, bench, flags))
        alone = bench.best(partial(time_dcp, bench, [*flags, "--num-workers", 0]))

        masks = {"reset_position_ids": case.masks, "eod_mask_loss": case.masks}
        dataset = megatron_builder(words, samples, cache, case.length, **masks).build()[0]
        checks: set[int] = set()
        settings = sorted({0, 1, cores() // 2, cores()})
        peer, workers = min((bench.best(partial(time_peer, dataset, case, n, checks)), n) for n in settings)
        limit = ["--stop-after-tokens", PEER_TOKENS]
        if checks != {json.loads(run_process(bench.program("bench-loader"), *flags, *limit).output)["check"]}:
            raise SystemExit(f"{case.name}: the batches differ from megatron-core's")

        rates = [f"{1e-6 / seconds:,.0f}" for seconds in (peer, alone, ours)]
        rows.append([case.name, f"{rates[0]} ({workers} workers)", *rates[1:], f"{peer / ours:.1f}x"])
        ratios.append(peer / ours)
    header = ["Case", "megatron-core", "dcp, one thread", "dcp", "Speed-up"]
    print_table("Loader, million tokens a second", header, rows)
    for case, ratio in zip(cases, ratios, strict=True):
        if case.least:
            bench.target(f"loader speed-up, {case.name}", ratio, least=case.least)
