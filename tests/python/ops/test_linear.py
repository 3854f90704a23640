import numpy as np
import pytest
from op_reference import (
    FORMATS,
    PLAIN,
    in_eight_bits,
    normal,
    random_matrix,
    random_super_blocks,
    rms_norm,
    silu,
    whole_blocks,
    worst_row_error,
)

import anymetal as am


def tolerance(device, weight_format):
    """Tuned versions round the tokens to 8 bits beside quantised weights, which costs about 0.5% in each product."""
    return 2e-2 if device.tuned and weight_format not in PLAIN else 5e-5


@pytest.mark.parametrize("weight_format", FORMATS)
@pytest.mark.parametrize(("rows", "columns"), [(37, 96), (150, 4640)])
def test_plain_product(any_device, weight_format, rows, columns):
    rng = np.random.default_rng(0)
    columns = whole_blocks(columns, weight_format)
    weights, values = random_matrix(any_device, rng, rows, columns, weight_format)
    for tokens in (1, 3, 75):
        x = normal(rng, tokens, columns)
        result = am.linear(any_device.tensor(x), weights).numpy()
        assert worst_row_error(result, x @ values.T) < tolerance(any_device, weight_format), tokens


@pytest.mark.parametrize(("weight_format", "gate_format"), [*((name, name) for name in FORMATS), ("q4_0", "f16")])
def test_norm_gate_and_residual(any_device, weight_format, gate_format):
    rng = np.random.default_rng(1)
    rows, columns = 150, whole_blocks(2144, weight_format)
    weights, values = random_matrix(any_device, rng, rows, columns, weight_format)
    gate, gate_values = random_matrix(any_device, rng, rows, columns, gate_format)
    norm_weight = normal(rng, columns)
    for tokens in (1, 21):
        x = normal(rng, tokens, columns) * 30
        residual = normal(rng, tokens, rows) / 10
        result = am.linear(
            any_device.tensor(x),
            weights,
            norm=(any_device.tensor(norm_weight), 50.0),
            gate=gate,
            residual=any_device.tensor(residual),
        ).numpy()
        normed = rms_norm(x, norm_weight, 50.0)
        expected = silu(normed @ gate_values.T) * (normed @ values.T) + residual
        error = worst_row_error(result, expected)
        if any_device.name != "cpu" or not any_device.tuned or weight_format in PLAIN:
            assert error < tolerance(any_device, weight_format), tokens
            continue
        # The gate multiplies the noise of rounding, so the reference rounds as the CPU does, where it does.
        rounded = in_eight_bits(normed)
        expected = silu((normed if gate_format in PLAIN else rounded) @ gate_values.T) * (rounded @ values.T) + residual
        assert min(error, worst_row_error(result, expected)) < 1e-3, tokens


@pytest.mark.parametrize("weight_format", [name for name in FORMATS if name not in PLAIN])
def test_tokens_that_fit_eight_bits_lose_nothing(device, weight_format):
    rng = np.random.default_rng(2)
    columns = whole_blocks(96, weight_format)
    weights, values = random_matrix(device, rng, 5000, columns, weight_format)
    x = rng.integers(-127, 128, (8, columns)).astype(np.float32)
    x[0], x[1] = 127, -127  # The largest sums of levels.
    x[:, ::32] = 127
    assert worst_row_error(am.linear(device.tensor(x), weights).numpy(), x @ values.T) < 1e-6


@pytest.mark.parametrize("weight_format", ["f32", "bf16"])
def test_odd_shapes_and_unaligned_tokens(any_device, weight_format):
    rng = np.random.default_rng(3)
    for rows, columns, tokens in [(1, 1, 1), (19, 13, 2), (19, 13, 11), (37, 96, 1)]:
        weights, values = random_matrix(any_device, rng, rows, columns, weight_format)
        flat = normal(rng, 1 + tokens * columns)
        result = am.linear(any_device.tensor(flat)[1:].reshape((tokens, columns)), weights).numpy()
        assert worst_row_error(result, flat[1:].reshape(tokens, columns) @ values.T) < 5e-5


@pytest.mark.parametrize("weight_format", ["f16", "q4_0", "q5_1", "q4_k", "q6_k"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_the_whole_range_of_float32(any_device, weight_format, repeats):
    rng = np.random.default_rng(4)
    columns = whole_blocks(96, weight_format)
    weights, values = random_matrix(any_device, rng, 37, columns, weight_format)
    x = normal(rng, 5, columns) * np.array([[1e-20], [1e20], [0], [1], [1]], np.float32)
    x[3, 40], x[4, 7] = np.nan, np.inf
    result = am.linear(any_device.tensor(np.tile(x, (repeats, 1))), weights).numpy()
    assert worst_row_error(result[:2], x[:2] @ values.T) < tolerance(any_device, weight_format)
    assert (result[2] == 0).all()
    assert not np.isfinite(result[3:5]).any()


@pytest.mark.parametrize("gate_format", [None, "f32", "f16"])
def test_a_residual_that_repeats_one_row(any_device, gate_format):
    rng = np.random.default_rng(7)
    weights, values = random_matrix(any_device, rng, 37, 96, "f32")
    gate, gate_values = random_matrix(any_device, rng, 37, 96, gate_format) if gate_format else (None, None)
    x, bias = normal(rng, 11, 96), normal(rng, 37)
    residual = am.broadcast_to(any_device.tensor(bias), (11, 37))
    result = am.linear(any_device.tensor(x), weights, gate=gate, residual=residual).numpy()
    assert worst_row_error(result, x @ values.T * (silu(x @ gate_values.T) if gate else 1) + bias) < 5e-5


def test_a_matrix_that_is_expanded_in_slabs(device):
    rng = np.random.default_rng(6)
    blocks, values = random_super_blocks(rng, 101, 4096, "q4_k")
    weights = am.WeightMatrix.from_blocks(device, np.tile(blocks, 83), "q4_k", 83 * 101, 4096)
    x = normal(rng, 9, 4096)
    result = am.linear(device.tensor(x), weights).numpy()
    assert worst_row_error(result, np.tile(x @ values.T, 83)) < tolerance(device, "q4_k")


def test_a_gate_far_from_zero_stays_finite(any_device):
    identity = am.WeightMatrix(any_device, np.eye(8, dtype=np.float32))
    x = np.array([[-1e10, -200, -88, -20, 0, 20, 200, 1e10]], np.float32)
    result = am.linear(any_device.tensor(x), identity, gate=identity).numpy()
    np.testing.assert_allclose(result, silu(x.astype(np.float64)) * x, rtol=1e-5, atol=1e-30)


def test_a_traced_chain_matches_eager_calls(device):
    rng = np.random.default_rng(5)
    layers = [random_matrix(device, rng, 2144, 2144, "q4_0")[0] for _ in range(2)]
    for tokens in (1, 21):
        x = device.tensor(normal(rng, tokens, 2144))

        def chain(x=x):
            for weights in layers * 6:
                x = am.linear(x, weights, residual=x)
            return x

        program = am.trace(device, chain)
        for _ in range(5):
            x.write(normal(rng, tokens, 2144))
            np.testing.assert_array_equal(program.run().numpy(), chain().numpy())


def test_shape_errors_give_both_shapes(device):
    weights = am.WeightMatrix(device, np.ones((4, 8), np.float32))
    assert am.linear(device.zeros((0, 8), "float32"), weights).shape == (0, 4)
    with pytest.raises(am.ArgumentError, match=r"linear: 'x' has the shape \(2, 9\).*columns of the weights \(4, 8\)"):
        am.linear(device.zeros((2, 9), "float32"), weights)
    with pytest.raises(am.ArgumentError, match=r"'residual' must have the shape \(2, 4\)"):
        am.linear(device.zeros((2, 8), "float32"), weights, residual=device.zeros((2, 8), "float32"))
    with pytest.raises(am.ArgumentError, match=r"'x'.*float.*int32"):
        am.linear(device.zeros((2, 8), "int32"), weights)
