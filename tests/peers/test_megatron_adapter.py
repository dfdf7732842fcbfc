"""dcp_data.megatron beside megatron-core's builder, sampler, slicing and replay."""

import dataclasses
import pickle
from types import SimpleNamespace
from unittest import mock

import dcp_data
import dcp_data.megatron as ours
import pytest
import torch
import torch.distributed as dist
from commands import real_tokenizer
from megatron.core import rerun_state_machine, utils
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig, MockGPTDataset
from megatron.core.tokenizers import MegatronTokenizer
from megatron.core.tokenizers.utils.build_tokenizer import build_tokenizer
from megatron.training import global_vars, training
from megatron.training.datasets.data_samplers import MegatronPretrainingSampler
from megatron_job import _parse
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.data import DataLoader, default_collate
from training_data import VOCAB_SIZE, random_dataset, snapshot

pytestmark = pytest.mark.filterwarnings("ignore")
SIZES = [101, 13, 7]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        random_dataset(name, seed, longest=25, ids=20)


def config(**changes):
    tokenizer = MegatronTokenizer.from_pretrained(
        metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE, pad_id=-1
    )
    settings = {
        "random_seed": 7,
        "sequence_length": 16,
        "tokenizer": tokenizer,
        "path_to_cache": "cache",
        "reset_position_ids": False,
        "reset_attention_mask": False,
        "eod_mask_loss": False,
    }
    if "blend_per_split" not in changes:
        settings |= {"blend": (["a"], None), "split": "80,15,5"}
    return GPTDatasetConfig(**(settings | changes))


def build_both(sizes=SIZES, **changes):
    """Each in a cache of its own."""
    settings = config(**changes)
    mine = ours.BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, settings).build()
    settings = dataclasses.replace(settings, path_to_cache="megatron")
    return mine, BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, settings).build()


def assert_same(mine, theirs):
    if not isinstance(theirs, torch.utils.data.Dataset):
        assert (mine is None) == (theirs is None)
        for pair in zip(mine or [], theirs or [], strict=True):
            assert_same(*pair)
        return
    assert len(mine) == len(theirs)
    if len(mine):
        items = [default_collate([dataset[i] for i in range(len(mine))]) for dataset in (mine, theirs)]
        torch.testing.assert_close(*items, rtol=0, atol=0)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"split": "100,0,0", "create_attention_mask": False},
        {"reset_attention_mask": True},
        {"reset_attention_mask": True, "reset_position_ids": True, "eod_mask_loss": True},
        {
            "inter_document_masking": True,
            "drop_last_partial_validation_sequence": False,
            "eod_mask_loss": True,
        },
        {"drop_last_partial_validation_sequence": False, "reset_attention_mask": True},
        {"blend": (["a", "b", "c"], [0.1, 2 / 3, 1e-2]), "mid_level_dataset_surplus": 0.5},
        {"blend": (["a"], [1.0]), "mmap_bin_files": False},
        {"blend": (["a", "b"], None)},
        {"blend_per_split": [(["a", "b"], [3.0, 1.0]), None, (["c"], [1.0])]},
    ],
    ids=str,
)
def test_the_datasets_are_megatrons(changes):
    assert_same(*build_both(**changes))


@pytest.mark.parametrize("sizes", [[None, None, None], [40, 0, 0]], ids=str)
@pytest.mark.parametrize("prefixes", [["a"], ["a", "b"]], ids=str)
def test_sizes_of_none_and_zero(sizes, prefixes):
    assert_same(*build_both(sizes, blend=(prefixes, None), create_attention_mask=False))


def test_multiple_validation_sets():
    blends = [(["a"], None), (["b", "c"], None), None]
    mine, theirs = build_both(
        [9, None, 0], blend_per_split=blends, multiple_validation_sets=True, full_validation=True
    )
    assert len(mine[1]) == 2
    assert_same(mine, theirs)


def test_a_tokenizer_of_the_users_own_gives_its_special_ids():
    tokenizer = SimpleNamespace(vocab_size=VOCAB_SIZE, eod=3, pad=5, unique_identifiers={"class": "own"})
    assert_same(*build_both(tokenizer=tokenizer, eod_mask_loss=True, reset_position_ids=True))


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("NullTokenizer", None),
        ("HuggingFaceTokenizer", "qwen3"),
        ("SentencePieceTokenizer", "mistral-7b.model"),
    ],
)
def test_megatron_finds_the_cache_that_dcp_built(kind, model):
    flags = ["--tokenizer-model", real_tokenizer(model)] if model else ["--vocab-size", VOCAB_SIZE]
    args = _parse(["--tokenizer-type", kind, *flags, "--train-iters", 1], 0)
    settings = config(tokenizer=build_tokenizer(args), blend=(["a", "b"], [2.0, 1.0]))
    mine = ours.BlendedMegatronDatasetBuilder(GPTDataset, SIZES, lambda: True, settings).build()
    before = snapshot("cache")
    assert_same(mine, BlendedMegatronDatasetBuilder(GPTDataset, SIZES, lambda: True, settings).build())
    assert snapshot("cache") == before


def test_a_dataset_survives_pickling():
    mine, theirs = build_both(blend=(["a", "b"], None))
    assert_same(pickle.loads(pickle.dumps(mine)), theirs)
    assert pickle.loads(pickle.dumps(mine[1])).split == theirs[1].split


def test_what_would_give_other_data_is_refused():
    cases = [
        (MockGPTDataset, {}),
        (GPTDataset, {"blend": None}),
        (GPTDataset, {"add_extra_token_to_sequence": False}),
    ]
    for cls, changes in cases:
        with pytest.raises(dcp_data.UsageError):
            ours.BlendedMegatronDatasetBuilder(cls, SIZES, lambda: True, config(**changes))


def both_loaders(split=0, consumed=10, **changes):
    mine, theirs = (datasets[split] for datasets in build_both(**changes))
    sampler = MegatronPretrainingSampler(len(theirs), consumed, 3, 1, 2)
    return ours.DataLoader(mine, consumed, 3, 1, 2), DataLoader(theirs, batch_sampler=sampler)


@pytest.mark.parametrize("split", [0, 1])
def test_the_iterator_yields_the_samplers_batches_to_the_end(split):
    mine, theirs = both_loaders(split, consumed=4, blend=(["a", "b"], [2.0, 1.0]), reset_attention_mask=True)
    expected = list(theirs)
    assert len(mine) == len(expected) > 0
    for _ in range(2):
        torch.testing.assert_close(list(mine), expected, rtol=0, atol=0)


@pytest.mark.parametrize("cp_rank", [0, 1])
@pytest.mark.parametrize(
    "changes", [{"reset_attention_mask": True}, {}, {"inter_document_masking": True}], ids=str
)
def test_megatron_slices_the_rows_for_context_parallelism(cp_rank, changes):
    def sliced(batch):
        batch = utils.get_batch_on_this_cp_rank(
            batch, False, dist.group.WORLD, use_per_sequence_balancing=True
        )
        assert batch["tokens"].shape == (3, 8)
        return utils.flatten_batch_for_packed_sequences(batch)

    mine, theirs = both_loaders(eod_mask_loss=True, **changes)
    dist.init_process_group("fake", store=FakeStore(), rank=cp_rank, world_size=2)
    try:
        torch.testing.assert_close(list(map(sliced, mine)), list(map(sliced, theirs)), rtol=0, atol=0)
        unbuilt = ours.BlendedMegatronDatasetBuilder(GPTDataset, SIZES, lambda: False, config()).build()
        assert unbuilt == [None, None, None]
    finally:
        dist.destroy_process_group()


def test_a_rerun_replays_batches_that_the_loader_has_long_passed():
    mine, theirs = both_loaders()
    machine = SimpleNamespace(get_mode=lambda: rerun_state_machine.RerunMode.VALIDATE_RESULTS)
    iterator = rerun_state_machine.RerunDataIterator(iter(mine))
    expected = list(theirs)
    with mock.patch.object(rerun_state_machine, "get_rerun_state_machine", lambda: machine):
        for _ in range(15):
            next(iterator).clear()
        iterator.rewind()
        seen = [next(iterator) for _ in range(15)]
        iterator.advance()
        seen.append(next(iterator))
    torch.testing.assert_close(seen, expected[:16], rtol=0, atol=0)


@pytest.mark.parametrize("extra", [[], ["--full-validation"]], ids=str)
def test_megatrons_training_code_takes_both_replacements(extra):
    """The change of docs/megatron.md, in a resumed job. Only what needs a GPU is replaced."""
    flags = ["--train-iters", 20, "--eval-interval", 5, "--eval-iters", 2, "--global-batch-size", 4, *extra]
    flags += [
        "--micro-batch-size",
        2,
        "--eval-micro-batch-size",
        1,
        "--num-workers",
        0,
        "--dataloader-type",
        "single",
    ]
    tensor = torch.tensor

    def first_batches(builder, build_loader):
        def provider(sizes):
            return builder(GPTDataset, sizes, lambda: True, config(full_validation=bool(extra))).build()

        args = _parse(flags, iteration=6)
        args.consumed_train_samples, args.consumed_valid_samples = 24, 8
        with (
            mock.patch.object(global_vars, "_GLOBAL_ARGS", args),
            mock.patch.object(training, "build_pretraining_data_loader", build_loader),
            mock.patch.multiple(
                training.mpu,
                get_tensor_model_parallel_rank=lambda: 0,
                get_data_parallel_rank=lambda: 0,
                get_data_parallel_world_size=lambda: 2,
                get_data_parallel_group=mock.Mock(),
            ),
            mock.patch.multiple(dist, broadcast=mock.Mock(), all_reduce=mock.Mock()),
            mock.patch.object(torch, "tensor", lambda *given, device=None, **rest: tensor(*given, **rest)),
        ):
            train, valid, test = training.build_train_valid_test_data_iterators(provider)
        counts = {train: 5, valid: args.eval_iters + 2, test: 4}
        return args.eval_iters, [next(iterator) for iterator, count in counts.items() for _ in range(count)]

    torch.testing.assert_close(
        first_batches(ours.BlendedMegatronDatasetBuilder, ours.build_pretraining_data_loader),
        first_batches(BlendedMegatronDatasetBuilder, training.build_pretraining_data_loader),
        rtol=0,
        atol=0,
    )
