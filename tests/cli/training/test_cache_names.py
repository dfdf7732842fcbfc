"""One cache under the names of every Megatron release. tests/peers checks the names themselves."""

import os
import shutil
from pathlib import Path

import pytest
from commands import run
from faults import calls_of, faults
from training_data import NULL_TOKENIZER, contents, prepare, random_dataset, rows, snapshot

JOB = "--data-path 2 a 1 b --split 9,1,0 --seq-length 8 --global-batch-size 8 --train-iters 40 --eval-iters 2"
FLAGS = [*JOB.split(), *NULL_TOKENIZER, "--data-cache-path", "cache"]
ENTRIES = 6  # Two datasets and a blend, in two splits.
VERSIONS = ["0.19", "0.20", "0.21", "0.21.0", "main"]


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 0)
    random_dataset("b", 1)


def for_one_release(version, folder=None):
    folder = folder or f"only-{version}"
    prepare(*FLAGS, "--megatron-version", version, "--data-cache-path", folder)
    return contents(folder)


def for_both_namings():
    for folder in Path().glob("only-*"):
        shutil.rmtree(folder)
    return for_one_release("0.19") | for_one_release("0.21")


def stored_arrays(folder):
    return {path.stat().st_ino: path.stat().st_size for path in Path(folder).glob("*.npy")}


def test_one_cache_has_every_releases_names_and_the_arrays_once():
    report = prepare(*FLAGS)
    assert (report["built"], report["linked"], report["warnings"]) == (ENTRIES, 0, [])
    assert contents("cache") == for_both_namings()
    assert len(contents("cache")) == 2 * len(contents("only-0.19"))
    assert sorted(stored_arrays("cache").values()) == sorted(stored_arrays("only-0.19").values())
    before = snapshot("cache")
    for version in VERSIONS:
        assert prepare(*FLAGS, "--megatron-version", version, "--check")["ready"]
    assert prepare(*FLAGS)["reused"] == ENTRIES
    assert snapshot("cache") == before


def test_without_hard_links_the_arrays_are_copied():
    prepare(*FLAGS, env=faults(no_links=1))
    assert contents("cache") == for_both_namings()
    assert len(stored_arrays("cache")) == 2 * len(stored_arrays("only-0.19"))
    assert "pread" not in [c.name for c in calls_of("dcp-prepare-cache", *FLAGS) if c.path.endswith(".npy")]


def test_a_loader_that_builds_writes_every_name_too():
    rows(*FLAGS), rows(*FLAGS, "--from", "valid")
    assert contents("cache") == for_both_namings()


@pytest.mark.parametrize("first, then", [("0.19", None), ("main", None), ("0.19", "0.20"), ("0.21", "0.19")])
def test_the_other_names_are_added_without_building(first, then):
    for_one_release(first, "cache")
    before, arrays = snapshot("cache"), stored_arrays("cache")
    report = prepare(*FLAGS, *(["--megatron-version", then] if then else []))
    assert (report["built"], report["reused"], report["linked"]) == (0, ENTRIES, ENTRIES)
    assert before.items() <= snapshot("cache").items() and stored_arrays("cache") == arrays
    assert contents("cache") == for_both_namings()


@pytest.mark.parametrize("prepared, reading", [("0.19", "0.21"), ("main", "0.19")])
@pytest.mark.parametrize("kind", [[], ["--use-varlen-dataset", "--overflow", "split"]])
def test_a_loader_reads_a_cache_under_either_names(prepared, reading, kind):
    prepare(*FLAGS, *kind, "--megatron-version", prepared)
    before = snapshot("cache")
    read = rows(*FLAGS, *kind, "--megatron-version", reading, "--dataloader-fast-cache-load")
    assert read == rows(*FLAGS, *kind, "--data-cache-path", "other")
    assert snapshot("cache") == before


def test_samples_that_megatron_cannot_read_get_one_name():
    flags = [*FLAGS, "--use-varlen-dataset", "--overflow", "split"]
    prepare(*flags, "--megatron-version", "main")
    before = snapshot("cache")
    assert prepare(*flags)["reused"] == ENTRIES and snapshot("cache") == before


def test_a_check_tells_names_that_were_never_made_from_names_that_are_lost():
    for_one_release("0.19", "cache")
    report = prepare(*FLAGS, "--check")
    assert report["ready"] and "under the names of Megatron 0.20 and later" in report["warnings"][0]
    assert not prepare(*FLAGS, "--check", "--megatron-version", "0.21", status=1)["ready"]
    old = set(os.listdir("cache"))
    prepare(*FLAGS)
    next(path for path in Path("cache").glob("*.npy") if path.name not in old).unlink()
    (problem,) = prepare(*FLAGS, "--check", status=1)["problems"]
    assert "0.20 and later" in problem and "missing" in problem
    report = prepare(*FLAGS)
    assert (report["built"], report["linked"]) == (0, 1)
    assert contents("cache") == for_both_namings()


@pytest.mark.parametrize("links", [{}, {"no_links": 1}])
@pytest.mark.parametrize("command", [["dcp-prepare-cache"], ["dcp-batches", "--megatron-version", "0.21"]])
def test_new_data_leaves_no_stale_indices_under_any_name(command, links):
    flags = ["--split", 1]
    prepare(*FLAGS, *flags, env=faults(**links))
    random_dataset("b", 2)
    run(*command, *FLAGS, *flags, env=faults(**links))
    prepare(*FLAGS, *flags, "--data-cache-path", "fresh")
    assert contents("cache") == contents("fresh")


def test_a_stale_entry_is_never_linked_to():
    for_one_release("0.19", "cache")
    random_dataset("b", 2)
    assert prepare(*FLAGS, "--megatron-version", "0.21")["built"] == 2
    assert for_one_release("0.21").items() <= contents("cache").items()


@pytest.mark.parametrize("version", ["0.2", "0.22", "19", "dev"])
def test_an_unknown_release_is_refused(version):
    refusal = run("dcp-prepare-cache", *FLAGS, "--megatron-version", version, status=2).stderr
    assert f"--megatron-version {version} is not known" in refusal


@pytest.mark.parametrize("version", ["0.19", "0.21"])
def test_stale_files_under_other_names_do_not_hide_a_right_cache(version):
    prepare(*FLAGS)
    random_dataset("a", 2, documents=150)
    prepare(*FLAGS, "--megatron-version", version)
    assert rows(*FLAGS, "--dataloader-fast-cache-load") == rows(*FLAGS, "--data-cache-path", "other")
