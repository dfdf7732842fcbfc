"""Finding text.

`dcp-find` searches datasets that were made from the three corpora, with 2-byte ids (GPT-2) and with 4-byte
ids (Qwen3). A dataset is in the page cache, and is listed under several names until there are enough
`.bin` files to scan. The time is that of the whole command on one core, with its start and the block
checksums.

No other tool searches tokens. The comparison is GNU `grep -F`, which counts the lines that match in the same
documents as plain text. Its rate is given in the size of the `.bin` files too.
"""

import collections
import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Bench
from timing import Finished, run_process

CORPORA = ["prose", "code", "multilingual"]
TOKENIZERS = ["gpt2", "qwen3"]
TEXT_BYTES = 100_000_000
QUERIES = 10_000


@dataclass
class Texts:
    """A corpus, of which every tenth document is held out of the dataset."""

    corpus: Path
    plain: Path
    inside: list[str]
    held_out: list[str]


@dataclass
class Searched:
    prefixes: list[Path]
    bin_bytes: int  # Of each prefix.


def read_texts(bench: Bench, name: str) -> Texts:
    with bench.corpus(name).open("rb") as file:
        lines = file.readlines(TEXT_BYTES)
    kept = [line for number, line in enumerate(lines) if number % 10 != 0]
    inside, held_out = ([json.loads(line)["text"] for line in part] for part in (kept, lines[::10]))
    texts = Texts(bench.scratch / "corpus.jsonl", bench.scratch / "plain.txt", inside, held_out)
    texts.corpus.write_bytes(b"".join(kept))
    texts.plain.write_text("\n".join(inside), errors="replace")
    return texts


def make_datasets(bench: Bench, texts: Texts, tokenizer: str, scanned_bytes: float) -> Searched:
    folder = bench.emptied("data")
    flags = ["--tokenizer-model", bench.tokenizer(tokenizer), "--append-eod", "--output-prefix", folder / "d"]
    run_process(bench.program("dcp-preprocess"), "--input", texts.corpus, *flags)
    size = (folder / "d_text_document.bin").stat().st_size
    links = [folder / str(number) for number in range(math.ceil(scanned_bytes / size))]
    for link in links:
        link.symlink_to(".")
    return Searched([link / "d_text_document" for link in links], size)


def time_find(bench: Bench, searched: Searched, queries: list[str], flags: list[str]) -> Finished:
    path = bench.scratch / "queries.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in queries))
    command = [bench.program("dcp-find"), *searched.prefixes, "--queries", path, "--json", "--workers", 1]
    return bench.best_of_peer(lambda: run_process(*command, *flags))


def time_grep(bench: Bench, texts: Texts, queries: list[str]) -> float:
    path = bench.scratch / "queries.txt"
    path.write_text("".join(text.replace("\n", " ") + "\n" for text in queries), errors="replace")
    # Its status is 1 if no line matches.
    script = 'LC_ALL=C grep -acFf "$0" "$1"; [ $? -le 1 ]'
    return run_process("sh", "-c", script, path, texts.plain).seconds


def hit_count(done: Finished) -> int:
    return sum(json.loads(line).get("hits", 1) for line in done.output.split("\n")[:-1])


def passages(texts: list[str], count: int, choose: random.Random) -> list[str]:
    """Each has 100 to 400 characters, and starts at a word."""
    chosen: list[str] = []
    while len(chosen) < count:
        for text in choose.choices(texts, [len(text) for text in texts], k=count):
            start = text.find(" ", choose.randrange(len(text))) + 1
            passage = text[start : start + choose.randint(100, 400)].strip()
            chosen += [passage] if len(passage) >= 100 else []
    return chosen[:count]


def words_by_frequency(texts: Texts) -> list[str]:
    counts = collections.Counter(word for text in texts.held_out for word in text.split() if word.isalpha())
    return [word for word, _ in counts.most_common()]


Cases = dict[str, tuple[list[str], list[str]]]


def single_cases(texts: Texts) -> Cases:
    common = words_by_frequency(texts)
    return {
        "a passage": (passages(texts.inside, 1, random.Random(0)), []),
        "common words": ([" ".join(common[:4])], []),
        "three letters": (["ugh"], ["--count"]),
        "the commonest word": ([common[0]], ["--count"]),
    }


def many_cases(texts: Texts) -> Cases:
    choose, words = random.Random(0), words_by_frequency(texts)
    benchmark = passages(texts.inside, QUERIES // 100, choose) + passages(texts.held_out, QUERIES, choose)
    common = [" ".join(choose.choices(words[:100], k=choose.randint(3, 6))) for _ in range(QUERIES)]
    short = [" ".join(choose.choices(words[:2000], k=2)) for _ in range(QUERIES)]
    return {
        "passages": (benchmark[:QUERIES], ["--count"]),
        "runs of 13 words": (benchmark[:QUERIES], ["--count", "--words", "13"]),
        "common words": (common, ["--count"]),
        "two words": (short, ["--count"]),
    }


def compare(bench: Bench, cases_of: Callable[[Texts], Cases], least: float) -> None:
    rows = []
    slowest: dict[str, float] = {}
    for corpus in CORPORA:
        texts = read_texts(bench, corpus)
        cases = cases_of(texts)
        grep_seconds: dict[str, float] = {}
        for tokenizer in TOKENIZERS:
            names = [name for name in cases if bench.wants(f"{corpus} {tokenizer} {name}")]
            if not names:
                continue
            searched = make_datasets(bench, texts, tokenizer, 2e6 * least)  # Two seconds at the target.
            for name in names:
                queries, flags = cases[name]
                done = time_find(bench, searched, queries, flags)
                rate = searched.bin_bytes * len(searched.prefixes) / done.seconds / 1e6
                slowest[name] = min(slowest.get(name, math.inf), rate)
                if "--words" not in flags and name not in grep_seconds:
                    grep_seconds[name] = time_grep(bench, texts, queries)
                grep = f"{searched.bin_bytes / grep_seconds[name] / 1e6:,.0f}" if name in grep_seconds else ""
                rows.append(
                    [
                        corpus,
                        tokenizer,
                        name,
                        f"{hit_count(done):,}",
                        f"{rate:,.0f}",
                        grep,
                        f"{done.peak_mb:.0f}",
                    ]
                )
    bench.table(["Corpus", "Tokenizer", "Query", "Hits", "dcp (MB/s)", "grep (MB/s)", "dcp (peak MB)"], rows)
    for name, rate in slowest.items():
        bench.target(f"The lowest rate on one core: {name}", rate, " MB/s", least=least)


def one_query(bench: Bench) -> None:
    """One query.

    The query is a passage of the corpus, or its four commonest words in a row, and each hit is printed. The
    two short queries have so many hits that they are only counted.
    """
    compare(bench, single_cases, 1000)


def many_queries(bench: Bench) -> None:
    """10,000 queries.

    The hits of each query are counted. Passages have 100 to 400 characters. One in a hundred is from the
    dataset, and the others are from documents of the same corpus that were held out. The other queries are
    three to six of the corpus's 100 commonest words, or two of its 2,000 commonest words.
    """
    compare(bench, many_cases, 200)


PARTS = [one_query, many_queries]
