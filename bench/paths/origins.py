"""What it costs to record where each document came from."""

import random
from pathlib import Path

from harness import Bench
from text_job import TextJob

from paths.text import TOKENIZER, record

DOCUMENTS = 1_000_000
WORDS = ["the", "tide", "comes", "in", "twice", "a", "day", "and", "goes", "out", "again"]


def recording(bench: Bench) -> None:
    """Recording origins.

    `dcp-preprocess` runs with Llama 3's tokenizer on a million documents of four words, for which the origins
    matter most. Each blank line in an irregular place starts a new run in the origins file. The times are for
    the whole job, because dcp always records origins.
    """
    chance = random.Random(0)
    records = [record(" ".join(chance.choices(WORDS, k=4))) for _ in range(DOCUMENTS)]
    rows, sizes = [], []
    for layout, share in [
        ("None", 0),
        ("After each record", 1),
        ("After 1% of them", 0.01),
        ("After half", 0.5),
    ]:
        path = bench.emptied("in") / "tiny.jsonl"
        path.write_bytes(b"".join(line + b"\n" * (chance.random() < share) for line in records))
        run = TextJob(bench, TOKENIZER, [path]).time_dcp()
        prefix = run.output["datasets"][0]["prefix"]
        size = Path(f"{prefix}.dcp/origins").stat().st_size
        sizes.append(100 * size / Path(f"{prefix}.idx").stat().st_size)
        rows.append([layout, f"{run.seconds:.3f}", f"{size:,}"])
    bench.table(["Blank lines", "dcp (s)", "Origins (bytes)"], rows)
    bench.target("Largest origins, relative to the `.idx`", max(sizes), "%", most=7.5)
