"""Expressions from which tinygrad generates varied kernels, each with its meaning in NumPy."""

import math

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_MAKERS = {
    "f": lambda rng, shape: rng.standard_normal(shape, np.float32),
    "h": lambda rng, shape: rng.standard_normal(shape).astype(np.float16),
    "positive": lambda rng, shape: rng.uniform(0.1, 4, shape).astype(np.float32),
    "unit": lambda rng, shape: rng.uniform(-0.95, 0.95, shape).astype(np.float32),
    "i": lambda rng, shape: rng.integers(-1000, 1000, shape, np.int32),
    "index": lambda rng, shape: rng.integers(0, 10, shape, np.int32),
    "divisor": lambda rng, shape: (rng.integers(1, 30, shape) * rng.choice([-1, 1], shape)).astype(np.int32),
    "bool": lambda rng, shape: rng.random(shape) < 0.5,
}


def inputs_of(specification):
    """Random arrays for a text such as "f:4x5 uint8:7". An integer type's name gives values from its whole range."""
    rng, arrays = np.random.default_rng(0), []
    for item in specification.split():
        kind, _, sizes = item.partition(":")
        shape = tuple(map(int, sizes.split("x")))
        if kind in _MAKERS:
            arrays.append(_MAKERS[kind](rng, shape))
        else:
            arrays.append(rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True))
    return arrays


def _softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def _standardise(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _windows(x, size, stride=1, padding=0):
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    return sliding_window_view(x, (size, size), (2, 3))[:, :, ::stride, ::stride]


def _convolve(x, w, stride=1, padding=0):
    return np.einsum("nchwij,ocij->nohw", _windows(x, w.shape[-1], stride, padding), w)


def _attend(q, k, v, mask=0.0):
    return _softmax(q @ k.mT / math.sqrt(q.shape[-1]) + mask) @ v


def _same(specification, function):
    return specification, function, function


_erf = np.vectorize(math.erf)

# Each name has its inputs, the expression in tinygrad, and the same in NumPy.
EXPRESSIONS = {
    # Element-wise, in floating point
    "arithmetic": _same("f:33x7 f:33x7 positive:33x7", lambda a, b, c: (a + b) * (a - b) / c),
    "broadcast": _same("f:5x1x8 f:6x1", lambda a, b: a * b - 2),
    "power": _same("positive:100 f:100", lambda a, b: a**b),
    "polynomial": _same("f:1021", lambda x: 3 * x**3 - x**2 + 0.5),
    "clip": _same("f:64x64", lambda x: -x.clip(-0.5, 0.25)),
    "exp": ("f:257", lambda x: x.exp(), np.exp),
    "exp2": ("f:16x16", lambda x: x.exp2(), np.exp2),
    "log": ("positive:257", lambda x: x.log(), np.log),
    "sqrt": ("positive:12x12", lambda x: x.sqrt(), np.sqrt),
    "rsqrt": ("positive:99", lambda x: x.rsqrt(), lambda x: x**-0.5),
    "sin_of_large": ("f:512", lambda x: (x * 1024).sin(), lambda x: np.sin(x * 1024)),
    "cos": ("f:130", lambda x: x.cos(), np.cos),
    "tan": ("unit:130", lambda x: x.tan(), np.tan),
    "asin": ("unit:77", lambda x: x.asin(), np.arcsin),
    "atan": ("f:77", lambda x: x.atan(), np.arctan),
    "tanh": ("f:8x40", lambda x: x.tanh(), np.tanh),
    "atanh": ("unit:8x40", lambda x: x.atanh(), np.arctanh),
    "erf": ("f:300", lambda x: x.erf(), _erf),
    "silu": ("f:4x96", lambda x: x.silu(), lambda x: x / (1 + np.exp(-x))),
    "softplus": ("f:4x96", lambda x: x.softplus(), lambda x: np.logaddexp(x, 0)),
    "elu": ("f:50", lambda x: x.elu(), lambda x: np.where(x > 0, x, np.expm1(x))),
    "floor_and_ceil": ("f:200", lambda x: (x * 8).floor() + x.ceil(), lambda x: np.floor(x * 8) + np.ceil(x)),
    "round_to_even": _same("i:200", lambda x: (x / 2).round()),
    "sign": ("f:60", lambda x: x.relu().sign() - (-x).sign(), lambda x: (x > 0) + np.sign(x)),
    "where": ("f:9x9 f:9x9", lambda a, b: (a < b).where(a, b * 2), lambda a, b: np.where(a < b, a, b * 2)),
    "nan": ("f:64", lambda x: x.sqrt().isnan(), lambda x: x < 0),
    "infinity": ("f:64", lambda x: (1 / x.relu()).isinf(), lambda x: x <= 0),
    # Integers and bits
    "int_arithmetic": _same("i:31x5 i:31x5", lambda a, b: a * b - a + 7),
    "floor_division": _same("i:256 divisor:256", lambda a, b: a // b),
    "remainder": _same("i:256 divisor:256", lambda a, b: a % b),
    "division_by_constant": _same("i:256", lambda a: a // 7 + a % 16),
    "bitwise": _same("int32:128 int32:128", lambda a, b: (a & b) ^ (~a | 0x5555)),
    "shifts": _same("uint32:128", lambda a: (a << 5) | (a >> 27)),
    "uint8_wraps": _same("uint8:100 uint8:100", lambda a, b: a * b + a),
    "int8_maximum": ("int8:100 int8:100", lambda a, b: a.maximum(b), np.maximum),
    "int16_compares": _same("int16:100 int16:100", lambda a, b: a >= b),
    "uint16_divides": _same("uint16:100", lambda a: a // 10),
    "int64": _same("int64:100", lambda a: a // 1000003 + (a & 255)),
    "uint64_wraps": _same("uint64:100 uint64:100", lambda a, b: a * b + (a >> 40)),
    "logic": _same("bool:75 bool:75 bool:75", lambda a, b, c: (a & ~b) | (b ^ c)),
    # Conversions and short floats
    "float_to_int": ("f:90", lambda x: (x * 64).cast("int32"), lambda x: np.trunc(x * 64)),
    "int_to_float": ("uint32:90", lambda x: x.float(), lambda x: x.astype(np.float32)),
    "narrowing": ("int32:90", lambda x: x.cast("int8"), lambda x: x.astype(np.int8)),
    "float_bits": ("f:90", lambda x: x.bitcast("uint32") >> 23, lambda x: np.float32(x).view(np.uint32) >> 23),
    "half_bits": ("f:96", lambda x: x.half().bitcast("uint16"), lambda x: np.float16(x).view(np.uint16)),
    "bfloat_bits": (
        "f:96",
        lambda x: x.cast("bfloat16").bitcast("uint16"),
        lambda x: np.float32(x).astype(ml_dtypes.bfloat16).view(np.uint16),
    ),
    "bfloat_arithmetic": (
        "index:64 index:64",
        lambda a, b: (a.cast("bfloat16") * b.cast("bfloat16") + 1).contiguous().float(),
        lambda a, b: a * b + 1,
    ),
    "half_arithmetic": _same("h:16x20 h:20", lambda a, b: a * b + 0.5),
    "half_functions": ("h:128", lambda x: x.abs().sqrt() + x.sin(), lambda x: np.sqrt(abs(x)) + np.sin(x)),
    "half_select": ("h:128 h:128", lambda a, b: a.relu().minimum(b), lambda a, b: np.minimum(np.maximum(a, 0), b)),
    # Reductions
    "sum": _same("f:4096", lambda x: x.sum()),
    "sum_in_two_kernels": _same("i:512x512", lambda x: x.sum()),
    "sum_of_rows": _same("f:16x256", lambda x: x.sum(1)),
    "sum_of_columns": _same("f:67x48", lambda x: x.sum(0)),
    "sum_of_two_axes": _same("f:6x7x8x9", lambda x: x.sum((1, 3))),
    "half_sum": _same("h:8x512", lambda x: x.sum(1)),
    "max": _same("f:1000", lambda x: x.max()),
    "min_of_integers": _same("int32:12x64", lambda x: x.min(1)),
    "product": _same("positive:20x6", lambda x: x.prod(1)),
    "mean": _same("f:3x32x32", lambda x: x.mean((1, 2))),
    "deviation": ("f:10x128", lambda x: x.std(1), lambda x: x.std(1, ddof=1)),
    "argmax": _same("f:9x160", lambda x: x.argmax(1)),
    "argmin_of_ties": _same("index:64x5", lambda x: x.argmin(0)),
    "any": _same("f:40x32", lambda x: (x > 2).any(1)),
    "all": _same("bool:64x3", lambda x: x.all(1)),
    "cumsum": _same("f:4x100", lambda x: x.cumsum(1)),
    "long_cumsum": _same("i:2000", lambda x: x.cumsum(0)),
    "logsumexp": ("f:7x64", lambda x: x.logsumexp(1), lambda x: np.log(np.exp(x).sum(1))),
    "softmax": ("f:12x80", lambda x: x.softmax(), _softmax),
    "log_softmax": ("f:33x8", lambda x: x.log_softmax(0), lambda x: np.log(_softmax(x, 0))),
    "layer_norm": ("f:2x6x64", lambda x: x.layernorm(), _standardise),
    # Movement and indexing
    "transpose": _same("f:37x64", lambda x: x.T),
    "permute": ("i:3x4x5x8", lambda x: x.permute(2, 0, 3, 1), lambda x: x.transpose(2, 0, 3, 1)),
    "strided_slice": _same("f:20x30", lambda x: x[17:2:-3, 1::2]),
    "offset_view": _same("f:101", lambda x: x[3:67].reshape(8, 8) * 2),
    "pad": (
        "f:5x6",
        lambda x: x.pad(((1, 2), (3, 0)), value=7),
        lambda x: np.pad(x, [(1, 2), (3, 0)], constant_values=7),
    ),
    "reflect": ("f:5x6", lambda x: x.pad(((2, 2), (2, 2)), mode="reflect"), lambda x: np.pad(x, 2, "reflect")),
    "concatenate": ("f:4x5 f:4x11", lambda a, b: a.cat(b, dim=1), lambda a, b: np.hstack([a, b])),
    "roll": ("i:6x10", lambda x: x.roll(3, 1), lambda x: np.roll(x, 3, 1)),
    "tile": ("uint8:3x5", lambda x: x.repeat(4, 3), lambda x: np.tile(x, (4, 3))),
    "triangle": ("f:17x17", lambda x: x.tril(-1), lambda x: np.tril(x, -1)),
    "embedding": _same("f:10x32 index:3x7", lambda table, ids: table[ids]),
    "gather": ("f:6x10 index:6x4", lambda x, i: x.gather(1, i), lambda x, i: np.take_along_axis(x, i, 1)),
    "histogram": ("index:500", lambda i: i.one_hot(10).sum(0), np.bincount),
    "sort": ("f:3x8", lambda x: x.sort()[0], np.sort),
    # Products and layers
    "dot": _same("f:777 f:777", lambda a, b: a @ b),
    "matrix_vector": _same("f:64x128 f:128", lambda a, b: a @ b),
    "vector_matrix": _same("f:128 f:128x64", lambda a, b: a @ b),
    "odd_matmul": _same("f:13x17 f:17x19", lambda a, b: a @ b),
    "int_matmul": _same("i:16x24 i:24x32", lambda a, b: a @ b),
    "matmul": _same("f:64x32 f:32x96", lambda a, b: a @ b),
    "half_matmul": _same("h:32x64 h:64x32", lambda a, b: a @ b),
    "batched_matmul": _same("f:3x16x24 f:3x24x40", lambda a, b: a @ b),
    "linear_relu": (
        "f:24x32 f:16x32 f:16",
        lambda x, w, b: (x @ w.T + b).relu(),
        lambda x, w, b: (x @ w.T + b).clip(0),
    ),
    "attention": ("f:2x16x8 f:2x24x8 f:2x24x8", lambda q, k, v: q.scaled_dot_product_attention(k, v), _attend),
    "causal_attention": (
        "f:2x12x6 f:2x12x6 f:2x12x6",
        lambda q, k, v: q.scaled_dot_product_attention(k, v, is_causal=True),
        lambda q, k, v: _attend(q, k, v, np.triu(np.full((12, 12), -np.inf), 1)),
    ),
    "convolution": ("f:2x3x12x12 f:8x3x3x3", lambda x, w: x.conv2d(w, padding=1), lambda x, w: _convolve(x, w, 1, 1)),
    "strided_convolution": (
        "f:1x4x15x15 f:6x4x5x5",
        lambda x, w: x.conv2d(w, stride=2),
        lambda x, w: _convolve(x, w, 2),
    ),
    "pointwise_convolution": ("f:1x16x8x8 f:32x16x1x1", lambda x, w: x.conv2d(w), _convolve),
    "depthwise_convolution": (
        "f:1x8x10x10 f:8x1x3x3",
        lambda x, w: x.conv2d(w, groups=8),
        lambda x, w: np.einsum("nchwij,cij->nchw", _windows(x, 3), w[:, 0]),
    ),
    "max_pool": ("f:2x4x11x11", lambda x: x.max_pool2d(3, 2), lambda x: _windows(x, 3, 2).max((4, 5))),
    "average_pool": ("f:2x4x8x8", lambda x: x.avg_pool2d(2), lambda x: _windows(x, 2, 2).mean((4, 5))),
    "gradient": (
        "f:16x8 f:8x24",
        lambda x, w: (x @ w).tanh().sum().gradient(w)[0],
        lambda x, w: x.T @ (1 - np.tanh(x @ w) ** 2),
    ),
}
