"""Result types, numbers beside tensors, and operators. Empty tensors show a type without a compile."""

import operator
from itertools import product

import numpy as np
import pytest
from elementwise_table import ELEMENTWISE
from op_harness import Expected, assert_matches, check_batch
from op_types import BF16, BOOL, F16, F32, FLOATS, I8, I32, I64, INTEGERS, TYPES, U8, U64, Draw, cast, limits, promote
from table import REDUCTIONS

import anymetal as am


def result_type(function, *arguments, **options):
    """None for a refusal."""
    try:
        return function(*arguments, **options).dtype
    except am.ArgumentError:
        return None


def name_of(dtype):
    """NumPy takes None for float64 when it compares types."""
    return "refused" if dtype is None else dtype.name


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_each_op_gives_its_type_or_refuses(device, name):
    op = ELEMENTWISE[name]
    for dtype in TYPES:
        expected = op.expected(*[np.zeros(0, dtype)] * op.inputs).dtype if dtype in op.types else None
        assert name_of(result_type(getattr(am, name), *[device.empty(0, dtype)] * op.inputs)) == name_of(expected), (
            dtype
        )


@pytest.mark.parametrize(
    "function",
    [am.add, am.maximum, am.matmul, lambda a, b: am.where(a, a, b), lambda a, b: am.concatenate([a, b])],
    ids=["add", "maximum", "matmul", "where", "concatenate"],
)
def test_every_pair_of_types_promotes(device, function):
    for a, b in product(TYPES, TYPES):
        actual = result_type(function, device.empty((0, 0), a), device.empty((0, 0), b))
        assert name_of(actual) == name_of(promote(a, b)), (a, b)


def test_out_cannot_have_an_earlier_kind(device):
    def kind(dtype):
        return 3 if dtype in FLOATS else "bui".index(dtype.kind)

    for source, target in product(TYPES, TYPES):
        x = device.empty(0, source)
        actual = result_type(am.add, x, x, out=device.empty(0, target))
        assert name_of(actual) == name_of(target if kind(target) >= kind(source) else None), (source, target)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_numbers_are_weak(device, dtype):
    x = device.empty(0, dtype)
    for numbers, expected in [
        ((True, np.True_), dtype),
        ((1, np.int64(1), np.uint8(1)), I32 if dtype == BOOL else dtype),
        ((1.0, np.float64(1), np.float16(1)), dtype if dtype in FLOATS else F32),
    ]:
        for number in numbers:
            assert [(x + number).dtype, (number * x).dtype] == [expected] * 2, repr(number)


@pytest.mark.parametrize("dtype", [*INTEGERS, F16, F32], ids=str)
def test_a_number_must_fit(device, dtype):
    x = device.empty(0, dtype)
    low, high = (-float(np.finfo(dtype).max), float(np.finfo(dtype).max)) if dtype in FLOATS else limits(dtype)
    assert [(x + low).dtype, (x + high).dtype] == [dtype] * 2
    for number in (low * 2, high * 2) if dtype in FLOATS else (low - 1, high + 1):
        for use in (lambda n: x + n, lambda n: device.full(0, n, dtype), lambda n: am.pad(x, 0, constant_values=n)):
            with pytest.raises(am.ArgumentError, match="fit"):
                use(number)


def test_numbers_are_rounded_to_the_tensors_type_first(device):
    draw, calls = Draw(0), []
    for dtype, name, number in [
        *((dtype, name, 0.1) for dtype in FLOATS for name in ("multiply", "leaky_relu")),
        (F16, "equal", 0.1),
        (BF16, "add", 257),
        (F32, "minimum", -np.inf),
        (I64, "add", -(2**63) + 1),
        (U64, "subtract", 2**64 - 3),
    ]:
        x = np.append(draw.moderate(200, dtype), np.array(number).astype(dtype))
        calls.append((getattr(am, name), [x, number], ELEMENTWISE[name].expected(x, np.array(number, dtype))))
    check_batch(device, calls)


def test_comparisons_take_integers_that_do_not_fit(device):
    calls = []
    for dtype, number in [(U8, -1), (I8, 128), (U64, -1), (I64, 2**63)]:
        x = np.array([*limits(dtype), 0], dtype)
        for name in ("less", "greater_equal", "equal"):
            calls.append((getattr(am, name), [x, number], Expected.exactly(getattr(np, name)(x, number))))
        calls.append((am.less_equal, [number, x], Expected.exactly(number <= x)))
    check_batch(device, calls)


def test_optional_operands(device):
    x = Draw(1).normal(99)
    uses = [
        lambda m, x: m.clip(x, min=0.25),
        lambda m, x: m.clip(x, max=0.25),
        lambda m, x: m.clip(x, -1, 1),
        lambda m, x: m.clip(x),
        lambda m, x: m.where(x > 0, x, -2),
    ]
    results = am.compile(lambda x: [am.leaky_relu(x), *(use(am, x) for use in uses)])(device.tensor(x))
    for result, expected in zip(results, [np.where(x < 0, x * 0.01, x), *(use(np, x) for use in uses)], strict=True):
        assert_matches(result, expected)


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]


@pytest.mark.parametrize("form", ["plain", "reflected", "in place"])
def test_operators_are_numpys(device, form):
    def apply(a, b, targets):
        if form == "in place":
            results = [getattr(operator, f"__i{name}__")(targets[name], b) for name in ARITHMETIC]
            assert all(result is targets[name] for result, name in zip(results, ARITHMETIC, strict=True))
            return results
        left = a if form == "plain" else 3
        names = [*ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne"]
        return [-a, abs(a), ~a, *(getattr(operator, f"__{name}__")(left, b) for name in names)]

    a, b = np.array([-7, 7, 3, 0, 12], I32), np.array([2, 4, 3, 1, 8], I32)
    targets = {name: a.astype(F32 if name == "truediv" else I32) for name in ARITHMETIC}
    on_device = {name: device.tensor(x) for name, x in targets.items()}
    results = am.compile(apply)(device.tensor(a), device.tensor(b), on_device)
    for result, expected in zip(results, apply(a, b, targets), strict=True):
        assert_matches(result, expected.astype(F32) if expected.dtype == np.float64 else expected)


def test_methods_are_numpys(device):
    host = np.array([[1, 0, 2, 5], [4, -2, 8, 2]], F32)
    x = device.tensor(host)
    for name in set(REDUCTIONS) - {"mean_of_squares"}:
        assert getattr(x, name)().item() == getattr(host, name)().item(), name
        assert_matches(getattr(x, name)(1, keepdims=True), getattr(host, name)(1, keepdims=True))
    assert_matches(x @ x.mT, host @ host.mT)
    assert_matches(x.transpose(1, 0).copy(), host.T)
    assert_matches(x.astype("int32"), host.astype(I32))


def test_an_index_may_go_to_int32(any_device):
    host = Draw(2).normal(3, 5000)
    out = any_device.zeros(5, I32)
    am.argmax(any_device.tensor(host), -1, out=out[1:4])
    assert out.numpy().tolist() == [0, *host.argmax(-1), 0]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_full(device, dtype):
    value = 0.1 if dtype in FLOATS else True if dtype == BOOL else limits(dtype)[1]
    for shape in [(3, 5), (0, 8)]:
        assert_matches(device.full(shape, value, dtype), cast(np.full(shape, value), dtype))


def test_the_type_of_a_concatenation_does_not_depend_on_the_order(device):
    parts = [device.empty(0, dtype) for dtype in (I8, U8, F16)]
    assert am.concatenate(parts).dtype == am.concatenate(parts[::-1]).dtype == np.result_type(I8, U8, F16)


def test_matmul_in_place_reaches_views(device):
    x = device.tensor([[1.0, 2], [3, 4]])
    row = x[0]
    x @= x
    assert row.numpy().tolist() == [7, 10]
