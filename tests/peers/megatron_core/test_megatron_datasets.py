"""dcp-preprocess, dcp-merge and dcp-inspect against megatron-core's builder and reader."""

import json
import random

import numpy as np
import pytest
import torch
from commands import real_corpus, real_tokenizer, run
from corpora import EOD, Job, random_texts, read_pair, write_corpus
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder
from tokenizers import Tokenizer


def build(prefix, values, encode, vocab_size, eod):
    """As Megatron's preprocess_data.py does it."""
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=DType.optimal_dtype(vocab_size))
    for value in values:
        sequences = [ids for ids in map(encode, [value] if isinstance(value, str) else value) if ids]
        if sequences:
            sequences[-1].append(eod)
        builder.add_document([token for ids in sequences for token in ids], [len(ids) for ids in sequences])
    builder.finalize(f"{prefix}.idx")
    return read_pair(prefix)


def test_strings_lists_and_empty_texts(tmp_path):
    chance = random.Random(1)
    texts = random_texts(500)
    values = [
        "",
        *[chance.choice([text, chance.choices(texts, k=chance.randrange(4))]) for text in texts],
        [],
    ]
    job = Job(tmp_path, write_corpus(tmp_path / "in.jsonl", values))
    job.run()
    same = read_pair(job.prefix()) == build(
        tmp_path / "peer", values, lambda text: [*text.encode()], 257, EOD
    )
    assert same
    assert IndexedDataset(str(job.prefix()))[0].dtype == np.uint16


@pytest.mark.parametrize(
    ("name", "eod", "bos"),
    [("gpt2", "<|endoftext|>", None), ("qwen3", "<|im_end|>", None), ("mistral-7b", "</s>", 1)],
)
def test_real_tokenizers_frame_sequences_as_megatron_does(tmp_path, name, eod, bos):
    folder = real_tokenizer(name)
    with open(real_corpus("prose")) as corpus:
        texts = [json.loads(next(corpus))["text"] for _ in range(150)]
    values = ["", *texts[:20], texts[20:25], ["", "a"], "\n".join(texts)]
    peer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    expected = build(
        tmp_path / "peer",
        values,
        lambda text: peer.encode(text).ids,
        peer.get_vocab_size(),
        peer.token_to_id(eod),
    )
    flags = ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", folder, "--workers", 3]
    job = Job(tmp_path, write_corpus(tmp_path / "in.jsonl", values), flags=flags)
    report = job.run(*(["--prepend-bos"] if bos else []))
    assert (report["bos_id"], report["eod_id"]) == (bos, peer.token_to_id(eod))
    same = read_pair(job.prefix()) == expected
    assert same
    assert texts[0].strip() in run("dcp-inspect", job.prefix(), "--document", 1, "--verify").stdout


@pytest.mark.parametrize(("dtype", "multimodal"), [(np.uint16, False), (np.int32, True), (np.float64, False)])
def test_merge(tmp_path, dtype, multimodal):
    chance = random.Random(2)
    (tmp_path / "parts").mkdir()
    prefixes = [str(tmp_path / "parts" / name) for name in ["9", "10", "a.b", "a", "B"]]
    for prefix in prefixes:
        builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=dtype, multimodal=multimodal)
        for _ in range(40):  # Some documents are empty.
            builder.add_item(torch.arange(chance.randrange(1, 9)), mode=chance.randrange(3))
            for _ in range(chance.randrange(3)):
                builder.end_document()
        builder.end_document()  # Megatron rejects an index whose last sequences are in no document.
        builder.finalize(f"{prefix}.idx")
    peer = IndexedDatasetBuilder(str(tmp_path / "peer.bin"), dtype=dtype, multimodal=multimodal)
    for prefix in sorted(prefixes):
        peer.add_index(prefix)
    peer.finalize(str(tmp_path / "peer.idx"))

    command = ["dcp-merge", "--input", tmp_path / "parts", "--output-prefix", tmp_path / "ours"]
    assert "--multimodal" in run(*command, *([] if multimodal else ["--multimodal"]), status=1).stderr
    run(*command, *(["--multimodal"] if multimodal else []))
    assert read_pair(tmp_path / "ours") == read_pair(tmp_path / "peer")
    found = json.loads(run("dcp-inspect", tmp_path / "peer", "--verify", "--json").stdout)
    assert (found["sequences"], found["multimodal"]) == (200, multimodal)
