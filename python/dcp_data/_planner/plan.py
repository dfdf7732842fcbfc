"""Plans a step from the lengths of its samples alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dcp_data import _core
from dcp_data._core import UsageError
from dcp_data._grid import Grid
from dcp_data._request import core_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from dcp_data._keywords import PlanKeywords


class PlanGroup(NamedTuple):
    """Consecutive ranks that share one pack. A rank's number here is dp_rank * cp + cp_rank."""

    first_rank: int
    cp_size: int
    samples: list[int]
    """The positions of the pack's samples in the step's lengths, in pack order."""
    padded_lengths: list[int]
    """Each sample's length after padding for this group."""


class PlanEstimate(NamedTuple):
    """What the cost model expects of a plan. These are not measured training speeds."""

    tokens: int
    padding_tokens: int
    efficiency: float
    """The part of the step in which a rank does useful work. The ideal is 1."""
    pipeline_bubble: float
    """The part of the step in which a pipeline stage waits for the others."""
    step_time: float
    """Its unit is the time of one token's matrix multiplications on one rank."""


class CostModel(NamedTuple):
    """The coefficients that a plan was made with. Each field is also a keyword of plan()."""

    attention_break_even: float
    ring_cost_in_node: float
    ring_cost_across_nodes: float
    microbatch_overhead: float


@dataclass(frozen=True)
class Plan:
    """Says which ranks work on which samples of one step."""

    scheduler: str
    microbatches: list[list[PlanGroup]] = field(repr=False)
    """Run them in this order. The groups of each are in rank order and cover every rank."""
    estimate: PlanEstimate
    cost_model: CostModel

    def groups_of(self, rank: int) -> list[PlanGroup]:
        """Returns the rank's group in each micro-batch."""
        last = self.microbatches[0][-1]
        if not 0 <= rank < (ranks := last.first_rank + last.cp_size):
            raise UsageError(f"the plan has ranks 0 to {ranks - 1}, and no rank {rank}")
        return [
            next(group for group in groups if rank < group.first_rank + group.cp_size)
            for groups in self.microbatches
        ]

    def samples_by_rank(self) -> list[list[list[int]]]:
        """Returns Megatron's form of a plan: `result[microbatch][rank]` lists that rank's samples."""
        return [
            [list(group.samples) for group in groups for _ in range(group.cp_size)]
            for groups in self.microbatches
        ]


def plan(
    lengths: ArrayLike,
    *,
    max_seqlen_per_dp_cp_rank: int,
    grid: Grid | None = None,
    **options: "Unpack[PlanKeywords]",
) -> Plan:
    """Divides one step's samples among micro-batches and ranks, by default with default_dynamic_cp.

    `lengths` has each sample's number of tokens. Further keywords are the packing flags, with underscores.
    The plan depends only on the arguments, so every rank can make it by itself.
    """
    planner = _core.Planner(
        {"max_seqlen_per_dp_cp_rank": max_seqlen_per_dp_cp_rank, **options}, core_of(grid)
    )
    microbatches, estimate = planner.plan(length_array(lengths))
    return Plan(
        planner.scheduler(),
        [[PlanGroup(*group) for group in groups] for groups in microbatches],
        PlanEstimate(*estimate),
        CostModel(*planner.cost_model()),
    )


def estimate_plan(
    samples_by_rank: Sequence[Sequence[Sequence[int]]],
    lengths: ArrayLike,
    *,
    max_seqlen_per_dp_cp_rank: int,
    grid: Grid | None = None,
    **options: "Unpack[PlanKeywords]",
) -> PlanEstimate:
    """Estimates any plan that has the form of Plan.samples_by_rank(). The keywords are those of plan()."""
    planner = _core.Planner(
        {"max_seqlen_per_dp_cp_rank": max_seqlen_per_dp_cp_rank, **options}, core_of(grid)
    )
    return PlanEstimate(*planner.estimate(samples_by_rank, length_array(lengths)))


def length_array(lengths: ArrayLike) -> NDArray[np.int32]:
    # NumPy cannot read a tensor that is on a GPU.
    array = np.asarray(lengths.cpu() if hasattr(lengths, "cpu") else lengths)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise UsageError(
            "lengths must be a list, an array or a tensor of whole numbers, with one dimension. "
            f"This {type(lengths).__name__} has the shape {array.shape} and holds {array.dtype}"
        )
    narrow = array.astype(np.int32, order="C")
    if (changed := np.flatnonzero(narrow != array)).size > 0:
        raise UsageError(
            f"sample {changed[0]} has {array[changed[0]]} tokens; a length must be from 1 to 2^31 - 1"
        )
    return narrow
