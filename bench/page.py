"""Writes docs/benchmarks.md from page.md, the suites' docstrings and the stored results."""

import inspect
import re
from pathlib import Path
from string import Template

import results
import suites
from headlines import HEADLINES
from results import Result, markdown_table

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
MAX_UNFOLDED_LINES = 12  # A longer table is shown only when the reader opens it.

Results = dict[str, Result]  # The keys are SUITE:PART.


def write() -> None:
    stored = {name: result for suite in suites.names() for name, result in _results_of(suite).items()}
    PAGE.write_text(
        Template((HERE / "page.md").read_text()).substitute(
            headlines=_headlines(stored),
            contents="\n".join(f"- {_link(suites.module(suite))}" for suite in suites.names()),
            targets=_missed_targets(stored),
            suites="\n\n".join(_section(suite, stored) for suite in suites.names()),
            machines=_machines(stored),
        )
    )


def _results_of(suite: str) -> Results:
    stored = results.load(suite)
    missing = Result(not_run="has no recorded run")
    return {f"{suite}:{name}": stored.get(name, missing) for name in suites.parts(suite)}


def _heading_and_method(owner: object) -> tuple[str, str]:
    heading, _, method = (inspect.getdoc(owner) or "").partition("\n")
    return heading.removesuffix("."), method.strip()


def _link(owner: object, text: str = "") -> str:
    """Links to the section of a suite or a part, with the anchor that GitHub gives its heading."""
    heading, _ = _heading_and_method(owner)
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{text or heading}](#{anchor})"


def _part_named(name: str) -> suites.Part:
    ((_, part),) = suites.select(name)
    return part


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"


def _headlines(stored: Results) -> str:
    rows = []
    for line in HEADLINES:
        measured = {target.name: target.measured for target in stored[line.part].targets}.get(line.target)
        result = line.result.format(f"**{measured}**") if measured else "Not measured"
        rows.append([_link(_part_named(line.part), line.job), result])
    return markdown_table(["Job", "dcp's result"], rows)


def _missed_targets(stored: Results) -> str:
    targets = [(name, target) for name, result in stored.items() for target in result.targets]
    missed = [[_link(_part_named(name)), t.name, t.bound, t.measured] for name, t in targets if not t.met]
    not_run = [_link(_part_named(name)) for name, result in stored.items() if result.not_run]
    blocks = [f"dcp meets {len(targets) - len(missed)} of its {len(targets)} targets."]
    if missed:
        blocks[0] += " It misses these:"
        blocks.append(markdown_table(["Benchmark", "Target", "Wanted", "Measured"], missed))
    if not_run:
        blocks.append(f"These benchmarks have not been run: {'; '.join(not_run)}.")
    return "\n\n".join(blocks)


def _section(suite: str, stored: Results) -> str:
    heading, method = _heading_and_method(suites.module(suite))
    blocks = [f"## {heading}", method]
    for name, part in suites.parts(suite).items():
        heading, method = _heading_and_method(part)
        blocks += [f"### {heading}", method, *_figures(f"{suite}:{name}", stored[f"{suite}:{name}"])]
    return "\n\n".join(filter(None, blocks))


def _figures(name: str, result: Result) -> list[str]:
    command = f"To measure this, run `bench/run {name}`."
    if result.not_run:
        return [f"**Not run:** it {result.not_run}. {command}"]
    tables = "\n".join(result.lines).strip()
    blocks = [_folded("Show the figures", tables) if len(result.lines) > MAX_UNFOLDED_LINES else tables]
    if result.targets:
        rows = [[t.name, t.bound, t.measured, "yes" if t.met else "**no**"] for t in result.targets]
        summary = f"Targets met: {sum(t.met for t in result.targets)} of {len(rows)}"
        blocks.append(_folded(summary, markdown_table(["Target", "Wanted", "Measured", "Met"], rows)))
    return [*blocks, command]


def _machines(stored: Results) -> str:
    """Gives a table for each machine, starting with the machine that ran the most benchmarks."""
    runs: dict[str, dict[str, int]] = {}
    for name, result in stored.items():
        if not result.not_run:
            table = markdown_table(["Item", "Value"], list(result.machine.items()))
            runs.setdefault(table, {})[f"`{name}`"] = result.seconds
    blocks: list[str] = []
    for table, seconds in sorted(runs.items(), key=lambda item: -len(item[1])):
        which = ", ".join(seconds) if blocks else "The benchmarks" if len(runs) == 1 else "Most benchmarks"
        blocks += [f"{which} ran on this machine, in {sum(seconds.values()) / 60:.1f} minutes:", table]
    return "\n\n".join(blocks) or "Nothing has been run."
