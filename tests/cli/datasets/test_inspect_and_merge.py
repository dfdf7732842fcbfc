"""dcp-inspect and dcp-merge, on dcp's datasets and on those of other tools."""

import json
import os
import pty
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checksums import checksums_path
from commands import command_line, run
from corpora import BYTES, EOD, check_dataset, random_texts, read_pair
from training_data import preprocess, write_documents, write_index


def inspect(*arguments):
    return json.loads(run("dcp-inspect", *arguments, "--json").stdout)


def inspect_error(*arguments):
    return run("dcp-inspect", *arguments, status=1).stderr


def merge(output, *inputs, flags=(), status=0):
    return run("dcp-merge", "--input", *inputs, "--output-prefix", output, *flags, status=status)


def patch(path, offset, contents):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(contents)


def test_counts_histogram_and_documents(tmp_path):
    prefix = preprocess(tmp_path / "d", ["é", "", ["ab", "c"], "x" * 99], *BYTES)
    found = inspect(f"{prefix}.bin", "--verify")
    assert [found[key] for key in ["documents", "empty_documents", "sequences", "tokens"]] == [4, 1, 4, 107]
    assert (found["dtype"], found["tokenizer"]["type"], found["eod_id"]) == ("uint16", "ByteTokenizer", EOD)
    assert {row["to"]: row["documents"] for row in found["histogram"] if row["documents"]} == {
        0: 1,
        3: 1,
        7: 1,
        127: 1,
    }
    assert found["id_range"] == [ord("a"), EOD] and found["checksums_verified"]
    assert "64 - 127" in run("dcp-inspect", prefix).stdout
    assert run("dcp-inspect", prefix, "--document", 0).stdout == "é<|endoftext|>\n"
    assert inspect(prefix, "--document", 2)["tokens"] == [*b"abc", EOD]
    assert "no document 4" in inspect_error(prefix, "--document", 4)
    assert "another tokenizer" in inspect_error(
        prefix, "--tokenizer-type", "NullTokenizer", "--vocab-size", 300
    )


def test_a_document_cannot_drive_the_terminal(tmp_path):
    prefix = preprocess(tmp_path / "d", ["\x1b[2J\x9bé"], *BYTES)
    ours, theirs = pty.openpty()
    subprocess.run(command_line("dcp-inspect", prefix, "--document", 0), stdout=theirs, check=True)
    assert os.read(ours, 100).decode().startswith("\\x1b[2J\\x9bé")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "float32"])
def test_another_tools_dataset(tmp_path, dtype):
    prefix = write_documents(tmp_path / "d", [[104, 105], [33]], dtype)
    found = inspect(prefix, "--verify")
    assert (found["dtype"], found["tokenizer"], found["checksums_verified"]) == (dtype, None, False)
    assert run("dcp-inspect", prefix, "--document", 0).stdout == "104 105\n"
    assert inspect(prefix, "--document", 0, "--tokenizer-type", "ByteTokenizer")["text"] == "hi"


def test_the_older_layout_is_read_and_merged_into_the_present_one(tmp_path):
    prefix = write_documents(tmp_path / "old", [[1, 2], [3], [4, 5, 6]], "int32")
    present = read_pair(prefix)
    arrays = np.array([0, 1, 2, 3] + [0, 2, 3, 6] + [2, 1, 3] + [0, 1, 2, 3], np.int64)
    Path(f"{prefix}.idx").write_bytes(b"TNTIDX\0\0" + struct.pack("<6Q", 1, 4, 4, 3, 3, 4) + arrays.tobytes())
    assert inspect(prefix, "--verify")["layout"] == "TNTIDX"
    assert inspect(prefix, "--document", 2)["tokens"] == [4, 5, 6]
    job = ["--data-path", prefix, "--seq-length", 2, "--global-batch-size", 1, "--train-iters", 1]
    assert "Convert it with dcp-merge" in run("dcp-batches", *job, status=1).stderr
    merge(tmp_path / "new", prefix)
    assert read_pair(tmp_path / "new") == present
    for size in (20, 100):
        os.truncate(f"{prefix}.idx", size)
        assert "damaged" in inspect_error(prefix)


@pytest.mark.parametrize(
    ("extension", "offset", "contents", "message"),
    [
        ("bin", 2, b"z", "checksum"),
        ("bin", 18, b"z", "has 19 bytes"),
        ("idx", 34, struct.pack("<i", 1), "sequence 1"),
        ("idx", 34 + 36 + 8, struct.pack("<q", 3), "bounds of document 1"),
        ("idx", 34 + 36 + 8, struct.pack("<q", 2), "checksum"),
    ],
)
def test_damage_is_found_without_block_checksums(tmp_path, extension, offset, contents, message):
    prefix = preprocess(tmp_path / "d", ["ab", "cd", "ef"], *BYTES)
    checksums_path(prefix).unlink()
    patch(f"{prefix}.{extension}", offset, contents)
    assert message in inspect_error(prefix, "--verify")
    assert message in merge(tmp_path / "all", prefix, status=1).stderr
    assert not list(tmp_path.glob("all*"))


def with_bounds(prefix, bounds):
    """Four sequences of four tokens."""
    write_documents(prefix, np.arange(1, 17).reshape(4, 4))
    index = Path(f"{prefix}.idx").read_bytes()
    arrays = index[34 : 34 + 4 * 12] + np.array(bounds, np.int64).tobytes()
    Path(f"{prefix}.idx").write_bytes(index[:26] + struct.pack("<Q", len(bounds)) + arrays)
    return prefix


def varlen_error(prefix):
    job = ["--data-path", prefix, "--seq-length", 16, "--global-batch-size", 1, "--train-iters", 1]
    return run("dcp-prepare-cache", *job, "--use-varlen-dataset", "--split", 1, status=1).stderr


@pytest.mark.parametrize("bounds", [[0], [0, 1, 2], [0, 1, 1, 2, 3]])
def test_bounds_that_stop_short_are_refused_and_repaired_by_a_merge(tmp_path, bounds):
    prefix = with_bounds(tmp_path / "short", bounds)
    for error in (inspect_error(prefix, "--verify"), varlen_error(prefix)):
        assert f"short.idx: its document bounds stop at sequence {bounds[-1]} of 4" in error
    found = inspect(prefix)
    assert found["mean"] <= found["longest"] and "in no document" in found["notes"][0]

    whole = with_bounds(tmp_path / "whole", [*bounds, *range(bounds[-1] + 1, 5)])
    assert "each is now a document" in merge(tmp_path / "repaired", prefix, whole, prefix).stdout
    merge(tmp_path / "expected", whole, whole, whole)
    assert read_pair(tmp_path / "repaired") == read_pair(tmp_path / "expected")
    inspect(tmp_path / "repaired", "--verify")


def test_short_bounds_are_refused_even_where_a_cache_is_current(tmp_path):
    """Commit 3dbddee built such caches, which leave out the last sequences."""
    prefix = with_bounds(tmp_path / "d", [0, 1, 2, 4])
    job = ["--data-path", prefix, "--seq-length", 16, "--global-batch-size", 1, "--train-iters", 1]
    job += ["--use-varlen-dataset", "--split", 1]
    run("dcp-batches", *job)
    before = os.stat(f"{prefix}.idx")
    patch(f"{prefix}.idx", before.st_size - 8, struct.pack("<q", 3))
    os.utime(f"{prefix}.idx", ns=(before.st_atime_ns, before.st_mtime_ns))
    for command in ("dcp-batches", "dcp-prepare-cache"):
        assert "bounds stop at sequence 3 of 4" in run(command, *job, status=1).stderr


@pytest.mark.parametrize("bounds", [[0, 2, 3], [1, 2, 4], [0, 3, 2, 4], [0, -1, 4], [0, 9, 4], [0, 2, 5], []])
def test_bounds_that_cannot_be_repaired_are_refused(tmp_path, bounds):
    prefix = with_bounds(tmp_path / "d", bounds)
    merge_error = merge(tmp_path / "all", prefix, status=1).stderr
    for error in (inspect_error(prefix, "--verify"), varlen_error(prefix), merge_error):
        assert "d.idx: " in error and "bounds" in error
    assert not list(tmp_path.glob("all*"))


def test_ids_out_of_range_are_found(tmp_path):
    prefix = write_documents(tmp_path / "d", [[5] * 700_000 + [99, 98]], "int32")
    assert "token 700000 has the id 99" in inspect_error(prefix, "--verify", "--vocab-size", 50)
    patch(f"{prefix}.bin", 8, struct.pack("<i", -1))
    assert "token 2 has the id -1" in inspect_error(prefix, "--verify")


def test_a_merge_equals_one_run_and_leaves_itself_out(tmp_path):
    parts = {"p10": [["a", "b"], [], "c"], "p2": [], "p3": ["", ""], "p4": random_texts(4000)}
    for name, values in parts.items():
        preprocess(tmp_path / name, values, *BYTES)
    output = tmp_path / "all"
    assert "Wrote" in merge(output, tmp_path).stdout
    assert "up to date" in merge(output, tmp_path).stdout
    merge(output, tmp_path, flags=["--overwrite"])
    check_dataset(output, sum(parts.values(), []))
    assert inspect(output)["eod_id"] == EOD
    assert "both an input and the output" in merge(output, tmp_path / "." / "all", status=2).stderr
    assert "--overwrite" in merge(output, tmp_path / "p3_text_document", status=1).stderr


def merged_in_place(folder):
    """The parts have equal sizes, and start alike."""
    folder.mkdir()
    for name in "ab":
        preprocess(folder / name, ["x" * 5000, name], *BYTES)
    merge(folder / "all", folder)
    return folder


@pytest.mark.parametrize("fate", ["moved", "copied", "linked", "renamed", "parted"])
def test_an_earlier_merge_is_not_taken_in_wherever_it_has_gone(tmp_path, fate):
    old, new = merged_in_place(tmp_path / "old"), tmp_path / "new"
    inputs = [new]
    if fate == "copied":
        shutil.copytree(old, new, copy_function=shutil.copy)
    elif fate == "linked":
        new.symlink_to(old)
    else:
        old.rename(new)
    if fate == "renamed":
        for path in list(new.glob("[ab]_*")):
            path.rename(new / f"renamed-{path.name}")
    elif fate == "parted":
        inputs = [new / "all", shutil.copytree(new, tmp_path / "far") / "b_text_document"]
    assert "would be doubled" in merge(tmp_path / "again", *inputs, status=1).stderr
    before = read_pair(new / "all")
    merge(new / "all", new, flags=["--overwrite"])
    assert read_pair(new / "all") == before


def test_an_earlier_merge_beside_changed_parts_is_merged_only_by_name(tmp_path):
    folder = merged_in_place(tmp_path / "old").rename(tmp_path / "new")
    # These start as the old parts do, and are as long.
    parts = [preprocess(folder / name, ["x" * 5000, name.upper()], *BYTES, "--overwrite") for name in "ab"]
    assert "has the name of one of its inputs" in merge(tmp_path / "again", folder, status=1).stderr
    merge(tmp_path / "again", folder / "all", *parts)
    check_dataset(tmp_path / "again", [text for name in "abAB" for text in ["x" * 5000, name]])


def test_merges_of_deleted_parts_are_joined_unless_they_share_one(tmp_path):
    folder = merged_in_place(tmp_path / "parts")
    merge(folder / "only-a", folder / "a_text_document")
    merge(folder / "only-c", preprocess(folder / "c", ["c"], *BYTES))
    for path in folder.glob("[abc]_*.[bi]??"):
        path.unlink()
    assert "doubled" in merge(tmp_path / "again", folder, status=1).stderr
    for path in folder.glob("only-a.[bi]??"):
        path.unlink()
    merge(tmp_path / "again", folder)
    check_dataset(tmp_path / "again", ["x" * 5000, "a", "x" * 5000, "b", "c"])


def test_what_cannot_be_mixed_is_refused(tmp_path):
    first = preprocess(tmp_path / "a", ["1"], *BYTES)
    null = ["--tokenizer-type", "NullTokenizer", "--vocab-size"]
    for flags, message in [
        ([*null, 70000], "widths"),
        ([*null, 257], "tokenizers"),
        ([*BYTES, "--eod-token", "x"], "EOD"),
    ]:
        second = preprocess(tmp_path / "b", ["1"], *flags, "--overwrite")
        assert message in merge(tmp_path / "all", first, second, status=1).stderr
    shutil.rmtree(f"{second}.dcp")
    assert "no manifest" in merge(tmp_path / "all", first, second).stdout
    assert inspect(tmp_path / "all")["tokenizer"] is None
    os.remove(f"{second}.idx")
    assert "b_text_document.idx" in merge(tmp_path / "other", tmp_path, status=1).stderr


def test_merged_offsets_pass_four_gibibytes(tmp_path):
    if shutil.disk_usage(tmp_path).free < 10 << 30:
        pytest.skip("needs 10 GB of disk")
    with open(tmp_path / "a.bin", "wb") as sparse:
        sparse.truncate(write_index(tmp_path / "a", [(1 << 30) + 9], "uint16"))
    last = write_documents(tmp_path / "b", [[7, 8, 9]])
    merge(tmp_path / "all", tmp_path / "a", last, tmp_path / "a", last)
    try:
        assert [inspect(tmp_path / "all", "--document", i)["tokens"] for i in (1, 3)] == [[7, 8, 9]] * 2
    finally:
        for name in ("a.bin", "all.bin"):
            (tmp_path / name).unlink()
