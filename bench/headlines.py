"""The ten figures that open docs/benchmarks.md. Each one is a target that a benchmark records."""

from typing import NamedTuple


class Headline(NamedTuple):
    part: str  # As SUITE:PART.
    target: str  # The name that the part gives to `Bench.target`.
    job: str
    result: str  # The measured value replaces the braces.


HEADLINES = [
    Headline(
        "tokenizer:beside_gigatoken",
        "Speed-up, geometric mean over gpt2, qwen3, mistral-7b",
        "Tokenizing three corpora with three tokenizers",
        "{} as fast as gigatoken",
    ),
    Headline(
        "tokenizer:beside_tokenizers",
        "Speed-up, geometric mean",
        "Tokenizing three corpora with three tokenizers",
        "{} as fast as `tokenizers` 1.0",
    ),
    Headline(
        "tokenizer:beside_gigatoken",
        "Peak memory, within 256 MB plus 128 MB for each worker",
        "Memory to tokenize up to 1.3 GB of text",
        "{} at most",
    ),
    Headline(
        "chat:formats",
        "Speed-up: chatml, 16 MB",
        "Tokenizing 16 MB of conversations as ChatML",
        "{} as fast as `apply_chat_template`",
    ),
    Headline(
        "cache:whole_cache",
        "Speed-up",
        "Building the index cache of 2,419 datasets",
        "{} as fast as megatron-core",
    ),
    Headline(
        "cache:one_dataset",
        "Speed-up",
        "Building the index cache of 50 million documents",
        "{} as fast as megatron-core",
    ),
    Headline(
        "cache:warm_start",
        "Time to the first batch on rank 0",
        "Starting a job with 5,000 datasets",
        "{} to the first batch",
    ),
    Headline(
        "loader:gpt_samples",
        "Speed-up in Python: length 4096, batch 8",
        "Loading batches in Python, with every read checked",
        "{} as fast as megatron-core",
    ),
    Headline(
        "loader:cold_cache",
        "Speed-up in Python with a cold page cache",
        "Loading batches with an empty page cache",
        "{} as fast as megatron-core",
    ),
    Headline(
        "planner:efficiency",
        "Efficiency on web-64, 20 other seeds",
        "Dynamic context parallelism on 64 ranks",
        "{} estimated efficiency, out of 1",
    ),
]
