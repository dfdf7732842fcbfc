"""Object storage.

The server is SeaweedFS on the same machine, so it competes with the readers for the processor. Its program
`weed` must be on the PATH, or named by `DCP_SEAWEEDFS`. Each request is delayed by 100 ms.
"""

import contextlib
import os
import shutil
import sys
import time
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import Bench, CannotRun
from synthetic import write_dataset
from timing import run_alone, run_process
from training_job import TrainingJob

DELAY_SECONDS = 0.1
DOCUMENTS = 1_050_000
SAMPLES = 1500
PEER_SAMPLES = 2
BUCKET = "bench"


@dataclass
class Reading:
    tokens: int
    seconds: float
    requests: int = 0
    body_bytes: int = 0
    wire_bytes: int = 0
    digest: int = 0
    opening_seconds: float = 0
    processor_seconds: float = 0

    def rate(self) -> float:
        return self.tokens / self.seconds

    def bytes_per_byte_used(self) -> float:
        return self.body_bytes / (2 * self.tokens)

    def row(self, name: str) -> list[object]:
        millions = self.tokens / 1e6
        return [
            name,
            f"{self.rate():,.0f}",
            f"{self.bytes_per_byte_used():,.2f}",
            f"{self.requests / millions:,.0f}",
            f"{self.wire_bytes / 1e6 / millions:,.1f}",
        ]


def prepare_with_dcp(keywords: dict[str, Any]) -> None:
    import dcp_data

    dcp_data.Dataset(**keywords, framework="numpy")[0]


def read_with_dcp(keywords: dict[str, Any]) -> Reading:
    import dcp_data

    start = time.perf_counter()
    with dcp_data.Loader(**keywords, framework="numpy") as loader:
        opened, used = time.perf_counter(), time.process_time()
        reading = Reading(0, 0, opening_seconds=opened - start)
        for batch in loader.batches():
            reading.tokens += batch["tokens"].size
            reading.digest = zlib.crc32(batch["labels"], zlib.crc32(batch["tokens"], reading.digest))
        reading.seconds = time.perf_counter() - opened
        reading.processor_seconds = time.process_time() - used
    return reading


def read_with_megatron(job: TrainingJob) -> Reading:
    """It bypasses the proxy, which would slow its large replies down, and sleeps before each request."""
    import boto3

    reading = Reading(PEER_SAMPLES * job.length, 0)

    def delay(**_: Any) -> None:
        time.sleep(DELAY_SECONDS)

    def count(parsed: dict[str, Any], **_: Any) -> None:
        reading.requests += 1
        reading.wire_bytes = reading.body_bytes = reading.body_bytes + parsed["ContentLength"]

    boto3.setup_default_session()
    boto3.DEFAULT_SESSION.events.register("before-send.s3", delay)
    boto3.DEFAULT_SESSION.events.register("after-call.s3.GetObject", count)
    dataset = job.megatron_dataset()
    reading.requests = reading.body_bytes = 0
    start = time.perf_counter()
    for number in range(PEER_SAMPLES):
        dataset[number]
    reading.seconds = time.perf_counter() - start
    return reading


def training(bench: Bench) -> None:
    """Training from S3.

    One rank reads samples of 4,096 tokens, one to a micro-batch, from a `.bin` of 2.1 GB. Its documents have
    1,000 tokens on average. The `.idx` is already on local disk and the indices are built. The last column
    includes the HTTP headers for dcp, but not for megatron-core.
    """
    sys.path.append(str(Path(__file__).parents[2] / "tests/support/object_stores"))
    from fault_proxy import FaultProxy
    from s3_server import aws_variables, client_of, seaweedfs

    program = os.environ.get("DCP_SEAWEEDFS") or shutil.which("weed")
    if not program:
        raise CannotRun("needs SeaweedFS")
    prefix = bench.scratch / "data"
    # `--only small` is a quick trial. megatron-core fetches all of so small a .bin at once.
    is_small = bench.only == "small"
    write_dataset(prefix, DOCUMENTS // 20 if is_small else DOCUMENTS, 0, sparse=False, mean_length=1000)
    local = TrainingJob([str(prefix)], bench.scratch / "cache", SAMPLES, batch=1)
    remote = replace(local, data_path=[f"s3://{BUCKET}/data"], object_cache=bench.scratch / "copies")
    expected = run_alone([], read_with_dcp, local.keywords()).output

    files = [bench.scratch / name for name in ("data.bin", "data.idx")]
    with seaweedfs(program, BUCKET, files) as port, contextlib.closing(FaultProxy(port)) as proxy:
        client = client_of(port, attempts=10)  # SeaweedFS fails some requests while it makes new volumes.
        os.environ |= aws_variables(f"http://127.0.0.1:{port}")
        peer = run_alone([], read_with_megatron, replace(remote, cache=bench.scratch / "peer")).output
        os.environ |= aws_variables(proxy.endpoint)

        def measure(**changes: Any) -> Reading:
            proxy.delay_seconds = 0
            run_alone([], prepare_with_dcp, remote.keywords())
            proxy.delay_seconds = DELAY_SECONDS
            proxy.requests.clear()
            reading: Reading = run_alone([], read_with_dcp, remote.keywords() | changes).output
            reading.requests = len(proxy.requests)
            reading.body_bytes = sum(request.body_bytes for request in proxy.requests)
            reading.wire_bytes = sum(request.wire_bytes for request in proxy.requests)
            return reading

        def fastest() -> Reading:
            return min((measure() for _ in range(bench.repeats)), key=lambda reading: reading.seconds)

        plain = fastest()
        run_process(bench.program("dcp-inspect"), "--add-checksums", prefix)
        client.upload_file(f"{prefix}.dcp/checksums", BUCKET, "data.dcp/checksums")
        checked = fastest()
        measure(object_storage_cache_size="1GB")
        cached = measure(object_storage_cache_size="1GB")

    bench.table(
        [
            "Reader",
            "Tokens a second",
            "Bytes fetched per byte used",
            "Requests per million tokens",
            "MB per million tokens",
        ],
        [
            peer.row("megatron-core"),
            plain.row("dcp"),
            checked.row("dcp, with block checksums"),
            cached.row("dcp, the same again from the block cache"),
        ],
    )
    bench.text(
        f"Opening the loader took {checked.opening_seconds:.1f} s. While it read, dcp used "
        f"{checked.processor_seconds / checked.seconds:.1f} of the cores."
    )
    bench.check(
        "Batches are those from disk",
        all(each.digest == expected.digest for each in (plain, checked, cached)),
    )
    slower = min(plain.rate(), checked.rate())
    bench.target("Tokens a second", slower, least=500_000)
    if not is_small:
        bench.target("Beside megatron-core's reader", slower / peer.rate(), "x", least=50)
    bench.target("Bytes fetched per byte used", plain.bytes_per_byte_used(), most=1.2)
    bench.target("Bytes fetched per byte used, with block checksums", checked.bytes_per_byte_used(), most=2)


PARTS = [training]
