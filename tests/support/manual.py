"""The manual's pages, taken apart into fenced blocks and prose. CONTRIBUTING.md says how to mark a block."""

import re
from typing import NamedTuple

from commands import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

_FENCE = re.compile(
    r"(?:<!-- (?P<mark>not run|needs|file): (?P<detail>(?:(?!-->).)+) -->\s*\n)?"
    r"^(?P<indent> *)```(?P<language>\S*)\n(?P<code>[\s\S]*?)^(?P=indent)```$",
    re.MULTILINE,
)


class Block(NamedTuple):
    page: str
    line: int  # Of the code's first line, from 1.
    language: str
    code: str
    runs: bool
    module: str | None  # One that it needs, and that not every test environment has.
    file: str | None  # The name under which the reader is told to save it.


def blocks_of(page):
    text = (ROOT / page).read_text()
    return [
        Block(
            page,
            text.count("\n", 0, found.start("code")) + 1,
            found["language"],
            re.sub(f"(?m)^{found['indent']}", "", found["code"]),
            found["mark"] not in ("not run", "file"),
            found["detail"] if found["mark"] == "needs" else None,
            found["detail"] if found["mark"] == "file" else None,
        )
        for found in _FENCE.finditer(text)
    ]


def prose_of(page):
    return _FENCE.sub("", (ROOT / page).read_text())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
