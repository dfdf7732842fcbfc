"""The kinds of command line in Megatron-LM's guides and examples, with the program's name changed."""

import json
import shlex
from pathlib import Path

import pytest
from chats import TinyTokenizer, read_documents
from commands import run
from training_data import prepare, preprocess

TEXTS = [f"document {number} " * 40 for number in range(2000)]
HUGGING_FACE = "--tokenizer-type HuggingFaceTokenizer --tokenizer-model tokenizer"
PAIR = "--vocab-file vocab.json --merge-file merges.txt"
GPT2 = f"--tokenizer-type GPT2BPETokenizer {PAIR}"
# Megatron's own checks demand these, even of prepare_cache.py.
MODEL = "--num-layers 32 --hidden-size 4096 --num-attention-heads 32 --max-position-embeddings 2048"
JOB = f"--data-path d_text_document --data-cache-path cache --seq-length 2048 {MODEL}"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.json").write_text("".join(json.dumps({"text": t, "title": "t"}) + "\n" for t in TEXTS))
    vocabulary = json.loads((TinyTokenizer(tmp_path).path / "tokenizer.json").read_text())["model"]["vocab"]
    Path("vocab.json").write_text(json.dumps(vocabulary | {"<|endoftext|>": 256}))
    Path("merges.txt").write_text("#version: 0.2\n")
    Path("tokenizer.model").write_bytes(b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02")  # SentencePiece's start.


def dcp_preprocess(flags, **options):
    return run("dcp-preprocess", "--input", "corpus.json", "--output-prefix", "d", *flags.split(), **options)


@pytest.mark.parametrize(
    ("flags", "before", "after"),
    [
        (f"{HUGGING_FACE} --workers 8 --append-eod", [258], [259]),
        (
            f"{HUGGING_FACE} --workers 8 --find-optimal-num-workers --workers-to-check 4 8 --max-documents 5",
            [258],
            [],
        ),
        (f"{GPT2} --append-eod", [], [256]),
        (f"{GPT2} --append-eod --workers 16 --partitions 4 --keep-sequential-samples", [], [256]),
        (f"{GPT2} --json-key text", [], []),
        # Those of its releases up to 2023.
        (f"{GPT2} --dataset-impl mmap --append-eod --workers 2 --chunk-size 25", [], [256]),
    ],
)
def test_preprocess_data(flags, before, after):
    dcp_preprocess(flags)
    assert read_documents("d_text_document") == [[*before, *text.encode(), *after] for text in TEXTS]


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (
            "--vocab-file vocab.txt --tokenizer-type BertWordPieceLowerCase --split-sentences",
            2,
            "--split-sentences is not",
        ),
        (
            "--vocab-file vocab.txt --tokenizer-type MultimodalTokenizer",
            2,
            "MultimodalTokenizer is not supported",
        ),
        (f"{GPT2} --dataset-impl lazy", 2, "--dataset-impl lazy is not supported"),
        (GPT2.replace("--vocab-file", "--vocab"), 2, "did you mean --vocab-file"),
        (f"{HUGGING_FACE}.model", 1, "give --tokenizer-type SentencePieceTokenizer"),
    ],
)
def test_preprocess_data_lines_that_are_refused(flags, status, reason):
    assert reason in dcp_preprocess(flags, status=status).stderr
    assert not list(Path().glob("d_*"))


def test_preprocess_data_fast_is_told_how_to_leave_bos_out_as_it_does():
    flags = f"{HUGGING_FACE} --json-keys text --use-gigatoken --append-eod"
    remedy = dcp_preprocess(flags).stdout.split()[-1].rstrip(".")
    assert "Note" not in dcp_preprocess(f"{flags} {remedy} --overwrite").stdout
    assert read_documents("d_text_document") == [[*text.encode(), 259] for text in TEXTS]


def test_merge_datasets():
    Path("parts").mkdir()
    parts = [preprocess(f"parts/{i}", TEXTS[i::2], *GPT2.split()) for i in range(2)]
    for corpus in Path("parts").glob("*.jsonl"):
        corpus.unlink()
    run("dcp-merge", "--input", "parts", "--output-prefix", "output/merged")
    assert read_documents("output/merged") == read_documents(parts[0]) + read_documents(parts[1])


@pytest.mark.parametrize(
    ("tokenizer", "flags", "samples"),
    [
        (GPT2, "--split 99,1,0 --global-batch-size 32 --micro-batch-size 1 --train-iters 10", 320),
        (GPT2, "--split 99,1,0 --micro-batch-size 2 --train-iters 10 --prepare-cache-world-size 64", 1280),
        (
            GPT2,
            "--micro-batch-size 2 --train-iters 10 --prepare-cache-world-size 64 --context-parallel-size 2 "
            "--tensor-model-parallel-size 4 --pipeline-model-parallel-size 2 --calculate-per-token-loss",
            80,
        ),
        (
            HUGGING_FACE,
            "--split 949,50,1 --global-batch-size 8 --train-samples 800 --vocab-size 128256 --num-workers 1 "
            "--no-create-attention-mask-in-dataloader --no-mmap-bin-files --dataloader-fast-cache-load "
            "--dataloader-defer-npy-index-mmap --per-dataset-sequences-path sequences.json",
            800,
        ),
    ],
)
def test_prepare_cache(tokenizer, flags, samples):
    dcp_preprocess(f"{tokenizer} --append-eod")
    line = f"{JOB} {tokenizer} {flags}".split()
    assert prepare(*line)["sets"][0]["samples_requested"] == samples
    assert prepare(*line, "--check")["ready"]


def test_prepare_cache_with_a_training_scripts_arguments():
    dcp_preprocess(f"{GPT2} --append-eod")
    # As in the GPT-3 example, the tokenizer's type is left to its default.
    training = "--fp16 --lr 6.0e-5 --lr-warmup-fraction .001 --save 'my checkpoints' --attention-backend auto"
    line = shlex.split(f"{JOB} {PAIR} --global-batch-size 16 --train-iters 50 --eval-interval 10 {training}")
    assert "--ignore-unknown" in run("dcp-prepare-cache", *line, status=2).stderr
    line.append("--ignore-unknown")
    assert [each["samples_requested"] for each in prepare(*line)["sets"]] == [800, 9600, 1600]
    for flags in ("--rampup-batch-size 16 16 5000", "--mock-data", "--tokenizer-metadata metadata.json"):
        refusal = run("dcp-prepare-cache", *line, *flags.split(), status=2).stderr
        assert f"{flags.split()[0]} is not supported: " in refusal
