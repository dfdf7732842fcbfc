"""dcp_data.Rerouter among real processes: over gloo on the host, and over NCCL where there is a GPU."""

import itertools
import os
import time

import dcp_data
import numpy as np
import pytest
import torch
import torch.distributed as dist
from packed_job import plain_step, unpadded, write_chats
from ranks import DEVICES, needs_gpu, on_ranks

on_each_device = pytest.mark.parametrize("device", DEVICES)

ROUTES = ["all_gather", "send_receive"]
SCHEDULERS = ["default_dynamic_cp", "dp_balanced"]


def compare_with_direct_reading(rank, device, job, dp, cp, cases):
    """Opens a Rerouter for each route and scheduler in `cases`. Returns how many steps it compared."""
    size = dp * cp
    job |= {"global_batch_size": 6 * dp}
    rows = dcp_data.Dataset(**job)
    random = np.random.default_rng(size)
    compared = 0
    for route, scheduler in cases:
        is_static = scheduler == "dp_balanced"
        packing = {
            "sequence_packing_scheduler": scheduler,
            "max_seqlen_per_dp_cp_rank": 48 // (cp if is_static else size),
            "fixed_shape_sequences": 40 if route == "send_receive" and is_static else None,
        }
        steps = []
        for numbers in np.arange(18 * dp).reshape(3, -1):
            in_order = numbers.reshape(-1, dp).T.ravel() if is_static else numbers
            # Uneven shares, of which the first step's last is empty.
            cuts = np.sort(
                [*random.integers(0, 6 * dp, size - 2), random.integers(0, 6 * dp) if steps else 6 * dp]
            )
            steps.append([unpadded(rows[number]) for number in np.split(in_order, cuts)[rank]])
        direct = dcp_data.Loader(**job, **packing, grid=dcp_data.Grid(dp=dp, cp=cp))
        with dcp_data.Rerouter(context_parallel_size=cp, route=route, device=device, **packing) as rerouter:
            rerouted = list(rerouter.steps(steps))
        assert {batch["tokens"].device.type for step in rerouted for batch in step} == {device}
        assert [plain_step(step) for step in rerouted] == [plain_step(step) for step in direct]
        compared += len(rerouted)
    return compared


@on_each_device
@pytest.mark.parametrize(("dp", "cp"), [(2, 1), (1, 3), (2, 2), (3, 2)])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("route", ROUTES)
def test_batches_equal_those_of_direct_reading(tmp_path, device, route, scheduler, dp, cp):
    arguments = device, write_chats(tmp_path / "chats"), dp, cp, [(route, scheduler)]
    assert on_ranks(dp * cp, compare_with_direct_reading, *arguments, device=device) == [3] * (dp * cp)


@on_each_device
@pytest.mark.parametrize("routes", [["all_gather"] * 2, ["send_receive"] * 2, ROUTES], ids="+".join)
def test_four_rerouters_may_follow_one_another(tmp_path, device, routes):
    arguments = device, write_chats(tmp_path / "chats"), 2, 1, list(itertools.product(routes, SCHEDULERS))
    assert on_ranks(2, compare_with_direct_reading, *arguments, device=device) == [12] * 2


@needs_gpu
@pytest.mark.parametrize("setting", ["NCCL_COMM_BLOCKING=0", "NCCL_MAX_CTAS=32"])
@pytest.mark.parametrize("route", ROUTES)
def test_variables_that_override_dcps_nccl_settings_change_no_batch(tmp_path, monkeypatch, route, setting):
    monkeypatch.setenv(*setting.split("="))
    arguments = "cuda", write_chats(tmp_path / "chats"), 2, 1, [(route, SCHEDULERS[0])]
    assert on_ranks(2, compare_with_direct_reading, *arguments, device="cuda") == [3] * 2


def use_own_fields_in_subgroups(rank, device):
    group = [dist.new_group([0, 2]), dist.new_group([1, 3])][rank % 2]
    samples = [
        [[1, 2, 3, 4, 5], {"tokens": np.array([6, 7, 8], np.uint16), "loss_mask": [False, False, True]}],
        [{"tokens": torch.tensor([9, 9]).to(device), "labels": [-100, 4]}],
        [{"tokens": [7, 7, 7], "labels": [1, 2, 3], "loss_mask": [0.5, 0, 2], "position_ids": [5, 0, 1]}],
        [],
    ][rank]
    flags = {"context_parallel_size": 2, "sequence_packing_scheduler": "dp_balanced", "device": device}
    (batch,) = dcp_data.Rerouter(group, max_seqlen_per_dp_cp_rank=8, **flags).reroute(samples)
    return [batch[key][0].tolist() for key in ("tokens", "labels", "loss_mask", "position_ids")]


@on_each_device
def test_users_labels_and_masks_arrive_as_they_were(device):
    assert on_ranks(4, use_own_fields_in_subgroups, device, device=device) == [
        [[1, 4, 6, 0, 7, 0], [2, 5, 7, 0, 1, 0], [1, 1, 0, 0, 0.5, 0], [0, 3, 0, 3, 5, 3]],
        [[9, 0], [-100, 0], [0, 0], [0, 3]],
        [[2, 3, 7, 0, 7, 7], [3, 4, 8, 0, 2, 3], [1, 1, 1, 0, 0, 2], [1, 2, 1, 2, 0, 1]],
        [[9, 0], [4, 0], [1, 0], [1, 2]],
    ]


def meet_faults(rank, device):
    with pytest.raises(
        dcp_data.UsageError, match="rank 0 has the route all_gather and rank 1 has the route send_receive"
    ):
        dcp_data.Rerouter(
            max_seqlen_per_dp_cp_rank=8, route=["all_gather", "send_receive"][rank], device=device
        )
    rerouter = dcp_data.Rerouter(max_seqlen_per_dp_cp_rank=8, device=device)
    faults = {
        "float64, which int64 cannot hold": [[1.5, 2.0]],
        "not \\['tokens', 'pixel_values'\\]": [{"tokens": [1, 2], "pixel_values": [0]}],
        "one dimension": [[[1, 2, 3]]],
        "has 2 tokens, but 3 labels": [{"tokens": [1, 2], "labels": [1, 2, 3]}],
        "list of samples": {"tokens": [1, 2]},
        "ZeroDivisionError": (1 // zero for zero in [0]),
    }
    for message, samples in faults.items():
        with pytest.raises(dcp_data.Error, match=f"rank 1: .*{message}"):
            rerouter.reroute(samples if rank == 1 else [[1, 2]])
    assert rerouter.reroute([]) == []

    # One source is longer, a step that is empty everywhere is no end, and a wrong one loses no other.
    steps = rerouter.steps([[[[1, 2]], [], [[3]], [[4, 5]], [[6, 7]]], [[[8, 9]]]][rank])
    first = next(steps)
    with pytest.raises(dcp_data.UsageError, match="would be lost"):
        rerouter.reroute([])
    with pytest.raises(dcp_data.Error, match="it has 1 tokens"):
        next(steps)
    counts = [step.totals.length_sum for step in (first, *steps)]
    return counts, rerouter.reroute([[1, 2, 3]]).totals.length_sum


@on_each_device
def test_a_fault_on_one_rank_is_an_error_on_all(device):
    assert on_ranks(2, meet_faults, device, device=device) == [([2, 1, 1], 4)] * 2


def lose_a_peer(rank, device, how):
    rerouter = dcp_data.Rerouter(
        max_seqlen_per_dp_cp_rank=8, device=device, timeout=3 if device == "cpu" else 30
    )
    if how != "dies after the first lengths":  # NCCL connects the ranks in the first step.
        rerouter.reroute([[1, 2, 3]])
    if rank == 1:
        if how.endswith("lengths"):
            rerouter._prepare(lambda: [[1, 2, 3]])
        time.sleep(1000 if how == "stalls" else 0.2)
        os._exit(1)
    with pytest.raises(dcp_data.Error, match="cannot go on"):
        for _ in range(2):
            rerouter.reroute([[1, 2, 3]])
    return "raised"


@on_each_device
@pytest.mark.parametrize(
    "how", ["dies", "dies after the first lengths", "dies after later lengths", "stalls"]
)
def test_a_lost_peer_is_an_error_and_never_a_hang(device, how):
    assert on_ranks(3, lose_a_peer, device, how, device=device, survivors=[0, 2]) == ["raised"] * 2
