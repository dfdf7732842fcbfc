"""A store that fails, and a process that forks or exits while it is reading."""

import contextlib
import itertools
import random
import shutil
import ssl
import subprocess
import time

import dcp_data
import numpy as np
import pytest
from commands import run
from exit_scripts import BESIDE_PYARROW, FORK, LEAVE_READING, run_python
from fault_proxy import FaultProxy
from s3_server import aws_variables
from training_data import batches, random_dataset, write_documents

JOB = ["--split", "1", "--seq-length", 64, "--global-batch-size", 4, "--train-iters", 3, "--steps", 3]
JOB += ["--object-storage-cache-path", "copies"]


@pytest.fixture
def url(bucket):
    return bucket.put_dataset(random_dataset("a", 0))


def test_every_kind_of_transient_failure_is_retried(bucket, url, monkeypatch):
    monkeypatch.setenv("DCP_STORAGE_TIMEOUT", "7")  # A stall then ends after a second.
    kinds = [503, 500, 429, 502, "reset", "cut", "short", "short", "stall"]
    faults, chance = iter(kinds), random.Random(0)

    def choose(request):
        if request.reads("a.bin") and chance.random() < 0.4:
            return next(faults, None)
        return chance.choice([503, "reset"]) if chance.random() < 0.05 else None

    bucket.proxy.choose_fault = choose
    assert batches("--data-path", url, *JOB) == batches("--data-path", "a", *JOB)
    assert next(faults, None) is None


@pytest.mark.parametrize("last_id", [0x0001, 0xFE01, 0xFF01])
def test_a_short_reply_is_noticed_whatever_the_data_ends_with(bucket, last_id):
    remote = dcp_data.IndexedDataset(bucket.put_dataset(write_documents("a", [[1, 2, last_id]])))
    for short_replies in range(4):
        faults = itertools.repeat("short", short_replies)
        bucket.proxy.choose_fault = lambda request, left=faults: (
            next(left, None) if request.method == "GET" else None
        )
        assert np.array_equal(remote[0], [1, 2, last_id])


def test_after_the_deadline_the_error_names_the_object(bucket, url, monkeypatch):
    batches("--data-path", url, *JOB)
    monkeypatch.setenv("DCP_STORAGE_TIMEOUT", "1")
    bucket.proxy.choose_fault = lambda request: 503 if request.reads("a.bin") else None
    error = run("dcp-batches", "--data-path", url, *JOB, status=1, timeout=60).stderr
    assert f"{url}.bin: cannot read, and gave up after 1 s of retries" in error


def test_a_denied_or_missing_object_is_not_retried(bucket, url):
    """With the default deadline of five minutes, retries would run into the timeout."""
    error = run("dcp-batches", "--data-path", f"{url}x", *JOB, status=1, timeout=60).stderr
    assert f"{url}x.idx: cannot open: No such file" in error
    remote = dcp_data.IndexedDataset(url)
    bucket.proxy.choose_fault = lambda request: 403 if request.target.endswith("a.bin") else None
    error = run("dcp-batches", "--data-path", url, *JOB, status=1, timeout=60).stderr
    assert f"{url}.bin: cannot examine" in error and "credentials" in error
    bucket.proxy.requests.clear()
    with pytest.raises(dcp_data.Error, match="ACCESS_DENIED"):
        remote.get(0, 0, 1)  # The error's body is longer than the range.
    assert len(bucket.reads("a.bin")) == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_must_be_trusted(s3_server, url, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert", "key")
    with contextlib.closing(FaultProxy(s3_server[0], tls)) as proxy:
        for name, value in aws_variables(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        assert "certificate" in run("dcp-inspect", url, status=1, timeout=60).stderr
        monkeypatch.setenv("AWS_CA_BUNDLE", "cert")
        run("dcp-inspect", url, "--verify")


@pytest.mark.parametrize(
    "script",
    [FORK, LEAVE_READING, BESIDE_PYARROW + LEAVE_READING, LEAVE_READING + BESIDE_PYARROW],
    ids=["fork", "in flight", "after pyarrow", "before pyarrow"],
)
def test_the_process_exits_cleanly(bucket, url, script):
    bucket.proxy.choose_fault = lambda request: setattr(
        bucket.proxy, "delay_seconds", 0.05 * request.reads(".bin")
    )
    run_python(script, url)


def test_closing_a_loader_does_not_wait_for_its_retries(bucket, url):
    batches("--data-path", url, *JOB)
    bucket.proxy.requests.clear()
    bucket.proxy.choose_fault = lambda request: 503 if request.reads("a.bin") else None
    job = {"split": "1", "seq_length": 64, "global_batch_size": 4, "train_iters": 3}
    with dcp_data.Loader(data_path=url, object_storage_cache_path="copies", framework="numpy", **job):
        while not bucket.reads("a.bin"):
            time.sleep(0.01)
        start = time.monotonic()
    assert time.monotonic() - start < 60  # The retries would go on for five minutes.
