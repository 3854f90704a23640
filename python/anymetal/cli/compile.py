"""`anymetal compile`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import anymetal as am
from anymetal.cli import sources
from anymetal.cli.common import JsonOption, fail, print_json
from anymetal.cli.inspect import describe_entries, entry_as_json


def compile_kernels(
    file: sources.FileArgument,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="OUT.amlib", help="Write a bundle, which needs no compiler."),
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            metavar="TARGET",
            help="cpu (the default), cpu:LEVEL, or an NVIDIA architecture such as sm_90. Repeat it for several.",
        ),
    ] = None,
    kernels: Annotated[
        list[str] | None, typer.Option("--kernel", metavar="NAME", help="Compile this kernel. Default: all of them.")
    ] = None,
    include_dirs: sources.IncludeOption = None,
    defines: sources.DefineOption = None,
    constants: sources.ConstantOption = None,
    fast_math: sources.FastMathOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compile kernels into the cache or a bundle, and report errors. This needs no GPU."""
    module = sources.read_module(file, include_dirs, defines, fast_math)
    values = sources.parse_constants(constants, module)
    names = [module.kernel(name).name for name in kernels] if kernels else [kernel.name for kernel in module.kernels]
    if not names:
        fail(f"{module.name} has no kernels")
    targets = list(dict.fromkeys(targets or ["cpu"]))
    if output is None:
        _compile_each(module, names, targets, values, as_json)
        return

    module.write_bundle(output, targets=targets, kernels=[(name, values) for name in names])
    entries = am.Module(path=output).bundle_entries
    size = output.stat().st_size
    if as_json:
        listed = [entry_as_json(entry) for entry in entries]
        print_json({"file": module.name, "output": str(output), "bytes": size, "entries": listed})
    else:
        print("\n".join([*describe_entries(entries), f"wrote {output}: {size} bytes"]))


def _compile_each(
    module: am.Module, names: list[str], targets: list[str], constants: dict[int, Any], as_json: bool
) -> None:
    compiled = []
    for target in targets:
        for name in names:
            start = time.perf_counter()
            module.compile(name, target, constants)
            seconds = time.perf_counter() - start
            compiled.append({"name": name, "target": target, "seconds": seconds})
            if not as_json:
                print(f"compiled {name} for {target} in {seconds:.2f} s", flush=True)
    if as_json:
        print_json({"file": module.name, "targets": targets, "kernels": compiled})
