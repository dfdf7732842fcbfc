"""Each way in which a Megatron job's items mark their samples and their padding."""

import dcp_data
import pytest
import torch
from dcp_data._megatron.samples import samples_in

TOKENS = torch.arange(10, 18)


def tokens_of(**bounds):
    return [
        sample["tokens"].tolist() for sample in samples_in({"tokens": TOKENS, "labels": TOKENS, **bounds})
    ]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"attention_mask": torch.ones(1, 8, 8), "cu_seqlens": None}, [TOKENS.tolist()]),
        ({"original_seq_len": torch.tensor([3]), "padded_seq_len": 8}, [[10, 11, 12]]),
        ({"padding_mask": [1, 1, 1, 0, 0, 0, 0, 1]}, [[13, 14, 15, 16]]),
        ({"cu_seqlens": [0, 2, 4, 8, 8], "padding_mask": [0, 1, 1, 1, 1, 0, 0, 1]}, [[10], [15, 16]]),
        ({"cu_seqlens": [0, 4, 8], "cu_seqlens_original": [0, 1, 3]}, [[10], [14, 15]]),
        ({"cu_seqlens": [0, 1, 3], "cu_seqlens_padded": [0, 4, 8]}, [[10], [14, 15]]),
    ],
)
def test_only_padding_is_left_out(bounds, expected):
    assert tokens_of(**bounds) == expected


@pytest.mark.parametrize("keeps_padding", [False, True])
def test_a_datasets_padded_length_is_kept_on_request(keeps_padding):
    item = {"tokens": TOKENS, "labels": TOKENS, "original_seq_len": 3, "padded_seq_len": 8}
    (sample,) = samples_in([item], keeps_padding)
    assert sample["tokens"].tolist() == [10, 11, 12]
    assert list(sample.get("padded_seq_len", [])) == [8] * keeps_padding


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"pixel_values": [0]}, "would lose a sample's pixel_values"),
        ({"attention_mask": torch.ones(8)}, "as padding_mask"),
        ({"cu_seqlens": [0, 4]}, "do not describe"),
        ({"cu_seqlens": [0, 6, 4, 8]}, "do not describe"),
        ({"original_seq_len": 9}, "do not describe"),
        ({"loss_mask": [1] * 9}, "8 tokens, but 9 loss_mask"),
    ],
)
def test_what_would_be_lost_or_misread_is_refused(bounds, message):
    with pytest.raises(dcp_data.Error, match=message):
        tokens_of(**bounds)
