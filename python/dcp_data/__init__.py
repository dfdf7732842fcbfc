"""The data path of language-model training: Megatron's tokens in Megatron's order.

See docs/reference/python.md.
"""

from dcp_data._core import Error, UsageError, __version__
from dcp_data._dataset import Dataset, Piece
from dcp_data._find import Search, find
from dcp_data._grid import Grid, Place
from dcp_data._indexed import DatasetWriter, IndexedDataset
from dcp_data._loader import LengthSums, Loader, Step, StepTotals
from dcp_data._planner.plan import CostModel, Plan, PlanEstimate, PlanGroup, estimate_plan, plan
from dcp_data._planner.scheduler import DynamicCPScheduler
from dcp_data._preprocess import preprocess
from dcp_data._request import Batch
from dcp_data._rerouter import Rerouter
from dcp_data._thd import thd_partition, thd_partitioned_indices

__all__ = [
    "Batch",
    "CostModel",
    "Dataset",
    "DatasetWriter",
    "DynamicCPScheduler",
    "Error",
    "Grid",
    "IndexedDataset",
    "LengthSums",
    "Loader",
    "Piece",
    "Place",
    "Plan",
    "PlanEstimate",
    "PlanGroup",
    "Rerouter",
    "Search",
    "Step",
    "StepTotals",
    "UsageError",
    "__version__",
    "estimate_plan",
    "find",
    "plan",
    "preprocess",
    "thd_partition",
    "thd_partitioned_indices",
]
