"""Bad records, size limits and memory."""

import json
import resource
import subprocess
import sys

import pytest
from corpora import Job, compress, job_on, jsonl, random_texts, write_corpus

LONG = b"x" * 400
BAD = [
    (b'{"text": "a"', "ends inside"),
    (b'{"text": "' + LONG, "not closed"),
    (b'{"text": "a",}', "comma before"),
    (b'{"text": "' + LONG + b'", "other": [1,,2]}', "invalid JSON"),
    (b'{"text": "a", "n": 01}', "number"),
    (b'{"text": "a", "n": nan}', "invalid JSON"),
    (b"{'text': 'a'}", "invalid JSON"),
    (b"# a comment", "does not start with {"),
    (b'{"text": "a"}{"text": "b"}', "two records"),
    (b'{"text": "' + LONG + b'"} {"text": "b"}', "two records"),
    (b'{"text": "a"},', "goes on"),
    (b'{"text": "a"}\r{"text": "b"}', "carriage return"),
    (b'{"text": "caf\xe9"}', "UTF-8"),
    (b'{"text": "' + LONG + b'\xed\xa0\x80"}', "UTF-8"),
    (b'{"text": "a\tb"}', "control character"),
    (b'{"text": "a\\xb"}', "invalid escape"),
    (b'{"text": "\\u12g4"}', "invalid escape"),
    (b'{"text": null}', '"text" is null'),
    (b'{"text": NaN}', '"text" is a number'),
    (b'{"text": ["a", null]}', 'an element of "text" is null'),
    (b'{"id": 1, "content": "a"}', 'the record has "id", "content"'),
    (b'"a"', "not a JSON object"),
    (b'{"text": "a", "n": ' + b"[" * 1000 + b"1" + b"]" * 1000 + b"}", "1000 levels"),
]


@pytest.mark.parametrize(("line", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_a_bad_record_stops_the_run_and_leaves_nothing(tmp_path, line, cause):
    job = job_on(tmp_path, jsonl("ab") + b"\n" + line + b"\n" + jsonl("c"))
    message = job.error()
    assert "in.jsonl:4: " in message and cause in message
    assert job.files() == []


@pytest.mark.parametrize("kind", ["", "gz"])
def test_skipped_records_are_listed_and_the_first_is_the_error(tmp_path, kind):
    texts = random_texts(len(BAD) * 200)
    data = b"".join(jsonl(texts[i * 200 : i * 200 + 200]) + line + b"\n" for i, (line, _) in enumerate(BAD))
    job = job_on(tmp_path, compress(data, kind) if kind else data, flags=["--workers", 4])
    assert "in.jsonl:201: " in job.error()
    assert job.run("--on-error", "skip")["skipped_records"] == len(BAD)
    job.check(texts)
    for i, (reject, (_, cause)) in enumerate(zip(job.rejects(), BAD, strict=True)):
        assert (reject["file"], reject["line"]) == (str(tmp_path / "in.jsonl"), 201 * (i + 1))
        assert cause in reject["cause"]
    assert "in.jsonl:201: " in job.error()  # A dataset with gaps is not what this command asks for.
    job.check(texts)

    job_on(tmp_path, jsonl(texts)).run("--overwrite")
    job.check_tidy()


def test_a_skipped_record_leaves_every_dataset(tmp_path):
    records = [{"a": "1", "b": "2"}, {"a": "3"}, {"a": "4", "b": ["5", "not ids"]}, {"a": "6", "b": "7"}]
    flags = ["--json-keys", "a", "b", "--tokenizer-type", "NullTokenizer", "--vocab-size", 257]
    job = job_on(tmp_path, "\n".join(map(json.dumps, records)).encode(), flags=flags)
    assert 'in.jsonl:2: the key "b" is missing' in job.error()
    assert job.run("--on-error", "skip")["skipped_records"] == 2
    job.check(["\1", "\6"], "a")
    job.check(["\2", "\7"], "b")


@pytest.mark.parametrize("kind", ["jsonl", "zst"])
def test_very_long_lines_on_both_sides_of_the_limit(tmp_path, kind):
    texts = ["a", "b" * 34_000_000, "c", "d" * 36_000_000, "e"]
    job = Job(
        tmp_path, write_corpus(tmp_path / f"in.{kind}", texts), flags=["--max-record-bytes", 35_000_000]
    )
    assert f"in.{kind}:4: the record is larger than the limit" in job.error()
    job.run("--on-error", "skip")
    job.check(texts[:3] + texts[4:])
    assert [reject["line"] for reject in job.rejects()] == [4]


def capped(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))


def test_records_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    job = job_on(tmp_path, jsonl("a") + b'{"text": "', flags=["--workers", 2])
    with open(tmp_path / "in.jsonl", "r+b") as file:
        file.truncate(3 << 30)  # Sparse.
    assert "in.jsonl:2: the record is larger than the limit" in job.error(preexec_fn=capped(300))
    job_on(tmp_path, b'{"text": ' + b"[" * 30_000_000)
    assert "in.jsonl:1: the record is nested deeper" in job.error(preexec_fn=capped(300))


def test_a_record_too_large_for_the_memory_is_named_and_never_skipped(tmp_path):
    job = job_on(tmp_path, jsonl(["a", "b" * 90_000_000]), flags=["--workers", 1, "--on-error", "skip"])
    assert "in.jsonl:2: out of memory" in job.error(preexec_fn=capped(150))


def peak_megabytes(command):
    """Through a small parent, since a process inherits the peak of the one that started it."""
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", measure, *command])) / 1024


@pytest.mark.parametrize("text", ["a", "a" * 5000], ids=["tiny", "large"])
def test_memory_does_not_grow_with_the_input(tmp_path, text):
    line = json.dumps({"text": text}).encode() + b"\n"
    count = 1_400_000 // len(line)
    job = job_on(tmp_path, compress(line * count, "zst") * 100, "in.zst", flags=["--workers", 2])
    assert peak_megabytes(job.command()) < 100
    assert job.run()["datasets"][0]["documents"] == count * 100
