"""Fine-tuning with TRL.

dcp's `SFTTrainer` is timed beside TRL's own, which prepares the data with one process for each core.
"""

import itertools
import json
import os
from pathlib import Path

from chat_job import write_chats
from harness import Bench, CannotRun
from timing import run_process


def first_step(bench: Bench) -> None:
    """From JSONL to the first training step.

    Both sides render Qwen3's chat template, tokenize, pack into 4,096 slots, and give the model its first
    batch. The time starts when the libraries are imported and the model is loaded. The conversations are cut
    from prose and code. dcp also makes a loss mask. It gives the model one slot less for each conversation,
    because a last token is only a label.
    """
    python = os.environ.get("DCP_HUGGINGFACE_PYTHON")
    if not python:
        raise CannotRun("needs `DCP_HUGGINGFACE_PYTHON` to name a Python that has TRL")
    count = 5_000 if bench.only == "small" else 100_000  # TRL takes minutes for the whole job.
    chats = write_conversations(bench, count)

    def run(side: str) -> dict[str, float]:
        settings = [f"PYTHONPATH={bench.build / 'python'}", "HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1"]
        job = [Path(__file__).parents[1] / "huggingface_job.py", side, chats, bench.tokenizer("qwen3")]
        output = run_process("env", *settings, python, *job, bench.emptied("run")).output
        result: dict[str, float] = json.loads(output.splitlines()[-1])
        return result

    theirs, ours = run("trl"), run("dcp")
    rows = [
        [name, f"{result['seconds']:.2f}", f"{result['packs']:,}", f"{result['empty_slots']:,}"]
        for name, result in (("TRL", theirs), ("dcp", ours))
    ]
    bench.text(f"The file has {count:,} conversations in {chats.stat().st_size / 1e6:.0f} MB.")
    bench.table(["Trainer", "Time (s)", "Packs", "Empty slots"], rows)
    bench.target("Speed-up to the first step", theirs["seconds"] / ours["seconds"], "x", least=20)
    bench.target("Packs, relative to TRL's", ours["packs"] / theirs["packs"], most=1)


def write_conversations(bench: Bench, count: int) -> Path:
    with open(bench.corpus("prose")) as prose, open(bench.corpus("code")) as code:
        texts = (json.loads(line)["text"] for lines in zip(prose, code, strict=False) for line in lines)
        pieces = (text[at : at + 1500] for text in texts for at in range(0, len(text), 1500))
        plenty = write_chats(bench.scratch / "plenty.jsonl", pieces, count * 1800)
    with open(plenty, "rb") as lines, open(path := bench.scratch / "chats.jsonl", "wb") as out:
        out.writelines(itertools.islice(lines, count))
    plenty.unlink()
    if path.read_bytes().count(b"\n") < count:
        raise CannotRun(f"needs corpora that give {count:,} conversations")
    return path


PARTS = [first_step]
