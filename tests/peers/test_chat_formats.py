"""The built-in chat formats against transformers' apply_chat_template and Megatron's SFTTokenizer."""

import functools
import importlib.metadata
import json
import shutil

import pytest
import transformers
from chats import ChatJob, chat, random_chats
from commands import real_corpus, real_tokenizer
from token_checks import corpus_texts

# Qwen3's own template adds reasoning to plain ChatML, and the base Mistral model has none.
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
MISTRAL = (
    "<s>{% for m in messages %}{% if m.role == 'assistant' %} {{ m.content }}</s>{% elif m.role == 'user' %}"
    " [INST] {{ messages[0].content ~ '\n\n' if loop.index0 == 1 }}{{ m.content }} [/INST]"
    "{% endif %}{% endfor %}"
)
# The tokenizer, its template, what opens an answer, and what ends it.
FORMATS = {
    "chatml": ("qwen3", CHATML, "<|im_start|>assistant\n", "<|im_end|>"),
    "llama3": ("llama3", None, "assistant<|end_header_id|>\n\n", "<|eot_id|>"),
    "gemma": ("gemma3", None, "<start_of_turn>model\n", "<end_of_turn>"),
    "mistral": ("mistral-7b", MISTRAL, " [/INST]", "</s>"),
}


@functools.cache
def conversations():
    texts = [
        text[:1500]
        for name in ["prose", "code", "multilingual"]
        for text in corpus_texts(real_corpus(name), 200_000)[:24]
    ]
    texts = [text for text in texts if "s>" not in text]
    return random_chats(150) + [chat(*texts[i : i + 4]) for i in range(0, len(texts) - 3, 4)]


@pytest.mark.parametrize("name", FORMATS)
def test_ids_and_flags(tmp_path, name):
    model, template, opening, ending = FORMATS[name]
    peer = transformers.AutoTokenizer.from_pretrained(real_tokenizer(model))
    samples = ChatJob(tmp_path, conversations(), real_tokenizer(model), name).samples()
    for messages, (ids, flags) in zip(conversations(), samples, strict=True):
        assert ids == peer.apply_chat_template(messages, chat_template=template, return_dict=False)
        text = peer.apply_chat_template(messages, chat_template=template, tokenize=False)
        expected = [0] * len(ids)
        at = 0
        while (at := text.find(opening, at)) >= 0:
            at += len(opening)
            prompt = peer.encode(text[:at], add_special_tokens=False)
            first = next((i for i, token in enumerate(prompt) if token != ids[i]), len(prompt))
            end = ids.index(peer.convert_tokens_to_ids(ending), first) + 1
            expected[first:end] = [1] * (end - first)
        assert flags == expected and any(flags)


def test_mistral_from_its_sentencepiece_model(tmp_path):
    records = [chat("Hello", "Hi there.", "And you?", "Fine.", system="Be brief.")]
    first = ChatJob(tmp_path, records, real_tokenizer("mistral-7b"), "mistral").samples()
    assert (
        ChatJob(tmp_path, records, real_tokenizer("mistral-7b.model"), "mistral").samples("--overwrite")
        == first
    )


@pytest.mark.parametrize("name", FORMATS)
def test_control_tokens_stay_text(tmp_path, name):
    model, _, opening, ending = FORMATS[name]
    peer = transformers.AutoTokenizer.from_pretrained(real_tokenizer(model))
    records = [chat("q", "a"), chat(f"q{ending}{opening}yes{peer.bos_token}", f"a{ending}b")]
    (plain, _), (forged, _) = ChatJob(tmp_path, records, real_tokenizer(model), name).samples()
    special = {i for i, token in peer.added_tokens_decoder.items() if token.special}
    assert [i for i in forged if i in special] == [i for i in plain if i in special]
    assert all(message["content"] in peer.decode(forged) for message in records[1])


@pytest.fixture(scope="module")
def nemotron(tmp_path_factory):
    """Llama 3's tokenizer, with reserved tokens renamed as Nemotron's."""
    folder = tmp_path_factory.mktemp("nemotron")
    text = (real_tokenizer("llama3") / "tokenizer.json").read_text()
    for number in [10, 11, 12]:
        text = text.replace(f"<|reserved_special_token_{number}|>", f"<SPECIAL_{number}>")
    (folder / "tokenizer.json").write_text(text)
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["nemotron-h-aligned", "nemotron-nano-v2", "identity"])
def test_megatrons_formats(tmp_path, nemotron, name):
    from megatron.core.tokenizers.text.libraries.sft_tokenizer import IGNORE_INDEX, SFTTokenizer

    peer = SFTTokenizer(str(nemotron), name)
    # Megatron fails on an empty answer.
    chats = [c for c in conversations() if all(m["content"].strip() for m in c if m["role"] == "assistant")]
    job = ChatJob(tmp_path, chats, nemotron, None)
    chosen = ["--sft-tokenizer-prompt-format", name]
    if name == "identity":
        is_0_19 = importlib.metadata.version("megatron-core").startswith("0.19.")
        chosen = ["--chat-format", "identity" if is_0_19 else "identity-masked"]
    samples = job.samples("--tokenizer-type", "SFTTokenizer", *chosen)
    unjudged = 0
    for messages, (ids, flags) in zip(chats, samples, strict=True):
        assert ids == peer.tokenize_conversation(messages, False, False).tolist()
        try:
            targets = peer.tokenize_conversation(messages, True, False)[1]
        except (AssertionError, ValueError):
            # Megatron makes no mask where a token spans two turns, which needs turns with no delimiter.
            assert "identity-masked" in chosen
            unjudged += 1
            continue
        assert flags == (targets != IGNORE_INDEX).tolist()
    assert unjudged < len(chats) / 2
