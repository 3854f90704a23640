"""How arrays become weights. The values of the ops themselves are tested elsewhere."""

import ml_dtypes
import numpy as np
import pytest

import anymetal as am

# Each block reaches 127, so that its Q8_0 scale is 1 and every format here holds the values exactly.
WEIGHTS = np.arange(3 * 64, dtype=np.float32).reshape(3, 64) % 101
WEIGHTS[:, ::32] = 127


def rows_of(matrix):
    return am.embedding(matrix, matrix.device.tensor(range(matrix.rows))).numpy()


@pytest.mark.parametrize(("dtype", "stored"), [("<f4", "f32"), (">f2", "f16"), (ml_dtypes.bfloat16, "bf16")])
def test_a_matrix_keeps_or_converts_the_format_of_its_array(device, dtype, stored):
    array = np.asfortranarray(WEIGHTS.astype(dtype))
    for wanted in (None, "q8_0"):
        matrix = am.WeightMatrix(device, array, wanted)
        assert (matrix.format, matrix.rows, matrix.columns) == (wanted or stored, 3, 64)
        np.testing.assert_array_equal(rows_of(matrix), WEIGHTS)


def test_blocks(device):
    blocks = am.encode_weights(WEIGHTS, "q8_0")
    assert (blocks.dtype, blocks.shape) == (np.uint8, (3, 68))
    np.testing.assert_array_equal(am.decode_weights(blocks, "q8_0"), WEIGHTS, strict=True)
    np.testing.assert_array_equal(rows_of(am.WeightMatrix.from_blocks(device, blocks, "q8_0", 3, 64)), WEIGHTS)
    with pytest.raises(am.ArgumentError, match="204"):
        am.WeightMatrix.from_blocks(device, blocks, "q8_0", 4, 64)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda device: am.WeightMatrix(device, WEIGHTS[0]), "two axes"),
        (lambda device: am.WeightMatrix(device, WEIGHTS.astype(np.uint8)), "from_blocks"),
        (lambda device: am.WeightMatrix(device, WEIGHTS, "q3"), "q3.*q4_0"),
        (lambda _: am.encode_weights(WEIGHTS.astype(np.int32), "q4_0"), "must be float32"),
        (lambda _: am.encode_weights(WEIGHTS.reshape(4, 48), "q4_0"), "multiple of 32"),
        (lambda _: am.decode_weights(np.zeros(19, np.uint8), "q4_0"), "multiple of 18"),
    ],
)
def test_wrong_arrays_are_refused(device, action, message):
    with pytest.raises(am.ArgumentError, match=message):
        action(device)


def test_an_op_names_the_argument_of_a_wrong_type(device):
    with pytest.raises(TypeError, match=r"^weights must be an anymetal\.WeightMatrix, not ndarray$"):
        am.linear(device.zeros((1, 64)), WEIGHTS)
