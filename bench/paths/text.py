"""The paths from text to a dataset."""

import itertools
import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from chat_job import OWN_TEMPLATE, ChatJob, write_chats
from harness import Bench
from text_files import write_file, write_files
from text_job import MEMORY_BOUND_MB, TextJob
from timing import Finished, run_alone, run_call, run_self_timed
from tokenizer_peers import GIGATOKEN_MODULES, encode_with_gigatoken

from paths.sweep import Sweep, sizes, sweeping

TOKENIZER = "llama3"  # Under Qwen3's normalizer, gigatoken departs from `tokenizers` on some new characters.


def local_texts() -> Iterator[str]:
    """This machine's sources in a seeded order, and again if they run out."""
    roots = {sys.prefix, sys.base_prefix, "/usr/include"}
    kinds = (".py", ".pyi", ".h", ".hpp", ".md", ".rst", ".txt")
    paths = sorted(
        {
            Path(at, name)
            for root in roots
            for at, _, names in os.walk(root)
            for name in names
            if name.endswith(kinds)
        }
    )
    random.Random(0).shuffle(paths)
    texts = (path.read_text("utf-8", "replace") for path in itertools.cycle(paths) if path.is_file())
    return filter(None, texts)


def record(text: str) -> bytes:
    return json.dumps({"text": text}).encode() + b"\n"


def local_records(megabytes: int) -> list[bytes]:
    lines, size, texts = [], 0, local_texts()
    while size < megabytes * 1e6:
        lines.append(record(next(texts)))
        size += len(lines[-1])
    return lines


def first_of(lines: list[bytes], megabytes: int) -> list[bytes]:
    ends = itertools.accumulate(map(len, lines))
    return [line for line, end in zip(lines, ends, strict=True) if end - len(line) < megabytes * 1e6]


def beside_gigatoken(sweep: Sweep, path: str, size: str, job: TextJob) -> Finished:
    """Returns the peer's run."""
    ours = job.time_dcp()
    theirs = job.time_peer(ours)
    sweep.add(path, size, ours, theirs)
    sweep.same.append(theirs.output)
    return theirs


def with_python(model: Path, source: Path, prefix: Path) -> None:
    import dcp_data
    import pyarrow as pa

    data = pa.ipc.open_file(pa.memory_map(str(source))).read_all() if source.suffix == ".arrow" else source
    dcp_data.preprocess(data, output_prefix=prefix, tokenizer_model=model, append_eod=True)


def on_one_core(model: Path, inputs: list[Path]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    encode_with_gigatoken(model, inputs, parallel=False)


def time_python(bench: Bench, source: Path) -> Finished:
    return bench.best(
        lambda: run_call(with_python, bench.tokenizer(TOKENIZER), source, bench.emptied("dcp") / "out")
    )


def time_encoder(bench: Bench, source: Path) -> tuple[Finished, Finished]:
    model = bench.tokenizer(TOKENIZER)
    ours = bench.best(lambda: run_self_timed(bench.program("bench-encode"), source, model))
    return ours, bench.best_of_peer(lambda: run_alone(GIGATOKEN_MODULES, on_one_core, model, [source]))


def documents(bench: Bench) -> None:
    """From text to a dataset.

    The text is this machine's Python sources and C++ headers, and the tokenizer is Llama 3's. The Arrow table
    is a memory-mapped file, and gigatoken reads the same text as JSONL. The C++ `Tokenizer` runs on one core
    and holds the whole file in memory. In that row, neither tool writes any output.
    """
    bench.tokenizer(TOKENIZER)
    every = local_records(300)
    with sweeping(bench, "gigatoken") as sweep:
        for megabytes in sizes(1, 30):
            size, folder, lines = f"{megabytes} MB", bench.emptied("in"), first_of(every, megabytes)
            (plain,), (table,) = (write_files(folder, lines, kind) for kind in ("jsonl", "arrow"))
            theirs = beside_gigatoken(sweep, "`dcp-preprocess`", size, TextJob(bench, TOKENIZER, [plain]))
            parquet = TextJob(bench, TOKENIZER, write_files(folder, lines, "parquet"))
            beside_gigatoken(sweep, "The same on Parquet", size, parquet)
            sweep.add("`preprocess()` on a file", size, time_python(bench, plain), theirs)
            sweep.add("`preprocess()` on an Arrow table", size, time_python(bench, table), theirs)
            sweep.add("`Tokenizer` in C++", size, *time_encoder(bench, plain))


def odd_shapes(bench: Bench) -> None:
    """Unusual shapes of text.

    `dcp-preprocess` runs with Llama 3's tokenizer on the same text, divided in other ways. The Parquet file
    has 10,000 rows of a few words before its long rows, and four long rows in each page. Page size matters,
    because Arrow holds two or three copies of a page, and pyarrow by default puts up to 1,024 rows in a page
    however long they are.
    """
    bench.tokenizer(TOKENIZER)
    text = "".join(json.loads(line)["text"] for line in local_records(60))

    def cut(count: int, length: int) -> list[bytes]:
        starts = (i * length % (len(text) - length) for i in range(count))
        return [record(text[start : start + length]) for start in starts]

    def jsonl(lines: list[bytes], files: int = 1) -> list[Path]:
        return write_files(bench.emptied("in"), lines, "jsonl", files)

    def long_after_short(rows: int) -> list[Path]:
        lines = cut(10_000, 20) + cut(rows, 2_000_000)
        return [
            write_file(
                bench.emptied("in") / "rows.parquet", lines, row_group_size=len(lines), write_batch_size=4
            )
        ]

    shapes: list[tuple[str, str, list[int], Callable[[int], list[Path]]]] = [
        ("Tiny documents", "of 20 characters", sizes(1000, 100_000), lambda n: jsonl(cut(n, 20))),
        ("Many files", "of 5 kB", sizes(10, 500), lambda n: jsonl(cut(n, 5000), n)),
        ("One document", "characters", sizes(100_000, 5_000_000), lambda n: jsonl(cut(1, n))),
        ("One letter, repeated", "times", sizes(10_000, 200_000), lambda n: jsonl([record("a" * n)])),
        ("Long Parquet rows after short ones", "of 2 MB", sizes(1, 13), long_after_short),
    ]
    with sweeping(bench, "gigatoken") as sweep:
        for shape, unit, counts, write in shapes:
            for count in counts if bench.wants(shape) else []:
                beside_gigatoken(sweep, shape, f"{count:,} {unit}", TextJob(bench, TOKENIZER, write(count)))
    peak = max(row.ours.peak_mb for rows in sweep.paths.values() for row in rows)
    bench.target("Peak memory", peak, " MB", most=MEMORY_BOUND_MB)


def conversations(bench: Bench) -> None:
    """Conversations.

    Llama 3's format, on the same sources, but for those that spell a control token: dcp keeps that as text.
    """
    with sweeping(bench, "transformers") as sweep:
        for kilobytes in sizes(100, 2000):
            texts = (text for text in local_texts() if "<|" not in text)
            job = ChatJob(bench, "llama3", write_chats(bench.scratch / "in.jsonl", texts, kilobytes * 1000))
            theirs = job.time_peer()
            for path, ours in (
                ("`dcp-preprocess --sft`", job.time_dcp()),
                (
                    "`--chat-template tokenizer`",
                    ChatJob(bench, "llama3" + OWN_TEMPLATE, job.chats).time_dcp(),
                ),
            ):
                sweep.add(path, f"{kilobytes / 1000:g} MB", ours, theirs)
                sweep.same.append(ours.output == theirs.output)
