"""How host data becomes arrays that the native module can copy byte for byte."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.errors import ArgumentError, Error

_NARROWED = {"f": np.dtype(np.float32), "i": np.dtype(np.int32), "u": np.dtype(np.int32)}


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise Error("NumPy has no bfloat16 without the ml_dtypes package: pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def dtype_name(dtype: Any) -> str:
    try:
        if dtype is not None:
            return str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"dtype must be a name such as 'float32' or a NumPy type, not {dtype!r}")


def dense_array(data: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Returns `data` aligned, row-major and in the host's byte order, with an element type that tensors have.

    With no `dtype`, an array keeps its type, and Python numbers become float32, int32 or bool.
    """
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ArgumentError(f"the data is not an array: {error}") from None
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise ArgumentError(f"tensors hold booleans, integers and floats, and this data has the type {array.dtype}")
    if type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise ArgumentError("tensors have no mask; call filled() on the masked array first")

    if dtype is None and type(data) in (int, float, list, tuple, range) and array.itemsize == 8:
        dtype = _NARROWED[array.dtype.kind]
    if dtype is None:
        if array.dtype.kind == "f" and array.itemsize > 4:
            raise ArgumentError(f"there is no {array.dtype.name} on a device; convert with array.astype('float32')")
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    elif dtype != array.dtype:
        array = _convert(array, dtype)
    return array if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned else _copy(array, dtype)


def view_as(memory: memoryview, dtype: Any) -> NDArray[Any]:
    """Views mapped bytes as elements of any NumPy type, a structured one too."""
    element = bfloat16() if (dtype if isinstance(dtype, str) else dtype_name(dtype)) == "bfloat16" else np.dtype(dtype)
    if element.itemsize == 0 or element.hasobject:
        raise ArgumentError(f"mapped bytes cannot be viewed as {element}")
    if memory.nbytes % element.itemsize != 0:
        raise ArgumentError(
            f"the mapped range of {memory.nbytes} bytes is no array of {element.itemsize}-byte elements"
        )
    return np.frombuffer(memory, element)


def _copy(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return array.astype(dtype, order="C")


def _convert(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Rounds to a floating type, but refuses to overflow, or to change a value on its way to an integer type."""
    with np.errstate(all="ignore"):
        converted = _copy(array, dtype)
        changed = converted != array if dtype.kind in "biu" else np.isfinite(converted) != np.isfinite(array)
    if changed.any():
        raise ArgumentError(f"the value {array[changed].flat[0]} does not fit {dtype.name}")
    return converted
