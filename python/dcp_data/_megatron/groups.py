"""The process groups over which a Megatron job packs its samples."""

from collections.abc import Mapping
from typing import Any

import torch.distributed as dist
from megatron.core import parallel_state

from dcp_data._core import UsageError
from dcp_data._host_group import HostGroup
from dcp_data._megatron import release

TIMEOUT = 600  # Megatron's own default.

_host_groups: dict[Any, HostGroup] = {}


def host_group(group: Any, timeout: float = TIMEOUT) -> HostGroup:
    if group not in _host_groups:
        _host_groups[group] = HostGroup(group, timeout)
    return _host_groups[group]


class Groups:
    """The groups of a ProcessGroupCollection, or without one those of Megatron's parallel_state."""

    def __init__(self, pg_collection: Any) -> None:
        self._given = pg_collection
        self.tp = self._required("tp", "get_tensor_model_parallel_group")
        self.pp = self._required("pp", "get_pipeline_model_parallel_group")
        self.cp = self._required("cp", "get_context_parallel_group")

    @property
    def device(self) -> str:
        return "cuda" if "nccl" in dist.get_backend_config(self.tp) else "cpu"

    def tp_cp(self) -> Any:
        return self._required("tp_cp", "get_tensor_and_context_parallel_group")

    def data(self, has_weight_shards: bool) -> Any:
        """All the ranks that share a step's samples. Weight shards divide them as replicas do."""
        if self._given is not None and (has_weight_shards or self._optional("dp_cp_gtp_remat") is not None):
            return self._required("dp_cp_gtp_remat", "get_data_parallel_group")
        return self._required("dp_cp", "get_data_parallel_group", with_context_parallel=True)

    def rank_in_plan(self, data: Any) -> int:
        """This rank's number in a plan, which is dp_rank * cp + cp_rank."""
        cp, stride = self.cp.size(), self._cp_stride(data)
        dp_rank = data.rank() // (stride * cp) * stride + data.rank() % stride
        return int(dp_rank * cp + self.cp.rank())

    def check_plan_order(self, data: Any) -> None:
        """Rerouting and dynamic groups need the ranks of `data` to be in a plan's order."""
        if self._cp_stride(data) != 1:
            raise UsageError(
                "in this job, weight shards (--tensor-parallel-num-weight-shards) lie between the ranks of a "
                "context-parallel group. Only a PackedLoader with a static scheduler can pack for that"
            )

    def dynamic_sizes(self, data: Any) -> list[int] | None:
        """The group sizes that the dynamic planner may use, or None if the job does not say."""
        self.check_plan_order(data)
        groups = self._dynamic_map("dynamic_cp", "get_dynamic_data_context_parallel_group_map")
        is_released = release.installed().has_dynamic_context_parallel
        if not groups and is_released:
            raise UsageError(
                "the job has no dynamic context-parallel groups: give initialize_model_parallel "
                "dynamic_context_parallel=True, or set pg_collection.dynamic_cp"
            )
        if not groups:
            # 0.20 makes dynamic groups for a loop of one's own, but has no map of them.
            sizes_for = getattr(parallel_state, "get_valid_dynamic_context_parallel_group_sizes", None)
            return None if sizes_for is None else list(sizes_for(data.size()))
        ranks = dist.get_process_group_ranks(data)
        for size, group in groups.items():
            first = data.rank() // size * size
            if dist.get_process_group_ranks(group) != ranks[first : first + size]:
                raise UsageError(
                    f"the dynamic context-parallel group of size {size} is not a run of consecutive ranks "
                    "among those that share a step. With --tensor-parallel-num-weight-shards, use dp_balanced"
                )
        return sorted({*groups, data.size(), *([] if is_released else [self.cp.size()])})

    def dynamic_cp(self, group_size: int) -> Any:
        """This rank's context-parallel group of that size."""
        groups = self._dynamic_map("dynamic_cp", "get_dynamic_data_context_parallel_group_map")
        if group_size in groups:
            return groups[group_size]
        # The planner may also use the static group and the group of all ranks.
        for group in (self.cp, self.data(has_weight_shards=False)):
            if group.size() == group_size:
                return group
        if not groups and hasattr(parallel_state, "get_dynamic_data_context_parallel_groups"):
            return parallel_state.get_dynamic_data_context_parallel_groups(group_size=group_size)
        raise UsageError(f"pg_collection.dynamic_cp has no group of size {group_size}")

    def dynamic_tp_cp(self, group_size: int) -> Any:
        """That group together with the tensor-parallel peers of its ranks."""
        groups = self._dynamic_map("dynamic_tp_cp", "get_dynamic_tensor_data_context_parallel_group_map")
        if group_size not in groups:
            raise UsageError(f"pg_collection.dynamic_tp_cp has no group of size {group_size}")
        return groups[group_size]

    def check_has_dynamic_groups(self) -> None:
        if not self._optional("dynamic_cp") and not hasattr(
            parallel_state, "get_dynamic_data_context_parallel_groups"
        ):
            raise UsageError(
                "this Megatron has no dynamic context parallelism: its rotary embeddings would use the "
                "static group. For a model that follows PackedSeqParams.cp_group, give "
                "pg_collection.dynamic_cp"
            )

    def _optional(self, name: str) -> Any:
        # A ProcessGroupCollection too answers None for a group that it was not given.
        return getattr(self._given, name, None)

    def _required(self, name: str, getter: str, **keywords: Any) -> Any:
        if self._given is None:
            return release.attribute(parallel_state, getter)(**keywords)
        if (group := self._optional(name)) is None:
            raise UsageError(f"packing needs pg_collection.{name}")
        return group

    def _dynamic_map(self, name: str, getter: str) -> Mapping[int, Any]:
        if self._given is None and release.installed().has_dynamic_context_parallel:
            return dict(release.attribute(parallel_state, getter)())
        return self._optional(name) or {}

    def _cp_stride(self, data: Any) -> int:
        """The distance in `data` between neighbours of a context-parallel group."""
        if self.cp.size() == 1:
            return 1
        first, second = (dist.get_group_rank(data, dist.get_global_rank(self.cp, i)) for i in (0, 1))
        return int(second - first)
