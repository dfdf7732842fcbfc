"""Runs the built commands, and finds the real tokenizers and corpora."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DCP_BUILD_DIR", ROOT / "build")).resolve()


def command_line(name, *arguments):
    return [str(BUILD / "bin" / name), *map(str, arguments)]


def run(name, *arguments, status=0, **options):
    """Runs a command, checks its exit status, and returns the finished process."""
    done = subprocess.run(command_line(name, *arguments), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def _from_folder(variable, name):
    folder = os.environ.get(variable)
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs {name} in ${variable}")
    return Path(folder) / name


def real_tokenizer(name):
    return _from_folder("DCP_TOKENIZERS", name)


def real_corpus(name):
    return _from_folder("DCP_CORPORA", f"{name}.jsonl")
