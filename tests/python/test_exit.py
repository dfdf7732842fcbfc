"""Python ends normally while a daemon thread is inside dcp."""

import subprocess
import sys
import textwrap

import pytest
from training_data import random_dataset

START = """
import itertools, logging, threading, time
import dcp_data

job = dict(data_path="d", split="1", seq_length=256, micro_batch_size=2, global_batch_size=64)
job |= dict(train_iters=2000, framework="numpy")
output = dict(output_prefix="p", tokenizer_type="ByteTokenizer")
inside = threading.Event()

def linger(*_):
    inside.set()
    while True:
        time.sleep(0.001)  # Each time, it gives up the GIL and asks for it again.

def repeat(action):
    for i in itertools.count():
        action(i)
        inside.set()

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # The daemon thread asks for the GIL while Python is shutting down.

class Lingering(logging.Handler):
    handle = __index__ = linger

def work():
"""

END = """
thread = threading.Thread(target=work, daemon=True)
thread.start()
while not inside.wait(0.05):
    assert thread.is_alive()
logging.slow_exit = SlowExit()
"""

WORK = {
    "steps": "loader = dcp_data.Loader(**job); repeat(lambda i: next(loader))",
    "batches": "batches = dcp_data.Loader(**job).batches(); repeat(lambda i: next(batches))",
    "opening and closing": "repeat(lambda i: dcp_data.Loader(**job, seed=i).close())",
    "samples": "data = dcp_data.Dataset(**job, create_attention_mask=True); repeat(lambda i: data[i % 9])",
    "documents": "data = dcp_data.IndexedDataset('d'); repeat(lambda i: data[i % 9])",
    "logging": """
        logging.getLogger("dcp_data").setLevel(logging.INFO)
        logging.getLogger("dcp_data").addHandler(Lingering())
        dcp_data.Loader(**job)
    """,
    "converting an argument": "dcp_data.IndexedDataset('d')[Lingering()]",
    "preprocessing": "repeat(lambda i: dcp_data.preprocess('in.jsonl', **output, overwrite=True))",
    "progress": "dcp_data.preprocess('in.jsonl', **output, on_progress=linger)",
    "an Arrow stream": """
        import pyarrow
        def batches():
            while True:
                yield pyarrow.record_batch({"text": ["a"]})
                inside.set()
                time.sleep(0.05)
        threading.excepthook = lambda _: None  # The job is told that Python is shutting down.
        reader = pyarrow.RecordBatchReader.from_batches(pyarrow.schema({"text": "string"}), batches())
        dcp_data.preprocess(reader, **output)
    """,
    "rows": "dcp_data.preprocess(itertools.chain([{'text': 'a'}], iter(linger, None)), **output)",
    "writing": """
        writer = dcp_data.DatasetWriter("w", dtype="uint16")
        repeat(lambda i: (writer.add_document([1] * 1000), time.sleep(0.0001)))
    """,
}


@pytest.mark.parametrize("work", WORK)
def test_python_ends_normally_while_a_daemon_thread_is_inside(tmp_path, work):
    if "pyarrow" in WORK[work]:
        pytest.importorskip("pyarrow")
    random_dataset(tmp_path / "d", 0, documents=2000)
    (tmp_path / "in.jsonl").write_text('{"text": "some text"}\n' * 1000)
    script = START + textwrap.indent(textwrap.dedent(WORK[work]), "    ") + END
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
