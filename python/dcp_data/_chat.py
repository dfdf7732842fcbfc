"""Renders conversations by a model's own template, as spans for the native pipeline (docs/chat.md)."""

import functools
import itertools
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dcp_data._chat_template import ChatTemplate
from dcp_data._chat_turns import Habits, Message, Refusal, Render, TurnFinder, pattern_for
from dcp_data._core import UsageError, printable

# The role, the content if it is a string, whether it is supervised, and its list and index in the record.
FoundMessage = tuple[str, str | None, bool, str, int]
Span = tuple[str, bool]

# Each answer takes two renderings of what precedes it.
_MOST_MESSAGES = 1024
# Printable, so that neither repr() nor JSON escapes them.
_BREAKS = [chr(code) for code in range(0x13000, 0x13400)]


def renderer_factory(
    template: str | os.PathLike[str] | None, variables: Mapping[str, Any] | None, flags: Mapping[str, Any]
) -> Callable[..., object] | None:
    """The native side calls it once the tokenizer is loaded."""
    if template is None:
        if variables:
            raise UsageError("chat_template_kwargs needs chat_template")
        return None
    if not isinstance(template, str | os.PathLike):
        raise UsageError(f'chat_template must be "tokenizer", a file or a template, not {template!r}')
    if not flags.get("sft"):
        raise UsageError("chat_template needs sft=True")
    return functools.partial(TemplateRenderer, template, variables or {})


class TemplateRenderer:
    """The Python side of dcp::ChatRenderer."""

    def __init__(
        self,
        choice: str | os.PathLike[str],
        variables: Mapping[str, Any],
        tokenizer_path: bytes,
        is_special: Mapping[str, bool],
        bos: str | None,
        eos: str | None,
    ) -> None:
        names = {key: name for key, name in [("bos_token", bos), ("eos_token", eos)] if name}
        self._template = ChatTemplate(choice, Path(os.fsdecode(tokenizer_path)), {**names, **variables})
        self._habits = functools.lru_cache(maxsize=64)(lambda text: Habits(self._bind(json.loads(text))))
        try:
            habits = self._habits("{}")
        except Exception as error:
            raise UsageError(
                printable(f"the chat template fails on a plain conversation: {error}")
            ) from error
        # DeepSeek's <｜User｜>, for one, delimits turns and is not marked special.
        added = pattern_for(token for token in [*is_special, *names.values()] if token.strip())
        ends = [
            token for token in added.findall(habits.opening + habits.closing) if is_special.get(token, True)
        ]
        self.turn_tokens = sorted(
            {*added.findall(habits.before_question), *added.findall(habits.after_question)[:1], *ends}
        )
        self.identity = self._template.identity
        controls = {*self.turn_tokens, *(token for token, special in is_special.items() if special)}
        self._controls = pattern_for(controls)
        self._beginnings = tuple({token[:size] for token in controls for size in range(1, len(token))})
        self._last_of_beginnings = {beginning[-1] for beginning in self._beginnings}

    def render(self, line: str, conversations: list[list[FoundMessage]]) -> list[list[Span]] | str:
        """The spans of each conversation, or why the record is bad."""
        try:
            record = json.loads(line)
            variables = _read_variables(record)
            return [
                self._render_one(
                    [_rebuild(record, found) for found in messages],
                    [found[2] for found in messages],
                    variables,
                )
                for messages in conversations
            ]
        except Refusal as refusal:
            return str(refusal)
        except MemoryError:
            raise
        except Exception as error:  # A template can raise anything.
            return f"the chat template failed: {error!r:.300}"

    def _bind(self, variables: Mapping[str, Any]) -> Render:
        return lambda messages, prompt: self._template.render(messages, variables, prompt)

    def _render_one(
        self, messages: list[Message], flags: list[bool], variables: dict[str, Any]
    ) -> list[Span]:
        if len(messages) > _MOST_MESSAGES:
            raise Refusal(
                f"a conversation has more than {_MOST_MESSAGES} messages, the limit with a template"
            )
        whole = self._template.render(messages, variables)
        whole.encode()  # Refuses a lone surrogate.
        self._check_nothing_lost(messages, whole)
        habits = self._habits(
            json.dumps({key: value for key, value in variables.items() if key not in ("tools", "documents")})
        )

        # A control token that the record spells is rendered with a break inside, where the span is then cut.
        mark = next(mark for mark in _BREAKS if mark not in whole)
        broken = self._break_controls([messages, variables], mark)
        if broken != [messages, variables]:
            messages, variables = broken
            expected, whole = whole, self._template.render(messages, variables)
            if whole.replace(mark, "") != expected:
                raise Refusal(
                    "a message spells a control token, and the chat template does not leave it as it is"
                )

        finder = TurnFinder(self._bind(variables), messages, whole, self._controls, habits)
        bounds = [0, *(bound for i, flag in enumerate(flags) if flag for bound in finder.find(i)), len(whole)]
        if bounds != sorted(bounds):
            raise Refusal("the chat template joins or reorders the assistant's turns")
        return [
            (text, i % 2 == 1)
            for i, (start, end) in enumerate(itertools.pairwise(bounds))
            for text in whole[start:end].split(mark)
        ]

    def _check_nothing_lost(self, messages: list[Message], whole: str) -> None:
        source = self._template.source
        for message in messages:
            role, content = message["role"], message["content"]
            for key in ("tool_calls", "function_call"):
                if message.get(key) and key not in source:
                    raise Refusal(f'a message has "{key}", which the chat template would leave out')
            is_known = role in ("user", "assistant") or f"'{role}'" in source or f'"{role}"' in source
            if not is_known and isinstance(content, str) and content.strip() not in whole:
                raise Refusal(f"the chat template leaves out messages with the role {role!r:.40}")

    def _break_controls(self, value: Any, mark: str) -> Any:
        if isinstance(value, list):
            return [self._break_controls(item, mark) for item in value]
        if isinstance(value, dict):
            return {self._break_controls(k, mark): self._break_controls(v, mark) for k, v in value.items()}
        if not isinstance(value, str):
            return value
        value = self._controls.sub(lambda token: token[0][0] + mark + token[0][1:], value)
        # The template may put another text right after this one, or take something out of it.
        body = value.rstrip()
        if body[-1:] in self._last_of_beginnings and body.endswith(self._beginnings):
            value = body + mark + value[len(body) :]
        replaced = functools.reduce(
            lambda text, pair: text.replace(*pair), self._template.replacements, value
        )
        if self._controls.search(replaced):
            raise Refusal("the chat template would turn the text of a message into a control token")
        return value


def _read_variables(record: Mapping[str, Any]) -> dict[str, Any]:
    """Tables often hold these as JSON text."""
    values = {}
    for key in ("tools", "documents", "chat_template_kwargs"):
        value = record.get(key)
        try:
            values[key] = json.loads(value) if value and isinstance(value, str) else value
        except json.JSONDecodeError as error:
            raise Refusal(f'"{key}" is a string that is not JSON: {error}') from error
    extra = values.pop("chat_template_kwargs") or {}
    return {**extra, **{key: value for key, value in values.items() if value}}


def _rebuild(record: Mapping[str, Any], found: FoundMessage) -> Message:
    role, content, _, key, index = found
    stored = record[key][index] if key else {}
    message = {name: value for name, value in stored.items() if name not in ("from", "value")}
    return {
        **message,
        "role": role,
        "content": stored.get("content", stored.get("value")) if content is None else content,
    }
