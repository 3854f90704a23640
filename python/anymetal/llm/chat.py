"""A conversation that keeps its KV cache from turn to turn."""

from collections.abc import Collection

from anymetal._core import ModelContext
from anymetal.errors import ArgumentError
from anymetal.llm.chat_template import Message
from anymetal.llm.generation import Generation, require_max_tokens
from anymetal.llm.tokenizer import Tokenizer


class Chat:
    """Made by `Model.chat`, for one thread at a time."""

    def __init__(
        self, context: ModelContext, tokenizer: Tokenizer, end_tokens: Collection[int], system: str | None
    ) -> None:
        if not tokenizer.has_chat_template:
            raise ArgumentError("this model has no chat template, so it can only continue a text with generate")
        self._context = context
        self._tokenizer = tokenizer
        self._end_tokens = end_tokens
        self._opening: list[Message] = [] if system is None else [{"role": "system", "content": system}]
        self._messages = self._opening
        self._answer: Generation | None = None

    def send(self, text: str, *, max_tokens: int = 1024) -> Generation:
        """Answers the user's next message. The last answer ends where it is, and stays in the conversation."""
        require_max_tokens(max_tokens)
        messages, held = list(self._messages), []
        if self._answer is not None:
            messages.append({"role": "assistant", "content": self._answer.stop()})
            held = self._answer.prompt_tokens + self._answer.tokens
        messages.append({"role": "user", "content": text})
        ids = self._tokenizer.encode_chat(messages)
        if not 0 < len(ids) < self._context.capacity:
            raise ArgumentError(
                f"the chat would have {len(ids)} tokens, and its context holds {self._context.capacity}"
            )
        # A template may rewrite earlier turns, and an answer's text may split into other tokens than it came in.
        if self._context.length != len(held) or ids[:-1][: len(held)] != held:
            self._context.reset()
        self._messages = messages
        self._answer = Generation(self._context, self._tokenizer, ids, max_tokens, self._end_tokens, is_answer=True)
        return self._answer

    def reset(self) -> None:
        """Forgets all but the system message."""
        if self._answer is not None:
            self._answer.stop()
        self._messages, self._answer = self._opening, None
