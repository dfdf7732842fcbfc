"""dcp-find as its users call it."""

import gzip
import json
import os
import random
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import command_line, real_tokenizer, run
from training_data import NULL_TOKENIZER, batches, preprocess, write_documents, write_index

BYTES = ["--tokenizer-type", "ByteTokenizer"]
TEXTS = ["The tide comes in.", "Bread needs time. [INST] -rf", "潮は一日に二度満ちる。", "The tide goes out."]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    return preprocess("d", TEXTS, *BYTES, "--append-eod")


def lines_of(done):
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def hits(*arguments):
    return lines_of(run("dcp-find", *arguments, "--json"))


def write_queries(texts, name="queries.jsonl"):
    Path(name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return name


def test_with_only_datasets_a_hit_has_no_steps(data):
    assert hits("goes", data, "--context", 5) == hits("goes", "--data-path", 2, data, "--context", 5)
    assert hits("goes", data, "--context", 5) == [
        {"query": 0, "dataset": data, "document": 3, "file": str(Path("d.jsonl").resolve()), "line": 4}
        | {"first_token": 9, "tokens": 4, "match": "goes", "context": "tide goes out."}
    ]
    done = run("dcp-find", "tide", data)
    assert done.stdout.splitlines()[1].endswith("d.jsonl:4  The «tide» goes out.<|endoftext|>")
    assert done.stderr == "2 hits in 2 documents.\n"
    assert run("dcp-find", "in.The", data).stdout == ""


def test_texts_that_look_like_arguments(data):
    assert [hit["match"] for hit in hits("[INST]", data)] == ["[INST]"]
    assert [hit["query"] for hit in hits(data, "--text=-rf", "--text", "comes", "[INST]")] == [1, 2, 0]
    megatron = ["--lr", "3", "--data-path", data, "--ignore-unknown"]
    assert len(hits("tide", *megatron)) == 2
    assert "give the text to find" in run("dcp-find", *megatron, status=2).stderr


@pytest.mark.parametrize("seed", range(2))
def test_hits_are_those_of_decoding_and_steps_are_those_of_dcp_batches(seed):
    """No id occurs twice, so each id in a batch says where it came from."""
    choose, ids = random.Random(seed), iter(range(100, 999))
    documents = {name: [[next(ids) for _ in range(choose.randrange(20))] for _ in range(20)] for name in "ab"}
    texts = {(name, i): " ".join(map(str, each)) for name in "ab" for i, each in enumerate(documents[name])}
    for name, dtype in {"a": "uint16", "b": "int32"}.items():
        write_documents(name, documents[name], dtype)
    starts = [(text, choose.randrange(len(text))) for text in texts.values() if text]
    queries = [text[start : start + choose.randint(2, 14)] for text, start in starts]
    job = ["--data-path", 2, "a", 1, "b", "--split", "8,2", "--seq-length", 8, "--global-batch-size", 4]
    job += ["--train-iters", 14, "--skip-steps", 3, "--mid-level-dataset-surplus", 1, *NULL_TOKENIZER]
    job += ["--data-parallel-size", 2, "--context-parallel-size", 2, "--tensor-model-parallel-size", 1 + seed]
    held = [
        (batch["step"], rank, {*batch["tokens"][0], *batch["labels"][0]})
        for rank in range(4 + 4 * seed)
        for batch in batches(*job, "--rank", rank, "--steps", 13)
    ]

    expected = []
    for (name, number), text in texts.items():
        for at in range(len(text)):
            for query in (i for i, query in enumerate(queries) if text.startswith(query, at)):
                # A token's text is its three digits and the space before them.
                own = documents[name][number][(at + 1) // 4 : (at + len(queries[query])) // 4 + 1]
                reads = [(step, rank) for step, rank, tokens in held if tokens & {*own}]
                steps, ranks = (sorted({read[i] for read in reads}) for i in (0, 1))
                expected.append([name, number, query, "train" if number < 16 else "valid", steps, ranks])
    keys = ["dataset", "document", "query", "split", "steps", "ranks"]
    found = hits("--queries", write_queries(queries), *job)
    assert [[hit[key] for key in keys] for hit in found] == expected
    assert any(len(hit["steps"]) > 1 for hit in found)
    assert {(hit["file"], hit["line"]) for hit in found} == {(None, None)}


@pytest.mark.parametrize("name", ["gpt2", "qwen3", "mistral-7b.model", "t5", "bert-uncased"])
def test_real_tokenizers_find_what_dcp_inspect_shows(name):
    text = " ".join([*TEXTS, "Ünïcödé 🌊🜁 ends", "\tdef f():\n" + " " * 40 + "return 1"])
    data = preprocess("d", [text, " " + text], "--tokenizer-model", real_tokenizer(name))
    shown = [json.loads(run("dcp-inspect", data, "--document", i, "--json").stdout)["text"] for i in (0, 1)]
    choose = random.Random(0)
    queries = [shown[0][at : at + choose.randint(1, 40)] for at in range(len(shown[0]))]
    expected = [
        (document, query)
        for document, text in enumerate(shown)
        for at in range(len(text))
        for query in range(len(queries))
        if text.startswith(queries[query], at)
    ]
    assert [
        (hit["document"], hit["query"]) for hit in hits("--queries", write_queries(queries), data)
    ] == expected


def test_a_query_that_the_tokenizer_changes_gets_a_warning():
    Path("vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\ntide\n,\n")
    data = preprocess(
        "d", ["The tide, the tide"], "--tokenizer-type", "BertWordPieceLowerCase", "--vocab-file", "vocab.txt"
    )
    done = run("dcp-find", "The tide,", data)
    assert done.stdout == ""
    assert '--normalize to search for that form, which is "the tide ,"' in done.stderr
    assert [hit["match"] for hit in hits("The tide,", data, "--normalize")] == ["the tide ,"]


def test_queries_are_counted_and_their_hits_mask_documents(data):
    queries = write_queries(["Who says The tide goes in?", "", "Nothing like it here", "一日に二度の潮"])
    assert hits("--queries", queries, data) == []
    job = ["--data-path", data, "--use-varlen-dataset", "--split", 1, "--seq-length", 64, "--epochs", 1]
    job += ["--global-batch-size", 4]
    done = run("dcp-find", "--queries", queries, "--words", 3, *job)
    found = [(hit["query_line"], hit["document"], hit["match"], hit["steps"]) for hit in lines_of(done)]
    assert found == [(4, 2, "一日に二度", [0]), (1, 3, "The tide goes", [0])]
    assert "queries.jsonl:2 is empty" in done.stderr
    assert done.stderr.endswith("2 hits for 2 of 4 queries.\n")
    counts = hits("--queries", queries, "--words", 2, "--count", data)
    assert [(count["hits"], count["documents"]) for count in counts] == [(2, 2), (0, 0), (0, 0), (1, 1)]

    Path("hits.jsonl").write_text(done.stdout)
    masked = batches(*job, "--mask-documents", "hits.jsonl", "--decode")
    assert {batch["pieces"][0]["document"] for batch in masked if 1 in batch["loss_mask"][0]} == {0, 1}


def test_queries_are_read_as_users_save_them(data):
    record = {"question": "tide", "choices": ["Bread", "out"]}
    Path("a.jsonl.gz").write_bytes(gzip.compress(f"\ufeff\r\n{json.dumps(record)}\r\n\r\n".encode()))
    Path("a.TXT").write_bytes("\ufefftide \r\n\r\nBread\r\nout".encode())
    for flags, lines in [(["a.jsonl.gz", "--json-keys", *record], [2, 2, 2]), (["a.TXT"], [1, 3, 4])]:
        counts = hits(data, "--count", "--queries", *flags)
        assert [(count["text"], count["hits"]) for count in counts] == [("tide", 2), ("Bread", 1), ("out", 1)]
        assert [count["query_line"] for count in counts] == lines
    error = run("dcp-find", data, "--queries", "a.jsonl.gz", status=1).stderr
    assert 'a.jsonl.gz:2: the key "text" is missing; the record has "question", "choices"' in error
    Path("latin.txt").write_bytes(b"tide\ncaf\xe9\n")
    assert (
        "latin.txt:2: the line is not UTF-8"
        in run("dcp-find", data, "--queries", "latin.txt", status=1).stderr
    )


def test_a_continued_run_lists_the_steps_since_its_last_change(data):
    old = [
        "--data-path",
        data,
        "--split",
        1,
        "--seq-length",
        8,
        "--global-batch-size",
        2,
        "--train-iters",
        20,
    ]
    run("dcp-prepare-cache", *old, "--consumed-samples", 20, "--write-state", "state.json")
    assert hits("Bread", *old, "--continue-from", "state.json") == hits("Bread", *old)
    done = run("dcp-find", "Bread", *old, "--seq-length", 16, "--continue-from", "state.json", "--json")
    assert "the run was changed at step 10" in done.stderr
    assert min(lines_of(done)[0]["steps"]) >= 10


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["tide"], 2, "name the datasets"),
        (["", "d_text_document"], 2, "the value is empty"),
        (["the", "tide", "--data-path", "d_text_document"], 2, "in quotes"),
        (["tide", "d_text_document", "d"], 1, "Did you mean d_text_document?"),
        (["tide", "d_text_document", "--train-iters", 5], 2, "--seq-length is required"),
        (["tide", "d_text_document", *NULL_TOKENIZER], 1, "made with another tokenizer"),
        (["tide", "bare"], 2, "bare records no tokenizer"),
        (["tide", "bare", *BYTES], 1, "bare, document 1: id 300 is outside"),
    ],
)
def test_mistakes_are_named(data, arguments, status, message):
    write_documents("bare", [[1, 2], [3, 300]])
    assert message in run("dcp-find", *arguments, status=status).stderr


def test_damaged_tokens_are_an_error(data):
    with open(f"{data}.bin", "r+b") as file:
        file.write(b"t")
    assert "was damaged or replaced" in run("dcp-find", "tide", data, status=1).stderr
    assert "does not match its checksum" in run("dcp-find", "tide", data, *BYTES, status=1).stderr


def test_endless_hits_take_little_memory_and_ctrl_c_ends_them():
    """The dataset is one document of a billion zeros, and each is a hit."""
    with open("zeros.bin", "wb") as file:
        file.truncate(write_index("zeros", np.array([10**9])))
    command = command_line("dcp-find", "0", "zeros", *NULL_TOKENIZER, "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["first_token"] == 0
        resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    assert resident_pages * os.sysconf("SC_PAGESIZE") < 500e6
