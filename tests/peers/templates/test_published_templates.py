"""Renders the chat templates of TRL, Axolotl and the real tokenizers, and compares them with Jinja2's."""

import importlib.metadata
import json
import os
import random
from pathlib import Path
from typing import Any

from jinja_oracle import DATA_MARK, Variables, compare

WORDS = [
    "the",
    "Weather",
    "in",
    "Zürich",
    "東京",
    "😀",
    "it's",
    '"quoted"',
    "a<b&c>",
    "\\n",
    "\n",
    "\n\n",
    "\t",
    " ",
]
WORDS += [
    "{{ x }}",
    "100%",
    "\u00a0",
    "\x1f",
    "\u200b",
    "ΟΔΟΣ",
    "<think>",
    "</think>",
    "/no_think",
    "<tool_response>",
]


def published_templates() -> dict[str, str]:
    """Maps each distinct template to one of its names. The wheels are only read, never imported."""
    templates = {}
    for package in ("trl", "axolotl"):
        for file in importlib.metadata.files(package) or []:
            if file.suffix == ".jinja":
                templates[file.read_text()] = str(file)
    if folder := os.environ.get("DCP_TOKENIZERS"):
        for config in Path(folder).glob("*/tokenizer_config.json"):
            if template := json.loads(config.read_text()).get("chat_template"):
                templates[template] = config.parent.name
    return templates


class RandomChats:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def text(self) -> str:
        words = [*self.random.choices(WORDS, k=self.random.randrange(6)), DATA_MARK]
        self.random.shuffle(words)
        return " ".join(words)

    def value(self, depth: int = 0) -> Any:
        if depth < 2 and self.chance(0.35):
            items = [self.value(depth + 1) for _ in range(self.random.randrange(3))]
            return items if self.chance(0.5) else {f"Key_{9 - i}": item for i, item in enumerate(items)}
        return self.random.choice([self.text(), self.text(), -3, 2**63, 0.5, 1e-7, 3.0, True, False, None])

    def schema(self, depth: int = 0) -> dict[str, Any]:
        kind = self.random.choice(
            ["string", "integer", "number", "boolean", *["array", "object"] * (depth < 2)]
        )
        schema = self.object_schema(depth + 1) if kind == "object" else {"type": kind}
        if kind == "array":
            schema["items"] = self.schema(depth + 1)
        if kind == "string" and self.chance(0.4):
            schema["enum"] = ["celsius", self.text()]
        if self.chance(0.1):
            schema |= self.random.choice(
                [{"default": "x"}, {"nullable": True}, {"oneOf": [{"type": "string"}]}]
            )
        return schema | {"description": self.text()}

    def object_schema(self, depth: int = 0) -> dict[str, Any]:
        names = self.random.sample(["city", "Unit", "items", "days", "title"], self.random.randrange(4))
        return {
            "type": "object",
            "properties": {name: self.schema(depth) for name in names},
            "required": names[:2],
        }

    def call(self, number: int, as_text: bool) -> dict[str, Any]:
        arguments = {
            name: self.value() for name in self.random.sample(["city", "Unit", "b"], self.random.randrange(4))
        }
        encoded = json.dumps(arguments, ensure_ascii=False) if as_text else arguments
        return {
            "id": f"call{number:05}",
            "type": "function",
            "function": {"name": "tool_0", "arguments": encoded},
        }

    def variables(self, has_tools: bool, has_reasoning: bool, has_parts: bool) -> Variables:
        def message(role: str) -> dict[str, Any]:
            parts = [{"type": "text", "text": self.text()} for _ in range(self.random.randint(1, 2))]
            made: dict[str, Any] = {"role": role, "content": parts if has_parts else self.text()}
            if role == "assistant" and has_reasoning and self.chance(0.8):
                made["reasoning_content"] = made["thinking"] = self.text()
            return made

        messages = [message("system")] if self.chance(0.5) else []
        as_text = self.chance(0.25)
        for _ in range(self.random.randint(1, 3)):
            messages.append(message("user"))
            if has_tools and self.chance(0.7):
                calls = [
                    self.call(10 * len(messages) + i, as_text) for i in range(self.random.choice([1, 1, 2]))
                ]
                messages.append(message("assistant") | {"tool_calls": calls})
                if self.chance(0.6):
                    messages[-1]["content"] = ""
                messages += [
                    message("tool") | {"tool_call_id": call["id"], "name": "tool_0"} for call in calls
                ]
            messages.append(message("assistant"))
        is_prompt = self.chance(0.25)
        functions = [
            {"name": f"tool_{i}", "description": self.text(), "parameters": self.object_schema()}
            for i in range(self.random.randint(1, 3))
        ]
        return {
            "messages": messages[:-1] if is_prompt else messages,
            "tools": [{"type": "function", "function": function} for function in functions]
            if has_tools
            else None,
            "documents": [{"title": self.text(), "text": self.text()}] if self.chance(0.1) else None,
            "add_generation_prompt": is_prompt,
            "bos_token": "<s>",
            "eos_token": "</s>",
            **self.random.choice(
                [{}, {}, {"enable_thinking": False}, {"enable_thinking": True, "thinking": True}]
            ),
        }


def test_published_templates_render_as_in_jinja2() -> None:
    chats = RandomChats(int(os.environ.get("DCP_TEST_SEED", 1)))
    sets = [chats.variables(i % 2 == 1, i % 4 >= 2, i % 5 == 4) for i in range(20)]
    templates = published_templates()
    assert len(templates) >= 200
    tallies = dict(zip(templates.values(), compare(list(templates), sets), strict=True))
    # A template that fails on every conversation, here and in Jinja2 alike, would prove nothing.
    missed = {
        name: tally.refusals[:1] for name, tally in tallies.items() if tally.refusals or tally.same == 0
    }
    same = sum(tally.same for tally in tallies.values())
    print(f"{len(tallies) - len(missed)} of {len(tallies)} templates match in {same} renderings.", missed)
    assert len(missed) <= 0.05 * len(tallies), missed
