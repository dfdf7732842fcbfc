"""Slips and failures that must not lose or double data, or pass for success."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from commands import run
from corpora import BYTES, Job, check_dataset, expected_pair, job_on, jsonl, write_corpus
from training_data import preprocess, rows

SKIP = ["--on-error", "skip"]


def task(index, count=2):
    return ["--task-index", index, "--task-count", count]


def merge(output, *inputs, flags=(), status=0):
    return run("dcp-merge", "--input", *inputs, "--output-prefix", output, *flags, status=status)


def replace_pair(prefix, texts):
    for extension, contents in zip(["bin", "idx"], expected_pair(texts), strict=True):
        path = Path(f"{prefix}.{extension}")
        later = path.stat().st_mtime + 1
        path.write_bytes(contents)
        os.utime(path, (later, later))


@pytest.mark.parametrize("theirs", ["xy", "longer"])
def test_a_merge_keeps_a_pair_that_replaced_its_own(tmp_path, theirs):
    part = preprocess(tmp_path / "a", ["ab"], *BYTES)
    merge(tmp_path / "all", part)
    replace_pair(tmp_path / "all", ["ab"])
    assert "up to date" in merge(tmp_path / "all", part).stdout
    replace_pair(tmp_path / "all", [theirs])
    assert "--overwrite" in merge(tmp_path / "all", part, status=1).stderr
    assert (tmp_path / "all.bin").read_bytes() == expected_pair([theirs])[0]


@pytest.mark.parametrize("flags", [[], ["--no-merge"]])
def test_a_pair_of_equal_size_is_not_up_to_date(tmp_path, flags):
    job = job_on(tmp_path, jsonl(["ab"]), flags=flags)
    job.run()
    prefix = f"{job.prefix()}.shards/00000" if flags else job.prefix()
    replace_pair(prefix, ["ab"])
    assert job.run()["status"] == "up_to_date"
    assert "--overwrite was ignored" in job.run(*task(0), "--overwrite")["notes"][0]
    replace_pair(prefix, ["xy"])
    assert "not as dcp-preprocess left it" in job.error()


def test_a_manifest_without_times_still_serves(tmp_path):
    job = job_on(tmp_path, jsonl(["ab"]))
    job.run()
    path = Path(f"{job.prefix()}.dcp/manifest.json")
    manifest = json.loads(path.read_text())
    for extension in ["bin", "idx"]:
        assert manifest[extension].pop("modified_ns") == os.stat(f"{job.prefix()}.{extension}").st_mtime_ns
    path.write_text(json.dumps(manifest))
    assert job.run()["status"] == "up_to_date"


@pytest.mark.parametrize("has_sample", [True, False])
def test_a_manifest_serves_a_copy_but_not_another_pair_of_equal_size(tmp_path, has_sample):
    prefix = preprocess(tmp_path / "a", ["ab", "cd"], *BYTES)
    path = Path(f"{prefix}.dcp/manifest.json")
    manifest = json.loads(path.read_text())
    for extension in [] if has_sample else ["bin", "idx"]:
        del manifest[extension]["sample"]
    path.write_text(json.dumps(manifest))
    flags = [
        "--data-path",
        prefix,
        "--split",
        1,
        "--seq-length",
        5,
        "--global-batch-size",
        1,
        "--train-iters",
        1,
    ]
    flags += ["--eod-mask-loss"]
    replace_pair(prefix, ["ab", "cd"])
    assert rows(*flags, key="loss_mask") == [[1, 1, 0, 1, 1]]
    Path(f"{prefix}.bin").write_bytes(bytes([1, 0, 2, 0, 9, 0] * 2))  # Another tokenizer's, whose EOD is 9.
    null_tokenizer = ["--tokenizer-type", "NullTokenizer", "--vocab-size", 10]
    assert "checksum" in run("dcp-batches", *flags, *null_tokenizer, status=1).stderr
    Path(f"{prefix}.dcp/checksums").unlink()  # The manifest alone must not vouch for the pair either.
    assert "EOD" in run("dcp-batches", *flags, status=2).stderr
    assert rows(*flags, "--tokenizer-type", "NullTokenizer", "--vocab-size", 10, key="loss_mask") == [
        [1, 1, 0, 1, 1]
    ]


def test_a_mistyped_prefix_gets_a_hint(tmp_path):
    prefix = preprocess(tmp_path / "web", ["ab"], *BYTES)
    assert f"Did you mean {prefix}?" in run("dcp-inspect", tmp_path / "web", status=1).stderr
    assert "is a folder" in run("dcp-inspect", tmp_path, status=1).stderr


def test_a_merge_does_not_double_silently(tmp_path):
    parts = [preprocess(tmp_path / name, [name], *BYTES) for name in "ab"]
    merge(tmp_path / "all", tmp_path)
    assert "doubled" in merge(tmp_path / "all2", tmp_path, status=1).stderr
    assert "more than once" in merge(tmp_path / "twice", parts[0], parts[0]).stdout
    check_dataset(tmp_path / "twice", "aa")


def test_inputs_are_told_apart_as_files_and_not_as_names(tmp_path):
    write_corpus(tmp_path / "a.jsonl", ["outer"])
    write_corpus(tmp_path / "x/a.jsonl", ["inner"])
    (tmp_path / "x/sub").mkdir()
    (tmp_path / "down").symlink_to("x/sub")
    (tmp_path / "same").symlink_to("x")
    job = Job(tmp_path, tmp_path / "a.jsonl", tmp_path / "down/../a.jsonl")
    assert job.run()["notes"] == []
    job.check(["outer", "inner"])
    job = Job(tmp_path, tmp_path / "x/a.jsonl", tmp_path / "same/a.jsonl")
    assert "more than once" in job.run("--overwrite")["notes"][0]
    job.check(["inner"])


def hold(folder, job, age):
    """A lease as a process on another host leaves it."""
    owner = folder / "lease/owner"
    owner.parent.mkdir(parents=True)
    owner.write_text(f"1 another-boot 77 node9 {job}\n")
    os.utime(owner, (time.time() - age,) * 2)
    return owner


@pytest.mark.parametrize("holder", ["dead publisher", "dead task", "living publisher", "other job"])
def test_a_task_leaves_work_only_to_the_living(tmp_path, holder):
    job = job_on(tmp_path, jsonl("abcd"))
    job.run(*task(0))
    sidecar = Path(f"{job.prefix()}.dcp")
    [work] = sidecar.glob("work/*")
    if holder == "other job":
        hold(sidecar, "", 0)
        assert "node9" in job.error(*task(1))
    elif holder == "living publisher":
        owner = hold(sidecar, work.name, 0)
        with subprocess.Popen(job.command(*task(1))) as process:
            while process.poll() is None:
                os.utime(owner)
                time.sleep(0.05)
        assert process.returncode == 0 and not Path(f"{job.prefix()}.idx").exists()
    else:
        hold(work / "part-1" if holder == "dead task" else sidecar, work.name, 59)
        assert job.run(*task(0, 1))["status"] == "written"
        job.check("abcd")


@pytest.mark.parametrize("flags", [[], ["--no-merge"], task(0, 1)])
def test_nothing_never_replaces_something(tmp_path, flags):
    job = job_on(tmp_path, jsonl("ab"), flags=flags)
    job.run()
    [tokens] = job.output.rglob("*.bin")
    message = job_on(tmp_path, jsonl("ab", key="body"), flags=flags).error(*SKIP, "--overwrite")
    assert "every record was skipped" in message and "in.jsonl:1: " in message and "body" in message
    assert "no tokens" in job_on(tmp_path, b"", flags=flags).error("--overwrite")
    assert tokens.read_bytes() == expected_pair("ab")[0]


def test_an_empty_pipe_or_merge_replaces_nothing(tmp_path):
    job = Job(tmp_path, "-")
    job.run(input='{"text": "a"}')
    assert "no tokens" in job.error("--overwrite", input="")
    empty = preprocess(tmp_path / "empty", [], *BYTES)
    assert "no tokens" in merge(job.prefix(), empty, flags=["--overwrite"], status=1).stderr
    job.check("a")


@pytest.mark.parametrize("rerun", [[], task(1)])
def test_stop_holds_for_work_that_is_finished(tmp_path, rerun):
    job = job_on(tmp_path, b"bad\n" + jsonl("abcd"))
    job.run(*task(0), *SKIP)
    assert "in.jsonl:1: " in job.error(*rerun)
    assert not Path(f"{job.prefix()}.idx").exists()
    job.run(*rerun, *SKIP)
    assert "in.jsonl:1: " in job.error(*rerun)
    job.check("abcd")


def test_shards_and_a_merged_dataset_have_their_own_rejects(tmp_path):
    job = job_on(tmp_path, jsonl(["a", None]), flags=SKIP)
    job.run()
    job_on(tmp_path, jsonl("b")).run("--no-merge")
    job_on(tmp_path, jsonl([None, "b"])).run("--no-merge", "--overwrite", *SKIP)
    assert [reject["line"] for reject in job.rejects()] == [2]


def test_a_mistyped_run_keeps_a_cluster_jobs_work(tmp_path):
    job = job_on(tmp_path, jsonl("abcd"))
    job.run(*task(0))
    job.error("--max-record-bytes", 1, "--overwrite")
    assert "unfinished work" in job.run("--eod-token", "x")["notes"][0]
    assert job.run(*task(1), "--overwrite")["status"] == "written"
    job.check("abcd")
    shutil.rmtree(job.output)
    job.run(*task(0))
    assert "deleted" in job.run("--eod-token", "x", "--overwrite")["notes"][0]
    job.check_tidy()


def test_a_decompressed_file_may_start_blank_and_max_documents_is_explained(tmp_path):
    job = job_on(tmp_path, b"\r\n \n" + jsonl("abc"), name="in.jsonl.gz")
    assert "--max-documents has no effect" in job.run("--max-documents", 2)["notes"][0]
    job.check("abc")
