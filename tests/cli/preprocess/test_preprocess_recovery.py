"""Reruns, kills, full disks and rival jobs."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from checksums import flip_bit
from corpora import Job, expected_pair, job_on, jsonl, random_texts, read_pair, write_corpus


def test_a_finished_job_is_up_to_date_and_another_needs_overwrite(tmp_path):
    job = job_on(tmp_path, jsonl(["a"]))
    job.run()
    written = Path(f"{job.prefix()}.bin").stat()
    assert "is up to date" in job.summary("--workers", 3)
    assert Path(f"{job.prefix()}.bin").stat() == written
    assert "--overwrite" in job.error("--eod-token", "x")
    job_on(tmp_path, jsonl(["b"]))
    assert "--overwrite" in job.error()
    job.check(["a"])
    job.run("--overwrite")
    job.check(["b"])
    job.check_tidy()


def test_another_tools_dataset_is_kept(tmp_path):
    job = job_on(tmp_path, jsonl(["a"]))
    job.run()
    for extension, contents in zip(["bin", "idx"], expected_pair(["theirs"]), strict=True):
        Path(f"{job.prefix()}.{extension}").write_bytes(contents)
    assert "--overwrite" in job.error()
    shutil.rmtree(f"{job.prefix()}.dcp")
    assert "--overwrite" in job.error()
    assert read_pair(job.prefix()) == expected_pair(["theirs"])
    assert job.files() == ["c_text_document.bin", "c_text_document.idx"]


def test_a_failed_overwrite_keeps_the_old_dataset(tmp_path):
    job = job_on(tmp_path, jsonl(["a"]))
    job.run()
    job_on(tmp_path, jsonl(["b"]) + b"{").error("--overwrite")
    job.check(["a"])
    job.check_tidy()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A corpus of several checkpoints, most of it in a field that is not written, and its texts."""
    texts = random_texts(7000)
    path = tmp_path_factory.mktemp("large") / "in.jsonl"
    with open(path, "wb") as file:
        for text in texts:
            file.write(jsonl([text])[:-2] + b', "html": "' + b"x" * 60_000 + b'"}\n')
    yield path, texts
    path.unlink()


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def stop_after_a_checkpoint(job):
    """Returns the job's process, suspended."""
    process = subprocess.Popen(job.command("--workers", 1), stderr=subprocess.DEVNULL)
    while not list(job.output.glob("*.dcp/work/*/part-0/checkpoint.json")):
        assert process.poll() is None
    process.send_signal(signal.SIGSTOP)
    return process


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_job_goes_on_at_once_and_a_live_one_is_left_alone(tmp_path, large, number):
    job = Job(tmp_path, large[0])
    process = stop_after_a_checkpoint(job)
    try:
        assert "another job is writing" in job.error("--overwrite", "--eod-token", "x")
    finally:
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    assert process.wait() == -number
    assert not [name for name in job.files() if name.endswith((".bin", ".idx"))]
    assert job.run("--workers", 3)["resumed_bytes"] >= 96 << 20
    job.check(large[1])
    job.check_tidy()


def test_a_job_goes_on_after_a_full_disk(tmp_path, large):
    job = Job(tmp_path, large[0])
    size = len(expected_pair(large[1])[0])
    assert "cannot write" in job.error(preexec_fn=disk_of(size - 1000))
    assert job.run()["resumed_bytes"] > large[0].stat().st_size - 256_000_000
    job.check(large[1])


def test_parquet_goes_on_from_inside_a_row_group(tmp_path):
    texts = random_texts(2500)
    table = pa.table({"text": texts, "html": ["x" * 60_000] * len(texts)})
    pq.write_table(table, tmp_path / "in.parquet", 700, compression="none", use_dictionary=False)
    job = Job(tmp_path, tmp_path / "in.parquet", flags=["--workers", 1])
    job.error(preexec_fn=disk_of(len(expected_pair(texts)[0]) - 1000))
    assert job.run()["resumed_bytes"] >= 96 << 20
    job.check(texts)
    (tmp_path / "in.parquet").unlink()


@pytest.mark.parametrize("change", ["input", "setting", "checkpoint", "draft", "token", "origins"])
def test_changes_start_afresh(tmp_path, large, change):
    job = Job(tmp_path, large[0])
    job.error(*(["--eod-token", "x"] if change == "setting" else []), preexec_fn=disk_of(5_000_000))
    [checkpoint] = job.output.glob("*.dcp/work/*/part-0/checkpoint.json")
    if change == "input":
        os.utime(large[0])
    elif change == "checkpoint":
        checkpoint.write_text(checkpoint.read_text().replace('"position":', '"position":1'))
    elif change == "draft":
        os.truncate(checkpoint.parent / "draft-0/tokens", 100)
    elif change == "origins":
        flip_bit(checkpoint.with_name("origins"), 0)
    elif change == "token":
        with open(checkpoint.parent / "draft-0/tokens", "r+b") as tokens:
            tokens.write(b"??")
    assert job.run()["resumed_bytes"] == 0
    job.check(large[1])
    job.check_tidy()


def test_damage_to_the_part_that_others_join_is_noticed(tmp_path):
    job = job_on(tmp_path, jsonl("abcd"), flags=["--task-count", 2])
    job.run("--task-index", 0)
    [tokens] = job.output.glob("*.dcp/work/*/part-0/draft-0/tokens")
    tokens.write_bytes(bytes(tokens.stat().st_size))
    assert "damaged" in job.error("--task-index", 1)
    job.run("--task-index", 0)
    job.check("abcd")


def test_a_file_that_changes_during_the_run_is_noticed(tmp_path, large):
    job = Job(tmp_path, large[0])
    process = stop_after_a_checkpoint(job)
    os.utime(large[0])
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 1
    assert not Path(f"{job.prefix()}.idx").exists()


def test_a_killed_pipe_job_leaves_nothing_behind_its_successor(tmp_path):
    job = Job(tmp_path, "-")
    with subprocess.Popen(job.command(), stdin=subprocess.PIPE) as process:
        process.stdin.write(jsonl(random_texts(3000)))
        process.stdin.flush()
        process.kill()
    job.run(input='{"text": "a"}')
    job.check(["a"])
    job.check_tidy()
    assert "--overwrite" in job.error(input='{"text": "b"}')


def test_of_rival_jobs_one_wins_whole(tmp_path):
    corpora = [random_texts(1500, seed=seed) for seed in range(6)]
    jobs = [Job(tmp_path, write_corpus(tmp_path / f"{i}.jsonl", texts)) for i, texts in enumerate(corpora)]
    processes = [subprocess.Popen(job.command(), stderr=subprocess.DEVNULL) for job in jobs]
    statuses = [process.wait() for process in processes]
    assert sorted(statuses) == [0, 1, 1, 1, 1, 1]
    jobs[0].check(corpora[statuses.index(0)])


def test_a_lease_from_another_host_holds_until_it_expires(tmp_path):
    job = job_on(tmp_path, jsonl(["a"]))
    owner = Path(f"{job.prefix()}.dcp/lease/owner")
    owner.parent.mkdir(parents=True)
    owner.write_text("1 another-boot 77 node9\n")
    assert "process 77 on node9" in job.error()
    os.utime(owner, (time.time() - 61,) * 2)
    job.run()
    job.check_tidy()
