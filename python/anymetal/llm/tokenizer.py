"""Turns text and chats into token ids, and back."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from anymetal.errors import ArgumentError, FormatError
from anymetal.llm._extra import require
from anymetal.llm.chat_template import ChatTemplate, Message
from anymetal.llm.files import Folder, Location, fetch_gguf, gguf_names, locate
from anymetal.llm.gguf_text import read_gguf_text_settings
from anymetal.llm.text_settings import TextSettings, read_text_settings


class Tokenizer:
    """A model's vocabulary, special tokens and chat template. Made by `load`."""

    def __init__(self, settings: TextSettings) -> None:
        require("tokenizers", "text")
        self._backend = _load_backend(settings)
        self._origin = settings.origin
        self._special_tokens = settings.special_tokens
        self._other_end_tokens = settings.other_end_tokens
        self._doubles_leading_space = settings.doubles_leading_space
        self._template_source = settings.chat_template

    @classmethod
    def load(cls, location: Location) -> "Tokenizer":
        """`location` is a hub id, a folder, a folder's tokenizer.json, or a GGUF file."""
        found, choice = locate(location)
        if not isinstance(found, Path):
            if choice is None and ("tokenizer.json" in found.names() or not gguf_names(found)):
                return cls(read_text_settings(found))
            found = fetch_gguf(found, choice)
        if found.name == "tokenizer.json":
            return cls(read_text_settings(Folder(found.parent)))
        if found.suffix.lower() != ".gguf":
            raise ArgumentError(f"the tokenizer '{location}' must be a hub id, a folder, a tokenizer.json or a .gguf")
        return cls(read_gguf_text_settings(found))

    @property
    def vocabulary_size(self) -> int:
        return int(self._backend.get_vocab_size())

    @property
    def end_token(self) -> int | None:
        text = self._special_tokens.get("eos_token")
        token: int | None = None if text is None else self._backend.token_to_id(text)
        return token

    @property
    def end_tokens(self) -> frozenset[int]:
        """`end_token`, and in a GGUF file the other markers that end a turn."""
        tokens = (self.end_token, *map(self._backend.token_to_id, self._other_end_tokens))
        return frozenset(token for token in tokens if token is not None)

    @property
    def has_chat_template(self) -> bool:
        return self._template_source is not None

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        try:
            str.encode(text)
        except UnicodeEncodeError as error:
            raise ArgumentError(f"the text is not valid Unicode at character {error.start}") from error
        if self._doubles_leading_space and text.startswith(" "):
            text = " " + text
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


def _load_backend(settings: TextSettings) -> Any:
    """With truncation and padding off: some files keep them from training, and they would change prompts silently."""
    import tokenizers

    try:
        backend: Any = tokenizers.Tokenizer.from_str(settings.tokenizer_json)
        if hasattr(backend, "compile"):  # From version 1.0, only a compiled tokenizer encodes.
            backend.truncation = backend.padding = None
            return backend.compile()
        backend.no_truncation()
        backend.no_padding()
        return backend
    except Exception as error:  # Before version 1.0, its errors have no narrower type.
        raise FormatError(f"'{settings.tokenizer_origin}': {error}") from error
