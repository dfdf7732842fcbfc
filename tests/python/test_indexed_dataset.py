"""IndexedDataset and DatasetWriter."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from commands import run
from dcp_data import DatasetWriter, Error, IndexedDataset, UsageError
from training_data import DTYPE_CODES, write_documents

DOCUMENTS = [[1, 2, 3], [4], [5, 6, 7, 8, 9]]


def pair(prefix):
    return [Path(f"{prefix}{end}").read_bytes() for end in (".idx", ".bin")]


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("dtype", DTYPE_CODES)
def test_reads_every_dtype(tmp_path, dtype, mmap):
    dataset = IndexedDataset(write_documents(tmp_path / "d", DOCUMENTS, dtype), mmap=mmap)
    assert [sequence.tolist() for sequence in dataset] == DOCUMENTS
    assert dataset[-1].dtype == dataset.dtype == dtype
    for part in (slice(1, None), slice(None, None, -2), slice(5, 9)):
        assert [sequence.tolist() for sequence in dataset[part]] == DOCUMENTS[part]
    assert dataset.get(np.int64(2), offset=1, length=3).tolist() == [6, 7, 8]
    assert (dataset.sequence_lengths.tolist(), dataset.token_count) == ([3, 1, 5], 9)
    assert dataset.sequence_modes is None


def test_arrays_outlive_their_dataset_and_cannot_write_to_it(tmp_path):
    lengths = IndexedDataset(write_documents(tmp_path / "d", DOCUMENTS)).sequence_lengths
    assert lengths.tolist() == [3, 1, 5]
    with pytest.raises(ValueError, match="read-only"):
        lengths[0] = 0


def test_a_pickle_is_small_and_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(IndexedDataset(write_documents("d", [[7] * 10_000])))
    monkeypatch.chdir("/")
    assert len(pickled) < 500 and len(pickle.loads(pickled)[0]) == 10_000


def test_bad_reads_are_refused(tmp_path):
    prefix = write_documents(tmp_path / "d", DOCUMENTS)
    dataset = IndexedDataset(prefix)
    for arguments in [(3,), (-4,), (0, 4), (0, -1), (0, 1, 3), (0, 1, -1), (2**70,), (0, 1, 2**63 - 1)]:
        with pytest.raises(IndexError):
            dataset.get(*arguments)
    os.truncate(f"{prefix}.bin", 17)
    with pytest.raises(Error, match=r"d\.bin.*17"):
        IndexedDataset(prefix)
    with pytest.raises(Error, match="missing"):
        IndexedDataset(tmp_path / os.fsdecode(b"missing\xff"))


def test_both_ways_of_writing_give_megatrons_bytes(tmp_path):
    with DatasetWriter(tmp_path / "d", vocab_size=65_499) as writer:
        writer.add_document(DOCUMENTS[0])
        writer.add_documents(np.arange(4, 10), [1, 5])
    assert pair(tmp_path / "d") == pair(write_documents(tmp_path / "expected", DOCUMENTS))
    run("dcp-inspect", tmp_path / "d", "--verify")


def test_sentences_modes_and_empty_documents(tmp_path):
    with DatasetWriter(tmp_path / "d", vocab_size=65_500, multimodal=True) as writer:
        writer.add_document([1, 2, 70_000], lengths=[2, 1], modes=[0, 1])
        writer.add_document([], modes=[])
    dataset = IndexedDataset(tmp_path / "d")
    assert [dataset.document(i).tolist() for i in range(dataset.document_count)] == [[1, 2, 70_000], []]
    assert (dataset.document_indices.tolist(), dataset.sequence_modes.tolist()) == ([0, 2, 2], [0, 1])


def test_a_refused_document_leaves_the_rest_whole(tmp_path):
    with DatasetWriter(tmp_path / "d", dtype=np.uint16) as writer:
        lists = [[65_536], [-1], [1.5], [[1]], ["1"], [2**70]]
        for bad in [*lists, *map(np.array, lists), b"12", None]:
            with pytest.raises(UsageError):
                writer.add_document(bad)
        for lengths in ([1], [3], [3, -1]):
            for add in (writer.add_document, writer.add_documents):
                with pytest.raises(UsageError, match="lengths"):
                    add([1, 2], lengths)
        writer.add_document(np.arange(6, dtype=">u2")[::2])
    assert [sequence.tolist() for sequence in IndexedDataset(tmp_path / "d")] == [[0, 2, 4]]
    with pytest.raises(UsageError, match="closed"):
        writer.add_document([1])


@pytest.mark.parametrize("dtype", DTYPE_CODES)
def test_every_spelling_of_a_document_gives_the_same_tokens(tmp_path, dtype):
    ids = [0, 1, 127]
    spellings = [ids, tuple(ids), [False, np.int8(1), 127.0], np.array(ids[::-1])[::-1]]
    spellings += [np.array(ids, kind) for kind in [*DTYPE_CODES, ">i8", "float16", "longlong", "uint64"]]
    spellings.append(np.frombuffer(b"x" + np.array(ids, dtype).tobytes(), dtype, offset=1))
    with DatasetWriter(tmp_path / "d", dtype=dtype) as writer:
        for spelling in spellings:
            writer.add_document(spelling, np.array([1, 2]))
        writer.add_document(np.array([], np.int64))
    dataset = IndexedDataset(tmp_path / "d")
    assert [sequence.tolist() for sequence in dataset[:]] == [[0], [1, 127]] * len(spellings)
    assert dataset.document_count == len(spellings) + 1


def test_a_dataset_is_replaced_only_on_request_and_only_whole(tmp_path):
    prefix = write_documents(tmp_path / "d", DOCUMENTS)
    before = pair(prefix)
    with pytest.raises(Error, match="overwrite=True"):
        DatasetWriter(prefix, dtype="uint16")
    with pytest.raises(KeyError), DatasetWriter(prefix, dtype="uint16", overwrite=True) as writer:
        writer.add_document([1])
        raise KeyError
    assert pair(prefix) == before
    with DatasetWriter(prefix, dtype="uint16", overwrite=True) as writer:
        writer.add_document([1])
    assert len(IndexedDataset(prefix)) == 1


def test_a_writer_finishes_where_it_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with DatasetWriter("d", vocab_size=100) as writer:
        writer.add_document([1, 2, 3])
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
    assert IndexedDataset(tmp_path / "d")[0].tolist() == [1, 2, 3]
