from itertools import pairwise

import numpy as np
import pytest
from op_reference import causal_attention, normal, rope_table, rotate, worst_row_error

import anymetal as am


class Layer:
    """A cache that starts full of NaN, so that reading an entry that was never written shows."""

    def __init__(self, device, heads, kv_heads, head_size, capacity, dtype, pairs):
        self.device, self.pairs, self.dtype, self.head_size = device, pairs, dtype, head_size
        self.bounds = [heads * head_size, (heads + kv_heads) * head_size]
        self.width = (heads + 2 * kv_heads) * head_size
        self.table = rope_table(capacity, head_size)
        self.device_table = device.tensor(self.table)
        self.keys, self.values = (device.tensor(np.full((kv_heads, capacity, head_size), np.nan, dtype)) for _ in "kv")

    def attend(self, qkv, position):
        first, second = self.bounds
        return am.cached_attention(
            qkv[:, :first],
            qkv[:, first:second],
            qkv[:, second:],
            position,
            rope_table=self.device_table,
            rope_pairs=self.pairs,
            key_cache=self.keys,
            value_cache=self.values,
        )

    def run(self, qkv, position):
        return self.attend(self.device.tensor(qkv), self.device.tensor(np.array([position], np.int32))).numpy()

    def expected(self, qkv):
        queries, keys, values = (x.reshape(len(qkv), -1, self.head_size) for x in np.split(qkv, self.bounds, axis=1))
        keys = rotate(keys, self.table, self.pairs).astype(self.dtype).astype(np.float64)
        return causal_attention(rotate(queries, self.table, self.pairs), keys, values.astype(self.dtype))


@pytest.mark.parametrize(
    ("heads", "kv_heads", "head_size", "dtype", "pairs"),
    [
        (9, 3, 64, np.float16, "halves"),
        (6, 1, 128, np.float16, "adjacent"),
        (2, 2, 16, np.float32, "adjacent"),
        (2, 1, 256, np.float32, "halves"),
        (2, 1, 80, np.float16, "halves"),
        (3, 3, 6, np.float32, "halves"),
    ],
)
def test_chunks_and_single_tokens_match_one_pass(any_device, heads, kv_heads, head_size, dtype, pairs):
    layer = Layer(any_device, heads, kv_heads, head_size, 160, dtype, pairs)
    qkv = normal(np.random.default_rng(0), 160, layer.width)
    cuts = [0, 1, 2, 75, 76, 79, 159, 160]
    result = np.concatenate([layer.run(qkv[begin:end], begin) for begin, end in pairwise(cuts)])
    assert worst_row_error(result, layer.expected(qkv)) < (2e-3 if dtype == np.float16 else 1e-5)


def test_a_traced_step_follows_its_position_through_a_long_cache(device):
    layer = Layer(device, 4, 2, 64, 1100, np.float16, "halves")
    qkv = normal(np.random.default_rng(1), 1100, layer.width) * 2
    expected = layer.expected(qkv)
    token, position = device.tensor(qkv[:1]), device.zeros((1,), "int32")
    step = am.trace(device, lambda: layer.attend(token, position))
    filled = 0
    for place in (254, 255, 256, 257, 511, 512, 513, 1098, 1099):
        layer.run(qkv[filled:place], filled)
        token.write(qkv[place : place + 1])
        position.write(np.array([place], np.int32))
        assert worst_row_error(step.run().numpy(), expected[place : place + 1]) < 2e-3, place
        filled = place + 1


@pytest.mark.parametrize(("position", "tokens"), [(8, 1), (-1, 1), (6, 4), (-2, 4), (2**31 - 1, 4)])
def test_a_token_outside_the_cache_gives_nan_and_writes_nothing(any_device, position, tokens):
    layer = Layer(any_device, 2, 2, 64, 8, np.float16, "halves")
    qkv = normal(np.random.default_rng(2), 10, layer.width)
    layer.run(qkv[:8], 0)
    before = layer.values.numpy()
    inside = 2 if position == 6 else 0
    result = layer.run(qkv[6 : 6 + tokens], position)
    assert np.isfinite(result[:inside]).all()
    assert np.isnan(result[inside:]).all()
    np.testing.assert_array_equal(layer.values.numpy(), before)


def test_nan_in_a_key_reaches_later_tokens(any_device):
    layer = Layer(any_device, 1, 1, 64, 8, np.float16, "halves")
    qkv = normal(np.random.default_rng(3), 5, layer.width)
    qkv[2, 70] = np.nan
    result = np.concatenate([layer.run(qkv[:4], 0), layer.run(qkv[4:], 4)])
    assert np.isfinite(result[:2]).all()
    assert np.isnan(result[2:]).all()


def test_heads_must_divide_evenly(device):
    layer = Layer(device, 3, 2, 16, 8, np.float32, "halves")
    with pytest.raises(am.ArgumentError, match=r"multiple of 2 heads of 16 columns, but its shape is \(1, 48\)"):
        layer.run(np.zeros((1, layer.width), np.float32), 0)
