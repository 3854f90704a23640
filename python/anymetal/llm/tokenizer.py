"""Turns text and chats into token ids, and back."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from anymetal.errors import ArgumentError, FormatError
from anymetal.llm._extra import require
from anymetal.llm.chat_template import ChatTemplate, Message
from anymetal.llm.files import Files, Folder, Location, locate, read_json_object, read_text


class Tokenizer:
    """A tokenizer.json, with the special tokens and the chat template that lie beside it."""

    def __init__(self, files: Files) -> None:
        require("tokenizers", "text")
        self._origin = str(files)
        # Later files win. tokenizer.json comes last, so that an interrupted download cannot pass for a whole one.
        settings: dict[str, Any] = {}
        for name in ("special_tokens_map.json", "tokenizer_config.json"):
            if path := files.find(name):
                settings |= read_json_object(path)
        template = files.find("chat_template.jinja")
        vocabulary = files.find("tokenizer.json")
        if vocabulary is None:
            raise ArgumentError(f"found no tokenizer.json in '{files}'; name another place with tokenizer=/--tokenizer")
        self._backend = _load_backend(vocabulary)
        self._special_tokens = _special_tokens(settings)
        self._template_source = read_text(template) if template else _default_template(settings)

    @classmethod
    def load(cls, location: Location) -> "Tokenizer":
        """`location` is a hub id, a folder, or a folder's tokenizer.json."""
        found = locate(location)
        if not isinstance(found, Path):
            return cls(found)
        if found.is_dir():
            return cls(Folder(found))
        if found.name != "tokenizer.json":
            raise ArgumentError(f"the tokenizer '{location}' must be a hub id, a folder or a tokenizer.json")
        return cls(Folder(found.parent))

    @property
    def vocabulary_size(self) -> int:
        return int(self._backend.get_vocab_size())

    @property
    def end_token(self) -> int | None:
        text = self._special_tokens.get("eos_token")
        token: int | None = None if text is None else self._backend.token_to_id(text)
        return token

    @property
    def has_chat_template(self) -> bool:
        return self._template_source is not None

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        try:
            str.encode(text)
        except UnicodeEncodeError as error:
            raise ArgumentError(f"the text is not valid Unicode at character {error.start}") from error
        return list(self._backend.encode(text, add_special_tokens=add_special_tokens).ids)

    def encode_chat(self, messages: Sequence[Message], *, add_generation_prompt: bool = True) -> list[int]:
        """`messages` are dicts with a 'role' and a 'content'."""
        text = self._template.render(messages, add_generation_prompt=add_generation_prompt)
        return self.encode(text, add_special_tokens=False)  # The template writes its own.

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool = True) -> str:
        """Bytes that are no whole character become U+FFFD."""
        return str(self._backend.decode(list(ids), skip_special_tokens=skip_special_tokens))

    @cached_property
    def _template(self) -> ChatTemplate:
        if self._template_source is None:
            raise ArgumentError(f"'{self._origin}' has no chat template, so it takes text and no messages")
        return ChatTemplate(self._template_source, self._special_tokens, self._origin)


def _load_backend(path: Path) -> Any:
    """With truncation and padding off: some files keep them from training, and they would change prompts silently."""
    import tokenizers

    text = read_text(path)
    try:
        backend: Any = tokenizers.Tokenizer.from_str(text)
        if hasattr(backend, "compile"):  # From version 1.0, only a compiled tokenizer encodes.
            backend.truncation = backend.padding = None
            return backend.compile()
        backend.no_truncation()
        backend.no_padding()
        return backend
    except Exception as error:  # Before version 1.0, its errors have no narrower type.
        raise FormatError(f"'{path}': {error}") from error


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
