"""The packing planners through dcp-plan. $DCP_SCORE_PLAN names the judge that scores each plan."""

import json
import os
import subprocess
import sys
from statistics import mean

import numpy as np
from harness import Bench, print_table, run_process

# Half the distance from Megatron's newest dynamic planner to the bound.
TARGETS = {"chat-8": 0.958, "odd-24": 0.970, "web-64": 0.957, "code-64": 0.945, "long-512": 0.889}
SEEDS = {"seeds 0-4": range(5), "seeds 100-119": range(100, 120)}
BEST_FIT_SAMPLES = 10_000_000


def judge(*arguments: object) -> str:
    words = [sys.executable, os.environ["DCP_SCORE_PLAN"], *map(str, arguments)]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def score(bench: Bench, workload: str, flags: list[str], seed: int, scheduler: str) -> tuple[float, float]:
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

    seconds = bench.best(plan_once)
    return float(judge(workload, seed, plan)), seconds


def compare_schedulers(bench: Bench) -> None:
    rows = []
    for workload, *flags in map(str.split, judge("--list").splitlines()):
        if not bench.wants(workload):
            continue
        row = [workload]
        for scheduler in ("dp_balanced", "best_fit"):
            row.append(
                f"{mean(score(bench, workload, flags, s, scheduler)[0] for s in SEEDS['seeds 0-4']):.3f}"
            )
        slowest_ms = 0.0
        for label, seeds in SEEDS.items():
            scores = [score(bench, workload, flags, seed, "default_dynamic_cp") for seed in seeds]
            efficiency = mean(found for found, _ in scores)
            slowest_ms = max(slowest_ms, *(1000 * seconds for _, seconds in scores))
            bench.target(f"{workload}, {label}, efficiency", efficiency, least=TARGETS[workload])
            row.append(f"{efficiency:.3f}")
        ranks = int(workload.rpartition("-")[2])
        bench.target(f"{workload}, slowest plan in ms", slowest_ms, most=10 if ranks <= 64 else 100)
        rows.append([*row, f"{slowest_ms:.1f}"])
    header = [
        "Workload",
        "dp_balanced",
        "best_fit",
        *(f"Dynamic, {label}" for label in SEEDS),
        "Slowest plan (ms)",
    ]
    print_table("Estimated efficiency", header, rows)


def time_best_fit(bench: Bench) -> None:
    rows = []
    for capacity, median in ((8192, 700), (131_072, 4000)):
        lengths = np.random.default_rng(0).lognormal(np.log(median), 1.5, BEST_FIT_SAMPLES)
        path = bench.scratch / "lengths.bin"
        lengths.clip(1, capacity).astype(np.int32).tofile(path)
        runs = [run_process(bench.program("bench-best-fit"), path, capacity) for _ in range(bench.repeats)]
        seconds, fill = min(tuple(map(float, done.output.split())) for done in runs)
        bench.target(f"best_fit into packs of {capacity}, seconds", seconds, most=5)
        rows.append([capacity, f"{seconds:.2f}", f"{fill:.4%}", runs[0].peak_bytes // 10**6])
    print_table("best_fit on 10M samples", ["Pack", "Seconds", "Filled", "Peak MB"], rows)


def run(bench: Bench) -> None:
    if os.environ.get("DCP_SCORE_PLAN"):
        compare_schedulers(bench)
    else:
        print("Skipping the efficiency targets, which need the judge's path in $DCP_SCORE_PLAN.")
    if bench.wants("best_fit"):
        time_best_fit(bench)
