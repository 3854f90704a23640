"""ggml's element-wise kernels, and those that convert and move rows."""

import math

import numpy as np
import pytest
from ggml_host import PLAIN, Host, block_size, constants, define, encode, extents
from kernel_checks import assert_close, ceil_div, normal


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def exact_gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


UNARY_FIELDS = {"slope": 0.125, "scale": 1.5, "bias": -0.25, "val": 0, "min": -1, "max": 0.5}
UNARY = {
    "GELU": gelu,
    "GELU_ERF": exact_gelu,
    "SILU": lambda x: x * sigmoid(x),
    "SOFTPLUS": lambda x: np.logaddexp(x, 0),
    "LEAKY_RELU": lambda x: np.where(x > 0, x, x / 8),
    "ROUND": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "SGN": np.sign,
    "CLAMP": lambda x: x.clip(-1, 0.5),
}


@pytest.mark.parametrize(
    ("op", "kind", "shape"),
    [
        ("GELU", "f32", (2, 3, 101)),
        ("GELU_ERF", "f32", (2, 3, 5, 1100)),
        ("SOFTPLUS", "f32", (2, 3, 260)),
        ("SILU", "f16", (2, 3, 19, 301)),
        ("LEAKY_RELU", "f16", (2, 3, 260)),
        ("ROUND", "bf16", (2, 3, 101)),
        ("CLAMP", "bf16", (2, 3, 260)),
        ("SGN", "f16", (2, 3, 260)),
    ],
)
def test_unary(device, op, kind, shape):
    host = Host(device)
    x, y = host.tensor(3 * normal(*shape), kind), host.output(shape, kind)
    lanes, flat = 1 if shape[-1] % 4 else 4, x.data.size < 32768
    name = f"unary_{kind}_{kind}" + "_4" * (lanes == 4)
    kernel = host.kernel("unary", name, constants("UNARY", [define(f"OP_UNARY_NUM_{op}"), flat]))
    width = shape[-1] // lanes
    count = x.data.size // lanes if flat else width
    threads = min(256, count)
    groups = ceil_div(count, threads) if flat else (ceil_div(count, threads) * x.ne[1], *x.ne[2:])
    kernel(extents(y, x) | UNARY_FIELDS | {"ne00": width, "ne0": width}, [x, y], groups, threads)
    # These functions add to 1 on the way, so a result near zero keeps the error of a larger number.
    assert_close(y.read(), UNARY[op](x.values), 8, of=np.maximum(1, np.abs(x.values)))


GATES = {
    "reglu": lambda a, b: np.maximum(a, 0) * b,
    "geglu": lambda a, b: gelu(a) * b,
    "geglu_erf": lambda a, b: exact_gelu(a) * b,
    "geglu_quick": lambda a, b: a * sigmoid(1.702 * a) * b,
    "swiglu": lambda a, b: a * sigmoid(a) * b,
    "swiglu_oai": lambda a, b: np.minimum(a, 2) * sigmoid(1.5 * np.minimum(a, 2)) * (b.clip(-2, 2) + 1),
}


@pytest.mark.parametrize(("op", "kind"), [(op, "f16" if op in {"reglu", "geglu_quick"} else "f32") for op in GATES])
def test_gated_unit_on_the_halves_of_one_tensor(device, op, kind):
    host, rows, width = Host(device), 5, 301
    x, y = host.tensor(2 * normal(rows, 2 * width), kind), host.output((rows, width), kind)
    fields = extents(y, x, x) | {"i00": 0, "i10": width, "alpha": 1.5, "limit": 2}
    host.kernel("unary", f"{op}_{kind}")(fields, [x, x, y], (ceil_div(width, 256), rows), 256)
    a, b = np.split(x.values, 2, axis=-1)
    assert_close(y.read(), GATES[op](a, b), 8, of=a * (1 + np.abs(b)))


BINARY = [np.add, np.subtract, np.multiply, np.divide]


@pytest.mark.parametrize(
    ("op", "kind", "shape", "other", "fused"),
    [
        (np.add, "f32", (2, 3, 4, 300), (1, 3, 2, 300), 3),
        (np.divide, "f32", (2, 3, 4, 303), (1, 1, 1, 101), 1),
        (np.multiply, "f16", (2, 3, 4, 77), (2, 1, 4, 77), 1),
        (np.subtract, "f16", (2, 3, 4, 1200), (1, 1, 1, 1200), 1),
    ],
)
def test_binary_with_broadcasting(device, op, kind, shape, other, fused):
    host = Host(device)
    x, y = host.random(shape, kind), host.output(shape, kind)
    operands = host.random((fused * other[0], *other[1:]), kind, seed=1)
    lanes, one_row = 1 if shape[-1] % 4 or other[-1] % 4 else 4, other[:3] == (1, 1, 1)
    name = f"bin_fuse_{kind}_{kind}_{kind}" + "_4" * (lanes == 4)
    kernel = host.kernel("binbcast", name, constants("BIN", [BINARY.index(op), fused, one_row, shape[3] != other[3]]))
    width = shape[-1] // lanes
    fields = extents(y, x, operands) | {"ne00": width, "ne0": width, "ne10": other[-1] // lanes, "ne13": other[0]}
    fields |= {"offs": 0, "o1": range(0, operands.size, operands.size // fused)}
    if one_row:
        kernel(fields, [x, operands, y], (ceil_div(width, 256), math.prod(shape[:3])), min(256, width))
    else:
        kernel(fields, [x, operands, y], tuple(x.ne[1:]), min(256, kernel.threads_for(width) // 2))
    expected = x.data
    for operand in np.split(operands.data, fused):
        expected = op(expected, np.tile(operand, np.floor_divide(shape, other)))
    np.testing.assert_array_equal(y.read(), expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [("f32", kind) for kind in ["f16", "bf16", "i32", "q4_0", "q5_1", "q8_0"]] + [("q4_1", "f32"), ("q8_0", "f16")],
)
def test_copy_converts_bit_for_bit(device, source, target):
    host = Host(device)
    plain = source in PLAIN and target in PLAIN
    shape = (2, 3, 7, 45 if plain else 160)
    x, y = host.tensor(10 * normal(*shape), source), host.output(shape, target)
    steps = shape[-1] // (block_size(target)[0] if source in PLAIN else 16)
    rows = 256 // steps if plain else 1
    groups = (ceil_div(x.ne[1], rows), *x.ne[2:])
    host.kernel("quantize", f"cpy_{source}_{target}")(extents(y, x) | {"nk0": steps}, [x, y], groups, (steps, rows))
    np.testing.assert_array_equal(y.read(), encode(x.values, target))


@pytest.mark.parametrize("kind", ["bf16", "q4_0", "q5_0", "q3_K", "q6_K", "iq2_xs", "iq4_xs"])
def test_get_rows(device, kind):
    host, width = Host(device), 768
    table, ids, y = host.random((9, width), kind), host.tensor([8, 0, 3, 3, 5], "i32"), host.output((5, width))
    steps = width if kind in PLAIN else width // 16
    kernel = host.kernel("quantize", f"get_rows_{kind}")
    threads = min(steps, kernel.max_threads)
    kernel(extents(y, table, ids) | {"ne00t": steps}, [table, ids, y], ceil_div(steps, threads) * 5, threads)
    np.testing.assert_array_equal(y.read(), table.values[ids.data])


@pytest.mark.parametrize(("index", "kind", "width"), [("i64", "f16", 45), ("i32", "q8_0", 160)])
def test_set_rows_leaves_the_others(device, index, kind, width):
    host = Host(device)
    x, ids, cache = host.random((5, width)), host.tensor([8, 0, 3, 4, 6], index), host.output((9, width), kind)
    kernel = host.kernel("quantize", f"set_rows_f32_{index}_{kind}")
    steps = width // block_size(kind)[0]
    rows = ceil_div(kernel.threads_for(steps), steps)
    kernel(extents(cache, x, ids) | {"nk0": steps}, [x, ids, cache], ceil_div(5, rows), (steps, rows))
    expected = cache.data.copy()
    expected[ids.data] = encode(x.values, kind)
    np.testing.assert_array_equal(cache.read().view(np.uint8), expected.view(np.uint8))
