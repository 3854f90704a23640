"""Has IREE compile two small models, and some single functions, for Metal. They are given to it as StableHLO."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from iree.compiler.tools import compile_str

OPTIONS = ["--iree-hal-target-device=metal", "--iree-metal-compile-to-metallib=false"]
TYPES = {"float32": "f32", "float16": "f16", "int32": "i32"}


class Value(NamedTuple):
    name: str
    shape: tuple
    dtype: str

    @property
    def type(self):
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{TYPES[self.dtype]}>"


class Function:
    """Collects the text of one function."""

    def __init__(self, dtype):
        self.dtype, self.parameters, self.lines = dtype, [], []

    def tensor(self, *shape, dtype=None):
        self.parameters.append(Value(f"%p{len(self.parameters)}", shape, dtype or self.dtype))
        return self.parameters[-1]

    def text(self, result):
        parameters = ", ".join(f"{value.name}: {value.type}" for value in self.parameters)
        body = "\n".join([*self.lines, f"return {result.name} : {result.type}"])
        return f"func.func @main({parameters}) -> {result.type} {{\n{body}\n}}"

    def emit(self, op, operands, shape, attributes="", combine=None):
        result = Value(f"%v{len(self.lines)}", tuple(shape), self.dtype)
        names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
        scalar = Value("", (), self.dtype).type
        region = f"({{^b(%a: {scalar}, %b: {scalar}): %c = stablehlo.{combine} %a, %b : {scalar}\n"
        region = f"{region} stablehlo.return %c : {scalar}}})" if combine else ""
        self.lines.append(
            f'{result.name} = "stablehlo.{op}"({names}) {region} {{{attributes}}} : ({types}) -> {result.type}'
        )
        return result

    def constant(self, number):
        return self.emit("constant", [], (), f"value = dense<{number:e}> : {Value('', (), self.dtype).type}")

    def map(self, op, *operands):
        """An element-wise op, which broadcasts as NumPy does."""
        values = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        shape = np.broadcast_shapes(*(x.shape for x in values))

        def broadcast(x):
            axes = _array(range(len(shape) - len(x.shape), len(shape)))
            return (
                x if x.shape == shape else self.emit("broadcast_in_dim", [x], shape, f"broadcast_dimensions = {axes}")
            )

        return self.emit(op, [broadcast(x) for x in values], shape)

    def reshape(self, x, *shape):
        return self.emit("reshape", [x], shape)

    def transpose(self, x, *axes):
        return self.emit("transpose", [x], [x.shape[axis] for axis in axes], f"permutation = {_array(axes)}")

    def reduce(self, combine, start, x):
        """Along the last axis, which stays."""
        axes = f"dimensions = {_array([len(x.shape) - 1])}"
        return self.reshape(
            self.emit("reduce", [x, self.constant(start)], x.shape[:-1], axes, combine), *x.shape[:-1], 1
        )

    def mean(self, x):
        return self.map("divide", self.reduce("add", 0, x), x.shape[-1])

    def matmul(self, a, b):
        rank = len(a.shape)
        batch = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], " if rank == 3 else ""
        axes = f"{batch}lhs_contracting_dimensions = [{rank - 1}], rhs_contracting_dimensions = [{rank - 2}]"
        shape = (*a.shape[:-1], b.shape[-1])
        return self.emit("dot_general", [a, b], shape, f"dot_dimension_numbers = #stablehlo.dot<{axes}>")

    def linear(self, x, outputs):
        return self.map("add", self.matmul(x, self.tensor(x.shape[-1], outputs)), self.tensor(outputs))

    def softmax(self, x):
        x = self.map("exponential", self.map("subtract", x, self.reduce("maximum", -6e4, x)))
        return self.map("divide", x, self.reduce("add", 0, x))

    def rms_norm(self, x):
        scale = self.map("rsqrt", self.map("add", self.mean(self.map("multiply", x, x)), 1e-5))
        return self.map("multiply", self.map("multiply", x, scale), self.tensor(x.shape[-1]))

    def silu(self, x):
        return self.map("multiply", x, self.map("logistic", x))

    def convolve(self, x, outputs, size, stride=1, groups=1):
        batch, height, width, channels = x.shape
        attributes = (
            "dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>, batch_group_count = 1,"
            f"feature_group_count = {groups}, window_strides = {_array([stride] * 2)},"
            f"padding = dense<{size // 2}> : tensor<2x2xi64>"
        )
        operands = [x, self.tensor(size, size, channels // groups, outputs)]
        return self.emit("convolution", operands, (batch, height // stride, width // stride, outputs), attributes)


def _array(numbers):
    text = ", ".join(map(str, numbers))
    return f"array<i64: {text}>" if text else "array<i64>"


def transformer(f):
    tokens, width, heads, vocabulary = 32, 64, 4, 256
    table, ids = f.tensor(vocabulary, width), f.tensor(tokens, dtype="int32")
    x = f.emit("torch_index_select", [table, ids], (tokens, width), "dim = 0, batch_dims = 0")
    x = f.map("add", x, f.tensor(tokens, width))

    def norm(x):
        return f.map("add", f.rms_norm(f.map("subtract", x, f.mean(x))), f.tensor(width))

    def split_heads(x, axes):
        return f.transpose(f.reshape(f.linear(x, width), tokens, heads, width // heads), *axes)

    normed = norm(x)
    q, k, v = (split_heads(normed, axes) for axes in [(1, 0, 2), (1, 2, 0), (1, 0, 2)])
    scores = f.map("add", f.map("multiply", f.matmul(q, k), 0.25), f.tensor(tokens, tokens))
    attended = f.reshape(f.transpose(f.matmul(f.softmax(scores), v), 1, 0, 2), tokens, width)
    x = f.map("add", x, f.linear(attended, width))
    x = f.map("add", x, f.linear(f.silu(f.linear(norm(x), 4 * width)), width))
    return f.linear(norm(x), vocabulary)


def convolutional(f):
    def block(x, outputs, size, **options):
        x = f.map("multiply", f.convolve(x, outputs, size, **options), f.tensor(outputs))
        return f.map("maximum", f.map("add", x, f.tensor(outputs)), 0)

    x, window = block(f.tensor(2, 32, 32, 3), 16, 3), _array([1, 2, 2, 1])
    pooling = f"window_dimensions = {window}, window_strides = {window}"
    x = f.emit("reduce_window", [x, f.constant(0)], (2, 16, 16, 16), pooling, "maximum")
    x = f.map("add", x, block(block(x, 16, 3, groups=16), 16, 1))
    x = f.mean(f.transpose(f.reshape(block(x, 32, 3, stride=2), 2, 64, 32), 0, 2, 1))
    return f.softmax(f.linear(f.reshape(x, 2, 32), 10))


RUNNABLE = {
    "swiglu": ("float32", lambda f: f.map("multiply", f.silu(f.tensor(37, 50)), f.tensor(37, 50))),
    "rms_norm": ("float32", lambda f: f.rms_norm(f.tensor(12, 256))),
    "matrix_vector": ("float32", lambda f: f.matmul(f.tensor(1, 256), f.tensor(256, 96))),
    "dense": ("float32", lambda f: f.map("maximum", f.linear(f.tensor(48, 64), 128), 0)),
    "half_dense": ("float16", lambda f: f.map("maximum", f.linear(f.tensor(48, 64), 128), 0)),
}


def compile_kernels(text):
    """The MSL of each kernel by its name, the SPIR-V that it was made from, and the host's code."""
    with tempfile.TemporaryDirectory() as folder:
        options = [*OPTIONS, "--compile-to=hal", f"--iree-hal-dump-executable-files-to={folder}"]
        host_code = compile_str(text, input_type="stablehlo", output_format="mlir-text", extra_args=options).decode()
        sources = [path.read_text() for path in sorted(Path(folder).glob("*.metal"))]
        spirv = "".join(path.read_text() for path in Path(folder).glob("*_fb.mlir"))
    return {re.search(r"kernel void (\w+)", source)[1]: source for source in sources}, spirv, host_code


def model_kernels():
    for model in (transformer, convolutional):
        for dtype in ("float32", "float16"):
            function = Function(dtype)
            for name, source in compile_kernels(function.text(model(function)))[0].items():
                yield f"{model.__name__}_{dtype}_{name}", source


def runnable_kernels():
    for name, (dtype, body) in RUNNABLE.items():
        function = Function(dtype)
        result = body(function)
        sources, spirv, host_code = compile_kernels(function.text(result))
        [(kernel, source)] = sources.items()
        # A constant is named after its value, and the host's table of buffers has the parameters and then the result.
        [(groups, bindings)] = re.findall(r"(?s)workgroups\(\[([^]]*)\]\) bindings\(\[(.*?)\]\) flags", host_code)
        launch = {
            "kernel": kernel,
            "groups": [int(count) for count in re.findall(r"%c(\d+)", groups)],
            "group_size": [int(size) for size in re.search(r'"LocalSize", (\d+), (\d+), (\d+)', spirv).groups()],
            "tensors": [(value.shape, value.dtype) for value in (*function.parameters, result)],
            "bindings": [int(slot) for slot in re.findall(r"\(%c(\d+) : index\)", bindings)],
        }
        yield name, source, launch
