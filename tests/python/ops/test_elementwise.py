"""Runs the table of element-wise ops, and the casts."""

import numpy as np
import pytest
from elementwise_table import ELEMENTWISE
from op_harness import ALSO_EAGER, Expected, check_batch, dense, strided, usable
from op_types import BF16, BOOL, F16, F32, FLOATS, I8, I16, I32, I64, TYPES, U8, U32, U64, Draw, cast, narrow

import anymetal as am

modes = pytest.mark.parametrize("eager", [False, True][: 1 + ALSO_EAGER], ids=lambda on: "eager" if on else "fused")


def call(name, *operands):
    return getattr(am, name), operands, ELEMENTWISE[name].expected(*operands)


def astype(x, out):
    return am.astype(x, out.dtype, out=out)


@modes
@pytest.mark.parametrize("unary", [True, False], ids=["unary", "others"])
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_op_over_the_whole_range(device, dtype, unary, eager):
    operands = [usable(device, x) for x in Draw(0).operands(dtype, 1 if unary else 3)]
    ops = {name: op for name, op in ELEMENTWISE.items() if dtype in op.types and (op.inputs == 1) == unary}
    check_batch(device, [call(name, *operands[: op.inputs]) for name, op in ops.items()], eager=eager)


@modes
@pytest.mark.parametrize(
    ("shape", "layout"), [((3, 5, 7), strided), ((), dense), ((0, 8), dense)], ids=["strided", "rank 0", "empty"]
)
def test_every_op_takes_every_kind_of_tensor(device, shape, layout, eager):
    draw = Draw(1)
    reals, integers = [draw.normal(*shape) for _ in range(3)], [draw.spread(*shape, dtype=I32) for _ in range(2)]
    calls = [call(name, *(reals if F32 in op.types else integers)[: op.inputs]) for name, op in ELEMENTWISE.items()]
    check_batch(device, calls, layout=layout, eager=eager)


@modes
def test_every_cast(device, eager):
    draw, calls = Draw(2), []
    powers = 2.0 ** np.array([7, 8, 15, 16, 31, 32, 63, 64])[:, None]
    # Around each integer type's limits, and at the ties of the 16-bit types.
    edges = [*(powers * [1 - 2**-24, 1 - 2**-8, 1]).ravel(), *(powers - 1).ravel(), 65519, 65520, 2**-25, 3 * 2**-25]
    edges += [1 + odd * 2.0**-bits for odd in (1, 3) for bits in (8, 11)]
    for source in TYPES:
        x = draw.operands(source, 1)[0]
        if source == F32:
            x = np.concatenate([x, narrow(edges, F32), -narrow(edges, F32)])
        x = usable(device, np.resize(x, 65536))
        calls += [(astype, [x], Expected.exactly(cast(x, target))) for target in TYPES]
    check_batch(device, calls, eager=eager)


@modes
def test_mixed_types_promote_before_the_op(device, eager):
    draw = Draw(3)
    x = {dtype: usable(device, draw.whole_range(500, dtype=dtype)) for dtype in TYPES}
    pairs = [(I8, U8), (I32, U32), (U8, U64), (BOOL, I8), (I8, F16), (I16, F16), (U8, BF16), (BF16, F16), (I64, F32)]
    check_batch(device, [call(name, x[a], x[b]) for a, b in pairs for name in ("add", "less")], eager=eager)


@modes
def test_out_may_have_a_later_kind_or_another_width(device, eager):
    draw, calls = Draw(4), []
    for source, targets in [(BOOL, [U8, F16]), (U8, [U64, I8, F32]), (I32, [I8, I64, F16]), (F16, [F32]), (F32, [F16])]:
        function, operands, expected = call("add", *(usable(device, draw.spread(99, dtype=source)) for _ in "ab"))
        result = cast(expected.values, source)
        calls += [(function, operands, Expected.exactly(cast(result, target))) for target in targets]
    check_batch(device, calls, eager=eager)


@modes
def test_activations_far_from_zero_are_exact(device, eager):
    calls = []
    for dtype in FLOATS:
        hundred, fifty = narrow([100, -100], dtype), narrow([50, -50], dtype)
        calls.append((am.tanh, [hundred], Expected(np.array([1, -1]), dtype)))
        calls += [(gelu, [fifty], Expected(np.array([50, 0]), dtype)) for gelu in (am.gelu, am.gelu_tanh)]
    check_batch(device, calls, eager=eager)
