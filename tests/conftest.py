"""Makes the built dcp_data package importable, here and in child processes, unless one is installed."""

import importlib.util
import os
import signal
import sys

from commands import BUILD

if importlib.util.find_spec("dcp_data") is None:
    sys.path.append(str(BUILD / "python"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[-1], os.environ.get("PYTHONPATH")]))

# A shell ignores SIGINT in a job that it starts in the background, and the tests of Ctrl-C would
# then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
