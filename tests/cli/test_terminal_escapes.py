"""Names, records and tokenizer files cannot drive the terminal, even through a pipe to a pager or a log."""

import json
import os
import re
import subprocess

import pytest
from commands import command_line

EVIL = "\x1b[31m\x07\r\x7f\x9bé"
SHOWN = r"\x1b[31m\x07\x0d\x7f\x9bé"
TEXT = "\x1b]0;title\x07\x7f\x9bé"
BYTES = ["--tokenizer-type", "ByteTokenizer"]
JOB = ["--split", 1, "--seq-length", 16, "--global-batch-size", 1, "--train-iters", 2]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output(*words, status=0):
    """Both streams, which must be UTF-8 without control characters."""
    done = subprocess.run(command_line(*words), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    text = done.stdout.decode()
    assert done.returncode == status and not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", text), text
    return text


def write(name, *lines):
    with open(name, "w") as file:
        file.writelines(line + "\n" for line in lines)
    return name


def test_file_names():
    os.mkdir("in")
    write(f"in/{EVIL}.jsonl", *[json.dumps({"text": TEXT})] * 20)
    write(f"in/{EVIL}.txt")
    os.mkdir("parts")
    prefix = f"parts/{EVIL}_text_document"
    assert (
        output("dcp-preprocess", "--input", "in", *BYTES, "--output-prefix", f"parts/{EVIL}").count(SHOWN) > 1
    )
    assert SHOWN in output("dcp-inspect", prefix)
    assert SHOWN in output("dcp-merge", "--input", "parts", "--output-prefix", EVIL)
    assert SHOWN in output("dcp-prepare-cache", "--data-path", prefix, *JOB, "--check", status=1)
    assert SHOWN in output("dcp-prepare-cache", "--data-path", prefix, *JOB)
    assert SHOWN in output("dcp-batches", "--data-path", prefix, *JOB, "--decode")
    assert SHOWN in output("dcp-inspect", prefix + "x", status=1)
    assert SHOWN in output("dcp-batches", EVIL, status=2)
    # JSON keeps the text, in its own escapes.
    assert json.loads(output("dcp-inspect", prefix, "--document", 0, "--json"))["text"] == TEXT


def test_bytes_that_are_not_utf_8():
    name = os.fsdecode(b"\x9b2J\xe4\xb8\xc0\x9b")
    assert r"\x9b2J\xe4\xb8\xc0\x9b" in output("dcp-preprocess", "--input", write(name, '{"text": "a"}'))


def test_a_name_cannot_forge_a_line():
    assert output("dcp-preprocess", "--input", "a\nb", status=1).count("\n") == 1


def test_records():
    corpus = write("a.jsonl", json.dumps({"text": TEXT}))
    null = ["--tokenizer-type", "NullTokenizer", "--vocab-size", 9]
    assert "]0;title" in output("dcp-preprocess", "--input", corpus, *null, status=1)
    assert "]0;title" in output(
        "dcp-preprocess", "--input", write("b.jsonl", json.dumps({TEXT: ""})), status=1
    )


def test_tokenizer_files():
    os.mkdir("t")
    write("t/tokenizer.json", json.dumps({"model": {"vocab": {"a": 0}, "merges": []}}))
    write("t/tokenizer_config.json", json.dumps({"eos_token": TEXT}))
    flags = ["--input", write("a.jsonl", '{"text": "a"}'), "--tokenizer-model", "t", "--append-eod"]
    assert r"\x1b]0;title" in output("dcp-preprocess", *flags)
    write("t/tokenizer.json", json.dumps({"model": {"type": TEXT}}))
    assert r"\x1b]0;title" in output("dcp-preprocess", *flags, status=1)
