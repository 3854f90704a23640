"""The commands for language models."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from anymetal._core import Device
from anymetal.cli import progress
from anymetal.cli.common import DeviceOption, JsonOption, print_json
from anymetal.errors import ArgumentError

if TYPE_CHECKING:
    from anymetal.llm import Generation, Model
    from anymetal.llm.speed import Speed

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A GGUF file, a folder, or a hub id such as owner/name[:Q4_K_M].")
]
QuantizeOption = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="Quantise at load, such as to q4_k, q5_k, q4_0 or q8_0.")
]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="CPU threads. Default: ANYMETAL_THREADS, or all.")]
MaxTokensOption = Annotated[int, typer.Option(min=1, help="The most tokens in an answer.")]
TemperatureOption = Annotated[float, typer.Option(help="0 always takes the likeliest token.")]
TopKOption = Annotated[int, typer.Option(help="Sample from this many tokens; 0 is all.")]
TopPOption = Annotated[float, typer.Option(help="Sample from the likeliest tokens up to this probability.")]
SeedOption = Annotated[int | None, typer.Option(help="Makes sampling repeatable.")]
TokenizerOption = Annotated[str | None, typer.Option(metavar="WHERE", help="Take the tokenizer from another model.")]


def generate(
    model: ModelArgument,
    prompt: Annotated[str, typer.Option(help="The user's message, or the text to continue.")],
    max_tokens: MaxTokensOption = 256,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the prompt, without the chat template.")] = False,
    temperature: TemperatureOption = 0.0,
    top_k: TopKOption = 0,
    top_p: TopPOption = 1.0,
    seed: SeedOption = None,
    quantize: QuantizeOption = None,
    tokenizer: TokenizerOption = None,
    device: DeviceOption = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stream a model's answer to a prompt."""
    loaded = _load(model, Device(device, threads=threads), quantize, tokenizer)
    generation = loaded.generate(
        prompt, max_tokens=max_tokens, raw=raw, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed
    )
    if as_json:
        _first_piece(generation)
        print_json(
            {
                "text": generation.text(),
                "tokens": generation.tokens,
                "prompt_tokens": len(generation.prompt_tokens),
                "finish_reason": generation.finish_reason,
                "device": loaded.device.name,
                "prefill_tokens_per_s": generation.prefill_tokens_per_s,
                "decode_tokens_per_s": generation.decode_tokens_per_s,
            }
        )
        return
    _print_answer(generation)
    typer.echo(_summary(generation, loaded.device), err=True)


def chat(
    model: ModelArgument,
    system: Annotated[str | None, typer.Option(help="The system message.")] = None,
    max_tokens: MaxTokensOption = 1024,
    context: Annotated[int | None, typer.Option(min=2, help="The most tokens in the chat. Default: 4096.")] = None,
    temperature: TemperatureOption = 0.0,
    top_k: TopKOption = 0,
    top_p: TopPOption = 1.0,
    seed: SeedOption = None,
    quantize: QuantizeOption = None,
    tokenizer: TokenizerOption = None,
    device: DeviceOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Talk with a model. Each line is a message; /reset starts again, and /exit or Ctrl-D ends."""
    loaded = _load(model, Device(device, threads=threads), quantize, tokenizer)
    talk = loaded.chat(system, capacity=context, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed)
    is_live = sys.stdin.isatty()
    if is_live:
        with suppress(ImportError):
            import readline  # noqa: F401  Gives input() its editing and history.
        typer.echo("/reset starts again, Ctrl-C stops an answer, and /exit or Ctrl-D ends.", err=True)
    for line in _messages("> " if is_live else ""):
        if line == "/reset":
            talk.reset()
            continue
        try:
            answer = talk.send(line, max_tokens=max_tokens)
            _print_answer(answer, survives_interrupt=is_live)
            if answer.finish_reason != "end_token":
                typer.echo(_summary(answer, loaded.device), err=True)
        except (ArgumentError, KeyboardInterrupt) as error:
            if not is_live:
                raise
            typer.echo(f"anymetal: {error}; /reset starts again" if isinstance(error, ArgumentError) else "", err=True)


def bench(
    model: ModelArgument,
    prompt_tokens: Annotated[int, typer.Option(min=0, help="The length of the prompt; 0 skips prefill.")] = 512,
    new_tokens: Annotated[int, typer.Option(min=0, help="The tokens to decode; 0 skips decode.")] = 128,
    context_tokens: Annotated[int, typer.Option(min=0, help="The tokens in the context when decode starts.")] = 0,
    repetitions: Annotated[int, typer.Option(min=1, help="Timed runs, after one to warm up.")] = 5,
    quantize: QuantizeOption = None,
    device: DeviceOption = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model's prefill and decode speed."""
    from anymetal.llm.speed import measure_decode, measure_prefill

    if prompt_tokens == new_tokens == 0:
        raise ArgumentError("--prompt-tokens and --new-tokens are both 0, so there is nothing to measure")
    loaded = _load(model, Device(device, threads=threads), quantize)
    prefill = decode = None
    if prompt_tokens:
        prefill = progress.wait_for("measuring prefill", partial(measure_prefill, loaded, prompt_tokens, repetitions))
    if new_tokens:
        decode = progress.wait_for(
            "measuring decode", partial(measure_decode, loaded, new_tokens, repetitions, context_tokens)
        )

    if as_json:
        print_json(
            {
                "model": model,
                "device": loaded.device.name,
                "hardware": loaded.device.info.description,
                "threads": loaded.device.threads,
                "weight_bytes": loaded.weight_bytes,
                "prompt_tokens": prompt_tokens,
                "new_tokens": new_tokens,
                "context_tokens": context_tokens,
                **_speed_fields("prefill", prefill),
                **_speed_fields("decode", decode),
            }
        )
        return
    print(f"{loaded.device.name} ({loaded.device.info.description}), {loaded.weight_bytes / 1e6:,.1f} MB of weights")
    for phase, count, speed in (("prefill", prompt_tokens, prefill), ("decode", new_tokens, decode)):
        if speed is not None:
            print(f"{phase} of {count} tokens: {speed.mean:,.1f} +/- {speed.stddev:,.1f} tokens/s")


def _load(model: str, device: Device, quantize: str | None, tokenizer: str | None = None) -> "Model":
    from anymetal import llm

    return progress.follow(
        "loading",
        lambda report: llm.load(model, device=device, quantize=quantize, tokenizer=tokenizer, on_progress=report),
    )


def _messages(prompt: str) -> Iterator[str]:
    try:
        while (line := input(prompt).strip()) != "/exit":
            if line:
                yield line
    except EOFError:
        return
    except UnicodeDecodeError as error:
        raise ArgumentError(f"the input is not {error.encoding}") from error


def _first_piece(generation: "Generation", survives_interrupt: bool = False) -> str:
    label = "compiling and reading the prompt"
    return progress.wait_for(label, lambda: next(generation, ""), survives_interrupt=survives_interrupt)


def _print_answer(generation: "Generation", *, survives_interrupt: bool = False) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for piece in chain([_first_piece(generation, survives_interrupt)], generation):
        print(piece.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    print(flush=True)


def _summary(generation: "Generation", device: Device) -> str:
    summary = f"{len(generation.tokens)} tokens on {device.name}"
    if generation.decode_tokens_per_s is not None:
        summary += f", {generation.decode_tokens_per_s:,.1f} tokens/s"
    if generation.finish_reason == "max_tokens":
        summary += "; stopped by --max-tokens"
    elif generation.finish_reason == "context_full":
        summary += "; stopped at the end of the context"
    return summary


def _speed_fields(phase: str, speed: "Speed | None") -> dict[str, object]:
    return {
        f"{phase}_tokens_per_s": speed.mean if speed else None,
        f"{phase}_stddev": speed.stddev if speed else None,
        f"{phase}_samples": speed.samples if speed else [],
    }
