"""Lets Megatron's pretrain() run without a GPU: whatever it puts on "cuda" stays on the CPU.

Megatron's data path, schedules, optimizer and checkpoints run unchanged.
"""

import contextlib
from collections import defaultdict
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode


def _is_gpu(device):
    return isinstance(device, int) or (isinstance(device, str | torch.device) and "cuda" in str(device))


class _StayOnCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if _is_gpu(keywords.get("device")):
            keywords["device"] = "cpu"
        keywords.pop("pin_memory", None)
        if function is torch.Tensor.to and len(arguments) > 1 and _is_gpu(arguments[1]):
            arguments = (arguments[0], "cpu", *arguments[2:])
        result = function(*arguments, **keywords)
        # The optimizer refuses parameters of any other type.
        if function is torch.Tensor.type and isinstance(result, str):
            return result.replace("torch.", "torch.cuda.")
        return result


def _head_and_tail_indices(cu_seqlens, total_tokens, cp_size, cp_rank):
    """What a context-parallel rank gets of a pack. TransformerEngine has a kernel for this."""
    sequences = torch.arange(total_tokens).split(cu_seqlens.diff().tolist())
    chunks = [sequence.tensor_split(2 * cp_size) for sequence in sequences]
    return torch.cat([part for parts in chunks for part in (parts[cp_rank], parts[-1 - cp_rank])])


def pretend_to_have_a_gpu():
    """Call it after Megatron's imports, which would otherwise look for GPU libraries."""
    from megatron.core.datasets import data_schedule
    from megatron.core.tensor_parallel import random
    from megatron.core.transformer import transformer_config

    def nothing(*_, **__):
        return 0

    def unchanged(tensor, *_, **__):
        return tensor

    def stand_in(*_, **__):
        return mock.MagicMock()

    idle = ["set_device", "current_device", "synchronize", "empty_cache", "manual_seed", "manual_seed_all"]
    idle += ["memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"]
    idle += ["device_memory_used", "set_rng_state", "is_current_stream_capturing"]
    mock.patch.multiple(
        torch.cuda,
        **dict.fromkeys(idle, nothing),
        **dict.fromkeys(["Stream", "Event", "current_stream", "default_stream"], stand_in),
        is_available=lambda: True,
        device_count=lambda: 1,
        stream=lambda _: contextlib.nullcontext(),
        get_rng_state=lambda *_, **__: torch.get_rng_state(),
        get_device_properties=lambda *_: mock.Mock(major=9, minor=0, total_memory=1 << 36),
        memory_stats=lambda *_: defaultdict(int),
    ).start()
    mock.patch.multiple(torch.Tensor, cuda=unchanged, pin_memory=unchanged).start()
    mock.patch.object(torch.accelerator, "is_available", lambda: False).start()
    mock.patch.multiple(
        random,
        _get_cuda_rng_state=lambda *_, **__: torch.get_rng_state(),
        _set_cuda_rng_state=nothing,
    ).start()
    # Packing asks for TransformerEngine.
    transformer_config.is_te_min_version = lambda *_, **__: True
    data_schedule.tex = SimpleNamespace(thd_get_partitioned_indices=_head_and_tail_indices)
    torch.compiler.set_stance("force_eager")
    _StayOnCpu().__enter__()
