"""`anymetal generate` and `anymetal bench`, and hub ids against a stand-in hub on loopback."""

import hashlib
import json
import os
import statistics
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tiny_llama import TinyLlama
from tiny_tokenizer import gguf_tokenizer, write_tokenizer

import anymetal as am
from child_process import run_child


@pytest.fixture
def folder(tmp_path):
    return write_tokenizer(TinyLlama().write_folder(tmp_path / "model", shards=2))


def run(*arguments, environment=None):
    command = [sys.executable, "-m", "anymetal", *map(str, arguments), "--device", "cpu"]
    return run_child(command, environment, timeout=120)


def run_json(*arguments, environment=None):
    done = run(*arguments, "--json", environment=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_generate_prints_what_the_library_gives(folder):
    expected = am.llm.load(folder, device="cpu", quantize="q8_0").generate("a b", max_tokens=9, temperature=1, seed=3)
    arguments = ["generate", folder, "--prompt", "a b", "--quantize", "q8_0", "--max-tokens", 9]
    arguments += ["--temperature", 1, "--seed", 3]

    report = run_json(*arguments)
    assert (report["text"], report["tokens"]) == (expected.text(), expected.tokens)
    done = run(*arguments)
    assert done.stdout.splitlines() == (expected.text() + "\n").splitlines()
    assert "9 tokens on cpu" in done.stderr
    assert "tokens/s" in done.stderr


def test_bench_reports_means_and_spreads(tmp_path):
    arguments = ["bench", TinyLlama().write_gguf(tmp_path), "--new-tokens", 4, "--repetitions", 3, "--threads", 1]
    report = run_json(*arguments, "--prompt-tokens", 8)
    assert report["threads"] == 1
    for phase in ("prefill", "decode"):
        samples = report[f"{phase}_samples"]
        assert len(samples) == 3
        assert report[f"{phase}_tokens_per_s"] == pytest.approx(statistics.mean(samples))
        assert report[f"{phase}_stddev"] == pytest.approx(statistics.stdev(samples))
    text = run(*arguments, "--prompt-tokens", 0).stdout
    assert "decode of 4 tokens" in text
    assert "prefill" not in text


def test_failures_take_one_line(tmp_path):
    path = TinyLlama().write_gguf(tmp_path)
    cut = tmp_path / "cut.gguf"
    cut.write_bytes(path.read_bytes()[:-1])
    for model, status, message in [(path, 2, "--tokenizer"), (cut, 1, "cut short"), ("a/b.gguf", 2, "no file")]:
        done = run("generate", model, "--prompt", "a")
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
        assert message in done.stderr


class Hub(ThreadingHTTPServer):
    """Serves a folder as the repository tiny/llama."""

    def __init__(self, folder, home):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.folder = folder
        self.downloads = []
        self.reachable = True
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        self.environment = inherited | {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())

    def answer(self):
        if not self.server.reachable:
            return b""  # The connection closes with no response.
        contents = b""
        if self.path.startswith("/api/models/tiny/llama"):
            siblings = [{"rfilename": file.name} for file in self.server.folder.iterdir()]
            contents = json.dumps({"id": "tiny/llama", "siblings": siblings}).encode()
        elif self.path.startswith("/tiny/llama/resolve/"):
            file = self.server.folder / self.path.rpartition("/")[2]
            contents = file.read_bytes()
            if self.command == "GET":
                self.server.downloads.append(file.name)
        self.send_response(200 if contents else 404)
        if not contents:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(contents).hexdigest()}"')
        self.send_header("Content-Length", len(contents))
        self.end_headers()
        return contents

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(folder, tmp_path):
    with Hub(folder, tmp_path / "home") as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_needed_files_are_downloaded_and_the_cache_serves_offline(hub):
    (hub.folder / "pytorch_model.bin").write_bytes(b"unneeded")
    run_json("bench", "tiny/llama", "--prompt-tokens", 2, "--new-tokens", 2, environment=hub.environment)
    weights = ["config.json", "model.safetensors.index.json", "model-1.safetensors", "model-2.safetensors"]
    assert hub.downloads == weights

    arguments = ["generate", "tiny/llama", "--prompt", "a", "--max-tokens", 4]
    tokens = run_json(*arguments, environment=hub.environment)["tokens"]
    assert hub.downloads == [*weights, "tokenizer_config.json", "tokenizer.json"]
    hub.reachable = False
    assert run_json(*arguments, environment=hub.environment)["tokens"] == tokens


def test_one_gguf_model_of_several_is_chosen_from_the_hub(hub):
    for file in hub.folder.glob("model*"):
        file.unlink()
    TinyLlama().write_gguf(hub.folder, "f16").rename(hub.folder / "tiny-BF16.gguf")
    TinyLlama().write_gguf(hub.folder, "f16", settings=gguf_tokenizer(), part_tensors=16)
    for part in hub.folder.glob("model-*.gguf"):
        part.rename(hub.folder / part.name.replace("model", "tiny-F16"))
    for model, message in [("tiny/llama", "has 2 GGUF models"), ("tiny/llama:Q4_0", "no GGUF models for 'Q4_0'")]:
        done = run("generate", model, "--prompt", "a", environment=hub.environment)
        assert done.returncode == 2
        assert message in done.stderr
        assert "tiny-BF16.gguf, tiny-F16-00001-of-00002.gguf" in done.stderr

    arguments = ["generate", "tiny/llama:f16", "--prompt", "a", "--max-tokens", 4]
    tokens = run_json(*arguments, environment=hub.environment)["tokens"]
    assert hub.downloads == ["tiny-F16-00001-of-00002.gguf", "tiny-F16-00002-of-00002.gguf"]
    hub.reachable = False
    assert run_json(*arguments, environment=hub.environment)["tokens"] == tokens


@pytest.mark.parametrize(("reachable", "message"), [(True, "no such model"), (False, "cannot be reached")])
def test_a_hub_failure_takes_one_line_promptly(hub, reachable, message):
    hub.reachable = reachable
    start = time.monotonic()
    done = run("generate", "tiny/other", "--prompt", "a", environment=hub.environment)
    assert time.monotonic() - start < 20  # The client's own retries take longer.
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert message in done.stderr


def test_a_hub_index_cannot_name_a_file_outside_the_model(hub):
    (hub.folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": "../w.safetensors"}}))
    done = run("bench", "tiny/llama", environment=hub.environment)
    assert done.returncode == 1
    assert "in the model's folder" in done.stderr
