"""dcp in a process whose libstdc++ is older than its compiler's, as in a training container."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import dcp_data
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import BUILD, run

GCC_16_SYMBOL_VERSION = b"GLIBCXX_3.4.35"
PEERS = [name for name in ("torch", "pyarrow") if importlib.util.find_spec(name)]

# Each error is thrown by one C++ runtime and caught by another, and the job after it must still work.
JOB = """
import os, sys

def refused(call, *words):
    try:
        call()
    except dcp_data.Error as error:
        assert all(word in str(error) for word in words), error
    else:
        sys.exit(f"no error about {words}")

def preprocess(path):
    return dcp_data.preprocess(path, tokenizer_type="ByteTokenizer", append_eod=True, workers=2)

refused(lambda: preprocess("bad.jsonl"), "bad.jsonl:30001", "null")  # Through oneTBB.
refused(lambda: preprocess("damaged.parquet"), "damaged.parquet", "unreadable")  # From Arrow.
refused(lambda: dcp_data.Grid.from_train_config("bad.toml", 1), "bad.toml")  # From toml++.
prefix = preprocess("good.parquet")["datasets"][0]["prefix"]
with dcp_data.Loader(data_path=prefix, seq_length=8, micro_batch_size=2, train_iters=3) as loader:
    assert [tuple(step[0]["tokens"].shape) for step in loader] == [(2, 8)] * 3
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libstdc++" in line}
assert loaded == {os.environ["LD_PRELOAD"].split()[0]}

# The other libraries' own errors still work.
import pyarrow.parquet
try:
    pyarrow.parquet.read_table("damaged.parquet")
    sys.exit("pyarrow read the damaged file")
except (OSError, pyarrow.ArrowException):
    pass
if torch := sys.modules.get("torch"):
    try:
        torch.ones(2) + torch.ones(3)
    except RuntimeError as error:
        assert "size of tensor a (2)" in str(error)
"""


@pytest.fixture(scope="module")
def older_runtime():
    """An environment that loads the distribution's own C++ runtime before anything else."""
    for library in Path("/usr/lib").glob("*-linux-gnu/libstdc++.so.6.*"):
        if GCC_16_SYMBOL_VERSION not in library.read_bytes():
            return os.environ | {"LD_PRELOAD": f"{library} {library.with_name('libgcc_s.so.1')}"}
    pytest.skip("this system has no libstdc++ from before GCC 16")


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "bad.jsonl").write_text(
        '{"text": "a line that is long enough"}\n' * 30_000 + '{"text": null}\n'
    )
    (tmp_path / "bad.toml").write_text("[training\n")
    pq.write_table(pa.table({"text": [f"row {i}" for i in range(1000)]}), tmp_path / "good.parquet")
    whole = (tmp_path / "good.parquet").read_bytes()
    (tmp_path / "damaged.parquet").write_bytes(whole[:4] + b"\xff" * 100 + whole[104:])
    return tmp_path


@pytest.mark.parametrize("modules", [["dcp_data", *PEERS], [*PEERS, "dcp_data"]], ids=" then ".join)
def test_the_module_works_in_any_order_of_imports(older_runtime, inputs, modules):
    command = [sys.executable, "-c", f"import {', '.join(modules)}\n{JOB}"]
    done = subprocess.run(command, cwd=inputs, env=older_runtime, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_the_commands_work(older_runtime, inputs):
    def preprocess(name, status):
        return run("dcp-preprocess", "--input", name, status=status, cwd=inputs, env=older_runtime)

    assert "bad.jsonl:30001" in preprocess("bad.jsonl", 1).stderr
    assert "unreadable" in preprocess("damaged.parquet", 1).stderr
    assert "1,000" in preprocess("good.parquet", 0).stdout
    for command in (BUILD / "bin").glob("dcp-*"):
        assert "0." in run(command.name, "--version", env=older_runtime).stdout


def test_no_other_library_can_bind_to_the_runtime_in_the_module():
    table = subprocess.check_output(["nm", "--dynamic", "--defined-only", dcp_data._core.__file__], text=True)
    assert [line.split()[-1] for line in table.splitlines()] == ["PyInit__core"]
