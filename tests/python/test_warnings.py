"""The one list of warnings, duplicate ranks, and what reaches Python's log."""

import os
import re

import pytest
from commands import run
from dcp_data import Dataset, Error, Grid, Loader, UsageError, preprocess
from training_data import EOD, VOCAB_SIZE, prepare, write_documents

JOB = {"split": "1", "seq_length": 8, "global_batch_size": 2, "train_iters": 6}
JOB |= {"tokenizer_type": "NullTokenizer", "vocab_size": VOCAB_SIZE}


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("SLURM_", "OMPI_", "PMI_")) or name in ("RANK", "LOCAL_RANK", "WORLD_SIZE"):
            monkeypatch.delenv(name)
    for name, last in {"a": EOD, "b": EOD, "other": 900}.items():
        write_documents(name, [[1, 2, 3 + i, last] for i in range(40)])


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"data_path": [1, "a", 1, "b"]}, None),
        ({"data_path": [1, "a", 1, "other"]}, "different EODs"),
        ({"data_path": ["a", "b"], "train_iters": 1000}, "ends after 38 of the 2000 samples"),
        ({"data_path": ["a"], "phase_transition_iterations": 3, "consumed_samples": 6}, "its own seed"),
        (
            {"data_path": ["a"], "use_varlen_dataset": True, "seq_length": 2, "overflow": "truncate"},
            "a (train)",
        ),
    ],
)
def test_the_commands_and_python_give_the_same_list(caplog, keywords, expected):
    keywords = JOB | keywords
    flags = []
    for name, value in keywords.items():
        flags.append("--" + name.replace("_", "-"))
        flags += value if isinstance(value, list) else [] if value is True else [value]
    warnings = prepare(*flags)["warnings"]
    assert [expected in warning for warning in warnings] == ([] if expected is None else [True])
    printed = run("dcp-batches", *flags, "--data-parallel-size", 2, "--rank", 1).stderr
    assert printed.splitlines() == [f"dcp-batches: warning: {warning}" for warning in warnings]
    with_keywords = [re.sub(r"--([\w-]+)", lambda flag: flag[1].replace("-", "_"), text) for text in warnings]
    for kind in (Loader, Dataset):
        caplog.clear()
        kind(**keywords)
        assert caplog.messages == with_keywords


def test_a_resumed_phase_is_warned_of_only_with_the_old_seed(caplog):
    job = JOB | {"data_path": "a", "phase_transition_iterations": 3}
    first = Loader(**job)
    assert len(list(first)) == 3
    Loader(**job, seed=7).load_state_dict(first.state_dict())
    assert caplog.messages == []
    Loader(**job).load_state_dict(first.state_dict())
    assert len(caplog.messages) == 1 and "its own seed" in caplog.text


@pytest.mark.parametrize(
    "variables",
    [
        "SLURM_PROCID=0 SLURM_NTASKS=2",
        "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2",
        "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2",
        "PMI_RANK=1 PMI_SIZE=2",
        "WORLD_SIZE=2 LOCAL_RANK=1",
        "RANK=0 WORLD_SIZE=2 SLURM_PROCID=1 SLURM_NTASKS=2",
    ],
)
def test_processes_that_would_all_be_rank_0_are_refused(monkeypatch, variables):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    for grid in (None, Grid(dp=2)):
        with pytest.raises(UsageError, match="several processes would read the samples of rank 0"):
            Loader(data_path="a", grid=grid, **JOB)
    assert Loader(data_path="a", rank=1, grid=Grid(dp=2), **JOB).rank == 1


@pytest.mark.parametrize(
    ("variables", "rank", "count"),
    [
        ("SLURM_PROCID=0 SLURM_NTASKS=1", 0, 1),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_NODELIST=n1", 0, 1),  # The batch script itself.
        ("SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_COUNT=2", 0, 1),
        ("RANK=1 WORLD_SIZE=2 SLURM_PROCID=1 SLURM_NTASKS=2", 1, 2),
        ("RANK=0 WORLD_SIZE=2 SLURM_PROCID=1 SLURM_NTASKS=2 TORCHELASTIC_RUN_ID=job", 0, 2),
    ],
)
def test_other_launches_keep_their_rank(monkeypatch, variables, rank, count):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    loader = Loader(data_path="a", **JOB)
    assert (loader.rank, loader.grid.world_size) == (rank, count)


def test_escapes_reach_neither_the_log_nor_a_traceback(caplog):
    name, shown = "\x1b[2J\x9b", r"\x1b[2J\x9b"
    with pytest.raises(Error) as raised:
        Loader(data_path=name, **JOB)
    write_documents(name, [[1, 2, 900]] * 40)
    Loader(data_path=[1, "a", 1, name], **JOB)
    os.mkdir("in")
    for file in (f"in/{name}.txt", "in/a.jsonl"):
        open(file, "w").close()
    preprocess("in", output_prefix="out", tokenizer_type="ByteTokenizer")
    texts = [str(raised.value), *caplog.messages]
    assert all(text.isprintable() for text in texts) and sum(shown in text for text in texts) == 3
