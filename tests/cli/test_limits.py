"""Under a limit on threads or memory, a command gives the same result or a clear error."""

import subprocess

import pytest
from commands import command_line, run
from corpora import Job, random_texts, write_corpus
from limits import with_memory, with_threads
from training_data import contents, random_dataset

TEXTS = random_texts(12_000)


def finish(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Archives, so that a job has several lanes."""
    folder = tmp_path_factory.mktemp("inputs")
    return [write_corpus(folder / f"{i}.jsonl.gz", TEXTS[3000 * i : 3000 * (i + 1)]) for i in range(4)]


@pytest.mark.parametrize("workers", [2, 12, 64])
@pytest.mark.parametrize("threads", [3, 4, 13, 30])
def test_preprocessing_goes_on_with_the_threads_that_it_gets(tmp_path, inputs, threads, workers):
    job = Job(tmp_path, *inputs)
    done = finish(with_threads(threads, job.command("--workers", workers)))
    assert done.returncode == 0, done.stderr
    assert workers < threads or f"of {workers} workers, because of a limit" in done.stdout
    job.check(TEXTS)


def test_a_writer_with_no_thread_for_its_lease_says_so_and_leaves_nothing(tmp_path, inputs):
    job = Job(tmp_path, *inputs)
    done = finish(with_threads(1, job.command()))
    assert done.returncode == 1 and "ulimit -u" in done.stderr, done.stderr
    assert job.files() == []


@pytest.mark.parametrize("kind", ["as", "data"])
@pytest.mark.parametrize("megabytes", [40, 60, 90, 150, 400, 900])
def test_preprocessing_in_little_memory_ends_well_or_can_be_run_again(tmp_path, inputs, kind, megabytes):
    job = Job(tmp_path, *inputs)
    done = finish(with_memory(kind, megabytes, job.command("--workers", 200)))
    if done.returncode != 0:
        assert megabytes < 400 and done.returncode == 1 and "memory" in done.stderr, done.stderr
        job.run()
    job.check(TEXTS)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_the_commands_that_read_need_no_second_thread(tmp_path, threads):
    data = [random_dataset(tmp_path / name, seed, documents=30_000) for seed, name in enumerate("ab")]
    flags = ["--data-path", 1, data[0], 2, data[1], "--split", 1, "--seq-length", 8]
    flags += ["--global-batch-size", 8, "--train-iters", 30_000, "--data-cache-path"]

    def check(name, *arguments):
        done = finish(with_threads(threads, command_line(name, *arguments)))
        assert done.returncode == 0, done.stderr
        return done.stdout

    check("dcp-prepare-cache", *flags, tmp_path / "limited")
    run("dcp-prepare-cache", *flags, tmp_path / "free")
    assert contents(tmp_path / "limited") == contents(tmp_path / "free")
    step = ["--micro-batch-size", 2, "--step", 7, "--json"]
    expected = run("dcp-batches", *flags, tmp_path / "free", *step).stdout
    assert check("dcp-batches", *flags, tmp_path / "new", *step) == expected
    check("dcp-inspect", data[0], "--verify")
