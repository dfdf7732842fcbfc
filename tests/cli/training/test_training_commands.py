"""What dcp-prepare-cache and dcp-batches print, and what they refuse."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from chats import TinyTokenizer
from commands import run
from training_data import (
    EOD,
    NULL_TOKENIZER,
    batches,
    contents,
    prepare,
    preprocess,
    random_dataset,
    rows,
    write_documents,
    write_index,
)

JOB = ["--seq-length", 8, "--global-batch-size", 4, "--train-iters", 10, "--data-cache-path", "cache"]
TRAIN = [*JOB, "--split", "100,0,0"]
COMMANDS = ["dcp-prepare-cache", "dcp-batches"]


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dataset("a", 1)
    random_dataset("b", 2)


def refusal(command, *flags, status):
    """The message of a run that fails and leaves nothing."""
    before = set(os.listdir())
    done = run(command, *flags, status=status)
    assert done.stdout == ""
    assert not [name for name in set(os.listdir()) - before if os.listdir(name)]
    return done.stderr


def test_a_sample_is_a_window_whose_labels_are_the_next_tokens():
    write_documents("count", [range(1, 400)])
    lines = batches("--data-path", "count", *TRAIN, "--micro-batch-size", 2, "--step", 3, "--steps", 2)
    assert [(line["step"], line["microbatch"]) for line in lines] == [(3, 0), (3, 1), (4, 0), (4, 1)]
    for line in lines:
        assert list(line) == ["step", "microbatch", "tokens", "labels", "loss_mask", "position_ids"]
        assert line["position_ids"] == [list(range(8))] * 2 and line["loss_mask"] == [[1] * 8] * 2
        for tokens, labels in zip(line["tokens"], line["labels"], strict=True):
            assert tokens[0] % 8 == 1
            assert [*tokens, labels[-1]] == [tokens[0], *labels] == list(range(tokens[0], tokens[0] + 9))


def test_dry_run_reports_each_source_and_writes_nothing():
    write_documents("small", [[1] * 10] * 4)
    write_documents("large", [[2] * 100] * 8)
    flags = ["--data-path", 3, "small", 1, "large", *TRAIN, "--per-dataset-sequences-path", "counts.json"]
    before = set(os.listdir())
    report = prepare(*flags, "--dry-run")
    table = run("dcp-prepare-cache", *flags, "--dry-run").stdout
    assert set(os.listdir()) == before
    assert report["sets"][0]["sources"] == [
        {"prefix": "small", "tokens_available": 40, "tokens_drawn": 240, "share": 0.75, "epochs": 6.0},
        {"prefix": "large", "tokens_available": 800, "tokens_drawn": 80, "share": 0.25, "epochs": 0.1},
    ]
    assert table.splitlines()[2].split() == ["40", "240", "75%", "6.00", "small"]
    prepare(*flags)
    assert report["cache_bytes"] == sum(map(len, contents("cache").values()))


def test_without_an_interval_there_is_one_round_of_validation():
    report = prepare("--data-path", "a", *JOB, "--split", "8,1,1", "--eval-iters", 3, "--dry-run")
    assert [entry["samples_requested"] for entry in report["sets"]] == [40, 12, 12]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "flags, status, named",
    [
        ("--data-path 0,7 a 0.3 b", 2, '"0,7" of a'),
        ("--data-path 0.7 a O.3 b", 2, '"O.3" of b'),
        ("--data-path 70% a 30% b", 2, '"70%" of a'),
        ("--data-path 0.7 a b", 2, '"b" lacks its weight'),
        ("--data-path a 0.7 b 0.3", 2, '"a" lacks its weight'),
        ("--data-path 1 a 0 b", 2, '"0" of b'),
        ("--data-path 1 a -1 b", 2, '"-1" of b'),
        ("--data-path 1 a nan b", 2, '"nan" of b'),
        ("--data-path 1 a 1 missing", 1, "missing.idx"),
        ("--data-path a.bin", 1, "without its extension"),
        ("--data-path 1 a 1 s3://bucket/b", 2, "s3://bucket/b"),
        ("--data-path a --train-data-path b", 2, "exactly one way"),
        ("--train-data-path b", 2, "--split"),
        ("--data-path a --train-samples 5", 2, "either --train-iters or --train-samples"),
        ("--data-path a --train-iters 4000000000000000", 2, "2^52"),
        ("--data-path a --train-iters 900000000000", 1, "GB of memory"),
        ("--data-path 1 a 1 b --train-iters 900000000000", 1, "GB"),
        ("--data-path a --seq-length 4k", 2, '"4k"'),
        ("--data-path a --seed -1", 2, "--seed"),
        ("--data-path 1 a 1 b --split 1,1 --full-validation", 2, "cannot have weights"),
        ("--data-path a --shuffle-sample", 2, "--data-file-list"),
        ("--data-path a --null-tokenizer-pad-id 3", 2, "--tokenizer-type"),
        ("--data-path a --log-interval 2", 2, "--log-interval"),
        ("--data-path a --ignore-unknown --fim-data", 2, "--fim-data"),
        ("--data-path a --ignore-unknown --mock-data", 2, "--mock-data"),
        ("--data-path a --ignore-unknown --max-seq-length-per-sample 64", 2, "--max-seq-length-per-sample"),
        ("--data-path a --ignore-unknown --rampup-batch-size 1 1 9", 2, "--rampup-batch-size"),
    ],
)
def test_mistakes_are_refused_by_name(command, flags, status, named):
    assert named in refusal(command, *TRAIN, *flags.split(), status=status)


def test_a_cyclic_sampler_has_the_same_cache_but_no_batches():
    job = [*TRAIN, "--data-path", "a", "--ignore-unknown"]
    prepare(*job)
    assert prepare(*job, "--dataloader-type", "cyclic", "--check")["ready"]
    assert "--dataloader-type cyclic" in refusal("dcp-batches", *job, "--dataloader-type", "cyclic", status=2)


@pytest.mark.parametrize(
    "flags, named",
    [
        ("--micro-batch-size 3", "4 is not a multiple of the micro-batch size 3"),
        ("--context-parallel-size 3", "--seq-length 8 is not a multiple"),
        ("--data-parallel-size 2 --rank 2", "--rank 2"),
        ("--from valid", "no valid data"),
        ("--reset-attention-mask", "--reset-attention-mask"),
        ("--eod-mask-loss", "needs the EOD id"),
        ("--step 10", "step 10 is past the end"),
    ],
)
def test_batches_that_cannot_be_are_refused(flags, named):
    assert named in run("dcp-batches", "--data-path", "a", *TRAIN, *flags.split(), status=2).stderr


def test_a_whole_training_command_line_can_be_given():
    prepare("--data-path", 1, "a", 2, "b", *TRAIN, *NULL_TOKENIZER)
    job = (
        "--log-interval 2 --data-path b --bf16 --data-path 1 a 2 b --lr=3e-4 --moe-layer-freq [0]*3 --clip -1"
    )
    job += " --dataloader-type single --num-workers 6 --reset-attention-mask --wandb-key secret"
    done = run("dcp-prepare-cache", *job.split(), *TRAIN, *NULL_TOKENIZER, "--ignore-unknown", "--check")
    assert done.stderr.endswith("ignored --log-interval --bf16 --lr --moe-layer-freq --clip --wandb-key\n")
    assert "dcp does not know --clip --wandb-key. " in done.stderr and "secret" not in done.stderr


def test_a_split_without_tokens_is_named():
    write_documents("few", [[1] * 20] * 3)
    message = refusal("dcp-prepare-cache", "--data-path", 1, "a", 1, "few", *JOB, "--split", "9,1", status=1)
    assert "few: the valid split gets 0 of its 3 sequences" in message
    write_documents("blank", [[], []])
    assert "blank: the train split" in refusal("dcp-batches", "--data-path", "blank", *TRAIN, status=1)


@pytest.mark.parametrize("command", COMMANDS)
def test_damaged_pairs_are_refused_with_both_sizes(command):
    size = os.path.getsize("a.bin")
    os.truncate("a.bin", size - 1)
    assert f"a.bin: it has {size - 1} bytes, but a.idx describes {size}" in refusal(
        command, "--data-path", "a", *TRAIN, status=1
    )
    os.replace("b.bin", "a.bin")
    assert "belongs to another index" in refusal(command, "--data-path", "a", *TRAIN, status=1)
    assert "b.bin: the file is missing" in refusal(command, "--data-path", "b", *TRAIN, status=1)
    os.truncate("b.idx", 100)
    assert "b.idx: it has 100 bytes" in refusal(command, "--data-path", "b", *TRAIN, status=1)


def test_lengths_that_disagree_with_offsets_are_refused():
    np.memmap("a.idx", np.int32, "r+", offset=34, shape=1)[0] += 1
    assert "a.idx: sequences 0 to 199" in refusal("dcp-prepare-cache", "--data-path", "a", *TRAIN, status=1)


def test_tokens_past_4_gigabytes_are_read():
    lengths = [2**30, 2**30 + 8, 9]
    size = write_index("huge", lengths)
    with open("huge.bin", "wb") as sparse:
        sparse.seek(size - 18)
        sparse.write(np.arange(1, 10, dtype=np.uint16).tobytes())
    flags = ["--data-path", "huge", *JOB, "--split", "0,2,1", "--from", "test"]
    for access in ([], ["--no-mmap-bin-files"]):
        assert [1, 2, 3, 4, 5, 6, 7, 8] in rows(*flags, *access, "--eval-iters", 1)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
def test_datasets_of_any_integer_width_blend(dtype):
    write_documents("narrow", [[60000] * 99])
    write_documents("other", [[200] * 99], dtype)
    assert rows("--data-path", 1, "narrow", 1, "other", *TRAIN) == [[60000] * 8, [200] * 8] * 2


def test_values_that_are_not_ids_are_refused():
    write_documents("wide", [[2**40] * 99], "int64")
    assert "32 bits" in run("dcp-batches", "--data-path", "wide", *TRAIN, "--json", status=1).stderr
    write_documents("real", [[0.5] * 99], "float32")
    assert "float32" in run("dcp-batches", "--data-path", "real", *TRAIN, status=1).stderr


def test_an_unweighted_blend_that_runs_out_says_so():
    done = run("dcp-prepare-cache", "--data-path", "a", "b", *TRAIN, "--train-iters", 9999)
    assert "of the 39996 samples asked for" in done.stderr


def test_the_manifest_stands_in_for_the_tokenizer_flags():
    prefix = preprocess("null", ["1 2 3 4 5"] * 9, *NULL_TOKENIZER, "--append-eod")
    flags = ["--data-path", prefix, *TRAIN]
    assert prepare(*flags)["warnings"] == []
    assert prepare(*flags, *NULL_TOKENIZER, "--check")["ready"]
    assert "only dcp will find" in prepare("--data-path", "a", *TRAIN)["warnings"][0]
    for batch in batches(*flags, "--eod-mask-loss", "--reset-position-ids"):
        tokens, mask, positions = (batch[key][0] for key in ("tokens", "loss_mask", "position_ids"))
        assert mask == [token != EOD for token in tokens]
        assert [position == 0 for position in positions[1:]] == [token == EOD for token in tokens[:-1]]


@pytest.mark.parametrize("command", COMMANDS)
def test_another_tokenizer_is_refused_cold_and_warm(command):
    null = preprocess("null", ["1 2 3"] * 9, *NULL_TOKENIZER, "--append-eod")
    byte = preprocess("byte", ["text"] * 9, "--tokenizer-type", "ByteTokenizer")
    message = refusal(command, "--data-path", 1, "a", 1, null, 1, byte, *TRAIN, status=1)
    assert f"{null} was made with NullTokenizer" in message and f"{byte} with ByteTokenizer" in message
    for _ in ("cold", "warm"):
        flags = [command, "--data-path", null, *TRAIN, *NULL_TOKENIZER]
        assert "the tokenizer flags name" in run(*flags, "--vocab-size", 2000, status=1).stderr
        assert "make 5 the EOD" in run(*flags, "--null-tokenizer-eod-id", 5, status=1).stderr
        run(*flags)


@pytest.mark.parametrize("flag", ["--reset-position-ids", "--eod-mask-loss"])
def test_eod_options_are_refused_on_data_without_eod(flag):
    ended = preprocess("ended", ["1 2 3"] * 9, *NULL_TOKENIZER, "--append-eod")
    bare = preprocess("bare", ["1 2 3"] * 9, *NULL_TOKENIZER)
    message = run("dcp-batches", "--data-path", 1, ended, 1, bare, *TRAIN, flag, status=1).stderr
    assert flag in message and f"{bare} was made without --append-eod" in message


def test_a_pad_id_that_is_the_datas_eod_keeps_its_place_and_its_loss():
    tokenizer = [*NULL_TOKENIZER, "--null-tokenizer-pad-id", 7]
    prefix = preprocess("padded", ["1 2 3"] * 99, *tokenizer, "--eod-token", 7, "--append-eod")
    for flags in ([], tokenizer):
        for batch in batches("--data-path", prefix, *TRAIN, *flags):
            assert 7 in batch["labels"][0] and batch["loss_mask"] == [[1] * 8]


def test_a_padded_sample_leaves_later_masks_alone():
    random_dataset("few-ids", 3, ids=9)
    flags = ["--data-path", "few-ids", *TRAIN, *NULL_TOKENIZER, "--steps", 10]
    masks = rows(*flags, "--null-tokenizer-pad-id", 4, key="loss_mask")
    assert masks == [[label != 4 for label in row] for row in rows(*flags, key="labels")]


def test_a_null_tokenizer_stands_in_for_the_one_that_made_the_data():
    made = preprocess("byte", ["text"] * 99, "--tokenizer-type", "ByteTokenizer", "--append-eod")
    flags = ["--data-path", made, *TRAIN, "--eod-mask-loss"]
    null = [*flags, "--tokenizer-type", "NullTokenizer", "--vocab-size"]
    masks = rows(*flags, key="loss_mask")
    assert 0 in masks[0] and rows(*null, 257, key="loss_mask") == masks
    assert rows(*null, 384, "--null-tokenizer-eod-id", 256, key="loss_mask") == masks
    assert "Give --null-tokenizer-eod-id 256" in run("dcp-batches", *null, 384, status=1).stderr
    assert "more ids than --vocab-size 256" in run("dcp-batches", *null, 256, status=1).stderr
    null.remove("--eod-mask-loss")
    assert rows(*null, 384) == rows(*flags)


def test_an_sft_tokenizer_is_refused_for_gpt_samples(tmp_path):
    tokenizer = ["--tokenizer-type", "SFTTokenizer", "--tokenizer-model", TinyTokenizer(tmp_path).path]
    assert (
        "SFTTokenizer needs --sft"
        in run("dcp-batches", "--data-path", "a", *TRAIN, *tokenizer, status=2).stderr
    )


def test_one_phase_can_be_prepared_with_its_own_blend():
    phases = [*TRAIN, "--phase-transition-iterations", "4", "--dataloader-fast-cache-load"]
    report = prepare("--data-path", "b", *phases, "--phase", 1)
    assert [(entry["name"], entry["samples_requested"]) for entry in report["sets"]] == [
        ("train phase 1", 24)
    ]
    alone = rows("--data-path", "b", *TRAIN, "--train-iters", 6, "--steps", 6, "--data-cache-path", "other")
    assert rows("--data-path", "b", *phases, "--step", 4, "--steps", 6) == alone


def test_sequence_counts_are_written_kept_current_and_checked():
    Path("counts.json").write_text('{"elsewhere": [1, 2]}')
    flags = ["--data-path", 1, "a", 1, "b", *TRAIN, "--per-dataset-sequences-path", "counts.json"]
    prepare(*flags)
    expected = {"a": [200, 201], "b": [200, 201], "elsewhere": [1, 2]}
    assert json.loads(Path("counts.json").read_text()) == expected
    run("dcp-batches", *flags)
    random_dataset("b", 2, documents=150)
    assert "[200, 201] for b, whose index has [150, 151]" in run("dcp-batches", *flags, status=1).stderr
    assert "counts.json" in prepare(*flags, "--check", status=1)["problems"][0]
    prepare(*flags)
    assert json.loads(Path("counts.json").read_text())["b"] == [150, 151]
    warnings = prepare(*flags, "--tokenizer-type", "NullTokenizer", "--vocab-size", 70000)["warnings"]
    assert "would read the uint16 tokens of a as int32" in warnings[0]


@pytest.mark.parametrize("flag", ["--data-args-path", "--data-file-list"])
def test_lists_are_read_as_editors_save_them(flag):
    def read(data, **options):
        Path("list").write_bytes(data)
        return run("dcp-batches", flag, "list", *TRAIN, **options)

    clean = read(b"0.75 a\n0.25 b\n").stdout
    assert read(b"\xef\xbb\xbf0.75\ta \r\n\r\n 0.25 b").stdout == clean
    assert read(b"0.75 a\r0.25 b\r").stdout == clean
    assert "UTF-16" in read("0.75 a\n0.25 b\n".encode("utf-16"), status=2).stderr
    assert "names no dataset" in read(b"\n", status=2).stderr


def test_the_sample_program_reads_a_dataset():
    assert run("read-batches", "a").stdout.splitlines()[-1] == "resume with consumed_samples = 24"
