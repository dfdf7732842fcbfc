"""A tiny causal model, and datasets of random conversations whose samples the tests know."""

import random

import numpy as np
import tokenizers
import torch
import transformers
from dcp_data import DatasetWriter

VOCAB_SIZE = 64
SEQ_LENGTH = 24


def tiny_model(attention="sdpa"):
    """Its weights are always the same, and large enough for the loss to show what a token attends to."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCAB_SIZE,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,
    )
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def tiny_tokenizer():
    model = tokenizers.models.WordLevel({str(number): number for number in range(VOCAB_SIZE)}, unk_token="0")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(model), pad_token="0", bos_token="1", eos_token="2"
    )


def write_samples(prefix, documents, with_mask=True):
    """A document is a list of samples, and a sample is its ids and transformers' labels."""
    with DatasetWriter(prefix, dtype=np.int32) as writer:
        for samples in documents:
            writer.add_document(sum((ids for ids, _ in samples), []), [len(ids) for ids, _ in samples])
    if with_mask:
        with DatasetWriter(f"{prefix}_loss_mask", dtype=np.uint8) as writer:
            for samples in documents:
                flags = [int(label != -100) for _, labels in samples for label in labels]
                writer.add_document(flags, [len(ids) for ids, _ in samples])


def write_chats(prefix, count, answers=1):
    """Returns the samples. With two answers to each prompt, they are preference pairs."""
    rng = random.Random(count)

    def words():
        return [rng.randrange(3, VOCAB_SIZE) for _ in range(rng.randint(2, SEQ_LENGTH // 2))]

    documents = []
    for _ in range(count):
        prompt, completions = words(), [words() for _ in range(answers)]
        documents.append([(prompt + answer, [-100] * len(prompt) + answer) for answer in completions])
    write_samples(prefix, documents)
    return [sample for samples in documents for sample in samples]


def summed_loss(model, sample):
    ids, labels = map(torch.tensor, sample)
    return torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :-1], labels[1:], reduction="sum")


def loss_of(model, samples):
    """The mean over all tokens that carry loss, with each sample run alone."""
    tokens = sum(label != -100 for _, labels in samples for label in labels[1:])
    return sum(summed_loss(model, sample) for sample in samples).item() / tokens
