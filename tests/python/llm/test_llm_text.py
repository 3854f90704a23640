"""The tokenizer, the chat template, streaming and stopping."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_llama import TinyLlama
from tiny_tokenizer import BOS, DONE, EOS, PIECES, TURN, byte_tokens, write_tokenizer

import anymetal as am
from anymetal.llm.streaming import TextStream

A, B, SPACE_A, SPACE_B = (PIECES.index(piece) for piece in ("a", "b", "▁a", "▁b"))
USER = byte_tokens("u")[0]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return am.llm.Tokenizer.load(write_tokenizer(tmp_path_factory.mktemp("tokenizer")))


def reciting_model(chain, **settings):
    """A model whose likeliest token after each one of `chain` is the next one."""
    tiny = TinyLlama(**settings)
    for name, value in tiny.weights.items():
        value[:] = 1 if "norm" in name else 0
    for axis, token in enumerate(chain[:-1]):
        tiny.weights["model.embed_tokens.weight"][token, axis] = 1
        tiny.weights["lm_head.weight"][chain[axis + 1], axis] = 1
    return tiny


def load_reciting(folder, chain, **settings):
    return am.llm.load(write_tokenizer(reciting_model(chain, **settings).write_folder(folder)), device="cpu")


def stream(tokenizer, tokens, prompt=()):
    text = TextStream(tokenizer, prompt)
    return [*map(text.push, tokens), text.finish()]


def test_a_chat_of_three_turns_has_one_bos(tokenizer):
    turns = [("user", " b"), ("assistant", "b"), ("user", "é")]
    ids = tokenizer.encode_chat([{"role": role, "content": content} for role, content in turns])
    assert ids == [BOS, TURN, USER, SPACE_B, EOS, TURN, A, B, EOS, TURN, USER, *byte_tokens("é"), EOS, TURN, A]
    assert tokenizer.encode("a b") == [BOS, A, SPACE_B]


def test_where_a_template_may_lie(tmp_path):
    message = [{"role": "user", "content": ""}]
    write_tokenizer(tmp_path, [{"name": "tool_use", "template": "b"}, {"name": "default", "template": "a"}])
    assert am.llm.Tokenizer.load(tmp_path).encode_chat(message) == [A]
    (tmp_path / "chat_template.jinja").write_text("{{ {'b': '<é'} | tojson }}", encoding="utf-8")
    loaded = am.llm.Tokenizer.load(tmp_path / "tokenizer.json")
    assert loaded.decode(loaded.encode_chat(message)) == '{"b": "<é"}'


@pytest.mark.parametrize("template", ["{{ messages.__class__.__mro__ }}", "{{ messages.append(1) }}", "{% if %}"])
def test_a_bad_template_is_a_format_error(tmp_path, template):
    loaded = am.llm.Tokenizer.load(write_tokenizer(tmp_path, template))
    with pytest.raises(am.FormatError, match="chat template"):
        loaded.encode_chat([{"role": "user", "content": "a"}])


@pytest.mark.parametrize(
    ("messages", "message"),
    [([], "at least one"), ([{"role": "user"}], "'content'"), ([{"role": "cat", "content": ""}], "unknown role")],
)
def test_bad_messages(tokenizer, messages, message):
    with pytest.raises(am.ArgumentError, match=message):
        tokenizer.encode_chat(messages)


def test_a_saved_truncation_is_off(tmp_path):
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    assert len(am.llm.Tokenizer.load(write_tokenizer(tmp_path, truncation=truncation)).encode("a" * 9)) == 10


def test_an_unknown_pre_tokenizer_is_refused(tmp_path):
    with pytest.raises(am.FormatError, match=r"tokenizer\.json"):
        am.llm.Tokenizer.load(write_tokenizer(tmp_path, pre_tokenizer={"type": "Unheard"}))


def test_a_character_of_four_tokens_comes_whole(tokenizer):
    assert stream(tokenizer, [A, *byte_tokens("🙂"), SPACE_B]) == ["a", "", "", "", "🙂", " b", ""]


def test_stray_bytes_spoil_only_themselves(tokenizer):
    smile = byte_tokens("🙂")
    assert "".join(stream(tokenizer, [*smile, smile[0], A, *smile[:1]])) == "🙂\ufffda\ufffd"


@given(st.text("ab 🙂é漢\n"), st.text("ab 🙂é漢\n"))
def test_pieces_join_to_the_text_after_the_prompt(tokenizer, prompt, text):
    pieces = stream(tokenizer, tokenizer.encode(text, add_special_tokens=False), tokenizer.encode("a" + prompt))
    assert "".join(pieces) == text


def test_generation_streams_and_stops_midway(tmp_path):
    model = load_reciting(tmp_path, [A, SPACE_B, *byte_tokens("🙂"), EOS])
    generation = model.generate("a", raw=True)
    assert list(generation) == [" b", "🙂"]
    assert (generation.text(), generation.finish_reason, generation.tokens[-1]) == (" b🙂", "end_token", EOS)

    cut = model.generate("a", raw=True, max_tokens=2)
    assert (list(cut), cut.finish_reason) == ([" b", "\ufffd"], "max_tokens")


def test_a_string_goes_through_the_chat_template_if_there_is_one(tmp_path):
    assert load_reciting(tmp_path, [A, EOS]).generate("b").prompt_tokens == [BOS, TURN, USER, B, EOS, TURN, A]
    plain = am.llm.load(write_tokenizer(tmp_path, template=None), device="cpu")
    assert plain.generate("b").prompt_tokens == [BOS, B]
    with pytest.raises(am.ArgumentError, match="no chat template"):
        plain.generate([{"role": "user", "content": "b"}])


@pytest.mark.parametrize("end", [EOS, TURN, DONE, SPACE_A])
def test_every_declared_end_token_stops(tmp_path, end):
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [DONE, SPACE_A]}))
    generation = load_reciting(tmp_path, [A, B, end, SPACE_B], eos_token_id=TURN).generate("b")
    assert (generation.text(), generation.tokens) == ("b", [B, end])


def test_generation_stops_at_the_context_length(tmp_path):
    model = load_reciting(tmp_path, [A, B, A], max_position_embeddings=6)
    generation = model.generate("a", raw=True)
    assert (generation.text(), generation.finish_reason) == ("baba", "context_full")
    with pytest.raises(am.ArgumentError, match="the prompt has 6 tokens"):
        model.generate("aaaaa", raw=True)


def test_a_gguf_file_takes_its_tokenizer_from_elsewhere(tmp_path):
    path = reciting_model([A, B, DONE]).write_gguf(tmp_path, settings={"tokenizer.ggml.eot_token_id": DONE})
    with pytest.raises(am.ArgumentError, match="--tokenizer"):
        am.llm.load(path, device="cpu").generate("a")
    generation = am.llm.load(path, device="cpu", tokenizer=write_tokenizer(tmp_path / "text")).generate("a")
    assert (generation.text(), generation.tokens) == ("b", [B, DONE])


def test_token_ids_need_no_extra(tmp_path):
    script = """
import sys
sys.modules.update(tokenizers=None, jinja2=None, huggingface_hub=None)
import anymetal as am
model = am.llm.load(sys.argv[1], device="cpu")
print(model.logits([1, 2]).shape)
try:
    model.generate("a")
except am.Error as error:
    print(error)
"""
    folder = write_tokenizer(TinyLlama().write_folder(tmp_path))
    output = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, check=True).stdout
    advice = "text needs the package tokenizers: install it with pip, or anymetal's llm extra"
    assert output.splitlines() == ["(2, 301)", advice]
