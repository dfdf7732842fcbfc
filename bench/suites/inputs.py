"""Input formats and dataset tools.

These benchmarks use GPT-2's tokenizer.
"""

import json

from harness import Bench
from text_files import write_files
from text_job import MEMORY_BOUND_MB, TextJob
from timing import evict, run_process

# The extension, the number of files, and whether it must reach half of the plain rate.
KINDS = [
    ("jsonl", 1, False),
    ("jsonl.zst", 32, True),
    ("jsonl.zst", 1, False),
    ("jsonl.gz", 32, False),
    ("parquet", 32, True),
    ("parquet", 1, True),
]


def kinds(bench: Bench) -> None:
    """Compressed files and Parquet.

    The same text is stored in each format, as one file or as 32. The rates are in MB a second, counted by the
    size of the text as plain JSONL. The Parquet files are compressed with Snappy.
    """
    rows, same = [], []
    for corpus in filter(bench.wants, ["prose", "multilingual"]):
        lines = bench.corpus(corpus).read_bytes().splitlines(keepends=True)
        megabytes, plain_seconds = sum(map(len, lines)) / 1e6, 0.0
        for extension, count, has_target in KINDS:
            job = TextJob(bench, "gpt2", write_files(bench.emptied("in"), lines, extension, count))
            ours = job.time_dcp()
            theirs = job.time_peer(ours)
            same.append(theirs.output)
            plain_seconds = plain_seconds or ours.seconds
            name, share = f"{count} x .{extension}", plain_seconds / ours.seconds
            row = [corpus, name, *(f"{megabytes / run.seconds:.0f}" for run in (ours, theirs))]
            rows.append(
                [*row, f"{theirs.seconds / ours.seconds:.1f}x", f"{share:.2f}", f"{ours.peak_mb:.0f}"]
            )
            if has_target:
                bench.target(f"Share of the plain rate: {corpus}, {name}", share, least=0.5)
    header = ["Corpus", "Input", "dcp", "gigatoken", "Speed-up", "Share of the plain rate", "dcp (peak MB)"]
    bench.table(header, rows)
    bench.check("The same ids from every kind", all(same))


def tiny_documents(bench: Bench) -> None:
    """Tiny documents.

    Each document is a single word, so the cost of each document outweighs the cost of its text.
    """
    words = bench.corpus("prose").read_text()[:5_000_000].split()[:500_000]
    block = "".join(json.dumps({"text": word[:12]}) + "\n" for word in words).encode()
    job = TextJob(bench, "gpt2", [bench.scratch / "tiny.jsonl"])
    job.inputs[0].write_bytes(block * (10_000_000 // len(words)))
    ours = job.time_dcp()
    theirs = job.time_peer(ours)
    row = [f"{ours.output['datasets'][0]['documents']:,}", f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}"]
    header = ["Documents", "dcp (s)", "gigatoken (s)", "dcp (peak MB)", "gigatoken (peak MB)"]
    bench.table(header, [[*row, f"{ours.peak_mb:.0f}", f"{theirs.peak_mb:,.0f}"]])
    bench.target("Peak memory", ours.peak_mb, " MB", most=MEMORY_BOUND_MB)
    bench.check("The same ids", theirs.output)


def tools(bench: Bench) -> None:
    """Merging and verifying.

    Each dcp command is compared with the simplest system command that moves the same bytes.
    """
    parts, output = bench.emptied("parts"), bench.scratch / "out"
    for part in range(4):
        flags = ["--tokenizer-type", "ByteTokenizer", "--output-prefix", parts / str(part)]
        run_process(bench.program("dcp-preprocess"), "--input", bench.corpus("prose"), *flags)
    tokens = sorted(parts.glob("*.bin"))
    megabytes = sum(path.stat().st_size for path in tokens) / 1e6

    def writing(*command: object) -> float:
        bench.emptied(output.name)
        return run_process(*command).seconds

    def uncached(*command: object) -> float:
        evict(output)
        return run_process(*command).seconds

    copy = bench.best(
        lambda: writing("sh", "-c", 'cat "$@" > "$0" && sync "$0"', output / "all.bin", *tokens)
    )
    merge = bench.best(
        lambda: writing(bench.program("dcp-merge"), "--input", parts, "--output-prefix", output / "all")
    )
    read = bench.best(lambda: uncached("dd", f"if={output}/all.bin", "of=/dev/null", "bs=1M"))
    verify = bench.best(lambda: uncached(bench.program("dcp-inspect"), output / "all", "--verify"))
    pairs = [
        ("`dcp-merge`", merge, "`cat` and `sync`", copy),
        ("`dcp-inspect --verify`, uncached", verify, "`dd`", read),
    ]
    rows = [[ours, f"{megabytes / a:,.0f}", theirs, f"{megabytes / b:,.0f}"] for ours, a, theirs, b in pairs]
    bench.table([f"On {megabytes:,.0f} MB of tokens", "MB/s", "Compared with", "MB/s"], rows)
    bench.target("Merging, as a share of a copy's rate", copy / merge, least=0.9)
    bench.target("Verifying, as a share of a read's rate", read / verify, least=0.9)


PARTS = [kinds, tiny_documents, tools]
