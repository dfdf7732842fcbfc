"""DynamicCPScheduler and the pipeline's simulation, beside the installed megatron-core."""

import functools
import inspect
import itertools
import random
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from dcp_data import DynamicCPScheduler, UsageError, estimate_plan, plan
from dcp_data._megatron.packing_config import cost_keywords
from megatron.core import parallel_state
from megatron.core.datasets import data_schedule
from megatron.core.pipeline_parallel import schedules
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.transformer import TransformerConfig
from megatron.core.transformer.utils import is_layer_window_attention
from megatron_on_cpu import _head_and_tail_indices
from megatron_packing import RELEASE, SHAPE, start_job
from ranks import on_ranks

needs_dynamic = pytest.mark.skipif(
    not RELEASE.has_dynamic_context_parallel, reason="this Megatron has no dynamic context parallelism"
)
SAMPLES_PER_RANK = 12


@needs_dynamic
def test_the_class_has_megatrons_interface():
    stock = data_schedule.DefaultDynamicCPScheduler
    inherited = list(inspect.signature(data_schedule.BasePackingScheduler).parameters.values())
    added = [each for each in inspect.signature(stock).parameters.values() if each.kind == each.KEYWORD_ONLY]
    *ours, _ = inspect.signature(DynamicCPScheduler).parameters.values()
    assert [(each.name, each.kind, each.default) for each in ours] == [
        (each.name, each.kind, each.default) for each in inherited + added
    ]
    theirs, mine = (kind(64, 3, 4, 2, True, min_cp_size=2) for kind in (stock, DynamicCPScheduler))
    assert vars(theirs).items() <= {name: getattr(mine, name) for name in dir(mine)}.items()
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(mine))
    assert mine.get_required_sample_keys() == theirs.get_required_sample_keys()
    assert list(inspect.signature(mine.run).parameters) == list(inspect.signature(theirs.run).parameters)
    assert stock.run is data_schedule.DpBalancedScheduler.run


@pytest.mark.skipif(RELEASE.has_dynamic_context_parallel, reason="this Megatron has the class")
def test_an_older_megatron_is_refused():
    with pytest.raises(UsageError, match=r"0\.21 or later"):
        DynamicCPScheduler.install()


@needs_dynamic
def test_plans_keep_the_rules_that_megatron_relies_on():
    from megatron.core.datasets.data_schedule_utils import get_packed_sequence_length

    for seed in range(100):
        rng = random.Random(seed)
        dp, cp, capacity = rng.choice([1, 2, 3, 5, 8]), rng.choice([1, 2, 3, 4]), rng.choice([16, 101, 4096])
        ranks, multiple = dp * cp, rng.choice([None, 1, 2, 4])
        existing = parallel_state.get_valid_dynamic_context_parallel_group_sizes(ranks)
        sizes = [size for size in existing if size == ranks or rng.random() < 0.7]
        least = rng.choice(sizes)
        longest = ranks * (capacity - capacity % 2)
        ids = rng.sample(range(1000), rng.choice([8, 40]))
        lengths = {each: 1 + int(rng.random() ** 4 * longest) for each in ids}
        scheduler = DynamicCPScheduler(
            capacity,
            cp,
            dp,
            multiple,
            True,
            min_cp_size=least,
            cp_group_sizes=sizes,
            planned_pipeline_stages=1 + seed % 2,
        )
        microbatches = scheduler.get_groups_and_subsamples(list(lengths.items()))
        assert len(microbatches) % (multiple or 1) == 0
        placed = []
        for packs in microbatches:
            assert len(packs) == ranks and all(packs)
            for rank, pack in enumerate(packs):
                # This is how Megatron and verl find a rank's group.
                members = [peer for peer in range(ranks) if pack[0] in packs[peer]]
                size = len(members)
                assert size in sizes and size >= least
                assert members == list(range(rank - rank % size, rank - rank % size + size))
                assert pack == packs[members[0]]
                assert (
                    sum(get_packed_sequence_length(lengths[each], size, True) for each in pack)
                    <= size * capacity
                )
                placed += pack * (rank == members[0])
        assert sorted(placed) == sorted(ids)


def samples_of(dp_rank, multiple):
    """A token's value says which sample it is in, and where."""
    rng = random.Random(dp_rank)
    for number in range(dp_rank * SAMPLES_PER_RANK, (dp_rank + 1) * SAMPLES_PER_RANK):
        length = 1 + int(rng.random() ** 3 * 48)
        positions = torch.arange(length + -length % multiple)
        lengths = {"original_seq_len": length, "padded_seq_len": len(positions)}
        yield {
            "tokens": 100 * number + positions + 1,
            "labels": 100 * number + positions + 2,
            "loss_mask": torch.ones(len(positions)),
            "position_ids": positions,
            **{key: torch.tensor([value], dtype=torch.int32) for key, value in lengths.items()},
        }


def run_a_step_in_megatron(rank, sizes, settings):
    """Returns the group sizes that this rank was in."""
    torch.cuda.current_device = lambda: "cpu"
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
    data_schedule.tex = SimpleNamespace(thd_get_partitioned_indices=_head_and_tail_indices)
    config = start_job(**sizes, dynamic=True)
    vars(config).update(settings)
    DynamicCPScheduler.install(microbatch_overhead=0.1)
    groups = ProcessGroupCollection.use_mpu_process_groups()
    vpp, multiple = sizes.get("vpp"), 2 * groups.dp_cp.size() * groups.tp.size()
    source = samples_of(groups.dp.rank(), multiple) if groups.tp.rank() == 0 else None
    packs, count, length_sum, _ = data_schedule.wrap_data_iterator(
        [source] * vpp if vpp else source, config, SAMPLES_PER_RANK, groups
    )

    samples = [sample for dp_rank in range(groups.dp.size()) for sample in samples_of(dp_rank, multiple)]
    lengths = [int(sample["original_seq_len"]) for sample in samples]
    expected = plan(
        [len(sample["tokens"]) for sample in samples],
        max_seqlen_per_dp_cp_rank=config.max_seqlen_per_dp_cp_rank,
        data_parallel_size=groups.dp.size(),
        context_parallel_size=groups.cp.size(),
        tensor_model_parallel_size=groups.tp.size(),
        pipeline_model_parallel_size=groups.pp.size(),
        num_virtual_stages_per_pipeline_rank=vpp,
        dynamic_group_sizes=list(groups.dynamic_cp),
        microbatch_overhead=0.1,
        **settings,
        **SHAPE,
    ).groups_of(groups.dp_cp.rank())
    assert (count, length_sum) == (len(expected), sum(lengths))
    assert not vpp or count % groups.pp.size() == 0

    seen = {"tokens": [], "labels": []}
    for group, stage in itertools.product(expected, range(vpp) if vpp else [None]):
        tokens, labels, *_, params, padding = data_schedule.get_batch_on_this_rank_for_sequence_packing(
            packs[stage] if vpp else packs,
            vpp,
            vp_stage=stage,
            dynamic_cp=True,
            pg_collection=groups,
            config=config,
        )
        assert (params.cp_group.size(), params.cp_group.rank()) == (
            group.cp_size,
            groups.dp_cp.rank() - group.first_rank,
        )
        assert params.cu_seqlens_q.diff().tolist()[: len(group.samples)] == [
            lengths[each] for each in group.samples
        ]
        assert padding.numel() <= config.max_seqlen_per_dp_cp_rank
        for key, values in (("tokens", tokens), ("labels", labels)):
            seen[key] += [] if values is None or groups.tp.rank() > 0 else values[~padding].tolist()
    everyones = [None] * dist.get_world_size()
    dist.all_gather_object(everyones, seen)
    for key in seen:
        stored = [
            value for sample, n in zip(samples, lengths, strict=True) for value in sample[key][:n].tolist()
        ]
        assert sorted(value for each in everyones for value in each[key]) == stored
    return {group.cp_size for group in expected}


@needs_dynamic
@pytest.mark.parametrize(
    ("ranks", "sizes", "settings"),
    [
        (6, {"cp": 3}, {"pad_packed_seq_alignment": 4}),
        (4, {"tp": 2}, {}),
        (4, {"pp": 2}, {}),
        (4, {"pp": 2, "vpp": 2}, {}),
    ],
)
def test_megatron_reroutes_and_packs_by_dcps_plan(ranks, sizes, settings):
    assert len(set.union(*on_ranks(ranks, run_a_step_in_megatron, sizes, settings))) > 1


def megatrons_passes(stage, stages, chunks, group_size, count):
    """The passes of one stage in their order, as (micro-batch, the model's chunk, is backward)."""
    place = SimpleNamespace(
        pp_group=SimpleNamespace(size=lambda: stages, rank=lambda: stage),
        virtual_pipeline_model_parallel_size=chunks if chunks > 1 else None,
    )
    _, _, warmup, pairs = schedules.get_pp_rank_microbatches(
        count, chunks, group_size, p2p_communicator=place
    )
    table = schedules.get_schedule_table(count, chunks, group_size)
    forwards = [(microbatch, chunk * stages + stage, False) for microbatch, chunk in table]
    backwards = [(microbatch, (chunks - 1 - chunk) * stages + stage, True) for microbatch, chunk in table]
    return [
        *forwards[:warmup],
        *itertools.chain(*zip(forwards[warmup:], backwards, strict=False)),
        *backwards[pairs:],
    ]


def longest_path(times, stages, chunks, group_size):
    """A step's time, as the longest path through the passes that wait for each other."""
    orders = [megatrons_passes(stage, stages, chunks, group_size, len(times)) for stage in range(stages)]
    previous = {later: earlier for order in orders for earlier, later in itertools.pairwise(order)}

    @functools.cache
    def end_of(this):
        microbatch, chunk, is_backward = this
        inputs = [previous[this]] if this in previous else []
        if is_backward:
            is_last = chunk == stages * chunks - 1
            inputs.append((microbatch, chunk, False) if is_last else (microbatch, chunk + 1, True))
        elif chunk > 0:
            inputs.append((microbatch, chunk - 1, False))
        return (
            max(map(end_of, inputs), default=0) + times[microbatch] * (2 if is_backward else 1) / 3 / chunks
        )

    # Asking in the order of the steps keeps the recursion shallow.
    return max(end_of(this) for passes in zip(*orders, strict=True) for this in passes)


def test_the_simulation_follows_megatrons_schedules():
    for seed in range(200):
        rng = random.Random(seed)
        stages, chunks = rng.choice([2, 3, 4, 8]), rng.choice([1, 1, 2, 3])
        group_size = stages + rng.choice([0, 0, 1, 4]) if chunks > 1 else 1
        times = [rng.randint(1, 1000) for _ in range(group_size * rng.randint(1, 4 if chunks > 1 else 20))]
        estimate = estimate_plan(
            [[[sample]] for sample in range(len(times))],
            times,
            max_seqlen_per_dp_cp_rank=1000,
            pipeline_model_parallel_size=stages,
            num_virtual_stages_per_pipeline_rank=chunks,
            microbatch_group_size_per_virtual_pipeline_stage=group_size,
            attention_break_even=1e15,
            microbatch_overhead=0,
        )
        assert estimate.step_time == pytest.approx(longest_path(times, stages, chunks, group_size)), seed


@pytest.mark.parametrize("rule", [None, 3, [1, 0, 0] * 4])
def test_a_jobs_windows_reach_the_cost_model(rule):
    config = TransformerConfig(**SHAPE)
    assert cost_keywords(config)["full_attention_layers"] == 12
    config.window_size, config.window_attn_skip_freq = (128, 0), rule
    local = sum(is_layer_window_attention((128, 0), rule, number) for number in range(1, 13))
    assert cost_keywords(config)["full_attention_layers"] == 12 - local
    config.window_size, config.linear_attention_freq = None, 4
    assert cost_keywords(config)["full_attention_layers"] == 3
