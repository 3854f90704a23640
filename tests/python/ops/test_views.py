"""Views, broadcasting and overlapping outputs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from op_harness import assert_matches, dense, guarded_input, strided
from op_types import F32, I32, Draw
from view_table import VIEW_ROWS

import anymetal as am

WORK = ["dispatches", "device_to_device_copies", "driver_allocations", "pool_hits"]


def work(device):
    return [device.counters()[name] for name in WORK]


@pytest.mark.parametrize("layout", [dense, strided])
@pytest.mark.parametrize("row", VIEW_ROWS, ids=str)
def test_a_view_is_numpys_and_copies_nothing(device, row, layout):
    x, *arguments = row.arguments
    memory = guarded_input(device, x, layout)
    before = work(device)
    view = getattr(am, row.op)(memory.tensors[0], *arguments)
    assert work(device) == before
    assert_matches(view, row.call(getattr(np, row.op)))
    memory.bytes.write(~memory.before)
    assert_matches(view, ~row.call(getattr(np, row.op)))


def test_only_a_tensor_that_is_not_contiguous_is_copied_to_be_so(device):
    x = device.zeros((2, 3))
    same, other, copy = am.ascontiguousarray(x), am.ascontiguousarray(x.T), am.copy(x)
    x.write(np.ones((2, 3), F32))
    assert [tensor.numpy().sum() for tensor in (same, other, copy)] == [6, 0, 0]


@settings(max_examples=60)
@given(data=st.data())
def test_chains_of_views_are_numpys(device, data):
    host = np.arange(360, dtype=I32).reshape(3, 4, 5, 6)
    view = device.tensor(host)
    for _ in range(3):
        key = data.draw(arrays.basic_indices(host.shape, min_dims=1, max_dims=5, allow_newaxis=True))
        order = data.draw(st.permutations(range(host[key].ndim)))
        host, view = host[key].transpose(order), view[key].transpose(order)
        assert_matches(view, host)
        assert view.is_contiguous == host.flags.c_contiguous


steps = st.sampled_from([1, 2, -1])


@settings(max_examples=60)
@given(rows=steps, columns=steps, turned=st.booleans(), shape=st.sampled_from([(-1,), (2, -1), (-1, 2), (2, -1, 2)]))
def test_reshape_gives_a_view_where_numpy_does(device, rows, columns, turned, shape):
    base = Draw(0).normal(4, 8)
    tensor = device.tensor(base)
    host, view = ((x[::rows, ::columns].T if turned else x[::rows, ::columns]).reshape(shape) for x in (base, tensor))
    base += 1
    tensor.write(base)
    assert_matches(view, host)


@settings(max_examples=60)
@given(shapes=arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=2, min_side=0, max_side=4))
def test_operands_broadcast(device, shapes):
    draw = Draw(1)
    # Steps of 2 keep the number of distinct kernels small.
    a, b = (draw.normal(*shape, 2) for shape in shapes.input_shapes)
    assert_matches(device.tensor(a)[..., 0] - device.tensor(b)[..., 0], a[..., 0] - b[..., 0])


@st.composite
def runs(draw):
    """Three slices of one length, long enough for several threads to meet."""
    length, result = draw(st.sampled_from([5, 3000])), []
    for _ in range(3):
        step = draw(st.sampled_from([2, 3, -1, -2]))
        start = draw(st.integers(1, 4)) + (length * -step if step < 0 else 0)
        result.append(slice(start, start + length * step, step))
    return result


@settings(max_examples=80)
@given(keys=runs())
def test_out_may_overlap_the_inputs_in_any_way(any_device, keys):
    a, b, out = keys
    host = Draw(2).normal(9010)
    x = any_device.tensor(host)
    am.subtract(x[a], x[b], out=x[out])
    host[out] = host[a] - host[b]
    x[b] = x[a]
    host[b] = host[a].copy()
    assert_matches(x, host)


def test_out_may_be_an_input_transposed_or_broadcast(any_device):
    host = Draw(3).integers(70, 70)
    x = any_device.tensor(host)
    x += x.T
    x += x[3]
    host = host + host.T
    host = host + host[3]
    assert_matches(x, host)
    assert_matches(am.matmul(x, x, out=x), host @ host + 0)


def test_assignment_broadcasts_and_converts(device):
    host = np.zeros((4, 6), I32)
    x = device.tensor(host)
    host[1:3] = x[1:3] = 7
    host[3], x[3] = [1, -2, 2**31 - 1, 0, 0, 0], device.tensor([1.9, -2.9, 1e20, np.nan, 0, 0])
    host[::2, 1::2], x[::2, 1::2] = [4, 5, 6], device.tensor([4, 5, 6])
    host[0, 0] = x[0, 0] = -1
    assert_matches(x, host)
