"""One preprocessing job, for dcp-preprocess and for a peer."""

import filecmp
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness import Bench
from timing import Finished, cores, run_alone, run_call, run_process, run_self_timed, warm_memory
from tokenizer_peers import GIGATOKEN_MODULES, with_gigatoken, with_tokenizers

MEMORY_BOUND_MB = 256 + 128 * cores()


@dataclass
class TextJob:
    bench: Bench
    tokenizer: str
    inputs: list[Path]

    @property
    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.inputs) / 1e6

    def time_dcp(self, *flags: object) -> Finished:
        """The output is the summary of --json. gigatoken never adds BOS, so neither does this."""

        def once() -> Finished:
            return run_process(
                self.bench.program("dcp-preprocess"),
                *("--input", *self.inputs, "--output-prefix", self.bench.emptied("dcp") / "out"),
                *("--tokenizer-model", self.bench.tokenizer(self.tokenizer), "--append-eod", "--json"),
                *("--tokenizer-hf-no-include-special-tokens", *flags),
            )

        best = self.bench.best(once)
        return replace(best, output=json.loads(best.output))

    def time_peer(
        self, ours: Finished, peer: Callable[..., None] = with_gigatoken, modules: Sequence[str] = ()
    ) -> Finished:
        """The output says whether its files equal those of `ours`, which must be dcp's latest.

        The peer's `modules` are imported before the clock starts.
        """
        run = run_call if peer is with_tokenizers else partial(run_alone, [*GIGATOKEN_MODULES, *modules])
        return self._time_peer(ours, partial(run, peer))

    def time_tokenizers_1(self, ours: Finished, python: str) -> Finished:
        """Works like time_peer(), for `tokenizers` 1.x in the environment of `python`."""

        def run(model: Path, inputs: list[Path], *settings: object) -> Finished:
            script = Path(__file__).with_name("tokenizers_job.py")
            # With -E it ignores our PYTHONPATH, which leads to the older release.
            return run_self_timed(python, "-E", script, model, *settings, *inputs)

        return self._time_peer(ours, run)

    def _time_peer(self, ours: Finished, run: Callable[..., Finished]) -> Finished:
        model, dataset = self.bench.tokenizer(self.tokenizer), ours.output["datasets"][0]
        settings = (ours.output["eod_id"], dataset["dtype"])

        def once() -> Finished:
            prefix = self.bench.emptied("peer") / "out"
            warm_memory(6e6 * self.megabytes + 2e8)
            return run(model, self.inputs, prefix, *settings)

        best = self.bench.best_of_peer(once)
        filecmp.clear_cache()
        files = list((self.bench.scratch / "peer").iterdir())
        same = all(filecmp.cmp(path, dataset["prefix"] + path.suffix, shallow=False) for path in files)
        for path in files:
            path.unlink()  # Before the next sync would write it.
        return replace(best, output=same)
