"""What surrounds the ids: EOD, BOS, width and decoding, against megatron-core's tokenizers."""

import json

import pytest
from commands import real_tokenizer, run
from megatron.core.tokenizers.text.libraries import HuggingFaceTokenizer, SentencePieceTokenizer
from token_checks import preprocess, read_documents

TEXT = "It's 中文,\n\ttabs and  spaces \U0001f600"


@pytest.mark.parametrize(
    "name", ["gpt2", "llama3", "qwen3", "gpt-oss", "mistral-7b", "gemma3", "mistral-7b.model"]
)
def test_a_document_is_megatrons_and_decodes_to_its_text(tmp_path, name):
    path = real_tokenizer(name)
    peer = (HuggingFaceTokenizer if path.is_dir() else SentencePieceTokenizer)(str(path))
    prefix = preprocess(tmp_path, [TEXT], "--tokenizer-model", path, "--append-eod")[1]
    assert read_documents(prefix)[0].tolist() == [*peer.text_to_ids(TEXT), peer.eod]
    with open(f"{prefix}.dcp/manifest.json") as manifest:
        info = json.load(manifest)["provenance"]["tokenizer"]
    assert info["vocab_size"] == peer.vocab_size
    assert info["pad_id"] == (None if peer.pad_id == -1 else peer.pad_id)
    assert TEXT in run("dcp-inspect", prefix, "--document", 0).stdout
