"""Each document leads back to the input file and the line that it came from."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from chats import TinyTokenizer, chat, write_records
from checksums import flip_bit
from commands import run
from corpora import BYTES, Job, compress, job_on, jsonl, random_texts, read_origins, write_corpus
from training_data import batches, preprocess, random_dataset


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_untidy_inputs(folder):
    """Writes files of every kind with blank and bad lines, and returns the origins of their documents."""
    chance, origins = random.Random(1), []
    folder.mkdir()
    for name, count in [("a.jsonl", 9000), ("b.jsonl", 0), ("c.jsonl.gz", 300), ("d.jsonl.zst", 300)]:
        lines = []
        for number in range(1, count + 1):
            good = json.dumps({"text": "x" * chance.randrange(200), "copy": ""})
            lines.append(chance.choice([good] * 5 + ["", " \t", "{", '{"text": "no copy"}']))
            origins += [(str(folder / name), number)] * (lines[-1] == good)
        data = "".join(line + chance.choice(["\n", "\r\n"]) for line in lines).rstrip("\n").encode()
        (folder / name).write_bytes(data if name.endswith("jsonl") else compress(data, name.split(".")[-1]))
    return origins


def tasks(count):
    return [
        ["--task-count", count, "--task-index", i] for i in random.Random(count).sample(range(count), count)
    ]


def shown(prefix, document):
    found = json.loads(run("dcp-inspect", prefix, "--document", document, "--json").stdout)
    return found["file"], found["line"]


def test_every_way_to_run_a_job_stores_the_same_origins(tmp_path):
    expected = write_untidy_inputs(tmp_path / "in")
    job = Job(tmp_path, "in", flags=["--on-error", "skip", "--json-keys", "text", "copy"])
    stored = set()
    for runs in [[[]], tasks(7), [[*flags, "--no-merge"] for flags in tasks(5)]]:
        shutil.rmtree(job.output, ignore_errors=True)
        for flags in runs:
            job.run(*flags)
        for prefix in map(job.prefix, ["text", "copy"]):
            if "--no-merge" in runs[0]:
                shards = [f"{prefix}.shards/{i:05}" for i in range(5)]
                assert [origin for shard in shards for origin in read_origins(shard)] == expected
                run("dcp-merge", "--input", f"{prefix}.shards", "--output-prefix", prefix)
            assert read_origins(prefix) == expected
            stored.add(Path(f"{prefix}.dcp/origins").read_bytes())
    assert len(stored) == 1 and len(stored.pop()) < 1.5 * len(expected)
    assert [shown(job.prefix(), i) for i in (0, 5000, len(expected) - 1)] == [
        expected[i] for i in (0, 5000, -1)
    ]


def test_parquet_rows_count_through_row_groups_and_tasks(tmp_path):
    texts = [None if i % 11 == 3 else text for i, text in enumerate(random_texts(200))]
    job = Job(tmp_path, write_corpus(tmp_path / "in.parquet", texts), flags=["--on-error", "skip"])
    for flags in tasks(3):
        job.run(*flags)
    rows = [row for row, text in enumerate(texts, 1) if text is not None]
    assert read_origins(job.prefix()) == [(str(tmp_path / "in.parquet"), row) for row in rows]


def test_a_pipe_has_a_phrase_for_a_name(tmp_path):
    job = Job(tmp_path, "-")
    job.run(input='\n{"text": "a"}')
    assert shown(job.prefix(), 0) == ("standard input", 2)


def test_all_the_conversations_of_a_record_have_its_line(tmp_path):
    TinyTokenizer(tmp_path)
    flags = ["--input", "in.jsonl", "--tokenizer-model", "tokenizer", "--chat-format", "chatml"]
    flags += ["--on-error", "skip", "--overwrite"]
    one = chat("a", "b", system="s")
    write_records(Path("in.jsonl"), [one * 3, "bad", one, one * 2])
    run("dcp-preprocess", "--sft", *flags)
    assert [line for _, line in read_origins("in_messages_document")] == [1, 1, 1, 3, 4, 4]
    pair = {"prompt": "a", "chosen": "b", "rejected": "c"}
    write_records(Path("in.jsonl"), [pair, "bad", pair])
    run("dcp-preprocess", "--preference", *flags)
    assert [line for _, line in read_origins("in_messages_document")] == [1, 3]


def test_a_merge_keeps_the_origins_that_its_inputs_have(tmp_path):
    a, b = (preprocess(tmp_path / name, ["x", "y"], *BYTES) for name in "ab")
    foreign = random_dataset("foreign", 0, documents=3)
    run("dcp-merge", "--input", foreign, b, foreign, a, b, foreign, "--output-prefix", "all")
    of_a, of_b, unknown = read_origins(a), read_origins(b), [None] * 3
    expected = unknown + of_b + unknown + of_a + of_b + unknown
    assert read_origins("all") == expected
    assert [shown("all", i) for i in range(len(expected))] == [origin or (None, None) for origin in expected]
    run("dcp-merge", "--input", foreign, "--output-prefix", "all", "--overwrite")
    assert sorted(os.listdir("all.dcp")) == ["checksums", "manifest.json"]


def test_the_commands_show_the_origin(tmp_path):
    job = job_on(tmp_path, b"\n\n" + jsonl(["first text", "second text"]))
    job.run()
    path = tmp_path / "in.jsonl"
    done = run("dcp-inspect", job.prefix(), "--document", 1)
    assert (done.stdout, done.stderr) == ("second text<|endoftext|>\n", f"Document 1 comes from {path}:4\n")
    flags = ["--data-path", job.prefix(), "--split", 1, "--seq-length", 20, "--global-batch-size", 1]
    flags += ["--train-iters", 1, "--decode"]
    pieces = batches(*flags)[0]["pieces"]
    assert {(p["document"], p["file"], p["line"]) for p in pieces} == {(0, str(path), 3), (1, str(path), 4)}
    assert f", from {path}:4\n" in run("dcp-batches", *flags).stdout


def test_stale_or_damaged_origins_are_never_believed(tmp_path):
    a, b = (preprocess(tmp_path / name, ["x", "y"], *BYTES) for name in "ab")  # Only the origins differ.
    origins = Path(f"{a}.dcp/origins")
    commands = [["dcp-inspect", a, "--document", 0], ["dcp-inspect", a, "--verify"]]
    commands.append(["dcp-merge", "--input", a, "--output-prefix", "all"])
    for damage in [lambda: flip_bit(origins, 17), lambda: shutil.copy(f"{b}.dcp/origins", origins)]:
        damage()
        for command in commands:
            assert f"{origins}: the file is damaged" in run(*command, status=1).stderr
    origins.unlink()
    assert shown(a, 0) == (None, None)

    other = preprocess(tmp_path / "other", ["z"], *BYTES)
    for ending in (".bin", ".idx"):
        shutil.copy(other + ending, b + ending)
    assert shown(b, 0) == (None, None)
    run("dcp-merge", "--input", b, "--output-prefix", "all")
    assert read_origins("all") == [None]


def test_a_part_whose_origins_were_damaged_is_done_again(tmp_path):
    job = job_on(tmp_path, jsonl("abcd"), flags=["--task-count", 2])
    job.run("--task-index", 1)
    flip_bit(next(job.output.glob("*.dcp/work/*/part-1/origins")), 5)
    assert "damaged" in job.error("--task-index", 0)
    job.run("--task-index", 1)
    assert [line for _, line in read_origins(job.prefix())] == [1, 2, 3, 4]
