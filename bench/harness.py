"""What every benchmark shares: its settings, timing, and tables with targets."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Bench:
    build: Path
    scratch: Path
    corpora: Path | None
    tokenizers: Path | None
    repeats: int
    only: str
    missed: list[str] = field(default_factory=list)

    def program(self, name: str) -> Path:
        return self.build / "bin" / name

    def wants(self, case: str) -> bool:
        return all(word in case for word in self.only.split())

    def corpus(self, name: str) -> Path:
        return _required(self.corpora, f"{name}.jsonl", "--corpora")

    def tokenizer(self, name: str) -> Path:
        return _required(self.tokenizers, name, "--tokenizers")

    def best(self, measure: Callable[[], float]) -> float:
        """The least of several timings, in seconds."""
        return min(measure() for _ in range(self.repeats))

    def target(self, name: str, value: float, *, least: float = 0, most: float = float("inf")) -> None:
        """Prints whether a figure meets its target. A miss makes the run fail at its end."""
        met = least <= value <= most
        bound = f"at least {least:g}" if least else f"at most {most:g}"
        print(f"- {name}: {value:.4g} (target: {bound}){'' if met else ' MISSED'}", flush=True)
        if not met:
            self.missed.append(name)


@dataclass
class Finished:
    seconds: float
    peak_bytes: int
    output: str


def run_process(*command: object) -> Finished:
    """Times a whole process. GNU time gives the peak memory, since a child of ours would inherit our own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        words = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return Finished(seconds, int(peak.read()) * 1024, done.stdout)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _required(folder: Path | None, name: str, flag: str) -> Path:
    if folder is None or not (folder / name).exists():
        sys.exit(f"This benchmark needs {name} in the folder given by {flag}; see docs/benchmarks.md.")
    return folder / name
