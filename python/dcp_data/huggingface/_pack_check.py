"""Finds out whether a model keeps the samples of a pack apart. Some ignore the bounds without an error."""

import inspect
from typing import Any

import torch

from dcp_data.huggingface._inputs import model_inputs

_LENGTH = 4  # Of each of the two samples in the trial pack.


def has_recurrent_layers(model: Any) -> bool:
    """Whether any layer is other than attention, which a mask can limit to one sample."""
    config = model.config.get_text_config()
    layers = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or ()
    return bool(set(layers) - {"attention", "full_attention", "sliding_attention"})


def keeps_samples_apart(model: Any, can_run: bool) -> bool:
    """Tries a pack of two samples. A sharded model cannot run alone, so it is judged by its layers."""
    base = model.get_base_model() if hasattr(model, "get_base_model") else model
    if "position_ids" not in inspect.signature(type(base).forward).parameters:
        return False
    if not can_run:
        return not has_recurrent_layers(model)

    embeddings: list[torch.Tensor] = []

    def watch(module: Any, arguments: Any, output: torch.Tensor) -> torch.Tensor:
        embeddings.append(output.detach().requires_grad_())
        return embeddings[-1].clone()

    modes = {module: module.training for module in model.modules()}
    hook = model.get_input_embeddings().register_forward_hook(watch)
    try:
        with torch.enable_grad():
            second_sample = model.eval()(**_trial_pack(model.device)).logits[0, _LENGTH:]
            (gradient,) = torch.autograd.grad(second_sample.float().square().sum(), embeddings[0])
    finally:
        hook.remove()
        for module, is_training in modes.items():
            module.training = is_training
    # Logits may differ by rounding from run to run, but a gradient is exactly 0 where there is no influence.
    return not gradient[0, :_LENGTH].any()


def _trial_pack(device: torch.device) -> dict[str, Any]:
    slots = torch.arange(2 * _LENGTH, device=device)[None]
    batch = {"tokens": slots + 10, "labels": slots, "loss_mask": slots, "position_ids": slots % _LENGTH}
    offsets = torch.arange(3, device=device) * _LENGTH
    pack = {"cu_seqlens": offsets, "cu_seqlens_padded": offsets, "max_seqlen": _LENGTH, "local_cp_size": 1}
    inputs = model_inputs(batch | pack, shift_labels=True)
    return {key: value for key, value in inputs.items() if not key.endswith("labels")}
