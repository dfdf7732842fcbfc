"""Megatron's get_batch for packs. See docs/guides/megatron-packing.md."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from megatron.core.packed_seq_params import PackedSeqParams

from dcp_data._core import Error, UsageError
from dcp_data._megatron import release
from dcp_data._megatron.groups import Groups, host_group
from dcp_data._megatron.packing_config import has_contiguous_layout, setting
from dcp_data._request import Batch
from dcp_data._thd import thd_partition

__all__ = ["get_batch_on_this_rank_for_sequence_packing"]

# The widest first, so that each stays aligned in one buffer.
_DTYPES = {
    "tokens": torch.int64,
    "position_ids": torch.int64,
    "labels": torch.int64,
    "loss_mask": torch.float32,
    "cu_seqlens": torch.int32,
    "cu_seqlens_padded": torch.int32,
    "padding_mask": torch.bool,
}
_OFFSETS = ("cu_seqlens", "cu_seqlens_padded")


class _Shape(NamedTuple):
    """What the host knows of a pack. All are integers, so that they can be broadcast."""

    cp_size: int = 0
    cp_rank: int = 0
    max_seqlen: int = 0
    total_tokens: int = 0
    has_gaps: int = False  # The real and the padded offsets differ.
    is_whole: int = False  # The tensors are not yet cut for context parallelism.
    for_graphs: int = False


def _get_batch(
    data_iterator: Any,
    vpp_size: int | None = None,
    mtp_on_this_rank: bool = False,
    vp_stage: int | None = None,
    dynamic_cp: bool = False,
    pg_collection: Any = None,
    config: Any = None,
    return_context_parallel_batch: bool = False,
    dynamic_cp_group_func: Callable[..., Any] | None = None,
    dynamic_tp_cp_group_func: Callable[..., Any] | None = None,
    tp_cp_group: Any = None,
    *,
    with_padding_mask: bool = False,
) -> Any:
    """(tokens, labels, loss_mask, None, position_ids, packed_seq_params, padding_mask).

    With `return_context_parallel_batch`, the result is a ContextParallelBatch.
    `data_iterator` is from wrap_data_iterator. The first tensor-parallel rank reads, and broadcasts once.
    Where the installed Megatron has no packing of its own, padding_mask comes only `with_padding_mask`.
    """
    traits = release.installed()
    groups = Groups(pg_collection)
    if dynamic_cp and dynamic_cp_group_func is None:
        groups.check_has_dynamic_groups()
    if return_context_parallel_batch and not traits.has_packing:
        raise UsageError(f"{release.name()} has no ContextParallelBatch")
    has_tp_cp_groups = dynamic_cp and traits.has_dynamic_context_parallel and groups.tp.size() > 1
    if config is None and (return_context_parallel_batch or has_tp_cp_groups):
        raise UsageError("this batch depends on the model's settings, so give config")

    with_padding_mask |= traits.has_packing
    is_first = groups.pp.rank() == 0 and not vp_stage
    is_last = groups.pp.rank() == groups.pp.size() - 1 and vp_stage in (None, (vpp_size or 1) - 1)
    keys = [
        *(["tokens", "position_ids"] if is_first or mtp_on_this_rank else []),
        *(["labels", "loss_mask"] if is_last or mtp_on_this_rank else []),
        *_OFFSETS,
        *(["padding_mask"] if with_padding_mask else []),
    ]
    batch, shape = (
        _read(data_iterator, keys) if groups.tp.size() == 1 else _broadcast(data_iterator, keys, groups)
    )

    if not dynamic_cp and shape.cp_size != groups.cp.size():
        raise UsageError(
            f"this pack is split over {shape.cp_size} ranks, not {groups.cp.size()}: give dynamic_cp=True"
        )
    # The fields of PackedSeqParams that name this micro-batch's groups.
    dynamic: dict[str, Any] = {}
    if dynamic_cp:
        cp_group = (dynamic_cp_group_func or groups.dynamic_cp)(group_size=shape.cp_size)
        dynamic = {"local_cp_size": shape.cp_size, "cp_group": cp_group}
    if has_tp_cp_groups and setting(config, "sequence_parallel"):
        dynamic["tp_cp_group"] = (dynamic_tp_cp_group_func or groups.dynamic_tp_cp)(group_size=shape.cp_size)

    if return_context_parallel_batch:
        return _context_parallel_batch(batch, shape, dynamic, groups, config, tp_cp_group)
    batch = _zigzag_part(batch, shape)
    if traits.packs_have_real_lengths:
        params = _params(
            batch,
            shape,
            True,
            total_tokens=shape.total_tokens,
            pad_between_seqs=bool(shape.has_gaps),
            **dynamic,
        )
    else:
        # Older releases give the padded offsets in all four places, to avoid a fault in TransformerEngine.
        params = _params(
            batch, shape, shape.for_graphs, pad_between_seqs=bool(shape.for_graphs) or None, **dynamic
        )
    tokens, labels, loss_mask, position_ids = map(
        batch.get, ("tokens", "labels", "loss_mask", "position_ids")
    )
    fields = (tokens, labels, loss_mask, None, position_ids, params)
    return (*fields, batch["padding_mask"]) if with_padding_mask else fields


def _get_static_batch(
    data_iterator: Any,
    vpp_size: int | None = None,
    mtp_on_this_rank: bool = False,
    vp_stage: int | None = None,
    pg_collection: Any = None,
    config: Any = None,
    return_context_parallel_batch: bool = False,
    *,
    dynamic_cp: bool = False,
    with_padding_mask: bool = False,
) -> Any:
    """The same, with the parameters of a Megatron that packs but has no dynamic context parallelism."""
    return _get_batch(
        data_iterator,
        vpp_size,
        mtp_on_this_rank,
        vp_stage,
        dynamic_cp,
        pg_collection,
        config,
        return_context_parallel_batch,
        with_padding_mask=with_padding_mask,
    )


get_batch_on_this_rank_for_sequence_packing: Callable[..., Any] = (
    _get_static_batch
    if release.installed().has_packing and not release.installed().has_dynamic_context_parallel
    else _get_batch
)


def _params(batch: Batch, shape: _Shape, real_offsets: int, **fields: Any) -> Any:
    offsets = batch["cu_seqlens" if real_offsets else "cu_seqlens_padded"]
    return PackedSeqParams(
        qkv_format="thd",
        cu_seqlens_q=offsets,
        cu_seqlens_kv=offsets,
        cu_seqlens_q_padded=batch["cu_seqlens_padded"],
        cu_seqlens_kv_padded=batch["cu_seqlens_padded"],
        max_seqlen_q=shape.max_seqlen,
        max_seqlen_kv=shape.max_seqlen,
        **fields,
    )


def _zigzag_part(batch: Batch, shape: _Shape) -> Batch:
    keys = [key for key in batch if key not in _OFFSETS]
    if shape.cp_size == 1 or not shape.is_whole or not keys:
        return batch
    tensors = [batch[key] for key in keys]
    parts = thd_partition(tensors, batch["cu_seqlens_padded"], shape.cp_size, shape.cp_rank, dim=1)
    return batch | dict(zip(keys, parts, strict=True))


def _context_parallel_batch(
    batch: Batch, shape: _Shape, dynamic: dict[str, Any], groups: Groups, config: Any, tp_cp_group: Any
) -> Any:
    """The pack in each layout that the model uses, as Megatron's HybridModel takes it."""
    from megatron.core.context_parallel import ContextParallelBatch

    def number(value: int) -> Any:
        return batch["cu_seqlens"].new_full((), value)

    def view_of(tensors: Batch) -> Batch:
        view = dict.fromkeys(_DTYPES) | tensors | {key: tensors[key][None] for key in _OFFSETS}
        view["max_seqlen"] = number(shape.max_seqlen)
        if release.installed().has_dynamic_context_parallel:
            view["local_cp_size"] = number(shape.cp_size)[None] if dynamic else None
            view["dynamic_cp_group"] = dynamic.get("cp_group")
        return view

    if not has_contiguous_layout(config):
        real_offsets = shape.for_graphs or (bool(dynamic) and shape.cp_size > 1)
        has_gaps = bool(shape.for_graphs or shape.has_gaps) if real_offsets else None
        params = _params(
            batch, shape, real_offsets, total_tokens=shape.total_tokens, pad_between_seqs=has_gaps, **dynamic
        )
        return ContextParallelBatch.from_single_layout("zigzag", view_of(_zigzag_part(batch, shape)), params)

    if not shape.is_whole:
        raise UsageError("this config has a contiguous layout, so give wrap_data_iterator the same config")
    is_sequence_parallel = bool(setting(config, "sequence_parallel"))
    boundary, attention = setting(config, "linear_cp_layout"), setting(config, "attention_cp_layout")
    if dynamic:
        tp_cp_group = dynamic.get("tp_cp_group")
    elif tp_cp_group is None and is_sequence_parallel and groups.tp.size() > 1 and boundary != attention:
        tp_cp_group = groups.tp_cp()
    views = release.split_by_layout(
        view_of(batch),
        bool(dynamic),
        boundary_layout=boundary,
        additional_layouts={attention} - {boundary},
        cp_group=dynamic.get("cp_group", groups.cp),
        sequence_parallel=is_sequence_parallel,
        tp_group=groups.tp,
        tp_cp_group=tp_cp_group,
    )
    if shape.for_graphs:
        # A CUDA graph is captured with the real offsets, and with one bound on the length for every pack.
        for layout, params in views.packed_seq_params_by_layout.items():
            params.cu_seqlens_q = params.cu_seqlens_kv = batch["cu_seqlens"]
            params.max_seqlen_q = params.max_seqlen_kv = shape.max_seqlen
            params.pad_between_seqs = True
            views.get_batch(layout)["max_seqlen"] = number(shape.max_seqlen)
    return views


def _read(data_iterator: Any, keys: list[str]) -> tuple[Batch, _Shape]:
    pack = None if data_iterator is None else next(data_iterator, None)
    if not isinstance(pack, dict) or "offsets" not in pack:
        raise UsageError(
            "there is no pack: pass the iterator that dcp's wrap_data_iterator gave for this step"
        )
    if "padding_mask" in keys and "padding_mask" not in pack:
        pack = pack | {"padding_mask": _padding_mask(pack)}
    if missing := [key for key in keys if key not in pack]:
        raise UsageError(
            f"this pipeline stage needs {missing[0]}, so give wrap_data_iterator a data iterator on it"
        )
    batch = {key: pack[key] for key in keys}
    if "position_ids" in batch and release.installed().has_packing:
        # A Loader's positions count on through the padding, and Megatron's are 0 there.
        batch["position_ids"] = batch["position_ids"].masked_fill(pack["padding_mask"], 0)
    real, padded = pack["offsets"]
    return batch, _Shape(
        cp_size=pack["local_cp_size"],
        cp_rank=pack["local_cp_rank"],
        max_seqlen=pack["max_seqlen"],
        total_tokens=padded[-1],
        has_gaps=real != padded,
        is_whole=pack["is_whole"],
        for_graphs=pack["for_graphs"],
    )


def _padding_mask(pack: Batch) -> Any:
    real, padded = np.array(pack["offsets"], np.int32)
    lengths = np.diff(real)
    runs = np.stack([lengths, np.diff(padded) - lengths], axis=1).ravel()
    mask = torch.from_numpy(np.repeat(np.tile([False, True], len(lengths)), runs))
    mask[len(mask) - pack["dummy_tokens"] :] = True
    if not pack["is_whole"]:
        (mask,) = thd_partition(
            [mask], torch.from_numpy(padded), pack["local_cp_size"], pack["local_cp_rank"]
        )
    return mask[None].to(pack["cu_seqlens_padded"].device, non_blocking=True)


def _broadcast(data_iterator: Any, keys: list[str], groups: Groups) -> tuple[Batch, _Shape]:
    """The sizes go ahead on the host, so that no rank has to read them back from its GPU."""
    on_host, source = host_group(groups.tp), dist.get_global_rank(groups.tp, 0)
    nothing = [0] * (len(keys) + len(_Shape._fields))
    if on_host.rank == 0:
        try:
            batch, shape = _read(data_iterator, keys)
        except Exception:
            on_host.broadcast(nothing)
            raise
        on_host.broadcast([*(batch[key].numel() for key in keys), *shape])
        dist.broadcast(torch.cat([batch[key].view(-1).view(torch.uint8) for key in keys]), source, groups.tp)
        return batch, shape

    numbers = on_host.broadcast(nothing)
    counts, shape = numbers[: len(keys)], _Shape(*numbers[len(keys) :])
    if shape.cp_size == 0:
        raise Error(f"rank {source} failed to read a pack, and its error says why")
    sizes = [count * _DTYPES[key].itemsize for key, count in zip(keys, counts, strict=True)]
    buffer = torch.empty(sum(sizes), dtype=torch.uint8, device=groups.device)
    dist.broadcast(buffer, source, groups.tp)
    # With .data, a write to one field does not look to autograd like a write to the others.
    fields = {key: part.view(_DTYPES[key]).data for key, part in zip(keys, buffer.split(sizes), strict=True)}
    return {key: field if key in _OFFSETS else field[None] for key, field in fields.items()}, shape
