"""Renders a model's chat template as transformers does. A template is a stranger's code, so it runs sandboxed."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from anymetal.errors import ArgumentError, FormatError
from anymetal.llm._extra import require

Message = Mapping[str, Any]


class ChatTemplate:
    def __init__(self, source: str, special_tokens: Mapping[str, str], origin: str) -> None:
        require("jinja2", "a chat template")
        from jinja2 import TemplateSyntaxError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(special_tokens, raise_exception=_reject, strftime_now=_format_now)
        self._origin = origin
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise FormatError(f"'{origin}': line {error.lineno} of the chat template: {error.message}") from error

    def render(self, messages: Sequence[Message], *, add_generation_prompt: bool) -> str:
        if not messages:
            raise ArgumentError("a chat needs at least one message")
        for index, message in enumerate(messages):
            # A template prints a missing field as nothing.
            if not isinstance(message, Mapping) or "role" not in message or "content" not in message:
                raise ArgumentError(f"message {index} must be a dict with the keys 'role' and 'content'")
        try:
            return self._template.render(
                messages=messages, add_generation_prompt=add_generation_prompt, tools=None, documents=None
            )
        except ArgumentError:
            raise
        except Exception as error:  # An expression in a template can raise anything.
            raise FormatError(f"'{self._origin}': the chat template failed: {error}") from error


def _reject(reason: str) -> NoReturn:
    raise ArgumentError(f"the chat template rejects these messages: {reason}")


def _format_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which is not the text that models were trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
