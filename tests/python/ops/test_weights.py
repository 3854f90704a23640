import numpy as np
import pytest
from op_reference import FORMATS, QUANTIZED, normal, random_matrix, stored

import anymetal as am


@pytest.mark.parametrize("weight_format", FORMATS)
def test_encoding_gives_the_reference_bytes(weight_format):
    rng = np.random.default_rng(0)
    weights = normal(rng, 400, 64) * np.float32(10.0) ** rng.integers(-9, 4, (400, 1)).astype(np.float32)
    weights[0] = 0
    weights[1] = rng.integers(-254, 255, 64) / 2  # Ties, in rounding and for the largest magnitude.
    weights[1, [3, 9, 40, 50]] = [127, -127, -127, 127]
    blocks, values = stored(weights, weight_format)
    np.testing.assert_array_equal(am.encode_weights(weights, weight_format).ravel(), blocks)
    np.testing.assert_array_equal(am.decode_weights(blocks, weight_format).ravel(), values.ravel())


@pytest.mark.parametrize(
    ("weight_format", "weight"), [("f16", 1e6), *((name, bad) for name in QUANTIZED for bad in (np.nan, np.inf, 1e9))]
)
def test_a_weight_that_does_not_fit_is_refused(weight_format, weight):
    weights = np.ones(32, np.float32)
    weights[7] = weight
    with pytest.raises(am.ArgumentError, match=f"cannot be stored as {weight_format}"):
        am.encode_weights(weights, weight_format)


def test_quantising_needs_whole_blocks(device):
    with pytest.raises(am.ArgumentError, match="multiple of 32 columns"):
        am.WeightMatrix(device, np.ones((2, 48), np.float32), "q4_0")


@pytest.mark.parametrize("weight_format", FORMATS)
def test_embedding_reads_back_every_row_exactly(any_device, weight_format):
    table, values = random_matrix(any_device, np.random.default_rng(1), 37, 96, weight_format)
    ids = np.array([*range(36, -1, -1), 37, -1], np.int32)
    rows = am.embedding(table, any_device.tensor(ids)).numpy()
    np.testing.assert_array_equal(rows[:37], values[::-1])
    assert np.isnan(rows[37:]).all()


def test_a_matrix_of_many_slabs_is_converted_whole(device):
    weights = normal(np.random.default_rng(2), 4100, 2048)
    ids = np.arange(0, 4100, 7, dtype=np.int32)
    rows = am.embedding(am.WeightMatrix(device, weights, "q8_0"), device.tensor(ids)).numpy()
    np.testing.assert_array_equal(rows, stored(weights[ids], "q8_0")[1])
