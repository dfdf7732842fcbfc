"""dcp-preprocess on plain JSONL, from file to finished dataset, beside gigatoken and `tokenizers`."""

import filecmp
import json
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Bench, Finished, cores, print_table, run_process

CORPORA = ["prose", "multilingual", "code"]
TARGETED = ["gpt2", "qwen3", "mistral-7b"]
OTHERS = ["llama3", "deepseek-v3", "gpt-oss", "gemma3", "mistral-7b.model"]
MEGABYTE = 1e6


@dataclass
class Case:
    bench: Bench
    tokenizer: str
    corpus: Path

    def run_dcp(self, *flags: object) -> Finished:
        # gigatoken never adds BOS.
        return run_process(
            self.bench.program("dcp-preprocess"),
            *("--input", self.corpus, "--output-prefix", self._emptied("dcp") / "out", "--append-eod"),
            *("--tokenizer-model", self.bench.tokenizer(self.tokenizer), "--json"),
            *("--tokenizer-hf-no-include-special-tokens", *flags),
        )

    def best_dcp(self, *flags: object) -> Finished:
        return min((self.run_dcp(*flags) for _ in range(self.bench.repeats)), key=lambda run: run.seconds)

    def run_peer(self, peer: str, summary: dict[str, Any]) -> Finished:
        arguments = [self.bench.tokenizer(self.tokenizer), self._emptied("peer") / "out"]
        arguments += [summary["eod_id"], summary["datasets"][0]["dtype"], self.corpus]
        done = run_process(sys.executable, Path(__file__).with_name("tokenizer_peers.py"), peer, *arguments)
        return Finished(float(done.output), done.peak_bytes, "")

    def same_bytes(self, extension: str) -> bool:
        ours, theirs = f"dcp/out_text_document.{extension}", f"peer/out.{extension}"
        filecmp.clear_cache()
        return filecmp.cmp(self.bench.scratch / ours, self.bench.scratch / theirs, shallow=False)

    def _emptied(self, name: str) -> Path:
        shutil.rmtree(self.bench.scratch / name, ignore_errors=True)
        (self.bench.scratch / name).mkdir()
        return self.bench.scratch / name


def beside_gigatoken(bench: Bench) -> None:
    rows, ratios, peaks = [], {}, []
    for tokenizer in TARGETED + OTHERS:
        for corpus in CORPORA:
            if not bench.wants(f"gigatoken {tokenizer} {corpus}"):
                continue
            case = Case(bench, tokenizer, bench.corpus(corpus))
            ours = case.best_dcp()
            runs = [case.run_peer("gigatoken", json.loads(ours.output)) for _ in range(bench.repeats)]
            theirs = min(runs, key=lambda run: run.seconds)
            ratios[tokenizer, corpus] = theirs.seconds / ours.seconds
            peaks.append(ours.peak_bytes / MEGABYTE)
            times = [f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ratios[tokenizer, corpus]:.1f}x"]
            memory = [f"{run.peak_bytes / MEGABYTE:.0f}" for run in (ours, theirs)]
            rate = f"{case.corpus.stat().st_size / MEGABYTE / ours.seconds:.0f}"
            rows.append([tokenizer, corpus, *times, rate, *memory, "yes" if case.same_bytes("bin") else "no"])
    if not rows:
        return
    header = [
        "Tokenizer",
        "Corpus",
        "dcp, s",
        "gigatoken, s",
        "Ratio",
        "dcp, MB/s",
        "dcp, MB",
        "gigatoken, MB",
    ]
    print_table("Preprocessing beside gigatoken", [*header, "Same ids"], rows)
    if targeted := [ratio for (tokenizer, _), ratio in ratios.items() if tokenizer in TARGETED]:
        bench.target(
            f"Geometric mean over {', '.join(TARGETED)}", statistics.geometric_mean(targeted), least=2
        )
    bench.target("Lowest ratio", min(ratios.values()), least=1.2)
    bench.target("Peak memory, MB", max(peaks), most=256 + 128 * cores())


def beside_tokenizers(bench: Bench) -> None:
    case = Case(bench, "gpt2", bench.corpus("prose"))
    ours = case.best_dcp()
    theirs = case.run_peer("tokenizers", json.loads(ours.output))
    row = [f"{ours.seconds:.2f}", f"{theirs.seconds:.1f}"]
    print_table("GPT-2 on prose beside tokenizers and megatron-core", ["dcp, s", "Peer, s"], [row])
    bench.target("Files equal to the peer's", case.same_bytes("bin") + case.same_bytes("idx"), least=2)
    bench.target("Ratio to tokenizers", theirs.seconds / ours.seconds, least=40)
    bench.target("Peak memory on prose, MB", ours.peak_bytes / MEGABYTE, most=512)


def small_input(bench: Bench) -> None:
    small = bench.scratch / "small.jsonl"
    with bench.corpus("prose").open("rb") as lines:
        small.write_bytes(b"".join(lines.readlines(int(MEGABYTE))))
    rows, seconds = [], {}
    for tokenizer in TARGETED + OTHERS:
        case = Case(bench, tokenizer, small)
        ours = case.best_dcp()
        theirs = min(
            case.run_peer("gigatoken", json.loads(ours.output)).seconds for _ in range(bench.repeats)
        )
        seconds[tokenizer] = ours.seconds
        rows.append([tokenizer, f"{ours.seconds:.3f}", f"{theirs:.3f}"])
    print_table("1 MB of prose", ["Tokenizer", "dcp, s", "gigatoken, s"], rows)
    bench.target("1 MB with qwen3, s", seconds["qwen3"], most=0.3)


def scaling(bench: Bench) -> None:
    case = Case(bench, "qwen3", bench.corpus("code"))
    counts = sorted({min(2**power, cores()) for power in range(cores().bit_length() + 1)})
    runs = [case.best_dcp("--workers", count) for count in counts]
    rows = []
    for count, run in zip(counts, runs, strict=True):
        serial = json.loads(run.output)["serial_seconds"]
        # Loading and publishing happen once; the other two grow with the input.
        share = (serial["reading"] + serial["ordering"]) / runs[0].seconds
        fixed = serial["loading"] + serial["publishing"]
        rows.append(
            [
                count,
                f"{run.seconds:.2f}",
                f"{runs[0].seconds / run.seconds:.2f}x",
                f"{share:.2%}",
                f"{fixed:.3f}",
            ]
        )
    header = ["Workers", "Seconds", "Speed-up", "Ordered stages, of one worker's time", "Start and finish, s"]
    print_table("Scaling: qwen3 on code", header, rows)


def ceiling(bench: Bench) -> None:
    rows = []
    for corpus in CORPORA:
        path = bench.corpus(corpus)
        commands = [(bench.program("bench-encode"), path, bench.tokenizer(name)) for name in TARGETED]
        runs = [[json.loads(run_process(*each).output) for _ in range(bench.repeats)] for each in commands]
        seconds = [min(run["parse_seconds"] for run in runs[0])]
        seconds += [min(run["encode_seconds"] for run in repeats) for repeats in runs]
        rows.append([corpus, *(f"{path.stat().st_size / MEGABYTE / each:.0f}" for each in seconds)])
    header = ["Corpus", "simdjson alone", *(f"Encoder alone, {name}" for name in TARGETED)]
    print_table("One core, memory to memory, MB of JSONL a second", header, rows)


def run(bench: Bench) -> None:
    beside_gigatoken(bench)
    for part in (beside_tokenizers, small_input, scaling, ceiling):
        if bench.wants(part.__name__):
            part(bench)
