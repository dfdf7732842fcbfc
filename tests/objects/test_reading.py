"""Training on datasets in object storage gives the batches from disk."""

import json
import pickle
import subprocess
from pathlib import Path

import dcp_data
import numpy as np
import pytest
from commands import ROOT, command_line, run
from s3_server import ACCESS_KEY, SECRET_KEY
from training_data import NULL_TOKENIZER, batches, random_dataset

JOB = [
    "--split",
    "1",
    "--seq-length",
    64,
    "--global-batch-size",
    4,
    "--micro-batch-size",
    2,
    "--train-iters",
    3,
]
CACHE = ["--object-storage-cache-path", "copies"]
KEYWORDS = {"split": "1", "seq_length": 64, "global_batch_size": 4, "micro_batch_size": 2, "train_iters": 3}
KEYWORDS |= {"framework": "numpy", "object_storage_cache_path": "copies"}


def dataset(name="a", seed=0, checksums=False, **options):
    random_dataset(name, seed, **options)
    if checksums:
        run("dcp-inspect", "--add-checksums", name)
    return name


def tokens_of(prefix, **changes):
    with dcp_data.Loader(data_path=prefix, **KEYWORDS | changes) as loader:
        return [batch["tokens"].tolist() for step in loader for batch in step]


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--reset-position-ids", "--eod-mask-loss", "--context-parallel-size", 2, "--rank", 1],
        ["--use-varlen-dataset", "--sequence-packing-scheduler", "dp_balanced"],
    ],
    ids=["plain", "sliced", "packed"],
)
def test_a_blend_gives_the_batches_from_disk(bucket, flags):
    names = [dataset("a", 1, checksums=True), dataset("b", 2, dtype="int32"), dataset("c", 3)]
    urls = [bucket.put_dataset("a", "year=2027/a b+c é語"), bucket.put_dataset("b"), "c"]
    flags = [*JOB, *NULL_TOKENIZER, *flags, "--steps", 3]
    expected = batches("--data-path", 2, names[0], 1, names[1], 1, names[2], *flags)
    assert batches("--data-path", 2, urls[0], 1, urls[1], 1, urls[2], *flags, *CACHE) == expected


def test_chats_keep_their_loss_mask(bucket):
    flags = [
        "--input",
        ROOT / "samples/chats.jsonl",
        "--sft",
        "--chat-format",
        "identity-masked",
        "--tokenizer-type",
        "ByteTokenizer",
    ]
    run("dcp-preprocess", *flags, "--output-prefix", "c")
    run("dcp-preprocess", *flags, "--output-prefix", bucket.url("c"))
    flags = [*JOB, "--sft", "--seq-length", 1024, "--steps", 3, *CACHE]
    expected = batches("--data-path", "c_messages_document", *flags)
    assert batches("--data-path", bucket.url("c_messages_document"), *flags) == expected


def test_the_ranks_of_a_node_fetch_the_idx_once_and_again_only_when_it_changes(bucket):
    url = bucket.put_dataset(dataset(checksums=True), "web/a")
    command = command_line(
        "dcp-batches", "--data-path", url, *JOB, *CACHE, "--data-parallel-size", 2, "--rank"
    )
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.DEVNULL) for rank in "01"]
    assert [rank.wait() for rank in ranks] == [0, 0]
    run("dcp-prepare-cache", "--data-path", url, *JOB, *CACHE)
    assert len(bucket.reads("a.idx")) == len(bucket.reads("checksums")) == 1
    copy = Path("copies", bucket.name, "web/a.idx")
    assert copy.read_bytes() == Path("a.idx").read_bytes()

    # This one has as many documents, so its .idx has the same size.
    bucket.delete("web/a.dcp/checksums")
    bucket.put_dataset(dataset("b", seed=5), "web/a")
    assert tokens_of(url) == tokens_of("b")
    assert len(bucket.reads("a.idx")) == 2
    copy.write_bytes(Path("a.idx").read_bytes())
    assert tokens_of(url) == tokens_of("b")


@pytest.mark.parametrize(("checksums", "max_ratio"), [(False, 1.2), (True, 2)])
def test_exact_ranges_are_fetched_in_parallel(bucket, checksums, max_ratio):
    url = bucket.put_dataset(dataset(checksums=checksums, documents=300, longest=2000))
    sizes = {"seq_length": 4096, "train_iters": 2}
    dcp_data.Dataset(data_path=url, **KEYWORDS | sizes)
    bucket.proxy.requests.clear()
    bucket.proxy.delay_seconds = 0.1
    assert tokens_of(url, **sizes) == tokens_of("a", **sizes)
    used = 2 * 4097 * 8
    assert 0.99 < sum(request.body_bytes for request in bucket.reads("a.bin")) / used <= max_ratio
    assert bucket.proxy.most_in_flight > 12  # One micro-batch has about ten ranges.


def test_neighbours_come_in_one_request(bucket):
    remote, local = dcp_data.IndexedDataset(bucket.put_dataset(dataset())), dcp_data.IndexedDataset("a")
    bucket.proxy.requests.clear()
    assert np.array_equal(np.concatenate(remote[5:90]), np.concatenate(local[5:90]))
    assert len(bucket.reads("a.bin")) == 1
    assert np.array_equal(pickle.loads(pickle.dumps(remote))[7], local[7])


@pytest.mark.parametrize("checksums", [False, True])
@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_object_that_changes_during_a_run_is_an_error(bucket, checksums, change):
    url = bucket.put_dataset(dataset(checksums=checksums))
    samples = dcp_data.Dataset(data_path=url, **KEYWORDS)
    samples[0]
    copy = pickle.dumps(samples)
    bucket.put("a.bin", bytes(Path("a.bin").stat().st_size)) if change == "replaced" else bucket.delete(
        "a.bin"
    )
    for reader in (samples, pickle.loads(copy)):
        with pytest.raises(dcp_data.Error, match=rf"{url}\.bin: .*(replaced|removed|missing)"):
            reader[1]


def test_a_replacement_between_two_requests_never_reaches_the_reader(bucket):
    remote = dcp_data.IndexedDataset(bucket.put_dataset(dataset()))

    def replace_first(request):
        if request.reads("a.bin"):
            bucket.put("a.bin", bytes(Path("a.bin").stat().st_size))

    bucket.proxy.choose_fault = replace_first
    with pytest.raises(dcp_data.Error, match="replaced while it was being read"):
        remote[:20]


def test_damage_is_found_by_the_block_checksums(bucket):
    url = bucket.put_dataset(dataset(checksums=True))
    bucket.put("a.bin", bytes(byte ^ (i % 500 == 0) for i, byte in enumerate(Path("a.bin").read_bytes())))
    with pytest.raises(dcp_data.Error, match=rf"{url}\.bin: the block at byte offset \d+ .* does not match"):
        tokens_of(url)
    assert "does not match" in run("dcp-inspect", url, "--verify", status=1).stderr


def test_the_block_cache_serves_other_orders_and_stays_within_its_size(bucket):
    url = bucket.put_dataset(dataset(documents=60, longest=800))
    two_epochs = {"seq_length": 2048, "train_iters": 6}
    assert tokens_of(url, object_storage_cache_size="1MB", **two_epochs) == tokens_of("a", **two_epochs)
    dcp_data.Dataset(data_path=url, **KEYWORDS, seed=9)
    bucket.proxy.requests.clear()
    assert tokens_of(url, object_storage_cache_size="1MB", seed=9) == tokens_of("a", seed=9)
    assert not bucket.reads("a.bin")

    blocks = Path("copies/.dcp-blocks")
    blocks.write_bytes(bytes(byte ^ (i % 1500 == 0) for i, byte in enumerate(blocks.read_bytes())))
    assert tokens_of(url, object_storage_cache_size="1MB") == tokens_of("a")
    assert bucket.reads("a.bin")
    assert tokens_of(url, object_storage_cache_size=20_000, **two_epochs) == tokens_of("a", **two_epochs)
    assert blocks.stat().st_size <= 20_000


def test_the_block_cache_never_serves_another_version_or_a_damaged_reply(bucket):
    url = bucket.put_dataset(dataset())
    tokens_of(url, object_storage_cache_size="1MB")
    (998 - np.fromfile("a.bin", np.uint16) % 999).astype(np.uint16).tofile("a.bin")
    run("dcp-inspect", "--add-checksums", "a")
    bucket.put_dataset("a")
    expected = tokens_of("a")
    dcp_data.Dataset(data_path=url, **KEYWORDS)
    faults = iter(["flip"])
    bucket.proxy.choose_fault = lambda request: next(faults, None) if request.reads("a.bin") else None
    assert tokens_of(url, object_storage_cache_size="1MB", num_workers=0) == expected


def test_inspect_reads_a_url_and_adds_checksums_to_it(bucket):
    url = bucket.put_dataset(dataset())
    run("dcp-inspect", "--add-checksums", "a", url)
    assert bucket.get("a.dcp/checksums") == Path("a.dcp/checksums").read_bytes()
    for flags in (["--verify"], ["--document", 3]):
        remote, local = (json.loads(run("dcp-inspect", name, *flags, "--json").stdout) for name in (url, "a"))
        assert remote | {"prefix": ""} == local | {"prefix": ""}


def test_no_secret_is_stored_or_logged(bucket, monkeypatch):
    monkeypatch.setenv("DCP_TRACE", "trace.json")
    run(
        "dcp-preprocess",
        "--input",
        ROOT / "samples/corpus.jsonl",
        "--tokenizer-type",
        "ByteTokenizer",
        "--output-prefix",
        bucket.url("c"),
    )
    with dcp_data.Loader(data_path=bucket.url("c_text_document"), **KEYWORDS) as loader:
        next(loader)
        texts = [repr(loader.state_dict()).encode()]
    texts += [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    texts += map(bucket.get, bucket.list_keys())
    for url in (f"s3://{ACCESS_KEY}:{SECRET_KEY}@{bucket.name}/a", f"signed://{bucket.name}/a?{SECRET_KEY}"):
        texts.append(run("dcp-batches", "--data-path", url, *JOB, status=2).stderr.encode())
    assert not any(key.encode() in text for text in texts for key in (SECRET_KEY, ACCESS_KEY))


def test_what_cannot_work_is_refused_before_any_request(bucket):
    for flags, message in [
        ([bucket.url("a")], "needs --object-storage-cache-path"),
        ([bucket.url("a"), *CACHE, "--data-cache-path", bucket.url("cache")], "must be a local folder"),
        ([bucket.url("../a"), *CACHE], "no empty part"),
        (["msc://profile/a", *CACHE], "msc:// paths are not supported"),
    ]:
        assert message in run("dcp-batches", *JOB, "--data-path", *flags, status=2).stderr
    assert not bucket.proxy.requests


def test_dcp_find_gives_the_hits_from_disk(bucket):
    url = bucket.put_dataset(dataset(checksums=True))
    for flags in ([], [*JOB, *CACHE]):
        remote, local = (
            run("dcp-find", "7 1", "--data-path", prefix, *flags, *NULL_TOKENIZER, "--json").stdout
            for prefix in (url, "a")
        )
        assert local != ""
        assert remote.replace(url, "a") == local
