"""Times packed micro-batches through the layers of the model that the cost model's defaults describe."""

import random
import statistics
from collections.abc import Iterator

import torch
from torch import nn

HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, FFN = 4096, 32, 8, 128, 14336
LAYERS = 2  # Every term of the cost model is proportional to the number of layers, so a few will do.


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.ffn_norm = nn.RMSNorm(HIDDEN), nn.RMSNorm(HIDDEN)
        self.qkv = nn.Linear(HIDDEN, (HEADS + 2 * KV_HEADS) * HEAD_SIZE, bias=False)
        self.projection = nn.Linear(HEADS * HEAD_SIZE, HIDDEN, bias=False)
        self.gate_and_up = nn.Linear(HIDDEN, 2 * FFN, bias=False)
        self.down = nn.Linear(FFN, HIDDEN, bias=False)

    def forward(self, states: torch.Tensor, offsets: torch.Tensor, longest: int) -> torch.Tensor:
        heads = self.qkv(self.attention_norm(states)).unflatten(1, (-1, HEAD_SIZE))
        query, key, value = heads.split([HEADS, KV_HEADS, KV_HEADS], dim=1)
        # This is torch's FlashAttention-2 for packs. Its public wrapper differs between releases.
        attended, *_ = torch.ops.aten._flash_attention_forward(
            query, key, value, offsets, offsets, longest, longest, 0.0, True, False
        )
        states = states + self.projection(attended.flatten(1))
        gate, up = self.gate_and_up(self.ffn_norm(states)).chunk(2, dim=1)
        states = states + self.down(nn.functional.silu(gate) * up)
        return states


def random_packs(count: int, seed: int) -> Iterator[list[int]]:
    """Packs of 2,048 to 65,536 tokens, which range from many short samples to one long one."""
    generator = random.Random(seed)
    for _ in range(count):
        room, median = round(2 ** generator.uniform(11, 16)), 2 ** generator.uniform(8, 15)
        lengths = []
        while room > 0:
            lengths.append(min(room, 1 + round(median * generator.lognormvariate(0, 1.2))))
            room -= lengths[-1]
        yield lengths


def timed_packs(count: int, seed: int = 0) -> Iterator[tuple[list[int], float]]:
    """Each pack's lengths, and the median seconds of three forward and backward passes."""
    with torch.device("cuda"):
        layers = nn.ModuleList(Layer() for _ in range(LAYERS)).bfloat16()
    for lengths in random_packs(count, seed):
        offsets = torch.tensor([0, *lengths], device="cuda").cumsum(0, dtype=torch.int32)
        inputs = torch.randn(sum(lengths), HIDDEN, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        gradient = torch.randn_like(inputs)
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
        for mark in marks:  # The pass before the first mark warms up.
            states = inputs
            for layer in layers:
                states = layer(states, offsets, max(lengths))
            torch.autograd.backward(states, gradient)
            mark.record()
        torch.cuda.synchronize()
        yield lengths, statistics.median(map(torch.cuda.Event.elapsed_time, marks, marks[1:])) / 1000
