"""dcp's packing beside that of the installed megatron-core, which has it from 0.20 on."""

import copy
import dataclasses
import inspect
import itertools
import json
import random
import subprocess
from types import SimpleNamespace

import dcp_data
import numpy as np
import pytest
import torch
import torch.distributed as dist
from commands import command_line
from dcp_data import megatron as ours
from megatron.core import parallel_state, utils
from megatron.core.datasets import data_schedule as stock
from megatron.core.rerun_state_machine import RerunDataIterator
from megatron_packing import RELEASE, groups_for, start_job
from packed_job import unpadded, write_chats
from ranks import on_ranks

pytestmark = pytest.mark.skipif(not RELEASE.has_packing, reason="this Megatron has no sequence packing")
needs_dynamic = pytest.mark.skipif(
    not RELEASE.has_dynamic_context_parallel, reason="this Megatron has no dynamic context parallelism"
)

MICROBATCHES, ROWS, STEPS = 4, 2, 2
TOKEN_FIELDS = ("tokens", "labels", "loss_mask", "position_ids")
CONTIGUOUS = {"linear_cp_layout": "contiguous", "attention_cp_layout": "contiguous"}
PADDINGS = [
    {},
    {"pad_packed_seq_alignment": 12},
    {"pad_packed_seq_alignment": "max", "max_seqlen_per_dp_cp_rank": 48},
    {"fp8": "e4m3", "fp8_recipe": "mxfp8", "max_seqlen_per_dp_cp_rank": 70},
]
GRAPHS = [
    {"cuda_graph_thd_max_packed_sequences": 3},
    {"cuda_graph_thd_max_packed_sequences": 4, **PADDINGS[2]},
]
LAYOUTS = [
    CONTIGUOUS,
    {"linear_cp_layout": "contiguous", **PADDINGS[1]},
    {"attention_cp_layout": "contiguous"},
]


def plan(lengths, flags):
    command = command_line("dcp-plan", "--lengths", "-", "--json", *flags.split())
    return subprocess.run(command, input="\n".join(map(str, lengths)), capture_output=True, text=True)


def test_dp_balanced_gives_megatrons_plans():
    compared = 0
    for seed in range(200):
        rng = random.Random(seed)
        dp, cp, tp, stages = (rng.choice(sizes) for sizes in ([1, 2, 3, 8], [1, 2, 3, 4], [1, 2], [1, 2, 3]))
        capacity, most = rng.choice([16, 100, 4096]), rng.choice([None, None, 2, 5])
        multiple = (2 * cp if cp > 1 else 1) * tp
        lengths = [
            rng.randint(1, capacity * cp // rng.choice([1, 4, 16])) for _ in range(rng.randint(1, 150))
        ]
        padded = [-(-length // multiple) * multiple for length in lengths]
        done = plan(
            lengths,
            f"""--sequence-packing-scheduler dp_balanced --data-parallel-size {dp}
            --context-parallel-size {cp} --tensor-model-parallel-size {tp} --sequence-parallel
            --max-seqlen-per-dp-cp-rank {capacity} --microbatch-group-size-per-virtual-pipeline-stage {stages}
            {f"--cuda-graph-thd-max-packed-sequences {most}" if most else ""}""",
        )
        scheduler = stock.DpBalancedScheduler(capacity, cp, dp, stages, max_num_seqs=most)
        try:
            expected = scheduler.get_groups_and_subsamples(list(enumerate(padded)))
        except AssertionError:
            # 0.20 also gives up where only the first pack can be split.
            assert done.returncode == 0 or "to give every rank work" in done.stderr
            continue
        got = json.loads(done.stdout)["microbatches"]
        assert [[group["samples"] for group in groups for _ in range(cp)] for groups in got] == expected
        for group in (group for groups in got for group in groups):
            assert group["padded_lengths"] == [padded[sample] for sample in group["samples"]]
        compared += 1
    assert compared > 130


@needs_dynamic
@pytest.mark.parametrize(("dp", "cp"), [(2, 3), (5, 2), (3, 4), (7, 1), (4, 2)])
def test_dynamic_plans_use_the_groups_that_megatron_makes(dp, cp):
    rng = random.Random(0)
    lengths = [max(1, int(rng.random() ** 3 * 4000 * dp * cp)) for _ in range(200)]
    flags = f"--data-parallel-size {dp} --context-parallel-size {cp} --max-seqlen-per-dp-cp-rank 4096"
    got = json.loads(plan(lengths, flags + " --dynamic-context-parallel --ignore-unknown").stdout)[
        "microbatches"
    ]
    sizes = {group["cp_size"] for groups in got for group in groups}
    assert sizes == set(parallel_state.get_valid_dynamic_context_parallel_group_sizes(dp * cp))


@pytest.mark.parametrize("name", ["wrap_data_iterator", "get_batch_on_this_rank_for_sequence_packing"])
def test_the_functions_take_megatrons_parameters(name):
    theirs, mine = (inspect.signature(getattr(module, name)).parameters for module in (stock, ours))
    assert [key for key, each in mine.items() if each.kind == each.POSITIONAL_OR_KEYWORD] == list(theirs)


def zigzag_indices(offsets, total_tokens, cp_size, cp_rank):
    chunks = (torch.arange(*bounds).chunk(2 * cp_size) for bounds in itertools.pairwise(offsets.tolist()))
    return torch.cat([each[i] for each in chunks if len(each[0]) for i in (cp_rank, -1 - cp_rank)])


def run_stock_on_the_processor():
    """Megatron asks for a GPU, and for the one kernel of TransformerEngine that cuts a pack."""
    torch.cuda.current_device = lambda: "cpu"
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
    stock.tex = utils.tex = SimpleNamespace(thd_get_partitioned_indices=zigzag_indices)


def plain(value):
    """Any of get_batch's results, as values that compare and print."""
    if isinstance(value, torch.Tensor):
        return str(value.dtype), value.item() if value.shape in ((), (1,)) else value.tolist()
    if isinstance(value, dist.ProcessGroup):
        return dist.get_process_group_ranks(value)
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def with_settings(config, settings):
    config = copy.copy(config)
    vars(config).update(settings)
    return config


def get_batch(module, iterator, config, stage=None, as_views=False):
    return module.get_batch_on_this_rank_for_sequence_packing(
        iterator,
        vpp_size=config.virtual_pipeline_model_parallel_size,
        vp_stage=stage,
        pg_collection=groups_for(stock.wrap_data_iterator),
        config=config,
        return_context_parallel_batch=as_views,
        **({"dynamic_cp": True} if config.sequence_packing_scheduler == "default_dynamic_cp" else {}),
    )


def reads_data():
    pp = parallel_state.get_pipeline_model_parallel_group()
    is_needed = RELEASE.has_dynamic_context_parallel or pp.rank() in (0, pp.size() - 1)
    return parallel_state.get_tensor_model_parallel_rank() == 0 and is_needed


def wrap(module, source, config, **flags):
    stages = config.virtual_pipeline_model_parallel_size
    given = [source] * stages if stages else source
    return module.wrap_data_iterator(
        given, config, MICROBATCHES, groups_for(stock.wrap_data_iterator), **flags
    )


def run_steps(module, make_source, config, as_views=False):
    """Each step's count, sums and batches, as Megatron's training loop would get them."""
    source = RerunDataIterator(make_source()) if reads_data() else None
    stages = config.virtual_pipeline_model_parallel_size
    steps = []
    for _ in range(STEPS):
        packs, count, *sums = wrap(module, source, config)
        batches = [
            get_batch(module, packs[stage] if stages else packs, config, stage, as_views)
            for _ in range(count)
            for stage in (range(stages) if stages else [None])
        ]
        steps.append({"count": count, "sums": sums, "batches": batches})
    return steps


def sampled(item_of):
    """What Megatron's sampler and its identity collate function give this rank."""
    rank, size = parallel_state.get_data_parallel_rank(), parallel_state.get_data_parallel_world_size()
    for first in itertools.count(rank * ROWS, size * ROWS):
        yield [item_of(number) for number in range(first, first + ROWS)]


def padding_multiple(config):
    cp = parallel_state.get_context_parallel_world_size()
    if config.sequence_packing_scheduler == "default_dynamic_cp":
        cp *= parallel_state.get_data_parallel_world_size()
    return (2 * cp if cp > 1 else 1) * parallel_state.get_tensor_model_parallel_world_size()


def varlen_items(job, multiple):
    """The job's own samples, in the form of Megatron's VarlenDataset."""
    rows = dcp_data.Dataset(**job)

    def item_of(number):
        sample = unpadded(rows[number])
        length = len(sample["tokens"])
        padding = -length % multiple
        item = {key: torch.nn.functional.pad(values, (0, padding), value=7) for key, values in sample.items()}
        lengths = {"original_seq_len": length, "padded_seq_len": length + padding}
        return item | {key: torch.tensor([value], dtype=torch.int32) for key, value in lengths.items()}

    return lambda: sampled(item_of)


def complete(job):
    rows = MICROBATCHES * ROWS * parallel_state.get_data_parallel_world_size()
    return job | {"micro_batch_size": ROWS, "global_batch_size": rows}


def compare_static(rank, job, sizes, all_settings):
    run_stock_on_the_processor()
    base, job = start_job(**sizes), complete(job)
    items = varlen_items(job, padding_multiple(base))
    groups = groups_for(stock.wrap_data_iterator)
    for settings, as_views in itertools.product(all_settings, (False, True)):
        config = with_settings(base, settings)
        has_two_layouts = config.linear_cp_layout != config.attention_cp_layout
        if has_two_layouts and not RELEASE.has_dynamic_context_parallel:
            continue  # 0.20 refuses that together with packing.
        expected = plain(run_steps(stock, items, config, as_views))
        for source in (items, lambda config=config: ours.PackedLoader(config, groups, **job)):
            assert plain(run_steps(ours, source, config, as_views)) == expected, (settings, as_views, source)

    # A dataset may pad its samples for reasons of its own.
    items = varlen_items(job, 3 * padding_multiple(base))
    assert plain(run_steps(ours, items, base)) == plain(run_steps(stock, items, base))
    return len(expected)


@pytest.mark.parametrize(
    ("ranks", "sizes", "all_settings"),
    [
        (2, {}, [*PADDINGS, *GRAPHS, CONTIGUOUS]),
        (4, {"cp": 2}, [*PADDINGS, *GRAPHS, *LAYOUTS, CONTIGUOUS | GRAPHS[1]]),
        (4, {"cp": 2, "tp": 2}, [*PADDINGS, *LAYOUTS]),
        (6, {"cp": 2, "pp": 3}, [PADDINGS[1], GRAPHS[1], CONTIGUOUS | PADDINGS[1]]),
        (2, {"pp": 2, "vpp": 2}, PADDINGS[:2]),
        (4, {"weight_shards": 2}, PADDINGS[:1]),
        (4, {"cp": 2, "weight_shards": 2}, PADDINGS[:1]),
    ],
    ids=lambda value: "-".join(map("{0[0]}{0[1]}".format, value.items())) if isinstance(value, dict) else "",
)
def test_dp_balanced_gives_megatrons_batches(tmp_path, ranks, sizes, all_settings):
    job = write_chats(tmp_path / "chats")
    assert on_ranks(ranks, compare_static, job, sizes, all_settings) == [STEPS] * ranks


def megatrons_dataset(kind, cp):
    """Its real __getitem__, over conversations that are token ids already."""
    from megatron.training.datasets import sft_dataset, varlen_dataset

    def tokenize_conversation(messages, **_):
        tokens = np.concatenate([message["content"] for message in messages])
        return tokens, np.where(np.arange(len(tokens)) < len(messages[0]["content"]), -100, tokens)

    rng = np.random.default_rng(0)
    turns = [{"role": role} for role in ("system", "assistant")] * (2 if kind == "sft" else 1)
    chats = [
        [turn | {"content": rng.integers(2, 999, rng.integers(1, 12))} for turn in turns] for _ in range(99)
    ]
    config = SimpleNamespace(
        tokenizer=SimpleNamespace(eod=0, pad=1, tokenize_conversation=tokenize_conversation),
        sequence_length=48,
        packed_sequence_length=None,
        context_parallel_size=cp,
        sequence_parallel_size=0,
        **dict.fromkeys(["hybrid_context_parallel", "dynamic_context_parallel", "varlen_sbhd_validation"]),
        **dict.fromkeys(["reset_position_ids", "create_attention_mask", "reset_attention_mask"]),
    )
    dataset = object.__new__(sft_dataset.SFTDataset if kind == "sft" else varlen_dataset.VarlenDataset)
    vars(dataset).update(dataset=chats, indices=np.arange(len(chats)), config=config)
    dataset.padding_divisor = dataset._calculate_padding_divisor()
    return dataset


def compare_datasets(rank):
    run_stock_on_the_processor()
    config = with_settings(start_job(cp=2, longest=96), PADDINGS[1])
    for kind in ("sft", "varlen"):
        dataset = megatrons_dataset(kind, cp=2)
        expected, got = (
            plain(run_steps(module, lambda dataset=dataset: sampled(dataset.__getitem__), config))
            for module in (stock, ours)
        )
        assert got == expected, kind
    return len(expected)


def test_megatrons_own_datasets_give_its_batches():
    assert on_ranks(4, compare_datasets) == [STEPS] * 4


def compare_loader(rank, job):
    run_stock_on_the_processor()
    base, job = start_job(cp=2), complete(job)
    items = varlen_items(job, padding_multiple(base))
    all_settings = [*PADDINGS, *GRAPHS, *(CONTIGUOUS | each for each in (*PADDINGS[:2], GRAPHS[1]))]
    for settings in all_settings:
        config = with_settings(base, settings)
        flags = {"fp8_format" if name == "fp8" else name: value for name, value in settings.items()}
        flags.setdefault("max_seqlen_per_dp_cp_rank", config.max_seqlen_per_dp_cp_rank)
        grid = dcp_data.Grid(cp=2, dp=2)
        loader = dcp_data.Loader(**job, **flags, grid=grid, sequence_packing_scheduler="dp_balanced")
        for step in run_steps(stock, items, config, as_views=True):
            for views, batch in zip(step["batches"], next(loader), strict=True):
                # Only the positions on padding differ.
                batch["position_ids"].masked_fill_(batch["padding_mask"], 0)
                batch |= {key: batch[key][None] for key in ("cu_seqlens", "cu_seqlens_padded")}
                expected = views.get_batch()
                assert batch["max_seqlen"] == expected["max_seqlen"]
                for key in (*TOKEN_FIELDS, "padding_mask", "cu_seqlens", "cu_seqlens_padded"):
                    assert plain(batch[key]) == plain(expected[key]), (settings, key)
    return len(all_settings)


def test_a_loader_with_megatrons_flags_gives_its_padding_and_layout(tmp_path):
    assert on_ranks(4, compare_loader, write_chats(tmp_path / "chats")) == [9] * 4


def inputs_of(step):
    """Over all ranks, each input that is not padding with its label, loss mask and position."""
    mine = []
    for tokens, labels, loss_mask, _, positions, _, padding in step["batches"]:
        mine += zip(
            *(each[~padding].tolist() for each in (tokens, labels, loss_mask, positions)), strict=True
        )
    everyones = [None] * dist.get_world_size()
    dist.all_gather_object(everyones, mine)
    return sorted(itertools.chain(*everyones))


def as_stock_packs(packs):
    """dcp's whole packs, as Megatron's scheduler would pass them on."""
    for pack in packs.iterable:
        keys = ("cu_seqlens", "cu_seqlens_padded", "max_seqlen", "local_cp_size")
        yield {key: pack[key][0] for key in TOKEN_FIELDS} | {key: pack[key] for key in keys}


def compare_dynamic(rank, job, sizes):
    run_stock_on_the_processor()
    base, job = start_job(**sizes, dynamic=True), complete(job)
    items = varlen_items(job, padding_multiple(base))
    groups, group_sizes = groups_for(stock.wrap_data_iterator), set()
    expected = run_steps(stock, items, base)
    for source in (items, lambda: ours.PackedLoader(base, groups, **job)):
        for step, theirs in zip(run_steps(ours, source, base), expected, strict=True):
            assert (step["sums"], inputs_of(step)) == (theirs["sums"], inputs_of(theirs))
            group_sizes |= {batch[5].local_cp_size for batch in step["batches"]}

    # The plans differ, so Megatron's get_batch is given dcp's plan, and pads and cuts each pack itself.
    aligned = {"pad_packed_seq_alignment": 4}
    for settings, as_views in itertools.product(
        [{}, aligned, {"linear_cp_layout": "contiguous"}], (False, True)
    ):
        config = with_settings(base, settings)
        whole, packs = (
            wrap(ours, RerunDataIterator(items()) if reads_data() else None, config, **flags)
            for flags in ({"whole_rows": True, "pad_packed_seq_alignment": None}, {})
        )
        theirs = as_stock_packs(whole[0]) if reads_data() else None
        for _ in range(packs[1]):
            expected = plain(get_batch(stock, theirs, config, as_views=as_views))
            assert plain(get_batch(ours, packs[0], config, as_views=as_views)) == expected, (
                settings,
                as_views,
            )
    return group_sizes


@needs_dynamic
@pytest.mark.parametrize(
    ("ranks", "sizes", "group_sizes"),
    [(4, {}, {1, 2, 4}), (4, {"tp": 2}, {1, 2}), (6, {"cp": 3}, {1, 6})],
)
def test_a_dynamic_step_holds_megatrons_samples(tmp_path, ranks, sizes, group_sizes):
    assert set.union(*on_ranks(ranks, compare_dynamic, write_chats(tmp_path / "chats"), sizes)) == group_sizes


def reach_the_end(rank, job):
    config, job = start_job(tp=2), complete(job) | {"split": "1,1", "eval_iters": 1}
    items = varlen_items(job, padding_multiple(config))
    sources = [
        # The first data-parallel rank could go on for a step.
        lambda: itertools.islice(items(), MICROBATCHES * (2 if rank == 0 else 1) + 1),
        lambda: iter(ours.PackedLoader(config, **job, subset="valid")),
    ]
    for make_source in sources:
        source = RerunDataIterator(make_source()) if reads_data() else None
        assert wrap(ours, source, config)[1] > 0
        with pytest.raises(StopIteration):
            wrap(ours, source, config)
    return "done"


def test_the_end_of_validation_is_a_stop_iteration_on_every_rank(tmp_path):
    assert on_ranks(4, reach_the_end, write_chats(tmp_path / "chats")) == ["done"] * 4
