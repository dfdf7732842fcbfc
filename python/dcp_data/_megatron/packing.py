"""Megatron's step of sequence packing: wrap_data_iterator. See docs/guides/megatron-packing.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from megatron.core.rerun_state_machine import RerunDataIterator

from dcp_data._core import Error, UsageError
from dcp_data._grid import Grid
from dcp_data._loader import Loader, Step
from dcp_data._megatron import continuation, release
from dcp_data._megatron.groups import TIMEOUT, Groups, host_group
from dcp_data._megatron.packing_config import (
    cost_keywords,
    has_weight_shards,
    packing_keywords,
    pipeline_keywords,
)
from dcp_data._megatron.samples import samples_in
from dcp_data._request import Batch
from dcp_data._rerouter import Rerouter

_rerouters: dict[Any, Rerouter] = {}


class EndOfData(Error, StopIteration):
    """The data has no further step. Megatron's evaluate() ends on a StopIteration."""


def _job_keywords(config: Any, groups: Groups, data: Any, flags: dict[str, Any]) -> dict[str, Any]:
    """The keywords that a Loader and a Rerouter share. `flags` win over the config."""
    if given := flags.keys() & {"linear_cp_layout", "attention_cp_layout", "cp_partition_mode"}:
        raise UsageError(f"{given.pop()} must be the model's, so set the layout in the config")
    keywords = {"device": groups.device, **packing_keywords(config), **cost_keywords(config), **flags}
    if keywords["sequence_packing_scheduler"] == "default_dynamic_cp":
        keywords.setdefault("dynamic_group_sizes", groups.dynamic_sizes(data))
        keywords = pipeline_keywords(config, groups.pp.size()) | keywords
    return keywords


class PackedLoader(Loader):
    """A Loader of this rank's packs, for wrap_data_iterator, which then moves no token between ranks.

    The grid, the device, the packing and the position come from the job. Further keywords are the Loader's.
    """

    def __init__(self, config: Any, pg_collection: Any = None, **flags: Any) -> None:
        groups = Groups(pg_collection)
        data = groups.data(has_weight_shards(config))
        cp, tp = groups.cp.size(), groups.tp.size()
        # With no pipeline axis every stage gets every field, as virtual stages and MTP need.
        grid = Grid(tp=tp, cp=cp, dp=data.size() // cp)
        rank = groups.rank_in_plan(data) * tp + groups.tp.rank()
        self._subset = flags.get("subset", "train")
        self._packing = packing_keywords(config)
        keywords = _job_keywords(config, groups, data, flags)
        self._job_position: int | None = None
        if flags.get("consumed_samples") is None:
            self._job_position = release.consumed_samples(self._subset)
            keywords["consumed_samples"] = self._job_position
            if self._subset == "train":
                keywords |= continuation.training_keywords(None)
                continuation.job.state_at = lambda *_: self.state_dict()
        super().__init__(grid=grid, rank=rank, framework="torch", **keywords)
        rows = flags.get("eval_micro_batch_size") if self._subset != "train" else None
        self._microbatch_samples = int(rows or flags.get("micro_batch_size") or 1) * grid.sizes.dp

    def _take_step(self, iterator: Any, config: Any, num_microbatches: int) -> Step:
        """`iterator` is this loader, or a RerunDataIterator around it."""
        now = packing_keywords(config)
        if changed := [name for name in now | self._packing if now.get(name) != self._packing.get(name)]:
            raise UsageError(f"the PackedLoader was made from a config with another {changed[0]}")
        before = self.consumed_samples
        if self._job_position == before:
            if (position := release.consumed_samples(self._subset)) != before:
                raise UsageError(
                    f"the job is at sample {position}, but the PackedLoader is at sample {before}. Make the "
                    "PackedLoader after the checkpoint is loaded"
                )
            self._job_position = None
        step: Step | None = next(iterator, None)
        if step is None:
            raise EndOfData(
                f"the PackedLoader ended at sample {before}. Give it the job's length and batch size"
            )
        taken, wanted = self.consumed_samples - before, num_microbatches * self._microbatch_samples
        if taken not in (0, wanted):  # A rerun takes none.
            raise UsageError(f"the job's step has {wanted} samples, but the PackedLoader's has {taken}")
        return step


class _Packs(RerunDataIterator):  # type: ignore[misc]
    """One step's packs. Each is a batch together with its outline."""

    def __init__(self, packs: list[Batch], step: Step | None) -> None:
        super().__init__(iter(packs))
        self.step = step


def wrap_data_iterator(
    data_iterator: Any,
    config: Any,
    num_microbatches: int,
    pg_collection: Any = None,
    *,
    timeout: float = TIMEOUT,
    **flags: Any,
) -> tuple[Any, int, float, float]:
    """Packs one step: returns its iterator, its micro-batches' count, and the sums of lengths and squares.

    `data_iterator` is a PackedLoader, or yields this data rank's samples. Further keywords are a Rerouter's.
    Where the data ends, every rank raises an Error that is also a StopIteration.
    """
    groups = Groups(pg_collection)
    data = groups.data(has_weight_shards(config))
    keywords = _job_keywords(config, groups, data, flags) | {"timeout": timeout}
    if groups.pp.size() > 1 and not release.attribute(config, "variable_seq_lengths"):
        raise UsageError("packs vary in length, so a pipeline needs config.variable_seq_lengths = True")
    sources = data_iterator if isinstance(data_iterator, list) else [data_iterator]
    source = next((each for each in sources if each is not None), None)
    # Each is made at this point on all its ranks, before anything can fail.
    along_pp = host_group(groups.pp, timeout) if groups.tp.rank() == 0 else None
    along_tp = host_group(groups.tp, timeout)

    step: Step | None = None
    failure: Exception | None = None
    outline: dict[str, Any] = {}
    if along_pp is not None:
        try:
            loader = getattr(source, "iterable", source)
            if isinstance(source, _Packs):
                step = _replayed_step(source)
            elif isinstance(loader, PackedLoader):
                step = loader._take_step(source, config, num_microbatches)
            elif source is not None:
                step = _rerouted_step(source, num_microbatches, groups, data, keywords)
            if step is not None:
                outline = _outline_of(step, keywords["cuda_graph_thd_max_packed_sequences"] is not None)
        except Exception as error:
            message = f"rank {dist.get_rank()}: {type(error).__name__}: {error}"
            failure, outline = error, {"error": message, "ended": isinstance(error, EndOfData)}
        outline = _agreed(along_pp.gather_json(outline))
    summary = along_tp.gather_json({key: value for key, value in outline.items() if key != "packs"})[0]
    if summary.get("ended"):
        raise EndOfData(summary["error"])
    if failure is not None and not isinstance(failure, StopIteration):
        raise failure
    if "error" in summary:
        raise Error(summary["error"])

    stages = config.virtual_pipeline_model_parallel_size or 1
    iterators: list[Any] = [None] * stages
    if along_pp is not None:
        batches = step or [_offsets_of(pack, groups.device) for pack in outline["packs"]]
        packs = [batch | pack for batch, pack in zip(batches, outline["packs"], strict=True)]
        iterators = [_Packs(packs, step) for _ in range(stages)]
    return (
        iterators if stages > 1 else iterators[0],
        summary["count"],
        float(summary["sums"][0]),
        float(summary["sums"][1]),
    )


def _replayed_step(packs: _Packs) -> Step | None:
    """A loop that keeps the result under the source's name passes it back, rewound, for a rerun."""
    if not packs.replaying:
        raise UsageError("this iterator has only one step's packs: pass the data's own for the next")
    return packs.step


def _rerouted_step(
    source: Any, num_microbatches: int, groups: Groups, data: Any, keywords: dict[str, Any]
) -> Step:
    groups.check_plan_order(data)
    sizes = {"context_parallel_size": groups.cp.size(), "tensor_model_parallel_size": groups.tp.size()}
    key = (data, repr(sizes | keywords))
    if key not in _rerouters:
        _rerouters[key] = Rerouter(data, **(sizes | keywords))

    # Megatron's dp_balanced leaves each sample the padding that its dataset gave it.
    keeps_padding = (
        release.installed().has_packing and keywords["sequence_packing_scheduler"] == "dp_balanced"
    )
    samples: list[Any] = []
    failure: Exception | None = None
    try:
        for _ in range(num_microbatches):
            samples += samples_in(next(source), keeps_padding)
    except Exception as error:
        failure = error
    state = b"r" if failure is None else b"e" if isinstance(failure, StopIteration) else b"f"
    states = host_group(data, keywords["timeout"]).all_gather(state).tobytes()
    if b"e" in states and b"f" not in states:
        raise EndOfData("the data iterator has ended")

    def own_share() -> Iterator[Any]:
        # The Rerouter passes a failure on to the other ranks.
        if failure is not None and state == b"f":
            raise failure
        # Context-parallel ranks read the same samples, so each sends a share.
        share, shares = groups.cp.rank(), groups.cp.size()
        yield from samples[len(samples) * share // shares : len(samples) * (share + 1) // shares]

    step = _rerouters[key].reroute(own_share())
    if not step:
        raise Error("no rank has a sample for this step")
    return step


def _outline_of(step: Step, for_graphs: bool) -> dict[str, Any]:
    """What the host knows of a step. A rank without tokens needs no more."""
    assert step.totals is not None
    sums = step.totals[1:] if release.installed().packs_have_real_lengths else step.padded_totals
    numbers = (np.frombuffer(data, np.int32).tolist() for data in step._host_offsets)
    packs = []
    for batch in step:
        real, padded, (dummy_tokens,) = next(numbers), next(numbers), next(numbers)
        packs.append(
            {
                "offsets": [real, padded],
                "dummy_tokens": dummy_tokens,
                "is_whole": batch["padding_mask"].shape[-1] == padded[-1],
                "for_graphs": for_graphs,
                **{key: batch[key] for key in ("max_seqlen", "local_cp_size", "local_cp_rank")},
            }
        )
    return {"count": len(step), "sums": sums, "packs": packs}


def _agreed(outlines: list[dict[str, Any]]) -> dict[str, Any]:
    """One outline, or an error, that is the same on all the pipeline's stages."""
    given = [outline for outline in outlines if outline]
    if errors := [outline for outline in given if "error" in outline]:
        return min(errors, key=lambda outline: outline["ended"])  # The end of the data must hide no failure.
    if not given:
        return {"error": "no pipeline stage has a data iterator on its first tensor-parallel rank"}
    if any(outline != given[0] for outline in given):
        return {
            "error": "the pipeline's stages have different samples for this step, so labels would not match"
        }
    return given[0]


def _offsets_of(pack: dict[str, Any], device: str) -> Batch:
    real, padded = torch.tensor(pack["offsets"], dtype=torch.int32, device="cpu").to(
        device, non_blocking=True
    )
    return {"cu_seqlens": real, "cu_seqlens_padded": padded}
