"""What fine-tuning needs of the loader: epochs, narrow rows, chats with plain text, and pairs."""

import itertools
import os
import random
from collections import Counter

import numpy as np
import pytest
from dcp_data import DatasetWriter, Error, Grid, Loader, UsageError, preprocess

JOB = {"data_cache_path": "cache", "split": "1,0,0", "seq_length": 16, "framework": "numpy"}
SCHEDULERS = [None, "dp_balanced", "best_fit", "default_dynamic_cp"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(prefix, documents, first=1, prompt=None):
    """Each document is a list of lengths. Token i of sequence s is 100 (first + s) + i.

    With `prompt`, that many tokens of each sequence carry no loss. Returns the labels that carry loss.
    """
    numbers, labels = itertools.count(first), []
    with DatasetWriter(prefix, dtype=np.int32) as writer:
        for lengths in documents:
            sequences = [100 * next(numbers) + np.arange(length) for length in lengths]
            writer.add_document(np.concatenate(sequences), lengths)
            labels += [label for ids in sequences for label in ids[prompt or 1 :].tolist()]
    if prompt is not None:
        with DatasetWriter(prefix + "_loss_mask", dtype=np.uint8) as writer:
            for lengths in documents:
                writer.add_document(np.concatenate([np.arange(n) >= prompt for n in lengths]) * 1, lengths)
    return labels


def lengths(rng, count, sequences=1):
    return [[rng.randint(3, 17) for _ in range(sequences)] for _ in range(count)]


def read(grid, **options):
    """Each step's micro-batches of all ranks. Every rank must have as many steps and micro-batches."""
    loaders = [Loader(**JOB | options, grid=grid, rank=rank) for rank in range(grid.world_size)]
    count = len(loaders[0])
    steps = [list(zip(*step, strict=True)) for step in zip(*loaders, strict=True)]
    assert len(steps) == count
    return [[batch for ranks in step for batch in ranks] for step in steps]


def supervised(steps):
    return [
        label
        for step in steps
        for batch in step
        for label in batch["labels"][batch["loss_mask"] > 0].tolist()
    ]


def sequences_in(batch):
    return [token // 100 for token in batch["tokens"][batch["position_ids"] == 0].tolist() if token]


def random_job(rng, scheduler, group=1):
    grid = Grid(dp=rng.randint(1, 3), cp=rng.choice([1, 2]))
    rows = 1 if scheduler == "best_fit" else group * rng.randint(1, 2)
    options = {"micro_batch_size": rows, "global_batch_size": rows * grid.world_size * rng.randint(1, 3)}
    return grid, options | {"sequence_packing_scheduler": scheduler, "epochs": rng.randint(1, 3)}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_epochs_train_on_every_label_of_chats_and_text_equally_often(scheduler):
    for seed in range(8):
        rng = random.Random(seed)
        paths = [f"chats{seed}", f"text{seed}"][: rng.randint(1, 2)]
        labels = write(paths[0], lengths(rng, rng.randint(1, 12)), prompt=2)
        labels += write(paths[1], lengths(rng, rng.randint(1, 12)), first=50) if paths[1:] else []
        grid, options = random_job(rng, scheduler)
        steps = read(grid, data_path=paths, sft=True, **options)
        assert sorted(supervised(steps)) == sorted(labels * options["epochs"])
        assert all(batch["tokens"].size > 0 for step in steps for batch in step)
        assert supervised(steps[-1:])


def test_epochs_repeat_the_same_gpt_samples_in_other_orders():
    write("a", [[17]] * 11)
    write("b", [[17]] * 5, first=50)
    steps = read(Grid(dp=2), data_path=["a", "b"], epochs=3, global_batch_size=10)
    rows = [tuple(batch["tokens"][0]) for step in steps for batch in step if batch["loss_mask"].any()]
    assert (len(steps), len(steps[-1]), len(rows)) == (5, 8, 48)
    assert set(rows[:16]) == set(rows[16:32]) == set(rows[32:]) and len(set(rows)) == 16
    assert rows[:16] != rows[16:32]


@pytest.mark.parametrize(("samples", "last_step"), [(7, 4), (11, 6), (12, 6)])
def test_the_last_step_has_whole_groups_of_micro_batches_but_is_never_larger(samples, last_step):
    write("a", [[16]] * samples + [[1]])
    groups = {"microbatch_group_size_per_virtual_pipeline_stage": 4}
    steps = read(Grid(), data_path="a", epochs=1, global_batch_size=6, **groups)
    assert [len(step) for step in steps] == [6, last_step]


@pytest.mark.parametrize("kind", [{}, {"use_varlen_dataset": True}])
def test_a_run_of_epochs_resumes_on_another_grid_and_can_be_extended(kind):
    write("a", [[17]] * 7)
    write("b", [[17]] * 4, first=50)
    job = JOB | kind | {"data_path": ["a", "b"], "rank": 0}
    whole = supervised(Loader(**job, epochs=3, global_batch_size=1))
    first = Loader(**job, epochs=2, global_batch_size=4)
    start = supervised(first)
    assert first.consumed_samples == 22
    rest = Loader(**job, epochs=3, global_batch_size=3, micro_batch_size=3)
    rest.load_state_dict(first.state_dict())
    assert start + supervised(rest) == whole


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_evaluation_reads_each_sample_once_whatever_the_weights(scheduler):
    rng = random.Random(1)
    labels = write("a", lengths(rng, 9), prompt=2) + write("b", lengths(rng, 4), first=50, prompt=2)
    job = {"data_path": [0.9, "a", 0.1, "b"], "split": "0,1,0", "subset": "valid", "sft": True, "epochs": 3}
    steps = read(Grid(dp=3), **job, global_batch_size=6, sequence_packing_scheduler=scheduler)
    assert sorted(supervised(steps)) == sorted(labels)


@pytest.mark.parametrize(("multiple", "cp"), [(1, 1), (8, 1), (5, 1), (3, 2)])
def test_rows_are_padded_to_the_longest_in_their_micro_batch(multiple, cp):
    write("a", [[n] for n in (3, 4, 4, 5, 6, 6, 7, 9, 10, 14, 17)], prompt=2)
    job = {"data_path": "a", "sft": True, "epochs": 1, "micro_batch_size": 2, "global_batch_size": 4}
    wide = read(Grid(), **job)
    narrow = read(Grid(cp=cp), **job, pad_to_multiple_of=multiple)
    assert sorted(supervised(narrow)) == sorted(supervised(wide))
    unit = multiple if cp == 1 else 12
    longest = [int((~batch["padding_mask"]).sum(axis=1).max()) for step in wide for batch in step]
    widths = [batch["tokens"].shape[1] * cp for step in narrow for batch in step[::cp]]
    assert widths == [min(-(-length // unit) * unit, 16) for length in longest]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_pair_stays_together_with_the_chosen_answer_first(scheduler):
    for seed in range(6):
        rng = random.Random(seed)
        a, b = f"a{seed}", f"b{seed}"
        labels = write(a, lengths(rng, rng.randint(1, 9), 2), prompt=2)
        labels += write(b, lengths(rng, rng.randint(1, 9), 2), first=51, prompt=2)
        grid, options = random_job(rng, scheduler, group=2)
        options |= {"preference": True}
        steps = read(grid, data_path=[a, b], **options)
        assert sorted(supervised(steps)) == sorted(labels * options["epochs"])
        steps += read(grid, data_path=[0.7, a, 0.3, b], **options | {"epochs": None, "train_iters": 7})
        for batch in itertools.chain(*steps):
            numbers = sequences_in(batch)
            assert all(number % 2 == 1 for number in numbers[::2])
            assert numbers[1::2] == [number + 1 for number in numbers[::2]]


def test_a_pair_is_dropped_or_cut_as_a_whole():
    write("a", [[5, 6], [30, 5], [5, 2]], prompt=2)  # The last pair's rejected answer has no label.
    job = {"data_path": "a", "preference": True, "epochs": 1, "micro_batch_size": 2}

    def labels_of_sequences(overflow):
        return Counter(label // 100 for label in supervised(read(Grid(), **job, overflow=overflow)))

    assert labels_of_sequences("drop") == {1: 3, 2: 4}
    assert labels_of_sequences("truncate") == {1: 3, 2: 4, 3: 15, 4: 3}
    with pytest.raises(Error, match="document 1 has 30 tokens"):
        read(Grid(), **job)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_iters": 3}, "give either"),
        ({"epochs": 0}, "must be from 1"),
        ({"data_path": [1, "chats", 2, "text"]}, "cannot have weights"),
        ({"pad_to_multiple_of": 0}, "must be from 1"),
        ({"pad_to_multiple_of": 8, "sequence_packing_scheduler": "dp_balanced"}, "for padded rows"),
        ({"pad_to_multiple_of": 8, "sft": False, "data_path": "text"}, "for padded rows"),
        ({"preference": True, "data_path": "pairs", "micro_batch_size": 3}, "must be even"),
        ({"preference": True, "data_path": "pairs", "overflow": "split"}, "cannot be split"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    write("chats", [[5]], prompt=2)
    write("text", [[5]])
    write("pairs", [[5, 5]], prompt=2)
    with pytest.raises(UsageError, match=message):
        read(Grid(), **{"data_path": "chats", "sft": True, "epochs": 1, "micro_batch_size": 2} | options)


def test_data_of_another_kind_is_refused():
    write("chats", [[5]], prompt=2)
    write("text", [[5]])
    write("lost_messages_document", [[5]])
    write("pairs_messages_document", [[5, 5]], prompt=2)
    preprocess([{"dialog": "Hi."}], json_keys=["dialog"], tokenizer_type="ByteTokenizer", output_prefix="x")
    os.rename("pairs_messages_document.dcp", "left_behind")
    for options, message in [
        ({"sft": True, "data_path": "text"}, "needs this loss mask"),
        ({"sft": True, "data_path": ["chats", "lost_messages_document"]}, "needs this loss mask"),
        ({"sft": True, "data_path": ["chats", "x_dialog_document"]}, "may hold chats"),
        ({"sft": True, "data_path": "pairs_messages_document"}, "holds preference pairs"),
        ({"preference": True, "data_path": "chats"}, "document 0 has 1 sequences"),
        ({"preference": True, "data_path": "text"}, "does not hold preference pairs"),
    ]:
        with pytest.raises(Error, match=message):
            read(Grid(), **options, epochs=1, micro_batch_size=2)
