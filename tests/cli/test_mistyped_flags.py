"""Every command reads values alike, and says what is wrong with a command line."""

import subprocess

import pytest
from commands import command_line, run
from training_data import batches, random_dataset

JOB = "--data-path a --split 1 --seq-length 16 --train-iters 100"


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dcp-preprocess --input c --output_prefix d", ": --output_prefix d (did you mean --output-prefix?"),
        ("dcp-preprocess --input c --tokenizer gpt2", "did you mean --tokenizer-model or --tokenizer-type"),
        ("dcp-preprocess --inputs c", "did you mean --input?"),
        ("dcp-preprocess c.jsonl", "unknown arguments: c.jsonl (see --help)"),
        ("dcp-preprocess --workers 2", "--input is required"),
        ("dcp-merge --input a --output=b", "did you mean --output-prefix?"),
        ("dcp-inspect a b", "name one dataset"),
        ("dcp-batches --seq-len 5", "did you mean --seq-length? Else see --help, or skip them"),
        ("dcp-batches --seq-length 4k", 'error: --seq-length: "4k" is not a whole number'),
        ("dcp-batches --step 0x10", '--step: "0x10" is not a whole number'),
        ("dcp-batches --rank 4294967296", "--rank"),
        ("dcp-batches --phase-transition-iterations 10,2e3", '"2e3" is not a whole number'),
        ("dcp-preprocess --input c --max-record-bytes -1", '"-1" is not a whole number in range'),
        (f"dcp-batches {JOB} --world-size 6 --context-parallel-size 4", "cannot make --world-size 6"),
        (f"dcp-batches {JOB} --world-size 8 --data-parallel-size 4", "cannot make --world-size 8"),
        (f"dcp-batches {JOB} --world-size 0", "cannot make --world-size 0"),
    ],
)
def test_the_message_names_the_slip(line, message):
    assert message in run(*line.split(), status=2).stderr


@pytest.mark.parametrize(
    "line", ["dcp-plan --svg", "dcp-plan --model-config", "dcp-merge --input", "dcp-batches --data-path a"]
)
def test_an_unset_variable_is_no_value(line):
    assert "the value is empty" in run(*line.split(), "", status=2).stderr


@pytest.mark.parametrize(
    ("slip", "flag"),
    [
        ("-seed 7", "--seed"),
        ("\u2013seed 7", "--seed"),
        ("\u2014\u2014seed=7", "--seed"),
        ("--seeed 7", "--seed"),
        ("--sede 7", "--seed"),
        ("--seq_length 8", "--seq-length"),
        ("--seq-len 8", "--seq-length"),
        ("--eod-mask-los", "--eod-mask-loss"),
        ("--fim_data", "--fim-data"),
        ("-hidden-size 8", "--hidden-size"),  # It starts like -h.
        ("--calculate-per-token-loss \u2013seed 7", "--seed"),  # It could pass for a value.
    ],
)
def test_a_slip_is_not_skipped_as_unknown(slip, flag):
    line = f"{JOB} --global-batch-size 2 --ignore-unknown --lr 1e-4 {slip}"
    assert f"did you mean {flag}?" in run("dcp-batches", *line.split(), status=2).stderr


def test_a_flag_that_megatron_lacks_is_not_called_harmless():
    line = f"{JOB} --global-batch-size 2 --ignore-unknown --lr 1e-4 --curriculum=easy --min-lr -1 -zz 3"
    doubt, skipped = run("dcp-batches", *line.split()).stderr.splitlines()
    assert "dcp does not know --curriculum -zz. " in doubt
    assert skipped.endswith("ignored --lr --curriculum --min-lr -zz")


def test_integers_are_spelt_as_in_python():
    spelt = "--data-path a --split 1 --seq-length 016 --train-iters 1_00 --global-batch-size +2 --step 0_10"
    assert batches(*spelt.split()) == batches(*JOB.split(), "--global-batch-size", 2, "--step", 10)


def test_the_world_size_leaves_its_rest_to_data_parallelism():
    job = f"{JOB} --micro-batch-size 2 --tensor-model-parallel-size 2 --rank 5 --step 3".split()
    assert batches(*job, "--world-size", 8) == batches(*job, "--data-parallel-size", 4)


def test_in_a_shared_log_the_error_comes_last():
    command = command_line("dcp-prepare-cache", *JOB.split(), "--global-batch-size", 2, "--check")
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert log.startswith("train:") and "error: the cache is not ready" in log.splitlines()[-1]
