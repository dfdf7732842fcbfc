"""dp_balanced beside Megatron's scheduler, which its wheel lacks: $DCP_MEGATRON_LM names a checkout."""

import ast
import json
import os
import random
import subprocess
import typing
from pathlib import Path

import pytest
import torch
from commands import command_line


@pytest.fixture(scope="module")
def megatron_scheduler():
    source = Path(
        os.environ.get("DCP_MEGATRON_LM", "/nonexistent"), "megatron/core/datasets/data_schedule.py"
    )
    if not source.exists():
        pytest.skip("needs a checkout of Megatron-LM in $DCP_MEGATRON_LM")
    # Only the classes, since the file's imports would need the rest of that release.
    module = ast.parse(source.read_text())
    wanted = {"BasePackingScheduler", "DpBalancedScheduler"}
    module.body = [node for node in module.body if isinstance(node, ast.ClassDef) and node.name in wanted]
    names = {**vars(typing), "torch": torch}
    exec(compile(module, str(source), "exec"), names)
    return names["DpBalancedScheduler"]


def test_dp_balanced_gives_megatrons_plans(megatron_scheduler):
    compared = 0
    for seed in range(300):
        rng = random.Random(seed)
        dp, cp, tp, stages = (rng.choice(sizes) for sizes in ([1, 2, 3, 8], [1, 2, 3, 4], [1, 2], [1, 2, 3]))
        capacity = rng.choice([16, 100, 4096])
        multiple = (2 * cp if cp > 1 else 1) * tp
        lengths = [
            rng.randint(1, capacity * cp // rng.choice([1, 4, 16])) for _ in range(rng.randint(1, 150))
        ]
        padded = [-(-length // multiple) * multiple for length in lengths]
        flags = f"""--lengths - --json --sequence-packing-scheduler dp_balanced --data-parallel-size {dp}
            --context-parallel-size {cp} --tensor-model-parallel-size {tp} --sequence-parallel
            --max-seqlen-per-dp-cp-rank {capacity}
            --microbatch-group-size-per-virtual-pipeline-stage {stages}"""
        command = command_line("dcp-plan", *flags.split())
        done = subprocess.run(command, input="\n".join(map(str, lengths)), capture_output=True, text=True)
        scheduler = megatron_scheduler(capacity, cp, dp, stages)
        try:
            expected = scheduler.get_groups_and_subsamples(list(enumerate(padded)))
        except AssertionError:
            # Some releases also give up where only the first pack can be split.
            assert done.returncode == 0 or "to give every rank work" in done.stderr
            continue
        plan = json.loads(done.stdout)["microbatches"]
        assert [[group["samples"] for group in groups for _ in range(cp)] for groups in plan] == expected
        for group in (group for groups in plan for group in groups):
            assert group["padded_lengths"] == [padded[sample] for sample in group["samples"]]
        compared += 1
    assert compared > 200
