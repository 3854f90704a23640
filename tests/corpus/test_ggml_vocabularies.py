"""The tokenizers inside llama.cpp's vocabulary files, against the ids that it records from their originals."""

import unicodedata

import gguf
import numpy as np
import pytest
from packages import ggml_sources

import anymetal as am


def vocabulary(name):
    return ggml_sources().parents[1] / "models" / f"ggml-vocab-{name}.gguf"


@pytest.mark.parametrize("name", ["llama-spm", "llama-bpe", "qwen2", "gpt-2", "starcoder"])
def test_recorded_ids(name):
    path = vocabulary(name)
    tokenizer = am.llm.Tokenizer.load(path)
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    assert len(texts) > 40
    for text, line in zip(texts, lines, strict=True):
        ids = tokenizer.encode(text, add_special_tokens=False)
        assert ids == [int(word) for word in line.split()], text
        assert tokenizer.decode(ids) in (text, unicodedata.normalize("NFC", text))


def test_merges_follow_sentencepieces_rule():
    fields = gguf.GGUFReader(vocabulary("llama-spm")).fields
    texts = fields["tokenizer.ggml.tokens"].contents()
    scores = dict(zip(texts, fields["tokenizer.ggml.scores"].contents(), strict=True))
    tokenizer, random = am.llm.Tokenizer.load(vocabulary("llama-spm")), np.random.default_rng(0)
    for _ in range(2000):
        text = "".join(
            str(letter) * int(random.choice([1, 1, 2, 3, 7, 18])) for letter in random.choice([*"  aelst-=.*"], 6)
        )
        pieces = list(f" {text}".replace(" ", "▁"))
        while joins := [at for at in range(len(pieces) - 1) if pieces[at] + pieces[at + 1] in scores]:
            at = max(joins, key=lambda at: scores[pieces[at] + pieces[at + 1]])
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        assert [texts[token] for token in tokenizer.encode(text, add_special_tokens=False)] == pieces


@pytest.mark.parametrize(("name", "cause"), [("falcon", "'falcon'"), ("bert-bge", "'bert'"), ("gpt-neox", "missing")])
def test_others_are_refused(name, cause):
    with pytest.raises(am.FormatError, match=cause):
        am.llm.Tokenizer.load(vocabulary(name))
