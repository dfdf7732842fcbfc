"""dcp-batches --decode, traces, and the flags that lay out ranks."""

import json
import os

import pytest
from checksums import checksums_path
from commands import run
from training_data import batches, preprocess, write_documents

TEXTS = [f"Document {number} says {'é' * (number % 7)} hello." for number in range(40)]


@pytest.fixture
def job(tmp_path):
    prefix = preprocess(tmp_path / "d", TEXTS, "--tokenizer-type", "ByteTokenizer", "--append-eod")
    return ["--data-path", prefix, "--split", 1, "--train-iters", 5]


SIZES = ["--seq-length", 48, "--global-batch-size", 4]


def test_decode_names_each_pieces_document(job):
    for batch in batches(*job, *SIZES, "--step", 2, "--decode"):
        ids = []
        for piece in batch["pieces"]:
            stored = [*TEXTS[piece["document"]].encode(), 256][piece["first_token"] :][: piece["tokens"]]
            text = bytes(id for id in stored if id < 256).decode(errors="replace")
            assert (piece["dataset"], piece["text"].removesuffix("<|endoftext|>")) == (job[1], text)
            ids += stored
        assert ids[:-1] == batch["tokens"][0]
    shown = run("dcp-batches", *job, *SIZES, "--step", 2, "--decode").stdout
    assert "=== step 2, micro-batch 3, sample 11" in shown
    assert f"--- {job[1]}, document {piece['document']}, tokens 0 to" in shown


def test_a_trace_is_json_and_never_replaces_another_file(tmp_path, job):
    env = os.environ | {"DCP_TRACE": str(tmp_path / "trace.json")}
    for _ in range(2):
        batches(*job, *SIZES, "--steps", 5, env=env)
    events = json.loads((tmp_path / "trace.json").read_text())
    assert sorted(event["args"]["step"] for event in events if event["name"] == "read") == sorted(
        [*range(5)] * 4
    )
    assert {event["name"] for event in events} == {"process_name", "open", "read", "wait"}
    batches(*job, *SIZES, "--data-parallel-size", 2, "--rank", 1, env=env)
    assert json.loads((tmp_path / "trace.rank1.json").read_text())[0]["pid"] == 1
    (tmp_path / "trace.json").write_text("precious")
    assert "not a trace" in run("dcp-batches", *job, *SIZES, env=env, status=1).stderr
    assert (tmp_path / "trace.json").read_text() == "precious"


def test_a_torchtitan_file_gives_the_grid_and_the_sizes(tmp_path, job):
    (tmp_path / "job.toml").write_text(
        "[training]\nlocal_batch_size = 2\nseq_len = 48\n"
        "[parallelism]\ndata_parallel_replicate_degree = 2\ncontext_parallel_degree = 2\n"
    )
    same = [
        "--seq-length",
        48,
        "--micro-batch-size",
        2,
        "--data-parallel-size",
        4,
        "--context-parallel-size",
        2,
    ]
    config = ["--train-config", tmp_path / "job.toml"]
    assert batches(*job, *config, "--world-size", 8, "--rank", 5) == batches(*job, *same, "--rank", 5)
    assert "world" in run("dcp-batches", *job, *config, status=2).stderr


def test_what_variable_length_samples_lose_is_said(job):
    flags = [*job, "--use-varlen-dataset", "--seq-length", 30, "--global-batch-size", 2]
    assert "--overflow" in run("dcp-batches", *flags, status=1).stderr
    too_long = sum(len(text.encode()) > 30 for text in TEXTS)
    for command in ("dcp-prepare-cache", "dcp-batches"):
        assert f"{too_long} documents were dropped" in run(command, *flags, "--overflow", "drop").stderr


def test_a_word_in_brackets_is_not_a_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    preprocess("d", TEXTS, "--tokenizer-type", "ByteTokenizer")
    for extension in ("bin", "idx"):
        os.rename(f"d_text_document.{extension}", f"[a,b].{extension}")
    assert len(batches("--data-path", "[a,b]", "--split", 1, "--train-iters", 1, *SIZES)) == 4


def test_a_manifest_left_beside_other_files_of_the_same_size_does_not_decode_them(tmp_path):
    prefix = preprocess(tmp_path / "stale", ["abcdefgh"] * 9, "--tokenizer-type", "ByteTokenizer")
    write_documents(prefix, [[66] * 8] * 9)
    assert "does not match its checksum" in run("dcp-inspect", prefix, "--document", 0, status=1).stderr
    checksums_path(prefix).unlink()  # Older releases wrote only the manifest.
    assert "describes other files" in run("dcp-inspect", prefix).stdout
    assert run("dcp-inspect", prefix, "--document", 0).stdout.split() == ["66"] * 8
    job = [
        "--data-path",
        prefix,
        "--split",
        1,
        "--seq-length",
        4,
        "--micro-batch-size",
        1,
        "--train-iters",
        1,
    ]
    assert "records no tokenizer" in run("dcp-batches", *job, "--decode", status=2).stderr
