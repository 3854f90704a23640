"""Values at the ends of a type's range, and sums of many terms, where the plain formula goes wrong."""

import operator

import numpy as np
import pytest

import anymetal as am

INF, NAN = np.inf, np.nan


def floats(device, values):
    return device.tensor(np.array(values, np.float32))


@pytest.mark.parametrize("columns", [2, 40])
def test_softmax_of_large_scores_with_an_inexact_scale(any_device, columns):
    x = np.zeros((4, columns), np.float32)
    x[:, 0] = [1e10, 7e12, 1e30, 3e38]
    np.testing.assert_array_equal(am.softmax(any_device.tensor(x), scale=0.3).numpy(), x != 0)


@pytest.mark.parametrize("rows", [1, 8])
def test_a_deep_product_does_not_drift(device, rows):
    depth = 1 << 18
    a = am.broadcast_to(floats(device, 0.1), (rows, depth))
    b = am.broadcast_to(floats(device, 1), (depth, 8))
    np.testing.assert_allclose((a @ b).numpy(), 0.1 * depth, rtol=2e-5)


def test_a_wide_convolution_does_not_drift(device):
    x, weight = (am.broadcast_to(floats(device, value), (1, 512, 512)) for value in (0.1, 1))
    np.testing.assert_allclose(am.conv(x, weight).numpy(), 0.1 * 512 * 512, rtol=1e-6)


@pytest.mark.parametrize("filters", [1, 16])
def test_padding_is_zero_even_beside_an_infinite_weight(device, filters):
    result = am.conv(floats(device, [[[1, 1]]]), floats(device, [[[INF, 1, 1]]] * filters), padding=1)
    np.testing.assert_array_equal(result.numpy(), [[[NAN, INF]] * filters])


def test_a_mean_is_finite_where_its_sum_is_not(device):
    x = floats(device, [[[3e38] * 4]])
    assert am.avg_pool(x, 4).item() == x.mean().item() == np.float32(3e38)


def test_resize_ignores_a_neighbour_with_no_weight(device):
    assert am.resize(floats(device, [1, -INF, 3]), 3, axis=0, mode="linear").numpy().tolist() == [1, -INF, 3]


@pytest.mark.parametrize("tokens", [1, 9])
def test_linear_never_hides_an_overflow(any_device, tokens):
    ones = np.ones((2, 32), np.float32)
    norm = (any_device.tensor(ones[0]), 1e-5)
    large = floats(any_device, [[1e20] * 32] * tokens)
    assert np.isnan(am.linear(large, am.WeightMatrix(any_device, ones), norm=norm).numpy()).all()
    infinite = floats(any_device, [[INF] + [1] * 31] * tokens)
    result = am.linear(infinite, am.WeightMatrix(any_device, ones, "q8_0")).numpy()
    assert (np.isnan(result) | (result == INF)).all()


def test_integers_are_compared_exactly_with_floating_numbers(device):
    values = [-(2**63), -3, -2, 0, 2, 3, 1_700_000_000, 1_700_000_001, 2**63 - 1]
    x = device.tensor(values, "int64")
    comparisons = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
    names = ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]
    for number in [-2.5, 2.5, 1.7e9, 2.0**63, -1e300]:
        results = am.compile(lambda x, n: [[getattr(am, f)(x, n), getattr(am, f)(n, x)] for f in names])(x, number)
        for compare, (left, right) in zip(comparisons, results, strict=True):
            assert left.numpy().tolist() == [compare(value, number) for value in values]
            assert right.numpy().tolist() == [compare(number, value) for value in values]
