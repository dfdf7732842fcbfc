"""dcp-prepare-cache and dcp-batches beside the real megatron-core."""

import base64
import importlib.metadata
import json
import random
import types

import numpy as np
import pytest
import torch
from chats import TinyTokenizer
from commands import real_corpus, real_tokenizer, run
from megatron.core import utils as megatron_utils
from megatron.core.tokenizers.text.text_tokenizer import MegatronTokenizerText
from megatron.training.datasets.data_samplers import MegatronFullValidationSampler, MegatronPretrainingSampler
from megatron_job import build_datasets, sample
from training_data import EOD, NULL_TOKENIZER, batches, contents, prepare, random_dataset, snapshot

VERSION = importlib.metadata.version("megatron-core")
TIKTOKEN_SPECIALS = "<unk> <s> </s> <mask> <pad> <cls> <sep>"
PAIR = "--vocab-file vocab.json --merge-file merges.txt"
FIELDS = ("tokens", "labels", "loss_mask", "position_ids")
JOB = ["--seq-length", "16", "--global-batch-size", "4", "--eval-iters", "2", "--eval-interval", "7"]


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1, documents=300)
    random_dataset("b", 2, documents=120, longest=90)
    random_dataset("données/c", 3, documents=1500, dtype="int32")


def samples_of(*flags):
    return [
        {key: batch[key][row] for key in FIELDS}
        for batch in batches(*flags)
        for row in range(len(batch["tokens"]))
    ]


def assert_same_cache(flags, folder="."):
    """Both build the same files, and Megatron takes dcp's as they are. Returns Megatron's datasets."""
    ours, named, theirs = f"{folder}/ours", f"{folder}/named", f"{folder}/theirs"
    prepare(*flags, "--data-cache-path", ours)
    prepare(*flags, "--data-cache-path", named, "--megatron-version", VERSION)
    built = build_datasets([*flags, "--data-cache-path", theirs])
    assert sorted(contents(named)) == sorted(contents(theirs))
    assert contents(named) == contents(theirs)
    assert contents(theirs).items() <= contents(ours).items()
    before = snapshot(ours)
    build_datasets([*flags, "--data-cache-path", ours])
    assert snapshot(ours) == before
    return built


def assert_same_samples(flags, dataset, steps, *more):
    ours = samples_of(*flags, "--data-cache-path", "ours", "--steps", steps, *more)
    assert len(ours) >= steps
    assert ours == [sample(dataset, i) for i in range(len(ours))]


@pytest.mark.parametrize(
    "data",
    [
        "--data-path a --split 90,7,3 --train-iters 20",
        "--data-path données/c --train-iters 20",
        "--data-path a --split 100 --train-iters 200",  # The last epoch is shuffled apart.
        "--data-path a --split 100,0,0 --train-iters 275",  # It is not.
        "--data-path a --split 8/0/2 --train-samples 403 --seed 4294967295",
        "--data-path 1 a --split 90,10,0 --train-iters 20",
        "--data-path 0.7 a 0.2 b 0.1 données/c --split 80,10,10 --train-iters 150",
        "--data-path 1 a 1 b 2 a --split 1,1,1 --train-iters 30 --mid-level-dataset-surplus 0.5",
        "--data-path 0.001 a 0.999 b 1e-9 données/c --split 9,1,0 --train-iters 300",
        "--data-path a b données/c --split 80,10,10 --train-iters 100",
        "--train-data-path 3 a 1 b --valid-data-path 5 données/c --test-data-path a b --train-iters 50",
        "--train-data-path a --train-iters 50 --start-eval-at-iter 15",
        "--data-path a --split 2,1,1 --train-iters 50 --start-eval-at-iter 15 --eval-global-batch-size 6",
        "--data-path a --split 2,1,1 --train-iters 50 --skip-train",
    ],
)
def test_cache_and_samples_equal_megatrons(data):
    flags = [*data.split(), *JOB, *NULL_TOKENIZER]
    train, valid, test = assert_same_cache(flags)
    assert_same_samples(flags, train, prepare(*flags, "--dry-run")["sets"][0]["samples_requested"] // 4)
    for name, dataset in (("valid", valid), ("test", test)):
        if dataset is not None:
            assert_same_samples(flags, dataset, 2, "--from", name)


def test_random_jobs_equal_megatrons():
    rng = random.Random(7)
    for case in range(25):
        prefixes = [rng.choice(["a", "b", "données/c"]) for _ in range(rng.choice([1, 2, 3, 9, 70, 140]))]
        weights = [rng.choice([rng.random(), rng.randint(1, 3), rng.random() * 1e-4]) for _ in prefixes]
        words = [word for pair in zip(weights, prefixes, strict=True) for word in pair]
        flags = [
            *("--data-path", *(words if rng.random() < 0.7 else prefixes)),
            *("--split", f"{rng.randint(5, 20)},{rng.choice([0, 1, 2.5])},{rng.choice([0, 3])}"),
            *("--seq-length", rng.randint(2, 70), "--seed", rng.randrange(2**32)),
            *("--global-batch-size", rng.randint(1, 9), "--train-iters", rng.randint(1, 900)),
            *("--eval-iters", rng.randint(0, 3), "--eval-interval", rng.randint(1, 300)),
            *("--mid-level-dataset-surplus", 1, *NULL_TOKENIZER),
        ]
        assert_same_cache(flags, f"case{case}")


def test_indices_of_many_chunks_equal_megatrons():
    assert_same_cache(
        ["--data-path", "1", "a", "2", "b", "--split", "1", "--train-iters", 250_000, *JOB, *NULL_TOKENIZER]
    )


def test_lists_in_files(tmp_path):
    (tmp_path / "blend.txt").write_text("0.3 a\n0.7\tb\n")
    (tmp_path / "blend.json").write_text(json.dumps({"train": "2 a 1 b", "valid": ["a", "b"], "test": None}))
    common = ["--train-iters", 30, *JOB, *NULL_TOKENIZER]
    assert_same_cache(["--data-args-path", "blend.txt", "--split", "9,1", *common], "words")
    assert_same_cache(["--per-split-data-args-path", "blend.json", *common], "json")


def test_default_cache_folder_is_megatrons():
    flags = ["--data-path", "1", "a", "2", "b", "--split", "9,1", "--train-iters", 30, *JOB, *NULL_TOKENIZER]
    prepare(*flags)
    folders = ["a/cache/GPTDataset_indices", "b/cache/GPTDataset_indices"]
    before = list(map(snapshot, folders))
    train = build_datasets(flags)[0]
    assert list(map(snapshot, folders)) == before
    assert samples_of(*flags, "--steps", 30) == [sample(train, i) for i in range(120)]


def tiktoken_model(folder):
    pieces = [bytes([byte]) for byte in range(256)] + [b"ab", b"abc"]
    entries = [
        {"rank": rank, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
        for rank, piece in enumerate(pieces)
    ]
    (folder / "tik.json").write_text(json.dumps(entries))
    return folder / "tik.json"


@pytest.mark.parametrize(
    "kind, model, more",
    [
        ("NullTokenizer", None, "--vocab-size 1000 --null-tokenizer-eod-id 7 --null-tokenizer-pad-id 5"),
        ("HuggingFaceTokenizer", "gpt2", ""),
        ("HuggingFaceTokenizer", "gpt2", "--tokenizer-hf-no-include-special-tokens --chat-template {{é}}"),
        ("HuggingFaceTokenizer", "gpt2", "--tokenizer-special-tokens <a> it's --trust-remote-code"),
        ("HuggingFaceTokenizer", "gpt2", "--tokenizer-hf-no-use-fast"),
        (
            "SentencePieceTokenizer",
            "mistral-7b.model",
            "--chat-template {{a}}",
        ),
        (
            "SentencePieceTokenizer",
            "mistral-7b.model",
            "--disable-tokenizer-sentencepiece-ignore-extra-whitespaces",
        ),
        ("Llama2Tokenizer", "mistral-7b.model", ""),
        (
            "GPTSentencePieceTokenizer",
            "mistral-7b.model",
            "--no-tokenizer-sentencepiece-ignore-extra-whitespaces",
        ),
        ("TikTokenizer", "tik", "--vocab-size 1258"),
        ("TikTokenizer", "tik", "--vocab-size 268 --tiktoken-pattern v1 --tiktoken-num-special-tokens 10"),
        (
            "TikTokenizer",
            "tik",
            f"--vocab-size 1258 --chat-template a --tokenizer-special-tokens {TIKTOKEN_SPECIALS} <a>",
        ),
    ],
)
def test_megatron_finds_the_cache_with_each_tokenizer(tmp_path, kind, model, more):
    flags = [
        "--data-path",
        "2",
        "a",
        "1",
        "b",
        "--split",
        "9,1",
        "--train-iters",
        30,
        *JOB,
        "--eod-mask-loss",
    ]
    flags += ["--tokenizer-type", kind, *more.split()]
    if model:
        flags += ["--tokenizer-model", tiktoken_model(tmp_path) if model == "tik" else real_tokenizer(model)]
    assert_same_samples(flags, assert_same_cache(flags)[0], 30)


@pytest.mark.parametrize(
    "tokenizer",
    [
        f"GPT2BPETokenizer {PAIR}",
        f"GPT2BPETokenizer {PAIR} --tokenizer-special-tokens <a> --tokenizer-hf-no-use-fast",
        f"GPT2BPETokenizer {PAIR} --use-gigatoken --trust-remote-code",
        "BertWordPieceLowerCase --vocab-file vocab.txt",
        "BertWordPieceCase --vocab-file vocab.txt",
        "HuggingFaceTokenizer --tokenizer-model tokenizer --use-gigatoken",
        "SentencePieceTokenizer --tokenizer-sentencepiece-legacy --tokenizer-model",
    ],
)
def test_names_of_tokenizers_that_megatron_cannot_load_here(tmp_path, monkeypatch, tokenizer):
    """They need a download or another package. Only their arguments enter the names."""
    if "--use-gigatoken" in tokenizer and VERSION.startswith("0.19"):
        pytest.skip("0.19 has no --use-gigatoken")
    stand_in = types.SimpleNamespace(vocab_size=258, eod=256, eos_id=256, pad_id=None, chat_template=None)
    monkeypatch.setattr(MegatronTokenizerText, "_restore_model", lambda *_, **__: stand_in)
    vocabulary = json.loads((TinyTokenizer(tmp_path).path / "tokenizer.json").read_text())["model"]["vocab"]
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    (tmp_path / "vocab.txt").write_text(
        "\n".join([*map(str, range(254)), "[UNK]", "[CLS]", "[SEP]", "[PAD]"])
    )
    flags = [
        "--data-path",
        "a",
        "--split",
        "1",
        "--train-iters",
        9,
        *JOB,
        "--tokenizer-type",
        *tokenizer.split(),
    ]
    assert_same_cache([*flags, real_tokenizer("mistral-7b.model")] if "SentencePiece" in tokenizer else flags)


def test_real_text_with_names_from_the_manifest():
    tokenizer = ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", real_tokenizer("gpt2")]
    run(
        "dcp-preprocess",
        "--input",
        real_corpus("prose"),
        "--output-prefix",
        "prose",
        "--append-eod",
        *tokenizer[2:],
    )
    flags = ["--data-path", "prose_text_document", *JOB, "--seq-length", 2048, "--train-iters", 20000]
    flags += ["--eval-interval", "1000", "--eval-iters", "1", "--reset-position-ids", "--eod-mask-loss"]
    prepare(*flags, "--data-cache-path", "ours")
    train = build_datasets([*flags, *tokenizer, "--data-cache-path", "theirs"])[0]
    assert contents("theirs").items() <= contents("ours").items()
    assert_same_samples(flags, train, 25)


@pytest.mark.parametrize(
    "masks",
    [
        "--reset-position-ids",
        "--eod-mask-loss",
        "--null-tokenizer-pad-id 5",
        "--null-tokenizer-pad-id 0 --reset-position-ids --eod-mask-loss",
        f"--null-tokenizer-pad-id {EOD} --reset-position-ids",
        f"--null-tokenizer-pad-id {EOD} --allow-ambiguous-pad-tokens --reset-position-ids --eod-mask-loss",
    ],
)
def test_masks_positions_and_the_pad_rule(masks):
    random_dataset("few-ids", 4, ids=8, longest=150)
    flags = ["--data-path", "few-ids", "--split", "1", "--train-iters", 40, *JOB, "--seq-length", 100]
    flags += [*NULL_TOKENIZER, *masks.split()]
    assert_same_samples(flags, assert_same_cache(flags)[0], 40)


@pytest.mark.parametrize("masks", [[], ["--reset-position-ids", "--eod-mask-loss"]])
def test_each_rank_gets_megatrons_samples_and_slices(masks, monkeypatch):
    flags = [
        "--data-path",
        "2",
        "a",
        "1",
        "b",
        "--split",
        "1",
        "--train-iters",
        9,
        *JOB,
        *NULL_TOKENIZER,
        *masks,
    ]
    flags += ["--global-batch-size", 12, "--micro-batch-size", 2, "--data-cache-path", "ours"]
    train = build_datasets(flags)[0]
    grid = "--tensor-model-parallel-size 2 --context-parallel-size 2 --data-parallel-size 3"
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda group: 2)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda group: group)
    for rank in range(0, 24, 5):
        ours = batches(
            *flags,
            *grid.split(),
            "--pipeline-model-parallel-size",
            2,
            "--rank",
            rank,
            "--step",
            4,
            "--steps",
            3,
        )
        sampler = MegatronPretrainingSampler(len(train), 4 * 12, 2, rank // 4 % 3, 3)
        assert [(batch["step"], batch["microbatch"]) for batch in ours] == [
            (s, m) for s in (4, 5, 6) for m in (0, 1)
        ]
        for batch, numbers in zip(ours, sampler, strict=False):
            whole = {key: torch.tensor([sample(train, i)[key] for i in numbers]) for key in FIELDS}
            sliced = megatron_utils.get_batch_on_this_cp_rank(whole, False, cp_group=rank // 2 % 2)
            assert {key: batch[key] for key in FIELDS} == {key: sliced[key].tolist() for key in FIELDS}


@pytest.mark.parametrize("valid", ["a", "a b données/c a", "a b --multiple-validation-sets"])
def test_full_validation(valid):
    flags = ["--train-data-path", "b", "--valid-data-path", *valid.split(), "--full-validation"]
    flags += ["--train-iters", 5, *JOB, *NULL_TOKENIZER]
    built = assert_same_cache(flags)[1]
    for number, dataset in enumerate(built if isinstance(built, list) else [built]):
        steps = -(-len(dataset) // 7)
        for rank in (0, 6):
            place = ["--data-parallel-size", 7, "--rank", rank, "--from", "valid", "--validation-set", number]
            ours = samples_of(*flags, "--data-cache-path", "ours", "--steps", steps, *place)
            theirs = [sample(dataset, i) for (i,) in MegatronFullValidationSampler(len(dataset), rank, 7)]
            assert ours[: len(theirs)] == theirs
            assert not any(any(extra["loss_mask"]) for extra in ours[len(theirs) :])


def test_phases_are_the_caches_of_megatrons_restarts():
    flags = [
        "--data-path",
        "2",
        "a",
        "1",
        "b",
        "--split",
        "9,1",
        "--train-samples",
        200,
        *JOB,
        *NULL_TOKENIZER,
    ]
    flags += ["--phase-transition-iterations", "30, 10", "--data-cache-path", "ours"]
    prepare(*flags)
    before = snapshot("ours")
    expected = []
    for start, end in ((0, 10), (10, 30), (30, 50)):
        train = build_datasets(flags, iteration=start)[0]
        expected += [sample(train, i) for i in range((end - start) * 4)]
    assert snapshot("ours") == before
    assert samples_of(*flags, "--steps", 50) == expected


def test_megatron_starts_fast_from_the_sequence_counts(tmp_path):
    flags = ["--train-data-path", "2", "a", "1", "b", "--train-iters", 9, *JOB, *NULL_TOKENIZER]
    flags += [
        "--data-cache-path",
        "ours",
        "--per-dataset-sequences-path",
        "counts.json",
        "--dataloader-fast-cache-load",
    ]
    prepare(*flags)
    train = build_datasets(flags, sequences_per_dataset=json.loads((tmp_path / "counts.json").read_text()))[0]
    assert_same_samples(flags, train, 9)


def test_megatrons_own_cache_is_checked_once_and_mended():
    flags = ["--data-path", "2", "a", "1", "b", "--split", "1", "--train-iters", 30, *JOB, *NULL_TOKENIZER]
    flags += ["--data-cache-path", "ours"]
    train = build_datasets(flags)[0]
    right = contents("ours")
    stale = np.load(
        f"ours/{train.datasets[0].unique_description_hash}-GPTDataset-train-shuffle_index.npy", "r+"
    )
    stale[:2] = stale[1::-1].copy()
    stale.flush()
    assert not prepare(*flags, "--check", status=1)["ready"]
    report = prepare(*flags)
    assert (report["built"], report["adopted"]) == (1, 2)
    assert right.items() <= contents("ours").items()
    assert prepare(*flags)["reused"] == 3


def test_oversampling_is_refused_where_megatron_refuses_it():
    for number in range(12):
        random_dataset(f"tiny{number}", number, documents=2, longest=3)
    tiny = [word for number in range(12) for word in ("0.001", f"tiny{number}")]
    flags = ["--data-path", "1", "tiny0", *tiny, "--split", "1", "--train-iters", 9, *JOB, *NULL_TOKENIZER]
    with pytest.raises(IndexError, match="oversamples"):
        build_datasets(flags)
    message = run("dcp-prepare-cache", *flags, "--data-cache-path", "ours", status=1).stderr
    assert contents("ours") == {}
    assert_same_cache([*flags, "--mid-level-dataset-surplus", message.split("surplus ")[1].split()[0]])
