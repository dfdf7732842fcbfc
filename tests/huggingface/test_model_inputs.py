"""model_inputs() gives the loss of the samples run one by one."""

import itertools

import pytest
import torch
import transformers
from dcp_data import Grid, Loader, UsageError
from dcp_data.huggingface import model_inputs
from fine_tuning import SEQ_LENGTH, VOCAB_SIZE, loss_of, tiny_model, write_chats, write_samples

PACKS = {"sequence_packing_scheduler": "dp_balanced", "max_seqlen_per_dp_cp_rank": 256}
LAYOUTS = {
    "rows": {},
    "narrow rows": {"pad_to_multiple_of": 4},
    "pack": PACKS,
    "padded pack": PACKS | {"sequence_packing_scheduler": "best_fit", "fixed_shape_sequences": 9},
}


def varlen_attention(module, query, key, value, mask, cu_seq_lens_q, max_length_q, scaling, **_):
    """Separates samples as FlashAttention does, by their offsets alone. The real one needs a GPU."""
    assert mask is None and cu_seq_lens_q.dtype == torch.int32 and cu_seq_lens_q[-1] == query.shape[2]
    lengths = cu_seq_lens_q.diff().tolist()
    assert max(lengths) <= max_length_q
    parts = zip(*(tensor.split(lengths, dim=2) for tensor in (query, key, value)), strict=True)
    attend = torch.nn.functional.scaled_dot_product_attention
    return torch.cat([attend(*part, is_causal=True, scale=scaling) for part in parts], 2).transpose(
        1, 2
    ), None


transformers.AttentionInterface.register("varlen", varlen_attention)


def first_batch(folder, **options):
    rows = 1 if options.get("sequence_packing_scheduler") == "best_fit" else 8
    job = {"data_path": folder / "data", "split": "1", "seq_length": SEQ_LENGTH, "epochs": 1}
    return next(Loader(**job | {"micro_batch_size": rows} | options).batches())


@pytest.mark.parametrize(
    ("layout", "attention"),
    [*itertools.product(LAYOUTS, ["eager", "sdpa"]), ("pack", "varlen"), ("padded pack", "varlen")],
)
def test_the_loss_is_that_of_the_samples_alone(tmp_path, layout, attention):
    samples = write_chats(tmp_path / "data", 6)
    batch = first_batch(tmp_path, sft=True, **LAYOUTS[layout])
    expected = loss_of(tiny_model(), samples)
    model = tiny_model(attention)
    for options in ({}, {"pad_to_multiple_of": 16}, {"shift_labels": True, "pad_to_multiple_of": 16}):
        inputs = model_inputs(batch, **options)
        assert inputs["input_ids"].shape[1] % options.get("pad_to_multiple_of", 1) == 0
        assert model(**inputs).loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"sft": True}, {"sft": True, "sequence_packing_scheduler": "best_fit"}]
)
def test_a_sample_may_fill_all_learned_positions(tmp_path, options):
    ids = list(range(1, SEQ_LENGTH + 2))
    write_samples(tmp_path / "data", [[(ids, ids)]], with_mask="sft" in options)
    config = transformers.GPT2Config(
        vocab_size=VOCAB_SIZE, n_positions=SEQ_LENGTH, n_embd=8, n_layer=1, n_head=2
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    logits = model(torch.tensor([ids[:-1]])).logits[0]
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(ids[1:])).item()
    assert model(**model_inputs(first_batch(tmp_path, **options))).loss.item() == pytest.approx(
        expected, rel=1e-5
    )


def test_a_context_parallel_slice_is_refused(tmp_path):
    write_chats(tmp_path / "data", 6)
    with pytest.raises(UsageError, match="whole samples"):
        model_inputs(first_batch(tmp_path, sft=True, grid=Grid(cp=2), rank=0, **PACKS))
