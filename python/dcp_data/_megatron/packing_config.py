"""From a TransformerConfig back to the packing flags that made it."""

from typing import Any

from megatron.core.transformer import TransformerConfig

from dcp_data._core import UsageError
from dcp_data._megatron import release

_MODEL_SHAPE = (
    "num_layers",
    "hidden_size",
    "num_attention_heads",
    "num_query_groups",
    "kv_channels",
    "ffn_hidden_size",
)
_EXPERTS_SHAPE = ("moe_router_topk", "moe_ffn_hidden_size", "moe_shared_expert_intermediate_size")


def setting(config: Any, name: str, *, in_release: bool = True) -> Any:
    """A setting that may be left unset, as Megatron's own packing allows.

    An unset setting has the default of the installed TransformerConfig, and it is an error if that class has
    lost the setting. `in_release` is false where the release predates the setting, which is then off.
    """
    if hasattr(config, name):
        return getattr(config, name)
    return release.attribute(TransformerConfig, name) if in_release else None


def has_weight_shards(config: Any) -> bool:
    return bool((setting(config, "gtp_weight_remat_size") or 1) > 1)


def has_contiguous_layout(config: Any) -> bool:
    has_layouts = release.installed().has_packing
    names = ("linear_cp_layout", "attention_cp_layout")
    layouts = {setting(config, name, in_release=has_layouts) or "zigzag" for name in names}
    if unknown := layouts - {"zigzag", "contiguous"}:
        raise release.changed(f"it has a context-parallel layout {unknown.pop()}")
    return "contiguous" in layouts


def packing_keywords(config: Any) -> dict[str, Any]:
    """The keywords that decide how samples become packs."""
    traits = release.installed()
    _refuse_unsupported(config)
    stages = release.attribute(config, "virtual_pipeline_model_parallel_size")
    multiple = 1 if stages is None else release.attribute(config, "microbatch_group_size_per_vp_stage")
    return {
        "sequence_packing_scheduler": _scheduler(config),
        "max_seqlen_per_dp_cp_rank": config.max_seqlen_per_dp_cp_rank,
        "min_dynamic_context_parallel_size": setting(
            config, "min_dynamic_context_parallel_size", in_release=traits.has_dynamic_context_parallel
        ),
        "microbatch_group_size_per_virtual_pipeline_stage": multiple,
        "sequence_parallel": bool(setting(config, "sequence_parallel")),
        **{
            name: setting(config, name, in_release=traits.has_packing)
            for name in ("pad_packed_seq_alignment", "cuda_graph_thd_max_packed_sequences")
        },
        **(_fp8_keywords(config) if traits.has_packing else {}),
        # Such a model may need each pack in two layouts, which Megatron cuts from the whole pack.
        "whole_rows": has_contiguous_layout(config),
    }


def cost_keywords(config: Any) -> dict[str, Any]:
    """The model's shape. It guides the dynamic planner, and never decides which samples a step has."""
    if not hasattr(config, "num_attention_heads"):  # A ModelParallelConfig describes no model.
        return {}
    names = [*_MODEL_SHAPE, *(_EXPERTS_SHAPE if setting(config, "num_moe_experts") else ())]
    shape = {name: setting(config, name) for name in names}
    return shape | {
        "swiglu": bool(setting(config, "gated_linear_unit")),
        "full_attention_layers": _full_attention_layers(config),
    }


def pipeline_keywords(config: Any, stages: int) -> dict[str, Any]:
    """The pipeline for which the dynamic planner orders its micro-batches."""
    return {
        "planned_pipeline_stages": stages,
        "num_virtual_stages_per_pipeline_rank": release.attribute(
            config, "virtual_pipeline_model_parallel_size"
        ),
    }


def _full_attention_layers(config: Any) -> int:
    """Counts the layers that have neither a sliding window nor linear attention."""
    layers = range(config.num_layers)

    def marked(rule: int | list[int]) -> set[int]:
        """A rule has a flag for each layer, or is a number N that marks all layers but every Nth."""
        return {i for i in layers if ((i + 1) % rule if isinstance(rule, int) else rule[i])}

    others = set()
    if (window := setting(config, "window_size")) and window[0] >= 0:
        rule = setting(config, "window_attn_skip_freq")
        others |= set(layers) if rule is None else marked(rule)
    if (rule := setting(config, "linear_attention_freq")) is not None:
        others |= marked(rule)
    return len(layers) - len(others)


def _scheduler(config: Any) -> str:
    traits = release.installed()
    if traits.has_packing:
        named = release.attribute(config, "sequence_packing_scheduler")
    else:
        named = setting(config, "sequence_packing_scheduler", in_release=False)
    is_dynamic = setting(config, "dynamic_context_parallel", in_release=traits.has_dynamic_context_parallel)
    is_dynamic = is_dynamic or setting(config, "hybrid_context_parallel", in_release=False)
    return str(named or ("default_dynamic_cp" if is_dynamic else "dp_balanced"))


def _fp8_keywords(config: Any) -> dict[str, Any]:
    if setting(config, "fp8") is None or setting(config, "fp8_recipe") != "mxfp8":
        return {}
    return {"fp8_format": str(config.fp8), "fp8_recipe": "mxfp8"}


def _refuse_unsupported(config: Any) -> None:
    if not setting(config, "calculate_per_token_loss"):
        raise UsageError(
            "packing needs --calculate-per-token-loss. Without it, each micro-batch's loss is a mean, and a "
            "sample's weight depends on what it is packed with"
        )
    if setting(config, "max_seqlen_per_dp_cp_rank") is None:
        raise UsageError("packing needs --max-seqlen-per-dp-cp-rank")
    if setting(config, "hybrid_context_parallel", in_release=False) and not hasattr(
        config, "dynamic_context_parallel"
    ):
        raise UsageError(
            "in this Megatron, --hybrid-context-parallel starts an older scheduler of its own, which cannot "
            "take these packs. Leave it out"
        )
    # Megatron's dev branch has settings of its own for the layout and the padding. No release reads them.
    if hasattr(TransformerConfig, "cp_partition_mode") and setting(config, "cp_partition_mode") != "zigzag":
        raise release.changed("it has --cp-partition-mode in place of --linear-cp-layout")
    if hasattr(TransformerConfig, "thd_max_packed_sequences") and setting(config, "pad_packed_seq_alignment"):
        raise release.changed("it pads packs by the rules of --thd-max-packed-sequences")
