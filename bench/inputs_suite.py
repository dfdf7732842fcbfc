"""Each kind of input beside gigatoken, tiny documents, and merging and verifying beside a copy."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import Bench, Finished, cores, print_table, run_process

SHARDS = 32
GPT2_EOD = 50256


def write_file(path: Path, lines: list[bytes]) -> Path:
    data = b"".join(lines)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist([json.loads(line) for line in lines]), path, row_group_size=1000)
    elif path.suffix == ".zst":
        path.write_bytes(pa.Codec("zstd", 3).compress(data, asbytes=True))
    else:
        path.write_bytes(gzip.compress(data, 6) if path.suffix == ".gz" else data)
    return path


def write_files(folder: Path, lines: list[bytes], extension: str, count: int) -> list[Path]:
    folder.mkdir()
    edges = [len(lines) * i // count for i in range(count + 1)]
    return [write_file(folder / f"{i:02}.{extension}", lines[edges[i] : edges[i + 1]]) for i in range(count)]


def best_run(bench: Bench, output: Path, *command: object) -> Finished:
    """Each run starts without an output, and with nothing left for the disk to do."""
    runs = []
    for _ in range(bench.repeats):
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        subprocess.run(["sync", "--file-system", output], check=True)
        runs.append(run_process(*command))
    return min(runs, key=lambda finished: finished.seconds)


def run_dcp(bench: Bench, inputs: list[Path], output: Path) -> Finished:
    flags = [
        "--tokenizer-model",
        bench.tokenizer("gpt2"),
        "--append-eod",
        "--json",
        "--output-prefix",
        output / "d",
    ]
    return best_run(bench, output, bench.program("dcp-preprocess"), "--input", *inputs, *flags)


def run_peer(bench: Bench, inputs: list[Path], ours: Finished) -> float:
    def once() -> float:
        peer = [Path(__file__).with_name("tokenizer_peers.py"), "gigatoken", bench.tokenizer("gpt2")]
        done = run_process(sys.executable, *peer, bench.scratch / "peer", GPT2_EOD, "uint16", *inputs)
        theirs = bench.scratch / "peer.bin"
        if (
            theirs.read_bytes()
            != Path(json.loads(ours.output)["datasets"][0]["prefix"] + ".bin").read_bytes()
        ):
            sys.exit(f"dcp and gigatoken give different tokens for {inputs[0]}")
        theirs.unlink()
        return float(done.output)

    return bench.best(once)


def time_kinds(bench: Bench, corpus: str) -> None:
    lines = bench.corpus(corpus).read_bytes().splitlines(keepends=True)
    megabytes = sum(map(len, lines)) / 1e6
    kinds = [
        ("jsonl", 1),
        ("jsonl.zst", SHARDS),
        ("jsonl.zst", 1),
        ("jsonl.gz", SHARDS),
        ("parquet", SHARDS),
        ("parquet", 1),
    ]
    rows, shares, plain_seconds = [], {}, 0.0
    for extension, count in kinds:
        inputs = write_files(bench.scratch / "in", lines, extension, count)
        ours = run_dcp(bench, inputs, bench.scratch / "out")
        theirs = run_peer(bench, inputs, ours)
        shutil.rmtree(bench.scratch / "in")
        plain_seconds = plain_seconds or ours.seconds
        name, share = f"{count} x .{extension}", plain_seconds / ours.seconds
        rates = [f"{megabytes / seconds:.0f}" for seconds in (ours.seconds, theirs)]
        rows.append(
            [name, *rates, f"{theirs / ours.seconds:.1f}x", f"{share:.2f}", f"{ours.peak_bytes / 1e6:.0f}"]
        )
        if extension == "parquet" or (extension == "jsonl.zst" and count > 1):
            shares[name] = share
    header = ["Input", "dcp, MB/s of JSONL", "gigatoken", "Ratio", "Share of plain rate", "dcp peak MB"]
    print_table(f"Kinds of input: {corpus}, GPT-2", header, rows)
    for name, share in shares.items():
        bench.target(f"{corpus}, {name}, share of the plain rate", share, least=0.5)


def time_tiny_documents(bench: Bench) -> None:
    words = bench.corpus("prose").read_text()[:5_000_000].split()[:500_000]
    block = "".join(json.dumps({"text": word[:12]}) + "\n" for word in words).encode()
    path = bench.scratch / "tiny.jsonl"
    path.write_bytes(block * (10_000_000 // len(words)))
    ours = run_dcp(bench, [path], bench.scratch / "out")
    theirs = run_peer(bench, [path], ours)
    path.unlink()
    documents = json.loads(ours.output)["datasets"][0]["documents"]
    row = [f"{documents:,}", f"{ours.seconds:.2f}", f"{theirs:.2f}", f"{ours.peak_bytes / 1e6:.0f}"]
    print_table("Tiny documents: GPT-2", ["Documents", "dcp, s", "gigatoken, s", "dcp peak MB"], [row])
    bench.target("tiny documents, peak MB", ours.peak_bytes / 1e6, most=256 + 128 * cores())


def time_tools(bench: Bench) -> None:
    parts, output = bench.scratch / "parts", bench.scratch / "out"
    for part in range(4):
        flags = ["--tokenizer-type", "ByteTokenizer", "--output-prefix", parts / str(part)]
        run_process(bench.program("dcp-preprocess"), "--input", bench.corpus("prose"), *flags)
    tokens = sorted(parts.glob("*.bin"))
    megabytes = sum(path.stat().st_size for path in tokens) / 1e6
    copy = best_run(bench, output, "sh", "-c", 'cat "$@" > "$0" && sync "$0"', output / "all.bin", *tokens)
    merge = best_run(
        bench, output, bench.program("dcp-merge"), "--input", parts, "--output-prefix", output / "all"
    )

    def uncached(*command: object) -> float:
        run_process("dd", f"if={output}/all.bin", "iflag=nocache", "count=0")
        return run_process(*command).seconds

    read = bench.best(lambda: uncached("dd", f"if={output}/all.bin", "of=/dev/null", "bs=1M"))
    verify = bench.best(lambda: uncached(bench.program("dcp-inspect"), output / "all", "--verify"))
    rows = [
        ["dcp-merge", f"{megabytes / merge.seconds:.0f}", "cat and sync", f"{megabytes / copy.seconds:.0f}"],
        ["dcp-inspect --verify, uncached", f"{megabytes / verify:.0f}", "dd", f"{megabytes / read:.0f}"],
    ]
    print_table(f"Tools on {megabytes:.0f} MB of tokens", ["Command", "MB/s", "Beside", "MB/s"], rows)
    bench.target("merge, share of a copy's rate", copy.seconds / merge.seconds, least=0.9)
    bench.target("verify, share of a read's rate", read / verify, least=0.9)


def run(bench: Bench) -> None:
    for corpus in ("prose", "multilingual"):
        if bench.wants(f"kinds {corpus}"):
            time_kinds(bench, corpus)
    if bench.wants("tiny"):
        time_tiny_documents(bench)
    if bench.wants("tools"):
        time_tools(bench)
