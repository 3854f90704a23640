"""The ops in float64 NumPy, and inputs for them. Quantised weights come from the gguf package."""

import gguf
import ml_dtypes
import numpy as np

import anymetal as am

QUANTIZED = {name: gguf.GGMLQuantizationType[name.upper()] for name in ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1"]}
PLAIN = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
SUPER_BLOCKS = {name: gguf.GGMLQuantizationType[name.upper()] for name in ["q4_k", "q5_k", "q6_k"]}
FORMATS = [*PLAIN, *QUANTIZED, *SUPER_BLOCKS]


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def stored(weights, weight_format):
    """Returns the bytes that a file would hold, and the values that they stand for."""
    if weight_format in QUANTIZED:
        blocks = gguf.quantize(weights, QUANTIZED[weight_format])
        return blocks.ravel(), gguf.dequantize(blocks, QUANTIZED[weight_format]).astype(np.float64)
    narrow = weights.astype(PLAIN[weight_format])
    return narrow.view(np.uint8).ravel(), narrow.astype(np.float64)


def whole_blocks(columns, weight_format):
    return -(-columns // 256) * 256 if weight_format in SUPER_BLOCKS else columns


def random_super_blocks(rng, rows, columns, weight_format):
    """The gguf package reads these formats but does not write them, so every bit but the scales' is drawn."""
    kind = SUPER_BLOCKS[weight_format]
    halves = rng.integers(0, 1 << 16, (rows * columns // 256, gguf.GGML_QUANT_SIZES[kind][1] // 2), np.uint16)
    places, size = {"q4_k": ([0, 1], 300), "q5_k": ([0, 1], 700), "q6_k": ([-1], 1400)}[weight_format]
    scales = normal(rng, len(halves), len(places)) / (size * np.sqrt(columns))
    halves[:, places] = scales.astype(np.float16).view(np.uint16)
    blocks = halves.view(np.uint8).reshape(rows, -1)
    return blocks.ravel(), gguf.dequantize(blocks, kind).astype(np.float64)


def random_matrix(device, rng, rows, columns, weight_format):
    if weight_format in SUPER_BLOCKS:
        blocks, values = random_super_blocks(rng, rows, columns, weight_format)
    else:
        blocks, values = stored(normal(rng, rows, columns) / np.float32(np.sqrt(columns)), weight_format)
    return am.WeightMatrix.from_blocks(device, blocks, weight_format, rows, columns), values


def worst_row_error(actual, expected):
    """By row, so that one wrong token cannot hide among many. NaN never passes a comparison."""
    assert actual.shape == expected.shape
    return np.max(np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1))


def rms_norm(x, weight, epsilon):
    x = x.astype(np.float64)
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon) * weight


def silu(x):
    return x * np.exp(-np.logaddexp(0, -x))


def rope_table(capacity, head_size):
    angles = np.outer(np.arange(capacity), 10000.0 ** (-np.arange(0, head_size, 2) / head_size))
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).astype(np.float32)


def rotate(x, table, pairs):
    """x is [tokens, heads, head_size], from position 0 on."""
    half = x.shape[-1] // 2
    first, second = (np.s_[..., :half], np.s_[..., half:]) if pairs == "halves" else (np.s_[..., ::2], np.s_[..., 1::2])
    turns = table[: len(x), None, :, 0].astype(np.float64) + 1j * table[: len(x), None, :, 1]
    turned = (x[first] + 1j * x[second]) * turns
    result = np.empty(x.shape)
    result[first], result[second] = turned.real, turned.imag
    return result


def causal_attention(queries, keys, values):
    tokens, heads, head_size = queries.shape
    keys, values = (np.repeat(x, heads // x.shape[1], axis=1).transpose(1, 0, 2) for x in (keys, values))
    scores = queries.transpose(1, 0, 2) @ keys.transpose(0, 2, 1) / np.sqrt(head_size)
    scores = np.where(np.tri(tokens, dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return (weights / weights.sum(axis=-1, keepdims=True) @ values).transpose(1, 0, 2).reshape(tokens, -1)


def in_eight_bits(x):
    """Rounds each run of 32 to the multiples of a 127th of its largest."""
    runs = x.reshape(-1, 32)
    steps = np.abs(runs).max(axis=1, keepdims=True) / 127
    return (np.round(runs / steps) * steps).reshape(x.shape)
