"""One job shared by many tasks."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from commands import run
from corpora import Job, check_dataset, job_on, jsonl, random_texts, write_corpus


def task(index, count):
    return ["--task-index", index, "--task-count", count]


@pytest.mark.parametrize("count", [1, 2, 7, 32])
@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_one_file_in_any_order_of_tasks(tmp_path, kind, count):
    values = random_texts(1500)
    values[700] = "longer than a share" * 9000
    bad = sorted(random.Random(count).sample(range(1500), 40))
    for row in bad:
        values[row] = None
    job = Job(tmp_path, write_corpus(tmp_path / f"in.{kind}", values), flags=["--on-error", "skip"])
    order = random.Random(count).sample(range(count), count)
    reports = [job.run(*task(index, count)) for index in order]
    assert [report["status"] for report in reports] == ["share_done"] * (count - 1) + ["written"]
    assert reports[0]["unfinished_tasks"] == sorted(order[1:])
    shares = [report["input_bytes"] for report in reports]
    assert max(shares) - min(shares) <= 2
    job.check([value for value in values if value is not None])
    assert [reject["line"] for reject in job.rejects()] == [row + 1 for row in bad]
    assert job.run(*task(0, count), "--overwrite")["status"] == job.run()["status"] == "up_to_date"


@pytest.mark.parametrize("workers", [1, 4])
def test_mixed_files_and_tasks_at_once(tmp_path, workers):
    texts = []
    for i, kind in enumerate(["jsonl", "gz", "zst", "parquet"] * 3):
        shard = [os.urandom(900).hex() for _ in range(0 if i in (4, 11) else 1500)]
        path = write_corpus(tmp_path / f"in/{i:02}.{kind}", shard)
        if i == 9:
            path.rename(path.with_suffix(".jsonl"))  # An archive with a plain name gets split.
        texts += shard
    job = Job(tmp_path, tmp_path / "in", flags=["--workers", workers])
    processes = [subprocess.Popen(job.command(*task(index, 5))) for index in range(5)]
    assert [process.wait() for process in processes] == [0] * 5
    job.check(texts)
    job.check_tidy()


def test_more_tasks_than_bytes(tmp_path):
    job = job_on(tmp_path, b'{"text":"a"}')
    for index in range(20):
        job.run(*task(index, 20))
    job.check(["a"])


@pytest.mark.parametrize("rerun", [task(2, 4), task(0, 1), []], ids=["same", "any task", "alone"])
@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_failed_task_is_rerun_alone(tmp_path, kind, rerun):
    texts = random_texts(1000)
    path = write_corpus(tmp_path / f"in.{kind}", [*texts[:620], None, *texts[620:]])
    job = Job(tmp_path, path)
    assert f"in.{kind}:621: " in job.error(*task(2, 4))
    for index in (0, 1, 3):
        report = job.run(*task(index, 4))
    assert report["unfinished_tasks"] == [2]
    report = job.run(*rerun, "--on-error", "skip")
    assert report["input_bytes"] - report["resumed_bytes"] == pytest.approx(path.stat().st_size / 4, abs=2)
    job.check(texts)


@pytest.mark.parametrize(
    ("part", "name"), [(1, "tokens"), (0, "tokens"), (0, "lengths"), (1, "document-sizes")]
)
def test_a_damaged_part_is_done_again(tmp_path, part, name):
    texts = random_texts(300)
    job = job_on(tmp_path, jsonl(texts))
    for index in (0, 1):
        job.run(*task(index, 3))
    [path] = job.output.glob(f"*.dcp/work/*/part-{part}/draft-0/{name}")
    path.write_bytes(path.read_bytes()[::-1] if part == 1 and name == "tokens" else b"")
    assert "damaged" in job.error(*task(2, 3))
    assert job.run(*task(2, 3))["unfinished_tasks"] == [part]
    job.run(*task(part, 3))
    job.check(texts)


def test_a_lost_shard_is_done_again(tmp_path):
    job = job_on(tmp_path, jsonl("abcdef"), flags=["--no-merge"])
    for index in (0, 1):
        job.run(*task(index, 3))
    next(job.output.glob("*.dcp/work/*/shards-0/00001.bin")).unlink()
    assert "damaged" in job.error(*task(2, 3))
    assert job.run(*task(1, 3))["datasets"][0]["documents"] == 6


def test_tasks_that_disagree_are_told(tmp_path):
    job = job_on(tmp_path, jsonl("ab"))
    job.run(*task(0, 2))
    report = job.run(*task(1, 2), "--eod-token", "x")
    assert report["status"] == "share_done" and "another job" in report["notes"][0]


def test_shards_come_with_their_data_args(tmp_path):
    texts = [*random_texts(100), "long" * 50_000, *random_texts(100, seed=1)]
    job = job_on(tmp_path, jsonl(texts), flags=["--no-merge"])
    for index in range(6):
        report = job.run(*task(index, 6))
    [dataset] = report["datasets"]
    words = Path(dataset["data_args_path"]).read_text().split()
    assert 1 < len(words) // 2 < 6  # The shards inside the long text are empty, and left out.
    assert [int(weight) for weight in words[::2]] == [
        os.path.getsize(f"{prefix}.bin") // 2 for prefix in words[1::2]
    ]
    assert job.run(*task(3, 6))["status"] == "up_to_date"
    assert "--overwrite" in job.error("--eod-token", "x")
    run("dcp-merge", "--input", dataset["prefix"], "--output-prefix", tmp_path / "all")
    check_dataset(tmp_path / "all", texts)
    training = ["--seq-length", 64, "--global-batch-size", 4, "--train-iters", 5, "--split", "1,0,0"]
    run(
        "dcp-prepare-cache",
        "--data-args-path",
        dataset["data_args_path"],
        "--data-cache-path",
        tmp_path,
        *training,
    )


def array(element, first, last, count, step=1):
    values = {"ID": element, "MIN": first, "MAX": last, "COUNT": count, "STEP": step}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


BATCH = {"SLURM_JOB_NODELIST": "n1", "SLURM_PROCID": 0, "SLURM_NTASKS": 3}


@pytest.mark.parametrize(
    ("variables", "left"),
    [
        ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 3, **BATCH, "SLURM_STEP_NUM_TASKS": 9}, [0, 2]),
        ({"PMI_RANK": 2, "PMI_SIZE": 3}, [0, 1]),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 2}, [1]),
        (BATCH, []),
        ({**array(1, 1, 3, 3), **BATCH}, [1, 2]),
        (array(30, 10, 30, 3, step=10), [0, 1]),
        ({**array(1, 0, 1, 2), **BATCH, "SLURM_STEP_NUM_TASKS": 2}, [0, 1, 3]),
        (array(7, 3, 8, 3), []),
    ],
)
def test_the_launcher_gives_the_rank(tmp_path, variables, left):
    environment = {name: str(value) for name, value in variables.items()}
    assert job_on(tmp_path, jsonl("abc")).run("--distributed", env=environment)["unfinished_tasks"] == left


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "no mpirun"),
        ({"PMI_RANK": "x", "PMI_SIZE": "2"}, "PMI_RANK"),
        ({"PMI_RANK": "2", "PMI_SIZE": "2"}, "is 2"),
    ],
)
def test_a_missing_or_wrong_rank_is_refused(tmp_path, environment, message):
    assert message in job_on(tmp_path, jsonl("a")).error("--distributed", env=environment, status=2)
