"""Loader, Dataset and Grid without torch. dcp-batches is the reference, as others hold it to Megatron."""

import itertools
import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from dcp_data import Dataset, Error, Grid, IndexedDataset, Loader, UsageError
from training_data import EOD, NULL_TOKENIZER, VOCAB_SIZE, batches, random_dataset

FIELDS = ("tokens", "labels", "loss_mask", "position_ids")
JOB = {
    "data_path": [0.7, "a", 0.3, "b"],
    "data_cache_path": "cache",
    "split": [80, 10, 10],
    "seq_length": 16,
    "global_batch_size": 8,
    "train_iters": 12,
    "eval_iters": 3,
    "tokenizer_type": "NullTokenizer",
    "vocab_size": VOCAB_SIZE,
}
FLAGS = ["--data-path", 0.7, "a", 0.3, "b", "--data-cache-path", "cache", "--split", "80,10,10"]
FLAGS += ["--seq-length", 16, *NULL_TOKENIZER]
FLAGS += ["--global-batch-size", 8, "--train-iters", 12, "--eval-iters", 3]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 0)
    random_dataset("b", 1)


def rows_of(steps):
    return [row for step in steps for batch in step for row in batch["tokens"].tolist()]


@pytest.mark.parametrize("subset", ["train", "valid", "test"])
def test_batches_are_the_commands_and_stay_valid(subset):
    grid = Grid(tp=2, cp=2, dp=2)
    with Loader(
        **JOB,
        subset=subset,
        grid=grid,
        rank=6,
        micro_batch_size=2,
        reset_position_ids=True,
        mmap_bin_files=False,
    ) as loader:
        count, steps = len(loader), list(loader)
    flags = [f"--{axis}-parallel-size=2" for axis in ("tensor-model", "context", "data")]
    flags += [
        "--rank",
        6,
        "--micro-batch-size",
        2,
        "--reset-position-ids",
        "--from",
        subset,
        "--steps",
        count,
    ]
    expected = batches(*FLAGS, *flags)
    assert [step.number for step in steps] == list(range(12 if subset == "train" else 3))
    assert [{key: value.tolist() for key, value in batch.items()} for step in steps for batch in step] == [
        {key: line[key] for key in FIELDS} for line in expected
    ]
    assert not steps[0][0]["tokens"].flags.owndata
    with pytest.raises(UsageError, match="closed"):
        next(loader)


def test_only_evaluation_starts_again_after_its_end():
    train, valid = Loader(**JOB), Loader(**JOB, subset="valid")
    first = rows_of(itertools.islice(valid, 1)) + rows_of(valid)
    assert rows_of(valid) == rows_of([valid.batches()]) == first and len(first) == 24
    assert (len(list(train)), len(list(train))) == (12, 0)


def test_pipeline_stages_get_their_own_fields():
    fields = [set(next(Loader(**JOB, grid=Grid(pp=3), rank=rank))[0]) for rank in range(3)]
    assert fields == [{"tokens", "position_ids"}, set(), {"labels", "loss_mask"}]


def test_a_state_resumes_on_another_grid_or_says_what_changed():
    saved = Loader(**JOB, grid=Grid(dp=4), rank=3, micro_batch_size=2)
    list(itertools.islice(saved, 5))
    state = json.loads(json.dumps(saved.state_dict()))
    resumed = Loader(**JOB, num_workers=0)
    resumed.load_state_dict(state)
    assert (len(resumed), resumed.consumed_samples, resumed.state_dict()) == (7, 40, state)
    assert rows_of(resumed) == rows_of(Loader(**JOB))[40:] == rows_of(Loader(**JOB, consumed_samples=40))
    with pytest.raises(Error, match="seed was 1234 and is now 1"):
        Loader(**JOB, seed=1).load_state_dict(state)


def test_a_dataset_gives_the_loaders_samples_and_their_sources():
    dataset = pickle.loads(pickle.dumps(Dataset(**JOB, grid=Grid(cp=2))))
    assert [dataset[i]["tokens"].tolist() for i in range(96)] == rows_of(Loader(**JOB))
    assert len(list(dataset)) == len(dataset) >= 96
    pieces = dataset.pieces(-1)
    assert sum((piece.ids for piece in pieces), [])[1:] == dataset[-1]["labels"].tolist()
    for source, document, first, ids in pieces:
        assert IndexedDataset(source).document(document)[first : first + len(ids)].tolist() == ids


@pytest.mark.parametrize("reset_positions", [False, True])
@pytest.mark.parametrize("grid", [Grid(), Grid(cp=2), Grid.from_axes(sp=2)], ids=repr)
def test_the_dense_mask_hides_the_future_and_other_documents(grid, reset_positions):
    job = JOB | {"micro_batch_size": 2, "reset_position_ids": reset_positions}
    place = {"grid": grid, "rank": grid.world_size - 1}
    mine = np.r_[tuple(grid.slices_of(place["rank"], 16))]
    future = np.triu(np.ones((16, 16), bool), 1)
    causal = Loader(**job, **place, create_attention_mask=True).batches()
    reset = Loader(**job, **place, reset_attention_mask=True).batches()
    for whole, plain, batch in zip(Loader(**job).batches(), causal, reset, strict=True):
        document = np.cumsum(whole["tokens"] == EOD, axis=1) - (whole["tokens"] == EOD)
        expected = future | (document[:, :, None] != document[:, None, :])
        assert np.array_equal(batch["attention_mask"], expected[:, None, mine])
        assert np.array_equal(plain["attention_mask"], [[future[mine]]] * 2)
        assert np.array_equal(batch["position_ids"], whole["position_ids"][:, mine])


def test_packed_steps_carry_their_offsets_and_totals():
    job = JOB | {"seq_length": 64, "use_varlen_dataset": True, "sequence_packing_scheduler": "dp_balanced"}
    steps = [next(Loader(**job, grid=Grid(cp=2), rank=rank)) for rank in range(2)]
    supervised = sum(batch["loss_mask"].sum() for step in steps for batch in step)
    assert steps[0].totals == steps[1].totals and steps[0].totals.supervised_tokens == supervised
    assert steps[0].totals.length_sum == sum(batch["cu_seqlens"][-1] for batch in steps[0])
    for batch in steps[1]:
        assert (batch["local_cp_size"], batch["local_cp_rank"]) == (2, 1)
        assert batch["padding_mask"].shape == (1, batch["cu_seqlens_padded"][-1] // 2)
        assert batch["max_seqlen"] == np.diff(batch["cu_seqlens_padded"]).max()


def test_torchruns_variables_give_the_rank_and_the_grid(monkeypatch):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert rows_of(Loader(**JOB)) == rows_of(Loader(**JOB, data_parallel_size=4, rank=3))
    assert Loader(**JOB, grid=Grid(tp=2, dp=2)).rank == 3
    with pytest.raises(UsageError, match="grid has 8 ranks, but the job has 4"):
        Loader(**JOB, data_parallel_size=8)


def test_a_torchtitan_file_gives_the_grid_and_the_sizes(tmp_path, monkeypatch):
    toml = tmp_path / "job.toml"
    toml.write_text(
        "[parallelism]\ncontext_parallel_degree = 2\n[training]\nlocal_batch_size = 3\nseq_len = 8\n"
    )
    monkeypatch.setenv("WORLD_SIZE", "4")
    loader = Loader(data_path="a", train_iters=1, train_config=toml)
    assert loader.grid == Grid.from_train_config(toml, 4) == Grid.torchtitan(dp_shard=2, cp=2)
    assert next(loader)[0]["tokens"].shape == (3, 4)


def test_logs_and_stats(caplog):
    caplog.set_level(logging.DEBUG, "dcp_data")
    Loader(**JOB, grid=Grid(dp=2), rank=1)
    assert not caplog.records
    loader = Loader(**JOB)
    assert ("dcp_data", logging.INFO) in [(record.name, record.levelno) for record in caplog.records]
    list(itertools.islice(loader, 5))
    stats = loader.stats()
    assert (stats["steps"], stats["tokens"], stats["samples_per_source"]) == (5, 640, {"a": 28, "b": 12})


def test_a_failed_read_raises_and_loses_no_sample():
    expected = rows_of(Loader(**JOB))
    loader = Loader(**JOB, grid=Grid(tp=2), rank=1, num_workers=0)
    os.rename("b.bin", "away")
    rows, source = [], loader.batches()
    with pytest.raises(Error, match=r"b\.bin"):
        rows.extend(row for batch in source for row in batch["tokens"].tolist())
    os.rename("away", "b.bin")
    assert rows + rows_of([source]) == expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_a_dataset_but_not_a_loader():
    loader, dataset = Loader(**JOB), Dataset(**JOB)
    first = rows_of([next(loader)])
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            with pytest.raises(Error, match="fork"):
                next(loader)
            loader.close()
            assert dataset[0]["tokens"].tolist() == first[0]
            assert rows_of(Loader(**JOB, seed=5))
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert len(list(loader)) == 11
    with pytest.raises(TypeError, match="state_dict"):
        pickle.dumps(loader)


def test_importing_needs_no_torch_and_leaves_quietly():
    script = f"""
        import sys, dcp_data
        loader = dcp_data.Loader(**{JOB}, framework="numpy")
        kept = next(loader)
        assert "torch" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"seq_len": 8}, TypeError, "did you mean seq_length"),
        ({"seed": 1.5}, UsageError, "whole number"),
        ({"subset": "dev"}, UsageError, "train, valid or test"),
        ({"framework": "jax"}, UsageError, "torch or numpy"),
        ({"fim_data": True}, UsageError, "not supported"),
        ({"grid": Grid(dp=2), "data_parallel_size": 2}, UsageError, "either grid or"),
        ({"grid": Grid(dp=3), "rank": 0}, UsageError, "8 .* 3"),
        ({"grid": Grid(dp=2), "rank": 2}, UsageError, "rank 2"),
        ({"data_path": "missing"}, Error, "missing"),
    ],
)
def test_wrong_keywords_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        Loader(**(JOB | keywords))


@pytest.mark.parametrize(
    ("grid", "data_ranks"),
    [
        (Grid(dp=2, cp=2, tp=2), "00001111"),
        (Grid(tp=2, dp=2, pp=2, ep=2), "00110011"),
        (Grid(tp=2, dp=2, pp=2, use_tp_pp_dp_mapping=True), "00001111"),
        (Grid.torchtitan(tp=2, dp_shard=2, dp_replicate=2), "00112233"),
        (Grid.from_axes(sp=4, dp=2), "01010101"),
        (Grid.paddle(mp=2, sharding=2, dp=2), "00112233"),
        (Grid.paddle(mp=2, sharding=2, dp=2, hybrid_4d=True), "01012323"),
    ],
    ids=repr,
)
def test_each_constructor_orders_its_axes(grid, data_ranks):
    assert "".join(str(grid.place_of(rank).dp) for rank in range(grid.world_size)) == data_ranks
    assert len({grid, pickle.loads(pickle.dumps(grid)), eval(repr(grid)), Grid()}) == 2
