"""Megatron's DataLoader, with C++ threads in place of worker processes."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch.utils.data
from megatron.core.datasets.blended_dataset import BlendedDataset
from megatron.core.datasets.megatron_dataset import MegatronDataset
from megatron.core.datasets.utils import Split

from dcp_data._core import UsageError
from dcp_data._grid import Grid
from dcp_data._loader import Loader
from dcp_data._megatron import continuation, release
from dcp_data._megatron.datasets import ContinuedDataset, GPTDataset
from dcp_data._request import Batch

Collate = Callable[[list[Batch]], Any]


class DataLoader:
    """What torch's DataLoader yields under MegatronPretrainingSampler: whole rows, with every field.

    Each iter() starts at `consumed_samples`, on the data that `dataset` was made from. A `collate_fn` gets
    each micro-batch as a list of its samples.
    """

    def __init__(
        self,
        dataset: GPTDataset,
        consumed_samples: int,
        micro_batch_size: int,
        data_parallel_rank: int,
        data_parallel_size: int,
        num_workers: int = 2,
        device: Any = None,
        collate_fn: Collate | None = None,
    ) -> None:
        self.dataset = dataset
        self._collate = collate_fn
        self._keywords = {
            "num_workers": num_workers,
            **dataset.keywords,
            **dataset._pinned_keywords(),
            # Megatron groups micro-batches into steps itself, so each round of the ranks is a step here.
            "micro_batch_size": micro_batch_size,
            "consumed_samples": consumed_samples + dataset._shift,
            "grid": Grid(dp=data_parallel_size),
            "rank": data_parallel_rank,
            "device": device,
        }
        self.loader = Loader(**self._keywords)  #: That of the latest iter(), for its stats().
        self._length = len(self.loader)
        self._is_fresh = True

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        if not self._is_fresh:
            self.loader = Loader(**self._keywords)
        self._is_fresh = False
        if (collate := self._collate) is None:
            return self.loader.batches()
        return self.loader._batches_as(lambda batch: collate(_samples_of(batch)))


def _samples_of(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def build_pretraining_data_loader(dataset: Any, consumed_samples: int, device: Any = None) -> Any:
    """Megatron's function of this name, with dcp's DataLoader for dcp's datasets."""
    from megatron.training.datasets import data_samplers

    if (
        isinstance(dataset, MegatronDataset | BlendedDataset)
        and not release.installed().script_imports_builder
    ):
        raise UsageError(
            f"this {type(dataset).__name__} is Megatron's: {release.name()} imports the dataset builder in "
            "megatron.training.datasets.providers, so replacing it in the script has no effect. Undo the "
            "change to the script, and run it with `python -m dcp_data.megatron SCRIPT ARGS...`"
        )
    if isinstance(dataset, GPTDataset) and len(dataset) == 0:
        return None
    megatrons_function = inspect.unwrap(data_samplers.build_pretraining_data_loader)
    return replace_workers(megatrons_function(dataset, consumed_samples), device)


def replace_workers(loader: Any, device: Any = None) -> Any:
    """dcp's DataLoader with the batches of `loader`, which Megatron or Megatron-Bridge has just built.

    The rank, the sizes and the position come from the sampler of `loader`, so they are right in every release
    and on every grid. A loader of other data, or with a sampler that shuffles, is returned as it is.
    """
    if not isinstance(loader, torch.utils.data.DataLoader) or not isinstance(loader.dataset, GPTDataset):
        return loader
    settings = _settings_of(loader.batch_sampler, loader.dataset)
    if settings is None:
        if isinstance(loader.dataset, ContinuedDataset):
            raise UsageError("a continued run must read its samples in turn: give --dataloader-type single")
        if device is not None:
            raise UsageError(
                f"dcp cannot make batches on {device} under {type(loader.batch_sampler).__name__}: leave out "
                "device, or give --dataloader-type single"
            )
        return loader
    if loader.dataset.split == Split.train and release.has_progress():
        dataset = loader.dataset
        shift = settings[0] + dataset._shift - release.consumed_samples("train")
        continuation.job.state_at = lambda consumed, step: dataset._state_at(consumed + shift, step)
    collate = None if loader.collate_fn is torch.utils.data.default_collate else loader.collate_fn
    return DataLoader(loader.dataset, *settings, loader.num_workers, device, collate)


def _settings_of(sampler: Any, dataset: GPTDataset) -> tuple[int, int, int, int] | None:
    """The consumed samples, the micro-batch size, and the data-parallel rank and size, if dcp can follow."""

    def setting(name: str) -> int:
        return int(release.attribute(sampler, name))

    kind = type(sampler).__name__
    if dataset.split == Split.valid and dataset.keywords["full_validation"]:
        if kind != "MegatronFullValidationSampler":
            return None
        consumed, size = 0, setting("data_parallel_size")
    elif kind == "MegatronPretrainingSampler" and setting("drop_last"):
        consumed = setting("consumed_samples")
        size = setting("micro_batch_times_data_parallel_size") // setting("micro_batch_size")
    else:
        return None
    rows, rank = setting("micro_batch_size"), setting("data_parallel_rank")

    # A later release may keep a sampler's name and change its order.
    for step, samples in zip(range(2), sampler, strict=False):
        first = consumed + (step * size + rank) * rows
        if list(samples) != list(range(first, first + rows)):
            raise release.changed(f"{kind} has another order of samples")
    return consumed, rows, rank, size
