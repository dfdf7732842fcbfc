"""Runs the manual's shell and Python blocks, and compiles its C++ blocks."""

import importlib.util
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import BUILD, ROOT, run
from corpora import write_corpus
from hub_cache import cache_tokenizer
from manual import PAGES, blocks_of, prose_of

HERE = Path(__file__).parent
RELEASED_MANUAL = "tests/fixtures/3dbddee/manual.md"  # A program that followed it must keep working.
BLOCKS = [block for page in [*PAGES, RELEASED_MANUAL] for block in blocks_of(page)]
TOKENIZER = "Qwen/Qwen3-8B-Base"
CHAT_TOKENIZER = "Qwen/Qwen3-8B"
# Long documents keep the indices of the examples' long runs small. A split of 1 in 1000 needs as many.
TEXTS = [f"{number} " + "The tide follows the Moon. " * 300 for number in range(1000)]
OUTREACHING = ["srun", "sbatch", "salloc", "mpirun", "ssh", "curl", "wget", "git", "hf"]
OUTREACHING += ["sudo", "apt", "apt-get", "pip", "uv", "micromamba", "conda"]
DATASETS = {
    "data/web": ["web/*.jsonl.zst", "--append-eod"],
    "data/code": ["web/*.jsonl.zst", "--append-eod"],
    "data/parts/0": ["corpus.jsonl"],
    "data/chats": ["chats/0.parquet", "--sft", "--chat-format", "chatml"],
}


def pages_with(language):
    return sorted({block.page for block in BLOCKS if block.language == language and block.runs})


def runnable(page, language):
    blocks = [block for block in BLOCKS if (block.page, block.language, block.runs) == (page, language, True)]
    blocks = [block for block in blocks if not block.module or importlib.util.find_spec(block.module)]
    return blocks or pytest.skip("its blocks need modules that this environment lacks")


def program_of(blocks):
    """The blocks in turn, each on its own lines of the page, so that errors name the right place."""
    program = ""
    for block in blocks:
        program += "\n" * (block.line - 1 - program.count("\n")) + block.code
    return program


def check(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def without_timings(output):
    return re.sub(r"in [\d.]+ s \(.*\)| +[\d.]+ ms", " (timing)", output).rstrip()


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    import pyarrow.json
    import pyarrow.parquet

    folder = tmp_path_factory.mktemp("corpora")
    shutil.copytree(ROOT / "samples", folder / "samples")
    shutil.copy(ROOT / "samples/corpus.jsonl", folder)
    for name in ("web", "code"):
        write_corpus(folder / name / "0.jsonl.zst", TEXTS)
    (folder / "chats").mkdir()
    chats = pyarrow.json.read_json(ROOT / "samples/chats.jsonl")
    pyarrow.parquet.write_table(pyarrow.concat_tables([chats] * 200), folder / "chats/0.parquet")
    return folder


@pytest.fixture(scope="module")
def barred(tmp_path_factory):
    """Stand-ins that fail, so that a block that lacks its mark cannot submit a job or install a package."""
    folder = tmp_path_factory.mktemp("barred")
    for name in OUTREACHING:
        (folder / name).write_text(
            f"#!/bin/sh\necho '{name}: mark this block <!-- not run: REASON -->' >&2\nexit 1\n"
        )
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def run_page(page, corpora, barred, tmp_path):
    """Runs a program in a folder that has the corpora, and the datasets that it reads but does not make."""
    folder = tmp_path / "work"
    shutil.copytree(corpora, folder)
    cache_tokenizer(tmp_path / "hub", CHAT_TOKENIZER)
    env = os.environ | cache_tokenizer(tmp_path / "hub", TOKENIZER)
    env["PATH"] = f"{barred}:{BUILD / 'bin'}:{Path(sys.executable).parent}:{env['PATH']}"

    tokenizer = CHAT_TOKENIZER if page == RELEASED_MANUAL else TOKENIZER

    def run_program(command, program, **variables):
        for prefix, source in DATASETS.items():
            before, named, _ = program.partition(prefix.removesuffix("/0"))
            if named and not re.search(r'output.prefix[ ="]+$', before):
                flags = ["--tokenizer-model", tokenizer, "--output-prefix", prefix]
                run("dcp-preprocess", "--input", *source, *flags, cwd=folder, env=env)
        (tmp_path / "program").write_text(program)
        options = {"cwd": folder, "env": env | variables, "stdin": subprocess.DEVNULL}
        return check([*command, tmp_path / "program"], **options)

    yield run_program
    shutil.rmtree(folder)  # The examples' caches are large.


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell(page, run_page, tmp_path):
    blocks = runnable(page, "sh")
    for block in BLOCKS:
        if block.page == page and block.file:
            (tmp_path / "work" / block.file).write_text(block.code)
    # A null byte ends each block's output. Its command takes the line of the closing fence.
    program = program_of([block._replace(code=block.code + "printf '\\0'\n") for block in blocks])
    outputs = dict(zip(blocks, run_page(["bash", "-euo", "pipefail"], program).split("\0"), strict=False))
    for before, block in itertools.pairwise(BLOCKS):
        if block.page == page and block.language == "output" and block.runs:
            output = outputs[before].replace(str(tmp_path / "work"), "/path/to/dcp")
            assert without_timings(output) == without_timings(block.code), f"{page}:{block.line}"


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page, run_page):
    # The examples' grids have 32 ranks.
    program = program_of(runnable(page, "python"))
    run_page([sys.executable, HERE / "run_python.py", page], program, RANK="3", WORLD_SIZE="32")


def test_cpp(tmp_path):
    includes, functions = [], []
    for number, block in enumerate(b for b in BLOCKS if b.language == "cpp" and b.runs):
        includes += re.findall(r"(?m)^#include.*", block.code)
        statements = re.sub(r"(?m)^#include.*", "", block.code)
        functions.append(f'void example_{number}() {{\n#line {block.line} "{block.page}"\n{statements}}}')
    source = tmp_path / "examples.cpp"
    source.write_text("\n".join([*includes, f'#include "{HERE / "placeholders.h"}"', *functions]))
    folders = {
        f"-I{header.parents[1]}"
        for part in ("base", "format", "preprocess", "loader", "find", "gpu")
        for header in (ROOT / part).rglob("include/dcp/*.h")
    }
    check([*shlex.split(os.environ.get("CXX", "c++")), "-std=c++23", "-fsyntax-only", *folders, source])


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: f"{block.page}:{block.line}")
def test_every_block_is_well_formed_and_is_tested_or_says_why_not(block):
    if block.language == "sh":
        check(["bash", "-n"], input=block.code)
    elif block.language == "python":
        compile(program_of([block]), block.page, "exec")
    elif block.language == "json":
        json.loads(block.code)
    elif block.language == "output" and block.runs:
        before = BLOCKS[BLOCKS.index(block) - 1]
        assert (before.page, before.language, before.runs) == (block.page, "sh", True)
    elif block.language not in ("cpp", ""):
        assert not block.runs, "use sh, python, cpp or json, or mark it <!-- not run: REASON -->"


@pytest.mark.parametrize("page", PAGES)
def test_no_fence_or_mark_goes_unseen(page):
    assert not re.findall(r"(?m)^ *(?:```|~~~|<!-- (?:not run|needs|file)).*", prose_of(page))
