"""What commit 3dbddee stored opens whole; see tests/fixtures/3dbddee."""

import json
import os
import shutil
from pathlib import Path

import pytest
from checksums import check_checksums, flip_bit
from commands import run
from corpora import EOD, check_dataset, expected_pair, read_origins, read_pair
from dcp_data import Error, IndexedDataset, Loader
from old_release import FIXTURES, TEXTS, TRAINING_JOBS, preprocess_command, values_of

ALL_TEXTS = TEXTS["a"] + TEXTS["b"]
DATASETS = [f"data/{name}" for name in ("a_text_document", "b_text_document", "all", "c_messages_document")]
MASK = "data/c_messages_document_loss_mask"


@pytest.fixture(autouse=True)
def copy_with_new_times(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "files", copy_function=shutil.copy))


def inspect(*arguments):
    return json.loads(run("dcp-inspect", *arguments, "--json").stdout)


def test_datasets_verify_and_their_manifests_count():
    for prefix in [*DATASETS, MASK]:
        found = inspect(prefix, "--verify")
        assert found["checksums_verified"] and not found["block_checksums"]
        assert inspect(prefix)["notes"] == []
    assert inspect("data/all")["eod_id"] == EOD
    assert inspect("data/all", "--document", 31)["text"] == TEXTS["b"][1] + "<|endoftext|>"
    assert read_pair("data/all") == expected_pair(ALL_TEXTS)


def test_datasets_merge_and_an_old_merge_is_recognised():
    run("dcp-merge", "--input", *DATASETS[:2], "--output-prefix", "new")
    check_dataset("new", ALL_TEXTS)
    assert "doubled" in run("dcp-merge", "--input", *DATASETS[1:3], "--output-prefix", "x", status=1).stderr


def test_added_checksums_catch_damage():
    run("dcp-inspect", "--add-checksums", *DATASETS)
    for prefix in [*DATASETS, MASK]:
        check_checksums(prefix)
    flip_bit("data/all.bin", 4167)
    dataset = IndexedDataset("data/all")
    assert bytes(dataset[0][:-1].tolist()).decode() == TEXTS["a"][0]
    with pytest.raises(Error, match=r"data/all\.bin: .* offset 4096 "):
        dataset[-1]


@pytest.mark.parametrize("add_checksums", [False, True])
@pytest.mark.parametrize("name", TRAINING_JOBS)
def test_the_cache_is_reused_and_the_state_resumes(name, add_checksums):
    def arrays():
        return {path: path.stat().st_ctime_ns for path in Path("cache").glob("*.npy")}

    if add_checksums:
        run("dcp-inspect", "--add-checksums", *DATASETS)
    before = arrays()
    saved = json.loads(Path(f"{name}-state.json").read_text())
    # With this option, a record that cannot be read is an error, and nothing may be built.
    with Loader(**TRAINING_JOBS[name], framework="numpy", dataloader_fast_cache_load=True) as loader:
        loader.load_state_dict(saved["state"])
        assert values_of(loader) == saved["rest"] != []
    assert arrays() == before


def test_a_stopped_job_goes_on_from_its_checkpoint():
    command = preprocess_command("stopped")
    done = Path("a.jsonl")
    # The checkpoint covers this file, so a run that reads it again gets other tokens.
    done.write_bytes(done.read_bytes().replace(b"tide", b"XXXX"))
    os.utime(done, (10**9, 10**9))
    assert b"XXXX" in done.read_bytes()
    run(*command)
    check_dataset("stopped/ab_text_document", ALL_TEXTS)
    # That release recorded no origins, so only the documents after its checkpoint have them.
    rest = [("/proc/self/cwd/b.jsonl", line) for line in range(1, len(TEXTS["b"]) + 1)]
    assert read_origins("stopped/ab_text_document") == [None] * len(TEXTS["a"]) + rest


@pytest.mark.parametrize("moved", [[], ["manifest"], ["manifest", "tokens"]])
def test_a_killed_job_is_published_with_checksums_once_its_lease_expires(moved):
    command = preprocess_command("killed")
    assert "process 4321 on old-host" in run(*command, status=1).stderr
    (lease,) = Path("killed").glob("*/lease/*")
    os.utime(lease, (0, 0))
    (draft,) = Path("killed").glob("*/work/*/part-0/draft-0")
    inode = (draft / "tokens").stat().st_ino
    for name in moved:  # As if the kill had come a little later.
        ending = {"manifest": "dcp/manifest.json", "tokens": "bin"}[name]
        (draft / name).rename(f"killed/ab_text_document.{ending}")
    run(*command)
    check_dataset("killed/ab_text_document", ALL_TEXTS)
    assert Path("killed/ab_text_document.bin").stat().st_ino == inode


def test_a_sealed_draft_that_was_damaged_gets_no_checksums():
    shutil.rmtree("killed/ab_text_document.dcp/lease")
    flip_bit(next(Path("killed").glob("**/tokens")), 9)
    assert "damaged" in run(*preprocess_command("killed"), status=1).stderr
    assert not Path("killed/ab_text_document.idx").exists()
