"""Megatron-Bridge's own data set-up and packing on two ranks, before and after install().

Importing Megatron-Bridge takes long, so each rank does it once, for all the cases.
"""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dcp_data
import dcp_data.megatron as ours
import pytest
import torch
from megatron.core import parallel_state
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.tokenizers import MegatronTokenizer
from megatron.core.transformer import TransformerConfig
from megatron_on_cpu import pretend_to_have_a_gpu
from ranks import on_ranks
from training_data import VOCAB_SIZE, random_dataset


def set_up_data(dataset, provider=None, consumed=(0, 0)):
    """The iterators, as megatron.bridge.training.setup makes them."""
    from megatron.bridge.data import loaders, utils
    from megatron.bridge.training import config, state

    job = SimpleNamespace(
        dataset=dataset,
        model=None,
        train=config.TrainingConfig(train_iters=10, global_batch_size=8, micro_batch_size=2),
        validation=config.ValidationConfig(eval_iters=2, eval_interval=5),
    )
    progress = state.TrainState(consumed_train_samples=consumed[0], consumed_valid_samples=consumed[1])
    provider = provider or utils.get_dataset_provider(dataset)
    return loaders.setup_data_iterators(job, progress, 1, provider, parallel_state.get_data_parallel_group())


def gpt_config(kind="GPTDatasetConfig", **settings):
    from megatron.bridge.training import config

    flags = dict.fromkeys(["reset_position_ids", "reset_attention_mask", "eod_mask_loss"], True)
    dataset = getattr(config, kind)(seq_length=16, random_seed=3, num_workers=0, **flags, **settings)
    dataset.dataloader_type = dataset.dataloader_type or "single"
    dataset.finalize()
    dataset.tokenizer = MegatronTokenizer.from_pretrained(
        metadata_path={"library": "null-text"}, vocab_size=VOCAB_SIZE
    )
    return dataset


def gpt_batches(consumed, **settings):
    dataset = gpt_config(data_path="2 a 1 b", split="8,1,1", path_to_cache="cache", **settings)
    iterators = set_up_data(dataset, consumed=consumed)
    batches = [next(iterator.iterable) for iterator in iterators for _ in range(4)]
    return [{key: values.tolist() for key, values in batch.items()} for batch in batches]


class Chats(torch.utils.data.Dataset):
    collate_fn = staticmethod(list)

    def __len__(self):
        return 200

    def __getitem__(self, number):
        from megatron.bridge.data.packing.global_batch import build_unpacked_sequence_sample

        ids = torch.arange(number, number + 4 + number * 7 % 23)
        return build_unpacked_sequence_sample(
            ids[:-1], ids[1:], ids[1:] % 2, pad_to_multiple_of=4, pad_token_id=0
        )


def packs():
    from megatron.bridge.data.base import DataloaderConfig
    from megatron.bridge.training import global_batch_packing as packing

    assert packing.probe_global_batch_packing_support("dp_balanced") is None
    dataset = DataloaderConfig(dataloader_type="single", num_workers=0)
    dataset.finalize()
    dataset.enable_global_batch_packing = True
    train = set_up_data(dataset, lambda *_: (Chats(), None, None))[0]
    model = TransformerConfig(
        num_layers=1, hidden_size=8, num_attention_heads=1, calculate_per_token_loss=True
    )
    model.sequence_packing_scheduler, model.max_seqlen_per_dp_cp_rank = "dp_balanced", 48
    groups = ProcessGroupCollection.use_mpu_process_groups()
    step, count, *sums = packing.wrap_data_iterator_for_global_batch_packing(train, model, 4, groups)
    batches = [
        packing.get_batch_for_global_batch_packing(step, model, pg_collection=groups, vp_stage=None)
        for _ in range(count)
    ]
    return sums, [
        [*(batch[i].tolist() for i in (0, 1, 2, 4, 6)), batch[5].cu_seqlens_q.tolist()] for batch in batches
    ]


def refusal(function, *arguments):
    with pytest.raises(dcp_data.UsageError) as caught:
        function(*arguments)
    return str(caught.value)


def before_and_after_install(rank, folder):
    os.chdir(folder)
    import bridge_on_cpu  # noqa: F401
    from megatron.bridge.data import loaders
    from megatron.bridge.training import train

    parallel_state.initialize_model_parallel(create_gloo_process_groups=False)
    pretend_to_have_a_gpu()

    def cases():
        return {
            "fresh": gpt_batches((0, 0)),
            "resumed": gpt_batches((40, 16)),
            "cyclic": gpt_batches((40, 16), dataloader_type="cyclic"),
            "packs": packs(),
        }

    stock = cases()
    ours.install()
    dataset = ours.BlendedMegatronDatasetBuilder(
        ours.GPTDataset, [8, 0, 0], lambda: True, gpt_config(data_path="a", split="1")
    ).build()[0]
    return {
        "stock": stock,
        "ours": cases(),
        "loader": type(loaders.build_pretraining_data_loader(dataset, 0, "single", 2, 0, True)).__module__,
        "mock": refusal(set_up_data, gpt_config("MockGPTDatasetConfig")),
        "own": refusal(set_up_data, gpt_config(data_path="a", split="1"), lambda *_: (Chats(), None, None)),
        "step": refusal(train.train_step, None, iter([{}])),
    }


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    random_dataset(folder / "a", 1)
    random_dataset(folder / "b", 2)
    return on_ranks(2, before_and_after_install, folder)


@pytest.mark.parametrize("case", ["fresh", "resumed", "cyclic", "packs"])
def test_the_batches_are_those_of_stock_megatron_bridge(ranks, case):
    assert [rank["ours"][case] for rank in ranks] == [rank["stock"][case] for rank in ranks]
    assert ranks[0]["ours"][case] != ranks[1]["ours"][case]


def test_the_loader_is_dcps_and_other_data_is_refused(ranks):
    assert ranks[0]["loader"].startswith("dcp_data")
    assert "MockGPTDataset" in ranks[0]["mock"]
    assert "Chats, which dcp did not supply" in ranks[0]["own"]
    assert "list_iterator, which dcp did not supply" in ranks[0]["step"]


def test_the_launcher_changes_megatron_bridge_as_it_is_imported(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys; sys.path.append({str(Path(__file__).parents[1] / 'support/megatron_jobs')!r})\n"
        "import bridge_on_cpu\n"
        "from megatron.bridge.data import loaders, utils\n"
        "from megatron.bridge.training import pretrain\n"
        "for function in (loaders.build_pretraining_data_loader, pretrain.train):\n"
        "    assert 'dcp_data' in function.__code__.co_filename\n"
        "assert utils.BlendedMegatronDatasetBuilder.__module__.startswith('dcp_data')\n"
    )
    done = subprocess.run([sys.executable, "-m", "dcp_data.megatron", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("replaced the datasets, loader, packing and planner") == 1
