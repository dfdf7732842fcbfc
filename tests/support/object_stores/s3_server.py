"""S3 servers on loopback, and the environment that keeps every client on them."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-that-must-stay-hidden"

_MOTO = """
import logging
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True)
server.socket.listen(1024)
print(server.port, flush=True)
server.serve_forever()
"""


def aws_variables(endpoint: str) -> dict[str, str]:
    """With these, no client reads the user's settings or contacts any host but the endpoint."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


def client_of(port: int, attempts: int = 1) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": attempts}, proxies={}, defaults_mode="legacy")
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    return boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", config=config, **keys)


@contextlib.contextmanager
def _running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    environment = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}
    environment |= {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    with subprocess.Popen(command, env=environment, **options) as server:
        try:
            yield server
        finally:
            server.kill()


@contextlib.contextmanager
def moto() -> Iterator[int]:
    """Yields the port. moto starts quickly, but is slow and does not check signatures."""
    with _running([sys.executable, "-c", _MOTO], stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        yield int(server.stdout.readline())


@contextlib.contextmanager
def seaweedfs(program: str, bucket: str = "ready", files: Iterable[Path] = ()) -> Iterator[int]:
    """Yields the port. `program` is SeaweedFS's `weed`. The server starts with `files` in `bucket`."""
    from botocore.exceptions import BotoCoreError, ClientError

    names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in names]
    with tempfile.TemporaryDirectory() as folder:
        identity = {"name": "test", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        command = [program, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
        command += [
            f"-dir={folder}",
            f"-s3.config={folder}/s3.json",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
        ]
        command += [
            f"-filer.localSocket={folder}/filer.sock",
            f"-s3.localSocket={folder}/s3.sock",
            "-master.peers=none",
        ]
        command += ["-volume.max=1000", *(f"{name}={port}" for name, port in zip(names, ports, strict=True))]
        with _running(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            client, deadline = client_of(ports[0]), time.monotonic() + 90
            while True:
                try:
                    # The server answers before it has a volume to store anything in.
                    if not client.list_buckets()["Buckets"]:
                        client.create_bucket(Bucket=bucket)
                    client.put_object(Bucket=bucket, Key="ready", Body=bytes(1 << 20))
                    break
                except (BotoCoreError, ClientError):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise
                    time.sleep(0.3)
            for path in files:
                _store_in_large_chunks(path, bucket, filer_port=ports[names.index("-filer.port")])
            yield ports[0]


def _store_in_large_chunks(path: Path, bucket: str, filer_port: int) -> None:
    """Each read costs SeaweedFS time for every chunk of the object, and its S3 API makes chunks of 8 MB."""
    connection = http.client.HTTPConnection("127.0.0.1", filer_port, blocksize=1 << 20)
    with contextlib.closing(connection), path.open("rb") as file:
        headers = {"Content-Length": str(path.stat().st_size)}
        connection.request("PUT", f"/buckets/{bucket}/{path.name}?maxMB=128", file, headers)
        if (reply := connection.getresponse()).status != http.client.CREATED:
            raise OSError(f"SeaweedFS did not store {path}: {reply.read()!r}")


def any_server() -> contextlib.AbstractContextManager[int]:
    """SeaweedFS if $DCP_SEAWEEDFS names its program, and otherwise moto."""
    program = os.environ.get("DCP_SEAWEEDFS")
    return seaweedfs(program) if program else moto()
