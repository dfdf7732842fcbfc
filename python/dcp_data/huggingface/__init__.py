"""Fine-tuning with transformers and TRL on dcp's loader. See docs/guides/huggingface.md.

`model_inputs` needs only torch. `Trainer` imports transformers when it is first used, and `SFTTrainer` and
`DPOTrainer` import TRL.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dcp_data.huggingface._data import Data
from dcp_data.huggingface._inputs import model_inputs

if TYPE_CHECKING:
    from dcp_data.huggingface._trainer import Trainer
    from dcp_data.huggingface._trl import DPOTrainer, SFTTrainer

__all__ = ["DPOTrainer", "Data", "SFTTrainer", "Trainer", "model_inputs"]

_MODULES = {"Trainer": "_trainer", "SFTTrainer": "_trl", "DPOTrainer": "_trl"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
