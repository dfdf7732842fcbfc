"""dcp_data.megatron beside megatron-core's builder, sampler, slicing and replay."""

import dataclasses
import functools
import pickle
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import dcp_data
import dcp_data.megatron as ours
import pytest
import torch
import torch.distributed as dist
from commands import real_tokenizer
from dcp_data._megatron import config as adapter_config
from dcp_data._megatron import release
from megatron.core import parallel_state, rerun_state_machine, utils
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig, MockGPTDataset
from megatron.core.tokenizers import MegatronTokenizer
from megatron.core.tokenizers.utils.build_tokenizer import build_tokenizer
from megatron.training import global_vars, training
from megatron.training.datasets.data_samplers import MegatronPretrainingSampler
from megatron.training.datasets.sft_dataset import SFTDataset
from megatron_job import RELEASE, _parse, global_variables, needs_packing
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.data import DataLoader, default_collate
from training_data import VOCAB_SIZE, random_dataset, snapshot, write_documents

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


@pytest.mark.parametrize(("eos", "allow_ambiguous"), [(4, False), (5, False), (5, True)])
def test_a_tokenizer_of_the_users_own_gives_its_special_ids(eos, allow_ambiguous):
    tokenizer = SimpleNamespace(
        vocab_size=VOCAB_SIZE, eod=3, pad=5, eos=eos, unique_identifiers={"class": "own"}
    )
    changes = {
        "eod_mask_loss": True,
        "reset_position_ids": True,
        "allow_ambiguous_pad_tokens": allow_ambiguous,
    }
    assert_same(*build_both(tokenizer=tokenizer, **changes))


def test_a_tokenizer_argument_that_dcp_lacks_still_sets_the_special_ids():
    tokenizer = MegatronTokenizer.from_pretrained(
        str(real_tokenizer("gpt2")), {"library": "huggingface"}, eos_token="#", pad_token="%"
    )
    assert (tokenizer.eod, tokenizer.pad) == (2, 4)
    assert_same(*build_both(tokenizer=tokenizer, eod_mask_loss=True, reset_position_ids=True))


def test_a_hugging_face_tokenizer_without_tokenizer_json_gives_its_special_ids():
    Path("bert").mkdir()
    Path("bert/vocab.txt").write_text(
        "\n".join(["[UNK]", "[CLS]", "[SEP]", "[MASK]", "[PAD]", *"abcdefghijklmno"])
    )
    Path("bert/tokenizer_config.json").write_text(
        '{"tokenizer_class": "BertTokenizer", "eos_token": "[SEP]"}'
    )
    args = _parse(
        ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", "bert", "--train-iters", 1], 0
    )
    write_documents("words", [[number % 20, 4, 7, 2] for number in range(300)])
    mine, theirs = build_both(tokenizer=build_tokenizer(args), blend=(["words"], None), eod_mask_loss=True)
    assert_same(mine, theirs)
    assert 0 < mine[0][0]["loss_mask"].sum() <= 8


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
        (MockGPTDataset, {}, "--mock-data"),
        (SFTDataset, {}, "--sft"),
        (GPTDataset, {"blend": None}, "--mock-data"),
        (GPTDataset, {"add_extra_token_to_sequence": False}, "add_extra_token_to_sequence"),
    ]
    if RELEASE < (0, 21):
        cases.append((GPTDataset, {"hybrid_context_parallel": True}, "--hybrid-context-parallel"))
    for cls, changes, name in cases:
        with pytest.raises(dcp_data.UsageError, match=name):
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


RESUMED_JOB = """--train-iters 20 --eval-interval 5 --eval-iters 2 --global-batch-size 4 --micro-batch-size 2
    --eval-micro-batch-size 1 --num-workers 0"""


def first_batches(flags, builder, build_loader, **changes):
    """What Megatron's training code gives a resumed job. Only what needs a GPU or other ranks is replaced."""
    args = _parse(f"{RESUMED_JOB} {flags}".split(), iteration=6)
    tensor = torch.tensor

    def provider(sizes):
        settings = config(full_validation=args.full_validation, **changes)
        return builder(GPTDataset, sizes, lambda: True, settings).build()

    with (
        global_variables(args, consumed_train_samples=24, consumed_valid_samples=8),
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
        mock.patch.object(torch.accelerator, "is_available", lambda: False),
    ):
        train, valid, test = training.build_train_valid_test_data_iterators(provider)
        counts = {train: 5, valid: args.eval_iters + 2, test: 4}
        return args.eval_iters, [next(iterator) for iterator, count in counts.items() for _ in range(count)]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--full-validation",
        "--dataloader-type cyclic",
        "--dataloader-type cyclic --no-data-sharding",
        pytest.param("--sequence-packing-scheduler dp_balanced", marks=needs_packing),
    ],
)
def test_megatrons_training_code_takes_both_replacements(flags):
    changes = {"inter_document_masking": "packing" in flags, "blend": (["a", "b"], None)}
    mine = first_batches(
        flags, ours.BlendedMegatronDatasetBuilder, ours.build_pretraining_data_loader, **changes
    )
    theirs = first_batches(
        flags, BlendedMegatronDatasetBuilder, training.build_pretraining_data_loader, **changes
    )
    # For packing, a micro-batch is a list of samples.
    for _, batches in (mine, theirs) if "packing" in flags else ():
        assert all(isinstance(batch, list) for batch in batches)
        batches[:] = map(default_collate, batches)
    torch.testing.assert_close(mine, theirs, rtol=0, atol=0)


def test_batches_on_a_gpu_are_refused_under_a_sampler_that_shuffles():
    on_gpu = functools.partial(ours.build_pretraining_data_loader, device="cuda")
    with pytest.raises(dcp_data.UsageError, match="--dataloader-type single"):
        first_batches("--dataloader-type cyclic", ours.BlendedMegatronDatasetBuilder, on_gpu)


def test_a_sampler_with_a_new_order_is_reported():
    with (
        mock.patch.object(MegatronPretrainingSampler, "get_start_end_idx", lambda _: (1, 3)),
        pytest.raises(dcp_data.UsageError, match="MegatronPretrainingSampler has another order"),
    ):
        first_batches("", ours.BlendedMegatronDatasetBuilder, ours.build_pretraining_data_loader)


def test_each_field_of_the_dataset_config_is_known():
    fields = {field.name for field in dataclasses.fields(GPTDatasetConfig) if field.init}
    assert fields <= adapter_config.KNOWN_FIELDS


def test_a_new_field_of_the_dataset_config_is_refused_if_the_job_sets_it():
    later = dataclasses.make_dataclass("GPTDatasetConfig", [("stride", int, 1)], bases=(GPTDatasetConfig,))
    settings = {
        field.name: getattr(config(), field.name) for field in dataclasses.fields(config()) if field.init
    }
    with mock.patch.object(adapter_config, "GPTDatasetConfig", later):
        assert ours.BlendedMegatronDatasetBuilder(GPTDataset, SIZES, lambda: True, later(**settings)).build()[
            0
        ]
        with pytest.raises(dcp_data.UsageError, match="GPTDatasetConfig.stride"):
            ours.BlendedMegatronDatasetBuilder(GPTDataset, SIZES, lambda: True, later(**settings, stride=2))


def test_a_subclass_that_overrides_a_step_of_megatrons_builder_is_refused():
    class Builder(ours.BlendedMegatronDatasetBuilder):
        def _build_blended_dataset_splits(self):
            return [None] * 3

    with pytest.raises(dcp_data.UsageError, match="_build_blended_dataset_splits"):
        Builder(GPTDataset, SIZES, lambda: True, config())


@pytest.mark.parametrize(
    ("flags", "expected"), [("", [24, 8, 0]), ("--full-validation", [24, 0, 0]), ("--skip-train", [0, 0, 0])]
)
def test_the_consumed_samples_are_found_where_this_release_keeps_them(flags, expected):
    with global_variables(_parse(f"{RESUMED_JOB} {flags}".split(), iteration=6), 24, 8):
        assert [release.consumed_samples(subset) for subset in ("train", "valid", "test")] == expected
    assert release.consumed_samples("train") == 0


def test_a_counter_that_has_moved_is_an_error():
    with global_variables(_parse(RESUMED_JOB.split(), iteration=6), 24, 8):
        moved = SimpleNamespace(iteration=6)
        name = "_GLOBAL_TRAIN_STATE" if RELEASE >= (0, 21) else "_GLOBAL_ARGS"
        with (
            mock.patch.object(global_vars, name, moved),
            pytest.raises(dcp_data.UsageError, match="has no consumed_train_samples"),
        ):
            release.consumed_samples("train")


def tokens_of_both_loaders(datasets, rank, shards):
    dist.init_process_group("fake", store=FakeStore(), rank=rank, world_size=4)
    try:
        parallel_state.initialize_model_parallel(create_gloo_process_groups=False, **shards)
        with global_variables(_parse(RESUMED_JOB.split(), iteration=0)):
            mine = ours.build_pretraining_data_loader(datasets[0], 8)
            theirs = training.build_pretraining_data_loader(datasets[1], 8)
    finally:
        parallel_state.destroy_model_parallel()
        dist.destroy_process_group()
    assert isinstance(mine, ours.DataLoader)
    return [[batch["tokens"].tolist() for batch in loader] for loader in (mine, theirs)]


@pytest.mark.parametrize(
    ("shards", "readers"),
    [
        ({"gtp_remat_size": 2}, 4),
        ({"gtp_remat_size": 2, "context_parallel_size": 2}, 2),
        pytest.param(
            {"gtp_remat_size": 2, "gtp_remat_num_sequence_shards": 2, "context_parallel_size": 2},
            2,
            marks=pytest.mark.skipif(RELEASE < (0, 20), reason="this release has no sequence shards"),
        ),
    ],
    ids=str,
)
def test_each_rank_gets_megatrons_samples_with_weight_and_sequence_shards(shards, readers):
    datasets = [splits[0] for splits in build_both()]
    ranks = [tokens_of_both_loaders(datasets, rank, shards) for rank in range(4)]
    assert all(mine == theirs for mine, theirs in ranks)
    assert len({str(mine) for mine, _ in ranks}) == readers
