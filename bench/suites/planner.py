"""Planning packs.

The efficiencies here are **estimates** from a cost model, not measured training speeds.
"""

import json
import os
import sys
from functools import partial
from statistics import mean

import numpy as np
from harness import Bench, CannotRun
from timing import Finished, run_process, run_self_timed

# Half the distance from Megatron's newest dynamic planner to the bound.
TARGETS = {"chat-8": 0.958, "odd-24": 0.970, "web-64": 0.957, "code-64": 0.945, "long-512": 0.889}
SEEDS = {"seeds 0 to 4": range(5), "20 other seeds": range(100, 120)}


def judge(*arguments: object) -> str:
    return str(run_process(sys.executable, os.environ["DCP_SCORE_PLAN"], *arguments).output)


def score(bench: Bench, workload: str, flags: list[str], scheduler: str, seed: int) -> tuple[float, float]:
    """The judge's efficiency, and the seconds of planning."""
    lengths, plan = bench.scratch / f"{workload}-{seed}.txt", bench.scratch / "plan.json"
    if not lengths.exists():
        lengths.write_text(judge("--lengths", workload, seed))

    def plan_once() -> float:
        chosen = ["--sequence-packing-scheduler", scheduler]
        output = run_process(
            bench.program("dcp-plan"), "--lengths", lengths, "--json", *chosen, *flags
        ).output
        plan.write_text(output)
        return float(json.loads(output)["plan_seconds"])

    seconds = min(plan_once() for _ in range(bench.repeats))
    return float(judge(workload, seed, plan)), seconds


def efficiency(bench: Bench) -> None:
    """Estimated efficiency.

    An efficiency of 1 means that no rank ever waits or works on padding. A separate program, named by
    `DCP_SCORE_PLAN`, generates the workloads and checks and scores the plans. The number in a workload's name
    is its number of ranks. Each target lies halfway between Megatron's newest dynamic planner and an upper
    bound, which counts only the fixed cost of the fewest possible micro-batches. Single seeds vary widely on
    long-512, so the mean of five other seeds can miss its target.
    """
    if not os.environ.get("DCP_SCORE_PLAN"):
        raise CannotRun("needs the judge's path in `DCP_SCORE_PLAN`")
    rows = []
    for workload, *flags in map(str.split, judge("--list").splitlines()):
        if not bench.wants(workload):
            continue
        scored = partial(score, bench, workload, flags)
        row = [
            f"{mean(scored(name, seed)[0] for seed in range(5)):.3f}" for name in ("dp_balanced", "best_fit")
        ]
        every = []
        for label, seeds in SEEDS.items():
            scores = [scored("default_dynamic_cp", seed) for seed in seeds]
            found = mean(each for each, _ in scores)
            bench.target(f"Efficiency on {workload}, {label}", found, least=TARGETS[workload])
            row.append(f"{found:.3f}")
            every += scores
        slowest_ms = 1000 * max(seconds for _, seconds in every)
        ranks = int(workload.rpartition("-")[2])
        bench.target(f"Slowest plan of {workload}", slowest_ms, " ms", most=10 if ranks <= 64 else 100)
        rows.append([workload, *row, f"{min(every)[0]:.3f} to {max(every)[0]:.3f}", f"{slowest_ms:.1f}"])
    header = ["Workload", "dp_balanced", "best_fit", *(f"Dynamic, {label}" for label in SEEDS)]
    bench.table([*header, "Range of single seeds", "Slowest plan (ms)"], rows)


def time_best_fit(bench: Bench, samples: int, capacity: int, median: int) -> Finished:
    path = bench.scratch / "lengths.bin"
    lengths = np.random.default_rng(0).lognormal(np.log(median), 1.5, samples)
    lengths.clip(1, capacity).astype(np.int32).tofile(path)
    return bench.best(lambda: run_self_timed(bench.program("bench-best-fit"), path, capacity))


def best_fit(bench: Bench) -> None:
    """Packing 10 million samples with `best_fit`.

    The table gives the time to pack a whole dataset, and how full the packs are.
    """
    rows = []
    for capacity, median in ((8192, 700), (131_072, 4000)):
        run = time_best_fit(bench, 10_000_000, capacity, median)
        bench.target(f"Time for packs of {capacity:,}", run.seconds, " s", most=5)
        rows.append(
            [f"{capacity:,}", f"{run.seconds:.2f}", f"{run.output['filled']:.4%}", f"{run.peak_mb:.0f}"]
        )
    bench.table(["Tokens in a pack", "Seconds", "Filled", "Peak MB"], rows)


PARTS = [efficiency, best_fit]
