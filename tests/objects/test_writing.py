"""dcp-preprocess, dcp-merge and DatasetWriter with inputs and outputs in object storage."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dcp_data
import pytest
from commands import command_line, run
from corpora import BYTES, expected_pair, jsonl, random_texts, read_origins, write_corpus
from training_data import batches

DATASET = "out/c_text_document"
FILES = [
    DATASET + ending for ending in (".bin", ".dcp/checksums", ".dcp/manifest.json", ".dcp/origins", ".idx")
]


def arguments(bucket, *inputs):
    return ["--input", *inputs, "--output-prefix", bucket.url("out/c"), *BYTES, "--json"]


def preprocess(*flags, **options):
    return json.loads(run("dcp-preprocess", *flags, **options).stdout)


def holds(bucket, texts, prefix=DATASET):
    return (bucket.get(f"{prefix}.bin"), bucket.get(f"{prefix}.idx")) == expected_pair(texts)


def local_work():
    return [path for path in Path().glob("**/dcp-*/**/*") if path.is_file()]


def on_own_disk(name):
    Path(name).mkdir(exist_ok=True)
    return os.environ | {"TMPDIR": str(Path(name).absolute())}


def task(index, count):
    return ["--task-index", index, "--task-count", count]


def test_patterns_and_folders_of_every_kind_of_input(bucket):
    texts = []
    for i, name in enumerate(["a b.jsonl", "c+é.jsonl.gz", "k=1/d.jsonl.zst", "k=2/e.parquet"]):
        texts.append(random_texts(50, seed=i))
        bucket.put(f"raw/{name}", write_corpus(Path("local", name), texts[-1]).read_bytes())
    bucket.put("raw/.hidden.jsonl", b"not JSON")
    flags = arguments(bucket, bucket.url("raw"))
    assert preprocess(*flags)["status"] == "written"
    assert holds(bucket, [text for part in texts for text in part])
    assert [key for key in bucket.list_keys() if key.startswith("out")] == FILES
    assert not local_work()
    run("dcp-inspect", bucket.url(DATASET), "--verify")

    bucket.proxy.requests.clear()
    assert preprocess(*flags)["status"] == "up_to_date"
    assert not bucket.reads(".bin")
    flags = arguments(bucket, bucket.url("raw/*/*.zst"), bucket.url("raw/a b.jsonl"))
    assert "Give --overwrite" in run("dcp-preprocess", *flags, status=1).stderr
    preprocess(*flags, "--overwrite")
    assert holds(bucket, texts[0] + texts[2])
    for pattern, message in [("raw/*.txt", "no file matches"), ("missing", "no such file or folder")]:
        assert message in run("dcp-preprocess", *arguments(bucket, bucket.url(pattern)), status=1).stderr


def test_an_output_that_cannot_be_written_is_refused_before_the_input_is_read(bucket):
    flags = ["--input", bucket.put("in.jsonl", jsonl(["text"])), *BYTES, "--output-prefix"]
    assert "no such bucket" in run("dcp-preprocess", *flags, f"s3://{bucket.name}-x/c", status=1).stderr
    bucket.proxy.choose_fault = lambda request: 403 if request.method == "PUT" else None
    assert "cannot write" in run("dcp-preprocess", *flags, bucket.url("c"), status=1).stderr
    assert not bucket.reads("in.jsonl")


def test_a_listing_is_read_to_its_last_page(bucket):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda i: bucket.put(f"raw/{i:04}.txt", b""), range(1000)))
    bucket.put("raw/last.jsonl", jsonl(["text"]))
    preprocess(*arguments(bucket, bucket.url("raw/*.jsonl")))
    assert holds(bucket, ["text"])
    assert any("continuation-token" in request.target for request in bucket.proxy.requests)


def test_large_files_go_in_parts_and_survive_failures(bucket):
    texts = [os.urandom(5000).hex() for _ in range(600)]
    flags = arguments(bucket, bucket.put("in.jsonl", jsonl(texts)))
    faults = {"PUT": iter([503, "reset", 500]), "GET": iter(["cut", "short"])}

    def choose(request):
        is_large = "partNumber" in request.target or request.reads("in.jsonl")
        return next(faults[request.method], None) if is_large else None

    bucket.proxy.choose_fault = choose
    preprocess(*flags)
    assert holds(bucket, texts)
    assert [next(left, None) for left in faults.values()] == [None, None]

    # An upload that cannot be finished leaves the object as it was, and no .idx beside it.
    bucket.proxy.choose_fault = lambda request: 403 if "partNumber=2" in request.target else None
    run(
        "dcp-preprocess",
        *arguments(bucket, bucket.put("in.jsonl", jsonl(texts[1:]))),
        "--overwrite",
        status=1,
    )
    assert bucket.get(f"{DATASET}.bin") == expected_pair(texts)[0]
    assert f"{DATASET}.idx" not in bucket.list_keys()


@pytest.mark.parametrize("change", range(7))
def test_a_job_that_is_killed_while_it_publishes_leaves_no_mixture_and_resumes(bucket, change):
    old, new = ["old", "text"], ["new", "text"]
    flags = [*arguments(bucket, "in.jsonl"), "--overwrite"]
    Path("in.jsonl").write_bytes(jsonl(old))
    preprocess(*flags)
    Path("in.jsonl").write_bytes(jsonl(new))
    changes = []

    def kill_at_change(request):
        if request.method in ("PUT", "DELETE") and not request.target.endswith(("/", "write-check")):
            changes.append(request)
        if len(changes) > change:
            process.kill()
            return "reset"
        return None

    bucket.proxy.choose_fault = kill_at_change
    process = subprocess.Popen(command_line("dcp-preprocess", *flags))
    assert process.wait() == -9
    bucket.proxy.choose_fault = lambda _: None
    if f"{DATASET}.idx" in bucket.list_keys():
        assert holds(bucket, old) or holds(bucket, new)
        run("dcp-inspect", bucket.url(DATASET), "--verify")
    report = preprocess(*flags)
    assert report["resumed_bytes"] == report["input_bytes"] > 0
    assert holds(bucket, new) and bucket.list_keys() == FILES and not local_work()


def test_tasks_need_no_shared_disk_and_a_killed_one_resumes(bucket):
    values = random_texts(300)
    values[20] = values[250] = None
    flags = [*arguments(bucket, bucket.put("in.jsonl", jsonl(values))), "--on-error", "skip"]

    def kill_at_last_upload(request):
        if request.method == "PUT" and "/finished/" in request.target:
            process.kill()
            return "reset"
        return None

    bucket.proxy.choose_fault = kill_at_last_upload
    process = subprocess.Popen(command_line("dcp-preprocess", *flags, *task(1, 3)), env=on_own_disk("1"))
    assert process.wait() == -9
    bucket.proxy.choose_fault = lambda _: None
    reports = [preprocess(*flags, *task(index, 3), env=on_own_disk(str(index))) for index in (2, 0, 2, 1, 0)]
    assert [report["status"] for report in reports] == ["share_done"] * 3 + ["written", "up_to_date"]
    assert reports[1]["unfinished_tasks"] == [1]
    assert reports[3]["resumed_bytes"] == reports[3]["input_bytes"] > 0
    assert holds(bucket, [value for value in values if value is not None])
    rejects = f"{DATASET}.dcp/rejects.jsonl"
    assert [json.loads(line)["line"] for line in bucket.get(rejects).splitlines()] == [21, 251]
    lines = [line for line in range(1, 301) if line not in (21, 251)]
    assert read_origins(DATASET, bucket.get) == [(bucket.url("in.jsonl"), line) for line in lines]
    assert bucket.list_keys() == sorted(["in.jsonl", rejects, *FILES]) and not local_work()


@pytest.mark.parametrize("disks", ["000", "012"])
def test_tasks_at_once(bucket, disks):
    texts = random_texts(300)
    flags = arguments(bucket, bucket.put("in.jsonl", jsonl(texts)))
    commands = [command_line("dcp-preprocess", *flags, *task(index, 3)) for index in range(3)]
    processes = [
        subprocess.Popen(command, env=on_own_disk(disk))
        for command, disk in zip(commands, disks, strict=True)
    ]
    assert [process.wait() for process in processes] == [0] * 3
    assert holds(bucket, texts) and bucket.list_keys() == ["in.jsonl", *FILES]
    run("dcp-inspect", bucket.url(DATASET), "--verify")


def test_shards_are_listed_last_and_can_be_trained_on_and_merged(bucket):
    texts = random_texts(300)
    flags = [*arguments(bucket, bucket.put("in.jsonl", jsonl(texts))), "--no-merge"]
    listing = f"{DATASET}.dcp/data-args.txt"
    preprocess(*flags, *task(0, 3), env=on_own_disk("0"))
    preprocess(*flags, *task(2, 3), env=on_own_disk("0"))  # This run is given up for one with two tasks.
    preprocess(*flags, *task(0, 2), env=on_own_disk("0"))
    assert listing not in bucket.list_keys()
    assert preprocess(*flags, *task(1, 2), env=on_own_disk("1"))["status"] == "written"
    assert bucket.get(listing).decode().split()[1::2] == [
        bucket.url(f"{DATASET}.shards/0000{i}") for i in (0, 1)
    ]
    job = ["--split", "1", "--seq-length", 64, "--global-batch-size", 4, "--train-iters", 1]
    assert batches("--data-args-path", bucket.url(listing), *job, "--object-storage-cache-path", "copies")

    run("dcp-merge", "--input", bucket.url(f"{DATASET}.shards"), "--output-prefix", bucket.url("all"))
    assert holds(bucket, texts, "all")
    run("dcp-merge", "--input", bucket.url("all"), "--output-prefix", "all")
    assert Path("all.bin").read_bytes() == bucket.get("all.bin")
    assert read_origins("all") == [(bucket.url("in.jsonl"), line) for line in range(1, 301)]
    bucket.put("in.jsonl", jsonl(texts[1:]))
    assert "Delete the old shards" in run("dcp-preprocess", *flags, "--overwrite", status=1).stderr


def test_a_writer_publishes_only_when_it_finishes(bucket):
    with dcp_data.DatasetWriter(bucket.url("d"), dtype="uint16") as writer:
        writer.add_document([1, 2, 3])
        assert not bucket.list_keys()
    assert dcp_data.IndexedDataset(bucket.url("d"))[0].tolist() == [1, 2, 3]
    with pytest.raises(dcp_data.Error, match="overwrite=True"):
        dcp_data.DatasetWriter(bucket.url("d"), dtype="uint16")
    assert not local_work()
