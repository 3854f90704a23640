"""`anymetal run`."""

import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import anymetal as am
from anymetal.cli import progress, sources
from anymetal.cli.common import DeviceOption, JsonOption, fail, print_json
from anymetal.cli.literals import parse_sizes

_NEGATIVE = re.compile(r"-(\.?\d.*|(inf|infinity|nan)(,.*)?)", re.IGNORECASE)
_BENCH_SECONDS = 0.5
_BENCH_MIN_RUNS = 5


class RunCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # A leading space keeps the parser from taking a negative number for an option.
        return super().parse_args(ctx, [f" {arg}" if _NEGATIVE.fullmatch(arg) else arg for arg in args])


def run(
    file: sources.FileArgument,
    kernel: Annotated[str, typer.Argument(metavar="KERNEL", help="The kernel's name.")],
    texts: Annotated[list[str] | None, typer.Argument(metavar="ARG", help="One for each buffer parameter.")] = None,
    threads: Annotated[str | None, typer.Option(metavar="SIZE", help="The exact grid, such as 1000 or 64x64.")] = None,
    groups: Annotated[str | None, typer.Option(metavar="SIZE", help="The grid in whole threadgroups.")] = None,
    group_size: Annotated[str | None, typer.Option(metavar="SIZE", help="The threads in a threadgroup.")] = None,
    threadgroup_memory: Annotated[
        list[str] | None, typer.Option(metavar="[INDEX=]BYTES", help="The size of a threadgroup parameter.")
    ] = None,
    include_dirs: sources.IncludeOption = None,
    defines: sources.DefineOption = None,
    constants: sources.ConstantOption = None,
    fast_math: sources.FastMathOption = False,
    bench: Annotated[bool, typer.Option("--bench", help="Also time repeated runs on the same inputs.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Find stray accesses and races. The default device is then the CPU.")
    ] = False,
    suppress: Annotated[
        list[str] | None, typer.Option(metavar="KIND[:PLACE]", help="Leave out a finding that is known.")
    ] = None,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a trace that Perfetto opens.")] = None,
    device_name: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one kernel on .npy files and numbers.

    \b
    The forms of ARG:
      x.npy                   an input
      out:y.npy:float32:4x8   an output, which starts as zeros
      inout:x.npy:y.npy       starts as x.npy and is saved to y.npy
      inout:x.npy             the same, saved in place
      2.5  -3  true  1,2,3    a number or a list, in the parameter's type
      '{"rows": 4}'           a struct, as JSON
      none                    a parameter that the kernel does not use
    """
    from anymetal.cli.arguments import parse_arguments, save, unsaved_changes

    module = sources.read_module(file, include_dirs, defines, fast_math)
    launch = _parse_launch(threads, groups, group_size)
    device = _open_device(device_name, check, suppress)
    if bench and device.check:
        raise am.ArgumentError("--bench would time the checker; run the two apart")
    with device.capture(trace) if trace else nullcontext() as capture:
        library = device.library(module)
        # The parameters of a .metallib's kernel are known only once it is built.
        values = sources.parse_constants(constants, library.module)
        pipeline = progress.wait_for(f"compiling {kernel}", partial(library.pipeline, kernel, values))
        arguments = parse_arguments([text.removeprefix(" ") for text in texts or []], pipeline.info, device)
        launch["threadgroup_memory"] = _parse_threadgroup_memory(threadgroup_memory or [], pipeline.info)
        call = partial(pipeline, *(argument.value for argument in arguments), **launch)

        written = [each.value for each in arguments if each.parameter.writable and isinstance(each.value, am.Tensor)]
        restore = _snapshot(device, written) if bench else None
        findings = _run_once(device, call)
    result: dict[str, Any] = {"kernel": kernel, "device": device.name, "outputs": [], "bench": None}
    if device.check:
        result["findings"] = [asdict(finding) for finding in findings]
    if not as_json:
        for finding in findings:
            typer.echo(f"{finding}\n", err=True)
    if errors := sum(not finding.is_warning for finding in findings):
        if as_json:
            print_json(result)
        fail(f"the checker found {errors} fault{'s' if errors > 1 else ''} in {kernel}; no output was written")

    outputs = {argument.target: argument.value.numpy() for argument in arguments if argument.target}
    for argument in unsaved_changes(arguments):
        hint = f"pass inout:{argument.source}:RESULT.npy to save it"
        typer.echo(f"anymetal: note: the kernel changed '{argument.parameter.name}'; {hint}", err=True)
    timing = _measure(device, call, restore) if restore else None
    save(outputs)

    if as_json:
        files = [
            {"path": str(path), "dtype": array.dtype.name, "shape": array.shape} for path, array in outputs.items()
        ]
        print_json(result | {"outputs": files, "bench": timing})
        return
    print(f"ran {kernel} on {device.name}{', and found no fault' if device.check else ''}")
    for path, array in outputs.items():
        print(f"wrote {path}: {array.dtype.name} {array.shape}")
    if capture:
        print(f"wrote {trace}\n{capture.table()}")
    if timing:
        print(
            "{median_us:.1f} us median, {min_us:.1f} us fastest, of {runs} runs with launch and wait".format(**timing)
        )


def _open_device(name: str | None, check: bool, suppress: list[str] | None) -> am.Device:
    device = am.Device(name or ("cpu" if check else None), check=check or None, suppress=suppress or None)
    if suppress and not device.check:
        raise am.ArgumentError("--suppress needs --check")
    if device.check and device.name != "cpu":
        typer.echo(f"anymetal: note: only the CPU checks inside a kernel; {device.name} checks its launch", err=True)
    return device


def _run_once(device: am.Device, call: Callable[[], None]) -> list[am.Finding]:
    try:
        call()
        device.synchronize()
    except am.CheckError as error:
        return [*error.findings, *device.take_warnings()]
    return device.take_warnings()


def _parse_launch(threads: str | None, groups: str | None, group_size: str | None) -> dict[str, Any]:
    if (threads is None) == (groups is None):
        raise am.ArgumentError("give the grid with either --threads or --groups")
    if groups is not None and group_size is None:
        raise am.ArgumentError("--groups needs --group-size")
    sizes = {"threads": threads, "groups": groups, "group_size": group_size}
    return {key: parse_sizes(text, f"--{key.replace('_', '-')}") for key, text in sizes.items() if text is not None}


def _parse_threadgroup_memory(settings: list[str], kernel: am.KernelInfo) -> dict[int, int]:
    sizes = {}
    for setting in settings:
        match = re.fullmatch(r"(?:(\d+)=)?(\d+)", setting, re.ASCII)
        if not match or (match[1] is None and len(kernel.threadgroup) != 1):
            raise am.ArgumentError(
                f"--threadgroup-memory is '{setting.strip()}'; write INDEX=BYTES, "
                "or BYTES if the kernel has one threadgroup parameter"
            )
        sizes[int(match[1] or kernel.threadgroup[0].index)] = int(match[2])
    return sizes


def _snapshot(device: am.Device, tensors: list[am.Tensor]) -> Callable[[], None]:
    """Returns a function that gives the tensors their present contents again."""
    stream = device.stream()
    copies = [(device.allocate(tensor.buffer.size), tensor.buffer) for tensor in tensors]
    for copy, buffer in copies:
        stream.copy(buffer, copy)

    def restore() -> None:
        for copy, buffer in copies:
            stream.copy(copy, buffer)
        stream.synchronize()

    return restore


def _measure(device: am.Device, call: Callable[[], None], restore: Callable[[], None]) -> dict[str, float]:
    """Each run starts from the same data: on its own output, a kernel may do other work or overrun a buffer."""
    stream = device.stream()
    microseconds: list[float] = []
    deadline = time.perf_counter() + _BENCH_SECONDS
    while len(microseconds) < _BENCH_MIN_RUNS or time.perf_counter() < deadline:
        restore()
        start = time.perf_counter()
        call()
        stream.synchronize()
        microseconds.append((time.perf_counter() - start) * 1e6)
    microseconds.sort()
    return {"runs": len(microseconds), "median_us": microseconds[len(microseconds) // 2], "min_us": microseconds[0]}
