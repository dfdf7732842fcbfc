"""Weight shards and sequence shards, beside the groups that the installed Megatron itself makes."""

import importlib.metadata
import itertools

import dcp_data
import pytest
import torch
from megatron.core import parallel_state
from megatron.core import utils as megatron_utils
from megatron.training.datasets.data_samplers import MegatronPretrainingSampler
from megatron_job import build_datasets, sample
from torch.testing._internal.distributed.fake_pg import FakeStore
from training_data import NULL_TOKENIZER, batches, random_dataset

VERSION = importlib.metadata.version("megatron-core")
HAS_SEQUENCE_SHARDS = not VERSION.startswith("0.19")
FLAGS = {
    "tp": "--tensor-model-parallel-size",
    "cp": "--context-parallel-size",
    "pp": "--pipeline-model-parallel-size",
    "weight_shards": "--tensor-parallel-num-weight-shards",
    "sequence_shards": "--tensor-parallel-num-sequence-shards",
    "sequence_parallel": "--sequence-parallel",
    "use_tp_pp_dp_mapping": "--use-tp-pp-dp-mapping",
}
GRIDS = [
    (12, dict(tp=2, weight_shards=6)),
    (48, dict(tp=2, weight_shards=6, cp=2, pp=2)),
    (24, dict(weight_shards=2, cp=2, pp=3, use_tp_pp_dp_mapping=True)),
    (16, dict(tp=2, weight_shards=2, cp=2, pp=2)),
]
if HAS_SEQUENCE_SHARDS:
    GRIDS += [
        (8, dict(weight_shards=4, sequence_shards=4)),
        (48, dict(weight_shards=6, sequence_shards=2, cp=2, pp=2)),
        (32, dict(tp=2, weight_shards=8, sequence_shards=4, sequence_parallel=True, cp=2)),
        (16, dict(tp=2, weight_shards=4, sequence_shards=2, sequence_parallel=True, cp=2)),
    ]


def flags_of(sizes):
    words = ([FLAGS[name]] if size is True else [FLAGS[name], str(size)] for name, size in sizes.items())
    return list(itertools.chain(*words))


@pytest.fixture
def megatron_rank():
    """Makes this process one rank of a job. The fake backend needs no other rank to exist."""

    def leave():
        parallel_state.destroy_model_parallel()
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()

    def become(rank, world_size, sizes):
        leave()
        torch.distributed.init_process_group("fake", rank=rank, world_size=world_size, store=FakeStore())
        tp = sizes.get("tp", 1)
        more = {"gtp_remat_size": sizes["weight_shards"] // tp}
        if "sequence_shards" in sizes:
            more["gtp_remat_num_sequence_shards"] = sizes["sequence_shards"] // tp
        if sizes.get("use_tp_pp_dp_mapping"):  # The experts must then have as many replicas as the rest.
            more |= {
                "expert_gtp_remat_size": more["gtp_remat_size"],
                "expert_model_parallel_size": sizes["cp"],
            }
        parallel_state.initialize_model_parallel(
            tensor_model_parallel_size=tp,
            pipeline_model_parallel_size=sizes.get("pp", 1),
            context_parallel_size=sizes.get("cp", 1) * more.get("gtp_remat_num_sequence_shards", 1),
            order="tp-cp-ep-pp-dp" if sizes.get("use_tp_pp_dp_mapping") else "tp-cp-ep-dp-pp",
            create_gloo_process_groups=False,
            **more,
        )
        return {
            "dp": parallel_state.get_data_parallel_group(),
            "cp": parallel_state.get_context_parallel_group(),
            "tp": parallel_state.get_tensor_model_parallel_group(),
            "pp": parallel_state.get_pipeline_model_parallel_group(),
        }

    yield become
    leave()


@pytest.mark.parametrize("world_size, sizes", GRIDS)
def test_every_rank_has_megatrons_groups(megatron_rank, world_size, sizes):
    dp = world_size // (sizes["weight_shards"] * sizes.get("cp", 1) * sizes.get("pp", 1))
    grid = dcp_data.Grid(dp=dp, megatron_version=VERSION, **sizes)
    assert grid.world_size == world_size
    for rank in range(world_size):
        groups = megatron_rank(rank, world_size, sizes)
        assert grid.place_of(rank)._asdict() == {axis: group.rank() for axis, group in groups.items()}
        for axis, group in groups.items():
            assert grid.peers(rank, axis) == torch.distributed.get_process_group_ranks(group)


@pytest.mark.parametrize("world_size, sizes", GRIDS)
def test_ranks_get_megatrons_samples_and_slices(megatron_rank, world_size, sizes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1)
    job = (
        "--data-path a --split 1 --seq-length 16 --micro-batch-size 2 --global-batch-size 24 --train-iters 4"
    )
    flags = [*job.split(), "--eval-interval", 9, *NULL_TOKENIZER, *flags_of(sizes)]
    train = build_datasets(flags)[0]
    for rank in range(1, world_size, 5):
        groups = megatron_rank(rank, world_size, sizes)
        sampler = MegatronPretrainingSampler(len(train), 24, 2, groups["dp"].rank(), groups["dp"].size())
        place = ["--world-size", world_size, "--rank", rank, "--megatron-version", VERSION]
        ours = batches(*flags, *place, "--step", 1)
        assert len(ours) == 12 // groups["dp"].size()
        for batch, numbers in zip(ours, sampler, strict=False):
            whole = {
                key: torch.tensor([sample(train, i)[key] for i in numbers]) for key in ("tokens", "labels")
            }
            sliced = megatron_utils.get_batch_on_this_cp_rank(whole, False, cp_group=groups["cp"])
            assert {key: batch[key] for key in whole} == {key: sliced[key].tolist() for key in whole}
