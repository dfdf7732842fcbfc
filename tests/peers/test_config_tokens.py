"""Tokens that only the files beside tokenizer.json declare, against transformers' AutoTokenizer."""

import json
import random
from pathlib import Path

import pytest
from commands import run
from token_checks import preprocess, read_documents
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer

# The last two are in the model's vocabulary.
TEXTS = [f"<{letter}>" for letter in "zyxwvutsr"] + ["<z>>", "b<", "ab", "c"]
OPTIONS = ["lstrip", "rstrip", "single_word", "normalized"]


def write_tokenizer(folder, added=(), **files):
    vocabulary = {token: i for i, token in enumerate([*"abc<>zyxwvutsr_ ", "ab", "bc"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("b", "c"), ("a", "b")]))
    tokenizer.normalizer = normalizers.Replace("_", "<")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "isolated")
    tokenizer.add_tokens(list(added))
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    files["tokenizer_config"] = {"tokenizer_class": "PreTrainedTokenizerFast", **files["tokenizer_config"]}
    for name, contents in files.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return folder


def random_tokenizer(folder, draw):
    def options(text):
        return {"content": text} | {option: draw.random() < 0.3 for option in OPTIONS}

    def some(most):
        return draw.sample(TEXTS, draw.randint(0, most))

    def roles(spell):
        keys = ["pad_token", "eos_token", "video_token", "bos_token", "image_token", "mask_token"]
        keys = draw.sample(keys, draw.randint(0, 4))
        return {key: spell(text) for key, text in zip(keys, draw.sample(TEXTS, len(keys)), strict=True)}

    config = roles(lambda text: draw.choice([text, {"__type": "AddedToken", **options(text)}]))
    if draw.random() < 0.5:
        config["additional_special_tokens"] = some(3)
    if draw.random() < 0.5:
        config["extra_special_tokens"] = draw.choice([some(3), dict(zip(["z", "a"], some(2), strict=False))])
    if draw.random() < 0.5:
        listed = [options(text) | {"special": draw.random() < 0.5} for text in some(4)]
        config["added_tokens_decoder"] = dict(zip(draw.sample(range(95, 105), 4), listed, strict=False))
    files = {"tokenizer_config": config}
    if draw.random() < 0.5:
        files["special_tokens_map"] = roles(lambda text: draw.choice([text, options(text)]))
        files["special_tokens_map"][draw.choice(["additional", "extra"]) + "_special_tokens"] = some(3)
    if draw.random() < 0.5:
        files["added_tokens"] = dict(zip(some(3), draw.sample(range(100, 110), 3), strict=False))
    return write_tokenizer(folder, [AddedToken(**options(text)) for text in some(3)], **files)


@pytest.mark.parametrize("seed", range(150))
def test_the_ids_are_autotokenizers(tmp_path, seed):
    draw = random.Random(seed)
    folder = random_tokenizer(tmp_path / "t", draw)
    texts = ["".join(draw.choices([*TEXTS, "a", " ", " ", "_z>", "_y>"], k=12)) for _ in range(100)]
    peer = AutoTokenizer.from_pretrained(folder)
    prefix = preprocess(tmp_path, texts, "--tokenizer-model", folder)[1]
    for text, ids, expected in zip(texts, read_documents(prefix), peer(texts).input_ids, strict=True):
        assert ids.tolist() == expected, text
    info = json.loads(Path(f"{prefix}.dcp/manifest.json").read_text())["provenance"]["tokenizer"]
    assert (info["vocab_size"], info["eos_id"], info["pad_id"]) == (
        len(peer),
        peer.eos_token_id,
        peer.pad_token_id,
    )


def test_data_made_without_the_tokens_still_opens_but_never_mixes(tmp_path):
    """Older releases gave such a tokenizer the hash that it has without its settings."""
    flags = ["--tokenizer-model", write_tokenizer(tmp_path / "t", tokenizer_config={})]
    old = preprocess(tmp_path, ["a<z>b"] * 9, *flags)[1]
    write_tokenizer(tmp_path / "t", tokenizer_config={"additional_special_tokens": ["<z>"]})
    new = preprocess(tmp_path, ["a<z>b"] * 9, *flags)[1]
    assert run("dcp-inspect", old, "--document", 0).stdout == "a<z>b\n"
    job = [*flags, "--split", 1, "--seq-length", 4, "--global-batch-size", 1, "--train-iters", 1]
    run("dcp-batches", "--data-path", old, *job)
    assert "one tokenizer" in run("dcp-batches", "--data-path", old, new, *job, status=1).stderr
    write_tokenizer(tmp_path / "t", tokenizer_config={"additional_special_tokens": ["<y>"]})
    assert "was made with" in run("dcp-batches", "--data-path", new, *job, status=1).stderr
