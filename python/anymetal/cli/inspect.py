"""`anymetal inspect`."""

import json
import math
from collections.abc import Iterator

import anymetal as am
from anymetal.cli.common import JsonOption, print_json
from anymetal.cli.sources import ConstantOption, DefineOption, FileArgument, IncludeOption, parse_constants, read_module


def inspect(
    file: FileArgument,
    include_dirs: IncludeOption = None,
    defines: DefineOption = None,
    constants: ConstantOption = None,
    as_json: JsonOption = False,
) -> None:
    """List kernels, their arguments, function constants, and a bundle's compiled code."""
    module = read_module(file, include_dirs, defines)
    parse_constants(constants, module)  # Reflection does not depend on them, but a misspelt one is still reported.
    if as_json:
        print_json(_module_as_json(module))
    else:
        print("\n".join(_describe(module)))


def _describe(module: am.Module) -> Iterator[str]:
    kernels = module.kernels
    if not kernels:
        yield f"{module.name} has no kernels"
    for kernel in kernels:
        yield f"kernel {kernel.name}  ({kernel.file}:{kernel.line})"
        for attribute, parameters in (("buffer", kernel.buffers), ("threadgroup", kernel.threadgroup)):
            for parameter in parameters:
                yield f"  {parameter.declaration} [[{attribute}({parameter.index})]]"
                if parameter.type.kind == "struct":
                    yield from _describe_fields(parameter.type)
    for constant in module.function_constants:
        yield f"constant {constant.type.name} {constant.name} [[function_constant({constant.index})]]"
    yield from describe_entries(module.bundle_entries)


def describe_entries(entries: list[am.BundleEntry]) -> Iterator[str]:
    for target in dict.fromkeys(entry.target for entry in entries):
        same = [entry for entry in entries if entry.target == target]
        first = same[0]
        yield f"target {target}  ({first.platform}, {first.compiler}{', fast math' if first.fast_math else ''})"
        if first.features:
            yield f"  needs {' '.join(first.features)}"
        for entry in same:
            values = (f"{name}={json.dumps(value)}" for name, value in entry.constants.items())
            yield f"  code for {' '.join([entry.kernel, *values])}: {entry.code_bytes} bytes"


def entry_as_json(entry: am.BundleEntry) -> dict[str, object]:
    return {
        "kernel": entry.kernel,
        "constants": {name: _constant_as_json(value) for name, value in entry.constants.items()},
        "target": entry.target,
        "platform": entry.platform,
        "features": entry.features,
        "compiler": entry.compiler,
        "fast_math": entry.fast_math,
        "code_bytes": entry.code_bytes,
    }


def _constant_as_json(value: object) -> object:
    """JSON has no infinity and no NaN, so those become the text that `--constant` takes."""
    if isinstance(value, list):
        return [_constant_as_json(lane) for lane in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _describe_fields(layout: am.TypeLayout) -> Iterator[str]:
    for field in layout.fields:
        yield f"    {field.offset:4}  {field.type.name} {field.name}"
    yield f"    {layout.size:4}  bytes in all"


def _module_as_json(module: am.Module) -> dict[str, object]:
    return {
        "file": module.name,
        "kernels": [
            {
                "name": kernel.name,
                "file": kernel.file,
                "line": kernel.line,
                "buffers": [_parameter_as_json(parameter) for parameter in kernel.buffers],
                "threadgroup": [_parameter_as_json(parameter) for parameter in kernel.threadgroup],
            }
            for kernel in module.kernels
        ],
        "function_constants": [
            {"name": constant.name, "index": constant.index, "type": _type_as_json(constant.type)}
            for constant in module.function_constants
        ],
        "entries": [entry_as_json(entry) for entry in module.bundle_entries],
    }


def _parameter_as_json(parameter: am.ParameterInfo) -> dict[str, object]:
    return {
        "name": parameter.name,
        "index": parameter.index,
        "space": parameter.space,
        "writable": parameter.writable,
        "is_reference": parameter.is_reference,
        "type": _type_as_json(parameter.type),
    }


def _type_as_json(layout: am.TypeLayout) -> dict[str, object]:
    return {
        "name": layout.name,
        "kind": layout.kind,
        "size": layout.size,
        "alignment": layout.alignment,
        "scalar": layout.scalar,
        "count": layout.count,
        "fields": [
            {"name": field.name, "offset": field.offset, "type": _type_as_json(field.type)} for field in layout.fields
        ],
    }
