"""--data-file-list beside a plain NumPy model of the order in Argonne's Megatron-DeepSpeed."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from commands import run
from training_data import prepare, rows, write_documents

LENGTH, SEED, BATCH, STEPS = 8, 42, 20, 30
FILES = [(0.25, "web"), (0.1, "code"), (0.2, "web"), (0.15, "books"), (0.05, "web"), (0.25, "code")]
FLAGS = ["--data-file-list", "files.txt", "--seq-length", LENGTH, "--seed", SEED, "--split", "1,1,1"]
FLAGS += [
    "--global-batch-size",
    BATCH,
    "--train-iters",
    STEPS,
    "--eval-iters",
    7,
    "--data-cache-path",
    "cache",
]
SWITCHES = [
    [],
    ["--blend-sample-in-corpus"],
    ["--shuffle-sample"],
    ["--blend-sample-in-corpus", "--shuffle-sample-in-corpus"],
]


@pytest.fixture(autouse=True)
def documents(tmp_path, monkeypatch):
    """A token's thousands are the number of its file."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    files = []
    for number in range(len(FILES)):
        lengths = random.integers(1, 30, 10 + 21 * number)
        files.append([(1000 * number + random.integers(0, 1000, length)).tolist() for length in lengths])
        write_documents(f"file{number}", files[-1])
    Path("files.txt").write_text(
        "".join(f"{weight} file{i}.bin {corpus}\n\n" for i, (weight, corpus) in enumerate(FILES))
    )
    return files


def blend(weights, size):
    taken = np.zeros(len(weights), np.int64)
    for i in range(size):
        winner = np.argmax(weights * max(i, 1) - taken)
        yield winner, taken[winner]
        taken[winner] += 1


def file_samples(documents, count):
    tokens = sum(map(len, documents))
    epochs = math.ceil((count * LENGTH + 1) / tokens)
    before = ((epochs - 1) * tokens - 1) // LENGTH
    apart = epochs > 1 and count - before < int(0.8 * ((tokens - 1) // LENGTH))
    random = np.random.RandomState(SEED)
    parts = [epochs - 1, 1] if apart else [epochs]
    order = np.concatenate([random.permutation(list(range(len(documents))) * part) for part in parts])
    stream = [token for number in order for token in documents[number]]
    starts = np.arange((len(stream) - 1) // LENGTH) * LENGTH
    shuffled = np.concatenate(
        [random.permutation(part) for part in np.split(starts, [before] if apart else [])]
    )
    return [stream[start : start + LENGTH] for start in shuffled]


def argonne_order(files, split, samples, switches):
    def sizes_for(total):
        return [
            math.ceil(total * (weight / np.cumsum([w for w, _ in FILES])[-1]) * 1.005) for weight, _ in FILES
        ]

    sizes, corpora = sizes_for(samples), []
    for name in sorted({corpus for _, corpus in FILES}):
        members = [number for number, (_, corpus) in enumerate(FILES) if corpus == name]
        parts = []
        for number in members:
            third, count = round(len(files[number]) / 3), len(files[number])
            cuts = [0, count - 2 * third, count - third, count]
            parts.append(
                file_samples(files[number][cuts[split] : cuts[split + 1]], sizes[number])[: sizes[number]]
            )
        counts = np.array([len(part) for part in parts])
        corpus = [sample for part in parts for sample in part]
        if "--blend-sample-in-corpus" in switches:
            corpus = [parts[i][j] for i, j in blend(counts / counts.sum(), counts.sum())]
        if any("--shuffle" in switch for switch in switches):
            corpus = [corpus[i] for i in np.random.RandomState(SEED).permutation(len(corpus))]
        corpora.append(corpus)
    weights = np.array([len(corpus) / sum(sizes_for(BATCH * STEPS)) for corpus in corpora])
    return [corpora[i][j] for i, j in blend(weights / weights.sum(), samples)]


@pytest.mark.parametrize("switches", SWITCHES)
def test_the_order_is_argonnes(documents, switches):
    prepare(*FLAGS, *switches)
    for split, (name, steps) in enumerate([("train", STEPS), ("valid", 7), ("test", 7)]):
        ours = rows(*FLAGS, *switches, "--from", name, "--steps", steps, "--dataloader-fast-cache-load")
        assert ours == argonne_order(documents, split, steps * BATCH, switches)


@pytest.mark.parametrize("switches", SWITCHES)
def test_each_global_batch_holds_the_corpora_in_their_weights(switches):
    corpora = [FILES[row[0] // 1000][1] for row in rows(*FLAGS, *switches, "--steps", STEPS)]
    for start in range(0, len(corpora), BATCH):
        counts = Counter(corpora[start : start + BATCH])
        assert all(
            abs(counts[name] - share * BATCH) <= 1
            for name, share in (("web", 0.5), ("code", 0.35), ("books", 0.15))
        )


def test_a_changed_list_or_switch_is_never_served_from_the_old_cache():
    orders = [rows(*FLAGS, *switches, "--steps", STEPS) for switches in SWITCHES]
    Path("files.txt").write_text(Path("files.txt").read_text().replace("file1.bin code", "file1.bin web"))
    orders.append(rows(*FLAGS, "--steps", STEPS))
    assert len(set(map(str, orders))) == len(orders)


def test_a_file_without_a_corpus_is_a_corpus_by_itself():
    Path("files.txt").write_text("3 file5\n1 file4\n")
    assert Counter(row[0] // 1000 for row in rows(*FLAGS)) == {5: 15, 4: 5}


@pytest.mark.parametrize("line", ["0,1 file1 code", "file1", "0.1 file1 code extra", "file1 code"])
def test_a_bad_line_is_named(line):
    Path("files.txt").write_text(f"0.9 file0 web\n\n{line}\n")
    assert "files.txt:3" in run("dcp-prepare-cache", *FLAGS, status=2).stderr
