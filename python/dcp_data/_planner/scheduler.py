"""dcp's planner behind the interface of megatron-core's DefaultDynamicCPScheduler."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from dcp_data import _core
from dcp_data._core import Error, UsageError
from dcp_data._import_hooks import rebind
from dcp_data._planner.plan import length_array

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import PlanKeywords

SampleId = TypeVar("SampleId")


class DynamicCPScheduler:
    """Takes the arguments of Megatron's DefaultDynamicCPScheduler, and gives dcp's plans in its form.

    Further keywords are those of plan(), such as `model_config`. Only run() and install() need Megatron.
    """

    is_dynamic_cp = True
    _installed_options: ClassVar[Mapping[str, Any]] = {}

    def __init__(
        self,
        max_seqlen_per_dp_cp_rank: int,
        cp_size: int,
        dp_size: int,
        microbatch_group_size_per_vp_stage: int | None,
        pad_sequences: bool = False,
        max_num_seqs: int | None = None,
        *,
        min_cp_size: int = 1,
        cp_group_sizes: Sequence[int] | None = None,
        **options: "Unpack[PlanKeywords]",
    ) -> None:
        if max_num_seqs is not None:
            raise UsageError(
                "a dynamic scheduler cannot limit the samples in a pack, so max_num_seqs must be None"
            )
        if not (cp_size >= 1 and dp_size >= 1 and cp_size * dp_size < 2**31):
            raise UsageError(f"cp_size {cp_size} and dp_size {dp_size} do not make a group of ranks")
        self.max_seqlen_per_dp_cp_rank = max_seqlen_per_dp_cp_rank
        self.cp_size, self.dp_size = cp_size, dp_size
        self.microbatch_group_size_per_vp_stage = microbatch_group_size_per_vp_stage
        self.pad_sequences = pad_sequences  # dcp leaves room for the padding in either case.
        self.max_num_seqs = max_num_seqs
        self.max_seq_len_all_ranks = max_seqlen_per_dp_cp_rank * cp_size
        self.total_dpxcp_ranks = cp_size * dp_size
        self.min_cp_size = min_cp_size
        self.cp_group_sizes = _checked_group_sizes(self.total_dpxcp_ranks, cp_group_sizes, min_cp_size)
        self._options: dict[str, Any] = {**self._installed_options, **options}
        self._planner = self._make_planner({})

    @classmethod
    def install(cls, **options: "Unpack[PlanKeywords]") -> None:
        """Puts this class in place of Megatron's in this process, with `options` as its default keywords."""
        data_schedule = _megatrons_module()
        replaced = data_schedule.DefaultDynamicCPScheduler
        installed = type(cls.__name__, (cls,), {"_installed_options": options})
        rebind(data_schedule, "DefaultDynamicCPScheduler", installed)
        schedulers = data_schedule.scheduler_map
        schedulers.update(
            {name: installed for name, scheduler in schedulers.items() if scheduler is replaced}
        )

    def get_required_sample_keys(self) -> list[str]:
        return ["tokens", "labels", "loss_mask", "position_ids", "original_seq_len", "padded_seq_len"]

    def get_groups_and_subsamples(
        self, sample_id_seqlens: Iterable[tuple[SampleId, int]]
    ) -> list[list[list[SampleId]]]:
        """Takes pairs of an id and a length. `result[microbatch][rank]` lists that rank's ids."""
        pairs = list(sample_id_seqlens)
        if not pairs:
            return []
        ids, lengths = zip(*pairs, strict=True)
        if len(set(ids)) < len(ids):
            raise UsageError("two samples have the same id, so Megatron could not tell their groups apart")
        try:
            microbatches, _ = self._planner.plan(length_array(lengths))
        except Error as error:
            raise UsageError(*error.args) from None  # Megatron's class raises a ValueError too.
        return [
            [[ids[sample] for sample in samples] for _, size, samples, _ in groups for _ in range(size)]
            for groups in microbatches
        ]

    def run(
        self,
        data_iterator: Any,
        num_microbatches: int,
        dp_group: Any,
        tp_group: Any,
        pp_group: Any,
        dp_cp_group: Any,
        dev: Any,
        config: Any,
    ) -> Any:
        """Runs Megatron's own rerouting and packing of a step, with dcp's plan for this job."""
        data_schedule = _megatrons_module()
        from dcp_data._megatron.packing_config import cost_keywords, pipeline_keywords, setting

        scheduler = copy.copy(self)
        scheduler._planner = self._make_planner(
            {
                **({} if self._options.get("model_config") else cost_keywords(config)),
                **pipeline_keywords(config, pp_group.size()),
                "tensor_model_parallel_size": tp_group.size(),
                "pad_packed_seq_alignment": setting(config, "pad_packed_seq_alignment"),
            }
        )
        # Megatron's dynamic scheduler inherits this same method.
        return data_schedule.DpBalancedScheduler.run(
            scheduler, data_iterator, num_microbatches, dp_group, tp_group, pp_group, dp_cp_group, dev, config
        )

    def _make_planner(self, defaults: Mapping[str, Any]) -> _core.Planner:
        fixed = {
            "sequence_packing_scheduler": "default_dynamic_cp",
            "max_seqlen_per_dp_cp_rank": self.max_seqlen_per_dp_cp_rank,
            "context_parallel_size": self.cp_size,
            "data_parallel_size": self.dp_size,
            "microbatch_group_size_per_virtual_pipeline_stage": self.microbatch_group_size_per_vp_stage or 1,
            "min_dynamic_context_parallel_size": self.min_cp_size,
            "dynamic_group_sizes": self.cp_group_sizes,
        }
        if repeated := fixed.keys() & self._options.keys():
            raise UsageError(f"Megatron's own arguments set {min(repeated)}, so leave that keyword out")
        return _core.Planner({**defaults, **self._options, **fixed}, None)


def _checked_group_sizes(ranks: int, given: Sequence[int] | None, min_size: int) -> tuple[int, ...]:
    existing = _core.megatron_group_sizes(ranks)
    sizes = sorted(set(existing if given is None else given))
    if not set(sizes) <= set(existing):
        raise UsageError(
            f"cp_group_sizes is {sizes}, but on {ranks} ranks Megatron has only the sizes {existing}"
        )
    if ranks not in sizes:
        raise UsageError(
            f"cp_group_sizes must include {ranks}, since a few samples can need all ranks together"
        )
    if min_size not in sizes:
        raise UsageError(f"min_cp_size must be one of the group sizes {sizes}, not {min_size}")
    return tuple(sizes)


def _megatrons_module() -> Any:
    from megatron.core.datasets import data_schedule

    if not hasattr(data_schedule, "DefaultDynamicCPScheduler"):
        raise UsageError(
            "this Megatron has no DefaultDynamicCPScheduler. Install megatron-core 0.21 or later"
        )
    return data_schedule
