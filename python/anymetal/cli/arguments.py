"""The kernel arguments of `anymetal run`, and the .npy files behind them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import anymetal as am
from anymetal._arrays import bfloat16
from anymetal.cli.literals import parse_sizes, parse_value

_OUT = re.compile(r"out:(?P<path>.+\.npy):(?P<dtype>\w+):(?P<shape>[^:]+)", re.IGNORECASE)
_INOUT = re.compile(r"inout:(?P<source>.+?\.npy)(:(?P<path>.+\.npy))?", re.IGNORECASE)
_FORMS = "x.npy, out:y.npy:float32:4x8, inout:x.npy:y.npy, a number, 1,2,3, JSON or none"


@dataclass(frozen=True)
class Argument:
    parameter: am.ParameterInfo
    value: Any
    source: Path | None = None
    loaded: NDArray[Any] | None = None  # What `source` held.
    target: Path | None = None


def parse_arguments(texts: list[str], kernel: am.KernelInfo, device: am.Device) -> list[Argument]:
    parameters = kernel.buffers
    if len(texts) != len(parameters):
        expected = ", ".join(parameter.declaration for parameter in parameters)
        count = f"{len(parameters)} argument{'' if len(parameters) == 1 else 's'}"
        raise am.ArgumentError(f"kernel '{kernel.name}' takes {count} ({expected}) and got {len(texts)}")
    arguments = [_parse(text, parameter, device) for text, parameter in zip(texts, parameters, strict=True)]

    targets = [argument.target.resolve() for argument in arguments if argument.target]
    for target in targets:
        if targets.count(target) > 1:
            raise am.ArgumentError(f"two arguments would both be saved to '{target}'")
        if target.is_dir() or not target.parent.is_dir():
            reason = "it is a folder" if target.is_dir() else "its folder does not exist"
            raise am.ArgumentError(f"cannot write '{target}': {reason}")
    return arguments


def unsaved_changes(arguments: list[Argument]) -> list[Argument]:
    """The plain inputs that the kernel has changed."""
    return [
        argument
        for argument in arguments
        if argument.parameter.writable
        and argument.target is None
        and argument.loaded is not None
        and argument.value.numpy().tobytes() != argument.loaded.tobytes()
    ]


def save(arrays: dict[Path, NDArray[Any]]) -> None:
    """Replaces the files only once all of their new contents are on disk."""
    staged = {}
    try:
        for path, array in arrays.items():
            target = path.resolve()
            partial = target.with_name(f".{target.name}.{os.getpid()}")
            try:
                with partial.open("wb") as file:
                    staged[partial] = target
                    np.save(file, array)
            except OSError as error:
                raise am.Error(f"cannot write '{path}': {error.strerror or error}") from None
        for partial, target in staged.items():
            partial.replace(target)
    finally:
        for partial in staged:
            partial.unlink(missing_ok=True)


def _parse(text: str, parameter: am.ParameterInfo, device: am.Device) -> Argument:
    if text.startswith(("out:", "inout:")):
        if not parameter.writable:
            raise am.ArgumentError(f"'{text}' is an output, but the kernel only reads '{parameter.declaration}'")
        if match := _OUT.fullmatch(text):
            shape = parse_sizes(match["shape"], f"the shape in '{text}'")
            return Argument(parameter, device.zeros(shape, match["dtype"]), target=Path(match["path"]))
        if match := _INOUT.fullmatch(text):
            return _from_file(Path(match["source"]), parameter, device, target=Path(match["path"] or match["source"]))
    elif text.lower().endswith(".npy"):
        return _from_file(Path(text), parameter, device)
    elif text.lower() == "none":
        return Argument(parameter, None)
    elif (value := parse_value(text)) is not None:
        if parameter.writable:
            raise am.ArgumentError(f"the kernel may write '{parameter.declaration}', so it takes a file, not {text}")
        return Argument(parameter, value)
    raise am.ArgumentError(f"'{text}' for '{parameter.name}' is not an argument; the forms are {_FORMS}")


def _from_file(path: Path, parameter: am.ParameterInfo, device: am.Device, target: Path | None = None) -> Argument:
    array = _load(path)
    if array.dtype.names and not parameter.writable:
        return Argument(parameter, array)
    if array.dtype == np.dtype("V2") and parameter.type.scalar == "bfloat16":
        array = array.view(bfloat16())  # The format has no name for bfloat16, so NumPy saves it as two raw bytes.
    try:
        tensor = device.tensor(array)
    except am.ArgumentError as error:
        raise am.ArgumentError(f"{path}: {error}") from None
    return Argument(parameter, tensor, source=path, loaded=array.astype(tensor.dtype, copy=False), target=target)


def _load(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise am.ArgumentError(f"cannot read '{path}': {error.strerror or error}") from None
    except Exception as error:  # A damaged header fails in Python's tokenizer or parser, in many ways.
        raise am.FormatError(f"{path} is not a usable .npy file: {error}") from None
