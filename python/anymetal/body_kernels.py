"""Kernels that are given as a body alone, as for MLX's `mx.fast.metal_kernel`."""

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from anymetal import _body_arguments as arguments
from anymetal._body_source import Definition, Signature, helpers, kernel_text, mentions_of, quote_lines
from anymetal._core import Binding, Device, Pipeline, Stream, Tensor, ascontiguousarray, is_tracing, read_only
from anymetal.errors import ArgumentError, CompileError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    Inputs = Sequence[Tensor | float | np.generic | NDArray[Any]]
    Template = Sequence[tuple[str, int | np.integer[Any] | np.bool_ | DTypeLike]]


# Shared by all kernels, since code for MLX often makes its kernel again for each call.
@functools.lru_cache(maxsize=256)
def _pipeline(definition: Definition, signature: Signature, device: Device) -> Pipeline:
    text = helpers() + kernel_text(definition, signature)
    try:
        library = device.library(text, name=definition.name, fast_math=definition.fast_math)
        return library.pipeline(definition.kernel_name)
    except CompileError as error:
        raise CompileError(quote_lines(definition, str(error))) from None


class MetalKernel:
    """What `metal_kernel` returns. It serves any device, and any thread may call it."""

    def __init__(self, definition: Definition, ensure_row_contiguous: bool) -> None:
        self._definition = definition
        self._mentions = mentions_of(definition)
        self._ensure_row_contiguous = ensure_row_contiguous

    def __repr__(self) -> str:
        return f"<MetalKernel {self._definition.name}>"

    def __call__(
        self,
        *,
        inputs: "Inputs",
        output_shapes: Sequence[Sequence[SupportsIndex]],
        output_dtypes: "Sequence[DTypeLike]",
        grid: Sequence[SupportsIndex],
        threadgroup: Sequence[SupportsIndex],
        template: "Template | None" = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: Stream | Device | None = None,
    ) -> list[Tensor]:
        """Runs `grid` threads without waiting, and returns new outputs, uninitialised unless there is an `init_value`.

        The device is that of the tensors among `inputs`; with none it is that of `stream`, or else the best one.
        """
        definition = self._definition
        signature = self._signature(inputs, output_dtypes, template)
        shapes = arguments.to_list(output_shapes, "output_shapes", definition.output_names)
        threads = arguments.to_extent(grid, "grid", 0)
        group = arguments.to_extent(threadgroup, "threadgroup", 1)
        group = tuple(min(size, max(count, 1)) for size, count in zip(group, threads, strict=True))
        device = self._device(inputs, stream)
        if verbose:
            print(kernel_text(definition, signature))
        pipeline = _pipeline(definition, signature, device)

        uses: list[Binding] = []
        operands = [item for index, value in enumerate(inputs) for item in self._operands(index, value, device, uses)]
        outputs = [
            arguments.new_output(device, shape, dtype, init_value)
            for shape, dtype in zip(shapes, signature.output_dtypes, strict=True)
        ]
        # A program has no streams: it runs on that of its caller.
        if isinstance(stream, Stream) and not is_tracing():
            stream.dispatch(pipeline, *operands, *outputs, threads=threads, group_size=group, uses=uses)
        else:
            pipeline(*operands, *outputs, threads=threads, group_size=group, uses=uses)
        return outputs

    def source_for(
        self, *, inputs: "Inputs", output_dtypes: "Sequence[DTypeLike]", template: "Template | None" = None
    ) -> str:
        """The whole MSL file that such a call compiles, for `check_strict` or a bundle."""
        return helpers() + kernel_text(self._definition, self._signature(inputs, output_dtypes, template))

    def _signature(self, inputs: object, output_dtypes: object, template: object) -> Signature:
        input_names, output_names = self._definition.input_names, self._definition.output_names
        values = arguments.to_list(inputs, "inputs", input_names)
        dtypes = arguments.to_list(output_dtypes, "output_dtypes", output_names)
        return Signature(
            tuple(map(arguments.describe_input, values, input_names)),
            tuple(arguments.to_dtype(dtype, "each of output_dtypes") for dtype in dtypes),
            arguments.to_template(template, input_names + output_names),
        )

    def _device(self, inputs: "Inputs", stream: object) -> Device:
        if stream is not None and not isinstance(stream, Stream | Device):
            raise TypeError(f"stream must be a Stream or a Device, not {type(stream).__name__}")
        device, owner = stream.device if isinstance(stream, Stream) else stream, "stream"
        for name, value in zip(self._definition.input_names, inputs, strict=True):
            if not isinstance(value, Tensor):
                continue
            if device is None:
                device, owner = value.device, f"'{name}'"
            elif value.device != device:
                raise ArgumentError(f"kernel '{self._definition.name}': '{name}' and {owner} are on unequal devices")
        return device or Device()

    def _operands(self, index: int, value: Any, device: Device, uses: list[Binding]) -> list[Any]:
        """An input, followed by the parts of its layout that the body names."""
        if isinstance(value, int | float):
            return [float(value) if isinstance(value, float) else value]  # np.float64 is a float too.
        if value.ndim == 0:
            return [value]
        tensor = value if isinstance(value, Tensor) else device.tensor(value)
        bound = tensor
        if not tensor.is_contiguous:
            if not self._ensure_row_contiguous:
                self._require_strides_read(index, tensor)
            # Bodies keep offsets in a uint, where a negative one would point far outside the tensor.
            if self._ensure_row_contiguous or min(tensor.strides) < 0:
                bound = tensor = ascontiguousarray(tensor)
            else:
                # Only dense tensors can be bound, and a traced one has no buffer to stand in for it.
                bound = tensor[(0,) * tensor.ndim]
                uses.append(read_only(tensor))
        return [bound, *(getattr(tensor, part) for part in self._mentions.layouts[index])]

    def _require_strides_read(self, index: int, tensor: Tensor) -> None:
        if not self._mentions.reads_strides[index]:
            name = self._definition.input_names[index]
            raise ArgumentError(
                f"kernel '{self._definition.name}': '{name}' has shape {tensor.shape} with strides {tensor.strides}, "
                f"but the body never reads {name}_strides; index with them, or leave ensure_row_contiguous on"
            )


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: dict[str, str] | None = None,
) -> MetalKernel:
    """Makes a kernel of the body `source`, with the arguments of MLX's `mx.fast.metal_kernel`.

    Each call generates a signature from its inputs, output types and template values, and compiles it if it is new.
    `header` goes before the kernel. With `ensure_row_contiguous`, strided inputs are copied first.
    """
    for role, text in (("name", name), ("source", source), ("header", header)):
        arguments.require_type(text, str, role)
    for role, flag in (("ensure_row_contiguous", ensure_row_contiguous), ("atomic_outputs", atomic_outputs)):
        arguments.require_type(flag, bool, role)
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise ArgumentError(f"the kernel's name {name!r} must be of letters, digits and underscores")
    inputs = tuple(arguments.to_list(input_names, "input_names"))
    outputs = tuple(arguments.to_list(output_names, "output_names"))
    arguments.require_names(inputs + outputs)
    if not outputs:
        raise ArgumentError(f"kernel '{name}' needs at least one output")
    fast_math = arguments.is_fast_math(compile_options)
    definition = Definition(name, inputs, outputs, source, header, atomic_outputs, fast_math)
    return MetalKernel(definition, ensure_row_contiguous)
