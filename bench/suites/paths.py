"""Every entry point, from small inputs to large.

Each command and API runs on a small input, a typical input, and an input ten times the typical size. dcp was
not tuned on these inputs. The times include opening and closing. "Growth" is the time for the large input
divided by the time for the typical one. Linear growth would be 10x, and the target is at most 15x, which
allows for noise and for data that no longer fits in the CPU cache.
"""

from paths import datasets, origins, text, training

PARTS = [
    text.documents,
    text.odd_shapes,
    text.conversations,
    origins.recording,
    datasets.reading,
    datasets.writing,
    datasets.merging,
    training.caches,
    training.batches,
    training.plans,
]
