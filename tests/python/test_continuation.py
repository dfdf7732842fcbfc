"""Changing and steering a run from Python and the commands. tests/loader proves the rule itself."""

import json
import pickle
from pathlib import Path

import pytest
from commands import run
from dcp_data import Dataset, Error, Loader, UsageError
from training_data import batches, prepare, write_documents

OLD = {"data_path": [1, "a", 1, "b"], "seq_length": 16, "global_batch_size": 4, "train_iters": 40}
NEW = {"data_path": [3, "c", 1, "b", 2, "a"], "seq_length": 24, "global_batch_size": 2, "train_iters": 60}
COMMON = {"split": "1", "data_cache_path": "cache"}


@pytest.fixture(autouse=True)
def numbered_datasets(tmp_path, monkeypatch):
    """Each token has an id of its own, and each document has 20. The old job reads b for several epochs."""
    monkeypatch.chdir(tmp_path)
    for name, first, documents in [("a", 0, 100), ("b", 10_000, 20), ("c", 20_000, 100)]:
        write_documents(name, [range(first + 20 * d, first + 20 * d + 20) for d in range(documents)])


def flags(job):
    return [
        word
        for name, value in (COMMON | job).items()
        for word in [f"--{name.replace('_', '-')}", *(value if isinstance(value, list) else [value])]
    ]


def read(loader, steps, key="tokens"):
    return [batch[key].tolist() for _ in range(steps) for batch in next(loader)]


def state_after(steps):
    loader = Loader(**COMMON, **OLD)
    read(loader, steps)
    return loader.state_dict()


def test_python_and_the_commands_agree_on_a_change():
    state = state_after(10)
    prepare(*flags(OLD), "--consumed-samples", 40, "--write-state", "state.json")
    assert json.loads(Path("state.json").read_text()) == state

    planned = prepare(*flags(NEW), "--continue-from", "state.json", "--dry-run")["progress"]
    assert (planned["step"], planned["changed_at_step"]) == (10, 10)
    assert [source["tokens_seen"] for source in planned["sources"]] == [0, 320, 320]
    table = run("dcp-prepare-cache", *flags(NEW), "--continue-from", "state.json").stdout
    assert "at step 10 (sample 40): the run changes here" in table

    loader = Loader(**COMMON, **NEW, continue_from=state, dataloader_fast_cache_load=True)
    assert (len(loader), loader.stats()["progress"]) == (50, planned)
    rows = read(loader, 5)
    printed = batches(*flags(NEW), "--continue-from", "state.json", "--step", 12, "--steps", 3)
    assert [batch["tokens"] for batch in printed] == rows[4:]
    assert read(Loader(**COMMON, **NEW, continue_from=Path("state.json")), 5) == rows
    copy = pickle.loads(pickle.dumps(Dataset(**COMMON, **NEW, continue_from=state)))
    assert [copy[0]["tokens"].tolist()] == rows[0]
    earlier = run("dcp-batches", *flags(NEW), "--continue-from", "state.json", "--step", 9, status=2)
    assert "before step 10, where the run was changed" in earlier.stderr
    run("dcp-batches", *flags(NEW), "--continue-from", "state.json", "--step", 0, status=2)


def test_a_refusal_points_to_continue_from():
    state = state_after(10)
    with pytest.raises(Error, match="continue_from"):
        Loader(**COMMON, **NEW).load_state_dict(state)
    loader = Loader(**COMMON, **NEW, continue_from=state)
    first = read(loader, 2)
    loader.load_state_dict(state)  # A framework may load the very state that the loader was made from.
    assert read(loader, 2) == first
    with pytest.raises(UsageError, match="a Loader is not a Loader's state_dict"):
        Loader(**COMMON, **NEW, continue_from=loader)


def test_the_state_at_the_end_of_a_phase_says_what_that_phase_read():
    phases = OLD | {"phase_transition_iterations": 10}
    prepare(*flags(phases), "--consumed-samples", 40, "--write-state", "state.json")
    report = prepare(*flags(phases), "--continue-from", "state.json")
    assert [source["tokens_seen"] for source in report["progress"]["sources"]] == [320, 320]
    assert not any("phase" in warning for warning in report["warnings"])

    ended = json.loads(Path("state.json").read_text())
    loader = Loader(**COMMON, **phases, consumed_samples=40)
    with pytest.raises(UsageError, match="does not say what the phase before has read"):
        Loader(**COMMON, **phases, continue_from=loader.state_dict())
    loader.load_state_dict(ended)
    assert loader.state_dict() == ended


def test_a_run_that_reads_epoch_by_epoch_goes_on_into_its_next_phase():
    job = COMMON | OLD | {"epoch_by_epoch": True}
    whole = read(Loader(**job), 40)
    loader = Loader(**job, phase_transition_iterations=10)
    first = read(loader, 10)
    loader.load_state_dict(loader.state_dict())
    assert first + read(loader, 30) == whole


def test_steps_are_skipped_and_documents_masked():
    loader = Loader(**COMMON, **OLD, skip_steps=[1, "3-36", range(38, 50)])
    assert [step.number for step in loader] == [0, 2, 37]
    assert [batch["step"] for batch in batches(*flags(OLD), "--skip-steps", "0-6")] == [7] * 4

    documents = [{"dataset": "b", "document": 3, "line": 4}]
    Path("masked.jsonl").write_text(json.dumps(documents[0]) + "\n\n")
    for given in (documents, "masked.jsonl"):
        loader = Loader(**COMMON, **OLD, mask_documents=given)
        masked = {
            int(label) for batch in loader.batches() for label in batch["labels"][batch["loss_mask"] == 0]
        }
        assert masked == set(range(10_060, 10_080))
    Path("masked.jsonl").write_text('{"dataset": "b", "document": 3}\n{"dataset": "b"}\n')
    refused = run("dcp-batches", *flags(OLD), "--mask-documents", "masked.jsonl", status=2)
    assert "masked.jsonl:2: expected a JSON object" in refused.stderr
