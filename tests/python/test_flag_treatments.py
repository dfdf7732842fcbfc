"""What Python sees of the flags that only Megatron jobs give."""

import dcp_data
from dcp_data import _core
from training_data import random_dataset


def test_each_flag_has_one_treatment():
    assert _core.flag_treatments(["--seed", "--lr", "--mock-data", "--l"]) == {
        "--seed": ("implemented", ""),
        "--lr": ("harmless", ""),
        "--mock-data": ("refused", "dcp reads real datasets only"),
        "--l": ("unknown", ""),
    }


def test_multi_token_prediction_gives_the_last_stage_its_tokens(tmp_path):
    job = {"data_path": random_dataset(tmp_path / "a", 1), "split": "1", "seq_length": 8, "train_iters": 1}

    def last_stage(**more):
        loader = dcp_data.Loader(**job, global_batch_size=1, grid=dcp_data.Grid(pp=2), rank=1, **more)
        return next(iter(next(iter(loader))))

    assert last_stage().get("tokens") is None
    assert last_stage(mtp_num_layers=1)["tokens"].shape == (1, 8)
