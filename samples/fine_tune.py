"""Fine-tunes a Hugging Face model with TRL on dcp's loader, and resumes from its last checkpoint.

MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
dcp-preprocess --input samples/chats.jsonl --sft --chat-template tokenizer --tokenizer-model $MODEL
torchrun --standalone --nproc-per-node 2 samples/fine_tune.py $MODEL chats_messages_document

For DPO, tokenize samples/pairs.jsonl with --preference in place of --sft, and add --preference here too.
"""

import argparse
import os

import torch
import trl
from dcp_data.huggingface import Data, DPOTrainer, SFTTrainer
from transformers.trainer_utils import get_last_checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("data_path", nargs="+", help="one or more datasets from dcp-preprocess")
    parser.add_argument("--preference", action="store_true", help="train with DPO on preference pairs")
    parser.add_argument("--packing", action="store_true", help="pack the conversations")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--max-length", type=int, default=256)
    parser.add_argument("--output-dir", default="fine-tuned")
    args = parser.parse_args()
    if args.preference and args.packing:
        parser.error("TRL's DPOTrainer does not pack")

    has_gpu = torch.cuda.is_available()
    settings = {
        "output_dir": args.output_dir,
        "num_train_epochs": args.epochs,
        "max_length": args.max_length,
        "per_device_train_batch_size": 1,
        "logging_steps": 1,
        "save_strategy": "epoch",
        "save_total_limit": 1,
        "pad_to_multiple_of": 8,
        "use_cpu": not has_gpu,
        "bf16": has_gpu,
    }
    data = Data(data_path=args.data_path)
    trainer: SFTTrainer | DPOTrainer
    if args.preference:
        trainer = DPOTrainer(args.model, args=trl.DPOConfig(**settings), train_dataset=data)
    else:
        trainer = SFTTrainer(
            args.model, args=trl.SFTConfig(**settings, packing=args.packing), train_dataset=data
        )
    checkpoint = get_last_checkpoint(args.output_dir) if os.path.isdir(args.output_dir) else None
    trainer.train(resume_from_checkpoint=checkpoint)


if __name__ == "__main__":
    main()
