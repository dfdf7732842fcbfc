"""Keeps the loader's state in Megatron's checkpoints, and continues a changed run from it.

The state is saved as the attribute `dcp_state` of Megatron's arguments, which every checkpoint format stores.
Nothing here imports Megatron before the script does.
"""

import functools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from dcp_data._core import UsageError
from dcp_data._dataset import Dataset
from dcp_data._import_hooks import rebind
from dcp_data._megatron.log import log_on_rank_0

State = dict[str, int | str]
Path = str | os.PathLike[str]

_ATTRIBUTE = "dcp_state"
_WRITE_STATE = (
    "Make the state with `dcp-prepare-cache OLD_FLAGS --consumed-samples N --write-state FILE`, and give "
    "--continue-from FILE before the script"
)


@dataclass
class Request:
    """What the user asked of install() or of the launcher."""

    continue_data: bool = False
    continue_from: Path | None = None  # It is used only while the checkpoint holds no state.
    keywords: dict[str, Any] = field(default_factory=dict)  # For the loader of the training data.


@dataclass
class Saved:
    """What a checkpoint holds."""

    state: State
    consumed_train_samples: int  # Megatron's counter at that position.
    continues: bool  # Whether the run has left Megatron's order. If so, it never goes back.


@dataclass
class _Job:
    request: Request = field(default_factory=Request)
    loaded_args: Any = None  # The arguments in the checkpoint that was loaded.
    continues: bool = False
    # Gives the state at a value of Megatron's counter of samples, and at an iteration.
    state_at: Callable[[int, int], State] | None = None


job = _Job()


def ask(request: Request) -> None:
    """Adds to what was asked before, so that a script's bare install() keeps the launcher's options."""
    given = {name: value for name, value in request.keywords.items() if value}
    job.request = Request(
        request.continue_data or job.request.continue_data,
        request.continue_from or job.request.continue_from,
        job.request.keywords | given,
    )


def follow_checkpoints(module: ModuleType) -> None:
    """`module` is megatron.training.checkpointing."""
    from dcp_data._megatron import interfaces, release

    check = release.attribute(module, "check_checkpoint_args")
    save = release.attribute(module, "save_checkpoint")
    interfaces.check_parameter(check, "checkpoint_args")
    interfaces.check_parameter(save, "iteration")

    # Megatron calls this function unless it fine-tunes, and a run that is fine-tuned starts its data afresh.
    @functools.wraps(check)
    def note_checkpoint(checkpoint_args: Any, *arguments: Any, **keywords: Any) -> Any:
        if keywords.get("check_training_state", True):
            job.loaded_args = checkpoint_args
        return check(checkpoint_args, *arguments, **keywords)

    @functools.wraps(save)
    def save_with_state(iteration: int, *arguments: Any, **keywords: Any) -> Any:
        setattr(module.get_args(), _ATTRIBUTE, _from_rank_0(lambda: _text_to_save(iteration)))
        return save(iteration, *arguments, **keywords)

    rebind(module, "check_checkpoint_args", note_checkpoint)
    rebind(module, "save_checkpoint", save_with_state)


def _text_to_save(iteration: int) -> str | None:
    from dcp_data._megatron import release

    if job.state_at is None:  # This job has read no training data, so what it loaded still holds.
        return getattr(job.loaded_args, _ATTRIBUTE, None)
    consumed = release.consumed_samples("train")
    return json.dumps(vars(Saved(job.state_at(consumed, iteration), consumed, job.continues)))


def _from_rank_0(compute: Callable[[], str | None]) -> str | None:
    """Most ranks read no data, and Megatron expects the same arguments on all of them."""
    import torch.distributed

    if not torch.distributed.is_initialized() or torch.distributed.get_world_size() == 1:
        return compute()
    values = [compute() if torch.distributed.get_rank() == 0 else None]
    torch.distributed.broadcast_object_list(values, src=0)
    return values[0]


def training_keywords(keywords: dict[str, Any] | None) -> dict[str, Any]:
    """What the loader of the training data needs besides the job's own options.

    `keywords` are those options, if stock Megatron would have read the same samples in the same order.
    In a continued run the result has `continue_from`, and in `consumed_samples` the position to start at.
    """
    from dcp_data._megatron import release

    request = job.request
    text = getattr(job.loaded_args, _ATTRIBUTE, None)
    saved = Saved(**json.loads(text)) if text is not None else None
    is_asked = request.continue_data or request.continue_from is not None
    job.continues = bool(saved and saved.continues) or bool(request.keywords.get("epoch_by_epoch"))
    if not (is_asked or job.continues):
        return request.keywords
    if not release.has_progress():
        if is_asked:
            raise UsageError("dcp can continue a run only in Megatron-LM's own training loop")
        return request.keywords

    consumed = release.consumed_samples("train")
    if consumed == 0:  # The run is new, or it only evaluates.
        return request.keywords
    saved = saved or _without_saved_state(keywords, consumed)
    job.continues = True
    # The two counters differ after --override-ckpt-iteration.
    position = int(saved.state["consumed_samples"]) + consumed - saved.consumed_train_samples
    log_on_rank_0(f"dcp continues each dataset from where it stood at sample {consumed}")
    return request.keywords | {"continue_from": saved.state, "consumed_samples": position}


def _without_saved_state(keywords: dict[str, Any] | None, consumed: int) -> Saved:
    if (path := job.request.continue_from) is not None:
        with open(path) as file:
            state = json.load(file)
        if state.get("consumed_samples") != consumed:
            raise UsageError(
                f"{path} is a state at sample {state.get('consumed_samples')}, but the checkpoint is at "
                f"sample {consumed}. {_WRITE_STATE}"
            )
        return Saved(state, consumed, True)
    if keywords is None or job.loaded_args is None:
        raise UsageError(f"the checkpoint does not say which samples the run has read. {_WRITE_STATE}")
    return Saved(_stock_state(job.loaded_args, keywords, consumed), consumed, True)


def _stock_state(old: Any, keywords: dict[str, Any], consumed: int) -> State:
    """The state of a run of stock Megatron, from the arguments in its checkpoint."""
    from megatron.training import global_vars

    from dcp_data._megatron import release

    if old.dataloader_type not in (None, "single"):
        raise UsageError(f"a run with --dataloader-type {old.dataloader_type} cannot be continued")
    for name in ("data_args_path", "per_split_data_args_path"):
        if (path := getattr(old, name)) is not None and path == getattr(global_vars.get_args(), name):
            raise UsageError(
                f"{path} lists the datasets of both the old run and the new one, so it may have been edited. "
                f"Keep the old list there and give the new one another name. Or: {_WRITE_STATE}"
            )

    # The phase that the last sample was read in ends the run, as far as the state is concerned.
    iteration, batch = release.iteration(), old.global_batch_size
    transitions = old.phase_transition_iterations or []
    end = min(
        [
            old.train_samples or old.train_iters * batch,
            *(step * batch for step in transitions if step >= iteration),
        ]
    )
    per_split = ("train_data_path", "valid_data_path", "test_data_path", "per_split_data_args_path")
    names = (
        "data_path",
        "data_args_path",
        *per_split,
        "split",
        "seed",
        "seq_length",
        "mid_level_dataset_surplus",
    )
    old_keywords: dict[str, Any] = {name: getattr(old, name) for name in names} | {
        "sample_counts": [end, 0, 0],
        "global_batch_size": batch,
        "phase_transition_iterations": [step for step in transitions if step < iteration] or None,
        "consumed_samples": consumed,
        "dataloader_fast_cache_load": False,
        "full_validation": False,
    }
    return Dataset(**keywords | old_keywords)._state_at(consumed, iteration)
