"""dcp-merge keeps each loss mask with its tokens."""

import shutil
from pathlib import Path

import pytest
from chats import TinyTokenizer, random_chats, read_samples, write_records
from commands import run
from corpora import read_pair
from training_data import batches

CHATS = random_chats(12)
TRAINING = ["--split", 1, "--seq-length", 4096, "--global-batch-size", 2, "--train-iters", 3]


def preprocess(name, chats, *flag_lists):
    write_records(Path("in.jsonl"), chats)
    sft = ["--sft", "--tokenizer-model", "tokenizer", "--chat-format", "chatml"]
    for flags in flag_lists or [[]]:
        run("dcp-preprocess", "--input", "in.jsonl", "--output-prefix", name, *sft, *flags)
    return f"{name}_messages_document"


def merge(*inputs, output="all", status=0):
    return run("dcp-merge", "--input", *inputs, "--output-prefix", output, status=status)


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TinyTokenizer(tmp_path)
    return [preprocess("parts/a", CHATS[:5]), preprocess("parts/b", CHATS[5:])]


@pytest.mark.parametrize("named", ["prefixes", "folder", "shards"])
def test_a_merge_equals_one_run_over_all_the_chats(parts, named):
    whole = preprocess("whole", CHATS)
    preprocess("s", CHATS, *(["--no-merge", "--task-count", 3, "--task-index", i] for i in range(3)))
    inputs = {"prefixes": parts, "folder": ["parts"], "shards": ["s_messages_document.shards"]}[named]
    assert "parts/all_loss_mask" in merge(*inputs, output="parts/all").stdout
    assert "up to date" in merge(*inputs, output="parts/all").stdout
    for suffix in ["", "_loss_mask"]:
        assert read_pair(f"parts/all{suffix}") == read_pair(whole + suffix)
    assert batches("--sft", "--data-path", "parts/all", *TRAINING) == batches(
        "--sft", "--data-path", whole, *TRAINING
    )


def test_a_lost_mask_is_merged_again(parts):
    merge(*parts)
    Path("all_loss_mask.idx").unlink()
    assert "Wrote" in merge(*parts).stdout
    assert read_samples("all") == read_samples(parts[0]) + read_samples(parts[1])


def test_a_missing_or_foreign_mask_is_refused(parts):
    for extension in ["bin", "idx"]:
        Path(f"{parts[1]}_loss_mask.{extension}").unlink()
    assert f"{parts[0]} has a loss mask and {parts[1]} has none" in merge("parts", status=1).stderr
    for extension in ["bin", "idx"]:
        shutil.copy(f"{parts[0]}_loss_mask.{extension}", f"{parts[1]}_loss_mask.{extension}")
    assert "not the loss mask" in merge("parts", status=1).stderr
    assert not list(Path().glob("all*"))


@pytest.mark.parametrize("command", ["dcp-prepare-cache", "dcp-batches"])
def test_chats_without_sft_are_refused(parts, command):
    assert "only --sft reads" in run(command, "--data-path", parts[0], *TRAINING, status=1).stderr
    assert "only --sft reads" not in run(command, "--sft", "--data-path", parts[0], *TRAINING).stderr


@pytest.mark.parametrize("made_by", ["--sft", "--preference", "dcp-merge"])
def test_the_manifest_shows_that_a_mask_was_lost(parts, made_by):
    """Nothing else shows it here, because the key is not a usual one and the documents end with an EOD."""
    flags = [
        "--tokenizer-model",
        "tokenizer",
        "--chat-format",
        "chatml",
        "--append-eod",
        "--json-keys",
        "dialog",
    ]
    if made_by == "--preference":
        write_records(Path("x.jsonl"), [{"prompt": "a", "chosen": "b", "rejected": "c"}])
        run("dcp-preprocess", "--input", "x.jsonl", "--preference", *flags[:-2])
        lost = "x_messages_document"
    else:
        write_records(Path("x.jsonl"), [{"dialog": messages} for messages in CHATS])
        run("dcp-preprocess", "--input", "x.jsonl", "--sft", *flags)
        lost = "x_dialog_document"
    if made_by == "dcp-merge":
        merge(lost, parts[1], output=(lost := "merged"))
    for extension in ["bin", "idx"]:
        Path(f"{lost}_loss_mask.{extension}").unlink()
    shutil.rmtree(f"{lost}_loss_mask.dcp")

    blend = (
        ["--preference", "--micro-batch-size", 2, "--data-path"]
        if made_by == "--preference"
        else ["--sft", "--data-path", parts[0]]
    )
    for command in [
        ["dcp-batches", *TRAINING, *blend, lost],
        ["dcp-batches", *TRAINING, "--data-path", lost],
        ["dcp-prepare-cache", *TRAINING, "--use-varlen-dataset", "--data-path", lost],
        ["dcp-merge", "--input", lost, "--output-prefix", "all"],
        ["dcp-inspect", lost, "--verify"],
    ]:
        assert f"{lost} is chat data whose loss mask is missing" in run(*command, status=1).stderr
    assert "loss mask is missing" in run("dcp-inspect", lost).stdout
