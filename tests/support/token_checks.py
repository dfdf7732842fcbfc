"""Texts that are hard to tokenize, and a check of dcp-preprocess's ids against a reference."""

import json
import random
from functools import cache

import numpy as np
from commands import run

# Several of each kind of thing that a pattern, a normalizer or an added token treats in its own way.
FRAGMENTS = [
    *[" ", " ", " ", "  ", "    ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "\t\t", "\v", "\f", " \n", "\n "],
    *["\u0085", "\u00a0", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\u2581", "\u2581\u2581"],
    *["'", "'s", "'S", "'t", "'re", "'rE", "'ve", "'m", "'ll", "'LL", "'d", "'\u017f", "'l", "\u2019s"],
    *["a", "the", "The", "THE", "camelCase", "I", "s", "st", "_", "x_y", "\u01c5", "\u02b0", "\u212a"],
    *["0", "12", "345", "6789012", "\u0663", "\u00b2", "\uff11", "\u2167", "\u3007", "\U0001d7d8"],
    *[".", ",", "!?", "/", "//", "/*", "(", ")", "<", ">", "|", "$", "=", "-", "\\", '"', "\x00", "\x1f"],
    *["\u0301", "\u0323", "\u0308", "\u0338", "\u0345", "\u093c", "\u094d", "\ufe0f", "\u200d", "\u3099"],
    *["\u00e9", "e\u0301", "\u00c5", "\u212b", "\u0958", "\u1100", "\u1161", "\u11a8", "\uac00", "\ufb01"],
    *["привет", "Мир", "Ελλάδα", "हिन्दी", "中文", "的", "ひらがな", "カタカナ", "・", "ー", "。", "한국어"],
    *["\u3040", "\u30a0", "\u9fa6", "\U0001f600", "\U00020000", "\U0001e5d0", "\U0010ffff", "\ufffd"],
]  # fmt: skip


def random_mixes(seed, count, extra=()):
    """Each text draws on a few fragments only, so that runs and rare neighbours are common."""
    generator = random.Random(seed)
    texts = []
    for _ in range(count):
        chosen = generator.sample(FRAGMENTS, generator.choice([2, 4, 8, 40]))
        chosen += generator.sample(list(extra), min(len(extra), generator.randrange(3)))
        texts.append("".join(generator.choices(chosen, k=generator.choice([1, 3, 10, 40, 200]))))
    return texts


@cache
def every_code_point():
    """Beside letters, digits, whitespace, an apostrophe and marks. Of the empty planes, only samples."""
    codes = [c for c in range(0x110000) if not 0xD800 <= c < 0xE000]
    dense = [chr(c) for c in codes if c < 0x34000 or 0xE0000 <= c < 0xE0200]
    sparse = [chr(c) for c in codes if c >= 0x34000]
    pieces = [f"a{c}B {c}{c}1{c}\n'{c}\u0301!{c} " for c in dense] + [f"a{c}" for c in sparse]
    return ["".join(pieces[i : i + 64]) for i in range(0, len(pieces), 64)]


def corpus_texts(path, most_bytes):
    """Documents from all over a corpus, about `most_bytes` of them."""
    every = max(1, path.stat().st_size // most_bytes)
    with path.open("rb") as lines:
        return [json.loads(line)["text"] for number, line in enumerate(lines) if number % every == 0]


def read_documents(prefix):
    index = np.fromfile(f"{prefix}.idx", np.uint8)
    sequences, bounds = index[18:34].view(np.int64)
    tokens = np.fromfile(f"{prefix}.bin", {4: np.int32, 8: np.uint16}[index[17]])
    ends = np.concatenate([[0], np.cumsum(index[34 : 34 + 4 * sequences].view(np.int32))])
    starts = ends[index[34 + 12 * sequences :].view(np.int64)]
    assert len(starts) == bounds
    return np.split(tokens, starts[1:-1])


def preprocess(folder, texts, *flags, **options):
    """Runs dcp-preprocess on the texts, and returns the process and the dataset's prefix."""
    number = len(list(folder.glob("texts*.jsonl")))
    corpus = folder / f"texts{number}.jsonl"
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    prefix = folder / f"out{number}"
    done = run("dcp-preprocess", "--input", corpus, "--output-prefix", prefix, *flags, **options)
    return done, f"{prefix}_text_document"


def encode(folder, texts, *flags, **options):
    return [ids.tolist() for ids in read_documents(preprocess(folder, texts, *flags, **options)[1])]


def assert_same_ids(folder, texts, reference, *flags):
    """`reference` maps a list of texts to their lists of ids."""
    documents = read_documents(preprocess(folder, texts, *flags)[1])
    assert len(documents) == len(texts)
    for start in range(0, len(texts), 2000):
        batch = texts[start : start + 2000]
        wrong = [
            (text, ids.tolist(), expected)
            for text, ids, expected in zip(batch, documents[start:], reference(batch), strict=False)
            if ids.tolist() != expected
        ]
        if wrong:
            text, ids, expected = min(wrong, key=lambda case: len(case[0]))
            raise AssertionError(
                f"{len(wrong)} differ, such as {text[:200]!a}: {ids[:60]} != {expected[:60]}"
            )
