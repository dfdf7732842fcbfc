"""A copy, a second round and a later phase get the data that the job started on, or an error."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from chats import TinyTokenizer
from commands import run
from dcp_data import Dataset, Error, Grid, IndexedDataset, Loader
from training_data import preprocess, write_documents

JOB = {
    "data_path": [0.9, "data/a", 0.1, "data/b"],
    "data_cache_path": "cache",
    "split": [80, 20],
    "seq_length": 16,
    "global_batch_size": 4,
    "train_iters": 20,
    "eval_iters": 3,
    "mid_level_dataset_surplus": 1,
    "framework": "numpy",
}
PHASES = {**JOB, "phase_transition_iterations": [10]}


@pytest.fixture(autouse=True, params=["checksums", "none"])
def has_checksums(request, tmp_path, monkeypatch):
    """The versions are made first, and have the same lengths and times."""
    monkeypatch.chdir(tmp_path)
    for version in (1, 2):
        for name in "ab":
            prefix = write_documents(f"v{version}/{name}", np.arange(3000).reshape(100, 30) + version)
            for ending in (".bin", ".idx"):
                os.utime(prefix + ending, (1000, 1000))
            if request.param == "checksums":
                run("dcp-inspect", "--add-checksums", prefix)
    os.symlink("v1", "data")
    os.mkdir("elsewhere")
    return request.param == "checksums"


def swap():
    os.symlink("v2", "new")
    os.replace("new", "data")


def tokens_of(steps):
    return [batch["tokens"].tolist() for step in steps for batch in step]


def samples_of(dataset):
    return [dataset[i]["tokens"].tolist() for i in range(len(dataset))]


@pytest.mark.parametrize("rank", [0, 1])
def test_a_source_that_is_first_read_after_a_swap_is_refused(rank):
    job = {**JOB, "grid": Grid(tp=2), "rank": rank, "num_workers": 0}
    expected = tokens_of(Loader(**job))
    loader = Loader(**job)
    state = loader.state_dict()
    swap()
    Loader(**job).close()  # Another job rebuilds the cache.
    assert loader.state_dict() == state
    with pytest.raises(Error, match=r"data/a\.bin.*changed"):
        next(loader)
    os.remove("data")
    os.symlink("v1", "data")
    assert tokens_of(loader) == expected


@pytest.mark.parametrize("make", [lambda: Dataset(**JOB), lambda: IndexedDataset("data/a")])
def test_a_copy_refuses_other_data_at_its_first_read(make):
    pickled = pickle.dumps(make())
    swap()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    with pytest.raises(Error, match=r"data/a\.bin.*changed"):
        copy[0]


@pytest.mark.parametrize("make", [lambda: Dataset(**JOB), lambda: IndexedDataset("data/a")])
def test_a_copy_takes_a_new_time_only_with_checksums(make, has_checksums):
    original = make()
    expected = str(original[0])
    os.utime("data/a.bin")
    copy = pickle.loads(pickle.dumps(original))
    if has_checksums:
        assert str(copy[0]) == expected
    else:
        with pytest.raises(Error, match=r"dcp-inspect --add-checksums \S*data/a$"):
            copy[0]


def test_pieces_come_from_the_pinned_index():
    dataset = Dataset(**JOB)
    pieces = dataset.pieces(0)
    os.remove("data")
    assert dataset.pieces(0) == pieces


def test_a_copy_in_another_process_and_folder_finds_every_relative_path():
    Path("blend.txt").write_text("0.9 data/a 0.1 data/b")
    Path("vocab.json").write_text('{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}')
    Path("merges.txt").write_text("#version: 0.2\na b\n")
    tokenizer = {"tokenizer_type": "GPT2BPETokenizer", "vocab_file": "vocab.json", "merge_file": "merges.txt"}
    dataset = Dataset(**{**JOB, "data_path": None}, data_args_path="blend.txt", **tokenizer)
    code = "import pickle, sys; print([x['tokens'].tolist() for x in pickle.load(sys.stdin.buffer)])"
    child = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps(dataset),
        cwd="elsewhere",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert child.stdout.decode().strip() == str(samples_of(dataset))
    assert os.listdir("elsewhere") == []
    Path("blend.txt").write_text("0.5 data/a 0.5 data/b")
    with pytest.raises(Error, match=r"blend\.txt: the list changed"):
        pickle.loads(pickle.dumps(dataset))[0]


def test_a_copy_keeps_the_rules_for_tokens_when_the_manifest_is_gone():
    prefix = preprocess("c", ["abcdefg"] * 99, "--tokenizer-type", "ByteTokenizer", "--append-eod")
    dataset = Dataset(**{**JOB, "data_path": prefix}, eod_mask_loss=True)
    os.remove(f"{prefix}.dcp/manifest.json")
    assert pickle.loads(pickle.dumps(dataset))[0]["loss_mask"].tolist() == dataset[0]["loss_mask"].tolist()


def test_a_second_round_of_validation_is_the_first():
    loader = Loader(**JOB, subset="valid")
    first = tokens_of(loader)
    swap()
    assert tokens_of(loader) == first


@pytest.mark.parametrize("cache", ["cache", None])
@pytest.mark.parametrize("kind", [{}, {"use_varlen_dataset": True, "overflow": "split"}])
def test_a_later_phase_is_built_where_the_job_started(cache, kind):
    job = {**PHASES, **kind, "data_cache_path": cache, "phase_transition_iterations": [8]}
    expected = tokens_of(Loader(**job | {"data_cache_path": "other"}, consumed_samples=32))
    loader = Loader(**job, num_workers=0)
    os.chdir("elsewhere")
    assert len(list(loader)) == 8
    loader.load_state_dict(loader.state_dict())
    assert tokens_of(loader) == expected and os.listdir() == []


@pytest.mark.parametrize("rank", [0, 1])
def test_a_later_phase_refuses_other_data(rank):
    loader = Loader(**{**PHASES, "phase_transition_iterations": [8]}, grid=Grid(tp=2), rank=rank)
    assert len(list(loader)) == 8
    swap()
    with pytest.raises(Error, match=r"data/a.*changed while the job was reading"):
        loader.load_state_dict(loader.state_dict())
        next(loader)


def test_the_working_directory_may_be_renamed(tmp_path):
    shutil.copytree("v1", "job/data")
    os.chdir("job")
    expected = tokens_of(Loader(**JOB))
    loader = Loader(**JOB, num_workers=0)
    os.rename(tmp_path / "job", tmp_path / "renamed")
    assert tokens_of(loader) == expected


def test_a_copy_finds_the_settings_beside_a_linked_tokenizer(tmp_path):
    """The hub's cache keeps each file as a link to a blob."""
    file = TinyTokenizer(tmp_path, pad_token="a").path / "tokenizer.json"
    file.symlink_to(file.rename(tmp_path / "blob"))
    prefix = write_documents("c", [[*b"banana", 1]] * 99)
    dataset = Dataset(**{**JOB, "data_path": prefix}, tokenizer_model=file)
    mask = dataset[0]["loss_mask"].tolist()
    assert 0 in mask and pickle.loads(pickle.dumps(dataset))[0]["loss_mask"].tolist() == mask
