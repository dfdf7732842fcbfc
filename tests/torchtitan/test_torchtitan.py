"""dcp_data.torchtitan under the real torchtitan, and preprocess() over Hugging Face datasets."""

import itertools
from dataclasses import replace

import datasets
import dcp_data
import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as checkpoint
from dcp_data.torchtitan import DataLoader
from torchtitan.components.data.types import TokenizedTrainingMicrobatch
from training_data import EOD, VOCAB_SIZE, random_dataset

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def flags(tmp_path):
    return {
        "data_path": random_dataset(tmp_path / "d", 0),
        "split": "80,20",
        "train_samples": 48,
        "tokenizer_type": "NullTokenizer",
        "vocab_size": VOCAB_SIZE,
        "reset_position_ids": True,
        "eod_mask_loss": True,
    }


def build(config, rank=0, ranks=1, tokens=32):
    """As torchtitan's trainer does."""
    return config.build(
        dp_world_size=ranks,
        dp_rank=rank,
        tokenizer=None,
        max_context_length=16,
        num_tokens_per_microbatch=tokens,
    )


def test_microbatches_are_the_samples_end_to_end(flags):
    samples = dcp_data.Dataset(**flags, seq_length=16, micro_batch_size=1)
    batches = list(build(DataLoader.Config(flags=flags), rank=1, ranks=2))
    assert len(batches) == 12
    for number, batch in enumerate(batches):
        rows = [samples[4 * number + 2 + i] for i in range(2)]
        tokens, labels, positions = (
            torch.cat([row[key] for row in rows]) for key in ("tokens", "labels", "position_ids")
        )
        assert isinstance(batch, TokenizedTrainingMicrobatch)
        expected = {
            "input": tokens,
            "labels": labels.masked_fill(tokens == EOD, -100),
            "positions": positions,
            "padding_mask": torch.zeros(32, dtype=torch.bool),
        }
        torch.testing.assert_close(batch.to_input_dict("cpu"), expected)
        assert batch.loss_token_counts == (tokens != EOD).sum()


def test_a_checkpoint_of_two_ranks_goes_on_at_one(flags, tmp_path):
    config = DataLoader.Config(flags=flags)
    saved = build(config, rank=1, ranks=2)
    list(itertools.islice(saved, 3))
    checkpoint.save({"dataloader": saved}, checkpoint_id=tmp_path / "checkpoint")
    resumed = build(config, tokens=16)
    checkpoint.load({"dataloader": resumed}, checkpoint_id=tmp_path / "checkpoint")
    whole = torch.cat([batch.input for batch in build(config)])
    assert torch.cat([batch.input for batch in resumed]).equal(whole[12 * 16 :])
    resumed.close()


def test_the_validator_can_repeat_a_split(flags):
    config = DataLoader.Config(flags=flags | {"subset": "valid", "eval_iters": 3}, num_mtp_layers=1)
    once = [batch.input for batch in build(config)]
    repeated = list(itertools.islice(build(replace(config, repeat=True)), 6))
    torch.testing.assert_close([batch.input for batch in repeated], once + once)
    assert repeated[0].loss_token_counts.shape == (2,)


def test_sizes_that_do_not_fit_are_refused(flags):
    with pytest.raises(dcp_data.UsageError, match="40 tokens.* 16"):
        build(DataLoader.Config(flags=flags), tokens=40)
    with pytest.raises(dcp_data.Error, match="max_num_documents is 2"):
        list(build(DataLoader.Config(flags=flags, max_num_documents=2)))


@pytest.mark.parametrize("streamed", [False, True])
def test_a_hugging_face_dataset_is_read_as_it_iterates(tmp_path, streamed):
    source = datasets.Dataset.from_dict({"text": [f"row {i}" for i in range(3000)]}).shuffle(seed=0)
    source = (source.to_iterable_dataset() if streamed else source).filter(lambda row: "7" not in row["text"])
    source = source.map(lambda row: {"text": row["text"].upper()})
    summary = dcp_data.preprocess(source, output_prefix=tmp_path / "a", tokenizer_type="ByteTokenizer")
    written = dcp_data.IndexedDataset(summary["datasets"][0]["prefix"])
    assert [bytes(ids.astype(np.uint8)).decode() for ids in written] == [row["text"] for row in source]
    with pytest.raises(dcp_data.UsageError, match="one split.*train"):
        dcp_data.preprocess(datasets.DatasetDict(train=source))


def test_a_changed_run_goes_on_from_a_checkpoint_of_any_version(flags, tmp_path):
    saved = build(DataLoader.Config(flags=flags))
    list(itertools.islice(saved, 3))
    state = saved.state_dict()
    checkpoint.save({"dataloader": saved}, checkpoint_id=tmp_path / "new")
    longer = flags | {"train_samples": 4000}
    continued = build(DataLoader.Config(flags=longer, continue_data=True), tokens=16)
    checkpoint.load({"dataloader": continued}, checkpoint_id=tmp_path / "new")
    # The old run was within its first epoch, so that epoch simply goes on.
    rest = torch.cat([batch.input for batch in saved])
    assert torch.cat([batch.input for batch in itertools.islice(continued, 42)]).equal(rest)

    old = state | {"version": 1, "shuffle": state["shuffle"].partition(":")[0]}
    checkpoint.save({"dataloader": old}, checkpoint_id=tmp_path / "old")
    checkpoint.load({"dataloader": saved}, checkpoint_id=tmp_path / "old")
    assert saved.state_dict() == state
