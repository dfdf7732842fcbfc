"""The planner as a library: plan(), estimate_plan(), and DynamicCPScheduler without Megatron."""

import json

import numpy as np
import pytest
from commands import run
from dcp_data import DynamicCPScheduler, Error, Grid, UsageError, estimate_plan, plan

LENGTHS = np.random.default_rng(0).lognormal(6, 1.5, 64).clip(1, 8192).astype(int)
JOB = {"data_parallel_size": 2, "context_parallel_size": 4, "max_seqlen_per_dp_cp_rank": 2048}


@pytest.mark.parametrize(
    "keywords",
    [
        {"sequence_packing_scheduler": "default_dynamic_cp", "min_dynamic_context_parallel_size": 2},
        {"sequence_packing_scheduler": "dp_balanced", "attention_break_even": 900},
        {"pipeline_model_parallel_size": 2, "num_virtual_stages_per_pipeline_rank": 2},
    ],
)
def test_a_plan_is_the_one_that_the_command_prints(keywords):
    flags = [
        word for name, value in (JOB | keywords).items() for word in ("--" + name.replace("_", "-"), value)
    ]
    printed = json.loads(
        run("dcp-plan", "--lengths", "-", "--json", *flags, input="\n".join(map(str, LENGTHS))).stdout
    )
    got = plan(LENGTHS, **JOB, **keywords)
    assert [[group._asdict() for group in groups] for groups in got.microbatches] == printed["microbatches"]
    names = ["scheduler", "tokens", "padding_tokens", "estimated_efficiency", "pipeline_bubble"]
    assert (got.scheduler, *got.estimate[:4]) == tuple(printed[name] for name in names)
    assert estimate_plan(got.samples_by_rank(), LENGTHS, **JOB, **keywords) == got.estimate
    for rank in range(8):
        assert [group.samples for group in got.groups_of(rank)] == [
            ranks[rank] for ranks in got.samples_by_rank()
        ]


def test_other_spellings_give_the_same_plan():
    expected = plan(LENGTHS, **JOB)
    for lengths in (LENGTHS.tolist(), LENGTHS.astype(np.uint16), LENGTHS.repeat(2).astype(np.int32)[::2]):
        assert plan(lengths, max_seqlen_per_dp_cp_rank=2048, grid=Grid(dp=2, cp=4)) == expected
    small = plan(
        LENGTHS, **JOB, num_layers=4, hidden_size=512, num_attention_heads=8, full_attention_layers=1
    )
    assert plan(LENGTHS, **JOB, **small.cost_model._asdict()) == small != expected


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([], "no samples"),
        ([5, 0], "sample 1 has 0 tokens"),
        ([5, 20_000], "raise max_seqlen_per_dp_cp_rank"),
        ([5, 2**32 + 5], "sample 1 has 4294967301 tokens"),
        ([5, 2.5], "whole numbers"),
        ([True], "whole numbers"),
        ([[5]], "one dimension"),
        ({5, 6}, "This set"),
    ],
)
def test_bad_lengths_are_refused(lengths, message):
    with pytest.raises(Error, match=message):
        plan(lengths, **JOB)


def test_bad_keywords_are_refused():
    with pytest.raises(TypeError, match="did you mean data_parallel_size"):
        plan([5], max_seqlen_per_dp_cp_rank=8, data_paralel_size=2)
    with pytest.raises(UsageError, match="full_attention_layers must be from 0 to 32"):
        plan([5], **JOB, full_attention_layers=33)
    with pytest.raises(UsageError, match="no rank 8"):
        plan([5], **JOB).groups_of(8)


@pytest.mark.parametrize(
    ("samples_by_rank", "message"),
    [
        ([[[0, 1]]], "has 1 ranks"),
        ([[[0, 1], []]], "no sample for rank 1"),
        ([[[0], [2]]], "has sample 2"),
        ([[[0], [0, 1]]], "sample 0 a second time"),
        ([[[0], [0]]], "leaves out sample 1"),
    ],
)
def test_a_plan_that_loses_or_repeats_samples_has_no_estimate(samples_by_rank, message):
    with pytest.raises(Error, match=message):
        estimate_plan(samples_by_rank, [5, 6], max_seqlen_per_dp_cp_rank=8, data_parallel_size=2)


def test_the_scheduler_gives_the_plan_under_the_callers_ids():
    ids = [f"sample-{number}" for number in range(len(LENGTHS))]
    scheduler = DynamicCPScheduler(2048, 4, 2, 3, min_cp_size=2, attention_break_even=900)
    expected = plan(
        LENGTHS,
        **JOB,
        microbatch_group_size_per_virtual_pipeline_stage=3,
        min_dynamic_context_parallel_size=2,
        attention_break_even=900,
    )
    assert scheduler.get_groups_and_subsamples(list(zip(ids, LENGTHS, strict=True))) == [
        [[ids[sample] for sample in samples] for samples in ranks] for ranks in expected.samples_by_rank()
    ]
    assert scheduler.get_groups_and_subsamples([]) == []
    with pytest.raises(ValueError, match="same id"):
        scheduler.get_groups_and_subsamples([(0, 5), (0, 6)])
    with pytest.raises(ValueError, match="20000 tokens"):
        scheduler.get_groups_and_subsamples([(0, 20_000)])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cp_group_sizes": [1, 3, 6]}, r"only the sizes \[1, 2, 6\]"),
        ({"cp_group_sizes": [1, 2]}, "must include 6"),
        ({"min_cp_size": 4}, "min_cp_size must be one of"),
        ({"max_num_seqs": 4}, "max_num_seqs must be None"),
        ({"data_parallel_size": 2}, "leave that keyword out"),
    ],
)
def test_the_scheduler_refuses_what_it_cannot_honour(keywords, message):
    with pytest.raises(UsageError, match=message):
        DynamicCPScheduler(2048, 3, 2, None, **keywords)
