"""Puts dcp's datasets, loader and packing in place of Megatron's and Megatron-Bridge's.

Each of their modules is changed right after it is imported. Nothing here imports Megatron before the script
does, so the imports of Megatron and of the adapter are inside the functions.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from dcp_data._core import __version__, name_flags_in_messages
from dcp_data._import_hooks import after_import, rebind
from dcp_data._megatron import continuation
from dcp_data._megatron.guard import Guard, admit
from dcp_data._megatron.log import log_on_rank_0

_guard = Guard()


def install(
    *,
    continue_data: bool = False,
    continue_from: continuation.Path | None = None,
    epoch_by_epoch: bool = False,
    mask_documents: continuation.Path | None = None,
) -> None:
    """Makes Megatron and Megatron-Bridge use dcp's datasets, loader, packing and planner in this process.

    Call it before the job builds its datasets. Modules that are already imported are changed too. From then
    on, it is an error to train on data that dcp did not supply. Further calls only set options.

    With `continue_data`, a run whose data flags have changed since its checkpoint goes on from where each
    dataset stopped. `continue_from` names a state file for a checkpoint that does not say enough. The other
    two options are the Loader's, and apply to the training data.
    """
    keywords = {"epoch_by_epoch": epoch_by_epoch, "mask_documents": mask_documents}
    continuation.ask(continuation.Request(continue_data, continue_from, keywords))
    install_on_import()
    importlib.import_module("megatron.core")
    # A changed interface is then reported here. A job that uses only megatron.core may lack the module.
    with contextlib.suppress(ImportError):
        importlib.import_module("megatron.training.training")


@functools.cache
def install_on_import() -> None:
    name_flags_in_messages()
    after_import(
        {
            "megatron.core": _replace_in_core,
            "megatron.training.checkpointing": continuation.follow_checkpoints,
            "megatron.training.datasets.data_samplers": _replace_megatrons_loader,
            "megatron.training.training": _guard_megatrons_training,
            "megatron.bridge.data.samplers": _replace_loader,
            "megatron.bridge.data.loaders": _guard_bridges_loaders,
            "megatron.bridge.training.train": _guard_training,
        }
    )


def _replace_in_core(_: ModuleType) -> None:
    from megatron.core.datasets import blended_megatron_dataset_builder as builders
    from megatron.core.pipeline_parallel import schedules

    from dcp_data._megatron import interfaces, release
    from dcp_data._megatron.datasets import BlendedMegatronDatasetBuilder, MegatronsBuilder

    interfaces.check_builder(MegatronsBuilder)
    rebind(builders, "BlendedMegatronDatasetBuilder", BlendedMegatronDatasetBuilder)
    _guard_argument(schedules, "forward_step", "data_iterator", as_last_resort=True)
    parts = "datasets, loader, packing and planner" if _replace_packing() else "datasets and loader"
    caveat = "" if release.is_known() else ", a release that dcp has not been tested with"
    log_on_rank_0(f"dcp {__version__} replaced the {parts} of {release.name()}{caveat}")


def _replace_packing() -> bool:
    """Returns whether this Megatron has sequence packing."""
    from megatron.core.datasets import data_schedule

    from dcp_data._megatron import interfaces, release
    from dcp_data._megatron.batch import get_batch_on_this_rank_for_sequence_packing
    from dcp_data._megatron.packing import wrap_data_iterator

    if not release.installed().has_packing and not hasattr(data_schedule, "wrap_data_iterator"):
        return False
    replacements: dict[str, Callable[..., Any]] = {
        "wrap_data_iterator": wrap_data_iterator,
        "get_batch_on_this_rank_for_sequence_packing": get_batch_on_this_rank_for_sequence_packing,
    }
    for name, function in replacements.items():
        interfaces.check_replacement(release.attribute(data_schedule, name), function)
        rebind(data_schedule, name, function)
    return True


def _replace_megatrons_loader(module: ModuleType) -> None:
    from dcp_data._megatron import interfaces

    interfaces.check_samplers(module)
    _replace_loader(module)


def _replace_loader(module: ModuleType) -> None:
    from dcp_data._megatron import release
    from dcp_data._megatron.loader import replace_workers

    original = release.attribute(module, "build_pretraining_data_loader")

    @functools.wraps(original)
    def build(*arguments: Any, **keywords: Any) -> Any:
        return replace_workers(original(*arguments, **keywords))

    rebind(module, "build_pretraining_data_loader", build)


def _guard_megatrons_training(module: ModuleType) -> None:
    from dcp_data._megatron import interfaces

    interfaces.check_training(module)
    _guard_loaders(module)
    _guard_training(module)


def _guard_bridges_loaders(module: ModuleType) -> None:
    from dcp_data._megatron import interfaces, release

    original = release.attribute(module, "build_train_valid_test_datasets")
    interfaces.check_parameter(original, "cfg")

    @functools.wraps(original)
    def build(cfg: Any, *arguments: Any, **keywords: Any) -> Any:
        datasets = original(cfg, *arguments, **keywords)
        # Only the configs of variable-length samples have this setting.
        if getattr(cfg.dataset, "enable_global_batch_packing", False):
            admit(list(datasets))
        return datasets

    rebind(module, "build_train_valid_test_datasets", build)
    _guard_loaders(module)


def _guard_loaders(module: ModuleType) -> None:
    from dcp_data._megatron import release

    name = "build_train_valid_test_data_loaders"
    rebind(module, name, _guard.of_loaders(release.attribute(module, name), release.job_skips_training))


def _guard_training(module: ModuleType) -> None:
    _guard_argument(module, "train", "train_data_iterator")
    # From 0.21 on, a script can give the loop another iterator at any step.
    _guard_argument(module, "train_step", "data_iterator")


def _guard_argument(module: ModuleType, name: str, parameter: str, *, as_last_resort: bool = False) -> None:
    from dcp_data._megatron import interfaces, release

    function = release.attribute(module, name)
    interfaces.check_parameter(function, parameter)
    rebind(module, name, _guard.of_argument(function, parameter, as_last_resort=as_last_resort))
