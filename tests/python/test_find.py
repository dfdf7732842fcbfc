"""dcp_data.find() and dcp_data.Search."""

import json
import os
import signal
import threading

import dcp_data
import numpy as np
import pytest
from commands import run
from training_data import preprocess, write_index

TEXTS = ["The tide comes in.", "Bread needs time.", "The tide goes out."]


@pytest.fixture
def job(tmp_path):
    data = preprocess(tmp_path / "d", TEXTS, "--tokenizer-type", "ByteTokenizer", "--append-eod")
    return dict(data_path=data, split="1", seq_length=32, global_batch_size=2, epochs=2)


def test_the_hits_are_the_commands_and_a_loader_can_mask_them(job):
    flags = [word for key, value in job.items() for word in ("--" + key.replace("_", "-"), value)]
    done = run("dcp-find", "tide", *flags, "--use-varlen-dataset", "--data-parallel-size", 2, "--json")
    progress = []
    job |= dict(use_varlen_dataset=True)
    hits = dcp_data.find(
        "tide", grid=dcp_data.Grid(dp=2), on_progress=lambda *now: progress.append(now), **job
    )
    assert hits == [json.loads(line) for line in done.stdout.splitlines()]
    assert [hit["document"] for hit in hits] == [0, 2]
    assert progress[-1] == (os.path.getsize(job["data_path"] + ".bin"),) * 2

    loader = dcp_data.Loader(**job, mask_documents=hits, framework="numpy")
    assert sum(batch["loss_mask"].sum() for batch in loader.batches()) == 2 * len(TEXTS[1])


def test_several_texts_are_counted(job, caplog):
    texts = (text for text in ["tide", "", b"ti"])
    search = dcp_data.Search(texts, data_path=job["data_path"])
    assert [hit["query"] for hit in search] == [0, 2, 2, 0, 2]
    assert [count["hits"] for count in search.counts()] == [2, 0, 3]
    assert "query 1 is empty" in caplog.text
    assert dcp_data.find(["tide", "", "ti"], data_path=job["data_path"], count=True) == search.counts()


def test_mistakes_name_keywords(job):
    with pytest.raises(dcp_data.UsageError, match="texts to find, or queries$"):
        dcp_data.find(**job)
    with pytest.raises(dcp_data.UsageError, match="with data_path"):
        dcp_data.find("tide")
    with pytest.raises(TypeError, match="not a dict"):
        dcp_data.find([{"text": "tide"}], **job)


def test_ctrl_c_ends_a_search(tmp_path):
    """The dataset has a terabyte of zeros."""
    with open(tmp_path / "zeros.bin", "wb") as file:
        file.truncate(write_index(tmp_path / "zeros", np.full(500, 10**9)))
    search = dcp_data.Search("tide", data_path=tmp_path / "zeros", tokenizer_type="ByteTokenizer")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        next(search)
