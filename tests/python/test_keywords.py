"""Values as Python programs hold them become the flags that a job script would give."""

from collections import UserList
from pathlib import Path

import numpy as np
import pytest
from dcp_data import Grid, Loader, UsageError
from training_data import random_dataset

JOB = dict(data_path=[1, "a", 3, "b"], split="1", seq_length=8, global_batch_size=4, train_iters=9)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1)
    random_dataset("b", 2)


def first_step(**keywords):
    return [batch["tokens"].tolist() for batch in next(Loader(**(JOB | keywords)))]


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"data_path": [(1, "a"), (3, Path("b"))]}, {}),
        ({"data_path": UserList([1, "a", 3, "b"])}, {}),  # As configuration libraries have lists.
        ({"data_path": [1e-9, "a", 3e-9, "b"]}, {"data_path": ["1e-9", "a", "3e-9", "b"]}),
        ({"seq_length": np.array(8), "seed": np.int64(1234)}, {}),
        ({"split": np.array([8, 2])}, {"split": "8,2"}),
        ({"split": [4e-5, 1e-5]}, {"split": "8,2"}),
        ({"phase_transition_iterations": [3, 5]}, {"phase_transition_iterations": "3,5"}),
        ({"rank": 1, "world_size": 2}, {"rank": 1, "grid": Grid(dp=2)}),
    ],
)
def test_other_spellings_give_the_same_batches(given, plain):
    assert first_step(**given) == first_step(**plain)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"data_path": {"a": 1, "b": 3}}, "data_path takes .* not a dict"),
        ({"data_path": {"a", "b"}}, "not a set"),
        ({"data_path": (name for name in "ab")}, "not a generator"),
        ({"data_path": [[["a"]]]}, "not a list"),
        ({"rank": ""}, "the value is empty"),
        ({"world_size": 2, "grid": Grid(dp=4), "rank": 0}, "cannot make world_size 2"),
        # The loader library finds these, and its messages name flags.
        ({"seq_length": None}, "^seq_length is required$"),
        ({"overflow": "drop"}, "^overflow needs sft=True or use_varlen_dataset=True$"),
    ],
)
def test_values_without_a_sure_meaning_are_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        first_step(**keywords)
