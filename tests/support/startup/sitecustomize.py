"""Runs first in every Python process of the tests; see tests/conftest.py."""

import gc

# With the default threshold of 700, the garbage collector takes a fifth of the time to import torch.
gc.set_threshold(100_000)
