"""A failure or a silent peer never leaves a command waiting."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

import pytest
from commands import command_line, run
from corpora import Job, jsonl, random_texts
from faults import calls_of, faults
from training_data import contents, prepare, random_dataset

JOB = ["--split", 1, "--seq-length", 8, "--global-batch-size", 8, "--train-iters", 40_000]


@pytest.mark.parametrize("shared_folder", [True, False])
def test_a_failed_read_in_a_parallel_build_is_an_error_and_publishes_nothing_wrong(
    tmp_path, monkeypatch, shared_folder
):
    monkeypatch.chdir(tmp_path)
    flags = ["--data-path", 1, random_dataset("a", 0), 1, random_dataset("b", 1), *JOB]
    flags += ["--data-cache-path", "cache"] if shared_folder else []

    def take_arrays():
        arrays = {path: path.read_bytes() for path in Path().rglob("*.npy")}
        subprocess.run(["rm", "-rf", "cache", "a", "b"], check=True)
        return arrays

    calls = calls_of("dcp-prepare-cache", *flags)
    expected = take_arrays()
    # The threads' calls interleave in another way each time, so this covers all those around the hashing.
    reads = [at for at, call in enumerate(calls) if call.path.endswith(".bin")]
    failures = 0
    for at in range(max(reads[0], reads[-1] - 40), reads[-1] + 1):
        command = command_line("dcp-prepare-cache", *flags)
        done = subprocess.run(command, env=faults(at=at, kind="EIO"), capture_output=True, timeout=60)
        assert done.returncode in (0, 1), done.stderr
        failures += done.returncode
        assert [path for path, array in take_arrays().items() if array != expected[path]] == []
    assert failures > 0


def test_a_builder_takes_the_lock_of_one_that_has_long_been_silent(tmp_path):
    flags = ["--data-path", random_dataset(tmp_path / "a", 0), *JOB, "--data-cache-path"]
    prepare(*flags, tmp_path / "first")
    (tmp_path / "cache").mkdir()
    [record] = (tmp_path / "first").glob("*record.json")
    with open(tmp_path / "cache" / f"{record.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.utime(lock.name, (time.time() - 121,) * 2)
        run("dcp-prepare-cache", *flags, tmp_path / "cache", timeout=60)
        assert os.fstat(lock.fileno()).st_nlink == 0
    assert contents(tmp_path / "cache") == contents(tmp_path / "first")


def test_a_bad_record_is_reported_while_the_pipe_stays_open_and_silent(tmp_path):
    job = Job(tmp_path, "-")
    # One long text keeps a worker busy until another waits for the pipe.
    lines = jsonl(["word " * 4_000_000]) + b"not JSON\n" + jsonl(random_texts(1200))
    with subprocess.Popen(
        job.command("--workers", 3), stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            os.write(process.stdin.fileno(), lines)
            assert process.wait(timeout=60) == 1
        finally:
            process.kill()
        assert b"standard input:2" in process.stderr.read()
