"""Makes the built dcp_data package importable, here and in child processes, unless one is installed."""

import importlib.util
import os
import runpy
import signal
import socket
import sys

from commands import BUILD, ROOT
from s3_server import aws_variables


def add_to_path_of_children(folder):
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


runpy.run_path(ROOT / "tests/support/startup/sitecustomize.py")
add_to_path_of_children(ROOT / "tests/support/startup")

if importlib.util.find_spec("dcp_data") is None:
    sys.path.append(str(BUILD / "python"))
    add_to_path_of_children(sys.path[-1])

# A test that names a bucket but starts no server must not reach AWS, so it gets a port that refuses it.
refusing = socket.socket()
refusing.bind(("127.0.0.1", 0))
os.environ |= aws_variables(f"http://127.0.0.1:{refusing.getsockname()[1]}")

# A shell ignores SIGINT in a job that it starts in the background, and the tests of Ctrl-C would
# then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
