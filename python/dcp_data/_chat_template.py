"""Finds a model's Jinja chat template, and compiles it in a sandbox with transformers' settings."""

import datetime
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from dcp_data._core import UsageError, printable

# These tags only mark the answers, which are found here in the same way for every template.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")


class ChatTemplate:
    def __init__(
        self, choice: str | os.PathLike[str], tokenizer_path: Path, variables: Mapping[str, Any]
    ) -> None:
        """`choice` is "tokenizer", a file, or the template itself."""
        try:
            import jinja2.sandbox
        except ImportError as error:
            raise UsageError("chat_template needs Jinja2: pip install 'dcp-data[chat]'") from error
        folder = tokenizer_path if tokenizer_path.is_dir() else tokenizer_path.parent
        settings = _read_settings(folder / "tokenizer_config.json")
        self._sources = _find_sources(choice, folder, settings)
        self.source = "\n".join(self._sources.values())
        names = {
            key: value.get("content") if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token")
        }
        self._variables = {key: name for key, name in names.items() if isinstance(name, str)} | dict(
            variables
        )
        # One date for the whole job, and a part of its identity, so that a resumed job cannot mix two.
        if "strftime_now" in self.source:
            self._variables.setdefault("today", datetime.date.today().isoformat())
        self.identity = json.dumps([self._sources, self._variables], sort_keys=True, default=repr)

        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(raise_exception=_raise_exception, strftime_now=self._format_date)
        try:
            trees = {
                name: environment.parse(_GENERATION_TAG.sub(r"\1with", source))
                for name, source in self._sources.items()
            }
            self.replacements = [pair for tree in trees.values() for pair in _find_replacements(tree)]
            self._compiled = {name: environment.from_string(tree) for name, tree in trees.items()}
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(
                printable(f"line {error.lineno} of the chat template: {error.message}")
            ) from error

    def render(
        self, messages: list[dict[str, Any]], variables: Mapping[str, Any], prompt: bool = False
    ) -> str:
        name = "tool_use" if variables.get("tools") and "tool_use" in self._compiled else "default"
        given = {"tools": None, "documents": None, **self._variables, **variables}
        text: str = self._compiled[name].render(given, messages=messages, add_generation_prompt=prompt)
        return text

    def _format_date(self, form: str) -> str:
        return datetime.date.fromisoformat(str(self._variables["today"])).strftime(form)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(printable(f"{path}: cannot read it as UTF-8 text: {error}")) from error


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(_read_text(path))) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise UsageError(printable(f"{path}: not valid JSON: {error}")) from error


def _find_sources(
    choice: str | os.PathLike[str], folder: Path, settings: Mapping[str, Any]
) -> dict[str, str]:
    if isinstance(choice, str) and ("{{" in choice or "{%" in choice):
        return {"default": choice}
    if choice != "tokenizer":
        folder = Path(choice)
        if folder.suffix != ".json":
            return {"default": _read_text(folder)}
        settings = _read_settings(folder)
    elif (folder / "chat_template.jinja").exists():
        files = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}
        return {name: _read_text(folder / file) for name, file in files.items() if (folder / file).exists()}
    stored = settings.get("chat_template") or []
    named = {"default": stored} if isinstance(stored, str) else {t["name"]: t["template"] for t in stored}
    if "default" not in named:
        raise UsageError(
            f"{folder} has no chat template. Give chat_template the path of the model's chat_template.jinja"
        )
    return named


def _find_replacements(tree: Any) -> list[tuple[str, str]]:
    """The constant arguments of every replace(), as a method or a filter."""
    from jinja2 import nodes

    return [
        (call.args[0].value, call.args[1].value)
        for call in tree.find_all((nodes.Call, nodes.Filter))
        if "replace" in (getattr(call, "name", None), getattr(call.node, "attr", None))
        and [isinstance(getattr(argument, "value", None), str) for argument in call.args[:2]] == [True, True]
    ]


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter would escape HTML and sort keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _raise_exception(message: str) -> NoReturn:
    raise ValueError(message)
