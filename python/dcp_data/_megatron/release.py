"""What differs between Megatron's releases. No other module of the adapter asks which one is installed."""

import sys
from typing import Any, NamedTuple

from megatron.core import package_info

from dcp_data._core import UsageError

_GLOBAL_VARIABLES = "megatron.training.global_vars"


class Release(NamedTuple):
    """The traits of one release of megatron-core."""

    has_packing: bool  # data_schedule has wrap_data_iterator, and training calls it.
    has_dynamic_context_parallel: bool
    packs_have_real_lengths: bool  # PackedSeqParams' cu_seqlens_q and the sums of a step leave out padding.
    has_run_config: bool  # Settings come from get_run_config(), and progress from get_train_state().
    builder_validates_config: bool  # Otherwise a dataset config checks itself when it is made.
    script_imports_builder: bool  # Otherwise megatron.training.datasets.providers imports it.


_RELEASES = {
    (0, 19): Release(
        has_packing=False,
        has_dynamic_context_parallel=False,
        packs_have_real_lengths=False,
        has_run_config=False,
        builder_validates_config=False,
        script_imports_builder=True,
    ),
    (0, 20): Release(
        has_packing=True,
        has_dynamic_context_parallel=False,
        packs_have_real_lengths=False,
        has_run_config=False,
        builder_validates_config=False,
        script_imports_builder=True,
    ),
    (0, 21): Release(
        has_packing=True,
        has_dynamic_context_parallel=True,
        packs_have_real_lengths=True,
        has_run_config=True,
        builder_validates_config=True,
        script_imports_builder=False,
    ),
}


def version() -> tuple[int, int]:
    return int(package_info.MAJOR), int(package_info.MINOR)


def name() -> str:
    return f"megatron-core {package_info.__version__}"


def is_known() -> bool:
    return version() in _RELEASES


def installed() -> Release:
    """The installed release's traits. An unknown release is expected to have those of the nearest one."""
    return _RELEASES[min(max(version(), min(_RELEASES)), max(_RELEASES))]


def changed(what: str) -> UsageError:
    """The error for an interface of Megatron that is not as dcp expects."""
    known = ", ".join(f"{major}.{minor}" for major, minor in _RELEASES)
    return UsageError(
        f"dcp cannot run with {name()}: {what}. Upgrade dcp, or install a release that it knows ({known})"
    )


def attribute(owner: Any, path: str) -> Any:
    """getattr along a dotted path. A missing attribute is an error, since a default could change the data."""
    for step in path.split("."):
        if not hasattr(owner, step):
            raise changed(f"{getattr(owner, '__name__', type(owner).__name__)} has no {step}")
        owner = getattr(owner, step)
    return owner


def validate_dataset_config(config: Any) -> None:
    """Runs the checks that Megatron's builder would."""
    if installed().builder_validates_config:
        attribute(config, "validate")()


def cache_version(tokenizer: Any) -> str:
    """The megatron_version whose cache names this job's Megatron uses."""
    # The names hold the tokenizer's class, which 0.20 changed. The class also tells for a fork.
    if type(tokenizer).__name__ == "MegatronTokenizerText":
        return "main"
    return "0.19"


def split_by_layout(batch: dict[str, Any], dynamic_cp: bool, **keywords: Any) -> Any:
    """Megatron's ContextParallelBatch of a whole pack."""
    from megatron.core.context_parallel import get_batches_on_this_cp_rank

    flag = "dynamic_cp" if installed().has_dynamic_context_parallel else "is_hybrid_cp"
    return get_batches_on_this_cp_rank(batch, **{flag: dynamic_cp}, **keywords)


def consumed_samples(subset: str) -> int:
    """The samples of "train", "valid" or "test" that the job has consumed since the start of its run.

    It is 0 where Megatron starts its own loader afresh, and in a program without Megatron's global variables.
    """
    if subset == "test":
        return 0
    progress = _progress()
    if progress is None:
        if "megatron.bridge.training.setup" in sys.modules:
            raise UsageError(
                "Megatron-Bridge keeps its position where dcp cannot read it, so give consumed_samples="
            )
        return 0
    if _is_set("validation", "skip_train") or (
        subset == "valid" and _is_set("validation", "full_validation")
    ):
        return 0
    return int(attribute(progress, f"consumed_{subset}_samples"))


def has_progress() -> bool:
    """Whether the job keeps its counters in Megatron's global variables."""
    return _progress() is not None


def iteration() -> int:
    return int(attribute(_progress(), "iteration"))


def sampler_range(samples: int) -> tuple[int, int]:
    """Where Megatron's sampler will start, and how many training samples the phase has left.

    `samples` is the size that Megatron asks of the training data. Without --train-samples, Megatron counts it
    as if the batch size had never changed.
    """
    args = attribute(sys.modules[_GLOBAL_VARIABLES], "_GLOBAL_ARGS")
    consumed, transitions = consumed_samples("train"), attribute(args, "phase_transition_iterations")
    phase_start = max(step for step in (0, *(transitions or ())) if step <= iteration())
    counted = (iteration() - phase_start) * int(_setting("train", "global_batch_size"))
    if transitions:
        return counted, samples - counted
    return consumed, samples - (consumed if _setting("train", "train_samples") else counted)


def job_skips_training() -> bool:
    return _progress() is not None and _is_set("validation", "skip_train")


def job_packs_sequences() -> bool:
    """Whether Megatron's training loop will call wrap_data_iterator."""
    if not installed().has_packing or _progress() is None:
        return False
    return _is_set("model.transformer", "sequence_packing_scheduler")


def _progress() -> Any:
    """The object with the job's counters, or None if Megatron's global variables are not set up."""
    variables = sys.modules.get(_GLOBAL_VARIABLES)
    if variables is None:
        return None
    args = attribute(variables, "_GLOBAL_ARGS")
    if not installed().has_run_config:
        return args
    state = attribute(variables, "get_train_state")()
    # A loop of the user's own may have no train state, and keep its counters in args as before.
    return args if state is None and hasattr(args, "consumed_train_samples") else state


def _is_set(section: str, flag: str) -> bool:
    return bool(_setting(section, flag))


def _setting(section: str, flag: str) -> Any:
    variables = sys.modules[_GLOBAL_VARIABLES]
    if installed().has_run_config and attribute(variables, "is_run_config_initialized")():
        return attribute(attribute(variables, "get_run_config")(), f"{section}.{flag}")
    args = attribute(variables, "_GLOBAL_ARGS")
    # A known release's parser always adds the flag, so args without it are the user's own, and leave it off.
    if is_known() and not hasattr(args, flag):
        return None
    return attribute(args, flag)
