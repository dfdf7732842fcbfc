"""Parquet rows that are far larger than the file or the rows before them suggest."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpora import Job


def categories(entries, texts):
    return pa.table({"text": pa.DictionaryArray.from_arrays(pa.array(entries, pa.int32()), pa.array(texts))})


@pytest.mark.parametrize("categorical", [False, True])
def test_long_rows_after_short_ones_stay_within_the_bound(tmp_path, categorical):
    table = categories([0] * 40_000 + [1] * 5000, ["hi", "word " * 10_000])
    pq.write_table(table, tmp_path / "in.parquet", store_schema=categorical)
    job = Job(tmp_path, tmp_path / "in.parquet", flags=["--workers", 1])
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    output = subprocess.check_output([sys.executable, "-c", measure, *job.command()])
    assert int(output.split()[-1]) * 1024 < 384_000_000
    assert job.run()["datasets"][0]["tokens"] == 40_000 * 3 + 5000 * 50_001
    job.prefix().with_suffix(".bin").unlink()


def test_categories_keep_their_order_when_cut(tmp_path):
    texts = ["a", "b" * 30_000, "c" * 7]
    entries = [0] * 3000 + [i * i % 7 % 3 for i in range(500)]
    pq.write_table(categories(entries, texts), tmp_path / "in.parquet", row_group_size=3200)
    job = Job(tmp_path, tmp_path / "in.parquet")
    job.run()
    job.check([texts[entry] for entry in entries])
