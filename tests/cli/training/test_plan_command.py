"""dcp-plan as its users call it."""

import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import run
from training_data import batches, random_dataset

GRID = ["--data-parallel-size", 2, "--context-parallel-size", 4, "--max-seqlen-per-dp-cp-rank", 2048]
LENGTHS = np.random.default_rng(0).lognormal(6, 1.5, 128).clip(1, 8192).astype(int).tolist()


@pytest.fixture
def lengths(tmp_path):
    path = tmp_path / "lengths.txt"
    path.write_text("".join(f"{length}\n" for length in LENGTHS))
    return ["--lengths", path]


def plans(*arguments, **options):
    lines = [
        json.loads(line) for line in run("dcp-plan", "--json", *arguments, **options).stdout.splitlines()
    ]
    assert all(line.pop("plan_seconds") > 0 for line in lines)
    return lines


def groups_of(plan):
    return [group for microbatch in plan["microbatches"] for group in microbatch]


def test_the_table_agrees_with_each_schedulers_plan(lengths):
    rows = [line[2:].split() for line in run("dcp-plan", *lengths, *GRID).stdout.splitlines()[3:6]]
    assert [row[0] for row in rows] == ["dp_balanced", "best_fit", "default_dynamic_cp"]
    for name, microbatches, _, efficiency, *_ in rows:
        [plan] = plans(*lengths, *GRID, "--sequence-packing-scheduler", name)
        assert sorted(sample for group in groups_of(plan) for sample in group["samples"]) == list(range(128))
        assert (int(microbatches), efficiency) == (
            len(plan["microbatches"]),
            f"{plan['estimated_efficiency']:.3f}",
        )
        assert plan["tokens"] == sum(LENGTHS)
        assert plan["tokens"] + plan["padding_tokens"] == sum(
            sum(g["padded_lengths"]) for g in groups_of(plan)
        )


@pytest.mark.parametrize(
    ("flags", "schedule"),
    [
        ("", "1F1B"),
        ("--num-virtual-stages-per-pipeline-rank 3", "interleaved x 3"),
        ("--hybrid-layer-pattern " + "|".join("M*" * 4), "interleaved x 2"),
        (
            "--num-layers-per-virtual-pipeline-stage 2 --num-layers 32 "
            "--hidden-size 4096 --num-attention-heads 32",
            "interleaved x 4",
        ),
    ],
)
def test_the_table_shows_the_gain_of_planning_for_a_pipeline(lengths, tmp_path, flags, schedule):
    job = [*lengths, *GRID, "--pipeline-model-parallel-size", 4, *flags.split()]
    lines = run("dcp-plan", *job, "--svg", tmp_path / "plan.svg").stdout.splitlines()
    assert lines[0].endswith(f"4 pipeline stages ({schedule})")
    planned, ignoring = (line[22:].split() for line in lines[5:7])
    [plan], [plain] = plans(*job), plans(*job, "--planned-pipeline-stages", 1)
    assert planned[2:4] == [f"{plan['pipeline_bubble']:.1%}", f"{plan['estimated_efficiency']:.3f}"]
    assert (int(ignoring[0]), plain["pipeline_bubble"]) == (len(plain["microbatches"]), 0)
    assert float(planned[3]) > float(ignoring[3])
    words = " ".join(ElementTree.parse(tmp_path / "plan.svg").getroot().itertext())
    assert "stage 0" in words and words.count("default_dynamic_cp") == 1


def test_a_scheduler_that_has_no_plan_fails_only_when_chosen():
    table = run("dcp-plan", "--lengths", "-", *GRID, input="10000\n").stdout
    assert table.count("no plan: step 0: sample 0 has 10000 tokens") == 2
    assert "give it --max-seqlen-per-dp-cp-rank 2048" in table
    two_steps = ["--lengths", "-", *GRID, "--global-batch-size", 1, "--steps", 2]
    assert run("dcp-plan", *two_steps, input="10000\n9000\n").stdout.count("no plan: step 0") == 2
    chosen = ["--sequence-packing-scheduler", "dp_balanced"]
    assert "at most 8192" in run("dcp-plan", "--lengths", "-", *GRID, *chosen, input="10000", status=1).stderr


def test_packing_flags_reach_the_planner(lengths):
    flags = "--hybrid-context-parallel --min-dynamic-context-parallel-size 2 --sequence-parallel"
    flags += " --tensor-model-parallel-size 3 --microbatch-group-size-per-virtual-pipeline-stage 7"
    [plan] = plans(*lengths, *GRID, *flags.split())
    assert len(plan["microbatches"]) % 7 == 0
    for group in groups_of(plan):
        assert group["cp_size"] >= 2
        assert all(padded % (6 * group["cp_size"]) == 0 for padded in group["padded_lengths"])


def test_steps_cut_a_file_into_global_batches(lengths):
    found = plans(*lengths, *GRID, "--global-batch-size", 40, "--step", 1, "--steps", 2)
    assert [(plan["step"], plan["tokens"]) for plan in found] == [
        (1, sum(LENGTHS[40:80])),
        (2, sum(LENGTHS[80:120])),
    ]
    assert (
        "before step 3"
        in run("dcp-plan", *lengths, *GRID, "--global-batch-size", 40, "--step", 3, status=1).stderr
    )


@pytest.mark.parametrize(
    ("scheduler", "stages"), [("dp_balanced", 1), ("default_dynamic_cp", 1), ("default_dynamic_cp", 3)]
)
def test_a_job_gets_the_plan_that_its_loader_follows(tmp_path, scheduler, stages):
    blend = [3, random_dataset(tmp_path / "a", 1), 1, random_dataset(tmp_path / "b", 2, longest=90)]
    flags = ["--data-path", *blend, "--split", 1, "--seq-length", 64, "--overflow", "split", "--step", 3]
    flags += ["--global-batch-size", 24, "--micro-batch-size", 2, "--train-iters", 5]
    flags += [
        "--data-parallel-size",
        2,
        "--context-parallel-size",
        2,
        "--sequence-packing-scheduler",
        scheduler,
    ]
    if stages > 1:
        flags += [
            "--pipeline-model-parallel-size",
            stages,
            "--microbatch-overhead",
            0,
            "--max-seqlen-per-dp-cp-rank",
            64,
        ]
    [plan] = plans(*flags)
    last_groups = [groups[-1] for groups in plan["microbatches"]]
    for stage in range(stages):
        loaded = batches(*flags, "--use-varlen-dataset", "--rank", 4 * stage + 3)
        assert plan["tokens"] == loaded[0]["length_sum"]
        for group, batch in zip(last_groups, loaded, strict=True):
            assert group["cp_size"] == batch["local_cp_size"]
            assert [0, *itertools.accumulate(group["padded_lengths"])] == batch["cu_seqlens_padded"]


def test_files_give_what_flags_give(lengths, tmp_path):
    model = {"hidden_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 8, "intermediate_size": 3000}
    (tmp_path / "config.json").write_text(json.dumps(model))
    (tmp_path / "job.toml").write_text(
        "[parallelism]\ncontext_parallel_degree = 4\ntensor_parallel_degree = 2\n"
    )
    files = ["--model-config", tmp_path, "--train-config", tmp_path / "job.toml", "--world-size", 16]
    shape = ["--hidden-size", 1024, "--num-layers", 4, "--num-attention-heads", 8]
    shape += ["--ffn-hidden-size", 3000, "--swiglu"]
    grid = [*GRID, "--tensor-model-parallel-size", 2, "--sequence-parallel"]
    from_files = plans(*lengths, *files, *GRID[4:])
    assert from_files == plans(*lengths, *grid, *shape) != plans(*lengths, *grid)
    assert from_files != plans(*lengths, *grid, *shape, "--microbatch-overhead", 0)


def test_the_picture_compares_with_dp_balanced(lengths, tmp_path):
    [plan] = plans(*lengths, *GRID, "--svg", tmp_path / "plan.svg")
    picture = ElementTree.parse(tmp_path / "plan.svg").getroot()
    words = " ".join(picture.itertext())
    assert words.index("dp_balanced") < words.index("default_dynamic_cp")
    assert f"{plan['estimated_efficiency']:.1%}" in words
    assert len(picture) > len(groups_of(plan))


@pytest.mark.parametrize("text", ["\ufeff30\r\n7\r\n", " 30 \n\n\t7", "30\r7\r"])
def test_lengths_as_editors_save_them(text):
    assert plans("--lengths", "-", *GRID, input=text) == plans("--lengths", "-", *GRID, input="30\n7\n")


@pytest.mark.parametrize("line", ["0", "-3", "1,024", "1 024", "2.5", "length", "2147483648"])
def test_a_bad_length_names_its_line(line):
    assert f'-:2: "{line}"' in run("dcp-plan", "--lengths", "-", *GRID, input=f"5\n{line}\n", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data-path d", "either --lengths or --data-path"),
        ("--sequence-packing-scheduler fastest", "must be dp_balanced"),
        ("--sequence-packing-scheduler best_fit --dynamic-context-parallel", "contradicts"),
        ("--hidden-size 64", "--num-layers"),
        ("--attention-break-even 0", "--attention-break-even must be"),
        ("--global-batch-size 0", "--global-batch-size from 1"),
        ("--lr 0.1", "unknown arguments"),
    ],
)
def test_wrong_flags(lengths, flags, message):
    assert message in run("dcp-plan", *lengths, *GRID, *flags.split(), status=2).stderr
