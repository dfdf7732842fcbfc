"""A table of paths, each at three sizes, and its targets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness import Bench
from timing import Finished

MOST_GROWTH = 15


class Row(NamedTuple):
    size: str
    ours: Finished
    theirs: Finished | None

    @property
    def speed_up(self) -> float:
        return self.theirs.seconds / self.ours.seconds if self.theirs else float("inf")


class Sweep:
    def __init__(self) -> None:
        self.paths: dict[str, list[Row]] = {}
        self.same: list[bool] = []

    def add(self, path: str, size: str, ours: Finished, theirs: Finished | None = None) -> None:
        """Add each path's sizes from the smallest."""
        self.paths.setdefault(path, []).append(Row(size, ours, theirs))


def sizes(small: int, usual: int) -> list[int]:
    return [small, usual, 10 * usual]


@contextmanager
def sweeping(bench: Bench, peer: str = "") -> Iterator[Sweep]:
    sweep = Sweep()
    yield sweep
    cells, times, memories = [], [], []
    for path, rows in sweep.paths.items():
        _, usual, large = (row.ours for row in rows)
        times.append((large.seconds / usual.seconds, path))
        memories.append((large.peak_bytes / usual.peak_bytes, path))
        for row, name, growth in zip(rows, [path, "", ""], ["", "", f"{times[-1][0]:.1f}x"], strict=True):
            beside = [*_figures(row.theirs), f"{row.speed_up:.1f}x"] if row.theirs else [""] * 3
            cells.append([name, row.size, *_figures(row.ours), growth, *(beside if peer else [])])
    header = ["Method", "Input", "dcp (s)", "Peak MB", "Growth"]
    bench.table(header + ([f"{peer} (s)", "Peak MB", "Speed-up"] if peer else []), cells)
    for cost, (steepest, path) in (("time", max(times)), ("memory", max(memories))):
        bench.target(f"Steepest growth of {cost} ({path})", steepest, "x", most=MOST_GROWTH)
    if peer:
        ratio, case = min(
            (row.speed_up, f"{path}, {row.size}") for path, rows in sweep.paths.items() for row in rows
        )
        bench.target(f"Lowest speed-up ({case})", ratio, "x", least=1)
        bench.check("The same results", bool(sweep.same) and all(sweep.same))


def _figures(run: Finished) -> list[str]:
    return [f"{run.seconds:.4f}" if run.seconds < 0.1 else f"{run.seconds:.2f}", f"{run.peak_mb:,.0f}"]
