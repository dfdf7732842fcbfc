"""Programs that fork or exit while they read a dataset in object storage."""

import subprocess
import sys

START = """
import os, sys, warnings, dcp_data
warnings.simplefilter("ignore")
job = dict(data_path=sys.argv[1], split="1", seq_length=64, global_batch_size=2, train_iters=15)
job |= dict(object_storage_cache_path="copies", framework="numpy")
"""
BESIDE_PYARROW = """
import pyarrow.fs
files = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
assert files.open_input_file(sys.argv[1][5:] + ".idx").read(7) == b"MMIDIDX"
"""
FORK = """
samples = dcp_data.Dataset(**job)
expected = samples[1]["tokens"].tolist()
loader = dcp_data.Loader(**job)
if (child := os.fork()) == 0:
    sys.exit(samples[1]["tokens"].tolist() != expected)
assert samples[1]["tokens"].tolist() == expected and len(list(loader)) == 15
assert os.waitpid(child, 0)[1] == 0
"""
LEAVE_READING = """
import threading, time
samples = dcp_data.Dataset(**job)
def read():
    while True:
        try:
            samples[0]
        except dcp_data.Error:
            time.sleep(0.01)
threading.Thread(target=read, daemon=True).start()
loader = dcp_data.Loader(**job)
next(loader)
"""


def run_python(script, url):
    done = subprocess.run(
        [sys.executable, "-c", START + script, url], capture_output=True, text=True, timeout=90
    )
    assert (done.returncode, done.stderr) == (0, "")
