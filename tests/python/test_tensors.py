"""Host data on its way to a tensor and back, and views."""

import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anymetal as am

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
CUBE = np.arange(60, dtype=np.int32).reshape(3, 4, 5)


def assert_same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)
    assert (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, "float16", ml_dtypes.bfloat16, "float32"])
def test_every_type_survives_the_round_trip(device, dtype):
    for array in (CUBE.astype(dtype), np.ones((), dtype), np.ones((0, 8), dtype)):
        assert_same(device.tensor(array), array)
        assert_same(device.zeros(array.shape, dtype), np.zeros_like(array))


@pytest.mark.parametrize(
    "array",
    [CUBE.T, CUBE[::-1, 1:, ::2], CUBE.astype(">i4"), CUBE.astype(">i4").T, np.broadcast_to(CUBE[0, 0], (2, 5))],
    ids=["transposed", "strided", "big-endian", "both", "broadcast"],
)
def test_any_layout_is_read_by_value(device, array):
    assert_same(device.tensor(array), array.astype(np.int32))
    target = device.empty(array.shape, "int32")
    target.write(array)
    assert_same(target, array.astype(np.int32))


def test_python_numbers_never_widen(device):
    assert_same(device.tensor([[1.5, 2]]), np.array([[1.5, 2]], np.float32))
    assert_same(device.tensor(7), np.array(7, np.int32))
    assert_same(device.tensor([True]), np.array([True]))
    assert_same(device.tensor([2**40], "int64"), np.array([2**40]))
    assert_same(device.tensor(np.array([0.1]), np.float32), np.array([0.1], np.float32))


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        (np.zeros(2), None, "no float64.*astype"),
        (np.float64(1), None, "no float64"),
        (np.zeros(2, np.complex64), None, "complex64"),
        (["1"], "float32", "booleans, integers and floats"),
        ([[1], [2, 3]], None, "not an array"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "mask"),
        ([2**31], None, "2147483648 does not fit int32"),
        (np.array([-1]), "uint64", "-1 does not fit uint64"),
        ([1.5], "int32", "1.5 does not fit int32"),
        ([np.nan], "int32", "nan does not fit int32"),
        ([1e5], "float16", "100000.0 does not fit float16"),
        ([1], "float64", "float64.*float32"),
        ([1], float, "float64.*float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_that_would_be_changed_is_refused(device, data, dtype, message):
    with pytest.raises(am.ArgumentError, match=message):
        device.tensor(data, dtype)


def test_tensor_and_numpy_both_copy(device):
    host = np.ones(2, np.float32)
    tensor = device.tensor(host)
    host[0] = tensor.numpy()[1] = 5
    assert np.asarray(tensor).tolist() == [1, 1]


def test_bfloat16_without_ml_dtypes(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    tensor = device.zeros(2, "bfloat16")
    with pytest.raises(am.Error, match="pip install ml_dtypes"):
        tensor.numpy()


def test_write_checks_type_and_shape(device):
    tensor = device.zeros((2, 3))
    tensor[1].write([1, 2, 3])
    with pytest.raises(am.ArgumentError, match="int32 to a float32 tensor"):
        tensor.write(np.ones((2, 3), np.int32))
    with pytest.raises(am.ArgumentError, match=r"\(3, 2\).*\(2, 3\)"):
        tensor.write(np.ones((3, 2), np.float32))
    assert tensor.numpy().tolist() == [[0, 0, 0], [1, 2, 3]]


bounds = st.none() | st.integers(-7, 7)
steps = st.sampled_from([None, 1, 2, 7, -1, -2, -7, 2**70, -(2**70)])


@given(key=st.lists(st.builds(slice, bounds, bounds, steps), max_size=3).map(tuple))
def test_slices_are_numpys(device, key):
    assert_same(device.tensor(CUBE)[key], CUBE[key])
    assert_same(device.tensor(CUBE)[..., *key], CUBE[..., *key])


@pytest.mark.parametrize(
    "key", [1, -1, np.s_[2, 1:3], np.s_[0, ..., :], np.s_[2, 3, 4], np.s_[:, 1], np.s_[::-1, ..., -2]], ids=repr
)
def test_an_integer_index_drops_its_axis(device, key):
    assert_same(device.tensor(CUBE)[key], np.asarray(CUBE[key]))


@pytest.mark.parametrize("key", [None, np.s_[:, None, 1], np.s_[..., None], np.s_[None, 2, 3, 4, None]], ids=repr)
def test_none_adds_an_axis(device, key):
    assert_same(device.tensor(CUBE)[key], CUBE[key])


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (np.s_[::0], ValueError),
        (np.s_[:, -5], IndexError),
        (3, IndexError),
        (np.s_[0, 0, 0, 0], IndexError),
        (np.s_[..., ...], IndexError),
        ([0, 1], TypeError),
        (True, TypeError),
        (1.0, TypeError),
    ],
    ids=repr,
)
def test_other_indices_are_refused(device, key, error):
    with pytest.raises(error):
        device.tensor(CUBE)[key]


def test_views_share_memory(device):
    tensor = device.zeros(6, "int32")
    tensor.reshape(2, -1)[1].write([1, 2, 3])
    assert tensor.reshape((3, 2)).numpy().tolist() == [[0, 0], [0, 1], [2, 3]]
    assert am.Tensor(tensor[3:5].buffer, 4, "uint16").numpy().tolist() == [1, 0, 2, 0]


def test_item_gives_a_python_number(device):
    items = [device.tensor(*data).item() for data in [([[True]],), (2**64 - 1, "uint64"), ([1.5], "bfloat16")]]
    assert [(type(item), item) for item in items] == [(bool, True), (int, 2**64 - 1), (float, 1.5)]
    with pytest.raises(ValueError, match=r"one element|size 1"):
        device.tensor([1, 1]).item()


def test_truth_is_that_of_the_value(device):
    assert device.tensor([1])
    assert not device.tensor([0])
    with pytest.raises(ValueError, match="ambiguous"):
        bool(device.tensor([1, 1]))
