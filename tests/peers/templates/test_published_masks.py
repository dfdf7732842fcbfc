"""Preprocesses with every template of TRL and Axolotl, and checks the text, the mask and each refusal.

Each piece of a record is a word of its own, whose first letter says what it is. So the test can tell what a
rendering lacks and what a mask covers without dcp's help. A byte-level tokenizer with all the templates'
tokens stands in for theirs.
"""

import importlib.metadata
import itertools
import json
import re
from pathlib import Path

import dcp_data
import jinja2
import pytest
from chats import SPECIAL, TinyTokenizer, read_samples, write_records
from transformers.utils.chat_template_utils import render_jinja_template

TEMPLATES = {
    f"{package}/{file.stem}": file.read_text()
    for package in ("trl", "axolotl")
    for file in importlib.metadata.files(package) or []
    if file.suffix == ".jinja"
}
CONTROL_TOKEN = re.compile(
    r"<[|｜][\w▁]+[|｜]?>|<\w+\|>|\[\|\w+\|\]|\[/?(?:INST|TOOL_\w+|SYSTEM_PROMPT)\]|</?s>|<\w+_of_\w+>|</assistant>"
)
WORD = re.compile(r"[A-Z]\d+zq")
# The answer, the reasoning, and the value of an argument.
SUPERVISED = "ARV"


def make_records():
    numbers = itertools.count()

    def word(kind):
        return f"{kind}{next(numbers)}zq"

    def says(role, **fields):
        return {"role": role, "content": word(role[0].upper()), **fields}

    def calls(count, content="", **fields):
        made = [
            {
                "id": f"call{next(numbers):05}",
                "type": "function",
                "function": {"name": "tide", "arguments": {"port": word("V"), "days": 2}},
            }
            for _ in range(count)
        ]
        results = [says("tool", name="tide", tool_call_id=call["id"]) for call in made]
        return [{"role": "assistant", "content": content, "tool_calls": made, **fields}, *results]

    def exchange(**fields):
        return [says("user"), says("assistant", **fields)]

    def with_tools(*messages):
        port = {"type": "string", "description": "A port."}
        schema = {"type": "object", "properties": {"port": port}, "required": ["port"]}
        function = {"name": word("F"), "description": "Finds the tide.", "parameters": schema}
        return {"messages": list(messages), "tools": [{"type": "function", "function": function}]}

    def thought():
        return {"reasoning_content": word("R")}

    return [
        {"messages": exchange()},
        {"messages": [says("system"), *exchange(), *exchange()]},
        {"messages": [*exchange(), says("system"), *exchange()]},
        {"messages": [*exchange(**thought()), *exchange(**thought())]},
        {
            "messages": [*exchange(), *exchange(**thought())],
            "chat_template_kwargs": {"enable_thinking": True},
        },
        {"messages": [*exchange(), *exchange()], "chat_template_kwargs": {"enable_thinking": False}},
        with_tools(*exchange()),
        with_tools(says("user"), calls(1)[0]),
        with_tools(says("user"), *calls(1), says("assistant"), *exchange()),
        with_tools(says("system"), says("user"), *calls(2), *calls(1), says("assistant")),
        with_tools(says("user"), *calls(1, word("A")), says("assistant")),
        with_tools(says("user"), *calls(1, **thought()), says("assistant", **thought())),
    ]


RECORDS = make_records()


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    roles = [form % role for form in ("<|%s|>", "[|%s|]") for role in ("system", "user", "assistant", "tool")]
    tokens = {*CONTROL_TOKEN.findall("\n".join(TEMPLATES.values())), *roles} - set(SPECIAL)
    added = [{"content": token, "special": True} for token in sorted(tokens)]
    return TinyTokenizer(tmp_path_factory.mktemp("masks"), added=added)


def run_dcp(tokenizer, template):
    """Returns, for each record, its text with the ranges that are supervised, or the reason why it is bad."""
    folder = tokenizer.path.parent
    summary = dcp_data.preprocess(
        write_records(folder / "in.jsonl", RECORDS),
        output_prefix=folder / "c",
        tokenizer_model=tokenizer.path,
        sft=True,
        chat_template=template,
        on_error="skip",
        allow_dropped="tools",  # Some templates write calls, and leave the tools to the system message.
        overwrite=True,
        workers=1,
    )
    rejects = Path(summary["rejects_path"]).read_text().splitlines() if summary["rejects_path"] else []
    results = {reject["line"] - 1: reject["cause"] for reject in map(json.loads, rejects)}
    samples = iter(read_samples(summary["datasets"][0]["prefix"]))
    for index in range(len(RECORDS)):
        if index in results:
            continue
        text, ranges = "", []
        for flag, run in itertools.groupby(zip(*next(samples), strict=True), key=lambda pair: pair[1]):
            piece = b"".join(tokenizer.texts[i] for i, _ in run).decode()
            ranges += [(len(text), len(text) + len(piece))] * flag
            text += piece
        results[index] = text, ranges
    unwritten = sum(
        "tools" in record and not re.search(r"F\d+zq", results[index][0])
        for index, record in enumerate(RECORDS)
        if isinstance(results[index], tuple)
    )
    assert summary["chat_counts"].get("dropped_tools", 0) == unwritten
    return [results[index] for index in range(len(RECORDS))]


def run_transformers(template, record):
    """Returns the text and the ranges of its {% generation %} blocks, or None if the template fails."""
    try:
        texts, ranges = render_jinja_template(
            [record["messages"]],
            tools=record.get("tools"),
            chat_template=template,
            return_assistant_tokens_mask="endgeneration" in template,
            bos_token="<s>",
            eos_token="</s>",
            **record.get("chat_template_kwargs", {}),
        )
    except (jinja2.TemplateError, TypeError):
        return None
    return texts[0], ranges[0] if ranges else None


def lost_words(record, text):
    """The reasoning of earlier turns does not count, provided that some reasoning is written."""
    lost = set(WORD.findall(json.dumps(record["messages"]))) - set(WORD.findall(text))
    if re.search(r"R\d+zq", text):
        lost -= {message.get("reasoning_content") for message in record["messages"][:-1]}
    return lost


def covered(ranges):
    return {place for begin, end in ranges for place in range(begin, end)}


def differences(text, ours, theirs):
    """Yields who alone supervises each stretch of the text, and the stretch."""
    ours, theirs = covered(ours), covered(theirs)
    for (mine, other), places in itertools.groupby(range(len(text)), lambda i: (i in ours, i in theirs)):
        if mine != other:
            yield "dcp" if mine else "trl", "".join(text[i] for i in places)


def is_explained(who, stretch):
    """These are the differences from {% generation %} that docs/guides/chat.md lists."""
    if who == "trl":  # It is a header, or the line break after a stop token.
        return not WORD.search(stretch) and not re.search(r"_end|eot|</s>|<turn\|>|\w_call", stretch)
    # It is whitespace or reasoning that the generation prompt does not supply.
    return not re.sub(r"</?think>|R\d+zq", "", stretch).strip()


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_mask_and_refusals(tokenizer, name):
    for record, ours in zip(RECORDS, run_dcp(tokenizer, TEMPLATES[name]), strict=True):
        theirs = run_transformers(TEMPLATES[name], record)
        is_complete = theirs is not None and not lost_words(record, theirs[0])
        if isinstance(ours, str):
            assert not is_complete, ours
            continue
        text, ranges = ours
        assert not lost_words(record, text)
        mask = covered(ranges)
        for word in WORD.finditer(text):
            assert (word.start() in mask) == (word[0][0] in SUPERVISED), (word[0], text)
        for begin, end in ranges:
            ends_in_token = any(token.end() == end for token in CONTROL_TOKEN.finditer(text, begin, end))
            assert ends_in_token or not CONTROL_TOKEN.match(text, end) or text.startswith("<|turn>", end), (
                text
            )
        if not is_complete:  # dcp has converted the record to a form that the template reads.
            continue
        # A template that wants the arguments as text may print an object in Python's notation.
        assert text == theirs[0] or "{'port'" in theirs[0]
        if theirs[1] is not None:
            assert all(is_explained(*difference) for difference in differences(text, ranges, theirs[1])), text
