"""preprocess(sft=True, chat_template=...), with small templates that have the habits of real ones."""

import json

import dcp_data
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chats import ChatJob, TinyTokenizer, chat, random_chats, read_samples, write_records


def turns(body, ending="<|im_end|>\n", prompt=""):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n" + body + "{{ '' }}" + ending + "{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n" + prompt + "{% endif %}"
    )


CHATML = turns("{{ m.content }}")
QUESTION = "<|im_start|>user\nq<|im_end|>\n<|im_start|>assistant\n"
TOOLS = "{{ tools | tojson if tools }}" + turns(
    "{{ m.content or '' }}{{ m.tool_calls | tojson if m.tool_calls }}"
)
ROLE_TOKENS = (
    "{% for m in messages %}{{ '<s>' if m.role == 'user' else '<|im_start|>' }}{{ m.content }}{% endfor %}"
    "{{ '<|im_start|>' if add_generation_prompt }}"
)


@pytest.fixture
def tiny(tmp_path):
    return TinyTokenizer(tmp_path)


def preprocess(tokenizer, records, template, **flags):
    folder = tokenizer.path.parent
    source = write_records(folder / "in.jsonl", records) if isinstance(records, list) else records
    flags = {"sft": True, "overwrite": True, "output_prefix": folder / "t", **flags}
    return dcp_data.preprocess(source, tokenizer_model=tokenizer.path, chat_template=template, **flags)


def shown(tokenizer, records, template, **flags):
    return tokenizer.show(preprocess(tokenizer, records, template, **flags)["datasets"][0]["prefix"])


def test_a_template_gives_the_built_in_formats_result(tmp_path):
    tokenizer = TinyTokenizer(tmp_path, merges=[("\n", "\n"), ("\n", " ")])
    chats = random_chats(
        300, words=["a", " ", "\n", "語", "<|im_end|>", "<|im_", "start|>", "<", "</s>", "\U00013000"]
    )
    records = [*chats, {"prompt": "q", "completion": "a"}, {"conversations": [{"from": "gpt", "value": "a"}]}]
    summary = preprocess(tokenizer, records, CHATML, workers=3)
    assert (
        read_samples(summary["datasets"][0]["prefix"]) == ChatJob(tmp_path, records, tokenizer.path).samples()
    )


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (  # Reasoning is kept in the last turn alone.
            turns("{{ m.content if loop.last else m.content.split('</think>')[-1] }}"),
            QUESTION + "{a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>}\n",
        ),
        (  # The generation prompt opens the reasoning.
            turns(
                "{{ '(' if loop.last and m.role != 'user' }}{{ m.content }}",
                prompt="(",
            ),
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "({r|b<|im_end|>}\n",
        ),
        (  # The last turn has another ending.
            turns("{{ m.content }}", "{{ '</s>' if loop.last and m.role != 'user' else '<|im_end|>\n' }}"),
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b</s>}",
        ),
        (  # EOS follows the last turn.
            CHATML + "{{ eos_token if not add_generation_prompt }}",
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>\n</s>}",
        ),
        (  # There is no generation prompt.
            CHATML.replace("add_generation_prompt", "false"),
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>}\n",
        ),
        (
            turns("{% generation %}{{ m.content }}{%- endgeneration %}"),
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>}\n",
        ),
        (  # There are no control tokens.
            "{% for m in messages %}"
            "{{ 'Q: %s A:' % m.content if m.role == 'user' else ' %s;' % m.content }}{% endfor %}",
            "Q: q A:{ r|a;}Q: q A:{ r|b;}",
        ),
        (  # The next turn's role token is what stops the model.
            ROLE_TOKENS,
            "<s>q<|im_start|>{r|a<s>}q<|im_start|>{r|b}",
        ),
        (  # The next turn writes the token that closes an answer.
            "{% for m in messages %}{{ '<s>' if not loop.first }}{{ m.role[0] }}:{{ m.content }}{% endfor %}"
            "{{ '<s>a:' if add_generation_prompt else '<s>' }}",
            "u:q<s>a:{r|a<s>}u:q<s>a:{r|b<s>}",
        ),
        (  # The generation prompt ends in a token that begins as the answer's first token does.
            turns("{{ '<|im_start|>' if m.role != 'user' }}{{ m.content }}", prompt="<|im_end|>"),
            QUESTION + "{<|im_start|>r|a<|im_end|>}\n" + QUESTION + "{<|im_start|>r|b<|im_end|>}\n",
        ),
        (  # Every conversation ends with a header.
            CHATML.replace("add_generation_prompt", "true"),
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>}\n<|im_start|>assistant\n",
        ),
        (  # The text is gathered first, so that no loop writes to the output.
            "{% set text %}" + CHATML + "{% endset %}{{ text }}",
            QUESTION + "{r|a<|im_end|>}\n" + QUESTION + "{r|b<|im_end|>}\n",
        ),
        (  # One pass writes a question and its answer.
            "{% for i in range(0, messages | length, 2) %}<s>[{{ messages[i].content }}]"
            "{% if messages[i + 1] %}{{ messages[i + 1].content }}</s>{% endif %}{% endfor %}",
            "<s>[q]{r|a</s>}<s>[q]{r|b</s>}",
        ),
        (  # The role is a part of a control token.
            "{% for m in messages %}"
            "<|im_{{ m.role | replace('user', 'start') | replace('assistant', 'end') }}|>"
            "{{ m.content }}</s>{% endfor %}",
            "<|im_start|>q</s><|im_end|>{r|a</s>}<|im_start|>q</s><|im_end|>{r|b</s>}",
        ),
    ],
)
def test_the_answers_are_found(tiny, template, expected):
    records = [chat("q", "r</think>a", "q", "r</think>b")]
    assert shown(tiny, records, template) == [expected.replace("|a", "</think>a").replace("|b", "</think>b")]


def test_an_answer_that_cannot_stop_is_counted(tiny):
    template = ROLE_TOKENS
    records = [chat("q", "a", "", "")]
    assert preprocess(tiny, records, template)["chat_counts"] == {"answers_without_stop_token": 1}
    records = [chat("q", "a", "", "b")]
    assert preprocess(tiny, records, template, append_eod=True)["chat_counts"] == {}
    assert tiny.show(tiny.path.parent / "t_messages_document") == [
        "<s>q<|im_start|>{a<s>}<|im_start|>{b</s>}"
    ]


def answer(content="", **fields):
    return [*chat("q"), {"role": "assistant", "content": content, **fields}]


def call(arguments, name="f"):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def supervised(tokenizer, records, body, **flags):
    """Returns the only answer of each record, without its closing token."""
    texts = shown(tokenizer, records, turns(body), **flags)
    return [text.split(QUESTION + "{")[1].split("<|im_end|>}")[0] for text in texts]


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content }}",
        "{{ m.content if m.content is string else '' }}",
        "{{ m.content | trim }}",
        "{{ m.content[0].text }}",
        "{% for part in m.content %}{{ part.text }}{% endfor %}",
        "{{ m.content if m.content is string else m.content | map(attribute='text') | join }}",
    ],
)
def test_text_reaches_the_template_as_a_string_or_as_parts(tiny, body):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "value": "b"}]
    assert supervised(tiny, [answer("ab"), answer(parts), answer(["a", "b"])], body) == ["ab"] * 3


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content }}{% for c in m.tool_calls %}"
        "{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}",
        "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name + c.function.arguments }}{% endfor %}",
        "{{ m.content }}{% for c in m.tool_calls %}{{ c.name }}{{ c.arguments }}{% endfor %}",
        "{{ m.content + '' }}{% for c in m.tool_calls %}{{ c.name }}{{ c.arguments | tojson }}{% endfor %}",
        "{% if m.content is none %}"
        "{{ m.tool_calls[0].function.name }}{{ m.tool_calls[0].function.arguments }}"
        "{% else %}{{ m.content }}{% endif %}",
    ],
)
def test_a_call_reaches_the_template_in_the_form_that_it_reads(tiny, body):
    arguments = {"port": "Dover", "n": 10**30, "x": 0.5, "on": True}
    text = json.dumps(arguments)
    flat = {"name": "f", "arguments": arguments}
    records = [
        answer("", tool_calls=[call(arguments)]),
        answer(None, tool_calls=[call(text)]),
        answer(None, tool_calls=json.dumps([flat])),
        [*chat("q"), {"role": "assistant", "function_call": {"name": "f", "arguments": text}}],
        answer([{"type": "tool_use", "id": "1", "name": "f", "input": arguments}]),
        {
            "conversations": [
                {"from": "human", "value": "q"},
                {"from": "function_call", "value": json.dumps(flat)},
            ]
        },
        [*answer(""), {"role": "tool_call", "content": json.dumps(flat)}],
    ]
    assert supervised(tiny, records, body) == ["f" + text] * len(records)


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning", "thinking", "thought"])
def test_reasoning_reaches_the_template_under_the_key_that_it_reads(tiny, key):
    records = [answer("a", **{name: "r"}) for name in ["reasoning_content", "reasoning", "thinking"]]
    records.append(answer([{"type": "thinking", "thinking": "r"}, {"type": "text", "text": "a"}]))
    assert supervised(tiny, records, "{{ m." + key + " }}{{ m.content }}") == ["ra"] * 4


def test_earlier_reasoning_is_counted_and_other_losses_need_the_flag(tiny):
    records = [answer("a", thinking="r") + chat("q", "<think>r</think>a") + answer("b", thinking="s")]
    keeps_last = turns("{{ m.thinking if loop.last }}{{ m.content.split('</think>')[-1] }}")
    assert preprocess(tiny, records, keeps_last)["chat_counts"] == {"dropped_earlier_reasoning": 2}
    with pytest.raises(dcp_data.Error, match=r"messages\[1\].thinking"):
        preprocess(tiny, records, CHATML)
    assert preprocess(tiny, records, CHATML, allow_dropped="reasoning")["chat_counts"] == {
        "dropped_reasoning": 2
    }

    # As in DeepSeek-V3's template, the calls are written only if the content is null.
    body = "{{ m.tool_calls[0].function | tojson if m.content is none else m.content }}"
    records = [answer("a", tool_calls=[call({})])]
    with pytest.raises(dcp_data.Error, match=r"tool_calls\[0\]"):
        preprocess(tiny, records, turns(body))
    assert supervised(tiny, records, body, allow_dropped=["call-content"]) == [
        json.dumps(call({})["function"])
    ]


def test_a_system_message_in_the_middle_stays_in_its_conversation(tiny):
    records = [chat("q") + chat(system="s") + chat("q", "a")[1:]]
    [text] = shown(tiny, records, CHATML)
    assert text.replace("<|im_start|>system\ns<|im_end|>\n", "") == QUESTION + "{a<|im_end|>}\n" != text


def test_results_inside_an_answer_are_not_supervised(tiny):
    """Gemma 4 writes a call, its result and the text after it in one pass."""
    template = (
        "{% for m in messages %}{% if m.role != 'tool' %}{% set i = loop.index %}{{ m.role[0] }}:"
        "{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments | tojson }};{% endfor %}"
        "{% for k in range(i, i + 1) if messages[k] and messages[k].role == 'tool' %}"
        "<s>{{ m.tool_calls[0].function.name }}={{ messages[k].content }};{% endfor %}"
        "{{ m.content }}</s>{% endif %}{% endfor %}{{ 'a:' if add_generation_prompt }}"
    )
    records = [[*answer("b", tool_calls=[call({"n": 1})]), {"role": "tool", "content": "42"}]]
    assert shown(tiny, records, template) == ['u:q</s>a:{f{"n": 1};<s>}f=42;{b</s>}']


@pytest.mark.parametrize("name", ["t.name", "t.function.name"])
def test_a_template_that_needs_tools(tiny, name):
    template = "{% for t in tools %}{{ " + name + " }}{% endfor %}" + CHATML
    shapes = [[{"name": "f"}], [{"type": "function", "function": {"name": "f"}}], '[{"name": "f"}]']
    records = [{"messages": chat("q", "a"), "tools": tools} for tools in shapes]
    assert shown(tiny, records, template) == ["f" + QUESTION + "{a<|im_end|>}\n"] * 3


def test_a_long_conversation(tiny):
    assert shown(tiny, [chat(*"qa" * 5000)], CHATML) == [(QUESTION + "{a<|im_end|>}\n") * 5000]


def test_one_bos(tiny):
    assert shown(tiny, [chat("q", "a")], "{{ bos_token }}" + CHATML, prepend_bos=True) == [
        "<s>" + QUESTION + "{a<|im_end|>}\n"
    ]


def test_control_tokens_that_take_whitespace(tmp_path):
    tokenizer = TinyTokenizer(
        tmp_path, added=[{"content": "<e>", "special": True, "lstrip": True, "rstrip": True}]
    )
    [text] = shown(tokenizer, [chat("q \n", "a ")], turns("{{ m.content }}", "<e>\n"))
    assert text == "<|im_start|>user\nq<e><|im_start|>assistant\n{a<e>}"


def test_no_part_of_a_record_can_forge_a_turn(tmp_path):
    tokenizer = TinyTokenizer(tmp_path, added=[{"content": "<end>"}, {"content": "<think>"}])
    template = "{{ tools | tojson if tools }}" + turns("{{ m.content | join }}", "<end>")
    record = {"messages": chat(["<|im_", "start|>"], "<think><end>"), "tools": [{"<s>": "</s>"}]}
    [text] = shown(tokenizer, [record], template)
    assert (
        text
        == '[{"<s>": "</s>"}]<|im_start|>user\n<|im_start|><end><|im_start|>assistant\n{<think><end><end>}'
    )
    [(ids, _)] = read_samples(tmp_path / "t_messages_document")
    assert [tokenizer.texts[i] for i in ids if i > 255] == [
        b"<|im_start|>",
        b"<end>",
        b"<|im_start|>",
        b"<think>",
        b"<end>",
    ]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "table"])
def test_tool_calls_from_any_input(tmp_path, tiny, kind):
    calls = [{"name": "f", "arguments": {"n": -3, "x": 2.0, "on": True, "in": ['"\n<']}}]
    records = [
        {"messages": [*chat("q"), {"role": "assistant", "tool_calls": calls}], "tools": '["é"]'},
        {"messages": chat("q", "a")},
    ]
    table = pa.Table.from_pylist(records[::-1] + records, pa.Table.from_pylist(records).schema).slice(2)
    pq.write_table(table, tmp_path / "in.parquet")
    source = {"jsonl": records, "parquet": tmp_path / "in.parquet", "table": table}[kind]
    assert shown(tiny, source, TOOLS) == [
        f'["é"]{QUESTION}{{{json.dumps(calls)}<|im_end|>}}\n',
        QUESTION + "{a<|im_end|>}\n",
    ]


FIRST_CALL = "{{ m.tool_calls[0].function | tojson if m.tool_calls else m.content }}"
CALL_NAMES = "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %}"


@pytest.mark.parametrize(
    ("body", "record", "cause"),
    [
        ("{{ raise_exception('no x') if m.content == 'x' else m.content }}", chat("x"), "no x"),
        ("{{ m.content }}{{ m.a.b if m.content == 'x' }}", chat("x"), "template failed at line 2"),
        ("{{ m.content.split('</s>')[0] }}", chat("a</s>b"), r"a part of messages\[0\].content"),
        ("{{ m.content[:20] }}", chat("q", "a" * 21), r"a part of messages\[1\].content"),
        ("{{ m.content.split('</think>')[-1] }}", chat("q", "<think>r</think>a"), "the reasoning in"),
        ("{{ m.content.split('</think>')[-1] }}", chat("q", "x<think>r</think>a", "q", "a"), "a part of"),
        ("{{ m.content }}", answer("a", reasoning="r"), r"messages\[1\].reasoning"),
        ("{{ m.content }}", answer(tool_calls=[call({})]), r"leaves out messages\[1\].tool_calls\[0\]"),
        (FIRST_CALL, answer(tool_calls=[call({}), call({})]), r"tool_calls\[1\]"),
        (FIRST_CALL, answer(tool_calls=[call("{oops")]), "not a JSON object"),
        (CALL_NAMES, answer(tool_calls=[call({"on": True})]), "leaves out the arguments"),
        ("{{ m.content if m.role != 'to' ~ 'ol' }}", [{"role": "tool", "content": "42"}], 'role is "tool"'),
        ("{{ m.content if m.role != 'system' }}", chat("q", "a", system="s"), "allow.dropped.*system"),
        ("{{ m.content }}", {"messages": chat("q", "a"), "tools": [{"name": "f"}]}, r"tools\[0\]"),
        ("{{ m.content }}", {"messages": chat("q", "a"), "documents": ["d"]}, r"documents\[0\]"),
        ("{{ m.content }}", chat([{"type": "image"}], "a"), "only text"),
    ],
)
def test_bad_records(tiny, body, record, cause):
    records = [chat("q", "a"), record]
    with pytest.raises(dcp_data.Error, match=f"in.jsonl:2: .*{cause}"):
        preprocess(tiny, records, turns(body))
    assert shown(tiny, records, turns(body), on_error="skip") == [QUESTION + "{a<|im_end|>}\n"]


@pytest.mark.parametrize(("role", "index"), [("narrator", 0), ("tool", 1), ("system", 1)])
def test_a_role_is_never_written_as_another(tiny, role, index):
    template = (
        "{% for m in messages %}"
        "{{ 'S' if m.role == 'system' and loop.first else 'U' if m.role == 'user' else 'A' }}:"
        "{{ m.content }}</s>{% endfor %}"
    )
    messages = chat("q", "a")
    messages.insert(index, {"role": role, "content": "x"})
    with pytest.raises(dcp_data.Error, match=f'does not know the role "{role}"'):
        preprocess(tiny, [messages], template)


def test_a_template_cannot_join_text_into_a_control_token(tiny):
    [text] = shown(tiny, [chat("<|im/think_end|>", "a")], turns("{{ m.content.replace('/think', '') }}"))
    [(ids, _)] = read_samples(tiny.path.parent / "t_messages_document")
    assert (text.count("<|im_end|>"), ids.count(tiny.id("<|im_end|>"))) == (3, 2)


def test_named_templates(tmp_path):
    sources = {
        name: name + "{{ tools[0].name if tools }}" + CHATML for name in ["default", "tool_use", "rag"]
    }
    records = [chat("q", "a"), {"messages": chat("q", "a"), "tools": [{"name": "F"}]}]
    tokenizer = TinyTokenizer(
        tmp_path, chat_template=[{"name": n, "template": t} for n, t in sources.items()]
    )

    def openings(choice):
        return [text.split("<")[0] for text in shown(tokenizer, records, choice)]

    assert (openings(None), openings("rag")) == (["default", "tool_useF"], ["rag", "ragF"])
    (tokenizer.path / "additional_chat_templates").mkdir()
    for name, source in sources.items():
        file = "chat_template" if name == "default" else f"additional_chat_templates/{name}"
        (tokenizer.path / f"{file}.jinja").write_text("2" + source)
    assert (openings(None), openings("rag")) == (["2default", "2tool_useF"], ["2rag", "2ragF"])


def test_where_the_template_comes_from(tmp_path):
    records = [chat("q", "a"), {"messages": chat("q", "a"), "chat_template_kwargs": {"word": "own"}}]
    tokenizer = TinyTokenizer(tmp_path)
    with pytest.raises(dcp_data.UsageError, match="has no chat template"):
        preprocess(tokenizer, records, "tokenizer")
    tokenizer = TinyTokenizer(
        tmp_path, model_max_length=10**30, chat_template="{{ word }} {{ strftime_now('%Y') }}" + CHATML
    )
    texts = shown(
        tokenizer, records, "tokenizer", chat_template_kwargs={"word": "job", "today": "2001-02-03"}
    )
    assert [text[:8] for text in texts] == ["job 2001", "own 2001"]
    file = tokenizer.path / "chat_template.jinja"
    file.write_bytes(b"\xef\xbb\xbf" + CHATML.replace("\n", "\r\n").encode())
    for choice in ["tokenizer", file]:
        assert shown(tokenizer, records, choice) == [QUESTION + "{a<|im_end|>}\n"] * 2


def test_the_template_is_part_of_the_job(tmp_path, tiny):
    path = write_records(tmp_path / "in.jsonl", random_chats(20))
    statuses = [
        preprocess(tiny, path, CHATML, overwrite=False, task_count=2, task_index=i)["status"]
        for i in [0, 1, 1]
    ]
    assert statuses == ["share_done", "written", "up_to_date"]
    with pytest.raises(dcp_data.Error, match="other inputs or settings"):
        preprocess(tiny, path, "x" + CHATML, overwrite=False)


@pytest.mark.parametrize(
    ("template", "flags", "cause"),
    [
        ("{% if %}", {}, "line 1"),
        ("{{ messages.__class__ }}", {}, "__class__"),
        ("{{ 1 }}", {}, "plain conversation"),
        ("missing.jinja", {}, "cannot read"),
        (True, {}, "chat_template"),
        (CHATML, {"sft": False}, "needs sft"),
        (CHATML, {"chat_format": "chatml"}, "not both"),
        (None, {"chat_format": "chatml", "chat_template_kwargs": {"a": 1}}, "is for a chat template"),
    ],
)
def test_wrong_options(tiny, template, flags, cause):
    with pytest.raises(dcp_data.UsageError, match=cause):
        preprocess(tiny, [chat("q", "a")], template, **flags)
