"""The manual has every flag of the commands' --help, and names no flag that they lack."""

import functools
import re
import subprocess

import pytest
from commands import ROOT, command_line, run
from manual import BLOCKS, PAGES, prose_of

COMMANDS = [
    "dcp-preprocess",
    "dcp-inspect",
    "dcp-merge",
    "dcp-prepare-cache",
    "dcp-batches",
    "dcp-plan",
    "dcp-find",
]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9]", text))


@functools.cache
def help_of(command):
    return flags_in(" ".join(re.findall(r"(?m)^  (-\S+)", run(command, "--help").stdout)))


@functools.cache
def takes(command, flag):
    """--help leaves out Megatron's flags that have no effect or are refused, so those are tried."""
    if flag in help_of(command):
        return True
    # Without its required flags, no command gets past its command line.
    done = subprocess.run(command_line(command, f"{flag}=1"), capture_output=True, text=True)
    return "unknown arguments" not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag(command):
    documented = flags_in(" ".join(prose_of(page) for page in PAGES if page != "CHANGELOG.md"))
    assert len(help_of(command)) > 5
    assert help_of(command) - documented == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_have_every_flag(page):
    spans = re.findall(r"`([^`]+)`", prose_of(page))
    lines = [line for b in BLOCKS if b.page == page for line in b.code.replace("\\\n", " ").splitlines()]
    scripts = [*ROOT.glob("scripts/*"), *ROOT.glob("bench/*"), *ROOT.glob("samples/*.py")]
    scripts.append(ROOT / "python/dcp_data/_megatron/launcher.py")
    of_scripts = flags_in(" ".join(file.read_text() for file in scripts if file.is_file()))

    unknown = [
        flag
        for span in spans
        if span.startswith("--")
        for flag in flags_in(span) - of_scripts
        if not any(takes(command, flag) for command in COMMANDS)
    ]
    for text in spans + lines:
        for command, rest in re.findall(rf"({'|'.join(COMMANDS)}) ([^#|;]*)", text):
            unknown += [f"{command} {flag}" for flag in flags_in(rest) if not takes(command, flag)]
    assert unknown == []
