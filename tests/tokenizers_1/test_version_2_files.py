"""The tokenizer.json files that `tokenizers` 1.x writes, which have another layout than those of 0.x."""

import collections
import itertools
import json

import pytest
from commands import real_tokenizer
from token_checks import assert_same_ids, preprocess, random_mixes
from token_references import load_tokenizer_json
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, piece_normalizers, processors
from tokenizers import pre_tokenizers as pre

TEXTS = ["", *random_mixes(8, 1500, ["<x>", "<y>"])]
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def spelled_in_bytes(text):
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    return "".join(chr(byte if byte in visible else 256 + others.index(byte)) for byte in text)


def make(byte_level, **parts):
    """A model that merges the commonest pairs of unsplit text, so that a wrong split shows in the ids."""
    text = "".join(TEXTS[:300])
    text = spelled_in_bytes(text.encode()) if byte_level else text.replace(" ", "▁")
    pairs = [pair for pair, _ in collections.Counter(itertools.pairwise(text)).most_common(400)]
    alphabet = spelled_in_bytes(range(256)) if byte_level else [f"<0x{byte:02X}>" for byte in range(256)]
    tokens = dict.fromkeys([*alphabet, *text, *map("".join, pairs)])
    vocab = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocab, pairs, byte_level=byte_level, byte_fallback=not byte_level))
    tokenizer.add_tokens([AddedToken("<x>", special=True, control=True), AddedToken("<y>", normalized=True)])
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    return tokenizer


def save(folder, tokenizer):
    tokenizer.save(folder / "tokenizer.json", pretty=False)
    return folder / "tokenizer.json"


CASES = {
    "bytes alone": lambda: make(True),
    "a built-in pattern": lambda: make(True, pre_tokenizer=pre.Split(Regex(GPT2))),
    "another pattern": lambda: make(True, pre_tokenizer=pre.Split(Regex(r"\p{L}{1,3}", syntax="oniguruma"))),
    "prefix space": lambda: make(
        True, piece_normalizer=piece_normalizers.PrefixSpace(), pre_tokenizer=pre.Split(Regex(GPT2))
    ),
    "template": lambda: make(
        True, post_processor=processors.TemplateProcessing([{"ids": [5, 6]}, {"seq": "A"}, {"ids": [7]}])
    ),
    **{
        f"metaspace {prepend}": lambda prepend=prepend: make(
            False,
            normalizer=normalizers.Replace("the", "a b"),
            piece_normalizer=piece_normalizers.Metaspace(prepend=prepend),
            pre_tokenizer=pre.Split("▁", "merged_with_next"),
        )
        for prepend in ("always", "first", "never")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_ids(tmp_path, case):
    path = save(tmp_path, CASES[case]())
    assert json.loads(path.read_text())["version"] == "2.0"
    assert_same_ids(tmp_path, TEXTS, load_tokenizer_json(path)[1], "--tokenizer-model", path)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"piece_normalizer": piece_normalizers.Metaspace(whitespace_match="any_unicode")}, "any_unicode"),
        ({"pre_tokenizer": pre.Split(Regex(r"\w+$"))}, "fancy_regex"),
        ({"normalizer": normalizers.Sequence([normalizers.NFC()])}, "NFC in a file of version 2.0"),
        ({"normalizer": normalizers.Lowercase()}, "Lowercase in a file of version 2.0"),
        ({"pre_tokenizer": pre.BertPreTokenizer()}, "BertPreTokenizer in a file of version 2.0"),
    ],
)
def test_steps_that_dcp_lacks_are_refused_by_name(tmp_path, parts, cause):
    path = save(tmp_path, make(False, **parts))
    assert cause in preprocess(tmp_path, ["a"], "--tokenizer-model", path, status=1)[0].stderr


@pytest.mark.parametrize("name", ["t5", "flan-t5"])
def test_a_real_unigram_tokenizer(tmp_path, name):
    path = save(tmp_path, Tokenizer.from_file(real_tokenizer(name) / "tokenizer.json"))
    assert_same_ids(tmp_path, TEXTS, load_tokenizer_json(path)[1], "--tokenizer-model", path)


@pytest.mark.parametrize("name", ["gpt2", "llama3", "deepseek-v3", "gpt-oss", "mistral-7b", "gemma3"])
def test_a_real_tokenizer_is_the_same_in_both_layouts(tmp_path, name):
    original = real_tokenizer(name) / "tokenizer.json"
    results = []
    for path in (original, save(tmp_path, Tokenizer.from_file(original))):
        prefix = preprocess(tmp_path, TEXTS, "--tokenizer-model", path)[1]
        with open(f"{prefix}.dcp/manifest.json") as manifest, open(f"{prefix}.bin", "rb") as tokens:
            results.append((json.load(manifest)["provenance"]["tokenizer"]["hash"], tokens.read()))
    assert results[0] == results[1]
