"""Unigram, WordPiece and their normalizers against `tokenizers`, on small tokenizers trained here."""

import json
import random
from functools import cache

import pytest
import sentencepiece
from commands import run
from token_checks import FRAGMENTS, assert_same_ids, every_code_point, preprocess, random_mixes
from token_references import load_tokenizer_json
from tokenizers import AddedToken, Regex, Tokenizer, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers import BertTokenizer

TRAINING = random_mixes(0, 400)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
# One or two characters of each class that a rule for grapheme clusters names.
GRAPHEME_PARTS = "a\u00aa\u00ae\u2122\U0001f600\u200d\u200c\u0301\u0340\u0903\u0600\u0d4e\u0915\u0958\u094d"
GRAPHEME_PARTS += "\u1100\u1161\u11a8\uac00\uac01\U0001f1e6\r\n\x01\0\u00ad "


def charsmap(**rules):
    """Takes the precompiled_charsmap out of a SentencePiece model. It is field 2 of field 3."""

    def field(message, wanted):
        def varint():
            nonlocal message
            size = next(i for i, byte in enumerate(message) if byte < 0x80) + 1
            digits, message = message[:size], message[size:]
            return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(digits))

        while True:
            key, value = varint(), varint()
            if key == wanted << 3 | 2:
                return message[:value]
            message = message[value:] if key & 7 == 2 else message

    return field(field(sentencepiece.SentencePieceNormalizer(**rules).serialized_model_proto(), 3), 2)


@cache
def nmt_nfkc():
    return norm.Precompiled(charsmap(rule_name="nmt_nfkc"))


@cache
def scored_tokens():
    """They are trained on unsplit text, so that a wrong split shows in the ids."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = norm.Replace(" ", "▁")
    tokenizer.train_from_iterator(TRAINING, trainers.UnigramTrainer(vocab_size=900, show_progress=False))
    tokens = sorted(map(tuple, json.loads(tokenizer.to_str())["model"]["vocab"]))
    return [("<unk>", 0.0), *(pair for pair in tokens if pair[0] not in "中\u0323,")]


def unigram(byte_fallback=True, more=()):
    """With byte fallback, the ids show every character of the normalized text."""
    return models.Unigram([*scored_tokens(), *((t, -20.0) for t in BYTE_TOKENS), *more], 0, byte_fallback)


@cache
def wordpiece_tokens():
    characters = sorted(set("".join(FRAGMENTS)) - set("中\u0323,"))
    words = sorted({token for token, _ in scored_tokens()} - set(characters))
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *characters, *words[::2], *(f"##{token}" for token in characters + words[::3])]
    return list(dict.fromkeys(token for token in tokens if token == token.strip() and "\n" not in token))


def wordpiece(**options):
    return models.WordPiece({t: i for i, t in enumerate(wordpiece_tokens())}, unk_token="[UNK]", **options)


def save(folder, model, normalizers=(), pre_tokenizers=(), added=("<x>",)):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = norm.Sequence(list(normalizers))
    tokenizer.pre_tokenizer = pre.Sequence(list(pre_tokenizers))
    tokenizer.add_tokens(list(added))
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def check(path, texts=None):
    added, reference = load_tokenizer_json(path)
    if texts is None:
        texts = random_mixes(2, 600, [*added, "<unk>", "##", "``"])
        texts += ["", "".join(texts * 8)]  # The last is long enough for workers to share.
    assert_same_ids(path.parent, texts, reference, "--tokenizer-model", path)


SPACE_RUNS = Regex(" {2,}")
UNIGRAM_PIPELINES = {
    "nothing": lambda: ([], []),
    "T5": lambda: ([nmt_nfkc()], [pre.WhitespaceSplit(), pre.Metaspace()]),
    "Flan-T5": lambda: ([nmt_nfkc(), norm.Replace(SPACE_RUNS, " ")], [pre.Metaspace()]),
    "transformers' converter": lambda: (
        [nmt_nfkc(), norm.Strip(left=False), norm.Replace(SPACE_RUNS, "▁")],
        [pre.Metaspace(prepend_scheme="first")],
    ),
    "ALBERT": lambda: (
        [norm.Replace("``", '"'), norm.NFKD(), norm.StripAccents(), norm.Lowercase(), nmt_nfkc()],
        [pre.WhitespaceSplit(), pre.Metaspace()],
    ),
    "trained by tokenizers": lambda: (
        [norm.Nmt(), norm.NFKC(), norm.Strip()],
        [pre.Metaspace(), pre.Digits()],
    ),
    "no split": lambda: ([], [pre.Metaspace(split=False)]),
    "first word only": lambda: ([], [pre.WhitespaceSplit(), pre.Metaspace(prepend_scheme="first")]),
    "any regex": lambda: (
        [norm.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "), norm.Replace("a", ""), norm.Replace(Regex("1*"), "b")],
        [pre.Metaspace(prepend_scheme="never")],
    ),
}


@pytest.mark.parametrize("name", UNIGRAM_PIPELINES)
def test_unigram_pipelines(tmp_path, name):
    added = ["<x>", AddedToken("<mask>", lstrip=True, normalized=False)]
    check(save(tmp_path, unigram(), *UNIGRAM_PIPELINES[name](), added))


def test_unknown_characters_fuse_and_the_last_of_a_repeated_token_counts(tmp_path):
    check(save(tmp_path, unigram(byte_fallback=False, more=[("the", -0.5)]), [], [pre.Metaspace()]))


def test_the_last_bit_of_a_score_decides_ties(tmp_path):
    """The order of tokens in a run depends on rounding, and so on how the reference parses scores."""
    generator = random.Random(1)
    letters = [chr(code) for code in range(0x400, 0x480)]
    vocab = [(c * count, -8 - generator.random()) for c in letters for count in (1, 2, 3)]
    path = save(tmp_path, models.Unigram(vocab, 0, False), [], [pre.WhitespaceSplit()])
    check(path, [" ".join(c * count for count in range(1, 30)) for c in letters])


def test_precompiled_replaces_short_grapheme_clusters(tmp_path):
    keys = [c for c in GRAPHEME_PARTS if c not in "\0a"] + ["a\u0301"]
    rules = tmp_path / "rules.tsv"
    rules.write_text(
        "".join(f"{' '.join(f'{ord(c):X}' for c in key)}\t{0x41 + i:X}\n" for i, key in enumerate(keys))
    )
    generator = random.Random(2)
    texts = ["".join(generator.choices(generator.sample(GRAPHEME_PARTS, 5), k=12)) for _ in range(10_000)]
    check(save(tmp_path, unigram(), [norm.Precompiled(charsmap(rule_tsv=str(rules)))]), texts)


@pytest.mark.parametrize("make", [nmt_nfkc, norm.BertNormalizer, norm.Lowercase, norm.StripAccents, norm.Nmt])
def test_normalizers_on_every_code_point(tmp_path, make):
    codes = [*range(0xD800), *range(0xE000, 0x30000), *range(0xE0000, 0xE0200), *range(0x30000, 0x110000, 97)]
    texts = ["".join(map(chr, codes[start : start + 64])) for start in range(0, len(codes), 64)]
    bytes_only = models.Unigram([(token, -1.0) for token in ["<unk>", *BYTE_TOKENS]], 0, True)
    check(save(tmp_path, bytes_only, [make()]), texts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": False},
        {"strip_accents": False, "clean_text": False},
        {"handle_chinese_chars": False},
    ],
    ids=str,
)
def test_bert(tmp_path, options):
    added = ["<X>", AddedToken("[MASK]", normalized=False)]
    check(save(tmp_path, wordpiece(), [norm.BertNormalizer(**options)], [pre.BertPreTokenizer()], added))


def test_bert_splits_at_every_punctuation_character(tmp_path):
    check(save(tmp_path, wordpiece(), [], [pre.BertPreTokenizer()]), every_code_point()[:2000:2])


@pytest.mark.parametrize(
    "options",
    [{"max_input_chars_per_word": 5}, {"continuing_subword_prefix": ""}, {"continuing_subword_prefix": "@"}],
    ids=str,
)
def test_wordpiece_options(tmp_path, options):
    check(save(tmp_path, wordpiece(**options), [], [pre.Whitespace()]))


@pytest.mark.parametrize("kind", ["BertWordPieceLowerCase", "BertWordPieceCase"])
def test_a_vocab_txt_gives_the_ids_of_transformers(tmp_path, kind):
    tokens = [token for token in wordpiece_tokens() if token.isprintable()]
    (tmp_path / "vocab.txt").write_bytes("\r\n".join(tokens).encode())
    peer = BertTokenizer.from_pretrained(tmp_path, do_lower_case=kind == "BertWordPieceLowerCase")
    if kind == "BertWordPieceCase":
        peer.add_special_tokens({"additional_special_tokens": [f"<extra_id_{i}>" for i in range(100)]})
    texts = random_mixes(3, 600, ["[MASK]", "[SEP]", "<extra_id_7>"])
    flags = ["--tokenizer-type", kind, "--vocab-file", tmp_path / "vocab.txt"]
    assert_same_ids(tmp_path, texts, lambda batch: peer(batch).input_ids, *flags)
    prefix = preprocess(tmp_path, ["the thes"], *flags)[1]
    assert "[CLS] the thes [SEP]" in run("dcp-inspect", prefix, "--document", 0).stdout


def test_a_start_that_a_normalizer_may_remove_is_not_guessed(tmp_path):
    path = save(tmp_path, unigram(), [norm.Strip()], [pre.Metaspace(prepend_scheme="first")])
    assert "prepend_scheme" in preprocess(tmp_path, ["a"], "--tokenizer-model", path, status=1)[0].stderr
