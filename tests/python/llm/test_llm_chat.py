"""Conversations, `anymetal chat`, and what a terminal sees of a long wait."""

import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from test_llm_text import SPACE_B, A, B, load_reciting, reciting_model
from tiny_llama import TinyLlama
from tiny_tokenizer import EOS, write_tokenizer

import anymetal as am
from anymetal.cli.progress import wait_for

COMMAND = [sys.executable, "-m", "anymetal"]


@pytest.fixture
def interruptible():
    """A job in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def as_messages(*texts):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]


def test_each_turn_is_what_a_fresh_context_gives(device, tmp_path):
    model = am.llm.load(write_tokenizer(TinyLlama().write_folder(tmp_path)), device=device)
    chat, texts = model.chat(), []
    for text in ["a b", "é", "b"]:
        answer, fresh = chat.send(text, max_tokens=5), model.generate(as_messages(*texts, text), max_tokens=5)
        assert (answer.text(), answer.tokens) == (fresh.text(), fresh.tokens)
        texts += [text, answer.text()]


def test_the_cache_is_kept_where_the_template_keeps_the_past(device, tmp_path):
    tiny = TinyLlama()
    output = tiny.weights["lm_head.weight"]
    output[:A], output[B], output[B + 1 :] = 0, -output[A], 0  # So that it says only these two.
    model = am.llm.load(write_tokenizer(tiny.write_folder(tmp_path)), device=device)
    context = model.context()
    chat = am.llm.Chat(context, model.tokenizer, model.end_tokens, None)
    first = chat.send("ab", max_tokens=6)
    fresh = model.generate(as_messages("ab", first.text(), "ba"), max_tokens=6)
    second = chat.send("ba", max_tokens=6)
    assert context.length == len(first.prompt_tokens) + 6
    assert second.text() == fresh.text()


def test_an_answer_leaves_its_first_space_to_the_template(tmp_path):
    load_reciting(tmp_path, [A, SPACE_B, EOS])
    turn = "{{ m.content + 'a' if m.role == 'user' else ' ' + m.content + eos_token }}"
    template = "{% for m in messages %}" + turn + "{% endfor %}"
    chat = am.llm.load(write_tokenizer(tmp_path, template), device="cpu").chat()
    assert chat.send("b").text() == "b"
    assert chat.send("b").prompt_tokens == [B, A, SPACE_B, EOS, B, A]


def test_a_chat_outlives_an_interrupt_of_its_prefill(interruptible):
    def interrupted():
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)
        ended.append(True)

    ended = []
    with pytest.raises(KeyboardInterrupt):
        wait_for("work", interrupted, survives_interrupt=True)
    assert ended


def test_an_unfinished_answer_ends_where_it_is(tmp_path):
    model = load_reciting(tmp_path, [A, B, A])
    chat = model.chat(capacity=32)
    first = chat.send("b")
    assert next(first) == "b"
    with pytest.raises(am.ArgumentError, match="its context holds 32"):
        chat.send("b" * 30)
    assert chat.send("a").prompt_tokens == model.tokenizer.encode_chat(as_messages("b", "b", "a"))
    assert list(first) == []
    chat.reset()
    assert chat.send("b").prompt_tokens == first.prompt_tokens


def test_the_command_answers_each_line(tmp_path):
    folder = write_tokenizer(reciting_model([A, B, EOS]).write_folder(tmp_path))

    def run(lines):
        command = [*COMMAND, "chat", folder, "--device", "cpu", "--context", "12"]
        return subprocess.run(command, input=lines, capture_output=True, text=True, timeout=60)

    done = run("a\r\n\n/reset\nb\n/exit\na\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "b\nb\n", "")
    done = run("a\nb")
    assert (done.returncode, done.stdout) == (2, "b\n")
    assert "its context holds 12" in done.stderr


def test_loading_reports_its_progress_and_stops_when_that_raises(tmp_path, interruptible):
    path, reports = TinyLlama().write_gguf(tmp_path), []
    am.llm.load(path, device="cpu", on_progress=lambda done, total: reports.append(done / total))
    assert len(reports) > 2
    assert (reports, reports[-1]) == (sorted(reports), 1)
    with pytest.raises(KeyboardInterrupt):
        am.llm.load(path, device="cpu", on_progress=lambda *_: signal.raise_signal(signal.SIGINT))


@contextmanager
def on_terminal(*arguments, **variables):
    """Yields the process, its terminal, and a function that reads until it has shown a text."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        env=os.environ | variables,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A job in the background ignores it.
    )

    def expect(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 1)

    try:
        yield process, ours, expect
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_a_slow_compile_is_shown_and_can_be_interrupted(tmp_path):
    compiler = tmp_path / "c++"
    compiler.write_text("#!/bin/sh\nexec sleep 20\n")
    compiler.chmod(0o755)
    (tmp_path / "k.metal").write_text("kernel void k() {}")
    variables = {"ANYMETAL_CXX": str(compiler), "ANYMETAL_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    with on_terminal("compile", tmp_path / "k.metal", **variables) as (process, _, expect):
        expect(b"compiling k: ")
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130


def test_ctrl_c_stops_an_answer_and_not_the_chat(tmp_path):
    folder = write_tokenizer(reciting_model([A, B, A], max_position_embeddings=32768).write_folder(tmp_path))
    arguments = ["chat", folder, "--device", "cpu", "--context", "32768", "--max-tokens", "32000"]
    with on_terminal(*arguments) as (process, terminal, expect):
        expect(b"> ")
        os.write(terminal, b"a\n")
        expect(b"bababa")
        process.send_signal(signal.SIGINT)
        expect(b"> ")
        os.write(terminal, b"/exit\n")
        expect(b"/exit")
        assert process.wait(10) == 0
