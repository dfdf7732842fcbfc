"""Each feature of the tokenizer files against its reference, on small tokenizers that are trained here."""

import base64
import io
import json
import subprocess
import sys
from functools import cache

import pytest
import sentencepiece
from commands import ROOT
from megatron.core.tokenizers.text.libraries.tiktoken_tokenizer import TikTokenTokenizer
from token_checks import assert_same_ids, every_code_point, random_mixes
from token_references import load_tokenizer_json
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers.convert_slow_tokenizer import bytes_to_unicode

TRAINING = random_mixes(0, 400)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
ONLY_BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)


@cache
def trained(byte_level):
    """The vocabulary and merges. Trained on unsplit text, they make a wrong split show in the ids."""
    tokenizer = Tokenizer(models.BPE())
    if byte_level:
        tokenizer.pre_tokenizer = ONLY_BYTES
        alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()}
    else:
        tokenizer.normalizer = norm.Replace(" ", "▁")
        alphabet = {"limit_alphabet": 90, "special_tokens": ["<unk>", *BYTE_TOKENS]}
    trainer = trainers.BpeTrainer(vocab_size=3000, max_token_length=12, show_progress=False, **alphabet)
    tokenizer.train_from_iterator(TRAINING, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def make(byte_level=True, model=None, added=(), **parts):
    tokenizer = Tokenizer(models.BPE(*trained(byte_level), **(model or {})))
    if byte_level:
        tokenizer.pre_tokenizer = ONLY_BYTES
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.add_tokens(list(added))
    return tokenizer


def ids_from(peer):
    return lambda texts: [encoding.ids for encoding in peer.encode_batch_fast(texts)]


def check(folder, tokenizer, texts=None):
    path = folder / "tokenizer.json"
    tokenizer.save(str(path))
    added, reference = load_tokenizer_json(path)
    if texts is None:
        texts = random_mixes(2, 1500, added)
        texts += ["", "".join(texts * 8)]  # The last is long enough for workers to share.
    assert_same_ids(folder, texts, reference, "--tokenizer-model", path)


def before_bytes(*splits):
    return make(pre_tokenizer=pre.Sequence([*splits, ONLY_BYTES]))


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+|\s+",
        r"'(?i:[sdmtk]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s",
        r"[\p{Han}]+|[\p{Lu}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}&&[^\p{Han}]]+",
        r" ?[^(\s|[.,!?…。，、।۔،])]+",
        r"(?=(\d{3})+(?!\d))",
        r"\b\w+\b|^.|\P{L}{,2}\Z|[\W\d]{2}?",
        r"\x41|\u00e9|\x{1F600}|[\-a-c\]]|(?<=\p{^N})\B|\s*",
    ],
)
def test_unknown_patterns(tmp_path, pattern):
    check(tmp_path, before_bytes(pre.Split(Regex(pattern), "isolated")), random_mixes(3, 3000))


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaviors(tmp_path, behavior, invert):
    for pattern in (Regex(r"[\p{L}\s]"), " ", Regex("1*")):
        check(tmp_path, before_bytes(pre.Split(pattern, behavior, invert)), random_mixes(4, 500))


LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
LLAMA3 += r"|\s*[\r\n]+|\s+(?!\S)|\s+"
PRE_TOKENIZERS = {
    "only the matches": pre.Sequence([pre.Split(Regex(LLAMA3), "removed", invert=True), ONLY_BYTES]),
    "prefix space": pre.ByteLevel(add_prefix_space=True),
    "digits": pre.Sequence([pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]),
    "splits after bytes": pre.Sequence(
        [
            pre.Punctuation("contiguous"),
            pre.ByteLevel(),
            pre.Digits(),
            pre.Split(Regex("[0-9]{3}"), "isolated"),
        ]
    ),
    "whitespace": pre.Sequence([pre.Whitespace(), ONLY_BYTES]),
    "whitespace split": pre.Sequence([pre.WhitespaceSplit(), ONLY_BYTES]),
}


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizers(tmp_path, name):
    check(tmp_path, make(pre_tokenizer=PRE_TOKENIZERS[name], added=["<x>"]))


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms(tmp_path, form):
    parts = {"normalizer": getattr(norm, form)(), "pre_tokenizer": pre.ByteLevel(add_prefix_space=False)}
    tokenizer = make(added=["<e\u0301>", "\ufb01!"], **parts)
    check(tmp_path, tokenizer)
    check(tmp_path, tokenizer, every_code_point()[:3100])


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("byte_level", [False, True])
def test_added_token_options(tmp_path, byte_level, normalized):
    def token(text, **options):
        return AddedToken(text, normalized=normalized, **options)

    added = [token("<a>"), token("<a>>"), token("<l>", lstrip=True), token("<r>", rstrip=True), token("\t")]
    added += [
        token("<b>", lstrip=True, rstrip=True),
        token("the", single_word=True),
        token("a b"),
        token("中"),
    ]
    added += [AddedToken("<other>", normalized=not normalized)]
    for marking in [norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]), norm.Replace(" ", "▁")]:
        check(tmp_path, make(byte_level, {"byte_fallback": not byte_level}, added, normalizer=marking))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_metaspace(tmp_path, scheme, split):
    metaspace = pre.Metaspace(prepend_scheme=scheme, split=split)
    check(tmp_path, make(False, {"byte_fallback": True}, ["<x>"], pre_tokenizer=metaspace))


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"unk_token": "<unk>"},
        {"unk_token": "<unk>", "fuse_unk": True},
        {"byte_fallback": True, "ignore_merges": True},
    ],
    ids=str,
)
def test_characters_without_tokens(tmp_path, model):
    check(tmp_path, make(False, model, normalizer=norm.Replace(" ", "▁")))


def test_post_processors(tmp_path):
    template = processors.TemplateProcessing("<a> <b> $A <b>", special_tokens=[("<a>", 5), ("<b>", 6)])
    for processor in [
        processors.Sequence([processors.ByteLevel(), template]),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
    ]:
        check(tmp_path, make(post_processor=processor), ["", "one", "two words"])


def test_truncation_and_padding_are_ignored(tmp_path):
    tokenizer = make()
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=50)
    check(tmp_path, tokenizer, ["a", "many more words than four tokens can hold"])


def test_vocab_and_merges_files(tmp_path):
    peer = make(pre_tokenizer=pre.ByteLevel(add_prefix_space=False))
    vocab, merges = peer.model.save(str(tmp_path))
    peer.add_special_tokens(["<|endoftext|>", "<extra>"])
    flags = ["--vocab-file", vocab, "--merge-file", merges, "--tokenizer-special-tokens", "<extra>"]
    assert_same_ids(tmp_path, random_mixes(5, 1000, ["<|endoftext|>", "<extra>"]), ids_from(peer), *flags)


IDENTITY = {"model_type": "bpe", "normalization_rule_name": "identity"}


@pytest.mark.parametrize(
    "settings",
    [
        {"model_type": "unigram"},
        {"model_type": "unigram", "byte_fallback": True, "normalization_rule_name": "identity"},
        {
            "model_type": "unigram",
            "user_defined_symbols": ["<x>", "ﬁ", "1"],
            "treat_whitespace_as_suffix": True,
        },
        {"model_type": "char"},
        {"model_type": "bpe", "user_defined_symbols": ["<x>", "ﬁ"]},
        IDENTITY,
        IDENTITY | {"byte_fallback": True, "remove_extra_whitespaces": False, "split_by_whitespace": False},
        IDENTITY | {"byte_fallback": True, "add_dummy_prefix": False, "user_defined_symbols": ["\n", "▁▁"]},
        IDENTITY | {"remove_extra_whitespaces": False, "user_defined_symbols": ["<x>", "the"]},
        IDENTITY | {"treat_whitespace_as_suffix": True},
    ],
    ids=str,
)
def test_sentencepiece(tmp_path, settings):
    model = io.BytesIO()
    sentences = iter(text for text in TRAINING if "\0" not in text)
    common = {"vocab_size": 700, "hard_vocab_limit": False, "character_coverage": 0.98, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=model, **common, **settings
    )
    (tmp_path / "spm.model").write_bytes(model.getvalue())
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    texts = random_mixes(6, 3000, ["<x>", "<s>", "<unk>"])
    texts += ["", "".join(texts * 4)]
    assert_same_ids(tmp_path, texts, peer.encode, "--tokenizer-model", tmp_path / "spm.model")


@pytest.mark.parametrize("pattern", ["v1", "v2"])
def test_tiktoken(tmp_path, pattern):
    byte_of = {char: byte for byte, char in bytes_to_unicode().items()}
    merged = [bytes(byte_of[char] for char in token) for token in trained(True)[0] if len(token) > 1]
    tokens = [bytes([byte]) for byte in range(256)] + sorted(
        merged, key=lambda token: (len(token) // 3, token)
    )
    entries = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for rank, token in enumerate(tokens)
    ]
    path = tmp_path / "tiktoken.json"
    path.write_text(json.dumps(entries))
    peer = TikTokenTokenizer(str(path), num_special_tokens=20, pattern=pattern, vocab_size=2500)
    flags = ["--tokenizer-type", "TikTokenizer", "--tokenizer-model", path, "--tiktoken-pattern", pattern]
    flags += ["--vocab-size", 2500, "--tiktoken-num-special-tokens", 20]
    texts = random_mixes(7, 5000, ["<s>", "</s>", "<SPECIAL_19>", "<SPECIAL_20>"]) + every_code_point()
    assert_same_ids(tmp_path, texts, lambda batch: list(map(peer.text_to_ids, batch)), *flags)


def test_unicode_tables_are_what_their_script_prints():
    folder = ROOT / "preprocess/tokenizer/unicode"
    printed = subprocess.run([sys.executable, folder / "generate_tables.py"], capture_output=True, check=True)
    assert printed.stdout == (folder / "tables.inc").read_bytes()
