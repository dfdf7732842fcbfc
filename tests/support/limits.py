"""Command lines that run another under a limit of the system."""

import itertools
import os

import pytest

_users = itertools.count(100_000 + 1000 * (os.getpid() % 10_000))


def with_threads(count, command):
    """The limit counts all the threads of a user and does not bind root, so each run is a new user's."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to become another user")
    files = ["--inh-caps", "+dac_override", "--ambient-caps", "+dac_override"]
    return ["setpriv", "--reuid", str(next(_users)), *files, "prlimit", f"--nproc={count}", *command]


def with_memory(kind, megabytes, command):
    """`kind` is "as" for `ulimit -v`, or "data" for `ulimit -d`."""
    return ["prlimit", f"--{kind}={megabytes << 20}", *command]
