"""Trains a tiny language model on CPU ranks, and goes on from its checkpoint at any number of them.

dcp-preprocess --input samples/corpus.jsonl --append-eod
torchrun --standalone --nproc-per-node 2 samples/train.py corpus_text_document --stop-after 30
torchrun --standalone --nproc-per-node 1 samples/train.py corpus_text_document
"""

import argparse
import json
from pathlib import Path

import dcp_data
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

VOCAB_SIZE = 257  # The built-in byte tokenizer's.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint"))
    parser.add_argument("--train-iters", type=int, default=60)
    parser.add_argument("--stop-after", type=int, help="save and stop once this many steps are done")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    train(args)
    # Only once the model is gone: DistributedDataParallel can deadlock if it is the last to hold the group.
    dist.destroy_process_group()


def train(args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(VOCAB_SIZE, 64), nn.GELU(), nn.Linear(64, VOCAB_SIZE))
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    # The rank and the data-parallel size come from torch.distributed.
    loader = dcp_data.Loader(
        data_path=args.dataset,
        seq_length=64,
        global_batch_size=16,
        micro_batch_size=4,
        train_iters=args.train_iters,
    )

    weights, moments = get_state_dict(model, optimizer)
    if args.checkpoint.exists():
        checkpoint.load(
            {"model": weights, "optimizer": moments, "data": loader}, checkpoint_id=args.checkpoint
        )
        set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments)

    for step in loader:
        totals = torch.zeros(2, dtype=torch.float64)
        for batch in step:
            losses = nn.functional.cross_entropy(
                parallel(batch["tokens"]).mT, batch["labels"], reduction="none"
            )
            loss = (losses * batch["loss_mask"]).mean() / len(step)
            loss.backward()
            totals += torch.tensor(
                [loss.item() / dist.get_world_size(), batch["tokens"].square().sum()], dtype=torch.float64
            )
        optimizer.step()
        optimizer.zero_grad()

        dist.all_reduce(totals)
        if loader.rank == 0:
            print(
                json.dumps({"step": step.number, "loss": round(float(totals[0]), 5), "data": int(totals[1])})
            )
        if step.number + 1 == args.stop_after:
            break

    weights, moments = get_state_dict(model, optimizer)
    checkpoint.save({"model": weights, "optimizer": moments, "data": loader}, checkpoint_id=args.checkpoint)


if __name__ == "__main__":
    main()
