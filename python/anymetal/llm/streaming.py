"""Decodes tokens one at a time without splitting a character."""

from collections.abc import Sequence

from anymetal.llm.tokenizer import Tokenizer

_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"
_MAX_LEAD_TOKENS = 8


class TextStream:
    """A token's text depends on its neighbours: it may hold part of a character, and the first loses its leading space.

    So new tokens are decoded behind a lead of ones already shown, and are held back while they end in mid-character.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int] = ()) -> None:
        self._decode = tokenizer.decode
        self._held: list[int] = []
        self._lead: list[int] = []
        for count in range(1, _MAX_LEAD_TOKENS + 1):
            self._lead = list(prompt[-count:])
            if not self._decode(self._lead).startswith(_INCOMPLETE):
                break

    def push(self, token: int) -> str:
        """The text that this token completes, which may be empty."""
        self._held.append(token)
        text = self._held_text()
        if not text or text.endswith(_INCOMPLETE):
            return ""
        self._lead, self._held = self._held, []
        return text

    def finish(self) -> str:
        """What was still held back. An unfinished character becomes U+FFFD."""
        text = self._held_text()
        self._held = []
        return text

    def _held_text(self) -> str:
        lead = self._decode(self._lead)
        joined = self._decode(self._lead + self._held)
        # With byte fallback, one stray byte turns its whole run of bytes into U+FFFD, those of the lead included.
        return joined[len(lead) :] if joined.startswith(lead) else self._decode(self._held)
