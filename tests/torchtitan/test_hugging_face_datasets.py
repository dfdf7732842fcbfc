"""preprocess() reads from a Hugging Face dataset what iterating over it gives."""

import json
from pathlib import Path

import datasets
import dcp_data
import numpy as np
import pytest
from chats import TinyTokenizer


def shout(batch):
    return {"text": [text.upper() for text in batch["body"]]}


def written(source, folder):
    summary = dcp_data.preprocess(source, output_prefix=folder / "a", tokenizer_type="ByteTokenizer")
    dataset = dcp_data.IndexedDataset(summary["datasets"][0]["prefix"])
    return [bytes(ids.astype(np.uint8)).decode() for ids in dataset]


@pytest.fixture
def table():
    texts = [f"row {i}" for i in range(2500)]
    return datasets.Dataset.from_dict({"text": texts, "body": texts[::-1]})


VIEWS = {
    "transform": lambda rows: rows.with_transform(shout),
    "transform of a selection": lambda rows: rows.select(range(2400, 0, -2)).with_transform(shout, ["body"]),
    "filter of a shuffle": lambda rows: rows.shuffle(seed=1).filter(lambda row: "7" not in row["text"]),
    "numpy": lambda rows: rows.select([5, 5, 1]).with_format("numpy", ["text"]),
    "torch": lambda rows: rows.with_format("torch", ["body"], output_all_columns=True),
    "stream": lambda rows: rows.to_iterable_dataset(4).shuffle(seed=2).skip(3).map(shout, batched=True),
    "stream of numpy": lambda rows: rows.to_iterable_dataset().take(1200).with_format("numpy"),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_its_own_rows(tmp_path, table, view):
    source = VIEWS[view](table)
    assert written(source, tmp_path) == [row["text"] for row in source]


@pytest.mark.parametrize("kind", ["pandas", "arrow"])
def test_a_format_of_tables_changes_no_text(tmp_path, table, kind):
    assert written(table.with_format(kind), tmp_path) == list(table["text"])
    assert written(table.to_iterable_dataset().with_format(kind), tmp_path / "b") == list(table["text"])


def test_a_column_that_the_format_hides_is_not_read(tmp_path, table):
    with pytest.raises(dcp_data.Error, match="text.*body"):
        written(table.with_format(None, ["body"]), tmp_path)


def chats():
    for i in range(2100):
        late = {"weight": 0} if i >= 1500 else {}
        turns = [{"role": "user", "content": "q"}, {"role": "assistant", "content": f"a{i}", **late}]
        yield {"messages": turns}


@pytest.mark.parametrize("kind", ["generator", "stream", "mapped stream", "table", "json feature"])
def test_a_field_that_first_appears_late_is_kept(tmp_path, kind):
    features = datasets.Features({"messages": datasets.List(datasets.Json())})
    source = {
        "generator": chats,
        "stream": lambda: datasets.IterableDataset.from_generator(chats),
        "mapped stream": lambda: datasets.IterableDataset.from_generator(chats).map(dict),
        "table": lambda: datasets.Dataset.from_list(list(chats())),
        "json feature": lambda: datasets.Dataset.from_list(list(chats()), features=features),
    }[kind]()
    (tmp_path / "c.jsonl").write_text("".join(json.dumps(row) + "\n" for row in chats()))
    flags = {"sft": True, "chat_format": "chatml", "tokenizer_model": TinyTokenizer(tmp_path).path}
    found = []
    for name, given in {"file": tmp_path / "c.jsonl", "rows": source}.items():
        [dataset] = dcp_data.preprocess(given, output_prefix=tmp_path / name, **flags)["datasets"]
        assert dataset["unsupervised_conversations"] == 600
        found.append([Path(dataset["prefix"] + end).read_bytes() for end in (".bin", "_loss_mask.bin")])
    assert found[0] == found[1]


def test_nulls_within_a_json_value_stay_while_those_of_missing_fields_go(tmp_path):
    text, anything = datasets.Value("string"), datasets.Json()
    features = datasets.Features(
        {"messages": datasets.List({"role": text, "content": text, "call": anything})}
    )
    answer = {"role": "assistant", "content": "a", "call": {"limit": None}}
    source = datasets.Dataset.from_list([{"messages": [{"role": "user", "content": "q"}, answer]}], features)
    template = "{% for turn in messages %}{{ turn | tojson }}{% endfor %}"
    flags = {"sft": True, "chat_template": template, "tokenizer_model": TinyTokenizer(tmp_path).path}
    [dataset] = dcp_data.preprocess(source, output_prefix=tmp_path / "c", **flags)["datasets"]
    written = bytes(dcp_data.IndexedDataset(dataset["prefix"])[0].tolist()).decode()
    assert written == '{"role": "user", "content": "q"}' + json.dumps(answer)
