"""Times dcp beside its peers and checks the targets. A suite is a file NAME_suite.py with a run(bench)."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from harness import Bench, cores

HERE = Path(__file__).resolve().parent
SUITES = sorted(path.stem.removesuffix("_suite") for path in HERE.glob("*_suite.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--corpora", type=Path, default=os.environ.get("DCP_CORPORA"))
    parser.add_argument("--tokenizers", type=Path, default=os.environ.get("DCP_TOKENIZERS"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="run only the cases whose names hold all these words")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}")

    build = Path(os.environ.get("DCP_BUILD_DIR", HERE.parent / "build"))
    missed: list[str] = []
    print(f"{cores()} cores, best of {options.repeats}")
    for suite in options.suites or SUITES:
        with tempfile.TemporaryDirectory(prefix="dcp-bench-") as scratch:
            folders = (build, Path(scratch), options.corpora, options.tokenizers)
            bench = Bench(*folders, options.repeats, options.only, missed)
            importlib.import_module(f"{suite}_suite").run(bench)
    if missed:
        sys.exit(f"Missed targets: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
