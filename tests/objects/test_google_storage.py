"""gs:// URLs, against an emulator. They cover the client, which is all that differs from s3://."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path
from urllib.parse import quote

import dcp_data
import pytest
from commands import run
from corpora import BYTES, expected_pair, jsonl, random_texts, write_corpus
from exit_scripts import FORK, LEAVE_READING, run_python
from fault_proxy import FaultProxy
from training_data import batches, random_dataset

EMULATOR = """
import functools, http.server, logging
from gcp_storage_emulator.server import RequestHandler, Storage
logging.disable()
http.server.HTTPServer.request_queue_size = 1024
handler = functools.partial(RequestHandler, Storage(use_memory_fs=True))
server = http.server.HTTPServer(("127.0.0.1", 0), handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
JOB = ["--split", "1", "--seq-length", 64, "--global-batch-size", 4, "--train-iters", 3, "--steps", 3]
JOB += ["--object-storage-cache-path", "copies"]


class Bucket:
    """Its methods go straight to the emulator. The code under test goes through `proxy`."""

    def __init__(self, port, proxy):
        self.name, self.proxy, self._port = uuid.uuid4().hex, proxy, port
        self._request(
            "storage/v1/b?project=test", json.dumps({"name": self.name}).encode(), "application/json"
        )

    def _request(self, target, body=None, kind="application/octet-stream"):
        request = urllib.request.Request(
            f"http://127.0.0.1:{self._port}/{target}", body, {"Content-Type": kind}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()

    def url(self, key):
        return f"gs://{self.name}/{key}"

    def put(self, key, data):
        self._request(f"upload/storage/v1/b/{self.name}/o?uploadType=media&name={quote(key)}", data)
        return self.url(key)

    def get(self, key):
        return self._request(f"storage/v1/b/{self.name}/o/{quote(key, safe='')}?alt=media")

    def list_keys(self):
        return sorted(
            each["name"] for each in json.loads(self._request(f"storage/v1/b/{self.name}/o"))["items"]
        )

    def put_dataset(self, prefix, key):
        for ending in (".bin", ".idx"):
            self.put(key + ending, Path(prefix + ending).read_bytes())
        return self.url(key)


def reads_tokens(request):
    return ".bin?" in request.target and "alt=media" in request.target


@pytest.fixture(scope="module")
def port():
    with subprocess.Popen([sys.executable, "-c", EMULATOR], stdout=subprocess.PIPE) as server:
        yield int(server.stdout.readline())
        server.kill()


@pytest.fixture
def bucket(port, tmp_path, monkeypatch):
    """With the emulator's variable, the client looks for no credentials and contacts no other host."""
    with contextlib.closing(FaultProxy(port)) as proxy:
        monkeypatch.setenv("CLOUD_STORAGE_EMULATOR_ENDPOINT", proxy.endpoint)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        monkeypatch.chdir(tmp_path)
        yield Bucket(port, proxy)


def test_batches_are_those_from_disk_and_each_range_takes_one_request(bucket):
    url = bucket.put_dataset(random_dataset("a", 0, documents=300, longest=2000), "year=2027/a b+c é語")
    flags = [*JOB, "--seq-length", 4096]
    assert batches("--data-path", url, *flags) == batches("--data-path", "a", *flags)
    bucket.proxy.requests.clear()
    batches("--data-path", url, *flags)
    reads = list(filter(reads_tokens, bucket.proxy.requests))
    # Opening the object starts one download of all of it, which the client cancels.
    whole = [request for request in reads if "range" not in request.headers]
    assert len(whole) == 1
    reads.remove(whole[0])
    assert 0.99 < sum(request.body_bytes for request in reads) / (2 * 4097 * 12) <= 1.2
    assert len(bucket.proxy.requests) < 1.8 * len(reads)


def test_nested_folders_are_read_and_the_dataset_is_written_to_the_bucket(bucket):
    texts = []
    for i, name in enumerate(["a b.jsonl", "k=1/d.jsonl.zst", "k=2/deep/e.parquet"]):
        texts += (part := random_texts(50, seed=i))
        bucket.put(f"raw/{name}", write_corpus(Path("local", name), part).read_bytes())
    bucket.put("raw-not-this/f.jsonl", jsonl(["other"]))
    flags = ["--input", bucket.url("raw"), "--output-prefix", bucket.url("out/c"), *BYTES, "--json"]
    for task in (0, 1):
        run("dcp-preprocess", *flags, "--task-index", task, "--task-count", 2)
    assert tuple(bucket.get(f"out/c_text_document.{end}") for end in ("bin", "idx")) == expected_pair(texts)
    assert all(key.startswith(("raw", "out/c_text_document.")) for key in bucket.list_keys())
    run("dcp-inspect", bucket.url("out/c_text_document"), "--verify")
    assert json.loads(run("dcp-preprocess", *flags).stdout)["status"] == "up_to_date"


def test_transient_failures_are_retried_and_others_are_not(bucket, monkeypatch):
    url = bucket.put_dataset(random_dataset("a", 0), "a")
    faults = iter([503, None, None, 429, "reset", "cut", "short"])
    bucket.proxy.choose_fault = lambda request: next(faults, None) if reads_tokens(request) else None
    assert batches("--data-path", url, *JOB) == batches("--data-path", "a", *JOB)
    assert not list(faults)

    assert f"{url}x.idx: cannot open" in run("dcp-inspect", f"{url}x", status=1, timeout=60).stderr
    bucket.proxy.choose_fault = lambda _: 403
    assert "Google's application default credentials" in run("dcp-inspect", url, status=1, timeout=60).stderr
    monkeypatch.setenv("DCP_STORAGE_TIMEOUT", "1")
    bucket.proxy.choose_fault = lambda _: 503
    assert "gave up after 1 s" in run("dcp-inspect", url, status=1, timeout=60).stderr


def test_a_failed_listing_is_not_taken_for_an_empty_folder(bucket):
    bucket.put("raw/a.jsonl", jsonl(["a"]))
    bucket.put("raw/more/b.jsonl", jsonl(["b"]))
    faults = itertools.chain([None, None, 503, 503], itertools.repeat(None))
    bucket.proxy.choose_fault = lambda request: next(faults) if "prefix=" in request.target else None
    run("dcp-preprocess", "--input", bucket.url("raw"), "--output-prefix", "c", *BYTES)
    assert Path("c_text_document.bin").read_bytes() == expected_pair(["a", "b"])[0]


def test_a_replaced_object_stops_its_reader_and_a_new_reader_gets_the_new_version(bucket):
    old = dcp_data.IndexedDataset(url := bucket.put_dataset(random_dataset("a", 0), "a"))
    assert old[0].tolist() == dcp_data.IndexedDataset("a")[0].tolist()
    bucket.put_dataset(random_dataset("b", 1), "a")
    with pytest.raises(dcp_data.Error, match="replaced"):
        old[1]
    bucket.proxy.requests.clear()
    assert dcp_data.IndexedDataset(url)[1].tolist() == dcp_data.IndexedDataset("b")[1].tolist()
    # The emulator serves the newest version whichever is asked for.
    version = json.loads(bucket._request(f"storage/v1/b/{bucket.name}/o/a.bin"))["generation"]
    assert {
        f"generation={version}" in each.target for each in filter(reads_tokens, bucket.proxy.requests)
    } == {True}


def test_an_upload_that_fails_half_way_publishes_nothing(bucket):
    Path("in.jsonl").write_bytes(jsonl([os.urandom(5000).hex() for _ in range(600)]))

    def is_later_part(request):
        return ".bin" in request.target and request.headers.get("content-range", "bytes 0-")[6] != "0"

    faults = iter([403])
    bucket.proxy.choose_fault = lambda request: next(faults, None) if is_later_part(request) else None
    run("dcp-preprocess", "--input", "in.jsonl", "--output-prefix", bucket.url("c"), *BYTES, status=1)
    assert not [key for key in bucket.list_keys() if key.endswith((".bin", ".idx"))]


def test_the_process_forks_and_exits_with_requests_in_flight(bucket):
    url = bucket.put_dataset(random_dataset("a", 0), "a")
    bucket.proxy.delay_seconds = 0.01
    run_python(FORK, url)
    run_python("import pyarrow.fs\n" + LEAVE_READING, url)
