"""Writes the kernel around a body, with the signature that MLX would give it."""

import functools
import re
from pathlib import Path
from typing import Literal, NamedTuple

from anymetal.errors import ArgumentError

MSL_TYPES = {
    "bool": "bool",
    "float32": "float",
    "float16": "float16_t",
    "bfloat16": "bfloat16_t",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_ATOMIC_TYPES = ("float32", "int32", "uint32", "uint64", "bool")
_MAX_BUFFERS = 31

_LAYOUT_TYPES = {"shape": "int*", "strides": "int64_t*", "ndim": "int&"}
_BUILT_INS = {
    "dispatch_quadgroups_per_threadgroup": "uint",
    "dispatch_simdgroups_per_threadgroup": "uint",
    "dispatch_threads_per_threadgroup": "uint3",
    "quadgroup_index_in_threadgroup": "uint",
    "quadgroups_per_threadgroup": "uint",
    "simdgroup_index_in_threadgroup": "uint",
    "simdgroups_per_threadgroup": "uint",
    "thread_execution_width": "uint",
    "thread_index_in_quadgroup": "uint",
    "thread_index_in_simdgroup": "uint",
    "thread_index_in_threadgroup": "uint",
    "thread_position_in_grid": "uint3",
    "thread_position_in_threadgroup": "uint3",
    "threadgroup_position_in_grid": "uint3",
    "threadgroups_per_grid": "uint3",
    "threads_per_grid": "uint3",
    "threads_per_simdgroup": "uint",
    "threads_per_threadgroup": "uint3",
}

_WORD = re.compile(r"\w+")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)

# How an input is declared: by reference, or by a pointer into that address space.
Passing = Literal["scalar", "constant", "device"]


class Definition(NamedTuple):
    """What `metal_kernel` was given."""

    name: str
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    source: str
    header: str
    atomic_outputs: bool
    fast_math: bool

    @property
    def kernel_name(self) -> str:
        return f"custom_kernel_{self.name}"


class Signature(NamedTuple):
    """What a call adds to the definition. Calls with equal signatures share a pipeline."""

    inputs: tuple[tuple[str, Passing], ...]
    output_dtypes: tuple[str, ...]
    template: tuple[tuple[str, str, str], ...]  # Kind, name and value, in MSL.


class Mentions(NamedTuple):
    """The generated names that a body asks for."""

    layouts: tuple[tuple[str, ...], ...]  # For each input, which of its shape, strides and ndim.
    reads_strides: tuple[bool, ...]
    built_ins: tuple[str, ...]


@functools.lru_cache(maxsize=256)
def mentions_of(definition: Definition) -> Mentions:
    # A comment counts, as in MLX: it is how a body asks for a name that only a header's macro spells.
    words = set(_WORD.findall(definition.source)) - {*definition.input_names, *definition.output_names}
    code = words & set(_WORD.findall(_COMMENT.sub(" ", f"{definition.header}\n{definition.source}")))
    return Mentions(
        tuple(tuple(part for part in _LAYOUT_TYPES if f"{name}_{part}" in words) for name in definition.input_names),
        tuple(f"{name}_strides" in code for name in definition.input_names),
        tuple(name for name in _BUILT_INS if name in words),
    )


@functools.cache
def helpers() -> str:
    return '#line 1 "_body_helpers.metal"\n' + Path(__file__).with_name("_body_helpers.metal").read_text(
        encoding="utf-8"
    )


def kernel_text(definition: Definition, signature: Signature) -> str:
    """All that follows the helpers. Its `#line`s make errors point into the user's own strings."""
    name, kernel = definition.name, definition.kernel_name
    parameters = [f"{text} [[buffer({index})]]" for index, text in enumerate(_buffers(definition, signature))]
    parameters += [f"{_BUILT_INS[word]} {word} [[{word}]]" for word in mentions_of(definition).built_ins]

    lines = [f'#line 1 "{name}.header"', definition.header, ""] if definition.header else []
    lines.append(f'#line 1 "{name}.signature"')
    if signature.template:
        lines.append(f"template <{', '.join(f'{kind} {word}' for kind, word, _ in signature.template)}>")
    lines.append(f"[[kernel]] void {kernel}(\n    " + ",\n    ".join(parameters) + ")")
    # The braces count as the body's, since an unpaired one is its fault.
    lines += [f'#line 1 "{name}.source"', "{", "#line 1", definition.source, "}"]
    if signature.template:
        instance = f"{kernel}<{', '.join(value for _, _, value in signature.template)}>"
        lines.append(f'#line 1 "{name}.template"')
        lines.append(f'template [[host_name("{kernel}")]] [[kernel]] decltype({instance}) {instance};')
    return "\n".join(lines) + "\n"


def quote_lines(definition: Definition, message: str) -> str:
    """Puts the user's line under each error that points at one. The compiler has no file to take it from."""

    def quote(error: re.Match[str]) -> str:
        lines = (definition.source if error[1] == "source" else definition.header).split("\n")
        number = int(error[2])
        return f"{error[0]}\n{number:5} | {lines[number - 1].rstrip()}" if 0 < number <= len(lines) else error[0]

    return re.sub(rf"^{definition.name}\.(source|header):(\d+):.*$(?!\n *\d+ \|)", quote, message, flags=re.MULTILINE)


def _buffers(definition: Definition, signature: Signature) -> list[str]:
    buffers = []
    layouts = mentions_of(definition).layouts
    for name, (dtype, passing), layout in zip(definition.input_names, signature.inputs, layouts, strict=True):
        if passing == "scalar":
            buffers.append(f"const constant {MSL_TYPES[dtype]}& {name}")
        else:
            buffers.append(f"const {passing} {MSL_TYPES[dtype]}* {name}")
            buffers += [f"const constant {_LAYOUT_TYPES[part]} {name}_{part}" for part in layout]
    for name, dtype in zip(definition.output_names, signature.output_dtypes, strict=True):
        if definition.atomic_outputs and dtype not in _ATOMIC_TYPES:
            raise ArgumentError(
                f"kernel '{definition.name}': the atomic output '{name}' is {dtype}, but MSL's atomics hold only "
                + ", ".join(_ATOMIC_TYPES)
            )
        element = f"atomic<{MSL_TYPES[dtype]}>" if definition.atomic_outputs else MSL_TYPES[dtype]
        buffers.append(f"device {element}* {name}")
    if len(buffers) > _MAX_BUFFERS:
        raise ArgumentError(
            f"kernel '{definition.name}' needs {len(buffers)} buffers for its inputs, their shapes, strides and ndims, "
            f"and its outputs, but Metal has {_MAX_BUFFERS}"
        )
    return buffers
