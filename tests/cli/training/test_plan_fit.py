"""dcp-plan --fit, on times that are made from known coefficients."""

import json

import numpy as np
import pytest
from commands import run

DEFAULTS = {
    "attention_break_even": 53000,
    "microbatch_overhead": 64,
    "ring_cost_in_node": 0.016,
    "ring_cost_across_nodes": 0.12,
}


def timed_packs(seed, cost, sizes, noise=0.0, tokens=None):
    """The manual's formula, at 20 microseconds a token."""
    random = np.random.default_rng(seed)
    for _ in range(200):
        size = int(random.choice(sizes))
        pairs = (tokens or int(2 ** random.uniform(9, 14))) // 2
        cuts = np.unique([0, *random.integers(0, pairs, int(2 ** random.uniform(-1, 7))), pairs])
        lengths = np.diff(cuts) * 2 * size
        ring = cost["ring_cost_in_node" if size <= 8 else "ring_cost_across_nodes"] * (size - 1)
        overlapped = max((lengths**2).sum() / cost["attention_break_even"], lengths.sum() * ring)
        time = (lengths.sum() + overlapped) / size + cost["microbatch_overhead"]
        seconds = 20e-6 * time * (1 + noise * random.normal())
        yield {"seconds": seconds, "lengths": lengths.tolist(), "cp_size": size}


def write(tmp_path, packs):
    path = tmp_path / "times.jsonl"
    path.write_text("".join(json.dumps(pack) + "\n" for pack in packs))
    return path


def fit(path, *flags):
    return json.loads(run("dcp-plan", "--fit", path, "--json", *flags).stdout)


@pytest.mark.parametrize("seed", range(8))
def test_it_finds_the_coefficients_behind_noisy_times(tmp_path, seed):
    factors = 2 ** np.random.default_rng(seed).uniform([-2, 1, 0, -2], [2, 4, 3, 2])
    cost = {name: value * factor for (name, value), factor in zip(DEFAULTS.items(), factors, strict=True)}
    found = fit(write(tmp_path, timed_packs(seed, cost, [1, 4, 8, 16, 32], noise=0.01)))
    assert {name: found[name] for name in cost} == pytest.approx(cost, rel=0.1)
    assert found["seconds_per_token"] == pytest.approx(20e-6, rel=0.02)
    assert 0.005 < found["mean_error"] < 0.012 < found["initial_mean_error"]


def test_coefficients_that_the_times_cannot_show_keep_their_values(tmp_path):
    cost = DEFAULTS | {"attention_break_even": 20000}
    found = fit(write(tmp_path, timed_packs(0, cost, [1], 0.01, tokens=8192)), "--ring-cost-in-node", 0.5)
    assert (found["ring_cost_in_node"], found["ring_cost_across_nodes"]) == (0.5, 0.12)
    assert found["microbatch_overhead"] == pytest.approx(64, rel=0.1)
    assert found["attention_break_even"] == pytest.approx(20000, rel=0.05)


def test_held_out_packs_are_scored_and_never_fitted(tmp_path):
    packs = list(timed_packs(0, DEFAULTS | {"microbatch_overhead": 500}, [1, 2]))
    for pack in packs[3::4]:
        pack["seconds"] *= 2
    found = fit(write(tmp_path, packs))
    assert found["microbatch_overhead"] == pytest.approx(500, rel=0.01)
    assert (found["held_out_packs"], found["mean_error"]) == (50, pytest.approx(0.5, abs=0.01))


def test_the_printed_flags_give_the_fitted_model(tmp_path):
    path = write(tmp_path, timed_packs(0, DEFAULTS | {"attention_break_even": 9000}, [1, 8, 16]))
    flags = run("dcp-plan", "--fit", path).stdout.splitlines()[-1].split()
    assert fit(path)["initial_mean_error"] > 0.05 > 0.005 > fit(path, *flags)["initial_mean_error"]


def test_a_file_from_windows_gives_the_same_fit(tmp_path):
    path = write(tmp_path, timed_packs(0, DEFAULTS, [1, 2], 0.01))
    expected = fit(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n \r\n"))
    assert fit(path) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0.25,900", ":2: this is not a JSON object"),
        ('{"seconds": 0, "lengths": [9]}', ':2: "seconds" must be'),
        ('{"seconds": "1", "lengths": [9]}', ':2: "seconds" must be'),
        ('{"seconds": 1, "lengths": [9.5]}', ':2: "lengths" must be'),
        ('{"seconds": 1, "lengths": [4294967305]}', ':2: "lengths" must be'),
        ('{"seconds": 1, "lengths": []}', ':2: "seconds" or "lengths" is missing'),
        ('{"seconds": 1, "lengths": [9], "cp_size": -2}', ':2: "cp_size" must be'),
        ('{"seconds": 1, "lengths": [9], "cp": 2}', ':2: the key "cp" is unknown'),
        ('{"seconds": 1, "lengths": [9]}', ": a fit needs at least 20 timed packs, not 2"),
    ],
)
def test_bad_times_are_refused_with_their_place(tmp_path, line, cause):
    path = tmp_path / "times.jsonl"
    path.write_text(f'{{"seconds": 1, "lengths": [9]}}\n{line}\n')
    assert f"{path}{cause}" in run("dcp-plan", "--fit", path, status=1).stderr


def test_flags_for_planning_are_refused(tmp_path):
    assert "--lengths" in run("dcp-plan", "--fit", "a", "--lengths", "b", status=2).stderr
