"""dcp_data.megatron.install(): what it replaces, what it refuses, and releases that it does not know.

install() lasts as long as its process, so each case has a process of its own.
"""

import functools
import itertools
import os
from unittest import mock

import dcp_data
import dcp_data.megatron as ours
import pytest
import torch
from megatron.core import package_info, parallel_state
from megatron.core.datasets import blended_megatron_dataset_builder as builders
from megatron.core.datasets import data_schedule
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.pipeline_parallel import schedules
from megatron.core.rerun_state_machine import RerunDataIterator
from megatron.core.tokenizers import MegatronTokenizer
from megatron.training import global_vars, training
from megatron.training.datasets import data_samplers
from megatron_job import RELEASE, _parse, global_variables
from megatron_on_cpu import pretend_to_have_a_gpu
from ranks import on_ranks
from training_data import VOCAB_SIZE, random_dataset

JOB = """--train-iters 5 --eval-interval 5 --eval-iters 1 --global-batch-size 2 --micro-batch-size 2
    --num-workers 0"""


def in_own_process(test):
    """The test's only fixture is tmp_path, which becomes its current folder."""

    @functools.wraps(test)
    def wrapper(tmp_path, **parameters):
        on_ranks(1, _run_test, test.__name__, tmp_path, parameters)

    return wrapper


def _run_test(_, name, folder, parameters):
    os.chdir(folder)
    random_dataset("a", 0)
    parallel_state.initialize_model_parallel(create_gloo_process_groups=False)
    pretend_to_have_a_gpu()
    _run_test.__globals__[name].__wrapped__(folder, **parameters)


def datasets(builder, sizes):
    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=16,
        blend=(["a"], None),
        split="8,1,1",
        tokenizer=MegatronTokenizer.from_pretrained(
            metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE
        ),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    return builder(GPTDataset, sizes, lambda: True, config).build()


def set_up_data(provider, flags=""):
    with global_variables(_parse(f"{JOB} {flags}".split(), 0)):
        return training.build_train_valid_test_data_iterators(provider)


@in_own_process
def test_modules_that_were_imported_before_are_changed_and_one_line_is_logged(tmp_path):
    with mock.patch("logging.Logger.warning") as log:
        ours.install()
        ours.install()
    [[line]] = [call.args for call in log.call_args_list]
    assert f"of megatron-core {package_info.__version__}" in line
    assert ("packing and planner" in line) == (RELEASE >= (0, 20))

    importer = builders
    if RELEASE >= (0, 21):
        from megatron.training.datasets import providers as importer
    assert importer.BlendedMegatronDatasetBuilder is ours.BlendedMegatronDatasetBuilder
    if RELEASE >= (0, 20):
        assert training.wrap_data_iterator is data_schedule.wrap_data_iterator is ours.wrap_data_iterator
    with global_variables(_parse(JOB.split(), 0)):
        provider = functools.partial(datasets, importer.BlendedMegatronDatasetBuilder)
        train, [valid], test = training.build_train_valid_test_data_loaders(provider)
    assert type(train) is type(valid) is type(test) is ours.DataLoader


@in_own_process
def test_a_provider_of_other_data_is_refused(tmp_path):
    megatrons_builder = builders.BlendedMegatronDatasetBuilder
    ours.install()
    for flags in ("", "--skip-train", "--dataloader-type cyclic"):
        with pytest.raises(
            dcp_data.UsageError, match=r"megatron.core.\S+GPTDataset, which dcp did not supply"
        ):
            set_up_data(functools.partial(datasets, megatrons_builder), flags)
    with pytest.raises(dcp_data.UsageError, match="list_iterator, which dcp did not supply"):
        set_up_data(lambda _: (iter([{}]), None, None), "--dataloader-type external")


@in_own_process
def test_data_from_dcp_may_be_wrapped_and_validation_data_may_be_the_jobs_own(tmp_path):
    ours.install()
    train = datasets(ours.BlendedMegatronDatasetBuilder, [10, 2, 2])[0]
    expected = train[0]["tokens"].tolist()
    subset = torch.utils.data.Subset(train, range(8))
    for flags, provided in {
        "": (subset, torch.utils.data.TensorDataset(torch.ones(4)), None),
        "--dataloader-type external": ((batch for batch in ours.DataLoader(train, 0, 2, 0, 1)), None, None),
    }.items():
        iterator = set_up_data(lambda _, provided=provided: provided, flags)[0]
        assert next(iterator.iterable)["tokens"][0].tolist() == expected


@in_own_process
def test_only_a_source_of_samples_counts_as_dcps(tmp_path):
    ours.install()
    train = datasets(ours.BlendedMegatronDatasetBuilder, [10, 2, 2])[0]
    script = {"loader": ours.DataLoader(train, 0, 2, 0, 1)}
    exec("def batches():\n    yield from loader", script)
    set_up_data(lambda _: (script["batches"](), None, None), "--dataloader-type external")
    with pytest.raises(dcp_data.UsageError, match="which dcp did not supply"):
        set_up_data(
            lambda _: (iter([{"grid": dcp_data.Grid(dp=2)}]), None, None), "--dataloader-type external"
        )
    # A middle pipeline stage has no training data, but may have the job's own validation data.
    set_up_data(lambda _: (None, torch.utils.data.TensorDataset(torch.ones(4)), None), "")


@in_own_process
def test_other_data_is_refused_wherever_training_starts(tmp_path):
    ours.install()
    other = RerunDataIterator(itertools.repeat({}))
    for start in (
        lambda: schedules.forward_step(None, other),
        lambda: training.train(None, None, None, None, other),
        lambda: training.train_step(None, [None, other]),
    ):
        with pytest.raises(dcp_data.UsageError, match="itertools.repeat, which dcp did not supply"):
            start()


def pretend_to_be_a_later_release():
    mock.patch.multiple(package_info, MINOR=99, __version__="0.99.0").start()


@pytest.mark.skipif(RELEASE < (0, 21), reason="a later release is expected to be like the newest one")
@in_own_process
def test_a_later_release_with_the_same_interfaces_works(tmp_path):
    pretend_to_be_a_later_release()
    with mock.patch("logging.Logger.warning") as log:
        ours.install()
    assert "0.99.0, a release that dcp has not been tested with" in log.call_args.args[0]
    train = set_up_data(functools.partial(datasets, builders.BlendedMegatronDatasetBuilder))[0]
    assert next(train.iterable)["tokens"].shape == (2, 16)


def wrap_data_iterator(data_iterator, config, num_microbatches, pg_collection, drop_longest): ...
def get_batch_on_this_rank_for_sequence_packing(data_iterator, vp_stage): ...
def build_pretraining_data_loader(dataset, consumed_samples, skipped_samples): ...
def train_step(forward_step_func, batches): ...


CHANGES = {
    "new parameter, drop_longest": lambda: setattr(data_schedule, "wrap_data_iterator", wrap_data_iterator),
    "moved its parameter vp_stage": lambda: setattr(
        data_schedule,
        "get_batch_on_this_rank_for_sequence_packing",
        get_batch_on_this_rank_for_sequence_packing,
    ),
    "build_pretraining_data_loader takes .*skipped_samples": lambda: setattr(
        data_samplers, "build_pretraining_data_loader", build_pretraining_data_loader
    ),
    "BlendedMegatronDatasetBuilder takes .*epochs": lambda: setattr(
        builders.BlendedMegatronDatasetBuilder, "__init__", lambda self, cls, sizes, config, epochs: None
    ),
    "train_step has no parameter data_iterator": lambda: setattr(training, "train_step", train_step),
    "training has no wrap_data_iterator": lambda: delattr(training, "wrap_data_iterator"),
    "TrainState has no consumed_train_samples": lambda: delattr(
        global_vars.TrainState, "consumed_train_samples"
    ),
}


@pytest.mark.skipif(RELEASE < (0, 21), reason="a later release is expected to be like the newest one")
@pytest.mark.parametrize("error", CHANGES)
@in_own_process
def test_a_later_release_with_a_changed_interface_stops_by_name(tmp_path, error):
    pretend_to_be_a_later_release()
    CHANGES[error]()
    with pytest.raises(dcp_data.UsageError, match=f"megatron-core 0.99.0: .*{error}"):
        ours.install()
