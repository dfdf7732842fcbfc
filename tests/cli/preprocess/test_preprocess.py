"""dcp-preprocess on ordinary files: its flags, its bytes and its summary."""

import json
import os
import pty
import subprocess
import time

import numpy as np
import pytest
from commands import ROOT, run
from corpora import EOD, Job, expected_pair, job_on, jsonl, random_texts, read_pair, write_corpus


def test_input_alone_uses_bytes_and_says_so(tmp_path):
    sample = ROOT / "samples/corpus.jsonl"
    summary = run("dcp-preprocess", "--input", sample, cwd=tmp_path).stdout
    assert "no tokenizer was named" in summary
    assert "BOS        none" in summary and "EOD        none" in summary
    texts = [json.loads(line)["text"] for line in sample.read_bytes().splitlines()]
    assert np.fromfile(tmp_path / "corpus_text_document.bin", np.uint16).tolist() == [
        *"".join(texts).encode()
    ]


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_the_bytes_do_not_depend_on_the_workers(tmp_path, workers):
    texts = random_texts(3000)
    texts[1000:1000] = ["long \n é" * 500_000, "x" * 300_000]
    job = Job(tmp_path, write_corpus(tmp_path / "in.jsonl", texts))
    report = job.run("--workers", workers)
    job.check(texts)
    job.check_tidy()
    assert (report["workers"], report["eod_id"], report["bos_id"]) == (workers, EOD, None)
    assert report["input_bytes"] == (tmp_path / "in.jsonl").stat().st_size
    assert 0 < sum(report["serial_seconds"].values()) < report["seconds"]


@pytest.mark.parametrize("texts", [["", "a"], ["a", "", "b"], ["a", ""], ["", ""], []])
def test_empty_texts_are_counted_documents(tmp_path, texts):
    job = job_on(tmp_path, jsonl(texts))
    assert job.run()["datasets"][0]["empty_documents"] == texts.count("")
    job.check(texts)


def test_keys_lists_and_paths(tmp_path):
    records = [
        {"text": ["a", "", "bc", ""], "meta": {"title": "t"}},
        {"text": [], "meta.title": "literal", "meta": {"title": "nested"}},
        {"text": "d" * 500, "meta": {"text": "no", "title": ["u" * 300, "v"]}},
    ]
    job = job_on(tmp_path, "\n".join(map(json.dumps, records)).encode())
    job.run("--json-keys", "text", "meta.title")
    job.check([record["text"] for record in records])
    job.check(["t", "literal", ["u" * 300, "v"]], "meta.title")


VARIANTS = {
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "joined files with marks": lambda data: data.replace(b"}\n", b"}\n\xef\xbb\xbf"),
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n \t\r\n"),
    "no final newline": lambda data: data[:-1],
    "escaped key": lambda data: data.replace(b'"text"', b'"te\\u0078t"'),
    "key given twice": lambda data: data.replace(b'{"id"', b'{"text": "first", "id"'),
    "Python's numbers": lambda data: data.replace(
        b'{"id"', b'{"n": [NaN, Infinity, -Infinity, 1e999, -' + b"9" * 40 + b'], "id"'
    ),
    "surrogate in another field": lambda data: data.replace(b'{"id"', b'{"url": "\\ud800", "id"'),
    "a thousand levels": lambda data: data.replace(
        b'{"id"', b'{"n":' + b"[" * 999 + b"1" + b"]" * 999 + b',"id"'
    ),
}


@pytest.mark.parametrize("name", ["in.jsonl", "-"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(tmp_path, variant, name):
    texts = random_texts(40, longest=60)
    job = job_on(tmp_path, VARIANTS[variant](jsonl(texts)))
    with open(tmp_path / "in.jsonl") as file:
        report = job.run() if name != "-" else Job(tmp_path, "-").run(stdin=file)
    job.check(texts)
    assert report["replaced_surrogates"] == 0


def test_lone_surrogates_are_replaced_and_counted(tmp_path):
    job = job_on(tmp_path, jsonl(["a\ud800b"]) + jsonl(["x" * 999 + "\udc00\ud800🙂\ud83d"]))
    assert job.run()["replaced_surrogates"] == 4
    job.check(["a\ufffdb", "x" * 999 + "\ufffd\ufffd🙂\ufffd"])
    assert "4 lone surrogate" in job.summary()


@pytest.mark.parametrize(("size", "dtype"), [(65499, "uint16"), (65500, "int32"), (65537, "int32")])
def test_width_is_megatrons(tmp_path, size, dtype):
    job = job_on(tmp_path, jsonl([" ".join([str(size - 2)] * 40)]))
    job.run("--tokenizer-type", "NullTokenizer", "--vocab-size", size)
    assert np.fromfile(f"{job.prefix()}.bin", dtype).tolist() == [size - 2] * 40 + [size - 1]


def test_an_eod_that_megatron_would_mask_is_pointed_out(tmp_path):
    null = [
        "--tokenizer-type",
        "NullTokenizer",
        "--vocab-size",
        10,
        "--null-tokenizer-pad-id",
        7,
        "--overwrite",
    ]
    job = job_on(tmp_path, jsonl(["1 2"]), flags=null)
    assert "padding" in job.summary("--eod-token", 7)
    assert "padding" not in job.summary()
    assert "padding" not in job.summary("--null-tokenizer-eod-id", 7)


def test_megatrons_pool_flags_are_accepted(tmp_path):
    job = job_on(tmp_path, jsonl(["a", "b", "c"]), flags=["--partitions", 2, "--log-interval", 10])
    assert "input order" in job.summary()
    assert "input order" not in job.summary("--keep-sequential-samples")
    assert read_pair(job.prefix()) == expected_pair(["a", "b", "c"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output-prefix", "p"], "needs a tokenizer"),
        (["--output-prefix", ""], "empty"),
        (["--output-prefix", "p", "--tokenizer-model", ""], "empty"),
        (["--output-prefix", "d/", "--tokenizer-type", "ByteTokenizer"], "file name"),
        (["--split-sentences"], "list"),
        (["--prepend-bos"], "no BOS"),
        (["--json-keys", "a", "a"], "twice"),
        (["--json-keys", "../a"], "file name"),
        (["--workers", "0"], "--workers"),
        (["--on-error", "ignore"], "skip"),
        (["--input", "-"], "--output-prefix"),
        (["--task-index", "2", "--task-count", "2"], "no task 2 of 2"),
    ],
)
def test_wrong_command_lines_write_nothing(tmp_path, flags, message):
    write_corpus(tmp_path / "in.jsonl", ["a"])
    assert message in run("dcp-preprocess", "--input", "in.jsonl", *flags, cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == ["in.jsonl"]


def test_new_files_honour_the_umask(tmp_path):
    job = job_on(tmp_path, jsonl(["a"]))
    job.run(umask=0o002)
    assert {path.stat().st_mode & 0o777 for path in job.output.rglob("*")} == {0o664, 0o775}


def test_a_terminal_shows_progress(tmp_path):
    ours, theirs = pty.openpty()
    with subprocess.Popen(Job(tmp_path, "-").command(), stdin=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        for _ in range(2):
            process.stdin.write(jsonl(random_texts(2000)))
            time.sleep(0.2)
        process.stdin.close()
        assert b"B/s" in os.read(ours, 1000)
    os.close(ours)
