"""Ctrl-C loses nothing, and ends every wait."""

import os
import subprocess
import sys
import textwrap

import dcp_data
import pytest
from interrupts import read_with_interrupts
from training_data import EOD, random_dataset


@pytest.fixture
def job(tmp_path):
    data = {"data_path": random_dataset(tmp_path / "d", 0), "split": "1", "seq_length": 32}
    return data | {"micro_batch_size": 1, "global_batch_size": 4, "train_iters": 3000, "framework": "numpy"}


def values(batches):
    return [{key: array.tobytes() for key, array in batch.items()} for batch in batches]


MASK = {"reset_attention_mask": True, "tokenizer_type": "NullTokenizer", "vocab_size": EOD + 1}


@pytest.mark.parametrize("flags", [{}, {"num_workers": 0}, MASK])
def test_ctrl_c_loses_no_step_and_leaves_the_position(job, flags):
    loader = dcp_data.Loader(**job, **flags)

    def check_position(steps):
        assert loader.state_dict()["consumed_samples"] == 4 * len(steps) == 4 * loader.stats()["steps"]

    steps, interrupts = read_with_interrupts(loader, check_position)
    assert interrupts > 0
    assert [step.number for step in steps] == list(range(3000))
    assert list(map(values, steps)) == list(map(values, dcp_data.Loader(**job, **flags)))


def test_ctrl_c_loses_no_batch(job):
    batches, interrupts = read_with_interrupts(dcp_data.Loader(**job).batches())
    assert interrupts > 0
    assert values(batches) == values(dcp_data.Loader(**job).batches())


def test_a_batch_whose_conversion_was_interrupted_comes_again(job):
    """Megatron's collate function and torchtitan's conversion run there."""
    outcomes = iter([KeyboardInterrupt, None])

    def convert(batch):
        if failure := next(outcomes):
            raise failure
        return batch

    batches = dcp_data.Loader(**job)._batches_as(convert)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert values([next(batches)]) == values(next(dcp_data.Loader(**job))[:1])


def run_script(script, folder):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("writer", ["", "silent = os.open('pipe', os.O_RDWR)"])
def test_ctrl_c_ends_the_wait_for_a_pipe(tmp_path, writer):
    os.mkfifo(tmp_path / "pipe")
    script = f"""
        import os, signal, dcp_data
        {writer}
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        dcp_data.preprocess("pipe", output_prefix="p", tokenizer_type="ByteTokenizer")
    """
    assert run_script(script, tmp_path).stderr.endswith("KeyboardInterrupt\n")
    assert os.listdir(tmp_path) == ["pipe"]
