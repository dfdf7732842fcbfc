"""Runs the Python blocks of a page, with the names that the examples leave to the reader."""

import itertools
import sys
from pathlib import Path
from types import SimpleNamespace

import dcp_data

page, program = sys.argv[1:]

# The examples' jobs are long, and two steps of each show that they work.
dcp_data.Loader.__iter__ = lambda loader: (next(loader) for _ in itertools.repeat(None, 2))

placeholders = {"dcp_data": dcp_data, "rank": 3, "config": SimpleNamespace()}
placeholders |= dict.fromkeys(["train", "evaluate"], lambda *fields: None)
exec(compile(Path(program).read_text(), page, "exec"), placeholders)
