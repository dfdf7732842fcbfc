"""The index cache on a shared filesystem: races, kills, stale data, read-only folders and scarce handles."""

import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from commands import BUILD, command_line, run
from faults import calls_of, faults
from training_data import NULL_TOKENIZER, contents, prepare, random_dataset, rows, snapshot, write_documents

JOB = [
    "--split",
    "9,1,0",
    "--seq-length",
    8,
    "--global-batch-size",
    8,
    "--train-iters",
    40,
    "--eval-iters",
    2,
]
JOB += [*NULL_TOKENIZER, "--data-cache-path", "cache"]
BLENDS = {"single": ["a"], "weighted": [2, "a", 1, "b", 1, "c"], "unweighted": ["a", "b", "c"]}
FLAGS = ["--data-path", *BLENDS["weighted"], *JOB]
EVERY_STEP = ["--steps", 40, "--data-parallel-size", 2]


@pytest.fixture(autouse=True)
def datasets(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # Unlike pytest's, it can be opened to another user.
        monkeypatch.chdir(folder)
        for seed, name in enumerate("abc"):
            random_dataset(name, seed)
        yield


def fresh(flags):
    """The files of a build from nothing."""
    shutil.rmtree("fresh", ignore_errors=True)
    prepare(*flags, "--data-cache-path", "fresh")
    return contents("fresh")


def first_write(*flags):
    """The number of that call, in a build from nothing."""
    shutil.rmtree("fresh", ignore_errors=True)
    return [call.name for call in calls_of("dcp-prepare-cache", *flags, "--data-cache-path", "fresh")].index(
        "pwrite"
    )


def litter():
    return [name for name in os.listdir("cache") if not name.endswith((".npy", ".txt", "-record.json"))]


def rewrite(prefix):
    """Other documents in files of the same sizes."""
    status = os.stat(f"{prefix}.idx")
    tokens = os.path.getsize(f"{prefix}.bin") // 2
    write_documents(prefix, [[8] * (tokens - 199)] + [[7]] * 199)
    assert os.stat(f"{prefix}.idx").st_size == status.st_size


def run_read_only(command, *flags, status=0):
    """Runs a command that can read everything here and write nothing."""
    program = shutil.copy(BUILD / "bin" / command, ".")
    subprocess.run(["chmod", "-R", "a+rX,a-w", "."], check=True)
    try:
        user = 65534 if os.geteuid() == 0 else None  # Permissions do not bind root.
        done = subprocess.run([program, *map(str, flags)], capture_output=True, text=True, user=user)
    finally:
        subprocess.run(["chmod", "-R", "u+w", "."], check=True)
    assert done.returncode == status, done.stderr
    return done


def shards(count):
    """A list of this many datasets, each of whose tokens is its own number."""
    for number in range(count):
        write_documents(f"shards/{number}", [[number] * 20])
    Path("shards.txt").write_text("".join(f"1 shards/{number}\n" for number in range(count)))
    return ["--data-args-path", "shards.txt", *JOB, "--split", "1", "--train-samples", count]


def without_iters(flags):
    place = flags.index("--train-iters")
    return flags[:place] + flags[place + 2 :]


@pytest.mark.parametrize("locks", [{}, {"no_locks": 1}])
@pytest.mark.parametrize("stale", [False, True])
def test_eight_builders_at_once_and_one_killed(locks, stale):
    flags = [*FLAGS, "--train-iters", 20000]
    if stale:
        prepare(*flags)
        rewrite("b")
    killed = subprocess.Popen(
        command_line("dcp-prepare-cache", *flags),
        env=faults(at=first_write(*flags), kind="kill", **locks),
        stdout=subprocess.DEVNULL,
    )
    commands = [["dcp-prepare-cache"]] * 4 + [
        ["dcp-batches", *EVERY_STEP, "--rank", rank] for rank in (0, 1, 1)
    ]
    others = [
        subprocess.Popen(
            command_line(*command, *flags, "--json"), env=faults(**locks), stdout=subprocess.PIPE
        )
        for command in commands
    ]
    outputs = [process.communicate()[0].decode() for process in others]
    killed.wait()
    assert [process.returncode for process in others] == [0] * 7
    assert contents("cache") == fresh(flags)
    for command, output in zip(commands[4:], outputs[4:], strict=True):
        assert output == run(*command, *flags, "--json", "--data-cache-path", "fresh").stdout
    if not locks:  # Each entry is built at most once.
        assert sum(json.loads(output)["built"] for output in outputs[:4]) <= (2 if stale else 8)
    assert prepare(*flags)["built"] == 0
    assert litter() == []


def test_without_locks_the_slower_builder_leaves_the_others_files_in_place():
    environment = faults(at=first_write(*FLAGS), kind="stop", no_locks=1)
    with subprocess.Popen(command_line("dcp-prepare-cache", *FLAGS), env=environment) as slower:
        os.waitpid(slower.pid, os.WUNTRACED)
        try:
            prepare(*FLAGS, env=faults(no_locks=1))
            arrays = {item for item in snapshot("cache").items() if item[0].endswith(".npy")}
        finally:
            slower.send_signal(signal.SIGCONT)
    assert slower.returncode == 0 and arrays and arrays <= snapshot("cache").items()


def test_a_full_disk_leaves_nothing():
    assert (
        "No space left"
        in run(
            "dcp-prepare-cache", *FLAGS, env=faults(at=first_write(*FLAGS) + 9, kind="ENOSPC"), status=1
        ).stderr
    )
    assert os.listdir("cache") == []


@pytest.mark.parametrize("blend", BLENDS)
@pytest.mark.parametrize("rank", [0, 1])
def test_data_rewritten_under_the_same_name_is_noticed(blend, rank):
    flags = ["--data-path", *BLENDS[blend], *JOB]
    prepare(*flags)
    rewrite(BLENDS[blend][-1])
    assert "stale" in " ".join(prepare(*flags, "--check", status=1)["problems"])
    reading = [*flags, "--steps", 10, "--micro-batch-size", 4, "--data-parallel-size", 2, "--rank", rank]
    assert "forbids building" in run("dcp-batches", *reading, "--dataloader-fast-cache-load", status=1).stderr
    # A blend without weights also gets a new name, and either entry may be the first to fail.
    problem = "cannot be written to" if blend == "unweighted" else "stale"
    assert problem in run_read_only("dcp-batches", *reading, status=1).stderr
    assert rows(*reading) == rows(*reading, "--data-cache-path", "other")


@pytest.mark.parametrize("damage", ["cut", "scrambled", "deleted"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_damaged_cache_file_is_rebuilt(damage, rank):
    reading = [*FLAGS, *EVERY_STEP, "--rank", rank]
    expected = rows(*reading)
    for path in [*Path("cache").glob("*.npy"), *Path("cache").glob("*.json")]:
        data = path.read_bytes()
        path.unlink()
        if damage != "deleted":
            path.write_bytes(data[:-8] if damage == "cut" else data[:128] + data[:127:-1])
        assert rows(*reading) == expected


def test_a_record_that_is_damaged_but_still_json_is_made_again():
    expected = rows(*FLAGS, *EVERY_STEP)
    for path in Path("cache").glob("*-record.json"):
        path.write_text(path.read_text().replace('"dtype":8', '"dtype":1'))
    assert rows(*FLAGS, *EVERY_STEP) == expected


def test_variable_length_samples_are_tabulated_only_to_be_built():
    def tabulations(*more):
        calls = calls_of("dcp-prepare-cache", *flags, *more)
        return sum(call[:2] == ("open", "a.idx") for call in calls)

    flags = [*FLAGS, "--use-varlen-dataset", "--overflow", "split"]
    first_report = prepare(*flags)
    assert prepare(*flags) == first_report | {"built": 0, "reused": 8}
    assert tabulations() == 1  # That is for the header.
    built = contents("cache")
    for path in Path("cache").glob("*.npy"):
        path.unlink()
    assert tabulations() == 1 + 2
    assert contents("cache") == built == fresh([*flags, "--memory-budget", "1KB"])


def test_a_copy_with_new_times_is_still_a_hit():
    prepare(*FLAGS)
    shutil.copytree(".", "copy", copy_function=shutil.copy, ignore=lambda *_: ["copy"])
    expected = run("dcp-batches", *FLAGS, *EVERY_STEP, "--rank", 1).stdout
    os.chdir("copy")
    before = snapshot("cache")
    assert prepare(*FLAGS, "--check")["ready"]
    assert (
        run("dcp-batches", *FLAGS, *EVERY_STEP, "--rank", 1, "--dataloader-fast-cache-load").stdout
        == expected
    )
    run_read_only("dcp-batches", *FLAGS, "--dataloader-fast-cache-load")
    assert snapshot("cache") == before
    assert prepare(*FLAGS)["reused"] == 8
    assert all(name.endswith("-record.json") for name, _ in snapshot("cache").items() - before.items())
    assert "pread" not in [call.name for call in calls_of("dcp-batches", *FLAGS)]  # Nothing is hashed.


def test_read_only_folders():
    assert "--data-cache-path" in run_read_only("dcp-batches", *FLAGS, status=1).stderr
    prepare(*FLAGS)
    expected = run("dcp-batches", *FLAGS).stdout
    assert run_read_only("dcp-prepare-cache", *FLAGS).stderr == ""
    assert run_read_only("dcp-batches", *FLAGS).stdout == expected
    for record in Path("cache").glob("*-record.json"):  # As Megatron leaves a cache.
        record.unlink()
    assert "check it again" in run_read_only("dcp-prepare-cache", *FLAGS).stderr
    assert run_read_only("dcp-batches", *FLAGS).stdout == expected


@pytest.mark.parametrize("version, lacking", [("0.19", "0.20 and later"), ("0.21", "0.19")])
def test_a_read_only_cache_with_one_releases_names_stays_in_use(version, lacking):
    prepare(*FLAGS, "--megatron-version", version)
    assert f"names of Megatron {lacking}" in run_read_only("dcp-prepare-cache", *FLAGS).stderr
    for record in Path("cache").glob("*-record.json"):  # As Megatron leaves a cache.
        record.unlink()
    expected = run("dcp-batches", *FLAGS, "--data-cache-path", "other").stdout
    assert run_read_only("dcp-batches", *FLAGS).stdout == expected


def test_new_files_honour_the_umask():
    prepare(*FLAGS, umask=0o002)
    assert {path.stat().st_mode & 0o777 for path in Path("cache").iterdir()} == {0o664}


def test_any_threads_and_memory_budget_build_the_same_files():
    flags = [*FLAGS, "--train-iters", 30000]
    assert fresh([*flags, "--workers", 1]) == fresh([*flags, "--memory-budget", "1KB"]) == fresh(flags)


def test_fast_cache_load_fails_before_it_touches_any_data():
    message = run("dcp-batches", *FLAGS, "--dataloader-fast-cache-load", status=1).stderr
    assert "Run dcp-prepare-cache" in message and not Path("cache").exists()
    prepare(*FLAGS)
    run("dcp-batches", *without_iters(FLAGS), "--train-samples", 320, "--dataloader-fast-cache-load")


def test_a_record_from_a_later_release_is_not_overwritten():
    prepare(*FLAGS)
    for record in Path("cache").glob("*-record.json"):
        record.write_text('{"version": 2}')
    assert "Upgrade dcp" in run("dcp-prepare-cache", *FLAGS, status=1).stderr


def test_a_warm_start_reads_as_much_for_many_documents_as_for_few():
    def bytes_read(command, documents):
        write_documents("data", [[1, 2, 3]] * documents)
        flags = ["--data-path", "data", *JOB]
        prepare(*flags)
        return sum(int(call.size) for call in calls_of(command, *flags) if call.name == "pread")

    for command in ("dcp-prepare-cache", "dcp-batches"):
        assert bytes_read(command, 100_000) == bytes_read(command, 1000) < 200


def test_a_warm_start_opens_only_what_it_reads():
    flags = without_iters(shards(400))
    prepare(*flags)
    assert not [
        path
        for call, path, _ in calls_of("dcp-prepare-cache", *flags)
        if call == "open" and path.endswith(".bin")
    ]
    flags += ["--data-parallel-size", 8, "--num-workers", 0]
    for rank, most_stats in ((0, 5 * 400 + 10), (5, 10)):
        operations = calls_of("dcp-batches", *flags, "--rank", rank)
        assert [path for call, path, _ in operations if call == "open" and path.endswith(".bin")] == [
            f"shards/{rank}.bin"
        ]
        counts = Counter(call.name for call in operations)
        assert counts["open"] <= 10 and counts["stat"] <= most_stats


@pytest.mark.parametrize(
    "limits, more", [({"mappings": 100}, []), ({"mappings": 0}, []), ({}, ["--no-mmap-bin-files"])]
)
@pytest.mark.parametrize("cache", [True, False])
def test_hundreds_of_shards_within_few_descriptors_and_mappings(limits, more, cache):
    flags = without_iters(shards(160))
    if not cache:
        flags = [flag for flag in flags if flag not in ("--data-cache-path", "cache")]

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    tokens = rows(*flags, *more, "--steps", 20, "--num-workers", 4, env=faults(**limits), preexec_fn=limit)
    assert tokens == [[number] * 8 for number in range(160)]


def test_megatrons_limit_on_datasets():
    flags = ["--data-args-path", "many.txt", *without_iters(JOB), "--split", "1", "--global-batch-size", 2]
    write_documents("last", [[5] * 20])
    Path("many.txt").write_text("1 a\n" * 32765 + "1 last\n")
    assert rows(*flags, "--train-samples", 32766, "--step", 16382)[-1] == [5] * 8
    Path("many.txt").write_text("1 a\n" * 32768)
    assert "limit of 32766" in run("dcp-prepare-cache", *flags, "--train-samples", 9, status=2).stderr
