"""What the build says to a user whose tools are too old, and what the public headers ask of theirs."""

import os
import shlex
import subprocess

import pytest
from commands import ROOT

DISTRIBUTIONS_COMPILER = "/usr/bin/g++"


def test_an_older_compiler_gets_one_message_with_the_remedy(tmp_path):
    if not os.path.exists(DISTRIBUTIONS_COMPILER):
        pytest.skip(f"there is no {DISTRIBUTIONS_COMPILER}")
    version = subprocess.check_output([DISTRIBUTIONS_COMPILER, "-dumpfullversion"], text=True).strip()
    if int(version.split(".")[0]) >= 16:
        pytest.skip(f"{DISTRIBUTIONS_COMPILER} is new enough")
    command = [
        "cmake",
        "-S",
        ROOT,
        "-B",
        tmp_path,
        "-GNinja",
        f"-DCMAKE_CXX_COMPILER={DISTRIBUTIONS_COMPILER}",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    message = " ".join(done.stderr.split())
    assert done.returncode != 0 and message.count("CMake Error") == 1, message
    assert "needs GCC 16" in message and version in message and "environment.yml" in message


def test_the_public_headers_are_cpp20_so_that_users_cuda_files_can_include_them():
    headers = list(ROOT.glob("*/include/dcp/*.h"))
    assert len(headers) > 20
    folders = {f"-I{header.parents[1]}" for header in headers}
    subprocess.run(
        [
            *shlex.split(os.environ.get("CXX", "c++")),
            "-std=c++20",
            "-pedantic-errors",
            "-fsyntax-only",
            *folders,
            "-xc++",
            "-",
        ],
        input="".join(f"#include <dcp/{header.name}>\n" for header in headers),
        text=True,
        check=True,
    )
