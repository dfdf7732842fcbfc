"""Parquet rows that are far larger than the file or the rows before them suggest."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpora import Job


def categories(entries, texts):
    return pa.table({"text": pa.DictionaryArray.from_arrays(pa.array(entries, pa.int32()), pa.array(texts))})


def peak_bytes(job):
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", measure, *job.command()]).split()[-1]) * 1024


@pytest.mark.parametrize(
    ("categorical", "keys", "rows", "words"),
    [
        (False, ["text"], 140, 600_000),
        (False, ["text", "title"], 5000, 10_000),
        (True, ["text", "title"], 5000, 10_000),
    ],
)
def test_long_rows_after_short_ones_stay_within_the_bound(tmp_path, categorical, keys, rows, words):
    table = categories([0] * 40_000 + [1] * rows, ["hi", "word " * words])
    table = table.append_column("title", pa.array(["a"] * len(table)))
    pq.write_table(
        table, tmp_path / "in.parquet", store_schema=categorical, dictionary_pagesize_limit=1 << 24
    )
    job = Job(tmp_path, tmp_path / "in.parquet", flags=["--workers", 1, "--json-keys", *keys])
    assert peak_bytes(job) < 384_000_000
    assert job.run()["datasets"][0]["tokens"] == 40_000 * 3 + rows * (5 * words + 1)
    job.prefix().with_suffix(".bin").unlink()


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize("encoding", [None, "PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_come_whole_across_pages_and_chunks(tmp_path, encoding, nullable):
    texts = [None if nullable and i % 97 < 3 else f"{i} " * (1 + i * i % 1500) for i in range(3000)]
    table = pa.table([texts], pa.schema([pa.field("text", pa.string(), nullable)]))
    layout = {"data_page_size": 100_000, "write_batch_size": 50, "row_group_size": 2000}
    pq.write_table(
        table, tmp_path / "in.parquet", use_dictionary=not encoding, column_encoding=encoding, **layout
    )
    job = Job(tmp_path, tmp_path / "in.parquet")
    job.run("--on-error", "skip")
    job.check([text for text in texts if text])
    if nullable:
        assert [reject["line"] for reject in job.rejects()] == [
            i + 1 for i, text in enumerate(texts) if not text
        ]


def test_categories_keep_their_order_when_cut(tmp_path):
    texts = ["a", "b" * 30_000, "c" * 7]
    entries = [0] * 3000 + [i * i % 7 % 3 for i in range(500)]
    table = categories(entries, texts).append_column("title", pa.array(["a"] * len(entries)))
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=3200)
    job = Job(tmp_path, tmp_path / "in.parquet")
    job.run("--json-keys", "text", "title")
    job.check([texts[entry] for entry in entries])
