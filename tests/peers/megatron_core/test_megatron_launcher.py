"""Unmodified scripts under `python -m dcp_data.megatron`, beside stock Megatron, on the CPU."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import dcp_data
import numpy as np
import pytest
from megatron_job import RELEASE, needs_packing
from pretrain_runs import SCRIPT, forked, prepare_job

FIELDS = ("tokens", "labels", "loss_mask", "position_ids")
SHORT = "--exit-interval 5"
PACKING = "--calculate-per-token-loss --dataloader-inter-document-masking --max-seqlen-per-dp-cp-rank 48"


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare_job()


def launch(*words, status=0):
    command = [sys.executable, "-m", "dcp_data.megatron", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def test_the_script_sees_what_python_would_show_it():
    Path("folder").mkdir()
    Path("folder/neighbour.py").write_text("STATUS = 3")
    Path("folder/script.py").write_text(
        "import sys, neighbour\n"
        "print(__name__, sys.argv, sys.path[0], 'torch' in sys.modules, sys.modules['__main__'].neighbour)\n"
        "sys.exit(neighbour.STATUS)"
    )
    words = ["folder/script.py", "--help", "-m", "--", "two words"]
    plain = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert launch(*words, status=3).stdout == plain.stdout != ""


def test_a_wrong_command_line_and_a_script_without_megatron_are_reported():
    assert "SCRIPT" in launch(status=2).stderr
    assert "there is no file missing.py" in launch("missing.py", status=2).stderr
    Path("empty.py").touch()
    assert "dcp replaced nothing" in launch("empty.py").stderr


def test_a_process_that_the_script_spawns_has_dcp_too():
    Path("script.py").write_text(
        "import multiprocessing\n"
        "def main():\n"
        "    from megatron.core.datasets import blended_megatron_dataset_builder as builders\n"
        "    print(builders.BlendedMegatronDatasetBuilder.__module__)\n"
        "if __name__ == '__main__':\n"
        "    multiprocessing.get_context('spawn').Process(target=main).start()\n"
    )
    assert launch("script.py").stdout.startswith("dcp_data.")


def test_tensor_and_pipeline_parallelism():
    flags = f"{SHORT} --tensor-model-parallel-size 2 --pipeline-model-parallel-size 2"
    stock = forked(4, flags, dcp=False)
    assert forked(4, flags, dcp=True) == stock
    assert "loss" in stock[3][0]


def test_a_stock_run_is_continued_and_its_state_stays_in_the_checkpoints():
    saving = "--load checkpoint --save checkpoint --save-interval 4 --exit-interval 4"
    forked(2, saving, dcp=False)
    changed = f"{saving} --seq-length 48 --global-batch-size 4 --override-opt-param-scheduler"
    blend = "--data-path 0.9 b_text_document 0.1 a_text_document"
    first = forked(2, changed, dcp=True, data_path=blend, options=["--continue-data"])
    second = forked(2, changed, dcp=True, data_path=blend)

    job = {"split": "8,1,1", "train_iters": 12, "micro_batch_size": 2, "data_parallel_size": 2, "rank": 1}
    old = {"data_path": [0.7, "a_text_document", 0.3, "b_text_document"], "seq_length": 32}
    state = dcp_data.Loader(**job, **old, global_batch_size=8, consumed_samples=32).state_dict()
    new = {"data_path": blend.split()[1:], "seq_length": 48, "global_batch_size": 4}
    expected = [
        batch["tokens"].tolist() for batch in dcp_data.Loader(**job, **new, continue_from=state).batches()
    ]
    assert [batch["tokens"] for batch in first[1] + second[1] if batch["is_training"]] == expected


def test_phases_go_on_where_the_last_one_stopped():
    """The first phase is stock Megatron's. The second is interrupted, and the third has another blend."""
    flags = "--load checkpoint --save checkpoint --save-interval 100 --phase-transition-iterations 3,8"
    flags += " --train-samples 96"
    blend = "--data-path 0.9 b_text_document 0.1 a_text_document"
    runs = [
        forked(1, flags, dcp=False),
        forked(1, f"{flags} --exit-interval 5", dcp=True, options=["--continue-data"]),
        forked(1, flags, dcp=True),
        forked(1, flags, dcp=True, data_path=blend),
    ]
    phases = [[batch["tokens"] for batch in run[0] if batch["is_training"]] for run in runs]
    phases[1:3] = [phases[1] + phases[2]]

    job = {"split": "8,1,1", "seq_length": 32, "global_batch_size": 8, "micro_batch_size": 2}
    first = [0.7, "a_text_document", 0.3, "b_text_document"]
    state, expected = None, []
    for data_path, end in ((first, 24), (first, 64), (blend.split()[1:], 96)):
        loader = dcp_data.Loader(**job, data_path=data_path, train_samples=end, continue_from=state)
        expected.append([batch["tokens"].tolist() for batch in loader.batches()])
        state = loader.state_dict()
    assert [len(phase) for phase in phases] == [12, 20, 16]
    assert phases == expected
    assert phases[1][:12] != phases[0]  # Megatron would have started again.


@needs_packing
def test_a_packed_loader_is_continued_from_the_checkpoint():
    Path("packed.py").write_text(
        "import pretrain_script\n"
        "from dcp_data.megatron import PackedLoader\n"
        "from megatron.training import arguments, get_args\n"
        "def datasets(sizes, vp_stage=None):\n"
        "    args = get_args()\n"
        "    names = 'data_path split seq_length global_batch_size micro_batch_size train_iters'.split()\n"
        "    job = {name: getattr(args, name) for name in names}\n"
        "    config = arguments.core_transformer_config_from_args(args)\n"
        "    return PackedLoader(config, use_varlen_dataset=True, overflow='split', **job), None, None\n"
        "datasets.is_distributed = True\n"
        "pretrain_script.datasets = datasets\n"
        "pretrain_script.main()\n"
    )
    flags = "--load checkpoint --save checkpoint --save-interval 4 --exit-interval 4 --eval-iters 0"
    flags += " --dataloader-type external --calculate-per-token-loss --max-seqlen-per-dp-cp-rank 48"
    flags += " --sequence-packing-scheduler dp_balanced"
    blend = "--data-path 0.9 b_text_document 0.1 a_text_document"
    changed = {"script": "packed.py", "data_path": blend}
    runs = [
        forked(1, flags, dcp=True, script="packed.py"),
        forked(1, f"{flags} --seq-length 48", dcp=True, **changed, options=["--continue-data"]),
        forked(1, f"{flags} --seq-length 48", dcp=True, **changed),
    ]

    def samples(packs):
        return [
            pack["tokens"][0][start : start + length]
            for pack in packs
            for start, length in zip(pack["cu_seqlens_padded"], np.diff(pack["cu_seqlens"]), strict=False)
        ]

    job = {"split": "8,1,1", "global_batch_size": 8, "micro_batch_size": 2, "train_iters": 12}
    job |= {
        "overflow": "split",
        "use_varlen_dataset": True,
        "sequence_packing_scheduler": "dp_balanced",
        "max_seqlen_per_dp_cp_rank": 48,
    }
    old = dcp_data.Loader(**job, data_path=[0.7, "a_text_document", 0.3, "b_text_document"], seq_length=32)
    steps = [next(old) for _ in range(4)]
    steps += dcp_data.Loader(
        **job, data_path=blend.split()[1:], seq_length=48, continue_from=old.state_dict()
    )
    keys = ("tokens", "cu_seqlens", "cu_seqlens_padded")
    expected = [{key: pack[key].tolist() for key in keys} for step in steps for pack in step]
    assert samples(pack for run in runs for pack in run[0]) == samples(expected)


@needs_packing
def test_dp_balanced_packs_equal_stock_megatrons_also_after_a_resume():
    flags = f"{PACKING} --sequence-packing-scheduler dp_balanced"
    stock = forked(2, f"{flags} --save checkpoint --save-interval 6", dcp=False)
    assert forked(2, f"{flags} {SHORT}", dcp=True) == steps(stock, range(5))
    assert forked(2, f"{flags} --load checkpoint --ckpt-step 6", dcp=True) == steps(stock, range(6, 12))
    assert max(len(batch["cu_seqlens"]) for batch in stock[0]) > 3


@needs_packing
def test_megatrons_own_dataset_of_chats_is_packed_by_dcp():
    # All that VarlenDataset needs of Hugging Face's package of this name.
    Path("datasets.py").write_text(
        "load_dataset = None\n"
        "class Dataset(list):\n"
        "    column_names = ['text']\n"
        "    from_list = classmethod(lambda cls, records: cls(records))\n"
    )
    flags = f"{SHORT} --use-varlen-dataset --calculate-per-token-loss --max-seqlen-per-dp-cp-rank 48"
    flags += " --no-create-attention-mask-in-dataloader --null-tokenizer-pad-id 0"
    stock = forked(2, flags, dcp=False, data_path="--data-path a.jsonl")
    assert forked(2, flags, dcp=True, data_path="--data-path a.jsonl") == stock
    with pytest.raises(AssertionError, match=r"UsageError: a_text_document is tokenized"):
        forked(1, flags, dcp=True)


@pytest.mark.skipif(RELEASE < (0, 21), reason="this release has no dynamic context parallelism")
def test_a_dynamic_step_holds_stock_megatrons_samples_and_supervised_tokens():
    def contents(ranks):
        """The tokens of each step, however they are spread over ranks and packs."""
        return Counter(
            (batch["step"], batch["is_training"], *token)
            for batches in ranks
            for batch in batches
            for is_padding, *token in zip(*(batch[key][0] for key in ("padding_mask", *FIELDS)), strict=True)
            if not is_padding
        )

    flags = f"{SHORT} {PACKING} --dynamic-context-parallel --max-seqlen-per-dp-cp-rank 16 --eod-mask-loss"
    stock, ours = (forked(2, flags, dcp=dcp) for dcp in (False, True))
    assert contents(ours) == contents(stock)
    # Five steps and one of validation, of eight rows of 32 tokens.
    assert contents(ours).total() == 6 * 8 * 32


def steps(ranks, numbers):
    return [[batch for batch in batches if batch["step"] in numbers] for batches in ranks]


def test_mock_data_is_refused():
    with pytest.raises(AssertionError, match=r"UsageError.*--mock-data"):
        forked(1, "--mock-data", dcp=True, data_path="")


def test_the_three_lines_work_or_fail_loudly():
    lines = (
        "from dcp_data.megatron import BlendedMegatronDatasetBuilder, build_pretraining_data_loader\n"
        "import megatron.training.training\n"
        "megatron.training.training.build_pretraining_data_loader = build_pretraining_data_loader"
    )
    old = "from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder"
    assert old in SCRIPT.read_text()
    Path("edited.py").write_text(SCRIPT.read_text().replace(old, lines))
    if RELEASE >= (0, 21):
        with pytest.raises(AssertionError, match=r"UsageError.*python -m dcp_data.megatron"):
            forked(1, dcp=False, script="edited.py")
    else:
        assert forked(1, SHORT, dcp=False, script="edited.py") == forked(1, SHORT, dcp=False)
