"""Hugging Face tokenizers that dcp cannot encode with still give Megatron's ids and cache names."""

import json
from pathlib import Path

import pytest
from commands import run
from megatron_job import build_datasets, sample
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from training_data import batches, prepare, preprocess, random_dataset, snapshot

JOB = "--data-path a --split 1 --seq-length 32 --global-batch-size 8 --train-iters 2 --eval-interval 9"
FLAGS = [*JOB.split(), "--data-cache-path", "cache", "--eod-mask-loss", "--reset-position-ids"]
FLAGS += ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", "tokenizer"]
BERT = ["a", "[UNK]", "[CLS]", "[PAD]", "##b", "[SEP]", "[MASK]"]
ROBERTA = ["<s>", "<pad>", "</s>", "<unk>", "▁a", "b", "<mask>"]
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}


def numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def word_piece():
    return Tokenizer(models.WordPiece(numbered(BERT), unk_token="[UNK]"))


def unigram():
    return Tokenizer(models.Unigram([(token, -1.0) for token in ROBERTA], unk_id=3))


def word_level():
    return Tokenizer(models.WordLevel(numbered(ROBERTA), unk_token="<unk>"))


def lowercase_bpe():
    tokenizer = Tokenizer(models.BPE(numbered(ROBERTA), [], unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(["<end>", "<fill>"])
    return tokenizer


def plain_bpe():
    return Tokenizer(models.BPE(numbered(ROBERTA), [], unk_token="<unk>"))


def save(tokenizer, settings, model_type=None):
    Path("tokenizer").mkdir()
    tokenizer.save("tokenizer/tokenizer.json")
    Path("tokenizer/tokenizer_config.json").write_text(json.dumps(settings))
    if model_type:
        Path("tokenizer/config.json").write_text(json.dumps({"model_type": model_type}))


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1, ids=10)  # Every id is frequent, so the masks show which are EOD and pad.


@pytest.mark.parametrize(
    "make, settings, model_type",
    [
        (word_piece, {}, "bert"),
        (word_piece, {"tokenizer_class": "BertTokenizer", "pad_token": "[MASK]"}, None),
        (word_piece, {**GENERIC, "sep_token": "[SEP]"}, None),
        (unigram, {}, "xlm-roberta"),
        (unigram, {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}, None),
        (word_level, {**GENERIC, "eos_token": "</s>", "pad_token": "</s>"}, None),
        # AutoTokenizer gives new ids to the tokens that tokenizer.json lacks.
        (word_level, {**GENERIC, "pad_token": "<p>", "eos_token": "<e>", "bos_token": "<b>"}, None),
        (lowercase_bpe, {**GENERIC, "eos_token": "<end>", "pad_token": "<fill>"}, None),
        (plain_bpe, {}, "roberta"),
    ],
)
def test_the_cache_and_the_masks_are_megatrons(make, settings, model_type):
    save(make(), settings, model_type)
    prepare(*FLAGS)
    before = snapshot("cache")
    train = build_datasets(FLAGS)[0]
    assert snapshot("cache") == before
    theirs = [sample(train, i) for i in range(16)]
    assert any(0 in item["loss_mask"] for item in theirs)
    assert [{key: batch[key][0] for key in theirs[0]} for batch in batches(*FLAGS, "--steps", 2)] == theirs


def test_defaults_that_dcp_does_not_know_are_not_guessed():
    save(unigram(), {"tokenizer_class": "PegasusTokenizer"})
    assert "defaults of PegasusTokenizer" in run("dcp-batches", *FLAGS, status=2).stderr


def test_such_a_tokenizer_still_cannot_encode_or_pass_for_another():
    save(word_level(), {}, "roberta")
    made = preprocess("bytes", ["some text"] * 50, "--tokenizer-type", "ByteTokenizer")
    encoding = run("dcp-preprocess", "--input", "bytes.jsonl", *FLAGS[-2:], "--output-prefix", "b", status=1)
    assert "WordLevel is not supported" in encoding.stderr
    assert "was made with ByteTokenizer" in run("dcp-batches", *FLAGS, "--data-path", made, status=1).stderr
    Path("tokenizer/tokenizer.json").write_text('{"model": {"type": "WordPiece", "vocab": {"a"')
    assert "tokenizer.json" in run("dcp-batches", *FLAGS, status=1).stderr
