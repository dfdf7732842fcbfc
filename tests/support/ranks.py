"""Runs a test's function in several processes that have joined one torch.distributed job on this machine."""

import datetime
import faulthandler
import multiprocessing
import os
import resource
import runpy
import signal
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]

# Each of these takes seconds to import, which every forked rank would spend again.
multiprocessing.set_forkserver_preload(
    ["pytest", "torch._dynamo", "megatron.training", "ranks", "dcp_data", "dcp_data.megatron"]
)

HANG_SECONDS = 180


def on_ranks(size, function, *arguments, device="cpu", survivors=None):
    """Each rank's result of function(rank, *arguments). Only `survivors` need to return.

    If one of them raises, dies or hangs, the AssertionError says how, with tracebacks.
    """
    # Forking saves importing torch, but CUDA does not survive it.
    context = multiprocessing.get_context("spawn" if device == "cuda" else "forkserver")
    with tempfile.TemporaryDirectory() as folder:
        source = function.__code__.co_filename, function.__name__
        pipes = [context.Pipe(duplex=False) for _ in range(size)]
        logs = [Path(folder, f"{rank}.log") for rank in range(size)]
        processes = [
            context.Process(target=_run, args=(rank, size, logs[rank], device, source, arguments, sender))
            for rank, (_, sender) in enumerate(pipes)
        ]
        awaited = range(size) if survivors is None else survivors
        try:
            for process, log, (_, sender) in zip(processes, logs, pipes, strict=True):
                log.touch()
                process.start()
                sender.close()
            results, failures = _collect({pipes[rank][0]: rank for rank in awaited}, processes)
        finally:
            for process in processes:
                if process.pid is not None:
                    process.kill()
                    process.join()
        outputs = [log.read_text(errors="replace") for log in logs]
    sys.stderr.write("".join(output for rank, output in enumerate(outputs) if rank not in failures))
    if failures:
        raise AssertionError(
            "\n".join(f"rank {rank} {how}\n{outputs[rank]}" for rank, how in failures.items())
        )
    return [results[rank] for rank in awaited]


def _collect(ranks_by_pipe, processes):
    """The ranks' results, and how the others failed. Deaths come first, since they make their peers raise."""
    results, deaths, errors = {}, {}, {}
    deadline = time.monotonic() + HANG_SECONDS
    while ranks_by_pipe and (ready := wait(list(ranks_by_pipe), deadline - time.monotonic())):
        for pipe in ready:
            rank = ranks_by_pipe.pop(pipe)
            try:
                error, results[rank] = pipe.recv()
                if error:
                    errors[rank] = f"raised:\n{error}"
            except EOFError:
                processes[rank].join()
                code = processes[rank].exitcode
                deaths[rank] = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        if deaths or errors:
            deadline = min(deadline, time.monotonic() + 1)  # The rest may be waiting for the failed rank.
    if deaths or errors:
        return results, deaths | errors
    for rank in ranks_by_pipe.values():
        os.kill(processes[rank].pid, signal.SIGABRT)  # It logs where its threads are.
        processes[rank].join(10)
    return results, dict.fromkeys(ranks_by_pipe.values(), f"hangs after {HANG_SECONDS} s")


def _log_fatal_signals(log):
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # torch's handler adds native stacks, which are all that a thread of NCCL's has. Python's runs first.
    torch._C._set_print_stack_traces_on_fatal_signal(True)
    faulthandler.enable(2)


def _run(rank, size, log, device, source, arguments, sender):
    _log_fatal_signals(log)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    try:
        if device == "cuda":
            if torch.cuda.device_count() < size:
                # NCCL lets ranks share a GPU only if they seem to be on different hosts.
                os.environ |= {
                    "NCCL_HOSTID": f"rank-{rank}",
                    "NCCL_SOCKET_IFNAME": "lo",
                    "NCCL_IB_DISABLE": "1",
                }
            os.environ.setdefault("NCCL_DEBUG", "WARN")
            torch.cuda.set_device(rank % torch.cuda.device_count())
        backend = "nccl" if device == "cuda" else "gloo"
        limit = datetime.timedelta(seconds=120)
        dist.init_process_group(backend, f"file://{log.parent}/store", limit, size, rank)
        sender.send((None, runpy.run_path(source[0])[source[1]](rank, *arguments)))
    except BaseException:
        sender.send((traceback.format_exc(), None))
    multiprocessing.parent_process().join()  # Peers may still need this rank's connections.
