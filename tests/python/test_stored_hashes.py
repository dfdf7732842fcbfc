"""Hashes that release 0.1.0 stored. They depend on how numbers and strings are written as text."""

import itertools
import json
import zlib
from pathlib import Path

import pytest
from dcp_data import Loader
from training_data import preprocess, write_documents


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A record's name depends on the datasets' paths.


def test_the_loaders_state_and_the_cache_records_name():
    for i, name in enumerate("abc"):
        write_documents(name, [[(7 * d + t + i) % 900 for t in range(5 + d % 11)] for d in range(300)])
    # For each of these numbers, an exponent would be shorter than the digits.
    job = {"data_path": [100000, "a", 10, "b", 0.0001, "c"], "mid_level_dataset_surplus": 0.0005}
    job |= {"split": "9998,1,1", "seq_length": 8, "micro_batch_size": 4, "train_iters": 5, "eval_iters": 0}
    with Loader(**job, data_cache_path="cache") as loader:
        next(loader)
        state = loader.state_dict()
        state["shuffle"], _, history = state["shuffle"].partition(":")
        assert history == (
            "AAEBkv1u4yzn3nxmJ85v0q--1is2uEAAIymBAAADh8m_4vkh8l2Qm4g8iSBVD52wugjgx2p8wKm4g8iSBCB0rnx31_hw3y8D"
            "m4g8iSBCA.0s8m25rtn-k2K"
        )
        assert state == {
            "blend": "234a66f464911771a73ce496ce191823",
            "consumed_samples": 4,
            "data": "3 datasets, a76aa57f74450b57f90edd76dc72e5fb",
            "phase_start": 0,
            "samples": "GPT",
            "seed": "1234",
            "seq_length": "8",
            "shuffle": "f19ad84274cf6d1759763c989e1da515",
            "split": "train from 0 to 0.9998",
            "version": 2,
        }
    assert Path("cache/84395d90439fc62d62f363f79546f032-dcp-train-record.json").exists()
    with Loader(**job | {"data_path": "a", "split": "0.0001,0.9999"}, subset="valid") as loader:
        assert loader.state_dict()["split"] == "valid from 0.0001 to 1"


def test_the_hash_of_a_tokenizer_with_unprintable_tokens():
    tokenizer = {
        "added_tokens": [{"content": '\x01\u200b\u0301"\\\n\u00a0\U0001fae8\U000e0001é'}],
        "normalizer": {"type": "Replace", "pattern": {"String": "\t"}, "content": "\u3000"},
        "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
    }
    Path("t.json").write_text(json.dumps(tokenizer))
    manifest = json.loads(
        Path(preprocess("c", ["a"], "--tokenizer-model", "t.json") + ".dcp/manifest.json").read_text()
    )
    assert manifest["provenance"]["tokenizer"]["hash"] == "8dddda956422674fc5c1cd1550b280bb"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ({}, 316008716),
        (
            {"use_varlen_dataset": True, "overflow": "split", "sequence_packing_scheduler": "best_fit"},
            2246555650,
        ),
    ],
)
def test_the_order_after_changes(kind, expected):
    """A state says what was read only as long as every release repeats these shuffles exactly."""
    write_documents("a", [range(20 * d, 20 * d + 3 + d % 17) for d in range(40)])
    job = {"data_path": "a", "split": "1", "global_batch_size": 4, "train_iters": 60, **kind}
    state, digest = None, 0
    for length in (8, 12, 5, 16):
        with Loader(**job, seq_length=length, continue_from=state) as loader:
            for batch in itertools.islice(loader.batches(), 4 * 9):
                digest = zlib.crc32(batch["tokens"].tobytes(), digest)
            state = loader.state_dict()
    assert digest == expected
