"""The data path of language-model training: Megatron's tokens in Megatron's order. See docs/python.md."""

from dcp_data._core import Error, UsageError, __version__
from dcp_data._grid import Grid, Place
from dcp_data._indexed import DatasetWriter, IndexedDataset
from dcp_data._loader import Batch, Dataset, Loader, Piece, Step, StepTotals
from dcp_data._preprocess import preprocess

__all__ = [
    "Batch",
    "Dataset",
    "DatasetWriter",
    "Error",
    "Grid",
    "IndexedDataset",
    "Loader",
    "Piece",
    "Place",
    "Step",
    "StepTotals",
    "UsageError",
    "__version__",
    "preprocess",
]
