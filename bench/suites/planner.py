"""Planning packs.

The efficiencies here are **estimates** from a cost model, not measured training speeds.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from harness import Bench, CannotRun
from timing import Finished, run_process, run_self_timed

# Half the distance from Megatron's newest dynamic planner to the bound.
TARGETS = {"chat-8": 0.958, "odd-24": 0.970, "web-64": 0.957, "code-64": 0.945, "long-512": 0.889}
SEEDS = {"seeds 0 to 4": range(5), "20 other seeds": range(100, 120)}


def judge(*arguments: object) -> str:
    return str(run_process(sys.executable, os.environ["DCP_SCORE_PLAN"], *arguments).output)


def workloads(bench: Bench) -> Iterator[tuple[str, list[str]]]:
    """Each wanted workload's name and its flags for dcp-plan."""
    if not os.environ.get("DCP_SCORE_PLAN"):
        raise CannotRun("needs the judge's path in `DCP_SCORE_PLAN`")
    for workload, *flags in map(str.split, judge("--list").splitlines()):
        if bench.wants(workload):
            yield workload, flags


def lengths_of(workload: str, seed: int) -> list[int]:
    return [int(word) for word in judge("--lengths", workload, seed).split()]


def keywords_of(flags: list[str]) -> dict[str, Any]:
    return {
        flag[2:].replace("-", "_"): int(value) for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }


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
    rows = []
    for workload, flags in workloads(bench):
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


def judge_ranks(bench: Bench, workload: str, seed: int, samples_by_rank: list[list[list[int]]]) -> float:
    """The judge's efficiency for a plan in Megatron's form."""
    microbatches = [
        [
            {"first_rank": rank, "cp_size": packs.count(pack), "samples": pack}
            for rank, pack in enumerate(packs)
            if rank == 0 or pack != packs[rank - 1]
        ]
        for packs in samples_by_rank
    ]
    path = bench.scratch / "plan.json"
    path.write_text(json.dumps({"microbatches": microbatches}))
    return float(judge(workload, seed, path))


def beside_megatron(bench: Bench) -> None:
    """`DynamicCPScheduler` beside Megatron's `DefaultDynamicCPScheduler`.

    The benchmark makes each class and calls `get_groups_and_subsamples` in Python, as Megatron and verl do in
    every step. The judge checks and scores both plans. The figures are means of seeds 0 to 2, except on
    long-512, where Megatron is so slow that only seed 0 runs.
    """
    from dcp_data import DynamicCPScheduler
    from megatron.core.datasets.data_schedule import DefaultDynamicCPScheduler

    def measure(kind: Any, workload: str, sizes: dict[str, int], seed: int) -> tuple[float, float]:
        samples, plans = list(enumerate(lengths_of(workload, seed))), []
        arguments = [
            sizes[name]
            for name in ("max_seqlen_per_dp_cp_rank", "context_parallel_size", "data_parallel_size")
        ]

        def plan_once() -> float:
            start = time.perf_counter()
            plans.append(kind(*arguments, None, pad_sequences=True).get_groups_and_subsamples(samples))
            return time.perf_counter() - start

        seconds = bench.best_of_peer(plan_once)
        return judge_ranks(bench, workload, seed, plans[0]), seconds

    rows = []
    for workload, flags in workloads(bench):
        seeds = range(1 if workload == "long-512" else 3)
        (theirs, their_seconds), (ours, our_seconds) = (
            np.mean([measure(kind, workload, keywords_of(flags), seed) for seed in seeds], axis=0)
            for kind in (DefaultDynamicCPScheduler, DynamicCPScheduler)
        )
        bench.target(f"Efficiency beside Megatron's scheduler on {workload}", ours / theirs, "x", least=1)
        bench.target(
            f"Planning speed beside Megatron's scheduler on {workload}",
            their_seconds / our_seconds,
            "x",
            least=2,
        )
        rows.append(
            [
                workload,
                f"{theirs:.3f}",
                f"{ours:.3f}",
                f"{1000 * their_seconds:,.1f}",
                f"{1000 * our_seconds:.1f}",
            ]
        )
    bench.table(["Workload", "Megatron's efficiency", "dcp's efficiency", "Megatron (ms)", "dcp (ms)"], rows)


def pipelines(bench: Bench) -> None:
    """Planning for a pipeline.

    The table gives the efficiency in a [simulation](guides/planning.md#the-simulation) of the pipeline, with
    the bubble in brackets, as means of seeds 0 to 4. The interleaved schedule has two virtual stages.
    """
    import dcp_data

    rows = []
    for workload, flags in workloads(bench):
        steps = [lengths_of(workload, seed) for seed in range(5)]
        for stages, virtual_stages in ((4, 1), (8, 1), (4, 2)):
            job: dict[str, Any] = keywords_of(flags) | {
                "pipeline_model_parallel_size": stages,
                "num_virtual_stages_per_pipeline_rank": virtual_stages,
            }
            results: list[list[dcp_data.PlanEstimate]] = [[], [], []]
            seconds = []
            for lengths in steps:
                plans = [
                    dcp_data.plan(lengths, **job, sequence_packing_scheduler="dp_balanced"),
                    dcp_data.plan(lengths, **job, planned_pipeline_stages=1),
                ]
                start = time.perf_counter()
                plans.append(dcp_data.plan(lengths, **job))
                seconds.append(time.perf_counter() - start)
                for estimates, plan in zip(results, plans, strict=True):
                    estimates.append(dcp_data.estimate_plan(plan.samples_by_rank(), lengths, **job))
            efficiencies = [mean(each.efficiency for each in estimates) for estimates in results]
            bubbles = [mean(each.pipeline_bubble for each in estimates) for estimates in results]
            schedule = f"{stages} stages, {'1F1B' if virtual_stages == 1 else 'interleaved'}"
            gain = efficiencies[2] / efficiencies[1]
            bench.target(f"Gain on {workload} with {schedule}", gain, "x", least=1.05)
            cells = map("{:.3f} ({:.0%})".format, efficiencies, bubbles)
            rows.append([workload, schedule, *cells, f"{gain:.2f}x", f"{1000 * mean(seconds):.0f}"])
    header = [
        "Workload",
        "Pipeline",
        "dp_balanced",
        "Dynamic, ignoring stages",
        "Dynamic",
        "Gain",
        "Planning (ms)",
    ]
    bench.table(header, rows)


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


PARTS = [efficiency, beside_megatron, pipelines, best_fit]
