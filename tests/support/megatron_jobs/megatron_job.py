"""Runs the data path of an unmodified Megatron, from its own argument parser on."""

import argparse
import contextlib
import functools
import multiprocessing
import warnings
from types import SimpleNamespace
from unittest import mock

import pytest
import ranks  # noqa: F401  It sets a shorter list of modules to preload.
from megatron.core import package_info
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.tokenizers.utils.build_tokenizer import build_tokenizer
from megatron.training import argument_utils, arguments, global_vars, training
from megatron.training.utils import get_blend_and_blend_per_split

# Otherwise each forked rank would spend seconds on these imports.
multiprocessing.set_forkserver_preload(["pytest", "dcp_data.megatron", "megatron.training", "torch._dynamo"])

RELEASE = (package_info.MAJOR, package_info.MINOR)
needs_packing = pytest.mark.skipif(RELEASE < (0, 20), reason="this release has no sequence packing")


@functools.cache
def _parser():
    return arguments.add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False))


def _parse(flags, iteration):
    args = _parser().parse_args([str(flag) for flag in flags])
    # The defaults that Megatron fills in while it validates a whole model's flags.
    if args.split is None and (args.data_path or args.data_args_path):
        args.split = "969, 30, 1"
    if args.phase_transition_iterations:
        args.phase_transition_iterations = sorted(map(int, args.phase_transition_iterations.split(",")))
    args.eval_global_batch_size = args.eval_global_batch_size or args.global_batch_size
    args.eval_micro_batch_size = args.eval_micro_batch_size or args.micro_batch_size
    args.dataloader_type = args.dataloader_type or "single"
    args.rank, args.iteration = 0, iteration
    if RELEASE >= (0, 21):
        from megatron.training.config.container import update_train_iters
    else:
        update_train_iters = training.update_train_iters
    update_train_iters(args)
    return args


@contextlib.contextmanager
def global_variables(args, consumed_train_samples=0, consumed_valid_samples=0):
    """Puts the job's settings and progress where the installed release keeps them, without a model."""
    progress = {
        "consumed_train_samples": consumed_train_samples,
        "consumed_valid_samples": consumed_valid_samples,
    }
    variables = {"_GLOBAL_ARGS": args}
    if RELEASE < (0, 21):
        vars(args).update(progress)
    if RELEASE >= (0, 20):
        config = SimpleNamespace(
            train=args, validation=args, rl=args, model=SimpleNamespace(transformer=args)
        )
        state = global_vars.TrainState(iteration=args.iteration, **progress)
        variables |= {"_GLOBAL_RUN_CONFIG": config, "_GLOBAL_TRAIN_STATE": state}
    if RELEASE >= (0, 21):
        config.data = argument_utils.DataConfig(dataloader=argument_utils.dataloader_config_from_args(args))
    with mock.patch.multiple(global_vars, **variables):
        yield


def build_datasets(flags, iteration=0, sequences_per_dataset=None, **settings):
    """Megatron's train, valid and test datasets for a command line."""
    args = _parse(flags, iteration)
    with global_variables(args):
        sizes = training.get_train_valid_test_num_samples()
    blend, blend_per_split = get_blend_and_blend_per_split(args)
    config = GPTDatasetConfig(
        random_seed=args.seed,
        sequence_length=args.seq_length,
        blend=blend,
        blend_per_split=blend_per_split,
        split=args.split,
        multiple_validation_sets=args.multiple_validation_sets,
        full_validation=args.full_validation,
        path_to_cache=args.data_cache_path,
        tokenizer=build_tokenizer(args),
        reset_position_ids=args.reset_position_ids,
        reset_attention_mask=False,
        eod_mask_loss=args.eod_mask_loss,
        create_attention_mask=False,
        mid_level_dataset_surplus=args.mid_level_dataset_surplus,
        allow_ambiguous_pad_tokens=args.allow_ambiguous_pad_tokens,
        fast_cache_load=args.dataloader_fast_cache_load,
        sequences_per_dataset=sequences_per_dataset,
        **settings,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, config).build()


def sample(dataset, number):
    """One sample as lists. Megatron keeps its first sample's loss mask for later ones, so that is cleared."""
    for part in getattr(dataset, "datasets", [dataset]):
        part.masks_and_position_ids_are_cached = False
    item = dataset[number]
    return {key: item[key].tolist() for key in ("tokens", "labels", "loss_mask", "position_ids")}
