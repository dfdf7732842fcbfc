"""PyTorch's workers and Megatron's DataLoader read the data that their dataset was made from."""

import os

import pytest
import torch
from dcp_data import Dataset, Error
from dcp_data.megatron import DataLoader, GPTDataset
from megatron.core.datasets.utils import Split
from training_data import random_dataset

JOB = {
    "data_path": "data/a",
    "data_cache_path": "cache",
    "split": "1",
    "seq_length": 16,
    "global_batch_size": 4,
}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("data/a", 0)
    random_dataset("other/a", 1)


def swap(folder):
    os.rename(folder / "data", folder / "old")
    os.rename(folder / "other", folder / "data")


def test_a_spawned_worker_passes_the_error_to_its_parent(tmp_path):
    dataset = Dataset(**JOB, train_iters=5)
    loader = torch.utils.data.DataLoader(dataset, num_workers=1, multiprocessing_context="spawn")
    swap(tmp_path)
    with pytest.raises(Error, match=r"data/a\.\w+: the file changed"):
        next(iter(loader))


def test_a_forked_worker_survives_a_mapped_file_that_is_cut():
    dataset = Dataset(**JOB, train_iters=5)
    dataset[0]
    os.truncate("data/a.bin", 0)
    loader = torch.utils.data.DataLoader(dataset, num_workers=1, multiprocessing_context="fork")
    with pytest.raises(Error, match=r"data/a\.bin.*cut"):
        next(iter(loader))


def test_every_round_of_megatrons_loader_has_the_datasets_data(tmp_path):
    dataset = GPTDataset(Split.train, JOB | {"sample_counts": [20, 0, 0]})
    os.chdir("other")
    loader = DataLoader(dataset, 0, 4, 0, 1)
    for _ in range(2):
        assert next(iter(loader))["tokens"][0].tolist() == dataset[0]["tokens"].tolist()
    swap(tmp_path)
    with pytest.raises(Error, match=r"data/a\.\w+: the file changed"):
        next(iter(loader))
