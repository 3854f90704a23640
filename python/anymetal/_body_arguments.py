"""Checks and converts what a `metal_kernel` is made and called with."""

import functools
import math
import operator
import re
from collections.abc import Sequence
from typing import Any

from anymetal._body_source import MSL_TYPES, Passing
from anymetal._core import Device, Tensor
from anymetal.errors import ArgumentError

# MLX declares smaller inputs as `constant`, and a header's functions name the address space that they take.
_LEAST_DEVICE_ELEMENTS = 8
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_INT32 = range(-(2**31), 2**31)


def require_type(value: object, kind: type, role: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{role} must be a {kind.__name__}, not {type(value).__name__}")


def to_list(items: object, role: str, names: Sequence[str] | None = None) -> Sequence[Any]:
    """A list or tuple, with one item for each of `names` if they are given."""
    if not isinstance(items, list | tuple):
        raise TypeError(f"{role} must be a list, not {type(items).__name__}")
    if names is not None and len(items) != len(names):
        raise ArgumentError(f"{role} needs one entry for each of {list(names)}, but has {len(items)}")
    return items


def require_names(names: Sequence[str]) -> None:
    for position, name in enumerate(names):
        require_type(name, str, "each input, output and template name")
        if not _IDENTIFIER.fullmatch(name):
            raise ArgumentError(f"the name {name!r} is no identifier")
        if name in names[:position]:
            raise ArgumentError(f"the name '{name}' is given twice")


def is_fast_math(compile_options: dict[str, str] | None) -> bool:
    if compile_options is None:
        return False
    require_type(compile_options, dict, "compile_options")
    mode = compile_options.get("math_mode", "safe")
    if compile_options.keys() - {"math_mode"} or mode not in ("safe", "relaxed", "fast"):
        raise ArgumentError(f"compile_options takes a math_mode of 'safe', 'relaxed' or 'fast', not {compile_options}")
    return mode == "fast"  # Relaxed math keeps infinities and NaNs, which only our precise mode does.


def to_extent(sizes: object, role: str, least: int) -> tuple[int, ...]:
    try:
        extent = tuple(map(operator.index, to_list(sizes, role)))
    except TypeError:
        raise TypeError(f"{role} must be a tuple of three integers, not {sizes!r}") from None
    if len(extent) != 3 or min(extent) < least:
        raise ArgumentError(f"{role} is {extent}, but it must have three sizes of at least {least}")
    return extent


def to_dtype(dtype: object, role: str) -> str:
    import numpy as np  # Late, so that commands which touch no array start quickly.

    # NumPy would also take a number or a tensor, for the type that it has.
    name = _name_of(dtype) if isinstance(dtype, str | type | np.dtype) else None
    if name is None:
        raise TypeError(f"{role} must be a type such as 'float32' or np.float32, not {dtype!r}")
    if name not in MSL_TYPES:
        raise ArgumentError(f"{role} is {name}, but the types are {', '.join(MSL_TYPES)}")
    return name


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str | None:
    import numpy as np

    try:
        return dtype if isinstance(dtype, str) and dtype in MSL_TYPES else str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        return None


def to_template(template: object, taken: Sequence[str]) -> tuple[tuple[str, str, str], ...]:
    import numpy as np

    parameters = []
    for entry in () if template is None else to_list(template, "template"):
        if not isinstance(entry, list | tuple) or len(entry) != 2:
            raise TypeError(f"each entry of template must be a (name, value) pair, not {entry!r}")
        name, value = entry
        if isinstance(value, bool | np.bool_):
            parameters.append(("bool", name, "true" if value else "false"))
        elif isinstance(value, int | np.integer):
            if int(value) not in _INT32:
                raise ArgumentError(f"the template value '{name}' is {value}, which does not fit an int")
            parameters.append(("int", name, str(int(value))))
        else:
            role = f"the template value '{name}', if no bool or int,"
            parameters.append(("typename", name, MSL_TYPES[to_dtype(value, role)]))
    if parameters:
        require_names([*taken, *(name for _, name, _ in parameters)])
    return tuple(parameters)


def describe_input(value: object, name: str) -> tuple[str, Passing]:
    """Its element type, and how it is declared."""
    if not isinstance(value, Tensor):
        if isinstance(value, bool):
            return "bool", "scalar"
        if isinstance(value, int):
            return "int32" if int(value) in _INT32 else "int64", "scalar"
        if isinstance(value, float):
            return "float32", "scalar"
        import numpy as np

        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(f"the input '{name}' must be a tensor, a number or an array, not {type(value).__name__}")
    dtype = to_dtype(value.dtype, f"the type of the input '{name}'")
    return dtype, "scalar" if value.ndim == 0 else "constant" if value.size < _LEAST_DEVICE_ELEMENTS else "device"


def new_output(device: Device, shape: Any, dtype: str, init_value: Any) -> Tensor:
    if init_value is None:
        return device.empty(shape, dtype)
    value = init_value.item() if hasattr(init_value, "dtype") and not isinstance(init_value, Tensor) else init_value
    if not isinstance(value, int | float):
        raise TypeError(f"init_value must be a number, not {type(init_value).__name__}")
    if value == 0 and math.copysign(1, value) > 0:
        return device.zeros(shape, dtype)  # It needs no kernel.
    unfit = ArgumentError(f"init_value is {value}, which an output of {dtype} cannot hold")
    if "float" not in dtype:
        # One value serves outputs of every type, so 1.0 has to do for integers.
        if (isinstance(value, float) and not value.is_integer()) or (dtype == "bool" and value not in (0, 1)):
            raise unfit
        value = bool(value) if dtype == "bool" else int(value)
    output = device.empty(shape, dtype)
    try:
        output[...] = value
    except ArgumentError as error:
        raise unfit from error
    return output
