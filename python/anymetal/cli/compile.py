"""`anymetal compile`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import anymetal as am
from anymetal.cli import progress, sources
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
            help="cpu (the default), cpu:LEVEL, metal, or an NVIDIA architecture such as sm_90. Repeat it for several.",
        ),
    ] = None,
    kernels: Annotated[
        list[str] | None, typer.Option("--kernel", metavar="NAME", help="Compile this kernel. Default: all of them.")
    ] = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="First refuse what Apple's compiler would. Alone, it only checks. It needs clang 19 or later.",
        ),
    ] = False,
    include_dirs: sources.IncludeOption = None,
    defines: sources.DefineOption = None,
    constants: sources.ConstantOption = None,
    fast_math: sources.FastMathOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compile kernels into the cache or a bundle, and report errors. This needs no GPU."""
    report: dict[str, Any] = {"file": str(file)}
    if strict:
        macros = sources.parse_defines(defines)
        findings = am.check_strict(path=file, include_dirs=include_dirs, defines=macros, fast_math=fast_math)
        report["findings"] = [_finding_as_json(finding) for finding in findings]
        _judge(file, findings, report, as_json)

    # Much that Apple's compiler accepts is refused for the CPU, so a check does not imply the default target.
    if not strict or output or targets or kernels or constants:
        module = sources.read_module(file, include_dirs, defines, fast_math)
        values = sources.parse_constants(constants, module)
        names = [module.kernel(name).name for name in kernels] if kernels else [each.name for each in module.kernels]
        if not names:
            fail(f"{module.name} has no kernels")
        targets = list(dict.fromkeys(targets or ["cpu"]))
        if output is None:
            report |= _compile_each(module, names, targets, values, as_json)
        else:
            report |= _write_bundle(module, names, targets, values, output, as_json)
    if as_json:
        print_json(report)


def _finding_as_json(finding: am.StrictFinding) -> dict[str, Any]:
    return {"kind": finding.kind, "file": finding.file, "line": finding.line, "reason": finding.reason}


def _judge(file: Path, findings: list[am.StrictFinding], report: dict[str, Any], as_json: bool) -> None:
    """Shows the findings, and ends the command if one is an error."""
    errors = sum(finding.kind == "error" for finding in findings)
    summary = f"{errors or 'no'} error{'' if errors == 1 else 's'}, {len(findings) - errors or 'nothing'} unchecked"
    if not as_json:
        for finding in findings:
            typer.echo(str(finding), err=True)
    if errors:
        if as_json:
            print_json(report)
        fail(f"{file} fails the strict check: {summary}")
    if not as_json:
        print(f"checked {file}: {summary}", flush=True)


def _compile_each(
    module: am.Module, names: list[str], targets: list[str], constants: dict[int, Any], as_json: bool
) -> dict[str, Any]:
    compiled = []
    for target in targets:
        for name in names:
            start = time.perf_counter()
            progress.wait_for(f"compiling {name}", partial(module.compile, name, target, constants))
            seconds = time.perf_counter() - start
            compiled.append({"name": name, "target": target, "seconds": seconds})
            if not as_json:
                print(f"compiled {name} for {target} in {seconds:.2f} s", flush=True)
    return {"targets": targets, "kernels": compiled}


def _write_bundle(
    module: am.Module, names: list[str], targets: list[str], constants: dict[int, Any], output: Path, as_json: bool
) -> dict[str, Any]:
    kernels = [(name, constants) for name in names]
    progress.wait_for("compiling", partial(module.write_bundle, output, targets=targets, kernels=kernels))
    entries = am.Module(path=output).bundle_entries
    size = output.stat().st_size
    if not as_json:
        print("\n".join([*describe_entries(entries), f"wrote {output}: {size} bytes"]))
    return {"output": str(output), "bytes": size, "entries": [entry_as_json(entry) for entry in entries]}
