"""The peers' ways from text to token ids."""

import fileinput
import itertools
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

GIGATOKEN_MODULES = ["awkward", "gigatoken", "numpy.ma"]


def encode_with_gigatoken(tokenizer: Path, inputs: list[Path], parallel: bool = True) -> Any:
    """Left to itself, it takes one core in a process that multiprocessing has started."""
    import gigatoken

    if tokenizer.is_dir():
        encoder = gigatoken.Tokenizer(str(tokenizer / "tokenizer.json"))
    else:
        encoder = gigatoken.Tokenizer.from_sentencepiece(tokenizer)
    source = gigatoken.ParquetFileSource if inputs[0].suffix == ".parquet" else gigatoken.JsonlFileSource
    return encoder.encode_files(source(list(map(str, inputs))), parallel=parallel)


def with_gigatoken(tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str) -> None:
    """Writes only the .bin, and does not sync it."""
    import awkward

    documents = encode_with_gigatoken(tokenizer, inputs)
    ids = awkward.to_numpy(awkward.flatten(documents))
    ends = np.cumsum(awkward.to_numpy(awkward.num(documents))).tolist()
    # In groups of documents that stay in the processor's cache: faster than np.insert on the whole array.
    eod_array = np.array([eod], ids.dtype)
    with open(f"{prefix}.bin", "wb") as out:
        for group in itertools.batched(itertools.pairwise([0, *ends]), 64):
            parts = [part for first, end in group for part in (ids[first:end], eod_array)]
            out.write(np.concatenate(parts, dtype=dtype, casting="unsafe").data)


def with_tokenizers(tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str) -> None:
    """Encodes batches on all cores, and writes with megatron-core's builder."""
    import tokenizers
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    encoder = tokenizers.Tokenizer.from_file(str(tokenizer / "tokenizer.json"))
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype=np.dtype(dtype).type)
    with fileinput.input(inputs, mode="rb") as lines:
        for batch in itertools.batched(lines, 1024):
            for encoding in encoder.encode_batch_fast([json.loads(line)["text"] for line in batch]):
                ids = [*encoding.ids, eod]
                builder.add_document(ids, [len(ids)])
    builder.finalize(f"{prefix}.idx")


def with_chat_template(model: Path, template: str | None, chats: Path) -> int:
    """Encodes batches on all cores, and makes no mask and no file. Returns the CRC-32 of the ids as int32."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    checksum = 0
    with open(chats) as file:
        for lines in itertools.batched(file, 1000):
            records = [json.loads(line) for line in lines]
            # One call takes one list of tools, so the benchmark's records all have the same.
            for row in tokenizer.apply_chat_template(
                [record["messages"] for record in records],
                tools=records[0].get("tools"),
                chat_template=template,
                return_dict=False,
            ):
                checksum = zlib.crc32(np.array(row, np.int32).data, checksum)
    return checksum
