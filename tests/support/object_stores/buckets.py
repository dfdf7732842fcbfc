"""Fixtures that give a test a bucket of its own, on a server on loopback and behind a FaultProxy."""

import contextlib
import uuid
from pathlib import Path

import pytest
from fault_proxy import FaultProxy
from s3_server import any_server, aws_variables, client_of


class Bucket:
    """Its methods go straight to the server. The code under test goes through `proxy`."""

    def __init__(self, client, proxy):
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.client, self.proxy = client, proxy
        client.create_bucket(Bucket=self.name)

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        return self.url(key)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def list_keys(self):
        """Leaves out the empty objects with which Arrow marks folders."""
        listed = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return sorted(entry["Key"] for entry in listed if not entry["Key"].endswith("/"))

    def put_dataset(self, prefix, key=None):
        """Uploads all the files whose paths start with a relative prefix, and returns the dataset's URL."""
        key = key or prefix
        for pattern in (f"{prefix}*.bin", f"{prefix}*.idx", f"{prefix}*.dcp/*"):
            for path in Path().glob(pattern):
                self.put(key + str(path).removeprefix(prefix), path.read_bytes())
        return self.url(key)

    def reads(self, ending):
        return [request for request in self.proxy.requests if request.reads(ending)]


@pytest.fixture(scope="session")
def s3_server():
    with any_server() as port:
        yield port, client_of(port)


@pytest.fixture
def bucket(s3_server, tmp_path, monkeypatch):
    """It also makes `tmp_path` the working directory, and the place for dcp's work on uploads."""
    port, client = s3_server
    with contextlib.closing(FaultProxy(port)) as proxy:
        for name, value in aws_variables(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        monkeypatch.chdir(tmp_path)
        yield Bucket(client, proxy)
