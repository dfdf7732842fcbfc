"""Small datasets written with NumPy alone, and the two training commands as functions."""

import json
import struct
from pathlib import Path

import numpy as np
from commands import run

DTYPE_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "float32": 7, "uint16": 8}
VOCAB_SIZE = 1000
EOD = VOCAB_SIZE - 1
NULL_TOKENIZER = ["--tokenizer-type", "NullTokenizer", "--vocab-size", str(VOCAB_SIZE)]


def write_index(prefix, lengths, dtype="uint16"):
    """Writes PREFIX.idx with one sequence to a document, and returns the size that PREFIX.bin must have."""
    ends = np.cumsum(lengths, dtype=np.int64) * np.dtype(dtype).itemsize
    with open(f"{prefix}.idx", "wb") as idx:
        idx.write(
            b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, DTYPE_CODES[dtype], len(lengths), len(lengths) + 1)
        )
        idx.write(np.asarray(lengths, np.int32).tobytes())
        idx.write(np.concatenate([[0], ends])[:-1].astype(np.int64).tobytes())
        idx.write(np.arange(len(lengths) + 1, dtype=np.int64).tobytes())
    return int(ends[-1]) if len(lengths) else 0


def write_documents(prefix, documents, dtype="uint16"):
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    write_index(prefix, [len(document) for document in documents], dtype)
    np.array([token for document in documents for token in document], dtype).tofile(f"{prefix}.bin")
    return str(prefix)


def random_dataset(prefix, seed, documents=200, longest=40, dtype="uint16", ids=EOD):
    """Documents that end with EOD, and a few empty ones."""
    random = np.random.default_rng(seed)
    texts = [[*random.integers(0, ids, length), EOD] for length in random.integers(0, longest, documents)]
    return write_documents(prefix, [text if random.random() > 0.03 else [] for text in texts], dtype)


def preprocess(prefix, texts, *flags):
    """Makes a dataset with a manifest, and returns its prefix."""
    corpus = Path(f"{prefix}.jsonl")
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    run("dcp-preprocess", "--input", corpus, "--output-prefix", prefix, *flags)
    return f"{prefix}_text_document"


def prepare(*flags, **options):
    return json.loads(run("dcp-prepare-cache", *flags, "--json", **options).stdout)


def batches(*flags, **options):
    return [json.loads(line) for line in run("dcp-batches", *flags, "--json", **options).stdout.splitlines()]


def rows(*flags, key="tokens", **options):
    return [row for batch in batches(*flags, **options) for row in batch[key]]


def snapshot(folder):
    """Shows any file that is added, replaced or written to."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).iterdir()}


def contents(folder):
    """Megatron's files in a cache folder."""
    return {
        path.name: path.read_bytes() for path in Path(folder).iterdir() if path.suffix in (".npy", ".txt")
    }
