"""The kernels for large dense floats, which take several elements to a load."""

import numpy as np
import pytest
from op_reference import normal, worst_row_error

import anymetal as am


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("start", "columns"), [(0, 264), (1, 264), (0, 263)], ids=["aligned", "offset", "odd"])
def test_elementwise_with_a_row_and_a_column(any_device, dtype, start, columns):
    rng = np.random.default_rng(0)
    flat, row, column = (
        normal(rng, *shape).astype(dtype) for shape in [(start + 300 * columns,), (columns,), (300, 1)]
    )
    x = any_device.tensor(flat)[start:].reshape((300, columns))
    expected = flat[start:].reshape(300, columns) * row
    am.multiply(x, any_device.tensor(row), out=x)
    np.testing.assert_array_equal(x.numpy(), expected)
    np.testing.assert_array_equal((x < any_device.tensor(column)).numpy(), expected < column)


def test_a_sum_of_two_that_is_larger_than_the_caches(device):
    a, b = normal(np.random.default_rng(1), 2, 2**22 + 7)
    out = device.zeros((len(a) + 2,), "float32")
    am.add(device.tensor(a), device.tensor(b), out=out[1:-1])
    np.testing.assert_array_equal(out.numpy(), np.pad(a + b, 1))


@pytest.mark.parametrize("shape", [(7, 9300), (4100, 132), (300_000,)], ids=str)
def test_reductions_see_every_element(any_device, shape):
    """Small integers have exact sums in any order."""
    x = np.random.default_rng(2).integers(-50, 50, shape).astype(np.float32)
    x.flat[-1], x.flat[131] = 99, -99
    for values in (x, np.where(x == 99, np.nan, x), np.where(x == -99, -np.inf, x)):
        for axis in range(len(shape)):
            for name in ("sum", "max", "min"):
                result = getattr(am, name)(any_device.tensor(values), axis).numpy()
                np.testing.assert_array_equal(result, getattr(np, name)(values, axis), f"{name} over {axis}")


@pytest.mark.parametrize("axis", [0, 1])
def test_a_dense_mean_is_finite_where_its_sum_is_not(any_device, axis):
    np.testing.assert_allclose(am.mean(any_device.full((260, 260), 3e38, "float32"), axis).numpy(), 3e38, rtol=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_minus_zero_is_below_zero(any_device, axis):
    x = np.full((64, 1024), -0.0, np.float32)
    x[:, 5], x[1, 700] = -1, 0
    x = x if axis == 1 else x.T.copy()
    assert np.flatnonzero(~np.signbit(am.max(any_device.tensor(x), axis).numpy())).tolist() == [1]
    assert np.flatnonzero(np.signbit(am.min(any_device.tensor(-x), axis).numpy())).tolist() == [1]


def test_gelu_keeps_the_sign_of_zero(any_device):
    assert np.signbit(am.gelu(any_device.tensor(np.float32([0.0, -0.0]))).numpy()).tolist() == [False, True]


@pytest.mark.parametrize("columns", [68, 2052, 9000])
def test_layer_norm_of_rows_far_from_zero(any_device, columns):
    rng = np.random.default_rng(3)
    x = normal(rng, 4, columns) * np.float32([[1], [1], [0.05], [1e30]]) + np.float32([[0], [1e4], [1e6], [0]])
    weight, bias = normal(rng, 2, columns)
    exact = x.astype(np.float64)
    expected = (exact - exact.mean(-1, keepdims=True)) / np.sqrt(exact.var(-1, keepdims=True) + 1e-5) * weight + bias
    assert worst_row_error(am.layer_norm(*map(any_device.tensor, (x, weight, bias))).numpy(), expected) < 1e-5
    assert np.abs(am.layer_norm(any_device.full((1, columns), 1234567.9, "float32")).numpy()).max() < 1e-4
