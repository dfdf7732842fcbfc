"""Runs pretrain_script.py, on stock Megatron or under `-m dcp_data.megatron`, and reads what it recorded."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import megatron_job  # noqa: F401  It preloads Megatron for forked ranks.
from commands import ROOT, run
from ranks import on_ranks

SCRIPT = Path(__file__).with_name("pretrain_script.py")
TOKENIZER = "--tokenizer-type NullTokenizer --vocab-size 257"
# What dcp-prepare-cache needs to know of the job.
DATA_PATH = "--data-path 0.7 a_text_document 0.3 b_text_document"
DATA = f"""{TOKENIZER} --split 8,1,1 --data-cache-path cache
    --seq-length 32 --global-batch-size 8 --train-iters 12 --eval-interval 4 --eval-iters 1"""
# Megatron runs these without TransformerEngine and Apex.
MODEL = """--num-layers 2 --hidden-size 32 --num-attention-heads 2 --max-position-embeddings 128 --lr 1e-2
    --micro-batch-size 2 --transformer-impl local --no-persist-layer-norm --no-gradient-accumulation-fusion
    --no-masked-softmax-fusion --no-bias-gelu-fusion --no-bias-dropout-fusion --no-rope-fusion
    --hidden-dropout 0 --attention-dropout 0 --ckpt-format torch --no-one-logger"""
ON_CPU = "--distributed-backend gloo --use-cpu-initialization --num-workers 0"
ENVIRONMENT = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUDA_DEVICE_MAX_CONNECTIONS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_ALGO": "Ring",
    "NCCL_SOCKET_IFNAME": "lo",
    "NVTE_ALLOW_NONDETERMINISTIC_ALGO": "0",
    "OMP_NUM_THREADS": "1",
    "TORCHDYNAMO_DISABLE": "1",
}


def prepare_job():
    """From text to datasets and their cache, in the current folder. A word of the text is a token's id."""
    texts = [json.loads(line)["text"] for line in (ROOT / "samples/corpus.jsonl").read_text().splitlines()]
    for name, part in {"a": texts[::2], "b": texts[1::2]}.items():
        records = (
            json.dumps({"text": " ".join(map(str, text.encode()[: 5 + len(text) % 40]))}) for text in part
        )
        Path(f"{name}.jsonl").write_text("\n".join(records))
        flags = f"--input {name}.jsonl --output-prefix {name} --append-eod {TOKENIZER}"
        run("dcp-preprocess", *flags.split())
    run("dcp-prepare-cache", *DATA.split(), *DATA_PATH.split())


def _words(flags, device, record, dcp, script=SCRIPT, data_path=DATA_PATH, options=()):
    job = f"{DATA} {data_path} {MODEL} {ON_CPU if device == 'cpu' else ''} {flags}"
    if "--train-samples" in flags:
        job = job.replace("--train-iters 12", "")
    return [
        *(["-m", "dcp_data.megatron", *options] if dcp else []),
        str(script),
        *job.split(),
        "--record",
        record,
    ]


def _records(folder, ranks):
    return [
        [*map(json.loads, Path(folder, f"{rank}.jsonl").read_text().splitlines())] for rank in range(ranks)
    ]


def under_torchrun(ranks, flags="", *, dcp, device="cpu"):
    """Each rank's micro-batches, and the job's standard error."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    with tempfile.TemporaryDirectory() as record:
        command = [
            sys.executable,
            *torchrun,
            f"--nproc-per-node={ranks}",
            *_words(flags, device, record, dcp),
        ]
        done = subprocess.run(
            command, env=os.environ | ENVIRONMENT, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr[-8000:]
        return _records(record, ranks), done.stderr


def forked(ranks, flags="", *, dcp, **changes):
    """Each rank's micro-batches. This is quicker than torchrun, as the ranks need not import torch."""
    with tempfile.TemporaryDirectory() as record:
        on_ranks(
            ranks, _run_as_python_would, ranks, os.getcwd(), _words(flags, "cpu", record, dcp, **changes)
        )
        return _records(record, ranks)


def _run_as_python_would(rank, ranks, folder, words):
    os.chdir(folder)
    sys.path.append(folder)
    os.environ |= ENVIRONMENT | {"RANK": str(rank), "LOCAL_RANK": "0", "WORLD_SIZE": str(ranks)}
    # Megatron exits at --exit-interval.
    try:
        if words[0] == "-m":
            sys.argv = words[1:]
            runpy.run_module(words[1], run_name="__main__")
        else:
            sys.argv = words
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
