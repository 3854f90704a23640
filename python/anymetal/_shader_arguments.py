"""Turns PyTorch's kinds of shader argument into those of a pipeline.

PyTorch sends numbers as int64 or float32, or as `arg_casts` says, whatever the kernel declares. Here they take the
declared type, so a kernel that matches reads the same values, and one that does not is not fed stray bits.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from anymetal._core import ParameterInfo, Tensor, TypeLayout, is_tracing
from anymetal.errors import ArgumentError

_CASTS = {"fp16": "float16", "bf16": "bfloat16", "int32": "int32", "int16": "int16", "int8": "int8", "uint8": "uint8"}
_SIZES = {
    "bool": 1,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    **{f"{sign}int{8 * size}": size for sign in ("", "u") for size in (1, 2, 4, 8)},
}


def to_casts(arg_casts: object, count: int) -> dict[int, str]:
    """The element type that each position is cast to."""
    if arg_casts is None:
        return {}
    if not isinstance(arg_casts, str | dict):
        raise TypeError(f"arg_casts must be a str or a dict by position, not {type(arg_casts).__name__}")
    casts = dict.fromkeys(range(count), arg_casts) if isinstance(arg_casts, str) else arg_casts
    for position, cast in casts.items():
        if position not in range(count):
            raise ArgumentError(f"arg_casts names the position {position!r}, but there are {count} arguments")
        if not isinstance(cast, str) or cast not in _CASTS:
            raise ArgumentError(f"arg_casts has {cast!r}, but the casts are {', '.join(_CASTS)}")
    return {position: _CASTS[cast] for position, cast in casts.items()}


def to_argument(value: Any, parameter: ParameterInfo, cast: str | None, uses: list[Tensor]) -> Any:
    """Adds to `uses` the tensors that the kernel reaches by address. What PyTorch has no rule for passes unchanged."""
    is_list = isinstance(value, list | tuple)
    items = value if is_list else [value]
    if not items:
        raise ArgumentError(f"'{parameter.name}' got an empty list")
    if is_list and isinstance(value[0], Tensor):
        return _addresses(value, parameter, uses)
    if parameter.writable or not all(isinstance(item, int | float) for item in items):
        return value

    numbers = [float(item) if isinstance(item, float) else item for item in items]  # np.float64 is a float too.
    layout = parameter.type
    if layout.kind == "opaque":
        return _as_pytorch_packs(numbers, cast)
    scalars = _scalars_of(layout)
    if cast is not None:
        _require_agreement(parameter, scalars, cast, is_single=len(numbers) == 1 and layout.kind == "scalar")
        numbers = _truncated(numbers, cast)
    if not is_list and layout.kind == "scalar":
        return numbers[0]
    sizes = {_SIZES[scalar] for scalar in scalars}
    return _elements(numbers, parameter, *sizes) if len(sizes) == 1 else numbers


def _scalars_of(layout: TypeLayout) -> set[str]:
    if layout.fields:
        return {scalar for field in layout.fields for scalar in _scalars_of(field.type)}
    return {layout.scalar} if layout.scalar else set()


def _require_agreement(parameter: ParameterInfo, scalars: set[str], cast: str, is_single: bool) -> None:
    for scalar in scalars:
        # The low bytes of a single integer are that integer.
        fits = _SIZES[scalar] <= _SIZES[cast] if is_single else _SIZES[scalar] == _SIZES[cast]
        if scalar != cast and ("float" in scalar or "float" in cast or not fits):
            raise ArgumentError(f"'{parameter.name}' holds {scalar}, and would misread the {cast} of its arg_casts")


def _truncated(numbers: list[Any], cast: str) -> list[Any]:
    """As C casts to an integer. What is not finite is left for the range check."""
    return [int(n) if "int" in cast and isinstance(n, float) and math.isfinite(n) else n for n in numbers]


def _elements(numbers: list[Any], parameter: ParameterInfo, scalar_size: int) -> Any:
    """Reads a flat list as the parameter's memory, in which padding takes up numbers too."""
    layout = parameter.type
    if layout.kind == "scalar" and not parameter.is_reference:
        return numbers

    def read(part: TypeLayout, offset: int) -> Any:
        if part.kind == "struct":
            return [read(field.type, offset + field.offset) for field in part.fields]
        if part.kind == "array":
            element = part.fields[0].type
            return [read(element, offset + index * element.size) for index in range(part.count)]
        lanes = [numbers[offset // scalar_size + lane] for lane in range(part.count)]
        return lanes if part.kind == "vector" else lanes[0]

    each = layout.size // scalar_size
    try:
        if len(numbers) <= each:
            return read(layout, 0)
        if not parameter.is_reference:
            return [read(layout, start * scalar_size) for start in range(0, len(numbers), each)]
    except IndexError:
        pass
    raise ArgumentError(
        f"'{parameter.name}' takes {each} number{'s' * (each != 1)} for {'its' if parameter.is_reference else 'each'} "
        f"{layout.name}, with any padding, but got {len(numbers)}"
    )


def _as_pytorch_packs(numbers: list[Any], cast: str | None) -> bytes:
    import numpy as np  # Late, so that commands which touch no array start quickly.

    from anymetal._arrays import bfloat16, dense_array

    name = cast or ("float32" if isinstance(numbers[0], float) else "int64")
    dtype = bfloat16() if name == "bfloat16" else np.dtype(name)
    return dense_array(_truncated(numbers, cast) if cast else numbers, dtype).tobytes()


def _addresses(tensors: Sequence[Any], parameter: ParameterInfo, uses: list[Tensor]) -> bytes:
    name, layout = parameter.name, parameter.type
    if not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise TypeError(f"'{name}' got a list that mixes tensors with other values")
    if not _holds_addresses(layout):
        raise ArgumentError(f"'{name}' has type {layout.name}, which cannot hold the addresses of a list of tensors")
    if is_tracing():
        raise ArgumentError(f"'{name}' got a list of tensors, whose addresses a compiled function cannot know")
    for tensor in tensors:
        if not tensor.is_contiguous:
            raise ArgumentError(
                f"'{name}' needs contiguous tensors, but got shape {tensor.shape} with strides {tensor.strides}"
            )
    uses.extend(tensors)
    addresses = struct.pack(f"<{len(tensors)}Q", *(tensor.buffer.kernel_address for tensor in tensors))
    return addresses.ljust(layout.size, b"\0")  # A table is often declared for more tensors than a call has.


def _holds_addresses(layout: TypeLayout) -> bool:
    if layout.fields:
        return all(_holds_addresses(field.type) for field in layout.fields)
    return layout.kind == "opaque" or layout.scalar in ("int64", "uint64")
