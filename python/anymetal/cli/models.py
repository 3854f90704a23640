"""The commands for language models."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from anymetal._core import Device
from anymetal.cli.common import DeviceOption, JsonOption, print_json
from anymetal.errors import ArgumentError

if TYPE_CHECKING:
    from anymetal.llm import Generation
    from anymetal.llm.speed import Speed

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A GGUF file, a folder of safetensors files, or a hub id.")
]
QuantizeOption = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="Quantise at load, such as to q4_k, q5_k, q4_0 or q8_0.")
]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="CPU threads. Default: ANYMETAL_THREADS, or all.")]


def generate(
    model: ModelArgument,
    prompt: Annotated[str, typer.Option(help="The user's message, or the text to continue.")],
    max_tokens: Annotated[int, typer.Option(min=1, help="The most tokens to generate.")] = 256,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the prompt, without the chat template.")] = False,
    temperature: Annotated[float, typer.Option(help="0 always takes the likeliest token.")] = 0.0,
    top_k: Annotated[int, typer.Option(help="Sample from this many tokens; 0 is all.")] = 0,
    top_p: Annotated[float, typer.Option(help="Sample from the likeliest tokens up to this probability.")] = 1.0,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    quantize: QuantizeOption = None,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="WHERE", help="A hub id or a folder. A GGUF file needs one.")
    ] = None,
    device: DeviceOption = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stream a model's answer to a prompt."""
    from anymetal import llm

    loaded = llm.load(model, device=Device(device, threads=threads), quantize=quantize, tokenizer=tokenizer)
    generation = loaded.generate(
        prompt, max_tokens=max_tokens, raw=raw, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed
    )
    if as_json:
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
    encoding = sys.stdout.encoding or "utf-8"
    for piece in generation:
        print(piece.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    print(flush=True)
    typer.echo(_summary(generation, loaded.device), err=True)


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
    from anymetal import llm
    from anymetal.llm.speed import measure_decode, measure_prefill

    if prompt_tokens == new_tokens == 0:
        raise ArgumentError("--prompt-tokens and --new-tokens are both 0, so there is nothing to measure")
    loaded = llm.load(model, device=Device(device, threads=threads), quantize=quantize)
    prefill = measure_prefill(loaded, prompt_tokens, repetitions) if prompt_tokens else None
    decode = measure_decode(loaded, new_tokens, repetitions, context_tokens) if new_tokens else None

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


def _summary(generation: "Generation", device: Device) -> str:
    summary = f"{len(generation.tokens)} tokens on {device.name}"
    if generation.decode_tokens_per_s is not None:
        summary += f", {generation.decode_tokens_per_s:,.1f} tokens/s"
    if generation.finish_reason == "max_tokens":
        summary += "; stopped by --max-tokens"
    elif generation.finish_reason == "context_full":
        summary += "; stopped at the model's context length"
    return summary


def _speed_fields(phase: str, speed: "Speed | None") -> dict[str, object]:
    return {
        f"{phase}_tokens_per_s": speed.mean if speed else None,
        f"{phase}_stddev": speed.stddev if speed else None,
        f"{phase}_samples": speed.samples if speed else [],
    }
