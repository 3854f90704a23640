import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from op_reference import normal, rms_norm, worst_row_error

import anymetal as am


def test_add(any_device):
    rng = np.random.default_rng(0)
    a, b = normal(rng, 3, 7001), normal(rng, 3, 7001)
    np.testing.assert_array_equal(am.add(any_device.tensor(a), any_device.tensor(b)).numpy(), a + b)

    counts = np.array([2**31 - 1, -5], np.int32)
    tensor = any_device.tensor(counts)
    am.add(tensor, tensor, out=tensor)
    np.testing.assert_array_equal(tensor.numpy(), counts + counts)
    assert am.add(tensor[:0], tensor[:0]).shape == (0,)


def test_add_refuses_a_shifted_output(device):
    x = device.zeros((8,), "float32")
    with pytest.raises(am.ArgumentError, match="overlap"):
        am.add(x[:4], x[:4], out=x[1:5])


@settings(max_examples=40)
@given(
    columns=st.sampled_from([1, 31, 257, 4096, 4097, 20000]),
    planted=st.lists(st.sampled_from([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 9.0, 9.0]), max_size=4),
    shift=st.sampled_from([0, -100, -np.inf]),
    seed=st.integers(0, 2**16),
)
def test_argmax_agrees_with_numpy(any_device, columns, planted, shift, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, 3, columns) + np.float32(shift)
    for row in x:
        row[rng.integers(0, columns, len(planted))] = planted
    np.testing.assert_array_equal(am.argmax(any_device.tensor(x)).numpy(), x.argmax(axis=-1))


@pytest.mark.parametrize("shape", [(1,), (5, 33), (2, 3, 1000)])
def test_rms_norm(device, shape):
    rng = np.random.default_rng(1)
    x, weight = normal(rng, *shape), normal(rng, shape[-1])
    result = am.rms_norm(device.tensor(x), device.tensor(weight), 0.25).numpy()
    assert worst_row_error(result, rms_norm(x, weight, 0.25)) < 1e-6
