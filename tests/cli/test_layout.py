"""The boundaries between the libraries, and the size of folders."""

import collections
import json
import re
import shlex
import subprocess
from pathlib import Path

from commands import BUILD, ROOT

PARTS = ["base", "format", "preprocess", "loader", "find", "gpu", "config", "tools", "python"]
MAY_USE = {
    "base": [],
    "format": ["base"],
    "preprocess": ["base", "format"],
    "loader": ["base", "format"],
    "find": ["base", "format", "preprocess", "loader"],
    "gpu": ["base", "format", "loader"],
    "config": ["base", "format", "preprocess", "loader", "find"],
    "tools": ["base", "format", "preprocess", "loader", "find", "config"],
    "python": ["base", "format", "preprocess", "loader", "find", "gpu", "config"],
}


def sources(parts, suffixes=(".h", ".cpp", ".cu", ".py")):
    return [path for part in parts for path in (ROOT / part).rglob("*") if path.suffix in suffixes]


def test_a_library_sees_only_the_include_folders_of_those_below_it():
    checked = set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        part = Path(entry["directory"], entry["output"]).relative_to(BUILD).parts[0]
        if part not in PARTS:
            continue
        checked.add(part)
        folders = {Path(word[2:]).resolve() for word in shlex.split(entry["command"]) if word[:2] == "-I"}
        others = {
            path for path in folders if path.is_relative_to(ROOT) and not path.is_relative_to(ROOT / part)
        }
        assert others <= {ROOT / other / "include" for other in MAY_USE[part]}, entry["file"]
    assert checked >= set(PARTS) - {"gpu"}


def test_no_include_climbs_out_of_its_library():
    climbing = re.compile(r'#\s*include\s*["<](/|.*\.\./)')
    assert [path for path in sources(PARTS) if climbing.search(path.read_text())] == []


def test_no_folder_has_more_than_twenty_sources():
    counts = collections.Counter(path.parent for path in sources([*PARTS, "bench", "tests"]))
    assert {folder: count for folder, count in counts.items() if count > 20} == {}


def test_dcp_merge_loads_no_library_of_the_loader_or_the_tokenizers():
    """Loading them takes longer than a small merge."""
    dynamic = subprocess.check_output(["readelf", "--dynamic", BUILD / "bin/dcp-merge"], text=True)
    assert "libtbb" in dynamic and not re.findall("hwy|sentencepiece|simdjson|pcre2|toml", dynamic)
