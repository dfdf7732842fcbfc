"""Synthetic datasets for the loader and cache suites, and megatron-core's datasets over them."""

import os
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np

VOCAB_SIZE = 50257
NULL_TOKENIZER = ["--tokenizer-type", "NullTokenizer", "--vocab-size", str(VOCAB_SIZE)]


def write_dataset(prefix: Path, documents: int, seed: int, *, sparse: bool, mean_length: int = 700) -> int:
    """Lengths are log-normal, by default with web text's mean. Returns the number of tokens."""
    random = np.random.default_rng(seed)
    lengths = (random.lognormal(np.log(mean_length) - 0.5, 1.0, documents) + 2).astype(np.int32)
    ends = np.cumsum(lengths, dtype=np.int64)
    with open(f"{prefix}.idx", "wb") as idx:
        idx.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, documents, documents + 1))
        lengths.tofile(idx)
        ((ends - lengths) * 2).tofile(idx)
        np.arange(documents + 1, dtype=np.int64).tofile(idx)
    with open(f"{prefix}.bin", "wb") as data:
        if sparse:
            os.ftruncate(data.fileno(), int(ends[-1]) * 2)
        else:
            tokens = random.integers(0, VOCAB_SIZE - 1, ends[-1], np.uint16)
            tokens[ends - 1] = VOCAB_SIZE - 1
            tokens.tofile(data)
    return int(ends[-1])


def megatron_builder(words: list[str], samples: int, cache: Path, length: int, **settings: Any) -> Any:
    """Its build() gives the datasets of `--data-path WORDS --split 100,0,0`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.datasets.utils import get_blend_from_list
        from megatron.core.tokenizers import MegatronTokenizer

    warnings.filterwarnings("ignore", module="megatron")
    masks = {"reset_position_ids": False, "reset_attention_mask": False, "eod_mask_loss": False}
    config = GPTDatasetConfig(
        random_seed=1234,
        sequence_length=length,
        blend=get_blend_from_list(words),
        split="100,0,0",
        path_to_cache=str(cache),
        tokenizer=MegatronTokenizer.from_pretrained(
            metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE, pad_id=-1
        ),
        create_attention_mask=False,
        **(masks | settings),
    )
    return BlendedMegatronDatasetBuilder(GPTDataset, [samples, 0, 0], lambda: True, config)
