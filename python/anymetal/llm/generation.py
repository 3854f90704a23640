"""Streams the text that a context generates."""

import operator
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from anymetal._core import ModelContext
from anymetal.errors import ArgumentError
from anymetal.llm.streaming import TextStream
from anymetal.llm.tokenizer import Tokenizer

FinishReason = Literal["end_token", "max_tokens", "context_full"]


class Generation(Iterator[str]):
    """Yields pieces of text as they are generated. Nothing runs between pieces, so to stop, stop iterating.

    Its context is empty, or holds a start of the prompt.
    """

    def __init__(
        self,
        context: ModelContext,
        tokenizer: Tokenizer,
        prompt: Sequence[int],
        max_tokens: int,
        end_tokens: Collection[int],
        *,
        is_answer: bool,
    ) -> None:
        self.prompt_tokens = list(prompt)
        self.tokens: list[int] = []
        """Those generated so far, with the end token if there was one."""
        self.finish_reason: FinishReason | None = None

        self._context: ModelContext | None = context
        # An answer is a text of its own, so it loses the space that the tokenizer puts before one.
        self._stream = TextStream(tokenizer, () if is_answer else prompt)
        self._prefilled = len(prompt) - context.length
        self._max_tokens = max_tokens
        self._end_tokens = end_tokens
        self._pieces: list[str] = []
        self._seconds: list[float] = []  # For each token.

    def __next__(self) -> str:
        while self._context is not None:
            piece = self._advance(self._context)
            if self.finish_reason is not None:
                piece += self._stream.finish()
                self._context = None  # Frees the KV cache.
            if piece:
                self._pieces.append(piece)
                return piece
        raise StopIteration

    def text(self) -> str:
        """Generates what is left, and returns all of the text."""
        for _ in self:
            pass
        return "".join(self._pieces)

    def stop(self) -> str:
        """Generates no more, and returns the text so far."""
        self._context = None
        return "".join(self._pieces)

    @property
    def prefill_tokens_per_s(self) -> float | None:
        """Up to the first token, so it includes compiling any kernel that is not cached."""
        return self._prefilled / self._seconds[0] if self._seconds else None

    @property
    def decode_tokens_per_s(self) -> float | None:
        """Without the first decode step, which is traced, and without the time spent on text."""
        replays = self._seconds[2:]
        return len(replays) / sum(replays) if replays else None

    def _advance(self, context: ModelContext) -> str:
        start = time.perf_counter()
        if context.length < len(self.prompt_tokens):
            context.append(self.prompt_tokens[context.length :])
        token = context.next()
        self._seconds.append(time.perf_counter() - start)
        self.tokens.append(token)

        if token in self._end_tokens:
            self.finish_reason = "end_token"
            return ""
        if len(self.tokens) == self._max_tokens:
            self.finish_reason = "max_tokens"
        elif context.length == context.capacity:
            self.finish_reason = "context_full"
        return self._stream.push(token)


def require_max_tokens(max_tokens: int) -> None:
    if operator.index(max_tokens) < 1:
        raise ArgumentError(f"max_tokens is {max_tokens}, but it must be at least 1")
