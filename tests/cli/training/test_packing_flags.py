"""Megatron's flags for padding packs and for context-parallel layouts, as the commands take them."""

import json

import pytest
from commands import run
from training_data import write_documents

JOB = """--use-varlen-dataset --data-path five --data-cache-path cache --split 1 --seq-length 8
         --global-batch-size 4 --train-iters 1"""
PACKED = "--sequence-packing-scheduler dp_balanced --max-seqlen-per-dp-cp-rank 40"


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_documents("five", [range(1, 7)] * 8)


def batches(flags):
    lines = run("dcp-batches", *f"{JOB} {flags} --json".split()).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    ("flags", "offsets"),
    [
        ("", [[0, 5, 10, 15, 20]]),
        ("--fp8-recipe mxfp8", [[0, 5, 10, 15, 20]]),
        ("--fp8-format hybrid --fp8-recipe delayed", [[0, 5, 10, 15, 20]]),
        ("--fp8-format hybrid --fp8-recipe mxfp8", [[0, 5, 10, 15, 20, 32]]),
        ("--pad-packed-seq-alignment 8", [[0, 5, 10, 15, 20, 24]]),
        ("--pad-packed-seq-alignment max", [[0, 5, 10, 15, 20, 40]]),
        ("--cuda-graph-thd-max-packed-sequences 3", [[0, 5, 10, 15], [0, 5, 5, 5]]),
    ],
)
def test_packs_are_padded(flags, offsets):
    assert [batch["cu_seqlens_padded"] for batch in batches(f"{PACKED} {flags}")] == offsets


@pytest.mark.parametrize(
    ("flags", "positions"),
    [
        ("--attention-cp-layout contiguous", [2, 3, 4, 5]),
        ("--linear-cp-layout contiguous", [4, 5, 6, 7]),
        ("--cp-partition-mode contiguous", [4, 5, 6, 7]),
    ],
)
def test_the_layout_is_that_of_the_models_input(flags, positions):
    assert batches(f"--context-parallel-size 2 --rank 1 {flags}")[0]["position_ids"] == [positions]


def test_a_megatron_job_packs_unless_it_asks_for_rows():
    limit = "--max-seqlen-per-dp-cp-rank 40"
    assert batches(f"{limit} --ignore-unknown") == batches(PACKED)
    assert batches(f"{limit} --ignore-unknown --varlen-sbhd-validation") == batches(limit) == batches("")


@pytest.mark.parametrize(("pattern", "microbatches"), [("M*|M*/M|M", 1), ("M|*|M|*", 2)])
def test_a_layer_pattern_may_make_virtual_stages(pattern, microbatches):
    flags = f"{PACKED} --pipeline-model-parallel-size 2 --hybrid-layer-pattern {pattern}"
    assert len(batches(flags)) == microbatches


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--thd-max-packed-sequences 8", "--thd-max-packed-sequences is not supported"),
        ("--pad-packed-seq-alignment 0", "must be max or from 1"),
        ("--pad-packed-seq-alignment 8k", "must be max or from 1"),
        ("--pad-packed-seq-alignment 64", "must be at least that, not 40"),
        ("--linear-cp-layout striped", "--linear-cp-layout"),
        ("--varlen-sbhd-validation", "leave out --sequence-packing-scheduler"),
        ("--cuda-graph-thd-max-packed-sequences 4 --sequence-packing-scheduler best_fit", "needs --sequence"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(flags, message):
    done = run("dcp-batches", *f"{JOB} {PACKED} {flags} --ignore-unknown".split(), status=2)
    assert message in done.stderr
