"""The harness that runs a test on several ranks must say why one of them failed."""

import ctypes
import os
import time

import pytest
import ranks
import torch.distributed as dist
from ranks import on_ranks


def crash_on_a_native_thread(rank):
    if rank == 1:
        libc = ctypes.CDLL(None)
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.puts, ctypes.c_void_p(8))
        time.sleep(1000)
    dist.barrier()


def test_a_dead_rank_is_named_first_with_its_signal_and_stacks():
    with pytest.raises(AssertionError, match=r"^rank 1 died of SIGSEGV") as failure:
        on_ranks(2, crash_on_a_native_thread)
    assert "in crash_on_a_native_thread" in str(failure.value)
    assert "puts" in str(failure.value)


def fail_in_own_way(rank):
    dist.barrier()
    if rank == 0:
        raise ValueError("no tokens")
    os.write(1, b"last words\n")
    os._exit(3)


def test_every_failed_rank_is_reported_with_its_output():
    with pytest.raises(
        AssertionError, match=r"(?s)^rank 1 exited with 3\nlast words.*rank 0 raised.*no tokens"
    ):
        on_ranks(2, fail_in_own_way)


def sleep_for_ever(rank, asleep):
    asleep.touch()
    time.sleep(1000)


def test_a_rank_that_hangs_says_where(monkeypatch, tmp_path):
    def give_up_once_asleep(pipes, seconds):
        while not (tmp_path / "asleep").exists() and not pipes[0].poll(0.05):
            pass
        return []

    monkeypatch.setattr(ranks, "wait", give_up_once_asleep)
    with pytest.raises(AssertionError, match=r"(?s)^rank 0 hangs.*in sleep_for_ever"):
        on_ranks(1, sleep_for_ever, tmp_path / "asleep")
