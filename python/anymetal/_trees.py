"""Takes the tensors out of nested arguments or results, and puts others back in their places."""

import dataclasses
import enum
import struct
import types
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from anymetal._core import Buffer, Device, Pipeline, Tensor, WeightMatrix, add

# `Tensor` itself where one stood, or else a pair that starts with the type of what stood there.
Structure = Any

_PYTHONS_CONSTANTS = (types.NoneType, int, str, bytes, range, types.EllipsisType, enum.Enum, type)
_CONSTANTS = (
    *_PYTHONS_CONSTANTS,
    types.FunctionType,
    types.BuiltinFunctionType,
    Buffer,
    Device,
    Pipeline,
    WeightMatrix,
)


class _Constant:
    """A value that cannot change. Those of one type with equal keys give the same trace."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self.key = _key_of(value)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and bool(self.key == other.key)


def _key_of(value: Any) -> Any:
    if isinstance(value, float):
        return struct.pack("d", value)  # 0.0 is not -0.0, and NaN is itself.
    if isinstance(value, _CONSTANTS) or type(value) is type(add):  # Ops are functions of a type of their own.
        return value
    import numpy as np  # Late, so that commands which touch no array start quickly.

    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, np.dtype):
        return value
    advice = "from_dlpack makes a tensor of it" if hasattr(value, "__dlpack__") else "let the function capture it"
    raise TypeError(
        "a compiled function takes and returns tensors, constants such as numbers and strings, and tuples, lists, "
        f"dicts and dataclasses of those, not {type(value).__name__}; "
        + ("device.tensor makes a tensor of it" if isinstance(value, np.ndarray) else advice)
    )


def flatten(tree: Any, tensors: list[Tensor]) -> Structure:
    """Appends the tree's tensors to the list."""
    kind = type(tree)
    if kind is Tensor:
        tensors.append(tree)
        return Tensor
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        items = tree
    elif kind is dict or kind is OrderedDict:
        items = tree.items()
    elif hasattr(kind, "__dataclass_fields__"):
        slots = [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
        items = vars(tree).items() if hasattr(tree, "__dict__") else slots
    else:
        return kind, _Constant(tree)
    return kind, tuple([flatten(item, tensors) for item in items])


def unflatten(structure: Structure, tensors: Iterator[Tensor]) -> Any:
    if structure is Tensor:
        return next(tensors)
    kind, content = structure
    if type(content) is _Constant:
        return content.value
    items = [unflatten(item, tensors) for item in content]
    if not hasattr(kind, "__dataclass_fields__"):
        return getattr(kind, "_make", kind)(items)
    instance = object.__new__(kind)  # Its __post_init__ has run already.
    for name, value in items:
        object.__setattr__(instance, name, value)
    return instance
