"""One rank's part of a pack that is already in torch tensors, on the host or a GPU.

See docs/guides/gpu.md.
"""

import math
from collections.abc import Sequence
from typing import Any

from dcp_data import _core
from dcp_data._core import UsageError
from dcp_data._device import current_stream


def thd_partitioned_indices(cu_seqlens: Any, total_tokens: int, cp_size: int, cp_rank: int) -> Any:
    """TransformerEngine's thd_get_partitioned_indices: int32, on the device of the padded offsets."""
    offsets = _checked(cu_seqlens, total_tokens, cp_size)
    indices = offsets.new_empty(total_tokens // cp_size)
    split = _core.ThdSplit(offsets.data_ptr(), len(offsets), total_tokens, cp_size, cp_rank)
    split.indices(indices.data_ptr(), *_place_of(offsets))
    return indices


def thd_partition(
    tensors: Sequence[Any], cu_seqlens: Any, cp_size: int, cp_rank: int, dim: int = 0
) -> list[Any]:
    """What index_select(dim, those indices) gives of each tensor, in one kernel."""
    if hasattr(tensors, "data_ptr") or not tensors:
        raise UsageError("thd_partition takes a list of one or more tensors")
    total_tokens = tensors[0].shape[dim]
    offsets = _checked(cu_seqlens, total_tokens, cp_size)
    for tensor in tensors:
        if tensor.shape[dim] != total_tokens or tensor.device != offsets.device:
            raise UsageError(
                f"every tensor needs {total_tokens} tokens along dim {dim}, on {offsets.device} as "
                f"cu_seqlens is; one is {list(tensor.shape)} on {tensor.device}"
            )
    if any(tensor.requires_grad for tensor in tensors):
        indices = thd_partitioned_indices(offsets, total_tokens, cp_size, cp_rank)
        return [tensor.index_select(dim, indices) for tensor in tensors]

    wholes = [tensor.resolve_conj().resolve_neg().contiguous() for tensor in tensors]
    parts, layouts = [], []
    for whole in wholes:
        axis = dim % whole.ndim
        outer, inner = whole.shape[:axis], whole.shape[axis + 1 :]
        parts.append(whole.new_empty(*outer, total_tokens // cp_size, *inner))
        token_bytes = math.prod(inner) * whole.element_size()
        layouts.append((whole.data_ptr(), parts[-1].data_ptr(), token_bytes, math.prod(outer)))
    split = _core.ThdSplit(offsets.data_ptr(), len(offsets), total_tokens, cp_size, cp_rank)
    split.partition(layouts, *_place_of(offsets))
    return parts


def _checked(cu_seqlens: Any, total_tokens: int, cp_size: int) -> Any:
    import torch

    if not isinstance(cu_seqlens, torch.Tensor) or cu_seqlens.dtype != torch.int32 or cu_seqlens.ndim != 1:
        raise UsageError("cu_seqlens must be an int32 tensor with one dimension")
    if cu_seqlens.device.type not in ("cpu", "cuda"):
        raise UsageError(f"the tensors must be on cpu or cuda, not on {cu_seqlens.device}")
    if cp_size < 1 or not 0 <= total_tokens < 2**31:
        raise UsageError(f"{total_tokens} tokens cannot be split over cp_size {cp_size}")
    return cu_seqlens.contiguous()


def _place_of(tensor: Any) -> tuple[int | None, int]:
    ordinal = tensor.device.index if tensor.is_cuda else None
    return ordinal, current_stream(ordinal)()
