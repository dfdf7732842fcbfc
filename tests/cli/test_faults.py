"""Spoils the calls that a writing command makes on files, one at a time, and kills it before them.

Whatever then bears a dataset's or a cache's name is whole, a command that reports success has succeeded, and
a rerun gives the right bytes. Each job gets a seeded sample of the faults, or all with DCP_EVERY_FAULT=1.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
from chats import TinyTokenizer, chat, write_records
from checksums import check_checksums
from commands import command_line, run
from corpora import BYTES, compress, jsonl, random_texts, read_origins
from faults import calls_of, faults
from training_data import NULL_TOKENIZER, preprocess, random_dataset

CHANGES = {"create", "pwrite", "pwritev", "ftruncate", "rename", "link", "mkdir", "rmdir", "unlink"}
CALLS_BY_KIND = {
    "EIO": {*CHANGES, "open", "stat", "read", "pread", "fsync", "syncfs", "close"},
    "ENOSPC": {"create", "pwrite", "pwritev", "rename", "link", "mkdir", "fsync", "close"},
    "short": {"read", "pread", "pwrite", "pwritev"},
    "lost_reply": {"rename", "link", "mkdir", "unlink"},
    "kill": {*CHANGES, "fsync", "syncfs"},
}
OLD, NEW = ["ab", "c", "d"], ["a", "bc", "e"]  # Their files have the same sizes.
PREPROCESS = ["dcp-preprocess", "--input", "in.jsonl", "--output-prefix", "out/c", "--workers", 1]
TWO_KEYS = [*PREPROCESS, *BYTES, "--json-keys", "text", "copy", "--on-error", "skip", "--overwrite"]
SFT = [*PREPROCESS, "--sft", "--tokenizer-model", "tokenizer", "--chat-format", "chatml"]
MERGE = ["dcp-merge", "--output-prefix", "out/all", "--input"]
CACHE = [
    "dcp-prepare-cache",
    "--seq-length",
    64,
    "--global-batch-size",
    2,
    "--train-iters",
    9,
    "--workers",
    1,
]
CACHE += ["--data-cache-path", "out", "--eval-iters", 1]
BLEND = [*CACHE, *NULL_TOKENIZER, "--data-path", 2, "a", 1, "b"]


def write_two_keys(texts):
    write_records(Path("in.jsonl"), [*({"text": text, "copy": text} for text in texts), "bad"])


def write_chats(texts):
    TinyTokenizer(Path())
    write_records(Path("in.jsonl"), [chat(text, "x" * (3 - len(text))) for text in texts])


def plain():
    Path("in.jsonl").write_bytes(jsonl(NEW))
    return [*PREPROCESS, *BYTES]


def compressed():
    Path("in.gz").write_bytes(compress(jsonl(NEW) + b"bad\n", "gz"))
    return [*(word if word != "in.jsonl" else "in.gz" for word in plain()), "--on-error", "skip"]


def overwriting(*flags):
    write_two_keys(OLD)
    run(*TWO_KEYS, *flags)
    write_two_keys(NEW)
    return [*TWO_KEYS, *flags]


def overwriting_chats():
    write_chats(OLD)
    run(*SFT)
    write_chats(NEW)
    return [*SFT, "--overwrite"]


def resumed():
    """Long enough for several chunks, and for writes past the page cache."""
    command = plain()
    Path("in.jsonl").write_bytes(jsonl(random_texts(9) + ["x" * 200_000] * 12))
    reads = [number for number, call in enumerate(calls_of(*command)) if call.name == "pread"]
    shutil.rmtree("out")
    run(*command, env=faults(at=reads[2], kind="term"), status=-signal.SIGTERM)
    assert list(Path().glob("out/*/work/*/part-0/checkpoint.json"))
    return command


def last_task(*flags):
    def run_tasks(texts, indices):
        write_two_keys(texts)
        for index in indices:
            run(*TWO_KEYS, *flags, "--task-count", 3, "--task-index", index)

    run_tasks(OLD, [0, 1, 2])
    run_tasks(NEW, [0, 2])
    return [*TWO_KEYS, *flags, "--task-count", 3, "--task-index", 1]


def merging():
    return [*MERGE, preprocess("a", NEW, *BYTES), random_dataset("b", 0, documents=9)]


def merging_chats():
    for name, texts in [("old", OLD), ("new", NEW)]:
        write_chats(texts)
        run(*[name + "/c" if word == "out/c" else word for word in SFT])
    run(*MERGE, "old")
    return [*MERGE, "new", "--overwrite"]


def adding_checksums():
    """To a dataset and a mask as an older release wrote them."""
    write_chats(NEW)
    run(*SFT)
    for path in Path("out").glob("*/checksums"):
        path.unlink()
    return ["dcp-inspect", "--add-checksums", "out/c_messages_document"]


def new_cache():
    """With so many files that one call syncs them all."""
    random_dataset("a", 0), random_dataset("b", 1)
    return [*BLEND, "--split", "2,1,1"]


def stale_cache():
    random_dataset("a", 0), random_dataset("b", 1)
    run(*BLEND, "--split", 1)
    random_dataset("b", 2)
    return [*BLEND, "--split", 1]


def chat_cache():
    write_chats(NEW)
    run(*["chats" if word == "out/c" else word for word in SFT])
    return [*CACHE, "--sft", "--data-path", "chats_messages_document", "--split", 1]


# How to set each job up, and how many kills it gets: 200 for each command, where it has as many calls.
JOBS = {
    "plain": (plain, 20),
    "compressed": (compressed, 10),
    "overwriting": (overwriting, 30),
    "overwriting chats": (overwriting_chats, 30),
    "resumed": (resumed, 20),
    "last task": (last_task, 45),
    "last task with shards": (lambda: last_task("--no-merge"), 45),
    "merging": (merging, 100),
    "merging chats": (merging_chats, 100),
    "adding checksums": (adding_checksums, 20),
    "new cache": (new_cache, 100),
    "stale cache": (stale_cache, 60),
    "chat cache": (chat_cache, 40),
}


def is_work(path):
    return any(part in ("work", "draft") or "staging" in part for part in path.parts)


def results():
    """The bytes of all the published files that hold no times."""
    files = (path for path in Path("out").rglob("*") if not is_work(path))
    endings = (".bin", ".idx", "checksums", "origins", ".npy", ".txt", ".jsonl")
    return {path: path.read_bytes() for path in files if path.name.endswith(endings)}


def large_files():
    """All but the few bytes of a lease or a list that a kill may leave."""
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return {path for path in files if "/lease" not in str(path) and path.suffix != ".tmp"}


def check_whole(old, new):
    """A dataset counts once it has its .idx file, and a cache entry once it has its description."""
    found = results()

    def version_of(paths):
        matches = [version for version in (old, new) if all(found.get(p) == version.get(p) for p in paths)]
        assert matches, f"{paths} are neither the old files nor the new"
        return matches

    for path in found:
        if path.suffix == ".idx":
            pair = [path, path.with_suffix(".bin")]
            versions = version_of(pair)
            manifest = json.loads((path.with_suffix(".dcp") / "manifest.json").read_text())
            assert [manifest[file.suffix[1:]]["crc32"] for file in pair] == [
                zlib.crc32(found[file]) for file in pair
            ]
            read_origins(path.with_suffix(""))
            checksums = path.with_suffix(".dcp") / "checksums"
            if checksums in found or path not in old or checksums in old:
                check_checksums(path.with_suffix(""))
            mask = path.with_stem(path.stem + "_loss_mask")
            if mask in found and versions != version_of([mask, mask.with_suffix(".bin")]):
                flags = ["--sft", "--data-path", path.with_suffix(""), "--split", 1, "--dry-run"]
                assert "not the loss mask" in run(*CACHE, *flags, status=1).stderr
        if path.name.endswith("description.txt"):
            version_of(
                [file for file in new if file.name.startswith(path.name.removesuffix("description.txt"))]
            )
    for shards in {path.parent for path in found if path.parent.suffix == ".shards"}:
        version_of([path for path in new if shards in path.parents])


def choose_faults(calls, kinds, count):
    every = [(kind, n) for kind in kinds for n, call in enumerate(calls) if call.name in CALLS_BY_KIND[kind]]
    return (
        every if os.environ.get("DCP_EVERY_FAULT") else random.Random(0).sample(every, min(count, len(every)))
    )


@pytest.mark.parametrize("kills", [False, True], ids=["errors", "kills"])
@pytest.mark.parametrize("job", JOBS)
def test_files_are_whole_or_absent_and_a_rerun_mends_all(tmp_path, monkeypatch, record_property, job, kills):
    monkeypatch.chdir(tmp_path)
    set_up, most_kills = JOBS[job]
    command = set_up()
    locks = {"no_locks": 1} if job in ("new cache", "merging") else {}
    Path("out").mkdir(exist_ok=True)
    shutil.copytree("out", "before")
    old = results()
    calls = calls_of(*command, **locks)
    new = results()
    names = large_files()
    assert new != old

    kinds = ["kill"] if kills else [kind for kind in CALLS_BY_KIND if kind != "kill"]
    chosen = choose_faults(calls, kinds, most_kills if kills else 50)
    record_property("faults", len(chosen))
    statuses = set()
    for kind, number in chosen:
        print(kind, number, calls[number])
        shutil.rmtree("out")
        shutil.copytree("before", "out")
        spoilt = faults(at=number, kind=kind, **locks)
        done = subprocess.run(command_line(*command), env=spoilt, capture_output=True, text=True, timeout=20)
        statuses.add(done.returncode)
        assert done.returncode in {"kill": (0, -signal.SIGKILL), "short": (0,)}.get(kind, (0, 1)), done.stderr
        # Where it makes folders, the standard library passes over a failed stat, and reports what follows.
        if done.returncode == 1 and calls[number].name != "stat":
            assert ("No space left" if kind == "ENOSPC" else "Input/output error") in done.stderr
        check_whole(old, new)
        assert done.returncode != 0 or results() == new
        run(*command, env=faults(**locks))
        assert results() == new
        if kills:
            assert large_files() == names
    assert (-signal.SIGKILL if kills else 1) in statuses
