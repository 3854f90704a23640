"""Tensors of more than 2^31 elements. Only the places where a 32-bit index would go wrong are read back."""

import numpy as np
import pytest
import table_reference
from op_harness import GUARD_BYTES, assert_matches
from op_types import F16, I64, U8, Draw

import anymetal as am

SIZE = 2**31 + 2**16
COLUMNS = 2**15
ROWS = SIZE // COLUMNS
EDGES = [slice(0, 64), slice(2**31 - 32, 2**31 + 32), slice(SIZE - 64, SIZE)]
EDGE_ROWS = [slice(0, 2), slice(ROWS - 4, ROWS)]


@pytest.fixture
def roomy(device):
    if "emulator" in device.info.description:
        pytest.skip("the emulator would take minutes over 2^31 elements, to run the CPU's kernels again")
    if device.info.memory_bytes < 15 * 2**30:
        pytest.skip("tensors of 2^31 elements need a device with 16 GB")
    yield device
    device.synchronize()
    device.trim()


@pytest.fixture
def gpu(roomy):
    if roomy.name.startswith("cpu"):
        pytest.skip("floating ops on 2^31 elements take too long on the CPU")
    return roomy


def marked(device):
    """Returns zeros with values from 1 to 199 at the edges, and those values."""
    x, marks = device.zeros(SIZE, U8), Draw(0).integers(len(EDGES), 64, dtype=U8, low=1, high=199)
    for edge, values in zip(EDGES, marks, strict=True):
        x[edge].write(values)
    return x, marks


def edges(x):
    return np.stack([x[edge].numpy() for edge in EDGES])


def test_elementwise_ops_and_take(roomy):
    x, marks = marked(roomy)
    am.add(x, 1, out=x)
    np.testing.assert_array_equal(edges(x), marks + 1)
    indices = roomy.tensor([2**31, SIZE - 1, -SIZE, -1, SIZE], I64)
    assert am.take(x, indices).numpy().tolist() == [*(marks[[1, 2, 0, 2], [32, 63, 0, 63]] + 1), 255]


def test_broadcasting(roomy):
    draw = Draw(1)
    column, row = draw.spread(ROWS, 1, dtype=U8), draw.spread(COLUMNS, dtype=U8)
    result = roomy.tensor(column) ^ roomy.tensor(row)
    for rows in EDGE_ROWS:
        assert_matches(result[rows], column[rows] ^ row)


def test_concatenate(roomy):
    width, draw = 2**29, Draw(2)
    parts, marks = [roomy.zeros((3, width), U8) for _ in "ab"], draw.spread(2, 3, 2, 64, dtype=U8) | 1
    ends = [slice(0, 64), slice(width - 64, width)]
    for part, row, end in np.ndindex(2, 3, 2):
        parts[part][row, ends[end]].write(marks[part, row, end])
    memory, guard = roomy.empty(6 * width + 2 * GUARD_BYTES, U8), draw.spread(GUARD_BYTES, dtype=U8) | 1
    neighbours = [memory[:GUARD_BYTES], memory[-GUARD_BYTES:]]
    for neighbour in neighbours:
        neighbour.write(guard)
    result = am.concatenate(parts, 1, out=memory[GUARD_BYTES:-GUARD_BYTES].reshape(3, 2 * width))
    for part, row, end in np.ndindex(2, 3, 2):
        assert_matches(result[row, part * width :][ends[end]], marks[part, row, end])
    for neighbour in neighbours:
        assert_matches(neighbour, guard)


def test_reductions(roomy):
    x, marks = marked(roomy)
    x[2**31 + 100 :][:1].write(np.array([200], U8))
    assert am.argmax(x).item() == 2**31 + 100
    assert am.sum(x).item() == marks.sum() + 200
    with pytest.raises(am.ArgumentError, match="int32"):
        am.argmax(x, out=roomy.empty((), "int32"))


def test_pad(roomy):
    x, marks = marked(roomy)
    result = am.pad(x, (3, 2), constant_values=201)
    np.testing.assert_array_equal(edges(result[3:]), marks)
    assert [*result[:3].numpy(), *result[-2:].numpy()] == [201] * 5


WEIGHTS = Draw(3).normal(32, 32, dtype=F16)

# Each maps [rows, 32] to as many rows, in our ops or in the reference's.
ROW_OPS = {
    "softmax": lambda ops, x, w: ops.softmax(x),
    "rms_norm": lambda ops, x, w: ops.rms_norm(x, w[0]),
    "layer_norm": lambda ops, x, w: ops.layer_norm(x, w[0], w[1]),
    "matmul": lambda ops, x, w: ops.matmul(x, w),
    "conv": lambda ops, x, w: ops.conv(x[:, None], w[:1, None, :3], w[1, :1], padding=1),
    "max_pool": lambda ops, x, w: ops.max_pool(x[:, None], 3, stride=1, padding=1),
    "rope": lambda ops, x, w: ops.rope(x, w[0], w[1]),
    "max": lambda ops, x, w: ops.max(x, 1),
    "resize": lambda ops, x, w: ops.resize(x, 33, axis=1, mode="linear"),
    "diag_gather": lambda ops, x, w: ops.diag_gather(x[:, None], 1, 32),
}


@pytest.mark.parametrize("name", ROW_OPS)
def test_a_stride_beyond_32_bits(roomy, name):
    host = Draw(4).normal(2, 32, dtype=F16)
    x = roomy.empty((SIZE // 32, 32), F16)[:: SIZE // 32 - 1]
    for row, values in enumerate(host):
        x[row].write(values)
    assert_matches(ROW_OPS[name](am, x, roomy.tensor(WEIGHTS)), ROW_OPS[name](table_reference, host, WEIGHTS))


@pytest.mark.parametrize("name", ROW_OPS)
def test_floating_ops(gpu, name):
    x, host = gpu.zeros((SIZE // 32, 32), F16), Draw(5).normal(len(EDGES), 2, 32, dtype=F16)
    places = [slice(edge.start // 32, edge.stop // 32) for edge in EDGES]
    for rows, values in zip(places, host, strict=True):
        x[rows].write(values)
    result = ROW_OPS[name](am, x, gpu.tensor(WEIGHTS))
    for rows, values in zip(places, host, strict=True):
        assert_matches(result[rows], ROW_OPS[name](table_reference, values, WEIGHTS))
