"""The jobs behind tests/fixtures/3dbddee, for the script that made those files and for their tests."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from corpora import BYTES, random_texts, write_corpus

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/3dbddee/files"
TEXTS = {name: random_texts(30, longest=12, seed=seed) for seed, name in enumerate("ab")}

COMMON = {"data_cache_path": "cache", "split": "1", "micro_batch_size": 2, "train_iters": 5, "eval_iters": 0}
TRAINING_JOBS: dict[str, dict[str, Any]] = {
    "blend": {
        "data_path": [2, "data/a_text_document", 1, "data/b_text_document"],
        "seq_length": 16,
        **COMMON,
    },
    "chats": {"data_path": ["data/c_messages_document"], "sft": True, "seq_length": 96, **COMMON},
}


def write_inputs() -> list[str]:
    """A job's fingerprint holds its inputs' times and absolute paths, so these are the same everywhere."""
    for name, texts in TEXTS.items():
        os.utime(write_corpus(Path(f"{name}.jsonl"), texts), (10**9, 10**9))
    return [f"/proc/self/cwd/{name}.jsonl" for name in TEXTS]


def preprocess_command(folder: str) -> list[str]:
    flags = ["--output-prefix", f"{folder}/ab", *BYTES, "--workers", "1"]
    return ["dcp-preprocess", "--input", *write_inputs(), *flags]


def values_of(steps: Iterable[Any]) -> list[dict[str, Any]]:
    keys = ("tokens", "labels", "loss_mask", "position_ids")
    return [{key: batch[key].astype(int).tolist() for key in keys} for step in steps for batch in step]
