"""Finds the assistant's turns in a conversation that a template has rendered whole."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

Message = dict[str, Any]
# Takes the messages, and whether to add the generation prompt.
Render = Callable[[list[Message], bool], str]


class Refusal(Exception):
    """A conversation cannot be rendered with a mask that is known to be right."""


def pattern_for(tokens: Iterable[str]) -> re.Pattern[str]:
    """The longest token wins."""
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")


class Habits:
    """What a template writes around plain turns, from a trial conversation."""

    def __init__(self, render: Render) -> None:
        texts = ["First question", "First answer", "Second question", "Second answer"]
        trial = [
            {"role": role, "content": text}
            for role, text in zip(["user", "assistant"] * 2, texts, strict=True)
        ]
        whole = render(trial, False)
        parts = re.split("|".join(texts), whole)
        if len(parts) != len(texts) + 1:
            raise Refusal("it does not write each message once")
        self.opening, _, self.before_question, self.after_question, self.closing = parts
        prompt = render(trial[:1], True)
        shared = len(os.path.commonprefix([prompt, whole]))
        # The end of the generation prompt that earlier turns lack, such as "<think>\n".
        self.prompt_extra = prompt[shared:]
        # The assistant's header, if the template ignores add_generation_prompt.
        header = whole[shared : whole.index(texts[1])].rstrip(" ")
        self.missing_header = header if not self.prompt_extra and prompt == render(trial[:1], False) else ""


class TurnFinder:
    """A turn is what the conversation up to it adds to its prompt.

    A template may rewrite a turn once others follow, as Qwen3's drops reasoning. The shorter renderings are
    then lined up with the whole by their control tokens, which no message can spell.
    """

    def __init__(
        self, render: Render, messages: list[Message], whole: str, controls: re.Pattern[str], habits: Habits
    ) -> None:
        self._render = render
        self._messages = messages
        self._whole = whole
        self._controls = controls
        self._habits = habits
        self._marks = list(controls.finditer(whole))
        self._mark_ends = {mark.end() for mark in self._marks}

    def find(self, index: int) -> tuple[int, int]:
        prompt = self._render(self._messages[:index], True) + self._habits.missing_header
        is_last = index + 1 == len(self._messages)
        through = self._whole if is_last else self._render(self._messages[: index + 1], False)
        start = len(prompt) if self._whole.startswith(prompt) else self._align_start(prompt)
        end = len(through) if self._whole.startswith(through) else self._align_end(through)
        if start is None or end is None or end < start:
            raise Refusal(
                f"the chat template rewrites message {index + 1} once later ones follow, so that its place "
                "is unclear. Make a record of each answer, with the turns before it as the prompt"
            )
        # The line break after an end-of-turn token is not the model's to write.
        trimmed = start + len(self._whole[start:end].rstrip())
        return start, trimmed if trimmed in self._mark_ends else end

    def _agrees(self, marks: list[re.Match[str]]) -> bool:
        return [mark[0] for mark in marks] == [mark[0] for mark in self._marks[: len(marks)]]

    def _align_start(self, prompt: str) -> int | None:
        for text in (prompt, prompt.removesuffix(self._habits.prompt_extra)):
            marks = list(self._controls.finditer(text))
            if self._agrees(marks):
                at, tail = (
                    (self._marks[len(marks) - 1].end(), text[marks[-1].end() :]) if marks else (0, text)
                )
                if self._whole.startswith(tail, at):
                    return at + len(tail)
        return None

    def _align_end(self, through: str) -> int | None:
        marks = list(self._controls.finditer(through))
        if not marks or through[marks[-1].end() :].strip() or not self._agrees(marks[:-1]):
            return None
        # A conversation's last turn may end with another token than the rest do, or with one more.
        usual = self._controls.search(self._habits.before_question)
        endings = (marks[-1][0], usual and usual[0])
        for count in (len(marks), len(marks) - 1):
            if 0 < count <= len(self._marks) and self._marks[count - 1][0] in endings:
                return self._marks[count - 1].end()
            if len(marks) < 2 or through[marks[-2].end() : marks[-1].start()].strip():
                break
        return None
