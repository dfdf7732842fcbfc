"""Every flag of the installed Megatron's own parser is implemented, refused, or known to be harmless."""

import argparse
import ast
import re
import subprocess
from pathlib import Path

import megatron.training
import pytest
from commands import command_line, run
from dcp_data import _core
from megatron.training import arguments
from training_data import batches, random_dataset

PARSER = arguments.add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False, add_help=False))
ACTIONS = {flag: action for action in PARSER._actions for flag in action.option_strings}
KINDS = {flag: kind for flag, (kind, _) in _core.flag_treatments(list(ACTIONS)).items()}
JOB = ["--data-path", "a", "--split", 1, "--seq-length", 16, "--global-batch-size", 2, "--train-iters", 9]
JOB += ["--ignore-unknown"]

# Megatron's data code names these settings, and yet they leave the samples alone.
READ_BUT_HARMLESS = {
    "they tune how data is read": "dataloader_defer_npy_index_mmap num_dataset_builder_threads pin_memory "
    "persistent_workers exit_signal exit_signal_handler",
    "they act only with a refused flag": "fim_rate fim_spm_rate fim_split_sample fim_fragment_rate "
    "fim_no_prefix sft_mock_dataset_config_json varlen_mock_dataset_config_json data_sharding",
    "they size the model's embedding": "make_vocab_size_divisible_by pad_vocab_size padded_vocab_size",
    "it shapes Megatron's own chats, which dcp does not read": "sft_tokenizer_prompt_format",
    "it only changes the logged loss": "sft_loss_log_mode",
    "they are also the names of NumPy's functions": "load save",
}


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1)


def flags_that_are(kind):
    return [flag for flag in ACTIONS if KINDS[flag] == kind]


def words_for(flag):
    action = ACTIONS[flag]
    count = action.nargs if isinstance(action.nargs, int) else 1
    return [flag, *[next(iter(action.choices or [1]))] * count]


def test_no_flag_is_unknown():
    """For a new flag, read what Megatron does with it. Then declare, refuse or list it in config/."""
    assert len(ACTIONS) > 800
    assert flags_that_are("unknown") == []


def test_aliases_are_treated_alike():
    assert [a.option_strings for a in PARSER._actions if len({KINDS[f] for f in a.option_strings}) > 1] == []


def test_harmless_flags_are_skipped_and_change_nothing():
    words = [word for flag in flags_that_are("harmless") for word in words_for(flag)]
    (warning,) = run("dcp-batches", *JOB, *words).stderr.splitlines()
    assert warning.startswith("dcp-batches: warning: ignored --")
    assert batches(*JOB, *words) == batches(*JOB)


def test_refused_flags_are_refused_by_name():
    assert {"--fim-data", "--use-checkpoint-args"} <= set(flags_that_are("refused"))
    for flag in flags_that_are("refused"):
        for command in ("dcp-prepare-cache", "dcp-batches", "dcp-plan", "dcp-find"):
            assert f"{flag} is not supported: " in run(command, *JOB, *words_for(flag), status=2).stderr


def test_implemented_flags_take_as_many_values_as_in_megatron():
    # With no data named, the command stops once it has read its flags.
    for flag in flags_that_are("implemented"):
        refusal = subprocess.run(
            command_line("dcp-prepare-cache", *words_for(flag)), capture_output=True, text=True
        ).stderr
        assert "error: " in refusal and not re.search("unknown arguments|missing|At (least|most)", refusal), (
            refusal
        )


def test_megatrons_data_code_reads_no_harmless_flag():
    root = Path(megatron.training.__file__).parent.parent
    patterns = ["*/datasets/*.py", "core/tokenizers/utils/build_tokenizer.py", "core/num_microbatches_*.py"]
    nodes = [
        node
        for pattern in patterns
        for path in root.glob(pattern)
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {"eod_mask_loss", "tokenizer_model"} <= names
    harmless = {ACTIONS[flag].dest for flag in flags_that_are("harmless")}
    assert names & harmless - set(" ".join(READ_BUT_HARMLESS.values()).split()) == set()
