"""Megatron's whole pretrain() on two ranks, stock beside `torchrun -m dcp_data.megatron`."""

import functools
import re

import pytest
from pretrain_runs import forked, prepare_job, under_torchrun
from ranks import DEVICES
from training_data import snapshot


def training_losses(batches):
    return [batch["loss"] for batch in batches if batch["is_training"]]


@pytest.mark.parametrize("device", DEVICES)
def test_batches_and_losses_equal_stock_megatrons_also_after_a_resume(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    prepare_job()
    cache = snapshot("cache")
    job = "--deterministic-mode --reset-position-ids --reset-attention-mask --eod-mask-loss"

    def torchrun(*arguments, **keywords):
        return under_torchrun(*arguments, **keywords, device=device)[0]

    run = functools.partial(torchrun if device == "cuda" else forked, 2)
    stock = run(f"{job} --save checkpoint --save-interval 6", dcp=False)
    ours, log = under_torchrun(2, job, dcp=True, device=device)
    resumed = run(f"{job} --load checkpoint --ckpt-step 6", dcp=True)

    # Each rank has two micro-batches in a step: 12 steps, four of validation and one of the test set.
    assert [len(batches) for batches in stock] == [2 * 17, 2 * 17]
    assert ours == stock
    # The checkpoint follows six steps and one of validation.
    assert resumed == [batches[2 * 7 :] for batches in stock]
    losses = training_losses(ours[0])
    assert max(losses[-4:]) < min(losses[:2]) - 0.5
    assert len(re.findall(r"dcp \S+ replaced the datasets", log)) == 1
    assert snapshot("cache") == cache
