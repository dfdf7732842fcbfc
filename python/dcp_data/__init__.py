"""The data path of language-model training: Megatron's tokens in Megatron's order. See docs/python.md."""

from dcp_data._core import Error, UsageError, __version__
from dcp_data._indexed import DatasetWriter, IndexedDataset
from dcp_data._preprocess import preprocess

__all__ = ["DatasetWriter", "Error", "IndexedDataset", "UsageError", "__version__", "preprocess"]
