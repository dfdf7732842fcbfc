"""What real job scripts and real reruns do to the training commands."""

import pytest
from commands import run
from training_data import batches, prepare, preprocess, random_dataset

JOB = ["--seq-length", 16, "--train-iters", 100, "--data-cache-path", "cache"]
ALL_OF_A = ["--data-path", "a", "--split", 1, *JOB]


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1, longest=15)


def numbers(name, eod, *more):
    texts = [" ".join(map(str, range(1, 3 + i % 9))) for i in range(200)]
    tokenizer = ["--tokenizer-type", "NullTokenizer", "--vocab-size", 1000, "--null-tokenizer-eod-id", eod]
    return preprocess(name, texts, *tokenizer, "--append-eod", *more)


def test_numbers_are_decimal_and_never_empty():
    flags = [*ALL_OF_A, "--global-batch-size", 2]
    assert batches(*flags, "--step", "0000010")[0]["step"] == 10
    for flag in ("--rank", "--mid-level-dataset-surplus", "--vocab-size"):
        assert "empty" in run("dcp-batches", *flags, flag, "", status=2).stderr


def test_megatrons_arguments_lack_the_data_parallel_size():
    whole = [*ALL_OF_A, "--ignore-unknown", "--micro-batch-size", 1, "--dataloader-type", "external"]
    dynamic = ["--use-varlen-dataset", "--dynamic-context-parallel", "--max-seqlen-per-dp-cp-rank", 4]
    assert (
        prepare(*whole, "--global-batch-size", 8, "--expert-model-parallel-size", 8, *dynamic)["built"] == 1
    )
    assert "--data-parallel-size" in run("dcp-prepare-cache", *whole, status=2).stderr
    assert prepare(*whole, "--data-parallel-size", 8)["sets"][0]["samples_requested"] == 800


def test_weight_shards_count_as_data_ranks():
    job = [*ALL_OF_A, "--micro-batch-size", 2, "--tensor-model-parallel-size", 2]
    shards = [*job, "--tensor-parallel-num-weight-shards", 4]
    expected = batches(*job, "--data-parallel-size", 4, "--rank", 6)
    assert batches(*shards, "--data-parallel-size", 2, "--rank", 6) == expected
    assert batches(*shards, "--world-size", 8, "--rank", 6) == expected
    # The releases order these ranks differently, which matters to a rank and not to the cache.
    sliced = [*shards, "--context-parallel-size", 2, "--world-size", 16]
    assert "Give --megatron-version" in run("dcp-batches", *sliced, status=2).stderr
    assert prepare(*sliced)["sets"][0]["samples_requested"] == 800


def test_ranks_kept_in_reserve_read_no_data():
    job = [*ALL_OF_A, "--micro-batch-size", 1, "--world-size", 8, "--inprocess-active-world-size", 6]
    assert prepare(*job)["sets"][0]["samples_requested"] == 800
    assert prepare(*job, "--inprocess-restart")["sets"][0]["samples_requested"] == 600


def test_packing_that_would_fail_on_its_way_is_refused_at_the_start():
    flags = [*ALL_OF_A, "--use-varlen-dataset", "--sequence-packing-scheduler", "dp_balanced"]
    flags += ["--global-batch-size", 28, "--data-parallel-size", 2, "--pipeline-model-parallel-size", 4]
    virtual = run("dcp-batches", *flags, "--num-layers-per-virtual-pipeline-stage", 1, status=2)
    assert "28 is not a multiple of the data-parallel size 2 x the 4" in virtual.stderr
    layout = run("dcp-batches", *flags, "--pipeline-model-parallel-layout", "Et|t|t|tL", status=2)
    assert "--microbatch-group-size-per-virtual-pipeline-stage" in layout.stderr


def test_every_rank_sees_a_new_eod_in_data_of_the_same_lengths():
    flags = ["--data-path", 1, numbers("x", 999), 1, numbers("y", 999), "--split", 1, *JOB]
    flags += ["--global-batch-size", 4, "--tensor-model-parallel-size", 2, "--eod-mask-loss"]
    prepare(*flags)
    for name in "xy":
        numbers(name, 998, "--overwrite")
    first_to_start = batches(*flags, "--rank", 1)
    assert first_to_start == batches(*flags, "--rank", 0)
    assert 0 in first_to_start[0]["loss_mask"][0]


def test_splits_made_with_different_tokenizers_are_refused():
    valid = preprocess("bytes", ["some text"] * 50, "--tokenizer-type", "ByteTokenizer")
    flags = [
        "--train-data-path",
        numbers("x", 999),
        "--valid-data-path",
        valid,
        *JOB,
        "--global-batch-size",
        2,
    ]
    for split in ("train", "valid"):
        assert "one tokenizer" in run("dcp-batches", *flags, "--from", split, status=1).stderr


def test_phases_that_share_a_seed_are_pointed_out():
    report = prepare(*ALL_OF_A, "--global-batch-size", 2, "--phase-transition-iterations", 30)
    assert any("its own seed" in warning for warning in report["warnings"])
