"""The options with which the kernel commands read a .metal file or a bundle."""

from pathlib import Path
from typing import Annotated, Any

import typer

import anymetal as am
from anymetal.cli.literals import parse_value

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="MSL source, or a bundle.")]
IncludeOption = Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="Search a folder for includes.")]
DefineOption = Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="Define a macro.")]
ConstantOption = Annotated[
    list[str] | None,
    typer.Option("--constant", metavar="NAME=VALUE", help="Set a function constant, by name or index."),
]
FastMathOption = Annotated[bool, typer.Option("--fast-math", help="Allow approximate and reordered arithmetic.")]


def read_module(
    file: Path, include_dirs: list[Path] | None, defines: list[str] | None, fast_math: bool = False
) -> am.Module:
    return am.Module(path=file, include_dirs=include_dirs, defines=parse_defines(defines), fast_math=fast_math)


def parse_defines(defines: list[str] | None) -> dict[str, str]:
    macros = {}
    for define in defines or []:
        name, has_value, value = define.partition("=")
        macros[name] = value if has_value else "1"
    return macros


def parse_constants(settings: list[str] | None, module: am.Module) -> dict[int, Any]:
    """The values by index. As with `-D`, the last setting of a constant counts."""
    declared = module.function_constants
    indices = {key: constant.index for constant in declared for key in (constant.name, str(constant.index))}
    constants = {}
    for setting in settings or []:
        key, _, text = setting.partition("=")
        value = parse_value(text)
        if value is None:
            raise am.ArgumentError(f"--constant is '{setting}'; write NAME=VALUE, with a number, true, false or 1,2,3")
        if key not in indices:
            names = ", ".join(constant.name for constant in declared) or "none"
            raise am.ArgumentError(f"{module.name} has no function constant '{key}'; it has {names}")
        constants[indices[key]] = value
    return constants
