"""dcp-preprocess --sft beside transformers' apply_chat_template, on the same conversations."""

import itertools
import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, print_table, run_process

# Qwen3's own template adds reasoning to plain ChatML.
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
CASES = [("chatml", "qwen3", CHATML), ("llama3", "llama3", None), ("gemma", "gemma3", None)]
SIZES = {"small": 1_000_000, "large": 16_000_000}
BATCH = 1000


def write_chats(bench: Bench, path: Path, size: int) -> None:
    """Cuts prose and code into conversations of one to four exchanges, with no text used twice."""
    chance = random.Random(0)
    with open(bench.corpus("prose")) as prose, open(bench.corpus("code")) as code, open(path, "w") as out:
        while out.tell() < size:
            text = json.loads(next(code if chance.random() < 0.2 else prose))["text"][:20_000]
            while text:
                messages = []
                for role, mean in [("user", 250), ("assistant", 900)] * chance.randint(1, 4):
                    length = 1 + int(chance.expovariate(1 / mean))
                    messages.append({"role": role, "content": text[:length] or "Yes."})
                    text = text[length:]
                out.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")


def time_peer(model: Path, template: str | None, path: Path) -> tuple[float, float, list[int]]:
    """The seconds to load and to encode, in batches on every core. It makes no mask and writes no file."""
    import transformers

    factory = transformers.AutoTokenizer
    start = time.perf_counter()
    tokenizer = factory.from_pretrained(model)
    loaded = time.perf_counter()
    ids: list[int] = []
    with open(path) as file:
        for lines in itertools.batched(file, BATCH):
            chats = [json.loads(line)["messages"] for line in lines]
            for row in tokenizer.apply_chat_template(chats, chat_template=template, return_dict=False):
                ids += row
    return loaded - start, time.perf_counter() - loaded, ids


def run(bench: Bench) -> None:
    sys.path.append(str(bench.build / "python"))
    import dcp_data

    rows, ratios = [], {}
    for (size, size_bytes), (name, model, template) in itertools.product(SIZES.items(), CASES):
        if not bench.wants(f"{name} {size}"):
            continue
        path = bench.scratch / f"{size}.jsonl"
        if not path.exists():
            write_chats(bench, path, size_bytes)
        tokenizer, prefix = bench.tokenizer(model), bench.scratch / "chats"
        timings = (time_peer(tokenizer, template, path) for _ in range(bench.repeats))
        load, encode, expected = min(timings, key=lambda timing: timing[0] + timing[1])
        command = [bench.program("dcp-preprocess"), "--input", path, "--output-prefix", prefix, "--overwrite"]
        command += ["--sft", "--chat-format", name, "--tokenizer-model", tokenizer, "--json"]
        own = min((run_process(*command) for _ in range(5 * bench.repeats)), key=lambda done: done.seconds)
        summary = json.loads(own.output)
        if not np.array_equal(np.fromfile(f"{prefix}_messages_document.bin", np.int32), expected):
            sys.exit(f"{name}: the ids differ from apply_chat_template's")
        working = summary["seconds"] - summary["serial_seconds"]["loading"]
        flags: dict[str, Any] = {"sft": True, "chat_template": template or "tokenizer", "overwrite": True}
        jinja = dcp_data.preprocess(path, output_prefix=prefix, tokenizer_model=tokenizer, **flags)["seconds"]
        ratios[f"{name} {size}"] = ratio = (load + encode) / own.seconds
        seconds = (f"{value:.3f}" for value in (load + encode, own.seconds, jinja))
        rows.append([name, f"{size_bytes / 1e6:g} MB", *seconds, f"{ratio:.1f}x", f"{encode / working:.1f}x"])
    header = [
        "Format",
        "Input",
        "transformers, s",
        "dcp, s",
        "dcp with Jinja, s",
        "Speed-up",
        "Without loading",
    ]
    print_table("Chat data: loading the tokenizer and encoding", header, rows)
    for case, ratio in ratios.items():
        bench.target(f"{case}: times apply_chat_template's speed", ratio, least=20)
