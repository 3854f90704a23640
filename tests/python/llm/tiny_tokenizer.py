"""A tokenizer in the style of Llama 2: a few pieces, with a token for each byte to fall back on."""

import json

SPECIALS = ["<s>", "</s>", "<|turn|>", "<|done|>"]
BOS, EOS, TURN, DONE = range(len(SPECIALS))
PIECES = [*SPECIALS, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "▁b"]

TEMPLATE = """\
{{ bos_token }}{% for message in messages %}
    {% if message.role not in ['user', 'assistant'] %}{{ raise_exception('unknown role') }}{% endif %}
<|turn|>{{ message.role[0] }}{{ message.content }}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}<|turn|>a{% endif %}"""


def byte_tokens(text):
    return [len(SPECIALS) + byte for byte in text.encode()]


def write_tokenizer(folder, template=TEMPLATE, **overrides):
    folder.mkdir(parents=True, exist_ok=True)
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    text = {"Sequence": {"id": "A", "type_id": 0}}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": token, "content": content, **flags} for token, content in enumerate(SPECIALS)],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [BOS], "tokens": ["<s>"]}},
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ],
        },
        "model": {
            "type": "BPE",
            "byte_fallback": True,
            "vocab": {piece: token for token, piece in enumerate(PIECES)},
            "merges": ["▁ a", "▁ b"],
        },
    }
    settings = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "chat_template": template}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | overrides))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def gguf_tokenizer(**overrides):
    """The same tokenizer, as the settings of a GGUF file. None leaves one out."""
    settings = {
        "model": "llama",
        "tokens": PIECES,
        "token_type": [3] * len(SPECIALS) + [6] * 256 + [1] * 5,
        "scores": [-float(token) for token in range(len(PIECES))],
        "bos_token_id": BOS,
        "eos_token_id": EOS,
        "add_space_prefix": False,
    }
    kept = {f"tokenizer.ggml.{key}": value for key, value in (settings | overrides).items() if value is not None}
    return kept | {"tokenizer.chat_template": TEMPLATE}
