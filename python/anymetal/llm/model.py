"""A language model: native weights, with a tokenizer that loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anymetal._core import Device, ModelConfig, ModelContext, ModelWeights
from anymetal.errors import ArgumentError
from anymetal.llm.chat import Chat
from anymetal.llm.chat_template import Message
from anymetal.llm.files import Files, Location, fetch_checkpoint, fetch_gguf, gguf_names, locate
from anymetal.llm.generation import Generation, require_max_tokens
from anymetal.llm.gguf_text import read_gguf_text_settings
from anymetal.llm.text_settings import read_text_settings
from anymetal.llm.tokenizer import Tokenizer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

QUANTIZATIONS = ("q4_k", "q5_k", "q6_k", "q4_1", "q5_0", "q5_1", "q4_0", "q8_0")


class Model:
    """Made by `load`. It never changes, so threads may share it."""

    def __init__(self, weights: ModelWeights, load_tokenizer: Callable[[], Tokenizer]) -> None:
        self._weights = weights
        self._load_tokenizer = load_tokenizer

    @property
    def config(self) -> ModelConfig:
        return self._weights.config

    @property
    def device(self) -> Device:
        return self._weights.device

    @property
    def quantized(self) -> bool:
        return self._weights.quantized

    @property
    def weight_bytes(self) -> int:
        """Of device memory, for the matrices."""
        return self._weights.weight_bytes

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._load_tokenizer()

    @property
    def end_tokens(self) -> frozenset[int]:
        """All that the model's files and its tokenizer declare."""
        return self.tokenizer.end_tokens.union(self.config.end_tokens)

    def context(
        self,
        capacity: int | None = None,
        *,
        cache_dtype: str | None = None,
        prefill_chunk: int = 512,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
        run_ahead: bool | None = None,
    ) -> ModelContext:
        """An empty sequence of token ids with its own KV cache and sampler, which is greedy by default."""
        return self._weights.context(capacity, cache_dtype, prefill_chunk, temperature, top_k, top_p, seed, run_ahead)

    def logits(self, ids: Sequence[int] | NDArray[np.integer[Any]]) -> NDArray[np.float32]:
        """The logits that follow each of `ids` in a fresh context, as [len(ids), vocabulary]."""
        return self.context(max(len(ids), 1)).evaluate(ids)

    def generate(
        self,
        prompt: str | Sequence[Message],
        *,
        max_tokens: int = 256,
        raw: bool = False,
        cache_dtype: str | None = None,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
    ) -> Generation:
        """Answers a chat, or a string as its one user message.

        With `raw`, or if the model has no chat template, a string is continued as it is.
        """
        require_max_tokens(max_tokens)
        ids = self._encode_prompt(prompt, raw)
        limit = self.config.context_length
        if not 0 < len(ids) < limit:
            raise ArgumentError(f"the prompt has {len(ids)} tokens, but this model can continue from 1 to {limit - 1}")
        context = self.context(
            min(len(ids) + max_tokens, limit),
            cache_dtype=cache_dtype,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            seed=seed,
        )
        is_answer = self.tokenizer.has_chat_template and not raw
        return Generation(context, self.tokenizer, ids, max_tokens, self.end_tokens, is_answer=is_answer)

    def chat(
        self,
        system: str | None = None,
        *,
        capacity: int | None = None,
        cache_dtype: str | None = None,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
    ) -> Chat:
        """A conversation of at most `capacity` tokens, in which each turn evaluates only what is new."""
        context = self.context(
            capacity, cache_dtype=cache_dtype, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed
        )
        return Chat(context, self.tokenizer, self.end_tokens, system)

    def _encode_prompt(self, prompt: str | Sequence[Message], raw: bool) -> list[int]:
        if not isinstance(prompt, str):
            if raw:
                raise ArgumentError("raw=True takes a string, not messages")
            return self.tokenizer.encode_chat(prompt)
        if raw or not self.tokenizer.has_chat_template:
            return self.tokenizer.encode(prompt)
        return self.tokenizer.encode_chat([{"role": "user", "content": prompt}])


def load(
    path_or_hub_id: Location,
    *,
    device: Device | str | None = None,
    quantize: str | None = None,
    tokenizer: Location | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Model:
    """Loads a model from a GGUF file, a folder, or a hub id, in which ':Q4_K_M' chooses among GGUF files.

    `quantize` is one of QUANTIZATIONS. `tokenizer` is a place to take it from instead. `on_progress` is given how much
    of the weights is loaded, and their total.
    """
    # Checked here as well as in the native loader, so that a slip costs no download.
    if quantize is not None and str(quantize).lower() not in QUANTIZATIONS:
        choices = f"{', '.join(QUANTIZATIONS[:-1])} and {QUANTIZATIONS[-1]}"
        raise ArgumentError(f"cannot quantize to {quantize!r}: the choices are {choices}")
    if device is None or isinstance(device, str):
        device = Device(device)

    found, choice = locate(path_or_hub_id)
    if isinstance(found, Path):
        path, read_settings = found, partial(read_gguf_text_settings, found)
    elif choice is None and (_has_safetensors(found) or not gguf_names(found)):
        path, read_settings = fetch_checkpoint(found), partial(read_text_settings, found)
    else:
        path = fetch_gguf(found, choice)
        read_settings = partial(read_gguf_text_settings, path)
    weights = ModelWeights.load(path, device, quantize, on_progress)
    return Model(weights, lambda: Tokenizer(read_settings()) if tokenizer is None else Tokenizer.load(tokenizer))


def _has_safetensors(files: Files) -> bool:
    """A repository of GGUF files often keeps a config.json too."""
    return any(name.endswith((".safetensors", ".safetensors.index.json")) for name in files.names())
