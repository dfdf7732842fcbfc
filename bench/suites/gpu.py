"""GPU batches and rerouting.

The peer is a plain PyTorch version of Megatron's packing steps, in `bench/gpu_peer.py`. The data is synthetic
and has loss masks, so dcp moves four bytes for each token.
"""

import json
import logging
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import synthetic
from harness import Bench, CannotRun

STEPS = 12


def training_thread(bench: Bench, device: str = "cuda") -> None:
    """The training thread's time for a micro-batch.

    The figures are medians over steps of about eight packs, at context-parallel size 2. Before each step, the
    training thread is busy for 0.1 seconds, as it would be in training, while dcp reads ahead. The peer's
    samples are already on the GPU, so its time includes no copies.
    """
    import dcp_data
    import gpu_peer

    _require(device)
    rows = []
    for tokens in (8192, 131072):
        job = _job(bench.scratch / str(tokens), tokens, tokens * 2 * 8 // 2000)
        packing: dict[str, Any] = {
            "sequence_packing_scheduler": "dp_balanced",
            "max_seqlen_per_dp_cp_rank": tokens,
        }
        loader = dcp_data.Loader(**job, **packing, grid=dcp_data.Grid(cp=2), rank=0, device=device)
        ours, theirs, same = [], [], True
        for whole in dcp_data.Loader(**job, **packing, grid=dcp_data.Grid(cp=2), rank=0, whole_rows=True):
            packs = [_samples_of(batch, device) for batch in whole]
            _stay_busy()
            step, seconds = _timed(next, loader)
            ours.append(seconds / len(step))
            _stay_busy()
            expected, seconds = _timed(list, map(gpu_peer.pack, packs, [2] * len(packs)))
            theirs.append(seconds / len(step))
            same &= all(_is_same(*pair) for pair in zip(step, expected, strict=True))
        ours_us, theirs_us = statistics.median(ours) * 1e6, statistics.median(theirs) * 1e6
        copied = loader.stats()["copied_bytes"] / loader.stats()["tokens"]
        rows.append(
            [
                f"{tokens:,}",
                f"{theirs_us:.0f}",
                f"{ours_us:.1f}",
                f"{theirs_us / ours_us:.1f}x",
                f"{copied:.2f}",
            ]
        )
        bench.target(f"Training thread, {tokens:,} tokens", theirs_us / ours_us, "x", least=10)
        bench.target(
            f"Share of the bytes over PCIe, {tokens:,} tokens", copied / gpu_peer.BYTES_PER_TOKEN, most=0.2
        )
        bench.check(f"Same batches as PyTorch, {tokens:,} tokens", same)
    bench.table(["Tokens on a rank", "PyTorch (µs)", "dcp (µs)", "Speed-up", "Bytes copied per token"], rows)


def kernel(bench: Bench) -> None:
    """The kernel's bandwidth.

    The figures are GB read and written each second, over 64M tokens. The kernel is compared with a plain copy
    of the same number of bytes within the GPU.
    """
    _require("cuda")
    rows = []
    for segment, width in ((4096, 2), (1024, 4), (64, 4)):
        command = [str(bench.program("bench-gpu-kernel")), str(1 << 26), str(segment), str(width)]
        ours, copy = (float(rate) / 1e9 for rate in subprocess.check_output(command).split())
        rows.append([segment, width, f"{ours:,.0f}", f"{copy:,.0f}", f"{ours / copy:.2f}"])
        bench.target(f"Kernel's share of copy bandwidth, segments of {segment}", ours / copy, least=0.7)
    bench.table(["Mean segment length", "Bytes per token", "Kernel", "Copy", "Kernel / copy"], rows)


def cost_model(bench: Bench) -> None:
    """The cost model compared with measured times.

    The benchmark times the forward and backward passes of 160 random packs of 2,048 to 65,536 tokens on one
    GPU. It uses two layers of a dense 8B model, in bfloat16 with FlashAttention-2. `dcp-plan --fit` holds out
    a quarter of the packs. One GPU has no ring exchange, so the ring costs are not measured.
    """
    _require("cuda")
    import gpu_model

    times = bench.build / "pack_times.jsonl"  # It is kept, for users to fit again.
    packs = ({"seconds": seconds, "lengths": lengths} for lengths, seconds in gpu_model.timed_packs(160))
    times.write_text("".join(json.dumps(pack) + "\n" for pack in packs))
    fit = json.loads(subprocess.check_output([bench.program("dcp-plan"), "--fit", times, "--json"]))
    errors = {"Default": "initial_", "Fitted": ""}
    rows = [
        [name, *(f"{fit[f'{key}{kind}_error']:.1%}" for kind in ("mean", "max"))]
        for name, key in errors.items()
    ]
    bench.table(["Coefficients", "Mean error on held-out packs", "Largest error"], rows)
    bench.text(
        f"The fit gives `--attention-break-even {fit['attention_break_even']:.0f}` and "
        f"`--microbatch-overhead {fit['microbatch_overhead']:.0f}`."
    )
    bench.target("Fitted cost model's mean error on held-out packs", 100 * fit["mean_error"], "%", most=6)


def rerouting_on_the_host(bench: Bench) -> None:
    """Rerouting over gloo, without a GPU.

    Two processes on one machine reroute samples under `dp_balanced`, and torch has one thread in each. The
    times are medians of a whole step, from input tensors to batches, with no work done ahead. Megatron moves
    28 bytes for each token.
    """
    import gpu_peer
    import torch.multiprocessing

    rows = []
    for samples in (16, 160, 1600):
        folder = bench.emptied("ranks")
        results = torch.multiprocessing.get_context("spawn").SimpleQueue()
        arguments = (_job(folder, 8192, 2 * samples), folder, results)
        torch.multiprocessing.start_processes(_reroute_steps, arguments, 2, start_method="spawn")
        theirs, routes = results.get()
        for route, (ours, per_token, same) in routes.items():
            rows.append(
                [
                    2 * samples,
                    route,
                    f"{theirs * 1e3:.1f}",
                    f"{ours * 1e3:.1f}",
                    f"{theirs / ours:.1f}x",
                    f"{per_token:.2f}",
                ]
            )
            if not same:
                bench.check(f"Same batches as PyTorch by {route}", same)
        share = routes["send_receive"][1] / gpu_peer.BYTES_PER_TOKEN
        bench.target(
            f"Share of the bytes on the send/receive route, {2 * samples:,} samples", share, most=0.2
        )
    bench.table(
        ["Samples per step", "Route", "PyTorch (ms)", "dcp (ms)", "Speed-up", "Bytes received per token"],
        rows,
    )


def _reroute_steps(rank: int, job: dict[str, Any], folder: Path, results: Any) -> None:
    import dcp_data
    import gpu_peer
    import torch

    logging.getLogger("dcp_data").setLevel(logging.ERROR)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    packing: dict[str, Any] = {"sequence_packing_scheduler": "dp_balanced", "max_seqlen_per_dp_cp_rank": 8192}
    whole = next(dcp_data.Loader(**job, **packing, grid=dcp_data.Grid(), rank=0))
    samples = [sample for batch in whole for sample in _samples_of(batch, "cpu")][rank::2]

    def median(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
        times = []
        for _ in range(STEPS):
            torch.distributed.barrier()
            result, seconds = _timed(function, *arguments)
            times.append(seconds)
        return result, statistics.median(times)

    expected, theirs = median(gpu_peer.reroute, samples, 8192)
    routes = {}
    for route in ("all_gather", "send_receive"):
        with dcp_data.Rerouter(route=route, **packing) as rerouter:
            step, ours = median(
                rerouter.reroute, [{key: each[key] for key in gpu_peer.KEYS} for each in samples]
            )
            per_token = (
                rerouter.stats()["received_bytes"] / STEPS / sum(batch["tokens"].numel() for batch in step)
            )
        routes[route] = ours, per_token, all(_is_same(*pair) for pair in zip(step, expected, strict=True))
    if rank == 0:
        results.put((theirs, routes))
    torch.distributed.barrier()


def _require(device: str) -> None:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise CannotRun("needs a GPU")


def _job(prefix: Path, seq_length: int, samples: int) -> dict[str, Any]:
    logging.getLogger("dcp_data").setLevel(logging.ERROR)  # Long documents are cut on purpose.
    synthetic.write_dataset(prefix, 2 * samples + 1000, 0, sparse=False, mean_length=2000)
    synthetic.write_loss_mask(prefix)
    sizes = {"seq_length": seq_length, "global_batch_size": samples, "train_iters": STEPS}
    return {"data_path": prefix, "sft": True, "overflow": "truncate", "split": "1", **sizes}


def _samples_of(pack: dict[str, Any], device: str) -> list[dict[str, Any]]:
    """An unsliced pack's samples, as upstream's dataset gives them."""
    import gpu_peer

    real, padded = pack["cu_seqlens"].diff(), pack["cu_seqlens_padded"].diff()
    fields = {key: pack[key][0].split(padded.tolist()) for key in gpu_peer.KEYS}
    fields |= {"original_seq_len": real.split(1), "padded_seq_len": padded.split(1)}
    return [{key: parts[i].to(device, copy=True) for key, parts in fields.items()} for i in range(len(real))]


def _is_same(batch: dict[str, Any], expected: dict[str, Any]) -> bool:
    return all(
        batch[key] == value if key == "max_seqlen" else batch[key].equal(value)
        for key, value in expected.items()
    )


def _stay_busy() -> None:
    end = time.perf_counter() + 0.1
    while time.perf_counter() < end:
        pass


def _timed(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


PARTS = [training_thread, kernel, cost_model, rerouting_on_the_host]
