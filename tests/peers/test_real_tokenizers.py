"""dcp's ids against those of `tokenizers` and `sentencepiece`, for the tokenizers of real models."""

import os

import pytest
import sentencepiece
from commands import real_corpus, real_tokenizer
from token_checks import assert_same_ids, corpus_texts, every_code_point, random_mixes
from token_references import IS_VERSION_1, NFC_DIFFERS_IN_VERSION_1, load_tokenizer_json

NAMES = ["gpt2", "llama3", "qwen3", "deepseek-v3", "gpt-oss", "mistral-7b", "gemma3", "mistral-7b.model"]
NAMES += ["t5", "flan-t5", "xlm-r"]
if not IS_VERSION_1:  # Version 1 runs the steps of BERT and ALBERT with a newer Unicode.
    NAMES += ["albert", "bert-uncased", "mbert"]
# The references need an hour for the whole corpora: set this to 2000 for that.
CORPUS_BYTES = int(os.environ.get("DCP_CORPUS_MEGABYTES", "3")) * 1_000_000


class Reference:
    def __init__(self, path):
        self.path = path
        if path.is_dir():
            self.added, self.encode = load_tokenizer_json(path / "tokenizer.json")
        else:
            self.added = ["<s>", "</s>", "<unk>", "<0x41>"]
            self.encode = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode

    def check(self, folder, texts):
        assert_same_ids(folder, texts, self.encode, "--tokenizer-model", self.path)


@pytest.fixture(scope="module", params=NAMES)
def reference(request):
    return Reference(real_tokenizer(request.param))


@pytest.mark.parametrize("corpus", ["prose", "multilingual", "code"])
def test_corpus(tmp_path, reference, corpus):
    reference.check(tmp_path, corpus_texts(real_corpus(corpus), CORPUS_BYTES))


def test_every_code_point(tmp_path, reference):
    texts = every_code_point()
    if IS_VERSION_1 and reference.path.name == "qwen3":  # The only one with NFC.
        without = dict.fromkeys(NFC_DIFFERS_IN_VERSION_1)
        texts = [text.translate(without) for text in texts]
    reference.check(tmp_path, texts)


def test_random_mixes(tmp_path, reference):
    texts = random_mixes(1, 10_000, reference.added[:200] + [token[:-1] for token in reference.added[:20]])
    reference.check(tmp_path, ["", *texts, "".join(texts)])  # The last is long enough for workers to share.


def test_long_runs(tmp_path, reference):
    units = ["a", " ", "^", "中", "1", "\n", "A", " \n", "\u0323\u0301"]
    shapes = [(255, ""), (256, "x"), (30_001, "x")]
    reference.check(tmp_path, [unit * count + end for unit in units for count, end in shapes])
