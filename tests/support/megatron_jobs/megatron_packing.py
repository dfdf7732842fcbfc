"""A Megatron job that packs, in megatron-core's own process groups."""

import contextlib
import inspect
from unittest import mock

import torch.distributed as dist
from dcp_data._megatron import release
from megatron.core import parallel_state
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.rerun_state_machine import RerunMode, initialize_rerun_state_machine
from megatron.core.transformer import TransformerConfig

RELEASE = release.installed()
HAS_DYNAMIC_GROUPS = hasattr(parallel_state, "get_dynamic_data_context_parallel_groups")
SHAPE = {"num_layers": 12, "hidden_size": 64, "num_attention_heads": 4}


def start_job(tp=1, cp=1, pp=1, vpp=None, dynamic=False, weight_shards=1, longest=48):
    """Makes the process groups, and returns a config whose largest group holds `longest` tokens."""
    flag = "dynamic_context_parallel" if HAS_DYNAMIC_GROUPS else "hybrid_context_parallel"
    with contextlib.ExitStack() as patches:
        if dist.get_backend() == "gloo":
            # Megatron warms up each dynamic group on the GPU.
            for name in ("cuda.current_device", "cuda.synchronize", "distributed.barrier"):
                patches.enter_context(mock.patch(f"torch.{name}"))
        parallel_state.initialize_model_parallel(
            tp,
            pp,
            vpp,
            context_parallel_size=cp,
            gtp_remat_size=weight_shards,
            create_gloo_process_groups=False,
            **{flag: dynamic},
        )
    if dynamic and not HAS_DYNAMIC_GROUPS:
        # 0.19 makes the same groups under an older name, but for those of one rank.
        alone, _ = dist.new_subgroups(1)
        parallel_state.get_dynamic_data_context_parallel_groups = lambda group_size: (
            parallel_state.get_hybrid_data_context_parallel_groups(group_size=group_size)
            if group_size > 1
            else alone
        )
    initialize_rerun_state_machine(mode=RerunMode.VALIDATE_RESULTS)
    # The constructor would ask for TransformerEngine if it saw a scheduler.
    config = TransformerConfig(**SHAPE, calculate_per_token_loss=True)
    config.sequence_packing_scheduler = "default_dynamic_cp" if dynamic else "dp_balanced"
    config.max_seqlen_per_dp_cp_rank = longest // (dist.get_world_size() // (tp * pp) if dynamic else cp)
    config.sequence_parallel, config.gtp_weight_remat_size = tp > 1, weight_shards
    if dynamic:
        config.dynamic_context_parallel = True
    config.variable_seq_lengths = True
    config.virtual_pipeline_model_parallel_size, config.microbatch_group_size_per_vp_stage = vpp, pp
    return config


def groups_for(function):
    """The pg_collection that Megatron's training loop gives its wrap_data_iterator."""
    is_required = inspect.signature(function).parameters["pg_collection"].default is not None
    return ProcessGroupCollection.use_mpu_process_groups() if is_required else None
