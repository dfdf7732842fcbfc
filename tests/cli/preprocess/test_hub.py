"""Hub names, against a stand-in for the Hugging Face hub on the loopback address."""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from commands import run
from token_checks import encode, preprocess

COMMIT = "0123456789abcdef0123456789abcdef01234567"
FILES = {
    "tokenizer.json": json.dumps(
        {"model": {"vocab": {"a": 0, "b": 1, "ab": 2, "<e>": 3}, "merges": ["a b"]}}
    ),
    "tokenizer_config.json": json.dumps({"eos_token": "<e>"}),
    "chat_template.jinja": "{{ messages }}",
}
FLAGS = ["--tokenizer-model", "team/model", "--append-eod"]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name = self.server, self.path.rsplit("/", 1)[1]
        hub.requests.append((self.path, self.headers["Authorization"]))
        if hub.failures.get(name):
            status, headers = hub.failures[name].pop(0)
            self.answer(status, headers=headers)
        elif self.path.startswith("/storage/"):
            self.answer(200, FILES[name], cut=name == hub.cut_file)
        elif not self.path.startswith("/team/model/resolve/") or self.headers["Authorization"] != hub.wanted:
            self.answer(401)
        elif name in FILES:
            # Like the real hub, it keeps files on a host of another name.
            location = f"http://localhost:{hub.server_port}/storage/{name}"
            self.answer(302, headers={"Location": location, "X-Repo-Commit": hub.commit})
        else:
            self.answer(404, headers={"X-Error-Code": "EntryNotFound"} if hub.confirms_absence else {})

    do_HEAD = do_GET

    def answer(self, status, body="", headers=None, cut=False):
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: -5 if cut else None].encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.wanted, server.commit, server.cut_file = [], None, COMMIT, None
        server.failures, server.confirms_absence = {}, True
        server.env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        server.env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def refusal(folder, env):
    return preprocess(folder, ["ab"], *FLAGS, env=env, status=1)[0].stderr


@pytest.mark.parametrize(
    ("variable", "cache"),
    [
        (None, ".cache/huggingface/hub"),
        ("XDG_CACHE_HOME", "x/huggingface/hub"),
        ("HF_HOME", "x/hub"),
        ("HF_HUB_CACHE", "x"),
    ],
)
def test_downloads_once_into_the_usual_cache(tmp_path, hub, variable, cache):
    env = hub.env | ({variable: str(tmp_path / "x")} if variable else {})
    assert encode(tmp_path, ["abb"], *FLAGS, env=env) == [[2, 1, 3]]
    model = tmp_path / cache / "models--team--model"
    assert (model / "refs/main").read_text() == COMMIT
    assert {file.name: file.read_text() for file in (model / "snapshots" / COMMIT).iterdir()} == FILES
    # Only the commit is asked of the branch, so that the files belong together.
    assert sum("/main/" in path for path, _ in hub.requests) == 1
    hub.requests.clear()
    assert encode(tmp_path, ["abb"], *FLAGS, env=env) == [[2, 1, 3]]
    assert hub.requests == []


def test_tokens_that_only_the_settings_declare_get_ids(tmp_path, hub, monkeypatch):
    monkeypatch.setitem(FILES, "tokenizer_config.json", json.dumps({"eos_token": "</s>"}))
    monkeypatch.setitem(FILES, "added_tokens.json", json.dumps({"<x>": 4}))
    assert encode(tmp_path, ["ab<x>"], *FLAGS, env=hub.env) == [[2, 4, 5]]


def test_a_model_without_a_tokenizer_json_may_have_a_rank_file(tmp_path, hub, monkeypatch):
    monkeypatch.delitem(FILES, "tokenizer.json")
    assert "has none of them" in refusal(tmp_path, hub.env)
    ranks = "".join(f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
    monkeypatch.setitem(FILES, "tiktoken.model", ranks)
    monkeypatch.setitem(FILES, "tokenizer_config.json", json.dumps({"tokenizer_class": "TikTokenTokenizer"}))
    flags = [*FLAGS, "--eod-token", "<|reserved_token_257|>"]
    assert encode(tmp_path, ["ab"], *flags, env=hub.env) == [[97, 98, 257]]
    hub.requests.clear()
    assert encode(tmp_path, ["ab"], *flags, env=hub.env) == [[97, 98, 257]]
    assert hub.requests == []


def cached_files(folder):
    return {file.name for file in folder.glob(f".cache/huggingface/hub/*/snapshots/{COMMIT}/*")}


@pytest.mark.parametrize(
    "failure", [(429, {"RateLimit": '"api";r=0;t=0'}), (500, {}), (503, {"Retry-After": 0}), (404, {})]
)
def test_a_passing_failure_is_tried_again(tmp_path, hub, failure):
    hub.failures["tokenizer_config.json"] = [failure]
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]


def test_retries_end(tmp_path, hub):
    hub.failures["tokenizer.json"] = [(502, {"Retry-After": 0})] * 7
    assert "kept answering 502" in refusal(tmp_path, hub.env) and len(hub.requests) == 6
    hub.failures["tokenizer.json"] = [(429, {"Retry-After": 3600})]
    assert "429" in refusal(tmp_path, hub.env) and len(hub.requests) == 7


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_404_that_the_hub_does_not_confirm_is_not_remembered(tmp_path, hub, name):
    hub.failures[name] = [(404, {})] * 2
    assert f"404 for {name}" in refusal(tmp_path, hub.env)
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]
    assert cached_files(tmp_path) == set(FILES)


def test_a_mirror_that_confirms_nothing_is_asked_again_later(tmp_path, hub):
    hub.confirms_absence, hub.failures["chat_template.jinja"] = False, [(404, {})] * 2
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]
    hub.requests.clear()
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]
    assert hub.requests == [] and "chat_template.jinja" not in cached_files(tmp_path)
    [mark] = tmp_path.glob(f".cache/huggingface/hub/*/.dcp_unconfirmed/{COMMIT}")
    os.utime(mark, (0, 0))
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]
    assert cached_files(tmp_path) == set(FILES)


def test_offline_asks_nobody(tmp_path, hub):
    assert "HF_HUB_OFFLINE" in refusal(tmp_path, hub.env | {"HF_HUB_OFFLINE": "1"})
    assert hub.requests == []


@pytest.mark.parametrize("in_file", [False, True])
def test_the_token_goes_to_the_hub_alone(tmp_path, hub, in_file):
    hub.wanted = "Bearer secret"
    assert "401" in (message := refusal(tmp_path, hub.env)) and "HF_TOKEN" in message
    (tmp_path / "token").write_text("secret\n")
    given = {"HF_HOME": str(tmp_path)} if in_file else {"HF_TOKEN": "secret"}
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env | given) == [[2, 3]]
    assert {token for path, token in hub.requests if path.startswith("/storage/")} == {None}


@pytest.mark.parametrize("name", FILES)
def test_a_cut_download_is_not_kept(tmp_path, hub, name):
    hub.cut_file = name
    assert "cannot fetch" in refusal(tmp_path, hub.env)
    hub.cut_file = None
    assert encode(tmp_path, ["ab"], *FLAGS, env=hub.env) == [[2, 3]]


def test_an_answer_without_a_proper_commit_writes_nothing(tmp_path, hub):
    hub.commit = "../elsewhere"
    assert "names no commit" in refusal(tmp_path, hub.env)
    assert not (tmp_path / ".cache").exists()


def test_a_recorded_local_tokenizer_is_found_from_anywhere_and_never_sought_on_the_hub(tmp_path, hub):
    (tmp_path / "team/model").mkdir(parents=True)
    for name, contents in FILES.items():
        (tmp_path / "team/model" / name).write_text(contents)
    prefix = preprocess(tmp_path, ["ab"], *FLAGS, env=hub.env, cwd=tmp_path)[1]
    assert run("dcp-inspect", prefix, "--document", 0, env=hub.env, cwd="/").stdout == "ab<e>\n"
    (tmp_path / "team").rename(tmp_path / "moved")
    assert "--tokenizer-model" in run("dcp-inspect", prefix, "--document", 0, env=hub.env, status=1).stderr
    assert hub.requests == []
