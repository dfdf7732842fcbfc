"""Which id is the EOD, with or without manifests, and the blends that are refused."""

import json
import re
import shutil
from pathlib import Path

import pytest
from chats import TinyTokenizer
from commands import run
from training_data import EOD, NULL_TOKENIZER, batches, preprocess, rows, write_documents

JOB = ["--split", 1, "--seq-length", 16, "--global-batch-size", 2, "--train-iters", 4]
PAD = 998
PADDED = [*NULL_TOKENIZER, "--null-tokenizer-pad-id", PAD]
EOD_FLAGS = ["--reset-position-ids", "--eod-mask-loss"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ending_in(name, *ids, count=40, dtype="uint16"):
    return write_documents(name, [[1 + i % 7, 20, 30 + i % 5, *ids] for i in range(count)], dtype)


def as_an_older_release_left_it(cache):
    """Its records do not say how documents end. One without a fingerprint is taken as it is."""
    for path in Path(cache).glob("*-record.json"):
        record = json.loads(path.read_text())
        del record["tokens"]["endings"], record["fingerprint"]
        path.write_text(json.dumps(record))


@pytest.mark.parametrize("flags", [[], EOD_FLAGS, ["--allow-ambiguous-pad-tokens"]])
def test_the_manifest_makes_no_difference(tmp_path, flags):
    tokenizer = ["--tokenizer-model", TinyTokenizer(tmp_path, pad_token="<|im_end|>").path]
    texts = [f"text {i}" if i % 3 else "" for i in range(60)]
    prefix = preprocess("a", texts, *tokenizer, "--append-eod", "--eod-token", "<|im_end|>")
    for ending in (".bin", ".idx"):
        shutil.copy(prefix + ending, "copy" + ending)
    job = [*JOB, *tokenizer, *flags, "--steps", 4]
    assert batches("--data-path", "copy", *job) == batches("--data-path", prefix, *job)


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64"])
@pytest.mark.parametrize("older_cache", [False, True])
def test_a_pad_id_that_ends_the_documents_is_their_eod(dtype, older_cache):
    job = ["--data-path", ending_in("a", PAD, dtype=dtype), *JOB, *PADDED, "--data-cache-path", "cache"]
    run("dcp-prepare-cache", *job)
    if older_cache:
        as_an_older_release_left_it("cache")
    [batch] = batches(*job, *EOD_FLAGS, "--data-parallel-size", 2, "--rank", 1)
    [tokens], [positions], [mask] = batch["tokens"], batch["position_ids"], batch["loss_mask"]
    assert tokens.count(PAD) == 4 and mask == [float(token != PAD) for token in tokens]
    assert [position == 0 for position in positions[1:]] == [token == PAD for token in tokens[:-1]]


def test_so_it_is_where_the_text_itself_ends_in_it():
    prefix = preprocess("a", [f"1 2 {i} {PAD}" for i in range(40)], *PADDED)
    assert rows("--data-path", prefix, *JOB, *EOD_FLAGS)[0].count(PAD) == 4


def test_real_padding_is_still_masked():
    ending_in("runs", EOD, PAD, PAD)
    write_documents("few", [[PAD, 5, PAD if i in (0, 39) else EOD] for i in range(40)])
    for prefix in ("runs", "few"):
        [row, _] = rows("--data-path", prefix, *JOB, *PADDED)
        assert PAD not in row and 0 in row


@pytest.mark.parametrize("flag", EOD_FLAGS)
@pytest.mark.parametrize("other", [PAD, 900])
@pytest.mark.parametrize("manifests", [False, True])
def test_mixed_eods_are_refused_only_where_a_flag_looks_for_the_eod(tmp_path, flag, other, manifests):
    if manifests:
        tokenizer = ["--tokenizer-model", TinyTokenizer(tmp_path).path]
        a = preprocess("a", ["some text"] * 30, *tokenizer, "--append-eod")
        b = preprocess("b", ["some text"] * 30, *tokenizer, "--append-eod", "--eod-token", "<s>")
    else:
        a, b, tokenizer = ending_in("a", EOD), ending_in("b", other), PADDED
    job = ["--data-path", 1, a, 1, b, *JOB, *tokenizer]
    both = f"documents of {a} end with [0-9]+, and those of {b} with"
    assert re.search(f"{flag} needs one EOD.*{both}", run("dcp-batches", *job, flag, status=1).stderr)
    assert re.search(f"warning: .*{both}", run("dcp-batches", *job).stderr)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("kind", [[], ["--use-varlen-dataset"]])
def test_chat_data_needs_sft_wherever_it_stands(place, kind):
    prefixes = [ending_in(name, EOD) for name in "abc"]
    job = ["--data-path", *prefixes, *JOB, *kind, "--data-cache-path", "cache"]
    run("dcp-prepare-cache", *job)
    as_an_older_release_left_it("cache")
    write_documents(f"{prefixes[place]}_loss_mask", [[0, 0, 1, 1]] * 40, "uint8")
    refusal = f"{prefixes[place]} is chat data.*--sft"
    assert re.search(refusal, run("dcp-batches", *job, status=1).stderr)
    shutil.rmtree("cache")
    assert re.search(refusal, run("dcp-prepare-cache", *job, status=1).stderr)
    assert re.search(
        refusal, run("dcp-batches", *job, "--data-parallel-size", 2, "--rank", 1, status=1).stderr
    )
