"""Tokenizing.

These benchmarks time the whole path from a plain JSONL file to a finished dataset. The main comparison is
with gigatoken, the fastest other tokenizer that we know. Its time covers loading the tokenizer, calling
`encode_files`, inserting the EOD tokens and writing the array.
"""

import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Bench, CannotRun
from text_job import MEMORY_BOUND_MB, TextJob
from timing import cores, only_cores, run_process, run_self_timed
from tokenizer_peers import with_gigatoken_ranks, with_splintr, with_tokenizers, with_tokie

CORPORA = ["prose", "multilingual", "code"]
TARGETED = ["gpt2", "qwen3", "mistral-7b"]
MANY_CORES = 16
TOKENIZERS = [*TARGETED, "llama3", "deepseek-v3", "gpt-oss", "gemma3", "mistral-7b.model"]
# Each case has a name, the tokenizer's folder, dcp's further flags, and the peer's module and function.
OTHER_KINDS: list[tuple[str, str, list[str], str, Callable[..., None]]] = [
    ("t5 (Unigram)", "t5", [], "tokie", with_tokie),
    ("xlm-r (Unigram)", "xlm-r", [], "tokie", with_tokie),
    ("bert-uncased (WordPiece)", "bert-uncased", [], "tokie", with_tokie),
    ("tekken.json", "tekken", [], "splintr", with_splintr),
    ("llama3 (rank file)", "llama3-original", [], "splintr", with_splintr),
    ("llama4 (rank file)", "llama4-original", [], "gigatoken", partial(with_gigatoken_ranks, "o200k")),
    (
        "kimi's pattern (rank file)",
        "llama4-original",
        ["--tiktoken-pattern", "kimi"],
        "gigatoken",
        partial(with_gigatoken_ranks, "kimi"),
    ),
]


def start_of_corpus(bench: Bench, corpus: str, size_bytes: int) -> Path:
    """Copies the lines that start in the corpus's first `size_bytes`. The next call replaces the copy."""
    path = bench.scratch / "start.jsonl"
    with bench.corpus(corpus).open("rb") as lines:
        path.write_bytes(lines.read(size_bytes - 1) + lines.readline())
    return path


def beside_gigatoken(bench: Bench) -> None:
    """Compared with gigatoken.

    Each tokenizer runs on each of the three corpora. With a SentencePiece `.model` file, gigatoken's ids can
    differ from those of the `sentencepiece` library. The tests check that dcp's ids equal the library's.
    """
    rows, ratios, peaks, same = [], {}, [], []
    for tokenizer in TOKENIZERS:
        for corpus in CORPORA:
            if not bench.wants(f"{tokenizer} {corpus}"):
                continue
            job = TextJob(bench, tokenizer, [bench.corpus(corpus)])
            ours = job.time_dcp()
            theirs = job.time_peer(ours)
            ratios[tokenizer, corpus] = ratio = theirs.seconds / ours.seconds
            peaks.append(ours.peak_mb)
            same.append(theirs.output or tokenizer.endswith(".model"))
            row = [
                tokenizer,
                f"{corpus}, {job.megabytes:,.0f} MB",
                f"{ours.seconds:.2f}",
                f"{theirs.seconds:.2f}",
            ]
            row += [f"{ratio:.1f}x", f"{job.megabytes / ours.seconds:.0f}", f"{ours.peak_mb:.0f}"]
            rows.append([*row, f"{theirs.peak_mb:,.0f}", "yes" if theirs.output else "no"])
    header = ["Tokenizer", "Corpus", "dcp (s)", "gigatoken (s)", "Speed-up", "dcp (MB/s)", "dcp (peak MB)"]
    bench.table([*header, "gigatoken (peak MB)", "Same ids"], rows)
    if targeted := [ratio for (tokenizer, _), ratio in ratios.items() if tokenizer in TARGETED]:
        mean = statistics.geometric_mean(targeted)
        bench.target(f"Speed-up, geometric mean over {', '.join(TARGETED)}", mean, "x", least=4)
        bench.target(f"Lowest speed-up with {', '.join(TARGETED)}", min(targeted), "x", least=3)
    bench.target("Lowest speed-up of any tokenizer and corpus", min(ratios.values()), "x", least=1.2)
    bench.target(
        "Peak memory, within 256 MB plus 128 MB for each worker", max(peaks), " MB", most=MEMORY_BOUND_MB
    )
    bench.check("The same ids with every `tokenizer.json`", all(same))


def beside_tokenizers(bench: Bench) -> None:
    """Compared with Hugging Face tokenizers.

    Each tokenizer runs on the first 300 MB of each corpus. The peer is `tokenizers` 1.x, used in the fastest
    way that we found. It parses with orjson, encodes several batches at once with a compiled tokenizer, and
    takes the ids through DLPack. It writes only the `.bin`, and does not sync it.
    """
    python = os.environ.get("DCP_TOKENIZERS_1_PYTHON")
    if not python:
        raise CannotRun("needs `DCP_TOKENIZERS_1_PYTHON` to name a Python that has `tokenizers` 1.x")
    rows, ratios, same = [], [], []
    for corpus in CORPORA:
        path = start_of_corpus(bench, corpus, 300_000_000)
        for tokenizer in TARGETED:
            if not bench.wants(f"{tokenizer} {corpus}"):
                continue
            job = TextJob(bench, tokenizer, [path])
            ours = job.time_dcp()
            theirs = job.time_tokenizers_1(ours, python)
            ratios.append(theirs.seconds / ours.seconds)
            same.append(theirs.output)
            row = [
                tokenizer,
                f"{corpus}, {job.megabytes:.0f} MB",
                f"{ours.seconds:.2f}",
                f"{theirs.seconds:.2f}",
            ]
            rows.append([*row, f"{ratios[-1]:.1f}x", "yes" if theirs.output else "no"])
    printed = run_process(python, "-E", "-c", "import tokenizers; print(tokenizers.__version__)").output
    version = printed.strip()
    bench.table(
        ["Tokenizer", "Corpus", "dcp (s)", f"tokenizers {version} (s)", "Speed-up", "Same ids"], sorted(rows)
    )
    bench.target("Speed-up, geometric mean", statistics.geometric_mean(ratios), "x", least=4)
    bench.target("Lowest speed-up", min(ratios), "x", least=4)
    bench.check("The same ids", all(same))


def beside_megatron(bench: Bench) -> None:
    """Compared with the tokenizers release that Megatron uses.

    Both tools tokenize the prose corpus with GPT-2's tokenizer. The peer encodes batches of documents with
    `tokenizers` 0.23 on all cores, and writes them with megatron-core's dataset builder.
    """
    job = TextJob(bench, "gpt2", [bench.corpus("prose")])
    ours = job.time_dcp()
    theirs = job.time_peer(ours, with_tokenizers)
    row = [f"{ours.seconds:.2f}", f"{theirs.seconds:.1f}", f"{ours.peak_mb:.0f}", f"{theirs.peak_mb:.0f}"]
    bench.table(["dcp (s)", "Peer (s)", "dcp (peak MB)", "Peer (peak MB)"], [row])
    bench.check("The same `.bin` and `.idx`", theirs.output)
    bench.target("Speed-up", theirs.seconds / ours.seconds, "x", least=40)
    bench.target("Peak memory", ours.peak_mb, " MB", most=512)


def other_kinds(bench: Bench) -> None:
    """Unigram, WordPiece, rank files and tekken.json.

    Each tokenizer runs on the first 100 MB of each corpus, beside the fastest peer that we found for it.
    gigatoken reads no Unigram or WordPiece model, and fails on Llama 3's rank file. tokie is faster than
    `tokenizers` 1.0 and splintr on those models. The peers' time covers loading the tokenizer, parsing the
    JSON, encoding on all cores and writing the `.bin`. Kimi's split pattern runs on Llama 4's ranks.
    """
    rows, ratios = [], []
    for corpus in CORPORA:
        path = start_of_corpus(bench, corpus, 100_000_000)
        for name, folder, flags, module, peer in OTHER_KINDS:
            if not bench.wants(f"{name} {corpus}"):
                continue
            job = TextJob(bench, folder, [path])
            ours = job.time_dcp(*flags)
            theirs = job.time_peer(ours, peer, [module])
            ratios.append(theirs.seconds / ours.seconds)
            row = [name, f"{corpus}, {job.megabytes:.0f} MB", f"{ours.seconds:.2f}", module]
            rows.append(
                [*row, f"{theirs.seconds:.2f}", f"{ratios[-1]:.1f}x", "yes" if theirs.output else "no"]
            )
    bench.table(["Tokenizer", "Corpus", "dcp (s)", "Peer", "Peer (s)", "Speed-up", "Same ids"], sorted(rows))
    bench.target("Lowest speed-up of these kinds", min(ratios), "x", least=2)


def start_up(bench: Bench) -> None:
    """Start-up time.

    The input is only 1 MB of prose, so most of the time goes to loading the tokenizer.
    """
    small = start_of_corpus(bench, "prose", 1_000_000)
    rows = []
    for tokenizer in filter(bench.wants, TOKENIZERS):
        job = TextJob(bench, tokenizer, [small])
        ours = job.time_dcp()
        theirs = job.time_peer(ours).seconds
        rows.append([tokenizer, f"{ours.seconds:.3f}", f"{theirs:.3f}", f"{theirs / ours.seconds:.1f}x"])
        if tokenizer == "qwen3":
            bench.target("Time for 1 MB with qwen3", ours.seconds, " s", most=0.3)
    bench.table(["Tokenizer", "dcp (s)", "gigatoken (s)", "Speed-up"], rows)


def scaling(bench: Bench) -> None:
    """Scaling with the number of workers.

    dcp tokenizes the code corpus with Qwen3's tokenizer. The serial stages, which must run in input order,
    are the only serial work that grows with the input. Their share of the time therefore limits how many
    cores dcp can use. On a machine with 16 cores or more, dcp and gigatoken then both run on 16 of them.
    """
    job = TextJob(bench, "qwen3", [bench.corpus("code")])
    counts = sorted({min(2**power, cores()) for power in range(cores().bit_length() + 1)})
    runs = {count: job.time_dcp("--workers", count) for count in counts}
    rows, shares = [], []
    for count, run in runs.items():
        serial = run.output["serial_seconds"]
        shares.append((serial["reading"] + serial["ordering"]) / runs[1].seconds)
        row = [count, f"{run.seconds:.2f}", f"{runs[1].seconds / run.seconds:.2f}x", f"{shares[-1]:.2%}"]
        rows.append([*row, f"{serial['loading'] + serial['publishing']:.3f}"])
    header = [
        "Workers",
        "Seconds",
        "Speed-up",
        "Serial stages, as a share of one worker's time",
        "Start and finish (s)",
    ]
    bench.table(header, rows)
    bench.target("Serial share of the time, small enough for 64 cores", 100 * max(shares), "%", most=100 / 64)
    if cores() < MANY_CORES:
        return
    with only_cores(MANY_CORES):
        ours = job.time_dcp()
        theirs = job.time_peer(ours)
    bench.target(f"Speed-up of {MANY_CORES} cores over one", runs[1].seconds / ours.seconds, "x", least=12)
    bench.target(
        f"Speed-up over gigatoken on {MANY_CORES} cores", theirs.seconds / ours.seconds, "x", least=3
    )


def ceiling(bench: Bench) -> None:
    """Parsing and encoding on their own.

    Each figure is the rate of one core on the first 200 MB of a corpus, in MB of JSONL a second, with no disk
    access. The encoders start with an empty word cache. simdjson's rate is the most that a tool could reach
    with simdjson alone. dcp unescapes long strings with its own vector code instead.
    """

    def seconds(stage: str, path: Path, tokenizer: str) -> float:
        done = run_self_timed(bench.program("bench-encode"), path, bench.tokenizer(tokenizer))
        return float(done.output[f"{stage}_seconds"])

    rows = []
    for corpus in filter(bench.wants, CORPORA):
        path = start_of_corpus(bench, corpus, 200_000_000)
        size = path.stat().st_size
        stages = [("parse", TARGETED[0]), *(("encode", name) for name in TARGETED)]
        times = [bench.best(partial(seconds, stage, path, name)) for stage, name in stages]
        rows.append([corpus, *(f"{size / 1e6 / each:,.0f}" for each in times)])
    bench.table(["Corpus", "simdjson alone", *(f"Encoder alone, {name}" for name in TARGETED)], rows)


PARTS = [beside_gigatoken, beside_tokenizers, beside_megatron, other_kinds, start_up, scaling, ceiling]
