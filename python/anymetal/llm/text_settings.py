"""What defines a model's text, and how a folder's files give it."""

from dataclasses import dataclass
from typing import Any

from anymetal.errors import ArgumentError
from anymetal.llm.files import Files, read_json_object, read_text


@dataclass(frozen=True)
class TextSettings:
    origin: str
    """Names the folder or the file in messages."""
    tokenizer_origin: str
    tokenizer_json: str
    special_tokens: dict[str, str]
    """By their names in templates, such as bos_token."""
    chat_template: str | None
    other_end_tokens: tuple[str, ...] = ()
    doubles_leading_space: bool = False
    """SentencePiece puts a space before a text that starts with one too, which a tokenizer.json cannot say."""


def read_text_settings(files: Files) -> TextSettings:
    # Later files win. tokenizer.json comes last, so that an interrupted download cannot pass for a whole one.
    settings: dict[str, Any] = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        if path := files.find(name):
            settings |= read_json_object(path)
    template = files.find("chat_template.jinja")
    vocabulary = files.find("tokenizer.json")
    if vocabulary is None:
        raise ArgumentError(f"found no tokenizer.json in '{files}'; name another place with tokenizer=/--tokenizer")
    return TextSettings(
        origin=str(files),
        tokenizer_origin=str(vocabulary),
        tokenizer_json=read_text(vocabulary),
        special_tokens=_special_tokens(settings),
        chat_template=read_text(template) if template else _default_template(settings),
    )


def _special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    named = {key: value for key, value in settings.items() if key.endswith("_token")}
    texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in named.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def _default_template(settings: dict[str, Any]) -> str | None:
    template = settings.get("chat_template")
    if isinstance(template, list):
        defaults = (entry for entry in template if isinstance(entry, dict) and entry.get("name") == "default")
        template = next((entry.get("template") for entry in defaults), None)
    return template if isinstance(template, str) else None
