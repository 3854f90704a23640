import gguf
import numpy as np
import pytest
from op_reference import (
    FORMATS,
    PLAIN,
    QUANTIZED,
    SUPER_BLOCKS,
    normal,
    random_matrix,
    random_super_blocks,
    stored,
    whole_blocks,
    worst_row_error,
)

import anymetal as am


@pytest.mark.parametrize("weight_format", [*PLAIN, *QUANTIZED])
def test_encoding_gives_the_reference_bytes(weight_format):
    rng = np.random.default_rng(0)
    weights = normal(rng, 400, 64) * np.float32(10.0) ** rng.integers(-9, 4, (400, 1)).astype(np.float32)
    weights[0] = 0
    weights[1] = rng.integers(-254, 255, 64) / 2  # Ties, in rounding and for the largest magnitude.
    weights[1, [3, 9, 40, 50]] = [127, -127, -127, 127]
    blocks, values = stored(weights, weight_format)
    np.testing.assert_array_equal(am.encode_weights(weights, weight_format).ravel(), blocks)
    np.testing.assert_array_equal(am.decode_weights(blocks, weight_format).ravel(), values.ravel())


@pytest.mark.parametrize("weight_format", SUPER_BLOCKS)
def test_super_blocks_decode_as_the_reference_does(weight_format):
    blocks, values = random_super_blocks(np.random.default_rng(0), 50, 512, weight_format)
    np.testing.assert_array_equal(am.decode_weights(blocks, weight_format).ravel(), values.ravel())


@pytest.mark.parametrize(("weight_format", "bound"), [("q4_k", 0.085), ("q5_k", 0.043), ("q6_k", 0.021)])
def test_the_reference_reads_encoded_super_blocks_as_the_weights(weight_format, bound):
    """The bounds are the noise of rounding normal numbers to 16, 32 and 64 levels."""
    rng = np.random.default_rng(0)
    weights = normal(rng, 60, 4096) * np.float32(10.0) ** rng.integers(-4, 5, (60, 1)).astype(np.float32)
    weights[1], weights[2], weights[3], weights[0] = np.abs(weights[1]), -np.abs(weights[2]), -3, 0
    values = gguf.dequantize(am.encode_weights(weights, weight_format).reshape(60, -1), SUPER_BLOCKS[weight_format])
    assert not values[0].any()
    assert worst_row_error(values[1:], weights[1:]) < bound


@pytest.mark.parametrize(
    ("weight_format", "weight"),
    [("f16", 1e6), *((name, bad) for name in QUANTIZED | SUPER_BLOCKS for bad in (np.nan, np.inf, 1e9, -3e38))],
)
def test_a_weight_that_does_not_fit_is_refused(weight_format, weight):
    weights = np.ones(256, np.float32)
    weights[7] = weight
    with pytest.raises(am.ArgumentError, match=f"cannot be stored as {weight_format}"):
        am.encode_weights(weights, weight_format)


def test_quantising_needs_whole_blocks(device):
    with pytest.raises(am.ArgumentError, match="multiple of 32 columns"):
        am.WeightMatrix(device, np.ones((2, 48), np.float32), "q4_0")


@pytest.mark.parametrize("weight_format", FORMATS)
def test_embedding_reads_back_every_row_exactly(any_device, weight_format):
    columns = whole_blocks(288, weight_format)
    table, values = random_matrix(any_device, np.random.default_rng(1), 37, columns, weight_format)
    ids = np.array([*range(36, -1, -1), 37, -1], np.int32)
    rows = am.embedding(table, any_device.tensor(ids)).numpy()
    np.testing.assert_array_equal(rows[:37], values[::-1])
    assert np.isnan(rows[37:]).all()


def test_a_matrix_of_many_slabs_is_converted_whole(device):
    weights = normal(np.random.default_rng(2), 4100, 2048)
    ids = np.arange(0, 4100, 7, dtype=np.int32)
    rows = am.embedding(am.WeightMatrix(device, weights, "q8_0"), device.tensor(ids)).numpy()
    np.testing.assert_array_equal(rows, stored(weights[ids], "q8_0")[1])
