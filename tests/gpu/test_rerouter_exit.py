"""dcp_data.Rerouter under Ctrl-C, and when Python exits."""

import gc
import subprocess
import sys
import threading

import dcp_data
import pytest
from interrupts import read_with_interrupts
from ranks import on_ranks


def read_steps(rank):
    with dcp_data.Rerouter(max_seqlen_per_dp_cp_rank=8) as rerouter:
        steps, interrupts = read_with_interrupts(rerouter.steps([[i, rank]] for i in range(300)))
    return [(step.number, step[0]["tokens"][0, 0].item()) for step in steps], interrupts > 0


def test_ctrl_c_loses_no_step():
    assert on_ranks(2, read_steps) == [([(i, i) for i in range(300)], True)] * 2


def drop_a_rerouter(rank):
    next(dcp_data.Rerouter(max_seqlen_per_dp_cp_rank=8).steps([[[1, 2]]] * 3))
    for thread in [thread for thread in threading.enumerate() if thread.name == "dcp-rerouter"]:
        while thread.is_alive():
            gc.collect()
            thread.join(0.05)


def test_the_thread_ends_with_its_rerouter():
    on_ranks(1, drop_a_rerouter)


SCRIPT = """
import itertools, threading, dcp_data, torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
rerouter = dcp_data.Rerouter(max_seqlen_per_dp_cp_rank=8)

def stuck():
    yield [[1, 2]]
    threading.Event().wait()

def in_a_daemon(steps):
    inside = threading.Event()
    threading.excepthook = lambda _: None  # The thread is told that the Rerouter is closed.
    threading.Thread(target=lambda: [inside.set() for _ in steps], daemon=True).start()
    inside.wait()
"""


@pytest.mark.parametrize(
    "ending",
    [
        "next(rerouter.steps(stuck()))",
        "in_a_daemon(rerouter.steps(itertools.repeat([[1, 2]])))",
        "in_a_daemon(map(rerouter.reroute, itertools.repeat([[1, 2]])))",
    ],
)
def test_python_ends_normally(ending):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT + ending], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
