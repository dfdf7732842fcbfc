"""preprocess() over files and Arrow streams, and the rules by which keywords become flags."""

import itertools
import json
import os
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import run
from dcp_data import Error, IndexedDataset, UsageError, preprocess

BYTES = {"tokenizer_type": "ByteTokenizer"}


def texts_of(summary, key=0):
    dataset = IndexedDataset(summary["datasets"][key]["prefix"])
    return [bytes(dataset.document(i).astype(np.uint8)).decode() for i in range(dataset.document_count)]


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text("".join(json.dumps({"text": f"é {i}", "id": str(i)}) + "\n" for i in range(50)))
    return path


def test_files_give_the_commands_bytes(corpus, tmp_path):
    progress = []
    summary = preprocess(
        [corpus],
        output_prefix=tmp_path / "a",
        json_keys=["text", "id"],
        append_eod=True,
        prepend_bos=False,
        workers=None,
        on_progress=lambda *now: progress.append(now),
        **BYTES,
    )
    flags = ["--json-keys", "text", "id", "--append-eod", "--tokenizer-type", "ByteTokenizer"]
    run("dcp-preprocess", "--input", corpus, "--output-prefix", tmp_path / "b", *flags)
    for key, end in itertools.product(("text", "id"), ("bin", "idx")):
        ours, theirs = (tmp_path / f"{name}_{key}_document.{end}" for name in "ab")
        assert ours.read_bytes() == theirs.read_bytes()
    assert (summary["status"], summary["datasets"][1]["documents"]) == ("written", 50)
    assert progress[-1] == (corpus.stat().st_size,) * 2


def test_parquet_is_read_beside_the_users_own_pyarrow(tmp_path):
    pq.write_table(pa.table({"text": ["one", "two"]}), tmp_path / "c.parquet")
    assert texts_of(preprocess(tmp_path / "c.parquet", output_prefix=tmp_path / "a", **BYTES)) == [
        "one",
        "two",
    ]
    run("dcp-preprocess", "--input", "c.parquet", cwd=tmp_path)
    assert (tmp_path / "c_text_document.bin").read_bytes() == (tmp_path / "a_text_document.bin").read_bytes()


@pytest.mark.parametrize("rows_in_batch", [1_000_000, 777])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_a_stream_keeps_every_row_in_order(tmp_path, kind, rows_in_batch):
    lengths = np.random.default_rng(0).geometric(0.02, 40_000) - 1
    texts = [f"{i}é"[:length].ljust(length, "x") for i, length in enumerate(lengths)]
    texts[20_000] = "long " * 200_000
    table = pa.table({"n": lengths, "text": pa.array(texts, kind)}).slice(3)
    batches = [table.to_batches()[0].slice(0, 0), *table.to_batches(rows_in_batch)]
    reader = pa.RecordBatchReader.from_batches(table.schema, batches)
    assert texts_of(preprocess(reader, output_prefix=tmp_path / "a", workers=3, **BYTES)) == texts[3:]


def test_a_bad_row_is_named_or_skipped(tmp_path):
    table = pa.table({"meta": [{"title": "x" * 100}] * 5000 + [{"title": None}, {"title": "last"}]})
    options = {"output_prefix": tmp_path / "a", "json_keys": "meta.title", **BYTES}
    with pytest.raises(Error, match="Arrow stream:5001.*null"):
        preprocess(table, **options)
    summary = preprocess(table, on_error="skip", **options)
    assert (summary["skipped_records"], texts_of(summary)[-1]) == (1, "last")
    with pytest.raises(Error, match="meta"):
        preprocess(table, output_prefix=tmp_path / "b", on_error="skip", **BYTES)


def test_a_stream_that_fails_leaves_no_dataset(tmp_path):
    batch = pa.record_batch({"text": ["fine"]})

    def batches():
        yield batch
        raise OSError("the download broke")

    with pytest.raises(Error, match="the download broke"):
        reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
        preprocess(reader, output_prefix=tmp_path / "a", **BYTES)
    assert not list(tmp_path.glob("*.idx"))


def test_ctrl_c_stops_an_endless_stream(tmp_path):
    batch = pa.record_batch({"text": ["more"]})

    def batches():
        os.kill(os.getpid(), signal.SIGINT)
        yield from itertools.repeat(batch)

    with pytest.raises(KeyboardInterrupt):
        reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
        preprocess(reader, output_prefix=tmp_path / "a", **BYTES)
    assert not list(tmp_path.glob("*.idx"))


def test_a_value_is_never_taken_for_a_flag(corpus, monkeypatch):
    monkeypatch.chdir(corpus.parent)
    preprocess(corpus.rename("--overwrite"), output_prefix="--help", **BYTES)
    assert Path("--help_text_document.idx").exists()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"apend_eod": True}, TypeError, "apend_eod; did you mean append_eod"),
        ({"help": True}, TypeError, "help"),
        ({"append_eod": "False"}, UsageError, "append_eod must be True or False"),
        ({"workers": True}, UsageError, "workers takes a value"),
        ({"workers": 0}, ValueError, "^workers: "),
        ({"json_keys": []}, UsageError, "empty list"),
        ({"on_error": "ignore"}, UsageError, "on_error must be stop or skip"),
        ({"split_sentences": True}, UsageError, "not supported"),
        ({"task_count": 2}, UsageError, "task_count needs task_index"),
    ],
)
def test_wrong_keywords_are_refused_by_name(corpus, keywords, error, message):
    with pytest.raises(error, match=message):
        preprocess(corpus, output_prefix=corpus.parent / "a", **BYTES, **keywords)


@pytest.mark.parametrize("container", [list, iter])
def test_an_iterable_of_dicts_keeps_every_row_in_order(tmp_path, container):
    texts = [f"{i} é\n" * (i % 300) for i in range(5000)]
    rows = [{"meta": {"title": np.str_(text)}, "unread": object()} for text in texts]
    summary = preprocess(container(rows), output_prefix=tmp_path / "a", json_keys="meta.title", **BYTES)
    assert texts_of(summary) == texts


def test_a_bad_dict_is_named_or_skipped(tmp_path):
    rows = [{"text": "fine"}] * 3000 + [{"body": "x"}, {"text": b"last"}]
    with pytest.raises(Error, match="the rows:3001.*body"):
        preprocess(rows, output_prefix=tmp_path / "a", **BYTES)
    summary = preprocess(rows, output_prefix=tmp_path / "a", on_error="skip", **BYTES)
    assert (summary["skipped_records"], texts_of(summary)[-1]) == (1, "last")


def test_a_generator_that_fails_leaves_no_dataset(tmp_path):
    def rows():
        yield from [{"text": "fine"}] * 3000
        raise OSError("the download broke")

    with pytest.raises(Error, match="the rows:3001.*the download broke"):
        preprocess(rows(), output_prefix=tmp_path / "a", on_error="skip", **BYTES)
    assert not list(tmp_path.glob("*.idx"))
