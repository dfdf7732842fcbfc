"""Turns dcp's batches into the keywords of a causal language model in transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import pad

from dcp_data._core import UsageError
from dcp_data._request import Batch

IGNORED = -100  # transformers computes no loss for this label.

Inputs = dict[str, Any]


def model_inputs(batch: Batch, *, pad_to_multiple_of: int = 1, shift_labels: bool = False) -> Inputs:
    """The keywords for `model(**inputs)`, for a micro-batch of padded rows or for a pack.

    transformers shifts the labels itself, so each sample gets its last token back as an input, and grows by
    one slot. With `shift_labels=True` the batch keeps its shape, and the labels go under that keyword. Use
    that only with a model that reads it, since any other would lose the last label of each sample.
    """
    if pad_to_multiple_of < 1:
        raise UsageError("pad_to_multiple_of must be at least 1")
    if "cu_seqlens" in batch:
        return pack_inputs([batch], pad_to_multiple_of, shift_labels)
    return _row_inputs(batch, pad_to_multiple_of, shift_labels)


def pack_inputs(batches: Sequence[Batch], multiple: int, shift_labels: bool, as_rows: bool = False) -> Inputs:
    """Joins packs into one row, or with `as_rows` gives each pack a row."""
    packs = [_unshifted_pack(batch, shift_labels) for batch in batches]
    longest = max(batch["max_seqlen"] for batch in batches) + (0 if shift_labels else 1)
    rows = packs if as_rows else [{key: torch.cat([pack[key] for pack in packs]) for key in packs[0]}]
    width = _rounded_up(max(len(row["input_ids"]) for row in rows), multiple)
    for row in rows:
        # The padding is a sequence of its own, so that no sample sees it and attention writes every slot.
        if padding := width - len(row["input_ids"]):
            longest = max(longest, padding)
            row["lengths"] = pad(row["lengths"], (0, 1), value=padding)
            positions = torch.arange(padding, device=row["lengths"].device)
            row["position_ids"] = torch.cat([row["position_ids"], positions])
    lengths = torch.cat([row.pop("lengths") for row in rows])
    inputs: Inputs = {key: torch.stack([_padded(key, row[key], width) for row in rows]) for key in rows[0]}
    offsets = pad(lengths.cumsum(0), (1, 0)).int()
    sequences = torch.repeat_interleave(lengths, output_size=len(rows) * width)
    return inputs | {
        # Eager attention and SDPA find the samples where the positions restart, but only if there is neither
        # an attention mask nor a cache. FlashAttention reads the offsets, and recurrent layers seq_idx.
        "use_cache": False,
        "cu_seq_lens_q": offsets,
        "cu_seq_lens_k": offsets,
        "max_length_q": longest,
        "max_length_k": longest,
        "seq_idx": sequences.view(len(rows), width).int(),
    }


def _row_inputs(batch: Batch, multiple: int, shift_labels: bool) -> Inputs:
    tokens, labels, targets, positions, is_real = _fields(batch)
    inputs = {"input_ids": tokens, "labels": pad(targets, (1, 0), value=IGNORED)}
    # Every row keeps its first slot, because attention over a row that is all padding gives NaN.
    mask = pad(is_real, (1, 0), value=True)
    if shift_labels:
        mask = torch.cat([mask[:, :1], is_real[:, 1:]], dim=1)
        inputs |= {"labels": inputs["labels"][:, :-1], "shift_labels": targets}
    else:
        inputs["input_ids"] = torch.where(pad(is_real, (0, 1)), pad(tokens, (0, 1)), pad(labels, (1, 0)))
        # The added slot predicts nothing. It repeats a position, so that learned positions stay in range.
        positions = torch.cat([positions, positions[:, -1:]], dim=1)
    inputs |= {"attention_mask": mask.long(), "position_ids": positions}
    width = _rounded_up(mask.shape[1], multiple)
    return {key: _padded(key, value, width) for key, value in inputs.items()}


def _unshifted_pack(batch: Batch, shift_labels: bool) -> dict[str, torch.Tensor]:
    """One pack's flat fields, and the lengths of its sequences. Nothing here waits for a GPU."""
    if batch["local_cp_size"] > 1:
        raise UsageError("transformers needs whole samples, but this pack is a context-parallel slice")
    tokens, labels, targets, positions, is_real = (field.flatten() for field in _fields(batch))
    offsets = torch.as_tensor(batch["cu_seqlens_padded"]).long()
    if shift_labels:
        unshifted = pad(targets, (1, -1), value=IGNORED).masked_fill(positions == 0, IGNORED)
        fields = {"input_ids": tokens, "labels": unshifted, "shift_labels": targets}
        return fields | {"position_ids": positions, "lengths": offsets.diff()}

    # Each sequence gains a slot at its end, so sequence k moves k slots to the right.
    slots = torch.arange(len(tokens), device=tokens.device)
    places = slots + torch.searchsorted(offsets[1:], slots, right=True)
    size = len(tokens) + len(offsets) - 1
    input_ids = tokens.new_zeros(size).index_copy(0, places + 1, labels)
    # The clamp keeps learned positions in range when one sample fills the whole pack.
    next_positions = (positions + 1).clamp(max=len(tokens) - 1)
    return {
        "input_ids": input_ids.index_copy(0, places, torch.where(is_real, tokens, input_ids[places])),
        "labels": tokens.new_full((size,), IGNORED).index_copy(0, places + 1, targets),
        "position_ids": tokens.new_zeros(size).index_copy(0, places + 1, next_positions),
        "lengths": offsets.diff() + 1,
    }


def _fields(batch: Batch) -> tuple[torch.Tensor, ...]:
    """The tokens, the labels, the labels that carry loss, the positions, and the slots without padding."""
    if "tokens" not in batch or "labels" not in batch:
        raise UsageError(
            "this pipeline stage's batch lacks tokens or labels; give the Loader all_fields=True"
        )
    tokens, labels, loss_mask, positions = (
        torch.atleast_2d(torch.as_tensor(batch[key]))
        for key in ("tokens", "labels", "loss_mask", "position_ids")
    )
    is_real = torch.ones_like(tokens, dtype=torch.bool)
    if "padding_mask" in batch:
        is_real = ~torch.as_tensor(batch["padding_mask"]).view_as(tokens)
    return tokens, labels.clamp(min=0), labels.masked_fill(loss_mask == 0, IGNORED), positions, is_real


def _padded(key: str, value: torch.Tensor, width: int) -> torch.Tensor:
    return pad(value, (0, width - value.shape[-1]), value=IGNORED if key.endswith("labels") else 0)


def _rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
