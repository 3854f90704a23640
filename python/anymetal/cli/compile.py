"""`anymetal compile`."""

import time
from typing import Annotated

import typer

from anymetal.cli import sources
from anymetal.cli.common import JsonOption, fail, print_json


def compile_kernels(
    file: sources.FileArgument,
    target: Annotated[
        str, typer.Option("--target", metavar="TARGET", help="cpu, or an NVIDIA architecture such as sm_90.")
    ] = "cpu",
    kernels: Annotated[
        list[str] | None, typer.Option("--kernel", metavar="NAME", help="Compile this kernel. Default: all of them.")
    ] = None,
    include_dirs: sources.IncludeOption = None,
    defines: sources.DefineOption = None,
    constants: sources.ConstantOption = None,
    fast_math: sources.FastMathOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compile kernels into the cache and report errors. This needs no GPU."""
    module = sources.read_module(file, include_dirs, defines, fast_math)
    values = sources.parse_constants(constants, module)
    chosen = [module.kernel(name) for name in kernels] if kernels else module.kernels
    if not chosen:
        fail(f"{module.name} has no kernels")

    compiled = []
    for kernel in chosen:
        start = time.perf_counter()
        module.compile(kernel.name, target, values)
        seconds = time.perf_counter() - start
        compiled.append({"name": kernel.name, "seconds": seconds})
        if not as_json:
            print(f"compiled {kernel.name} for {target} in {seconds:.2f} s", flush=True)
    if as_json:
        print_json({"file": module.name, "target": target, "kernels": compiled})
