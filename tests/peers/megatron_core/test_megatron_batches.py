"""The loader's further kinds of batch beside the real megatron-core, and beside plain PyTorch."""

import numpy as np
import pytest
import torch
from megatron.core.num_microbatches_calculator import StepBatchsizeNumMicroBatchesCalculator
from megatron_job import build_datasets, sample
from training_data import NULL_TOKENIZER, batches, random_dataset, rows, write_documents

JOB = ["--seq-length", 16, "--eval-iters", 2, "--eval-interval", 7, *NULL_TOKENIZER]
FIELDS = ("tokens", "labels", "loss_mask", "position_ids")


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1, documents=300, longest=12)
    random_dataset("b", 2, documents=120, longest=90)


@pytest.mark.parametrize("more", [[], ["--reset-position-ids", "--eod-mask-loss"]])
def test_inter_document_masking(more):
    flags = [
        "--data-path",
        2,
        "a",
        1,
        "b",
        "--split",
        1,
        "--global-batch-size",
        1,
        "--train-iters",
        200,
        *JOB,
        *more,
    ]
    train = build_datasets([*flags, "--data-cache-path", "theirs"], inter_document_masking=True)[0]
    for number, ours in enumerate(batches(*flags, "--dataloader-inter-document-masking", "--steps", 200)):
        assert {key: ours[key][0] for key in FIELDS} == sample(train, number)
        assert (
            ours["cu_seqlens"] + [16] * (17 - len(ours["cu_seqlens"])) == train[number]["cu_seqlens"].tolist()
        )
        assert ours["max_seqlen"] == train[number]["max_seqlen"]


@pytest.mark.parametrize("pad", [-1, 5])
@pytest.mark.parametrize("data", [["a"], ["a", "b"]])
def test_the_partial_last_validation_sample(data, pad):
    flags = ["--data-path", *data, "--split", "9,1", "--full-validation", "--global-batch-size", 1, *JOB]
    flags += ["--train-iters", 1, "--null-tokenizer-pad-id", pad]
    valid = build_datasets(
        [*flags, "--data-cache-path", "theirs"], drop_last_partial_validation_sequence=False
    )[1]
    dropped = build_datasets([*flags, "--data-cache-path", "ours"])[1]  # dcp must not take this cache.
    assert len(valid) == len(dropped) + len(data)
    flags += ["--keep-last-partial-validation-sequence", "--data-cache-path", "ours", "--from", "valid"]
    ours = [{key: batch[key][0] for key in FIELDS} for batch in batches(*flags, "--steps", len(valid))]
    assert ours == [sample(valid, number) for number in range(len(valid))]


def test_a_batch_size_schedule():
    schedule = "0:2 0.1K:6,500:4 1.6k:10"
    peer = StepBatchsizeNumMicroBatchesCalculator(2, 1, False, 1, schedule, seq_length=16)
    steps = []
    while 2 * len(steps) < 150:
        peer.update(2 * len(steps), True)
        steps += [steps[-1] + 1 if steps else 0] * peer.get()
    flags = ["--data-path", "b", "--split", 1, "--train-samples", 150, "--micro-batch-size", 2, *JOB]
    train = build_datasets([*flags, "--global-batch-size", 2])[0]
    flags += ["--step-batch-size-schedule", schedule]
    ours = batches(*flags, "--steps", steps[-1] + 1)
    assert [batch["step"] for batch in ours] == steps
    assert [row for batch in ours for row in batch["tokens"]] == [
        sample(train, i)["tokens"] for i in range(2 * len(steps))
    ]
    first = steps.index(9)
    assert (
        batches(*flags, "--step", 9)[0] == batches(*flags, "--consumed-samples", 2 * first)[0] == ours[first]
    )


class TinyModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = torch.nn.Embedding(1000, 16), torch.nn.Embedding(128, 16)
        self.mix, self.out = torch.nn.Linear(16, 48), torch.nn.Linear(16, 1000)

    def summed_loss(self, tokens, labels, loss_mask, position_ids, bounds):
        hidden = self.tokens(tokens) + self.positions(position_ids)
        sequence = torch.bucketize(torch.arange(len(tokens)), torch.tensor(bounds), right=True)
        visible = (sequence[:, None] == sequence[None, :]).tril()
        hidden = torch.nn.functional.scaled_dot_product_attention(*self.mix(hidden).chunk(3, -1), visible)
        return (
            torch.nn.functional.cross_entropy(self.out(hidden), labels, reduction="none") * loss_mask
        ).sum()


def reassemble(group):
    """Undoes TransformerEngine's THD partition."""
    bounds, size = group[0]["cu_seqlens_padded"], len(group)
    whole = {key: torch.zeros(bounds[-1], dtype=torch.tensor(group[0][key]).dtype) for key in FIELDS}
    for rank, batch in enumerate(group):
        parts = [
            np.split(np.arange(start, end), 2 * size if size > 1 else 1)
            for start, end in zip(bounds, bounds[1:], strict=False)
        ]
        places = np.concatenate([part[i] for part in parts for i in ([rank, -1 - rank] if size > 1 else [0])])
        for key in FIELDS:
            whole[key][places] = torch.tensor(batch[key][0])
    return whole


@pytest.mark.parametrize("scheduler", ["dp_balanced", "default_dynamic_cp", "best_fit"])
def test_packed_batches_give_the_loss_of_their_samples_one_by_one(scheduler):
    random = np.random.default_rng(3)
    documents = [
        [number, *random.integers(0, 1000, length)]
        for number, length in enumerate(random.geometric(0.05, 400).clip(1, 64))
    ]
    masks = [[*random.integers(0, 2, len(document) - 1), 1] for document in documents]
    write_documents("chat", documents)
    write_documents("chat_loss_mask", masks, "uint8")
    flags = [
        "--data-path",
        "chat",
        "--sft",
        "--split",
        1,
        "--seq-length",
        64,
        "--global-batch-size",
        12,
        "--train-iters",
        1,
    ]
    packing = [
        "--sequence-packing-scheduler",
        scheduler,
        "--data-parallel-size",
        2,
        "--context-parallel-size",
        2,
    ]
    ranks = [batches(*flags, *packing, "--rank", rank) for rank in range(4)]

    torch.manual_seed(0)
    model, packed, numbers = TinyModel().double(), 0, []
    for microbatch in map(list, zip(*ranks, strict=True)):
        while microbatch:
            size = microbatch[0]["local_cp_size"]
            whole, bounds = reassemble(microbatch[:size]), microbatch[0]["cu_seqlens_padded"]
            packed += model.summed_loss(**whole, bounds=bounds).item()
            numbers += whole["tokens"][bounds[:-1]].tolist()
            del microbatch[:size]

    if scheduler != "best_fit":
        assert sorted(numbers) == sorted(row[0] for row in rows(*flags))
    alone = 0
    for number in numbers:
        ids, mask = torch.tensor(documents[number]), torch.tensor(masks[number])
        alone += model.summed_loss(ids[:-1], ids[1:], mask[1:], torch.arange(len(ids) - 1), [0]).item()
    assert packed == pytest.approx(alone, rel=1e-12)
    assert ranks[3][0]["supervised_tokens"] == sum(sum(masks[number][1:]) for number in numbers)
