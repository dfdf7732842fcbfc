"""The peers' ways from text to token ids."""

import fileinput
import itertools
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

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


def write_with_eod(out: BinaryIO, ids: Any, ends: list[int], eod: int, dtype: str) -> None:
    """Works in groups of documents that stay in the processor's cache, which is faster than np.insert."""
    eod_array = np.array([eod], ids.dtype)
    for group in itertools.batched(itertools.pairwise([0, *ends]), 64):
        parts = [part for first, end in group for part in (ids[first:end], eod_array)]
        out.write(np.concatenate(parts, dtype=dtype, casting="unsafe").data)


def write_gigatoken_documents(documents: Any, prefix: Path, eod: int, dtype: str) -> None:
    """Writes only the .bin, and does not sync it."""
    import awkward

    ids = awkward.to_numpy(awkward.flatten(documents))
    ends = np.cumsum(awkward.to_numpy(awkward.num(documents))).tolist()
    with open(f"{prefix}.bin", "wb") as out:
        write_with_eod(out, ids, ends, eod, dtype)


def with_gigatoken(tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str) -> None:
    write_gigatoken_documents(encode_with_gigatoken(tokenizer, inputs), prefix, eod, dtype)


def with_gigatoken_ranks(
    pattern: str, tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str
) -> None:
    import gigatoken

    encoder = gigatoken.Tokenizer.from_tiktoken(tokenizer / "tokenizer.model", pattern)
    documents = encoder.encode_files(gigatoken.JsonlFileSource(list(map(str, inputs))), parallel=True)
    write_gigatoken_documents(documents, prefix, eod, dtype)


def write_batches(
    encode: Callable[[list[str]], tuple[Any, Any]], inputs: list[Path], prefix: Path, eod: int, dtype: str
) -> None:
    """`encode` returns the ids of all its texts, and where each text's ids end. Writes only the .bin."""
    with open(f"{prefix}.bin", "wb") as out:
        for path in inputs:
            with path.open("rb") as file:
                while lines := file.readlines(16_000_000):
                    ids, ends = encode([json.loads(line)["text"] for line in lines])
                    write_with_eod(out, ids, ends.tolist(), eod, dtype)


def with_tokie(tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str) -> None:
    import tokie

    write_batches(tokie.Tokenizer.open(str(tokenizer / "tokenizer.json")).batch, inputs, prefix, eod, dtype)


def with_splintr(tokenizer: Path, inputs: list[Path], prefix: Path, eod: int, dtype: str) -> None:
    """Takes Llama 3's rank file, or a tekken.json, which it first turns into the lines of a rank file."""
    import splintr

    first_id = 0
    if (tokenizer / "tekken.json").exists():
        tekken = json.loads((tokenizer / "tekken.json").read_bytes())
        first_id = tekken["config"]["default_num_special_tokens"]
        vocab = tekken["vocab"][: tekken["config"]["default_vocab_size"] - first_id]
        ranks = "".join(f"{token['token_bytes']} {token['rank']}\n" for token in vocab)
        encoder = splintr.Tokenizer.from_bytes(ranks.encode(), tekken["config"]["pattern"])
    else:
        encoder = splintr.Tokenizer(str(tokenizer / "tokenizer.model"), splintr.LLAMA3_PATTERN)

    def encode(texts: list[str]) -> tuple[Any, Any]:
        ids, offsets = encoder.encode_batch_flat(texts)
        return np.frombuffer(ids, np.uint32) + first_id, np.frombuffer(offsets, np.uint64)[1:]

    write_batches(encode, inputs, prefix, eod, dtype)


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
