"""Corpora for the tests of dcp-preprocess, and the datasets that they should give, made with NumPy alone."""

import gzip
import json
import os
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from checksums import check_checksums
from commands import command_line, run

BYTES = ["--tokenizer-type", "ByteTokenizer", "--append-eod"]
EOD = 256
WORDS = ["tide", "a\n", "\tb", '"c"', "back\\slash", "é", "語", "🙂", "\x01", "/", " ", "0123456789" * 3]


def random_texts(count, longest=200, seed=0):
    """Texts that all differ, so that a lost, repeated or moved one shows. A few are empty."""
    chance = random.Random(seed)
    return [
        f"{i}:" + "".join(chance.choices(WORDS, k=chance.randrange(longest)))
        if chance.random() > 0.03
        else ""
        for i in range(count)
    ]


def jsonl(texts, key="text"):
    """Raw UTF-8 and \\u escapes in turn."""
    lines = (json.dumps({"id": i, key: text}, ensure_ascii=i % 2 == 0) + "\n" for i, text in enumerate(texts))
    return "".join(lines).encode()


def compress(data, kind):
    return gzip.compress(data, 1) if kind == "gz" else pa.compress(data, "zstd", asbytes=True)


def write_corpus(path, texts):
    """The kind of file follows its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.suffix[1:].lower()
    if kind == "parquet":
        table = pa.table({"id": range(len(texts)), "text": pa.array(texts, pa.string())})
        pq.write_table(table, path, row_group_size=max(1, len(texts) // 9))
    else:
        path.write_bytes(compress(jsonl(texts), kind) if kind in ("gz", "zst") else jsonl(texts))
    return path


def expected_pair(values):
    """The .bin and .idx of strings or lists of strings under BYTES, by Megatron's rules."""
    sequences, bounds = [], [0]
    for value in values:
        texts = [value] if isinstance(value, str) else value
        document = [np.frombuffer(text.encode(), np.uint8).astype(np.uint16) for text in texts if text]
        if document:
            document[-1] = np.append(document[-1], np.uint16(EOD))
        sequences += document
        bounds.append(len(sequences))
    lengths = np.array([len(sequence) for sequence in sequences], np.int32)
    offsets = 2 * (np.cumsum(lengths, dtype=np.int64) - lengths)
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, len(lengths), len(bounds))
    index = header + lengths.tobytes() + offsets.tobytes() + np.array(bounds, np.int64).tobytes()
    return b"".join(sequence.tobytes() for sequence in sequences), index


def read_pair(prefix):
    return Path(f"{prefix}.bin").read_bytes(), Path(f"{prefix}.idx").read_bytes()


def read_origins(prefix, read=lambda path: Path(path).read_bytes()):
    """Returns each document's (file, line), or None where that is unknown. It follows formats.md."""
    manifest = json.loads(read(f"{prefix}.dcp/manifest.json"))
    origins = [None] * manifest["counts"]["documents"]
    if "origins" not in manifest:
        return origins
    data = read(f"{prefix}.dcp/origins")
    assert manifest["origins"] == {"size_bytes": len(data), "crc32": zlib.crc32(data)}
    assert data.startswith(b"DCPORIG\0\1\0\0\0")
    rest = iter(data[12:])

    def number():
        byte = next(rest)
        return byte if byte < 128 else byte - 128 + 128 * number()

    document = file = line = 0
    while count := number():
        step, distance = number(), number()
        if distance == 0:
            document, file, line = number(), number(), number()
        else:
            line += distance - 1
        origins[document : document + count] = [(file, line + i * step) for i in range(count)]
        document, line = document + count, line + (count - 1) * step
    names = os.fsdecode(bytes(rest)).split("\0")
    return [origin and (names[origin[0]], origin[1]) for origin in origins]


def check_dataset(prefix, values):
    same = read_pair(prefix) == expected_pair(values)  # pytest would take minutes to explain a difference.
    assert same, f"{prefix} does not hold the expected documents"
    check_checksums(prefix)
    run("dcp-inspect", prefix, "--verify")


class Job:
    """One dcp-preprocess command with ByteTokenizer, which writes to FOLDER/out."""

    def __init__(self, folder, *inputs, flags=()):
        self.output = folder / "out"
        self.arguments = ["--input", *inputs, "--output-prefix", self.output / "c", *BYTES, *flags]

    def prefix(self, key="text"):
        return self.output / f"c_{key}_document"

    def command(self, *flags):
        return command_line("dcp-preprocess", *self.arguments, *flags)

    def run(self, *flags, **options):
        return json.loads(run("dcp-preprocess", *self.arguments, *flags, "--json", **options).stdout)

    def summary(self, *flags):
        return run("dcp-preprocess", *self.arguments, *flags).stdout

    def error(self, *flags, status=1, **options):
        return run("dcp-preprocess", *self.arguments, *flags, status=status, **options).stderr

    def check(self, values, key="text"):
        check_dataset(self.prefix(key), values)

    def files(self):
        return sorted(str(path.relative_to(self.output)) for path in self.output.rglob("*"))

    def check_tidy(self):
        name = self.prefix().name
        endings = [".bin", ".dcp", ".dcp/checksums", ".dcp/manifest.json", ".dcp/origins", ".idx"]
        assert self.files() == [name + ending for ending in endings]

    def rejects(self, name="rejects"):
        lines = Path(f"{self.prefix()}.dcp/{name}.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


def job_on(folder, contents, name="in.jsonl", flags=()):
    (folder / name).write_bytes(contents)
    return Job(folder, folder / name, flags=flags)
