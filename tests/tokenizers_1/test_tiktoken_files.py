"""Rank files and tekken.json, against `tiktoken` and the models' own packages, which ship the real files."""

import base64
import hashlib
import json
import os
from functools import cache
from importlib import import_module
from pathlib import Path

import mistral_common
import pytest
import tiktoken
from commands import real_corpus
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken_ext import openai_public
from token_checks import assert_same_ids, corpus_texts, encode, every_code_point, preprocess, random_mixes

TEKKEN = Path(mistral_common.__file__).parent / "data/tekken_240911.json"
CORPUS_BYTES = int(os.environ.get("DCP_CORPUS_MEGABYTES", "3")) * 1_000_000
CASED = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
KIMI_PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        *(
            rf"[^\r\n\p{{L}}\p{{N}}]?{CASED[0]}{upper}{CASED[1]}{lower}(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
            for upper, lower in ["*+", "+*"]
        ),
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)


def llama_path(version):
    return Path(import_module(f"llama_models.llama{version}.tokenizer").__file__).with_name("tokenizer.model")


@cache
def llama(version):
    return import_module(f"llama_models.llama{version}.tokenizer").Tokenizer(llama_path(version)).model


def write_ranks(path, ranks):
    path.write_bytes(b"".join(base64.b64encode(token) + b" %d\n" % rank for token, rank in ranks.items()))
    return path


def first_ranks(count):
    return {token: rank for token, rank in llama(3)._mergeable_ranks.items() if rank < count}


def with_special_tokens(encoding):
    return lambda texts: [encoding.encode(text, allowed_special="all") for text in texts]


def kimi(folder):
    """Kimi's pattern and settings around Llama 4's ranks, which have many Han tokens."""
    ranks = llama(4)._mergeable_ranks
    write_ranks(folder / "tiktoken.model", ranks)
    named = {200000: "[BOS]", 200001: "[EOS]", 200002: "<|im_end|>", 200255: "[PAD]"}
    settings = {
        "added_tokens_decoder": {i: {"content": text, "special": True} for i, text in named.items()},
        "auto_map": {"AutoTokenizer": ["tokenization_kimi.TikTokenTokenizer", None]},
        "tokenizer_class": "TikTokenTokenizer",
        "eos_token": "[EOS]",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    special = {named.get(i, f"<|reserved_token_{i}|>"): i for i in range(200000, 200256)}
    return tiktoken.Encoding("kimi", pat_str=KIMI_PATTERN, mergeable_ranks=ranks, special_tokens=special)


@pytest.fixture(scope="module", params=["llama3", "llama4", "kimi", "tekken"])
def model(request, tmp_path_factory):
    """The path to give dcp, the special tokens by id, the EOD and the reference."""
    if request.param == "tekken":
        peer = Tekkenizer.from_file(TEKKEN)
        special = [peer.id_to_piece(i) for i in range(peer.num_special_tokens)]
        return TEKKEN, special, peer.eos_id, lambda texts: [peer.encode(t, False, False) for t in texts]
    path = tmp_path_factory.mktemp("kimi") if request.param == "kimi" else llama_path(request.param[-1])
    encoding = kimi(path) if request.param == "kimi" else llama(request.param[-1])
    special = sorted(encoding._special_tokens, key=encoding._special_tokens.get)
    return path, special, encoding._special_tokens[special[1]], with_special_tokens(encoding)


def test_random_mixes_and_every_special_token(tmp_path, model):
    path, special, eod, reference = model
    texts = random_mixes(1, 2000, [*special[:20], "\u2e80", "\u3005", "\U00016ff0"])
    texts += ["a".join(special), "".join(texts * 4)]  # The last is long enough for workers to share.
    texts += every_code_point()[:400]
    with_eod = lambda batch: [[*ids, eod] for ids in reference(batch)]  # noqa: E731
    assert_same_ids(tmp_path, texts, with_eod, "--tokenizer-model", path, "--append-eod")


@pytest.mark.parametrize("corpus", ["prose", "multilingual", "code"])
def test_corpus(tmp_path, corpus, model):
    texts = corpus_texts(real_corpus(corpus), CORPUS_BYTES)
    assert_same_ids(tmp_path, texts, model[3], "--tokenizer-model", model[0])


def test_cl100k_is_recognized_under_any_name(tmp_path, monkeypatch):
    """Llama 3's ranks start with those of cl100k_base, as tiktoken's own hash confirms."""
    path = write_ranks(tmp_path / "ranks", first_ranks(100256))

    def load(url, expected_hash):
        assert hashlib.sha256(path.read_bytes()).hexdigest() == expected_hash
        return first_ranks(100256)

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", load)
    encoding = tiktoken.Encoding(**openai_public.cl100k_base())
    texts = random_mixes(2, 3000, list(encoding._special_tokens))
    assert_same_ids(tmp_path, texts, with_special_tokens(encoding), "--tokenizer-model", path)


@pytest.mark.parametrize("pattern", [KIMI_PATTERN, r"(?i:'s)|\p{L}++|\d{1,2}|\s+(?!\S)|[.,]"])
def test_any_other_rank_file_takes_its_pattern_from_the_flag(tmp_path, pattern):
    path = write_ranks(tmp_path / "my.tiktoken", first_ranks(5000))
    special = {"<e>": 5000, "<f>": 5001}
    encoding = tiktoken.Encoding(
        "my", pat_str=pattern, mergeable_ranks=first_ranks(5000), special_tokens=special
    )
    flags = ["--tokenizer-model", path, "--tiktoken-pattern", pattern, "--tokenizer-special-tokens", *special]
    assert_same_ids(tmp_path, random_mixes(3, 1000, list(special)), with_special_tokens(encoding), *flags)


def test_a_newer_tekken_lists_its_special_tokens(tmp_path):
    vocab = [
        {"rank": rank, "token_bytes": base64.b64encode(bytes([rank])).decode(), "token_str": None}
        for rank in range(256)
    ]
    special = [
        {"rank": i, "token_str": t, "is_control": True} for i, t in enumerate(["</s>", "<s>", "<pad>"])
    ]
    config = {
        "pattern": r"\s+|\S+",
        "default_vocab_size": 261,
        "default_num_special_tokens": 5,
        "version": "v13",
    }
    path = tmp_path / "tekken.json"
    path.write_text(json.dumps({"config": config, "vocab": vocab, "special_tokens": special}))
    expected = Tekkenizer.from_file(path).encode("a <s>", bos=True, eos=True)
    assert encode(tmp_path, ["a <s>"], "--tokenizer-model", tmp_path, "--prepend-bos", "--append-eod") == [
        expected
    ]
    refusal = preprocess(tmp_path, ["a"], "--tokenizer-model", path, "--tiktoken-pattern", "v1", status=2)[0]
    assert "--tiktoken-pattern contradicts" in refusal.stderr
