"""The calls that check the ops that are not element-wise.

Each family gives rows of two kinds. `*_shapes` run in every layout, tuned and not, and keep to few types, because types
cost compiles and shapes do not. `*_types` run once, and take each op through each of its types.
"""

from itertools import cycle, product

import numpy as np
from op_types import BF16, BOOL, F16, F32, FLOATS, I8, I32, I64, INTEGERS, TYPES, U8, U64, Draw, limits, narrow
from table_rows import Row, Weights, planted

INF, NAN = np.inf, np.nan
REDUCTIONS = ["sum", "prod", "mean", "mean_of_squares", "min", "max", "all", "any", "argmin", "argmax"]
HELD_ROWS = [(2, 3, 64), (3, 2052), (32_768,)]  # They fit in a threadgroup's registers.
POOLS = ["max_pool", "sum_pool", "avg_pool"]


def array_shapes(draw):
    x = draw.normal
    for shape in [(5, 7), (), (0, 8)]:
        yield from (Row("copy", x(*shape)), Row("ascontiguousarray", x(*shape)), Row("astype", x(*shape), F32))
        yield from (Row("stack", [x(*shape), x(*shape)], axis) for axis in (0, -1))
    yield Row("concatenate", [x(2, 7), x(3, 7), x(1, 7)])
    yield Row("concatenate", [x(5, 2), x(5, 0), x(5, 300)], -1)
    yield Row("concatenate", [x(0, 8), x(0, 8)])
    yield Row("concatenate", [x(0, 8), x(3, 8)])
    yield Row("concatenate", [x(2) for _ in range(40)])  # More than a kernel has buffers.
    for mode in ("constant", "edge", "reflect"):
        yield from (Row("pad", x(4, 5), widths, mode) for widths in (0, 2, (1, 3), ((3, 0), (2, 4)), ((1,), (2,))))
        yield Row("pad", x(0, 5), ((0, 0), (1, 1)), mode)
    yield Row("pad", x(2, 1), 7, "edge")
    yield Row("pad", x(0, 3), 2, constant_values=-INF)
    yield Row("pad", x(), 1)

    def indices(*shape):
        return draw.integers(*shape, dtype=I32, low=-7, high=7)

    yield from (Row("take", x(4, 5, 6), indices(3, 9), axis) for axis in (0, 1, -1))
    yield from (Row("take", x(2, 3), indices(*shape), axis) for shape in [(), (0,), (20,)] for axis in (None, 1))
    yield from (Row("take", x(), indices(20)), Row("take", x(0, 3), indices(2), 0))
    yield from (Row("take_along_axis", x(4, 5, 6), indices(4, 5, 6), axis) for axis in (0, 1, -1))
    yield Row("take_along_axis", x(1, 5, 6), indices(3, 9, 1), 1)
    yield Row("take_along_axis", x(3, 5), indices(3, 0))
    yield from (Row("diag_gather", x(2, 4, 7), offset, 5) for offset in (3, 0, -2, 6, 2**40, -(2**40)))
    yield from (Row("diag_gather", x(0, 7), 3, 4), Row("diag_gather", x(4, 0), 3, 4), Row("diag_gather", x(4, 7), 3, 0))
    for mode in ("nearest", "linear", "linear_aligned_corners"):
        yield from (Row("resize", x(3, 7, 4), size, axis=1, mode=mode) for size in (1, 3, 7, 20))
        yield from (Row("resize", x(*shape), 6, axis=-1, mode=mode) for shape in [(2, 1), (0, 5)])
    yield Row("resize", x(70001), 69997, axis=0, mode="nearest")  # i * extent needs more than 32 bits.


def array_types(draw):
    for dtype, index_type in zip(TYPES, cycle(INTEGERS)):
        x = draw.whole_range(6, 11, dtype=dtype)
        # Large indices must not pass for small or negative ones.
        indices = draw.whole_range(6, 11, dtype=index_type)
        yield from (Row("copy", x), Row("concatenate", [x, x[:2]]), Row("stack", [x, x[::-1]]))
        yield Row("pad", x, 2, constant_values=limits(dtype)[1] if dtype != BOOL else True)
        yield from (Row("take", x, indices, 1), Row("take_along_axis", x, indices), Row("diag_gather", x, 3, 9))
        yield Row("resize", x, 17, axis=1, mode="nearest")
    yield from (Row("pad", draw.spread(6, 11, dtype=U8), 2, mode) for mode in ("edge", "reflect"))
    yield from (Row("resize", draw.normal(3, 7, dtype=dtype), 16, axis=1, mode="linear") for dtype in FLOATS)
    yield Row("concatenate", [draw.spread(9, dtype=I8), draw.spread(9, dtype=U8)])


def reduction_shapes(draw):
    def data(op, shape):
        if op == "prod":
            rare = draw.rng.random(shape) < 20 / max(np.prod(shape), 20)
            return narrow(np.where(rare, draw.normal(*shape), draw.rng.choice([-1, 1], shape)), F32)
        if op in ("all", "any"):
            return narrow((draw.rng.random(shape) < 1 / max((2, *shape))) != (op == "all"), F32)
        return draw.integers(*shape) if op.startswith(("sum", "mean")) else draw.normal(*shape)

    single = [((), None), ((1,), 0), ((70, 3), -1), ((3, 4097), 1), ((300_001,), None), ((2, 70_001), 1), ((0, 5), 1)]
    single += [((5, 33, 6), 1), ((3000, 5), 0), ((4, 5, 6), None)]
    several = [((3, 4, 5, 6), (0, 2)), ((3, 4, 5, 6), (-1, 1)), ((2, 3, 2, 3, 2, 3, 2), (0, 2, 4, 6)), ((3, 4), ())]
    for op in REDUCTIONS:
        shapes = single + several * (not op.startswith("arg"))
        shapes += [((3, 0), 1), ((0,), None)] * (not op.endswith(("min", "max")))
        yield from (Row(op, data(op, shape), axis) for shape, axis in shapes)
        yield from (Row(op, data(op, (3, 4, 5)), axis, keepdims=True) for axis in (1, None))
        for columns in (9, 20_000):
            # NaN of both signs, ties, and rows that hold nothing but the value that a search starts from.
            changes = [((0, [3, -1]), [-NAN, NAN]), ((1, -1), NAN), ((2, [2, -2]), INF), ((3, [0, 5]), [-INF, INF])]
            changes += [(4, -INF), (5, INF), (6, 0.0), ((6, slice(0, None, 2)), -0.0)]
            yield Row(op, planted(np.ones((7, columns), F32), *changes), 1)
    yield from (Row(op, draw.integers(300_001)) for op in ("argmin", "argmax"))  # Ties in every part of a long row.
    # Dense rows and columns that split into fours have kernels of their own, in one part and in several.
    dense = [((5, 64), 1), ((2, 40_004), 1), ((3, 19, 68), 1), ((2100, 132), 0), ((64, 1024), None)]
    for op in ("sum", "mean", "min", "max"):
        yield from (Row(op, data(op, shape), axis) for shape, axis in dense)
        changes = [((0, 3), -NAN), ((1, -1), NAN), ((2, 2), INF), ((3, [0, 5]), [-INF, INF]), (4, -INF), (5, 0.0)]
        special = planted(np.ones((64, 68), F32), *changes, ((5, slice(0, None, 2)), -0.0))
        yield from (Row(op, special, 1), Row(op, special.T.copy(), 0))
    for shape, axis in [((2, 64), 1), ((2, 40_000), 1), ((1000, 64), 0)]:  # The sums overflow, and the means do not.
        yield Row("mean", np.full(shape, 2.0**127, F32), axis)


def reduction_types(draw):
    for dtype in TYPES:
        for op in REDUCTIONS:
            x = draw.spread(8, 37, dtype=dtype)
            if dtype in FLOATS and op in REDUCTIONS[:4]:
                x = draw.normal(8, 37, dtype=dtype, scale=0.2, shift=1)
            elif op == "prod" and dtype != BOOL:
                x |= 1  # Even factors would soon wrap to zero.
            elif op == "mean_of_squares" and dtype in (I64, U64):
                x >>= 4  # The sum must fit float32.
            else:
                x[0], x[1], x[2], x[3, 1:] = *limits(dtype), 0, 0
            yield Row(op, x, 1)
    for dtype, op in product((F16, BF16), ("mean", "max")):
        yield from (Row(op, draw.normal(68, 68, dtype=dtype, shift=1), axis) for axis in (0, 1))
    for dtype in (F16, BF16):  # A 16-bit sum would stall, or overflow.
        yield from (
            Row("sum", np.ones((8, 300), dtype) * dtype.type(9), 1),
            Row("mean", np.full((8, 37), 6e4, dtype), 1),
        )


def norm_shapes(draw):
    x = draw.normal
    for shape in [(1,), (70, 3), (2, 3, 33), (3, 4097), (100_001,), (0, 8), (3, 0), *HELD_ROWS]:
        yield Row("softmax", x(*shape, scale=5))
        yield Row("rms_norm", x(*shape), x(shape[-1]), 0.25)
        yield Row("layer_norm", x(*shape, shift=1), x(shape[-1]), x(shape[-1]), 0.25)
    yield from (Row("softmax", x(5, 33, 6), axis, scale=-2.5) for axis in (0, 1))
    yield Row("softmax", x(2, 3, 40), scale=0.3, mask=x(3, 1))
    for columns in (40, 3000):
        keep = planted(draw.mask(4, columns), (0, False), ((1, slice(columns * 3 // 4)), False), ((2, 5), True))
        scores = planted(x(2, 4, columns), ((0, 2, 5), NAN))
        yield Row("softmax", planted(scores.copy(), ((1, 0, 7), NAN)), mask=keep)
        yield Row("softmax", scores, mask=narrow(np.where(keep, 0, -INF), F32))
        yield Row("softmax", np.where(keep, scores, -INF))
    yield Row("softmax", planted(np.full((2, 40), -INF, F32), ((0, 9), NAN)))
    yield from (Row(op, x(3, 33)) for op in ("rms_norm", "layer_norm"))
    yield from (Row("layer_norm", x(3, 33), x(33)), Row("layer_norm", x(3, 33), None, x(33)))
    for n in (33, 68):
        yield Row("layer_norm", x(3, n, shift=1e4))  # mean(x * x) - mean(x)^2 would cancel.
        yield from (Row(op, planted(x(3, n), (0, 0), ((1, 4), NAN))) for op in ("rms_norm", "layer_norm"))


def norm_types(draw):
    for dtype, other in [*zip(FLOATS, FLOATS, strict=True), (F16, F32), (F32, BF16)]:
        x, weight, bias = draw.normal(5, 33, dtype=dtype), draw.normal(33, dtype=other), draw.normal(33, dtype=other)
        yield Row("softmax", x, scale=3, mask=bias)
        yield from (Row("rms_norm", x, weight), Row("layer_norm", x, weight, bias))
    for dtype, n in product(FLOATS, (33, 68)):
        zeros, ones = np.zeros(n, dtype), np.ones(n, dtype)
        yield Row("softmax", draw.spread(9, n, dtype=dtype), mask=zeros)
        # The squares of these leave the type's range.
        for scale in (1e4, 1e-4) if dtype == F16 else (1e30, 1e-30):
            x = draw.normal(5, n, dtype=dtype, scale=scale)
            yield from (Row("rms_norm", x, ones, 0.0), Row("layer_norm", x, ones, zeros, 0.0))


def matmul_shapes(draw):
    x = draw.normal
    for m, k, n in [(1, 1, 1), (3, 70, 5), (1, 300, 130), (130, 33, 2), (16, 16, 16), (67, 45, 131), (64, 1, 128)]:
        yield Row("matmul", x(m, k), x(k, n))
    yield from (Row("matmul", x(m, 9), x(9, n)) for m, n in [(790, 40), (20, 1100)])  # Several of the CPU's blocks.
    yield from (Row("matmul", draw.integers(side, 5001), draw.integers(5001, side)) for side in (2, 17))
    for a, b in [((9,), (9,)), ((9,), (2, 9, 4)), ((2, 4, 9), (9,)), ((2, 1, 3, 9), (4, 9, 5)), ((3, 17, 9), (9, 20))]:
        yield Row("matmul", x(*a), x(*b))
    yield Row("matmul", x(2, 1, 33, 18), x(3, 18, 65))
    yield Row("matmul", np.broadcast_to(x(1, 18), (33, 18)), np.broadcast_to(x(18, 1), (18, 20)))
    for a, b in [((3, 0), (0, 4)), ((20, 0), (0, 20)), ((0,), (0,)), ((0, 3), (3, 4)), ((0, 2, 3), (3, 4))]:
        yield Row("matmul", x(*a), x(*b))
    for side in (3, 19):  # The padding of a tile must not meet these and spread NaN.
        yield Row("matmul", planted(x(side, 21), ((0, -1), INF), ((1, 0), NAN)), planted(x(21, side), ((-1, -1), INF)))
    weights = Weights(x(19, 24))
    yield from (Row("linear", x(*shape, 24), weights) for shape in [(), (3,), (2, 11), (0,)])
    yield Row("linear", x(2, 3, 24), weights, residual=x(2, 3, 19))
    for shape in [(), (4, 9), (0,)]:
        yield Row("embedding", weights, draw.integers(*shape, dtype=I32, low=-2, high=20))


def matmul_types(draw):
    for dtype in TYPES:
        x = draw.normal if dtype in FLOATS else draw.spread
        yield Row(
            "matmul", x(5, 3 if dtype == BOOL else 37, dtype=dtype), x(3 if dtype == BOOL else 37, 7, dtype=dtype)
        )
    yield from (Row("matmul", draw.normal(17, 300, dtype=t), draw.normal(300, 19, dtype=t)) for t in (F16, BF16))
    yield Row("matmul", draw.spread(17, 37, dtype=I64), draw.spread(37, 19, dtype=I64))
    yield Row("matmul", draw.normal(5, 37, dtype=F16), draw.normal(37, 7, dtype=BF16))
    yield Row("matmul", draw.spread(5, 37, dtype=I8), draw.spread(37, 7, dtype=U8))
    weights = Weights(draw.normal(19, 24))
    yield from (Row("linear", draw.normal(3, 24, dtype=dtype), weights) for dtype in FLOATS)
    yield from (Row("embedding", weights, draw.whole_range(60, dtype=dtype)) for dtype in INTEGERS)


def window_shapes(draw):
    x = draw.normal
    windows = [
        ((19,), (3,), {"stride": 2, "padding": 1, "dilation": 2}),
        ((9, 11), (3, 3), {"stride": 1, "padding": 1}),
        ((9, 11), (1, 1), {}),
        ((9, 11), (3, 2), {"stride": (2, 3), "padding": ((2, 0), (0, 1)), "dilation": (1, 2)}),
        ((4, 5), (4, 5), {}),
        ((5, 6, 7), (2, 3, 3), {"stride": (1, 2, 3), "padding": (0, 1, 1)}),
        ((3, 4, 3, 5), (2, 2, 1, 3), {"stride": 1, "padding": (1, 0, 0, 1)}),
    ]
    for extents, size, window in windows:
        yield from (Row("conv", x(2, 3, *extents), x(n, 3, *size), x(n), **window) for n in (5, 19))
        yield from (Row(op, x(2, 3, *extents, shift=-3), size, **window) for op in POOLS)
        yield Row("avg_pool", x(2, 3, *extents), size, count_padding=False, **window)
    for channels, filters, groups in [(6, 6, 6), (6, 4, 2), (6, 34, 2), (21, 70, 1)]:
        yield Row("conv", x(2, channels, 7, 9), x(filters, channels // groups, 3, 3), padding=1, groups=groups)
    for n in (5, 19):
        yield Row("conv", x(1, 2, 3), x(n, 2, 2), x(n), padding=4)
        yield from (Row("conv", x(0, 2, 5), x(n, 2, 3), x(n)), Row("conv", x(2, 0, 5), x(n, 0, 3), x(n)))
        yield Row("conv", planted(x(1, 2, 9), ((0, 0, 0), NAN), ((0, 1, -1), INF)), x(n, 2, 3), x(n), padding=1)
    for op in POOLS:
        yield from (Row(op, x(*shape), 2) for shape in [(1, 2, 7, 9), (0, 2, 4, 4), (2, 0, 4)])
        yield Row(op, planted(x(1, 3, 9), ((0, 0, 4), NAN), ((0, 1), -INF), ((0, 2, 0), INF)), 3, stride=1, padding=1)


def window_types(draw):
    for dtype in TYPES:
        x = planted(draw.spread(2, 3, 7, 9, dtype=dtype), ((0, 0), limits(dtype)[0]))
        yield Row("max_pool", x, 2, padding=1)
    for dtype in FLOATS:
        x = draw.normal(2, 3, 7, 9, dtype=dtype)
        yield from (Row("sum_pool", x, 3), Row("avg_pool", x, 3), Row("avg_pool", np.full_like(x, 6e4), 3))
        for n in (5, 19):
            yield Row("conv", x, draw.normal(n, 3, 3, 3, dtype=dtype), draw.normal(n, dtype=dtype))
    yield Row("conv", draw.normal(2, 3, 9, dtype=F16), draw.normal(5, 3, 3), draw.normal(5))


def attention_shapes(draw):
    x = draw.normal
    for pairs in ("halves", "adjacent"):
        yield from (Row("rope", x(3, 5, 8), x(5, width), x(5, width), pairs=pairs) for width in (4, 8))
        yield Row("rope", x(0, 8), x(4), x(4), pairs=pairs)
    yield from (Row("rotate_half", x(*shape)) for shape in [(5, 6), (0, 8), (3, 0)])
    for causal in (False, True):
        for n, m in [(1, 300), (5, 5), (3, 7), (7, 3), (33, 70), (0, 4), (4, 0)]:
            yield Row("attention", x(4, n, 18), x(2, m, 18), x(2, m, 20), causal=causal)
        keep = planted(draw.mask(5, 90), (0, False), ((1, slice(70)), False))
        for mask in (keep, narrow(np.where(keep, x(6, 1, 90), -INF), F32)):
            queries = planted(x(2, 6, 5, 8), ((1, 2, 3, 0), NAN))
            yield Row("attention", queries, x(1, 3, 90, 8), x(3, 90, 4), mask=mask, causal=causal, scale=0.7)
    # Enough queries for the flash kernels, and a head size that the tensor cores take.
    for dtype, n, m, causal in [(F32, 40, 70, True), (F16, 70, 150, True), (F16, 70, 9, True), (F16, 9, 70, False)]:
        keep = planted(draw.mask(n, m), (0, False), ((1, slice(m - 2)), False))
        for mask in (None, keep, narrow(np.where(keep, x(4, 1, m), -INF), dtype)):
            queries = planted(x(4, n, 16, dtype=dtype), ((2, 3, 0), NAN))
            yield Row("attention", queries, *(x(2, m, 16, dtype=dtype) for _ in "kv"), mask=mask, causal=causal)
    yield Row("attention", x(1, 9, 130), x(1, 9, 130), x(1, 9, 130))
    yield Row("attention", x(3, 2, 8), x(2, 1, 6, 8), x(2, 1, 6, 8), scale=40.0)


def attention_types(draw):
    for dtype, other in [*zip(FLOATS, FLOATS, strict=True), (F16, F32)]:
        x, y = draw.normal(2, 5, 8, dtype=dtype), draw.normal(2, 5, 8, dtype=other)
        yield Row("rope", x, y[0], y[1])
        yield Row("attention", x, y, y[::-1])
        x, y = draw.normal(2, 20, 16, dtype=dtype), draw.normal(2, 20, 16, dtype=other)
        yield from (Row("attention", x, y, y, scale=scale) for scale in (None, -3.0, 1e30))
    for shape in [(2, 5, 8), (2, 20, 16)]:
        large = draw.normal(*shape, dtype=F16, scale=300)  # The scores overflow float16.
        yield Row("attention", large, large, large)
    yield from (Row("rotate_half", draw.whole_range(5, 16, dtype=dtype)) for dtype in TYPES if dtype != BOOL)


def rows(*families):
    return [row for family in families for row in family(Draw(0))]


SHAPE_ROWS = rows(array_shapes, reduction_shapes, norm_shapes, matmul_shapes, window_shapes, attention_shapes)
TYPE_ROWS = rows(array_types, reduction_types, norm_types, matmul_types, window_types, attention_types)
