"""huggingface_job.py dcp|trl CHATS TOKENIZER FOLDER: times the way from JSONL to the first training step.

It runs in the environment that has TRL, and prints JSON.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import datasets
import dcp_data
import transformers
import trl
from dcp_data.huggingface import Data, SFTTrainer

MAX_LENGTH = 4096


class FirstStep(Exception):
    """Ends the run when the model is given its first batch."""


def stop(model: Any, _: Any) -> None:
    if model.training:  # Before that, dcp tries whether the model keeps packed samples apart.
        raise FirstStep


def main() -> None:
    side, chats, tokenizer_path, folder = sys.argv[1:]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_path)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
    model.register_forward_pre_hook(stop)
    cores = len(os.sched_getaffinity(0))
    args = trl.SFTConfig(
        folder, packing=True, max_length=MAX_LENGTH, dataset_num_proc=cores, use_cpu=True, bf16=False
    )
    settings = {"model": model, "args": args, "processing_class": tokenizer}

    trainer: Any
    start = time.perf_counter()
    if side == "dcp":
        prefix = Path(folder, "chats")
        dcp_data.preprocess(
            chats, sft=True, chat_template="tokenizer", tokenizer_model=tokenizer_path, output_prefix=prefix
        )
        trainer = SFTTrainer(**settings, train_dataset=Data(data_path=f"{prefix}_messages_document"))
    else:
        dataset = datasets.load_dataset("json", data_files=chats, split="train", cache_dir=folder)
        trainer = trl.SFTTrainer(**settings, train_dataset=dataset)
    try:
        trainer.train()
    except FirstStep:
        seconds = time.perf_counter() - start

    if side == "dcp":
        packs = len(trainer.get_train_dataloader().dataset)
        rows = {"seq_length": MAX_LENGTH - 1, "overflow": "truncate", "pad_to_multiple_of": 1}
        job: Any = {"data_path": f"{prefix}_messages_document", "split": "1", "sft": True, **rows}
        steps = dcp_data.Loader(**job, epochs=1, global_batch_size=1000, micro_batch_size=10)
        filled = sum(step.totals.length_sum for step in steps if step.totals)
    else:
        packs = len(trainer.train_dataset)
        filled = sum(map(sum, trainer.train_dataset["seq_lengths"]))
    print(json.dumps({"seconds": seconds, "packs": packs, "empty_slots": packs * MAX_LENGTH - filled}))


if __name__ == "__main__":
    main()
