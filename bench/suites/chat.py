"""Chat data.

`dcp-preprocess --sft` beside transformers' `apply_chat_template`, which runs in batches on all cores, and
makes no mask and no file. Both load the tokenizer.
"""

import itertools
import json
import random
from collections.abc import Iterable, Iterator

from chat_job import MODELS, OWN_TEMPLATE, ChatJob, write_chats
from harness import Bench


def mixed_texts(bench: Bench) -> Iterator[str]:
    chance = random.Random(0)
    with open(bench.corpus("prose")) as prose, open(bench.corpus("code")) as code:
        while True:
            yield json.loads(next(code if chance.random() < 0.2 else prose))["text"]


def compare(bench: Bench, cases: Iterable[tuple[str, int, bool]]) -> None:
    """Each case is a layout, a size in megabytes, and whether the conversations use tools."""
    rows, same = [], []
    for layout, megabytes, with_tools in cases:
        case = f"{layout}{' with tools' if with_tools else ''}, {megabytes} MB"
        if not bench.wants(case):
            continue
        chats = write_chats(
            bench.scratch / "chats.jsonl", mixed_texts(bench), megabytes * 1_000_000, with_tools
        )
        job = ChatJob(bench, layout, chats)
        theirs, ours = job.time_peer(), job.time_dcp()
        same.append(theirs.output == ours.output)
        ratio = theirs.seconds / ours.seconds
        row = [case, f"{theirs.seconds:.2f}", f"{ours.seconds:.3f}", f"{ratio:.1f}x"]
        rows.append([*row, f"{theirs.peak_mb:.0f}", f"{ours.peak_mb:.0f}"])
        bench.target(f"Speed-up: {case}", ratio, "x", least=20)
    header = ["Case", "transformers (s)", "dcp (s)", "Speed-up"]
    bench.table([*header, "transformers, peak (MB)", "dcp, peak (MB)"], rows)
    bench.check("The same ids", all(same))


def templates(bench: Bench) -> None:
    """A model's own chat template.

    The conversations are cut from prose and code. With tools, each record defines three tools, and each
    exchange has reasoning, a call and its result.
    """
    plain = [(model + OWN_TEMPLATE, 16, False) for model in ("qwen3", "llama3", "gemma3")]
    compare(bench, [*plain, ("qwen3" + OWN_TEMPLATE, 16, True)])


def formats(bench: Bench) -> None:
    """The built-in formats.

    The conversations are cut from prose and code.
    """
    compare(bench, [(name, megabytes, False) for megabytes, name in itertools.product([1, 16], MODELS)])


def long_conversations(bench: Bench) -> None:
    """Time against the length of a conversation.

    The same 65,536 short messages are grouped into conversations of each length, and laid out by
    Qwen3's template.
    """
    texts = (text[start : start + 200] for text in mixed_texts(bench) for start in range(0, len(text), 200))
    roles = itertools.cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": text} for text in itertools.islice(texts, 1 << 16)]
    seconds = {}
    for length in (8, 128, 2048, 16384):
        chats = bench.scratch / "chats.jsonl"
        lines = (json.dumps({"messages": group}) + "\n" for group in itertools.batched(messages, length))
        chats.write_text("".join(lines))
        seconds[length] = ChatJob(bench, "qwen3" + OWN_TEMPLATE, chats).time_dcp().seconds
    bench.table(
        ["Messages in a conversation", "dcp (s)"], [[f"{n:,}", f"{s:.3f}"] for n, s in seconds.items()]
    )
    bench.target(
        "Time for 16,384 messages a conversation, relative to 8", seconds[16384] / seconds[8], "x", most=2
    )


PARTS = [templates, formats, long_conversations]
