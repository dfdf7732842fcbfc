"""--model-config beside the config class of every causal language model in the installed transformers."""

import json

import pytest
import torch
import transformers
from dcp_data import Error, plan
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

# Refusing every file would pass the other checks, so these families must be modelled.
MODELLED = """cohere2 deepseek_v2 deepseek_v3 exaone4 falcon falcon_h1 gemma2 gemma3 glm4_moe gpt2 gpt_neox
gpt_oss granite granitemoehybrid jamba kimi_linear llama llama4 mimo_v2_flash minimax minimax_m2 mistral
mixtral nemotron_h olmo3 olmo_hybrid phi3 qwen2 qwen3 qwen3_5 qwen3_moe qwen3_next smollm3"""
LISTS = ("layer_types", "layers_block_type")
SIZES = (
    "model_type",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
)
SIZES += (
    "kv_channels",
    "kv_lora_rank",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
    "v_head_dim",
    "max_position_embeddings",
)
# The default model has this many multiply-adds in one layer's matrices.
DEFAULT_WEIGHTS = 218_103_808


@pytest.fixture
def cost_of(tmp_path):
    def read(values):
        (tmp_path / "config.json").write_text(json.dumps(values))
        try:
            return plan([1], max_seqlen_per_dp_cp_rank=1, model_config=tmp_path).cost_model
        except Error as error:
            assert "In place of model_config" in str(error)
            return None

    return read


def attention_width(cost):
    """A layer's mean width of keys and values in full attention. The default model's is 8,192."""
    return 8192 * (53_000 / cost.attention_break_even) * (64 / cost.microbatch_overhead)


def expected_width(config):
    """The same width as transformers has it, or None if the model has sparse attention."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None)
    kinds = kinds or ["sliding_attention" if window else "full_attention"]
    full, others = {"full_attention", "hybrid"}, {"linear_attention", "conv", "mlp", "moe"}
    longest = getattr(config, "max_position_embeddings", None)
    for kind, size in (
        ("sliding_attention", window),
        ("chunked_attention", getattr(config, "attention_chunk_size", None)),
    ):
        (full if size and longest and size >= longest else others).add(kind)
    if set(kinds) - full - others:
        return None
    key = getattr(config, "head_dim", None) or config.hidden_size / config.num_attention_heads
    if getattr(config, "kv_lora_rank", None):
        key = config.qk_nope_head_dim + config.qk_rope_head_dim
    value = getattr(config, "v_head_dim", None) or key
    return config.num_attention_heads * (key + value) * sum(kind in full for kind in kinds) / len(kinds)


def test_every_family_is_modelled_as_transformers_builds_it_or_refused(cost_of):
    modelled, wrong = set(), []
    for family in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        if family in ("gemma4_assistant", "musicgen", "musicgen_melody"):
            continue  # Its class has no usable defaults.
        whole = transformers.CONFIG_MAPPING[family]()
        config = whole.get_text_config()
        saved = json.loads(config.to_json_string(use_diff=False))
        files = {
            "as saved": json.loads(whole.to_json_string(use_diff=False)),
            # Older files have no list of layers, and some leave nearly everything to the class.
            "without a list": {key: value for key, value in saved.items() if key not in LISTS},
            "only sizes": {key: value for key, value in saved.items() if key in SIZES},
        }
        for form, values in files.items():
            if (cost := cost_of(values)) is None:
                continue
            if form == "as saved":
                modelled.add(family)
            if attention_width(cost) != pytest.approx(expected_width(config), abs=0.01):
                wrong.append((family, form, attention_width(cost), expected_width(config)))
    assert wrong == []
    assert set(MODELLED.split()) - modelled == set()


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        (
            "nemotron_h",
            {
                "hybrid_override_pattern": "M-M*ME",
                "n_routed_experts": 2,
                "num_experts_per_tok": 2,
                "moe_latent_size": 1024,
            },
        ),
        ("qwen3_next", {"num_hidden_layers": 4, "num_experts": 10, "num_experts_per_tok": 10}),
        ("bamba", {"num_hidden_layers": 4, "attn_layer_indices": [1]}),
        ("falcon_h1", {"num_hidden_layers": 2}),
        ("lfm2", {"num_hidden_layers": 4, "full_attn_idxs": [2]}),
    ],
)
def test_a_hybrid_models_weights_are_those_of_its_modules(cost_of, family, settings):
    """Every expert is active in these settings, so a token meets all of a layer's weights."""
    config = transformers.AutoConfig.for_model(family, **settings)
    with torch.device("meta"):
        layers = transformers.AutoModel.from_config(config).layers
    weights = sum(each.numel() for each in layers.parameters()) / len(layers)
    cost = cost_of(json.loads(config.to_json_string(use_diff=False)))
    assert DEFAULT_WEIGHTS * 64 / cost.microbatch_overhead == pytest.approx(weights, rel=0.05)
