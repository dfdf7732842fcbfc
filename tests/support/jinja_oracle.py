"""Renders templates with dcp's engine and with Jinja2 in transformers' environment, and compares them."""

import datetime
import io
import json
import subprocess
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from commands import BUILD
from transformers.utils import chat_template_utils

Variables = dict[str, Any]

# Only the variables hold this character, so the engine must never say that a template wrote it.
DATA_MARK = "§"


@dataclass
class Outcome:
    text: str | None = None  # It is None after an error.
    generations: list[tuple[int, int]] = field(default_factory=list)  # These count characters.
    error: str = ""
    is_refusal: bool = False


class _Clock(datetime.datetime):
    """The time that tests/template/render_templates.cpp gives the engine."""

    @classmethod
    def now(cls, tz: Any = None) -> Any:
        return datetime.datetime(2025, 2, 3, 14, 5, 9)


def engine_outcomes(templates: Sequence[str], sets: Sequence[Variables]) -> Iterator[Outcome]:
    """Renders each template with each set of variables, all in one process."""
    requests = "".join(json.dumps(request) + "\n" for request in [list(sets), *templates])
    done = subprocess.run(
        [BUILD / "tests/bin/render_templates"], input=requests.encode(), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    output = io.BytesIO(done.stdout)
    for template in templates:
        for _ in sets:
            head = json.loads(output.readline())
            if "error" in head:
                is_refusal = head["error"] in ("unsupported", "limit")
                yield Outcome(error=f"line {head['line']}: {head['reason']}", is_refusal=is_refusal)
                continue
            text = output.read(head["bytes"])
            assert DATA_MARK not in output.read(head["own_bytes"]).decode(), template
            ranges = [(len(text[:a].decode()), len(text[:b].decode())) for a, b in head["generations"]]
            yield Outcome(text.decode(), ranges)


def jinja_outcomes(source: str, encoded_sets: Sequence[str]) -> list[Outcome]:
    """Decodes the variables afresh for each rendering, because the filter `indent` can change a list."""
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # Python warns of odd escapes and of calling a constant.
            template = chat_template_utils._cached_compile_jinja_template(source)
    except Exception as error:
        return [Outcome(error=repr(error))] * len(encoded_sets)
    outcomes = []
    for variables in map(json.loads, encoded_sets):
        blocks: list[str] = []
        generations: list[tuple[int, int]] = []
        try:
            # This is what Template.generate does, without its slow rewriting of tracebacks.
            with template.environment.activate_tracker(blocks, generations):
                for block in template.root_render_func(template.new_context(variables)):
                    blocks.append(block)
            outcomes.append(Outcome("".join(blocks), generations))
        except Exception as error:
            outcomes.append(Outcome(error=repr(error)))
    return outcomes


@dataclass
class Tally:
    """What became of one template's renderings."""

    same: int = 0
    both_failed: int = 0
    refusals: list[str] = field(default_factory=list)  # Only those that Jinja2 could render.


def compare(templates: Sequence[str], sets: Sequence[Variables]) -> list[Tally]:
    """Requires that the engine gives Jinja2's text, fails where Jinja2 fails, or says that it refuses."""
    engine = engine_outcomes(templates, sets)
    encoded_sets = [json.dumps(variables) for variables in sets]
    tallies = []
    differences: dict[str, str] = {}
    with mock.patch.object(chat_template_utils, "datetime", _Clock):
        for template in templates:
            tally = Tally()
            for variables, expected in zip(sets, jinja_outcomes(template, encoded_sets), strict=True):
                got = next(engine)
                if expected.text is None and got.text is None:
                    tally.both_failed += 1
                elif got.is_refusal:
                    tally.refusals.append(got.error)
                elif got == expected:
                    tally.same += 1
                elif template not in differences:
                    parts = [
                        ("template", template),
                        ("variables", variables),
                        ("Jinja2", expected),
                        ("dcp", got),
                    ]
                    differences[template] = "\n".join(f"{name}: {part!r:.600}" for name, part in parts)
            tallies.append(tally)
    shortest = sorted(differences.values(), key=len)[:12]
    assert not differences, f"{len(differences)} templates differ, among them:\n\n" + "\n\n".join(shortest)
    return tallies
