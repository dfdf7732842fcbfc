"""Checks that the parts of Megatron that dcp replaces or reads are as dcp expects.

They run on every release, since forks and development branches share version numbers with releases.
"""

import dataclasses
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from dcp_data._megatron import release


def check_builder(builder: Any) -> None:
    _expect_parameters(builder, "cls", "sizes", "is_built_on_rank", "config")
    _expect_parameters(release.attribute(builder, "build"), "self")


def check_samplers(module: ModuleType) -> None:
    """`module` is megatron.training.datasets.data_samplers."""
    _expect_parameters(
        release.attribute(module, "build_pretraining_data_loader"), "dataset", "consumed_samples"
    )
    _expect_parameters(
        release.attribute(module, "MegatronPretrainingSampler"),
        "total_samples",
        "consumed_samples",
        "micro_batch_size",
        "data_parallel_rank",
        "data_parallel_size",
        "drop_last",
    )


def check_training(module: ModuleType) -> None:
    """`module` is megatron.training.training. It must use what dcp replaces, under the same names."""
    traits = release.installed()
    release.attribute(module, "build_pretraining_data_loader")
    if traits.has_packing:
        release.attribute(module, "wrap_data_iterator")
    if traits.has_run_config:
        from megatron.training import global_vars

        release.attribute(global_vars, "get_train_state")
        for counter in ("iteration", "consumed_train_samples", "consumed_valid_samples"):
            release.attribute(global_vars, f"TrainState.{counter}")


def check_replacement(original: Callable[..., Any], replacement: Callable[..., Any]) -> None:
    """Every call that `original` accepts must mean the same to `replacement`."""
    theirs, ours = (inspect.signature(function).parameters for function in (original, replacement))
    for position, (name, parameter) in enumerate(theirs.items()):
        if name not in ours:
            raise release.changed(f"{original.__qualname__} has a new parameter, {name}")
        if parameter.kind != parameter.KEYWORD_ONLY and list(ours).index(name) != position:
            raise release.changed(f"{original.__qualname__} has moved its parameter {name}")


def check_parameter(function: Callable[..., Any], name: str) -> None:
    if name not in inspect.signature(function).parameters:
        raise release.changed(f"{function.__qualname__} has no parameter {name}")


def check_fields(config: Any, config_class: Any, known: set[str]) -> None:
    """A field that dcp does not know may change the data, so the job must leave it at its default."""
    for field in dataclasses.fields(config_class):
        if field.name in known or not field.init:
            continue
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if getattr(config, field.name) != default:
            raise release.changed(f"the job sets {config_class.__name__}.{field.name}, which is new to dcp")


def _expect_parameters(function: Callable[..., Any], *expected: str) -> None:
    found = tuple(inspect.signature(function).parameters)
    if found != expected:
        raise release.changed(
            f"{function.__qualname__} takes ({', '.join(found)}) in place of ({', '.join(expected)})"
        )
