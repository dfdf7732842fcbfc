"""tokenizer_peers.py PEER TOKENIZER PREFIX EOD DTYPE INPUT...: makes a dataset, and prints its seconds.

Each run is a process of its own, so that no cache carries over. Imports are not timed.
"""

import fileinput
import itertools
import json
import sys
import time
from pathlib import Path

import numpy as np


def with_gigatoken(tokenizer: Path, prefix: str, eod: int, dtype: str, inputs: list[str]) -> float:
    """Writes only the .bin, and does not sync it."""
    import awkward
    import gigatoken

    start = time.perf_counter()
    if tokenizer.is_dir():
        encoder = gigatoken.Tokenizer(str(tokenizer / "tokenizer.json"))
    else:
        encoder = gigatoken.Tokenizer.from_sentencepiece(tokenizer)
    source = gigatoken.ParquetFileSource if inputs[0].endswith(".parquet") else gigatoken.JsonlFileSource
    documents = encoder.encode_files(source(inputs))
    ids = awkward.to_numpy(awkward.flatten(documents))
    ends = np.cumsum(awkward.to_numpy(awkward.num(documents))).tolist()
    # In groups of documents that stay in the processor's cache: faster than np.insert on the whole array.
    eod_array = np.array([eod], ids.dtype)
    with open(f"{prefix}.bin", "wb") as out:
        for group in itertools.batched(itertools.pairwise([0, *ends]), 64):
            parts = [part for first, end in group for part in (ids[first:end], eod_array)]
            out.write(np.concatenate(parts, dtype=dtype, casting="unsafe").data)
    return time.perf_counter() - start


def with_tokenizers(tokenizer: Path, prefix: str, eod: int, dtype: str, inputs: list[str]) -> float:
    """Encodes batches on all cores, and writes with megatron-core's builder."""
    import tokenizers
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    start = time.perf_counter()
    encoder = tokenizers.Tokenizer.from_file(str(tokenizer / "tokenizer.json"))
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=np.dtype(dtype).type)
    with fileinput.input(inputs, mode="rb") as lines:
        for batch in itertools.batched(lines, 1024):
            for encoding in encoder.encode_batch_fast([json.loads(line)["text"] for line in batch]):
                ids = [*encoding.ids, eod]
                builder.add_document(ids, [len(ids)])
    builder.finalize(f"{prefix}.idx")
    return time.perf_counter() - start


if __name__ == "__main__":
    peer = {"gigatoken": with_gigatoken, "tokenizers": with_tokenizers}[sys.argv[1]]
    print(peer(Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]), sys.argv[5], sys.argv[6:]))
