"""Measures prefill and decode speed through the calls that generation makes."""

import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from anymetal.llm.model import Model


@dataclass(frozen=True)
class Speed:
    """In tokens per second."""

    samples: Sequence[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.samples)

    @property
    def stddev(self) -> float:
        return statistics.stdev(self.samples) if len(self.samples) > 1 else 0.0


def measure_prefill(model: Model, prompt_tokens: int, repetitions: int) -> Speed:
    """From an empty context until the token after a random prompt is on the host."""
    return _measure(model, prompt_tokens, 1, counted=prompt_tokens, repetitions=repetitions)


def measure_decode(model: Model, new_tokens: int, repetitions: int, context_tokens: int = 0) -> Speed:
    """Greedy steps after `context_tokens` random tokens, each of which brings its token to the host."""
    return _measure(model, 1, new_tokens, counted=new_tokens, repetitions=repetitions, context_tokens=context_tokens)


def _measure(
    model: Model, prompt_tokens: int, new_tokens: int, *, counted: int, repetitions: int, context_tokens: int = 0
) -> Speed:
    context = model.context(context_tokens + prompt_tokens + new_tokens)
    tokens = random.Random(0).choices(range(model.config.vocabulary_size), k=context_tokens + prompt_tokens)

    def run() -> float:
        context.reset()
        context.append(tokens[:context_tokens])
        model.device.synchronize()
        start = time.perf_counter()
        context.append(tokens[context_tokens:])
        for _ in range(new_tokens):
            context.next()
        return counted / (time.perf_counter() - start)

    run()  # Compiles, traces, and fills the memory pool.
    return Speed([run() for _ in range(repetitions)])
