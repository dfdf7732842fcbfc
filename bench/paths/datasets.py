"""The paths that read, write and merge .bin and .idx files."""

import filecmp
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench
from synthetic import write_dataset, write_shards
from timing import Finished, run_call, run_process

from paths.sweep import sizes, sweeping

MEAN_LENGTH = 200
DOCUMENTS = sizes(1000, 50_000)


def at_random(dataset: Any) -> int:
    order = np.random.default_rng(0).permutation(len(dataset)).tolist()
    return sum(dataset[number].item(-1) for number in order)


def in_parts(dataset: Any) -> int:
    return sum(dataset.get(number, 1, 1).item(0) for number in range(len(dataset)))


def in_slices(dataset: Any) -> int:
    return sum(row.item(0) for first in range(0, len(dataset), 100) for row in dataset[first : first + 100])


def read_with_dcp(prefix: Path, read: Callable[[Any], int]) -> int:
    import dcp_data

    return read(dcp_data.IndexedDataset(prefix))


def read_with_megatron(prefix: Path, read: Callable[[Any], int]) -> int:
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    return read(IndexedDataset(str(prefix)))


def reading(bench: Bench) -> None:
    """Reading a dataset.

    Each method visits every document and reads one of its tokens. The documents have 200 tokens on average.
    """
    prefix = bench.scratch / "data"
    reads = {
        "`IndexedDataset[i]`, at random": at_random,
        "`IndexedDataset.get()`": in_parts,
        "`IndexedDataset[i:j]`": in_slices,
    }
    with sweeping(bench, "megatron-core") as sweep:
        for count in DOCUMENTS:
            write_dataset(prefix, count, 9, sparse=False, mean_length=MEAN_LENGTH)
            size = f"{count:,} documents"
            for path, read in reads.items():
                ours = bench.best(partial(run_call, read_with_dcp, prefix, read))
                theirs = bench.best_of_peer(partial(run_call, read_with_megatron, prefix, read))
                sweep.add(path, size, ours, theirs)
                sweep.same.append(ours.output == theirs.output)
            for flags in ([], ["--verify"]):
                inspect = partial(run_process, bench.program("dcp-inspect"), prefix, *flags)
                sweep.add(f"`{' '.join(['dcp-inspect', *flags])}`", size, bench.best(inspect))


def finalize(builder: Any, prefix: Path) -> None:
    """Syncs megatron-core's files, as dcp does its own."""
    builder.finalize(f"{prefix}.idx")
    for path in (f"{prefix}.bin", f"{prefix}.idx", prefix.parent):
        os.fsync(os.open(path, os.O_RDONLY))


def add_singly(writer: Any, source: Path, as_lists: bool) -> None:
    tokens, ends = np.asarray(np.load(source / "tokens.npy", "r")), np.load(source / "ends.npy").tolist()
    for start, end in zip([0, *ends], ends, strict=False):
        document = tokens[start:end]
        writer.add_document(document.tolist() if as_lists else document, [end - start])


def write_with_dcp(source: Path, as_lists: bool, prefix: Path) -> None:
    import dcp_data

    with dcp_data.DatasetWriter(prefix, dtype=np.uint16) as writer:
        add_singly(writer, source, as_lists)


def write_at_once(source: Path, prefix: Path) -> None:
    import dcp_data

    with dcp_data.DatasetWriter(prefix, dtype=np.uint16) as writer:
        writer.add_documents(
            np.load(source / "tokens.npy", "r"), np.diff(np.load(source / "ends.npy"), prepend=0)
        )


def write_with_megatron(source: Path, as_lists: bool, prefix: Path) -> None:
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    builder = IndexedDatasetBuilder(f"{prefix}.bin", np.uint16)
    add_singly(builder, source, as_lists)
    finalize(builder, prefix)


def call_into(bench: Bench, folder: str, function: Callable[..., None], *arguments: object) -> Finished:
    return run_call(function, *arguments, bench.emptied(folder) / "out")


def same_files(bench: Bench) -> bool:
    filecmp.clear_cache()
    equal, *_ = filecmp.cmpfiles(bench.scratch / "dcp", bench.scratch / "peer", ["out.bin", "out.idx"], False)
    return len(equal) == 2


def writing(bench: Bench) -> None:
    """Writing a dataset.

    `DatasetWriter` is compared with megatron-core's `IndexedDatasetBuilder.add_document()`, on documents of
    200 tokens on average. Both tools sync their files here. dcp also syncs a manifest and the folders, which
    shows on the small input. The memory includes the mapped input.
    """
    source, random = bench.scratch, np.random.default_rng(9)
    with sweeping(bench, "megatron-core") as sweep:
        for count in sizes(1000, 25_000):
            ends = np.cumsum(random.integers(1, 2 * MEAN_LENGTH, count))
            np.save(source / "ends.npy", ends)
            np.save(source / "tokens.npy", random.integers(0, 50_000, ends[-1], np.uint16))
            size = f"{count:,} documents"
            for kind, as_lists in (("a list", True), ("an array", False)):
                ours = bench.best(partial(call_into, bench, "dcp", write_with_dcp, source, as_lists))
                theirs = bench.best_of_peer(
                    partial(call_into, bench, "peer", write_with_megatron, source, as_lists)
                )
                sweep.add(f"`add_document()` of {kind}", size, ours, theirs)
                sweep.same.append(same_files(bench))
            sweep.add(
                "`add_documents()`",
                size,
                bench.best(partial(call_into, bench, "dcp", write_at_once, source)),
                theirs,
            )
            sweep.same.append(same_files(bench))


def merge_with_megatron(folder: Path, prefix: Path) -> None:
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    builder = IndexedDatasetBuilder(f"{prefix}.bin", np.uint16)
    for path in sorted(folder.glob("*.idx")):
        builder.add_index(str(path.with_suffix("")))
    finalize(builder, prefix)


def merging(bench: Bench) -> None:
    """Merging datasets.

    `dcp-merge` is compared with megatron-core's `IndexedDatasetBuilder.add_index()`, and both tools sync
    their files. dcp's time includes the start of its process, which the peer's time leaves out.
    """

    def merge(folder: Path) -> Finished:
        return run_process(
            bench.program("dcp-merge"), "--input", folder, "--output-prefix", bench.emptied("dcp") / "out"
        )

    cases = [("Eight datasets", f"{n:,} documents", 8, n) for n in sizes(1000, 100_000)]
    cases += [("Many datasets", f"{n:,} of 100 documents", n, 100 * n) for n in sizes(20, 200)]
    with sweeping(bench, "megatron-core") as sweep:
        for path, size, shards, count in cases:
            folder = bench.emptied("in")
            write_shards(folder, shards, count, MEAN_LENGTH, sparse=False)
            theirs = bench.best_of_peer(partial(call_into, bench, "peer", merge_with_megatron, folder))
            sweep.add(path, size, bench.best(partial(merge, folder)), theirs)
            sweep.same.append(same_files(bench))
