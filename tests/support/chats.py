"""Conversations, a tiny chat tokenizer, and a reader of what dcp-preprocess --sft writes."""

import itertools
import json
import random
import struct
from pathlib import Path

import numpy as np
from commands import run

WORDS = [
    "tide",
    " the",
    " Moon",
    "\n",
    "\n\n",
    " ",
    "  ",
    "\t",
    "é",
    "e\u0301",
    "語",
    "🙂",
    "123",
    "'s",
    ".",
    "<",
    '"',
]
WORDS += ["\\", "\u00a0", "\u3000", "\x1f", "/think", "/no_think", "[INST]", "\r\n", " and" * 40]
SPECIAL = ["<|im_start|>", "<|im_end|>", "<s>", "</s>"]


def chat(*contents, system=None):
    roles = itertools.cycle(["user", "assistant"])
    opening = [] if system is None else [{"role": "system", "content": system}]
    return opening + [{"role": next(roles), "content": content} for content in contents]


def random_chats(count, seed=0, words=WORDS):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(words, k=chance.choice([0, 1, 3, 10, 60])))

    return [
        chat(*(text() for _ in range(2 * chance.randint(1, 3))), system=chance.choice([None, text()]))
        for _ in range(count)
    ]


def write_records(path, records):
    """A list stands for the record that has it as its messages."""
    lines = (json.dumps({"messages": r} if isinstance(r, list) else r) + "\n" for r in records)
    path.write_text("".join(lines))
    return path


class TinyTokenizer:
    """A token for each byte, the merges given, and SPECIAL. It adds BOS to plain text."""

    def __init__(self, folder, merges=(), added=(), **settings):
        printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
        others = (chr(256 + i) for i in itertools.count())
        letters = [chr(byte) if byte in printable else next(others) for byte in range(256)]
        pairs = [["".join(letters[byte] for byte in side.encode()) for side in pair] for pair in merges]
        vocabulary = {token: i for i, token in enumerate(letters + ["".join(pair) for pair in pairs])}
        tokens = [{"content": text, "special": True} for text in SPECIAL] + list(added)
        self.texts = [bytes([byte]) for byte in range(256)] + ["".join(pair).encode() for pair in merges]
        self.texts += [token["content"].encode() for token in tokens]
        opening = [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]
        names = {"<s>": {"ids": [self.id("<s>")]}}
        file = {
            "added_tokens": tokens,
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
            "post_processor": {"type": "TemplateProcessing", "single": opening, "special_tokens": names},
            "model": {"type": "BPE", "vocab": vocabulary, "merges": pairs},
        }
        self.path = folder / "tokenizer"
        self.path.mkdir(exist_ok=True)
        (self.path / "tokenizer.json").write_text(json.dumps(file))
        config = {"bos_token": "<s>", "eos_token": "</s>", **settings}
        (self.path / "tokenizer_config.json").write_text(json.dumps(config))

    def id(self, text):
        return self.texts.index(text.encode())

    def show(self, prefix):
        """The text of each sample, with what is supervised in braces."""
        return [
            show(sample, lambda ids: b"".join(self.texts[i] for i in ids).decode())
            for sample in read_samples(prefix)
        ]


def show(sample, decode):
    runs = itertools.groupby(zip(*sample, strict=True), key=lambda pair: pair[1])
    return "".join(("{%s}" if flag else "%s") % decode([i for i, _ in run]) for flag, run in runs)


def read_documents(prefix):
    index = Path(f"{prefix}.idx").read_bytes()
    code, count, bound_count = struct.unpack_from("<BQQ", index, 17)
    tokens = np.fromfile(f"{prefix}.bin", {1: np.uint8, 4: np.int32, 8: np.uint16}[code])
    starts = np.append(0, np.cumsum(np.frombuffer(index, np.int32, count, 34)))
    bounds = starts[np.frombuffer(index, np.int64, bound_count, 34 + 12 * count)]
    return [tokens[begin:end].tolist() for begin, end in itertools.pairwise(bounds)]


def read_samples(prefix):
    """The ids and flags of each."""
    return list(zip(read_documents(prefix), read_documents(f"{prefix}_loss_mask"), strict=True))


class ChatJob:
    """One dcp-preprocess --sft command. `records` may be a file."""

    def __init__(self, folder, records, tokenizer, chat_format="chatml"):
        self.input = records if isinstance(records, Path) else write_records(folder / "in.jsonl", records)
        self.prefix = folder / "out" / "c_messages_document"
        self.arguments = ["--input", self.input, "--output-prefix", folder / "out" / "c", "--sft"]
        self.arguments += [
            "--tokenizer-model",
            tokenizer,
            *(["--chat-format", chat_format] if chat_format else []),
        ]

    def run(self, *flags):
        return json.loads(run("dcp-preprocess", *self.arguments, *flags, "--json").stdout)

    def samples(self, *flags):
        self.run(*flags)
        return read_samples(self.prefix)

    def error(self, *flags, status=1, **options):
        return run("dcp-preprocess", *self.arguments, *flags, status=status, **options).stderr
