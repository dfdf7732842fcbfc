"""What a folder or a glob stands for, where it holds more than one corpus."""

import pytest
from commands import run
from corpora import Job, write_corpus
from training_data import write_documents


def write(folder, names):
    return [write_corpus(folder / name, [name]) for name in sorted(names)]


@pytest.mark.parametrize(
    "names",
    [
        ["test.jsonl", "train.jsonl"],
        ["data/train-00000-of-00001.parquet", "data/validation-00000-of-00001.parquet"],
        ["Dev/0.jsonl", "Train/0.jsonl"],
        ["c4-train.00000.jsonl.gz", "c4-validation.00000.jsonl.gz"],
        ["training_set/test.jsonl", "training_set/train.jsonl"],
        ["corpus.jsonl", "val.jsonl"],
        ["test.jsonl", "valid.jsonl"],
    ],
)
def test_a_folder_of_several_splits_is_refused_but_its_files_are_not(tmp_path, names):
    files = write(tmp_path / "in", names)
    message = Job(tmp_path, tmp_path / "in").error()
    assert "different splits" in message and all(name in message for name in names)
    job = Job(tmp_path, *files)
    job.run()
    job.check(names)


@pytest.mark.parametrize(
    "names",
    [
        ["test-0.jsonl", "test-1.jsonl"],
        ["contest.jsonl", "trains.jsonl", "valley.jsonl"],
        ["train/a.jsonl", "train/unit_test.jsonl"],
        ["a.jsonl", "web_dev.jsonl"],
        ["de/0.jsonl", "en/0.jsonl.zst"],
        ["a.1.jsonl", "a.2.jsonl.gz"],
    ],
)
def test_one_corpus_is_read_whatever_the_folder_is_called(tmp_path, names):
    write(tmp_path / "validation", names)
    job = Job(tmp_path, f"{tmp_path}/validation/")
    job.run()
    job.check(names)


@pytest.mark.parametrize("pattern", ["in", "in/deep/*"])
@pytest.mark.parametrize(
    "names", [["a.jsonl", "a.jsonl.zst"], ["a.jsonl.gz", "a.jsonl.zst"], ["a.jsonl", "a.parquet"]]
)
def test_a_shard_beside_its_copy_is_refused_unless_both_are_listed(tmp_path, names, pattern):
    files = write(tmp_path / "in/deep", names)
    message = Job(tmp_path, tmp_path / pattern).error()
    assert "read twice" in message and all(name in message for name in names)
    job = Job(tmp_path, *files)
    job.run()
    job.check(names)


@pytest.mark.parametrize("pattern", ["out", "out/*"])
@pytest.mark.parametrize("cache", [[], ["--data-cache-path", "out"]])
def test_dcps_own_files_are_no_input(tmp_path, pattern, cache):
    write_corpus(tmp_path / "out/a.jsonl", ["some text"] * 50)
    job = Job(tmp_path, tmp_path / pattern)
    job.run()
    flags = ["--split", 1, "--seq-length", 8, "--global-batch-size", 2, "--train-iters", 3, *cache]
    run("dcp-prepare-cache", "--data-path", 1, job.prefix(), 1, job.prefix(), *flags, cwd=tmp_path)
    summary = job.run()
    assert (summary["status"], summary["notes"]) == ("up_to_date", [])


def test_a_folder_of_inputs_is_read_though_a_dataset_has_its_name(tmp_path):
    names = ["2021/a.jsonl", "2022/a.jsonl"]
    write(tmp_path / "in", names)
    write_documents(tmp_path / "in/2021", [[1, 2]])
    job = Job(tmp_path, tmp_path / "in/202?")
    job.run()
    job.check(names)
