"""From what Megatron's data iterators yield to single samples without padding."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcp_data._core import Error
from dcp_data._loader import Step
from dcp_data._rerouter import on_host

_FIELDS = ("tokens", "labels", "loss_mask", "position_ids")
_BOUNDS = ("cu_seqlens", "cu_seqlens_padded", "cu_seqlens_original", "original_seq_len", "padding_mask")
_UNUSED = ("max_seqlen", "dataset_id", "attention_mask")

Row = dict[str, NDArray[Any]]


def samples_in(item: Any, keeps_padding: bool = False) -> Iterator[Row]:
    """`item` is a sample, a collated batch of them, or a list of either. Each may have cu_seqlens.

    With `keeps_padding`, a sample's padded_seq_len stays with it, as the room that it takes in a pack.
    """
    if isinstance(item, Step):
        raise Error("a Loader's steps cannot be packed again: pass a dcp_data.megatron.PackedLoader itself")
    if isinstance(item, list):
        for each in item:
            yield from samples_in(each, keeps_padding)
        return
    if not isinstance(item, Mapping) or "tokens" not in item or "labels" not in item:
        raise Error("the data iterator must yield dicts with tokens and labels, or lists of them")
    given = {key: values for key, values in item.items() if values is not None}
    if unknown := given.keys() - {*_FIELDS, *_BOUNDS, *_UNUSED, "padded_seq_len"}:
        raise Error(f"packing would lose a sample's {', '.join(sorted(unknown))}: take that out first")
    # Megatron's dense causal mask says nothing that the offsets do not. A flat one marks padding.
    if "attention_mask" in given and np.ndim(given["attention_mask"]) < 3:
        raise Error("give a sample's padding as padding_mask, true on padding, in place of attention_mask")

    if not keeps_padding or given.keys() & {"cu_seqlens", "cu_seqlens_padded"}:
        given.pop("padded_seq_len", None)

    count = len(given["tokens"]) if np.ndim(given["tokens"]) == 2 else 1
    rows = {key: on_host(values).reshape(count, -1) for key, values in given.items() if key not in _UNUSED}
    for number in range(count):
        yield from _split({key: values[number] for key, values in rows.items()})


def _split(row: Row) -> Iterator[Row]:
    width = len(row["tokens"])
    offsets = row.get("cu_seqlens_padded", row.get("cu_seqlens", np.array([0, width])))
    rooms = np.diff(offsets)
    lengths = row.get(
        "original_seq_len", np.diff(row.get("cu_seqlens_original", row.get("cu_seqlens", offsets)))
    )
    fits = offsets[0] == 0 and offsets[-1] == width and len(lengths) == len(rooms)
    if not fits or ((lengths < 0) | (lengths > rooms)).any():
        raise Error(f"a sample's lengths or offsets do not describe its {width} tokens")
    if wrong := [key for key in (*_FIELDS, "padding_mask") if key in row and len(row[key]) != width]:
        raise Error(f"a sample has {width} tokens, but {len(row[wrong[0]])} {wrong[0]}")
    for sequence in np.flatnonzero(lengths):
        part = slice(offsets[sequence], offsets[sequence] + lengths[sequence])
        real = row["padding_mask"][part] == 0 if "padding_mask" in row else slice(None)
        sample = {key: row[key][part][real] for key in _FIELDS if key in row}
        if "padded_seq_len" in row:
            sample["padded_seq_len"] = row["padded_seq_len"]
        if len(sample["tokens"]):
            yield sample
