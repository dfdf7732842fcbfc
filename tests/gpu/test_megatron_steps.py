"""dcp's wrap_data_iterator and get_batch for packs, in megatron-core's own process groups."""

import argparse
import itertools

import dcp_data
import pytest
import torch
from dcp_data.megatron import PackedLoader, get_batch_on_this_rank_for_sequence_packing, wrap_data_iterator
from megatron.core import parallel_state
from megatron.core.rerun_state_machine import RerunDataIterator
from megatron_packing import HAS_DYNAMIC_GROUPS, RELEASE, SHAPE, start_job
from packed_job import plain, plain_step, unpadded, write_chats
from ranks import DEVICES, on_ranks
from torch.utils.data import default_collate

pytestmark = pytest.mark.parametrize("device", DEVICES)

FIELDS = ("tokens", "labels", "loss_mask", "attention_mask", "position_ids", "params", "padding_mask")


def own_samples(job, dp):
    """As a Megatron dataset under a DataLoader gives them: padded, with a batch dimension."""
    rows = dcp_data.Dataset(**job)
    for number in itertools.count(parallel_state.get_data_parallel_rank(), dp):
        row = rows[number]
        lengths = {"original_seq_len": (~row.pop("padding_mask")).sum()[None]}
        if not RELEASE.has_packing:  # Later releases keep that padding.
            lengths["padded_seq_len"] = torch.tensor([48])
        yield default_collate([row | lengths])


def check_a_job(rank, device, job, sizes, mtp_stage, group_sizes):
    config = start_job(**sizes)
    tp, cp, pp, vpp, dynamic = (sizes.get(name) for name in ("tp", "cp", "pp", "vpp", "dynamic"))
    grid = dcp_data.Grid(tp=tp or 1, cp=cp or 1, pp=pp or 1, dp=parallel_state.get_data_parallel_world_size())
    place, dp, stages = grid.place_of(rank), grid.sizes.dp, vpp or 1
    job |= {"global_batch_size": 6 * dp}
    has_mtp = place.pp == mtp_stage
    reads = place.tp == 0 and (place.pp in (0, grid.sizes.pp - 1) or has_mtp)
    expected = dcp_data.Loader(
        **job,
        grid=grid,
        all_fields=True,
        dynamic_context_parallel=bool(dynamic),
        sequence_packing_scheduler=None if dynamic else "dp_balanced",
        max_seqlen_per_dp_cp_rank=config.max_seqlen_per_dp_cp_rank,
        microbatch_group_size_per_virtual_pipeline_stage=pp if vpp else 1,
        num_virtual_stages_per_pipeline_rank=vpp,
        sequence_parallel=config.sequence_parallel,
        dynamic_group_sizes=group_sizes if dynamic else None,
        **SHAPE,
    )
    expected, group_sizes = list(expected), set()
    # A loader gives the dynamic planner its samples in the data's order, and a job in the ranks'.
    own = own_samples(job, dp)
    if dynamic:
        rows = dcp_data.Dataset(**job)
        own = ([unpadded(rows[(6 * dp * step) + 6 * place.dp + i])] for step in range(3) for i in range(6))
    for source in (own, PackedLoader(config, **job)):
        source = RerunDataIterator(source) if reads else None
        for step in expected:
            given = [source] + [None] * (stages - 1) if vpp else source
            iterators, count, *sums = wrap_data_iterator(given, config, 6)
            totals = step.totals[1:] if RELEASE.packs_have_real_lengths else step.padded_totals
            assert (count, sums) == (len(step), list(totals))
            assert count % (pp if vpp else 1) == 0
            for batch, stage in itertools.product(step, range(stages)):
                iterator = iterators[stage] if vpp else iterators
                assert isinstance(iterator, RerunDataIterator) if place.tp == 0 else iterator is None
                got = get_batch_on_this_rank_for_sequence_packing(
                    iterator,
                    vpp,
                    has_mtp,
                    stage if vpp else None,
                    dynamic_cp=bool(dynamic),
                    with_padding_mask=True,
                )
                is_first, is_last = (
                    (place.pp, stage) == (0, 0),
                    (place.pp + 1, stage + 1) == (grid.sizes.pp, stages),
                )
                group_sizes.add(
                    check_a_batch(got, batch, is_first or has_mtp, is_last or has_mtp, dynamic, device)
                )
    return group_sizes


def check_a_batch(got, batch, has_inputs, has_targets, dynamic, device):
    got = {name: value for name, value in zip(FIELDS, got, strict=True) if value is not None}
    params = got.pop("params")
    keys = ["padding_mask"] + ["tokens", "position_ids"] * has_inputs + ["labels", "loss_mask"] * has_targets
    if RELEASE.has_packing:
        batch = batch | {"position_ids": batch["position_ids"].masked_fill(batch["padding_mask"], 0)}
    assert plain(got) == plain({key: batch[key] for key in keys})
    offsets = [
        params.cu_seqlens_q,
        params.cu_seqlens_kv,
        params.cu_seqlens_q_padded,
        params.cu_seqlens_kv_padded,
    ]
    names = ["cu_seqlens" if RELEASE.packs_have_real_lengths else "cu_seqlens_padded", "cu_seqlens_padded"]
    assert [(each.dtype, each.tolist()) for each in offsets] == [
        (torch.int32, batch[name].tolist()) for name in names for _ in "qk"
    ]
    assert {tensor.device.type for tensor in (*got.values(), *offsets)} == {device}
    assert (params.qkv_format, params.max_seqlen_q, params.max_seqlen_kv) == (
        "thd",
        *[batch["max_seqlen"]] * 2,
    )
    assert params.local_cp_size == (batch["local_cp_size"] if dynamic else None)
    if dynamic:
        assert (params.cp_group.size(), params.cp_group.rank()) == (
            batch["local_cp_size"],
            batch["local_cp_rank"],
        )
    else:
        assert params.cp_group is None
    return batch["local_cp_size"]


@pytest.mark.parametrize(
    ("ranks", "sizes", "mtp_stage", "group_sizes"),
    [
        (4, {"tp": 2}, None, {1}),
        (4, {"dynamic": True}, None, {1, 2, 4}),
        (
            6,
            {"cp": 3, "dynamic": True},
            None,
            {1, 2, 6} if HAS_DYNAMIC_GROUPS else {1, 2, 3, 6},
        ),
        (4, {"pp": 2, "vpp": 2, "dynamic": True}, None, {1, 2}),
        (6, {"cp": 2, "pp": 3}, None, {2}),
        (6, {"tp": 2, "pp": 3, "vpp": 2}, 1, {1}),
    ],
)
def test_every_rank_gets_its_part_of_the_loaders_packs(
    tmp_path, device, ranks, sizes, mtp_stage, group_sizes
):
    job = write_chats(tmp_path / "chats")
    seen = on_ranks(ranks, check_a_job, device, job, sizes, mtp_stage, sorted(group_sizes), device=device)
    assert set.union(*seen) == group_sizes


def meet_faults(rank, job):
    config = start_job(tp=2, pp=3)
    stage, reads = rank // 2, rank in (0, 4)

    def wrap(*items):
        return wrap_data_iterator(iter(items) if reads else None, config, 1)[0]

    def sample(length):
        return {"tokens": torch.arange(length), "labels": torch.arange(length)}

    with pytest.raises(dcp_data.Error, match="different samples"):
        wrap(sample(4 + stage))
    with pytest.raises(dcp_data.Error, match="has ended"):
        wrap(*[sample(4)] * (stage > 0))
    # One stage's end does not hide another's failure.
    with pytest.raises(dcp_data.Error, match="must yield dicts") as caught:
        wrap(*["text"] * (stage > 0))
    assert not isinstance(caught.value, StopIteration)
    with pytest.raises(dcp_data.Error, match="PackedLoader itself"):
        wrap(next(dcp_data.Loader(**job, micro_batch_size=1, rank=0)))
    with pytest.raises(dcp_data.Error, match="has 1 samples, but the PackedLoader's has 2"):
        wrap_data_iterator(PackedLoader(config, **job, global_batch_size=2) if reads else None, config, 1)

    # Megatron's SFTDataset packs conversations itself, and repeats the last offset.
    packed = default_collate([sample(8) | {"cu_seqlens": torch.tensor([0, 2, 8, 8, 8], dtype=torch.int32)}])
    iterator = wrap(packed)
    if stage == 1:
        with pytest.raises(dcp_data.Error, match="needs tokens" if rank == 2 else "rank 2 failed"):
            get_batch_on_this_rank_for_sequence_packing(iterator, mtp_on_this_rank=True)
    else:
        got = get_batch_on_this_rank_for_sequence_packing(iterator)
        assert len(got) == (7 if RELEASE.has_packing else 6) and got[5].cu_seqlens_q.tolist() == [0, 2, 8]

    source = RerunDataIterator(PackedLoader(config, **job, global_batch_size=1)) if reads else None
    first = wrap_data_iterator(source, config, 1)[1:]
    if reads:
        source.rewind()
    assert wrap_data_iterator(source, config, 1)[1:] == first

    if iterator is not None:
        iterator.rewind()
    iterator, *sums = wrap_data_iterator(iterator, config, 1)
    assert sums == [1, 8, 40]
    with pytest.raises(dcp_data.Error, match="only one step's packs"):
        wrap_data_iterator(iterator, config, 1)

    if not HAS_DYNAMIC_GROUPS:
        with pytest.raises(dcp_data.UsageError, match="no dynamic context parallelism"):
            get_batch_on_this_rank_for_sequence_packing(iterator, dynamic_cp=True)
    for name, value, message in [
        ("variable_seq_lengths", False, "variable_seq_lengths"),
        ("sequence_packing_scheduler", "default_dynamic_cp", "no dynamic context-parallel groups")
        if RELEASE.has_dynamic_context_parallel
        else ("hybrid_context_parallel", True, "older scheduler"),
        ("calculate_per_token_loss", False, "--calculate-per-token-loss"),
    ]:
        setattr(config, name, value)
        with pytest.raises(dcp_data.UsageError, match=message):
            wrap(sample(4))
    return "done"


def test_a_fault_is_an_error_on_every_stage_and_a_rerun_repeats_its_step(tmp_path, device):
    assert on_ranks(6, meet_faults, write_chats(tmp_path / "chats"), device=device) == ["done"] * 6


def set_progress(train, valid):
    """As loading a checkpoint does."""
    from megatron.training import global_vars

    args = argparse.Namespace(skip_train=False, full_validation=False)
    global_vars.set_args(args)
    progress = args
    if RELEASE.has_run_config:
        from megatron.training.state import TrainState

        progress = global_vars._GLOBAL_TRAIN_STATE = TrainState()
    progress.consumed_train_samples, progress.consumed_valid_samples = train, valid


def resume(rank, job):
    config = start_job()
    job |= {"global_batch_size": 4, "split": "1,1,1", "eval_iters": 2}
    early, whole_run = PackedLoader(config, **job), list(PackedLoader(config, **job))
    set_progress(train=8, valid=4)
    with pytest.raises(dcp_data.UsageError, match="after the checkpoint is loaded"):
        wrap_data_iterator(early, config, 4)
    resumed = wrap_data_iterator(PackedLoader(config, **job), config, 4)[0]
    assert plain_step(resumed.step) == plain_step(whole_run[2])
    keywords = [{}, {"subset": "valid"}, {"subset": "test"}, {"consumed_samples": 0}]
    return early.consumed_samples, [PackedLoader(config, **job, **each).consumed_samples for each in keywords]


def test_a_packed_loader_starts_where_megatrons_checkpoint_left_off(tmp_path, device):
    assert on_ranks(1, resume, write_chats(tmp_path / "chats"), device=device) == [(0, [8, 4, 0, 0])]


def lose_settings(rank, job):
    config = start_job()
    loader = PackedLoader(config, **job, global_batch_size=1)
    config.max_seqlen_per_dp_cp_rank *= 2
    with pytest.raises(dcp_data.UsageError, match="another max_seqlen_per_dp_cp_rank"):
        wrap_data_iterator(loader, config, 1)

    # A later release may rename any setting that shapes the packs.
    names = ["sequence_parallel", "virtual_pipeline_model_parallel_size", "gtp_weight_remat_size"]
    if RELEASE.has_packing:
        names += ["sequence_packing_scheduler", "pad_packed_seq_alignment", "linear_cp_layout", "fp8"]
    for name in names:
        owner = next(each for each in type(config).__mro__ if name in vars(each))
        default, value = vars(owner)[name], vars(config).pop(name)
        delattr(owner, name)
        with pytest.raises(dcp_data.UsageError, match=f"has no {name}"):
            PackedLoader(config, **job, global_batch_size=1)
        setattr(owner, name, default)
        setattr(config, name, value)
    return "done"


def test_a_changed_or_missing_setting_is_refused_by_name(tmp_path, device):
    assert on_ranks(1, lose_settings, write_chats(tmp_path / "chats"), device=device) == ["done"]


def read_with_weight_shards(rank, job):
    config = start_job(cp=2, weight_shards=2)
    (step, *_) = PackedLoader(config, **job, global_batch_size=4)
    place = parallel_state.get_data_parallel_rank() * 2 + parallel_state.get_context_parallel_rank()
    (expected, *_) = dcp_data.Loader(
        **job,
        global_batch_size=4,
        grid=dcp_data.Grid(cp=2, dp=2),
        rank=place,
        sequence_packing_scheduler="dp_balanced",
    )
    assert plain_step(step) == plain_step(expected)
    return place


def test_ranks_with_other_weight_shards_read_other_samples(tmp_path, device):
    places = on_ranks(4, read_with_weight_shards, write_chats(tmp_path / "chats"), device=device)
    assert sorted(places) == [0, 1, 2, 3]
