"""Whole MSL files whose kernels are called as for PyTorch's `torch.mps.compile_shader`."""

import functools
import operator
import re
from collections.abc import Sequence
from os import PathLike
from typing import Any, SupportsIndex

from anymetal._core import Buffer, Device, KernelInfo, Module, Pipeline, Tensor
from anymetal._shader_arguments import to_argument, to_casts
from anymetal.errors import ArgumentError

_Extent = SupportsIndex | Sequence[SupportsIndex]
_INCLUDES_A_FILE = re.compile(r"#\s*include\s*(?!\s|<metal_)")


@functools.lru_cache(maxsize=64)
def _module(source: str, fast_math: bool) -> Module:
    return Module(source, fast_math=fast_math)


@functools.lru_cache(maxsize=256)
def _pipeline(module: Module, name: str, device: Device) -> Pipeline:
    return device.library(module).pipeline(name)


def _to_extent(sizes: Any, role: str) -> tuple[int, ...]:
    try:
        extent = tuple(map(operator.index, sizes if isinstance(sizes, list | tuple) else [sizes]))
    except TypeError:
        raise TypeError(f"{role} must be an integer or a tuple of up to three, not {sizes!r}") from None
    if not 1 <= len(extent) <= 3:
        raise ArgumentError(f"{role} has {len(extent)} dimensions; it can have 1 to 3")
    return extent


class ShaderKernel:
    """One kernel of a `ShaderLibrary`. It is compiled for a device when it is first used there."""

    def __init__(self, module: Module, info: KernelInfo, device: Device | None) -> None:
        self._module = module
        self._name = info.name
        self._parameters = {parameter.index: parameter for parameter in info.buffers}
        self._count = max(self._parameters, default=-1) + 1
        self._device = device

    def __repr__(self) -> str:
        return f"<ShaderKernel {self._name}>"

    def __call__(
        self,
        *arguments: Any,
        threads: _Extent | None = None,
        group_size: _Extent | None = None,
        arg_casts: str | dict[int, str] | None = None,
    ) -> None:
        """Binds each argument to the buffer index of its position, and runs the kernel without waiting.

        By default there is a thread for each element of the first tensor, in groups as large as the kernel allows.
        """
        uses: list[Tensor] = []
        try:
            bound = self._bind(arguments, to_casts(arg_casts, len(arguments)), uses)
            grid, group = self._grid(arguments, threads, group_size)
        except ArgumentError as error:
            raise ArgumentError(f"kernel '{self._name}': {error}") from None
        memory = (value for value in (*arguments, *uses) if isinstance(value, Tensor | Buffer))
        pipeline = self._pipeline(next((value.device for value in memory), None))
        if group is None:
            most = pipeline.max_threads_per_group
            group = (max(1, min(grid[0], most)) if len(grid) == 1 else most,)
        pipeline(bound, threads=grid, group_size=group, uses=uses)

    @property
    def max_threads_per_threadgroup(self) -> int:
        return self._pipeline().max_threads_per_group

    @property
    def thread_execution_width(self) -> int:
        return self._pipeline().simd_width

    @property
    def static_thread_group_memory_length(self) -> int:
        return self._pipeline().static_threadgroup_memory

    def _pipeline(self, device: Device | None = None) -> Pipeline:
        return _pipeline(self._module, self._name, device or self._device or Device())

    def _bind(self, arguments: Sequence[Any], casts: dict[int, str], uses: list[Tensor]) -> dict[int, Any]:
        # A forgotten scalar would otherwise read as zero.
        if len(arguments) != self._count:
            names = ", ".join(f"{parameter.name} ({index})" for index, parameter in sorted(self._parameters.items()))
            raise ArgumentError(
                f"it takes {self._count} argument{'s' * (self._count != 1)} and got {len(arguments)}; its buffers are "
                f"{names or 'none'}, and None leaves one unbound"
            )
        return {
            index: value if isinstance(value, Tensor) else to_argument(value, parameter, casts.get(index), uses)
            for index, value in enumerate(arguments)
            if (parameter := self._parameters.get(index))
        }

    @staticmethod
    def _grid(
        arguments: Sequence[Any], threads: _Extent | None, group_size: _Extent | None
    ) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        if threads is None:
            threads = next((value.size for value in arguments if isinstance(value, Tensor)), None)
        if threads is None:
            raise ArgumentError("no argument is a tensor, so it needs threads=")
        grid = _to_extent(threads, "threads")
        group = None if group_size is None else _to_extent(group_size, "group_size")
        if group is not None and len(group) != len(grid):
            raise ArgumentError(f"threads is {grid} and group_size is {group}, but they need as many dimensions")
        return grid, group


class ShaderLibrary:
    """What `compile_shader` returns. Its attributes are its kernels, and any thread may call them."""

    def __init__(self, module: Module, device: Device | None) -> None:
        vars(self).update({info.name: ShaderKernel(module, info, device) for info in module.kernels})

    def __getattr__(self, name: str) -> ShaderKernel:
        raise AttributeError(f"the shader has no kernel '{name}'; its kernels are {', '.join(dir(self)) or 'none'}")

    def __dir__(self) -> list[str]:
        return list(vars(self))

    def __repr__(self) -> str:
        return f"<ShaderLibrary of {', '.join(dir(self)) or 'no kernels'}>"


def compile_shader(
    source: str,
    *,
    device: Device | None = None,
    include_dirs: Sequence[str | PathLike[str]] | None = None,
    fast_math: bool = False,
) -> ShaderLibrary:
    """Reads MSL source, whose kernels are then called as `library.name(tensor, 3.14, threads=...)`, as in PyTorch.

    A call runs on the device of its tensors. `device`, by default the best one, serves a call that has none, and the
    kernels' limits. Faults inside a function are reported when a kernel that needs it is first used.
    """
    if not isinstance(source, str):
        raise TypeError(f"source must be a str, not {type(source).__name__}")
    if device is not None and not isinstance(device, Device):
        raise TypeError(f"device must be a Device, not {type(device).__name__}")
    if include_dirs is not None or _INCLUDES_A_FILE.search(source):  # Files may have changed since the last time.
        return ShaderLibrary(Module(source, include_dirs=include_dirs, fast_math=fast_math), device)
    return ShaderLibrary(_module(source, fast_math), device)
