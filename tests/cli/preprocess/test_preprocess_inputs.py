"""The kinds of input that dcp-preprocess reads, and those that it names and refuses."""

import bz2
import gzip
import io
import json
import lzma
import os
import struct
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import run
from corpora import Job, compress, job_on, jsonl, random_texts, write_corpus

KINDS = ["jsonl", "jsonl.gz", "jsonl.zst", "parquet"]


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize("kind", KINDS)
def test_shards_give_the_bytes_of_their_concatenation(tmp_path, kind, workers):
    texts = [os.urandom(700).hex() for _ in range(6000)]  # Large enough when compressed to run in lanes.
    texts[4000] = "long\n" * 700_000
    for shard in range(6):
        write_corpus(tmp_path / f"in/{shard}.{kind}", texts[shard * 1000 : shard * 1000 + 1000])
    job = Job(tmp_path, tmp_path / "in")
    assert job.run("--workers", workers)["input_files"] == 6
    job.check(texts)
    job.check_tidy()


def test_two_thousand_small_archives(tmp_path):
    texts = random_texts(2000, longest=9)
    for i, text in enumerate(texts):
        write_corpus(tmp_path / f"in/{i:04}.json.gz", [text])
    job = Job(tmp_path, tmp_path / "in/*.json.gz")
    job.run()
    job.check(texts)


def test_paths_folders_and_globs_are_sorted_together(tmp_path):
    names = ["a/1.JSONL", "a/deep/2.Json.GZ", "b[1].ndjson", "c1.PARQUET", "c2.jsonl.ZST"]
    for name in names:
        write_corpus(tmp_path / name, [name])
    for name in ["a/.hidden.jsonl", "a/README.md", "a/x.dcp/manifest.json"]:
        write_corpus(tmp_path / name, ["left out"])
    (tmp_path / "a/empty.jsonl").touch()
    job = Job(tmp_path, "c*", "b[1].ndjson", "a", "./a/1.JSONL")
    notes = " ".join(job.run(cwd=tmp_path)["notes"])
    job.check(names)
    assert "README.md" in notes and "more than once" in notes


def test_an_output_inside_the_input_folder_is_not_read(tmp_path):
    write_corpus(tmp_path / "in.jsonl", ["a"])
    job = Job(tmp_path, tmp_path)
    job.run()
    assert job.run()["status"] == "up_to_date"


@pytest.mark.parametrize("name", ["none.jsonl", "none*.jsonl", "empty"])
def test_missing_inputs_are_errors(tmp_path, name):
    (tmp_path / "empty").mkdir()
    assert name in Job(tmp_path, write_corpus(tmp_path / "in.jsonl", ["a"]), tmp_path / name).error()


@pytest.mark.parametrize("kind", ["gz", "zst"])
def test_many_members_in_a_file_or_a_pipe(tmp_path, kind):
    texts = random_texts(3000)
    data = jsonl(texts)
    between = b"" if kind == "gz" else struct.pack("<II", 0x184D2A50, 3) + b"abc"  # A skippable frame.
    members = [between + compress(data[at : at + 9973], kind) for at in range(0, len(data), 9973)]
    job = job_on(tmp_path, compress(b"", kind).join(members) + (b"\0" * 512 if kind == "gz" else b""))
    job.run()
    job.check(texts)
    with open(tmp_path / "in.jsonl") as file:
        Job(tmp_path, "-").run("--overwrite", stdin=file)
    job.check(texts)


def test_gzip_headers_with_names_at_every_alignment(tmp_path):
    texts = [os.urandom(100 + i % 97).hex() for i in range(5000)]
    archive = io.BytesIO()
    for text in texts:
        with gzip.GzipFile("n" * 200, "wb", fileobj=archive) as member:
            member.write(jsonl([text]))
    job = job_on(tmp_path, archive.getvalue(), "in.gz")
    job.run()
    job.check(texts)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_truncated_archive_is_never_skipped(tmp_path, kind):
    path = write_corpus(tmp_path / f"in.{kind}", random_texts(2000))
    whole = path.read_bytes()
    job = Job(tmp_path, path, flags=["--on-error", "skip"])
    for size in [0, 1, 3, 11, len(whole) // 2, len(whole) - 8, len(whole) - 1]:
        path.write_bytes(whole[:size])
        message = job.error()
        assert path.name in message and "truncated" in message
        assert job.files() == []


@pytest.mark.parametrize("damage", [lambda data: data[:-6] + b"??" + data[-4:], lambda data: data + b"junk"])
def test_a_damaged_gzip_file_is_an_error(tmp_path, damage):
    job = job_on(tmp_path, damage(compress(jsonl(["a"]), "gz")), "in.gz")
    assert "damaged" in job.error("--on-error", "skip")


def tar(data):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as out:
        member = tarfile.TarInfo("a.jsonl")
        member.size = len(data)
        out.addfile(member, io.BytesIO(data))
    return archive.getvalue()


RECORDS = [{"text": "a"}, {"text": "b"}]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (json.dumps(RECORDS).encode(), "JSON array"),
        (json.dumps(RECORDS, indent=2).encode("utf-8-sig"), "JSON array"),
        (json.dumps(RECORDS[0], indent=2).encode(), "indented"),
        *[(jsonl("ab").decode().encode(code), "UTF-16") for code in ["utf-16", "utf-16-le", "utf-16-be"]],
        (lzma.compress(jsonl("ab")), "xzcat"),
        (bz2.compress(jsonl("ab")), "bzcat"),
        (tar(jsonl("ab")), "tar archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_not_jsonl_are_named(tmp_path, contents, cause, packed):
    job = job_on(tmp_path, compress(contents, "gz") if packed else contents)
    assert cause in job.error("--on-error", "skip")


TEXTS = ["a", "", "a text that is longer than twelve bytes", "a"]
LISTS = [["a", "bc"], ["", "d"], ["e" * 99, "f"], ["", ""]]


def parquet_job(folder, table, **options):
    pq.write_table(pa.table(table), folder / "in.parquet", **options)
    return Job(folder, folder / "in.parquet")


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        *[(TEXTS, kind) for kind in [pa.string(), pa.large_string(), pa.string_view(), pa.binary()]],
        (TEXTS, pa.dictionary(pa.int8(), pa.string())),
        (TEXTS, pa.dictionary(pa.int32(), pa.string())),
        ([*LISTS, []], pa.list_(pa.string())),
        (LISTS, pa.large_list(pa.large_string())),
        (LISTS, pa.list_(pa.string(), 2)),
        ([], pa.string()),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_parquet_column_types(tmp_path, values, kind):
    column = pa.array(values * 50, kind)
    nested = pa.StructArray.from_arrays([pa.array(range(len(column))), column], ["n", "title"])
    job = parquet_job(tmp_path, {"meta": nested, "text": column}, compression="zstd")
    job.run("--json-keys", "text", "meta.title")
    job.check(values * 50)
    job.check(values * 50, "meta.title")


def test_bad_parquet_rows(tmp_path):
    job = parquet_job(tmp_path, {"text": [b"a", None, b"\xff", b"b", b"c" * 11]}, row_group_size=2)
    assert 'in.parquet:2: "text" is null' in job.error()
    job.run("--on-error", "skip", "--max-record-bytes", 10)
    job.check(["a", "b"])
    assert [reject["line"] for reject in job.rejects()] == [2, 3, 5]


def test_a_wrong_parquet_column_is_never_skipped(tmp_path):
    job = parquet_job(tmp_path, {"id": [1], "content": ["a"]})
    assert 'has "id", "content"' in job.error("--on-error", "skip")
    assert "not a string" in job.error("--on-error", "skip", "--json-keys", "id")


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_arrow_is_loaded_only_for_parquet(tmp_path, kind):
    job = Job(tmp_path, write_corpus(tmp_path / f"in.{kind}", ["a"]))
    loaded = run("dcp-preprocess", *job.arguments, env={**os.environ, "LD_DEBUG": "files"}).stderr
    assert ("libarrow" in loaded) == (kind == "parquet")
