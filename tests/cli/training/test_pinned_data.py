"""What ranks check at the start, and what they spend on watching their files afterwards."""

import os
from collections import Counter
from pathlib import Path

import pytest
from commands import run
from faults import calls_of, faults
from training_data import prepare, random_dataset, rows, write_documents

JOB = ["--split", "1", "--seq-length", 8, "--data-cache-path", "cache"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blend_of(count):
    """Two steps of two ranks read each dataset once. Rank 1 reads the last."""
    words = [word for i in range(count) for word in (1, write_documents(f"d/{i}", [[i] * 40]))]
    flags = ["--data-path", *words, *JOB, "--global-batch-size", count, "--train-iters", 1]
    prepare(*flags)
    return [*flags, "--data-parallel-size", 2]


@pytest.mark.parametrize("count, changed", [(40, 39), (300, 0)])
def test_any_rank_finds_a_stale_cache_at_the_start(count, changed):
    flags = blend_of(count)
    write_documents(f"d/{changed}", [[777] * 50])
    seen = [row for rank in (1, 0) for row in rows(*flags, "--rank", rank)]
    assert sorted(seen) == [[i] * 8 for i in [*range(changed), *range(changed + 1, count), 777]]


def test_rank_0_stops_a_large_job_whose_other_ranks_may_have_a_stale_cache():
    flags = blend_of(300)
    write_documents("d/299", [[777] * 50])
    assert "d/299.idx" in run("dcp-batches", *flags, "--rank", 1, status=1).stderr
    message = run("dcp-batches", *flags, "--rank", 0, status=1).stderr
    assert "d/299" in message and "start the job again" in message
    assert rows(*flags, "--rank", 0)[0] == [0] * 8 and rows(*flags, "--rank", 1)[-1] == [777] * 8


@pytest.mark.parametrize("command", ["dcp-prepare-cache", "dcp-batches"])
def test_new_times_on_a_large_blend_with_checksums_stop_no_rank(command):
    flags = blend_of(300)
    run("dcp-inspect", "--add-checksums", *(f"d/{i}" for i in (0, 299)))
    run(command, *flags)
    os.utime("d/299.bin", (1, 1))
    assert rows(*flags, "--rank", 1)[-1] == [299] * 8 and rows(*flags, "--rank", 0)[0] == [0] * 8


@pytest.mark.parametrize("count", [2, 300])
def test_checksums_that_are_newer_than_the_cache_are_used(count):
    flags = blend_of(count)
    path = Path(f"d/{count - 1}.bin")
    run("dcp-inspect", "--add-checksums", path.with_suffix(""))
    before = path.stat()
    path.write_bytes(b"\xff" + path.read_bytes()[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert f"{path}: the block at byte offset 0" in run("dcp-batches", *flags, "--rank", 1, status=1).stderr


@pytest.mark.parametrize("checksums", [False, True])
def test_stats_do_not_grow_with_the_micro_batches(checksums):
    flags = ["--data-path", 1, random_dataset("a", 0), 1, random_dataset("b", 1), *JOB]
    flags += ["--global-batch-size", 8, "--train-iters", 200]
    if checksums:
        run("dcp-inspect", "--add-checksums", "a", "b")
    prepare(*flags)
    stats = Counter(
        call.path for call in calls_of("dcp-batches", *flags, "--steps", 200) if call.name == "stat"
    )
    assert stats["a.bin"] > 0 and max(stats.values()) < 60  # There are 1,600 micro-batches.


@pytest.mark.parametrize("checksums", [False, True])
def test_stale_handles_are_opened_again(checksums):
    flags = ["--data-path", 1, random_dataset("a", 0), 1, random_dataset("b", 1), *JOB]
    flags += ["--global-batch-size", 8, "--train-iters", 20, "--steps", 20, "--num-workers", 0]
    if checksums:
        run("dcp-inspect", "--add-checksums", "a", "b")
    expected = rows(*flags)
    assert rows(*flags, env=faults(mappings=0, stale_after=7)) == expected
    assert (
        "Stale file handle"
        in run("dcp-batches", *flags, env=faults(mappings=0, stale_after=0), status=1).stderr
    )
