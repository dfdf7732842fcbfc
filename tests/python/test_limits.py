"""The package under a limit on threads, and with its standard streams closed."""

import os
import subprocess
import sys
import textwrap

import pytest
from limits import with_threads
from training_data import random_dataset

JOB = dict(data_path="d", split="1", seq_length=8, micro_batch_size=2, train_iters=50, framework="numpy")


def run_script(script, folder, limit=lambda command: command):
    command = limit([sys.executable, "-c", textwrap.dedent(script)])
    # NumPy's own threads would use up the limit.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_loader_gives_the_same_batches_with_few_threads(tmp_path, threads):
    random_dataset(tmp_path / "d", 0)
    script = f"""
        import dcp_data
        print([batch["tokens"].tolist() for batch in dcp_data.Loader(**{JOB}, num_workers=8).batches()])
        print(dcp_data.Dataset(**{JOB}, seed=1)[3]["tokens"])
    """
    limited = run_script(script, tmp_path, lambda command: with_threads(threads, command))
    assert limited == run_script(script, tmp_path)


@pytest.mark.parametrize("threads", [1, 2, 3, 4, 20])
def test_preprocessing_with_few_threads_works_or_names_the_limit(tmp_path, threads):
    (tmp_path / "in.jsonl").write_text('{"text": "some text"}\n' * 100_000)
    script = """
        import dcp_data
        try:
            dcp_data.preprocess("in.jsonl", output_prefix="p", tokenizer_type="ByteTokenizer", workers=64)
            print(len(dcp_data.IndexedDataset("p_text_document")))
        except dcp_data.Error as error:
            print(error)
    """
    output = run_script(script, tmp_path, lambda command: with_threads(threads, command))
    assert output == "100000\n" or (threads < 4 and "ulimit -u" in output), output


def test_what_is_written_to_a_closed_stream_reaches_no_dataset(tmp_path):
    script = """
        import os, dcp_data, numpy
        os.closerange(0, 3)
        with dcp_data.DatasetWriter("d", dtype="uint16") as writer:
            writer.add_document([1, 2, 3])
            for descriptor in range(3):
                try:
                    os.write(descriptor, b"a message")
                except OSError:
                    continue
                os._exit(3)
        assert dcp_data.IndexedDataset("d")[0].tolist() == [1, 2, 3]
    """
    run_script(script, tmp_path)
