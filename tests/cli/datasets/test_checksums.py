"""Block checksums: who writes them, what they catch, and dcp-inspect --add-checksums."""

import json
import os
import shutil
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from chats import ChatJob, TinyTokenizer, random_chats
from checksums import check_checksums, checksums_path, flip_bit
from commands import command_line, run
from corpora import BYTES, random_texts, read_pair
from faults import calls_of, faults
from training_data import preprocess, random_dataset, write_documents

TEXTS = random_texts(300)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(*prefixes, status=0):
    return run("dcp-inspect", "--add-checksums", *prefixes, status=status)


def inspect(*arguments):
    return json.loads(run("dcp-inspect", *arguments, "--json").stdout)


def verify_error(prefix):
    return run("dcp-inspect", prefix, "--verify", status=1).stderr


def merge_error(prefix):
    error = run("dcp-merge", "--input", prefix, "--output-prefix", "all", status=1).stderr
    assert not list(Path().glob("all*"))
    return error


def test_every_writer_gives_the_same_checksums():
    expected = checksums_path(preprocess("one", TEXTS, *BYTES)).read_bytes()
    check_checksums("one_text_document")
    for name, flags in [("tasks", []), ("shards", ["--no-merge"])]:
        for task in range(3):
            tasks = ["--task-count", 3, "--task-index", task, *flags]
            run("dcp-preprocess", "--input", "one.jsonl", "--output-prefix", name, *BYTES, *tasks)
    check_checksums("shards_text_document.shards/00001")
    run("dcp-merge", "--input", "shards_text_document.shards", "--output-prefix", "merged")
    for extension in ("bin", "idx"):
        shutil.copy(f"merged.{extension}", f"bare.{extension}")
    add("bare")
    for prefix in ("tasks_text_document", "merged", "bare"):
        assert checksums_path(prefix).read_bytes() == expected


def test_the_identity_of_a_dataset_never_changes():
    add(write_documents("d", [range(600), [7]]))
    assert checksums_path("d").read_bytes()[40:56].hex() == "9ed2601cfd99fe205d9b4fe78b8da01b"


def test_checksums_are_added_to_many_datasets_and_their_masks_without_touching_them():
    job = ChatJob(Path(), random_chats(9), TinyTokenizer(Path()).path)
    job.run()
    chats = [str(job.prefix), f"{job.prefix}_loss_mask"]
    for prefix in chats:
        checksums_path(prefix).unlink()
    others = [random_dataset(f"d{i}", i, dtype="int32") for i in range(9)] + [write_documents("empty", [])]
    files = [f"{prefix}.{extension}" for prefix in chats + others for extension in ("bin", "idx")]
    before = [os.stat(file).st_ctime_ns for file in files]
    assert not inspect("d0")["block_checksums"] and "--add-checksums" in run("dcp-inspect", "d0").stdout

    done = add(chats[0], "typo/d", *others, "./d0.idx", "--json", status=1)
    assert "typo/d.idx" in done.stderr and not Path("typo").exists()
    assert json.loads(done.stdout)["datasets"] == [{"prefix": p, "status": "added"} for p in chats + others]
    assert [os.stat(file).st_ctime_ns for file in files] == before
    for prefix in chats + others:
        check_checksums(prefix)
    assert os.listdir("d0.dcp") == ["checksums"]
    assert inspect("d0")["block_checksums"] and inspect("d0", "--verify")["checksums_verified"]

    inode = checksums_path("d0").stat().st_ino
    assert "up to date" in add("d0").stdout and checksums_path("d0").stat().st_ino == inode
    assert "one dataset" in run("dcp-inspect", "d0", "d1", status=2).stderr
    add("d0", "--verify", status=2)


@pytest.mark.parametrize("writer", ["dcp", "another tool"])
@pytest.mark.parametrize(
    ("extension", "offset", "block"),
    [("bin", 0, 0), ("bin", 300_001, 299_008), ("idx", 18, 0), ("idx", 1000, 896), ("idx", 5000, 4992)],
)
def test_a_flipped_bit_is_named_and_never_blessed(writer, extension, offset, block):
    prefix = preprocess("d", TEXTS, *BYTES)
    if writer != "dcp":
        shutil.rmtree(f"{prefix}.dcp")
        add(prefix)
    stored = checksums_path(prefix).read_bytes()
    flip_bit(f"{prefix}.{extension}", offset)
    place = f"{prefix}.{extension}: the block at byte offset {block} "
    assert place in verify_error(prefix) and place in merge_error(prefix)
    # A header that no longer fits its file is refused before any checksum is read.
    assert (place if offset != 18 else ".idx: it has") in add(prefix, status=1).stderr
    assert checksums_path(prefix).read_bytes() == stored


@pytest.mark.parametrize("damage", ["bin", "idx", "cut"])
def test_data_that_fails_its_manifest_gets_no_checksums(damage):
    prefix = preprocess("d", ["ab", "", "cd"] * 3000, *BYTES)
    checksums_path(prefix).unlink()
    if damage == "cut":
        os.truncate(f"{prefix}.bin", 100)
    else:  # The bit in the index moves a bound over an empty document, which leaves it consistent.
        flip_bit(f"{prefix}.{damage}", {"bin": 7000, "idx": 34 + 12 * 6000 + 8}[damage])
    error = add(prefix, status=1).stderr
    assert ("has 100 bytes" if damage == "cut" else f".{damage}: its checksum is") in error
    assert sorted(os.listdir(f"{prefix}.dcp")) == ["manifest.json", "origins"]


@pytest.mark.parametrize("damage", [8, 20, 64, 127, 700, "empty", "cut", "zeros"])
def test_a_damaged_checksum_file_is_blamed_and_remade(damage):
    prefix = preprocess("d", TEXTS, *BYTES)
    path = checksums_path(prefix)
    good = path.read_bytes()
    if isinstance(damage, int):
        flip_bit(path, damage)
    else:
        path.write_bytes({"empty": b"", "cut": good[:-64], "zeros": good[:-64] + bytes(64)}[damage])
    assert f"{path}: this checksum file is damaged" in verify_error(prefix)
    add(prefix)
    assert path.read_bytes() == good


def test_checksums_from_a_later_release_are_refused_and_kept():
    path = checksums_path(prefix := preprocess("d", ["a"], *BYTES))
    header = path.read_bytes()[:8] + struct.pack("<I", 2) + bytes(48)
    path.write_bytes(header + struct.pack("<I", zlib.crc32(header)))
    assert "Upgrade dcp" in verify_error(prefix) and "Upgrade dcp" in add(prefix, status=1).stderr
    assert path.read_bytes().startswith(header)


def test_a_replacement_of_other_sizes_is_read_without_the_old_checksums():
    prefix = preprocess("d", ["ab", "cd"], *BYTES)
    write_documents(prefix, [[1, 2, 3]])
    assert inspect(prefix, "--document", 0)["tokens"] == [1, 2, 3]
    found = inspect(prefix)
    assert not found["block_checksums"] and any("other sizes" in note for note in found["notes"])
    assert f"delete {prefix}.dcp and run dcp-inspect --add-checksums {prefix}" in verify_error(prefix)
    add(prefix)
    check_checksums(prefix)


def test_a_replacement_of_the_same_sizes_cannot_be_told_from_damage():
    prefix = preprocess("d", ["ab", "cd"], *BYTES)
    write_documents(prefix, [[1, 2, 3], [4, 5, 6]])
    for flags in (["--document", 0], ["--add-checksums"]):
        error = run("dcp-inspect", prefix, *flags, status=1).stderr
        assert f"delete {prefix}.dcp and run dcp-inspect --add-checksums {prefix}" in error
    shutil.rmtree(f"{prefix}.dcp")
    add(prefix)
    assert inspect(prefix, "--verify", "--document", 1)["tokens"] == [4, 5, 6]


def test_a_manifest_vouches_for_a_dataset_that_an_older_release_rewrote():
    old = checksums_path(prefix := preprocess("d", ["ab", "cd"], *BYTES)).read_bytes()
    preprocess("d", ["ef", "gh"], *BYTES, "--overwrite")
    checksums_path(prefix).write_bytes(old)
    add(prefix)
    check_checksums(prefix)


def test_a_dataset_that_changes_while_it_is_read_gets_no_checksums():
    command = ["dcp-inspect", "--add-checksums", random_dataset("d", 0)]
    last_sync = [n for n, call in enumerate(calls_of(*command)) if call.name == "fsync"][-2]
    shutil.rmtree("d.dcp")
    stopping = faults(at=last_sync, kind="stop")
    with subprocess.Popen(command_line(*command), env=stopping, stderr=subprocess.PIPE, text=True) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        Path("new.bin").write_bytes(read_pair("d")[0][::-1])
        os.replace("new.bin", "d.bin")
        process.send_signal(signal.SIGCONT)
        assert "changed while it was being read" in process.communicate()[1]
    assert process.returncode == 1 and not Path("d.dcp").exists()
