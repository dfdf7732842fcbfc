"""With a standard stream closed, no file takes its descriptor."""

import re
import subprocess

import pytest
from commands import command_line
from corpora import Job, job_on, jsonl


def closing(descriptors, command):
    return ["sh", "-c", 'exec "$@" ' + " ".join(f"{number}>&-" for number in descriptors), "sh", *command]


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]])
def test_no_command_opens_a_file_as_a_standard_stream(tmp_path, closed):
    job = job_on(tmp_path, jsonl(["some text " * 20] * 20) + b"not JSON\n")
    data = ["--data-path", job.prefix(), "--split", 1, "--seq-length", 8, "--micro-batch-size", 1]
    for command in (
        job.command("--on-error", "skip"),
        command_line("dcp-merge", "--input", job.output, "--output-prefix", tmp_path / "merged"),
        command_line("dcp-inspect", job.prefix(), "--verify"),
        command_line("dcp-batches", *data, "--train-iters", 4, "--step", 0),
    ):
        log = tmp_path / "calls"
        trace = ["strace", "-ff", "-y", "-e", "trace=openat", "-o", log]
        done = subprocess.run([*trace, *closing(closed, command)], capture_output=True, text=True)
        assert done.returncode == (1 if 1 in closed else 0), done.stderr
        calls = "".join(path.read_text() for path in tmp_path.glob("calls.*"))
        descriptors = re.findall(rf"= (\d+)<{re.escape(str(tmp_path))}", calls)
        assert min(map(int, descriptors)) > 2
    job.check(["some text " * 20] * 20)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_closed_standard_input_is_not_an_empty_one(tmp_path, name):
    (tmp_path / "a.jsonl").write_bytes(jsonl(["a"]))
    job = Job(tmp_path, tmp_path / "a.jsonl", name)
    done = subprocess.run(closing([0], job.command()), capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and re.search("standard input|/dev/stdin", done.stderr), done.stderr
