"""A language model: native weights, with a tokenizer that loads on first use."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from anymetal._core import Device, ModelConfig, ModelContext, ModelWeights
from anymetal.errors import ArgumentError
from anymetal.llm.chat_template import Message
from anymetal.llm.files import Folder, Location, fetch_checkpoint, locate
from anymetal.llm.generation import Generation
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
        return frozenset(token for token in (*self.config.end_tokens, self.tokenizer.end_token) if token is not None)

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
        if operator.index(max_tokens) < 1:
            raise ArgumentError(f"max_tokens is {max_tokens}, but it must be at least 1")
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
        return Generation(context, self.tokenizer, ids, max_tokens, self.end_tokens)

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
) -> Model:
    """Loads a Llama model from a GGUF file, a folder with config.json and safetensors files, or a hub id.

    `quantize` is one of QUANTIZATIONS. `tokenizer` is a hub id or a folder; a GGUF file needs one for text.
    """
    # Checked here as well as in the native loader, so that a slip costs no download.
    if quantize is not None and str(quantize).lower() not in QUANTIZATIONS:
        choices = f"{', '.join(QUANTIZATIONS[:-1])} and {QUANTIZATIONS[-1]}"
        raise ArgumentError(f"cannot quantize to {quantize!r}: the choices are {choices}")
    if device is None or isinstance(device, str):
        device = Device(device)

    found = locate(path_or_hub_id)
    load_tokenizer: Callable[[], Tokenizer]
    if not isinstance(found, Path):
        path, load_tokenizer = fetch_checkpoint(found), partial(Tokenizer, found)
    elif found.is_dir():
        path, load_tokenizer = found, partial(Tokenizer, Folder(found))
    else:
        path, load_tokenizer = found, partial(_refuse_inner_tokenizer, found)
    if tokenizer is not None:
        load_tokenizer = partial(Tokenizer.load, tokenizer)
    return Model(ModelWeights.load(path, device, quantize), load_tokenizer)


def _refuse_inner_tokenizer(path: Path) -> NoReturn:
    raise ArgumentError(
        f"the tokenizer inside a GGUF file is not read, so text with '{path}' needs tokenizer=/--tokenizer: "
        "the hub id or the folder of the model that it was made from"
    )
