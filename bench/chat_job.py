"""One job over conversations, for dcp-preprocess --sft and for transformers."""

import json
import random
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import batched, chain, pairwise
from pathlib import Path
from typing import Any

from harness import Bench
from timing import Finished, run_call, run_process
from tokenizer_peers import with_chat_template

# Qwen3's own template adds reasoning to plain ChatML.
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
MODELS = {"chatml": ("qwen3", CHATML), "llama3": ("llama3", None), "gemma": ("gemma3", None)}
OWN_TEMPLATE = " template"


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Searches the {source}, and returns the best matches.",
            "parameters": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "The words to look for."},
                    "limit": {"type": "integer", "description": "The number of matches to return."},
                },
                "required": ["query"],
            },
        },
    }
    for name, source in [("search_web", "web"), ("search_code", "repository"), ("search_mail", "user's mail")]
]


def use_tool(question: dict[str, Any], answer: dict[str, Any]) -> list[dict[str, Any]]:
    """Turns the start of an answer into the reasoning, the argument and the result of a tool call."""
    text = answer["content"]
    reasoning, query, result, rest = (
        text[len(text) * a // 8 : len(text) * b // 8] for a, b in pairwise([0, 1, 2, 5, 8])
    )
    call = {"type": "function", "function": {"name": "search_web", "arguments": {"query": query, "limit": 5}}}
    return [
        question,
        {"role": "assistant", "content": "", "reasoning_content": reasoning, "tool_calls": [call]},
        {"role": "tool", "content": result},
        {"role": "assistant", "content": rest},
    ]


def write_chats(path: Path, texts: Iterable[str], size: int, with_tools: bool = False) -> Path:
    """Cuts texts into conversations of one to four exchanges, with nothing used twice."""
    chance = random.Random(0)
    with open(path, "wb") as out:
        for whole in texts:
            text = whole[:20_000]
            while text:
                messages = []
                for role, mean in [("user", 250), ("assistant", 900)] * chance.randint(1, 4):
                    length = 1 + int(chance.expovariate(1 / mean))
                    messages.append({"role": role, "content": text[:length] or "Yes."})
                    text = text[length:]
                record: dict[str, Any] = {"messages": messages}
                if with_tools:
                    exchanges = (use_tool(*pair) for pair in batched(messages, 2))
                    record = {"messages": list(chain.from_iterable(exchanges)), "tools": TOOLS}
                out.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
            if out.tell() >= size:
                break
    return path


@dataclass
class ChatJob:
    bench: Bench
    layout: str  # A built-in format, or the model whose own template is used.
    chats: Path

    def __post_init__(self) -> None:
        name, self.template = MODELS.get(self.layout, (self.layout.removesuffix(OWN_TEMPLATE), None))
        self.flags = (
            ["--chat-format", self.layout] if self.layout in MODELS else ["--chat-template", "tokenizer"]
        )
        self.model = self.bench.tokenizer(name)

    def time_dcp(self) -> Finished:
        """The output is the CRC-32 of the ids, as it is for the peer."""
        command = [
            self.bench.program("dcp-preprocess"),
            "--input",
            self.chats,
            "--tokenizer-model",
            self.model,
        ]
        command += ["--sft", *self.flags, "--output-prefix"]
        return self._with_checksum(self.bench.best(lambda: run_process(*command, self._prefix())))

    def time_peer(self) -> Finished:
        return self.bench.best_of_peer(
            lambda: run_call(with_chat_template, self.model, self.template, self.chats)
        )

    def _prefix(self) -> Path:
        return self.bench.emptied("dcp") / "chats"

    def _with_checksum(self, run: Finished) -> Finished:
        ids = (self.bench.scratch / "dcp" / "chats_messages_document.bin").read_bytes()
        return replace(run, output=zlib.crc32(ids))
