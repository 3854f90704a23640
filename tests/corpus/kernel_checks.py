"""Random inputs, poisoned memory and float64 references for running other projects' kernels."""

import ml_dtypes
import numpy as np

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
ROUNDING = 2.0**-24  # The relative error of one operation on floats.
POISON = 0xFF  # A NaN in each floating type, and -1 in each signed one.
GUARD_BYTES = 1 << 15


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def rounded(values, dtype):
    return np.asarray(values).astype(dtype).astype(np.float64)


def ceil_div(count, size):
    return -(-count // size)


def round_up(count, size):
    return ceil_div(count, size) * size


class Memory:
    """An array on a device, with poison after it.

    Some kernels load whole tiles past the last row, and drop what they compute from them. The poison keeps that inside
    the buffer, and shows if such a value is used or anything is stored there.
    """

    def __init__(self, device, array):
        self.shape, self.dtype, self.size = array.shape, array.dtype, array.nbytes
        self.bytes = device.tensor(np.frombuffer(array.tobytes() + bytes([POISON]) * GUARD_BYTES, np.uint8))
        self.buffer = self.bytes.buffer

    def read(self):
        data = self.bytes.numpy()
        assert (data[self.size :] == POISON).all(), "the kernel wrote past the end"
        return data[: self.size].view(self.dtype).reshape(self.shape)


def poison(shape, dtype):
    return np.full(np.prod(shape) * np.dtype(dtype).itemsize, POISON, np.uint8).view(dtype).reshape(shape)


def assert_close(actual, expected, roundings, of=None):
    """Allows the rounding to the type of `actual`, and that many float roundings of `of`, by default the result."""
    assert actual.shape == expected.shape
    limits = ml_dtypes.finfo(actual.dtype)
    stored = np.maximum(np.abs(expected), float(limits.smallest_normal)) * float(limits.eps) / 2
    allowed = stored + roundings * ROUNDING * np.abs(expected if of is None else of)
    excess = np.nan_to_num(np.abs(actual.astype(np.float64) - expected) / allowed, nan=np.inf)
    worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
    assert excess[worst] <= 1, (
        f"{(excess > 1).sum()} of {excess.size} are wrong; {worst} is {actual[worst]}, not {expected[worst]}, "
        f"which is {excess[worst]:.3g} times the tolerance"
    )


def assert_product(actual, left, right, plus=0.0, roundings=8):
    """Checks `left @ right + plus`, summed in floats in any order.

    The terms have random signs, so the partial sums are small and the error stays within a few roundings of the sum of
    the magnitudes. A lost term, or products rounded to halves, would be far outside that.
    """
    assert_close(actual, left @ right + plus, roundings, of=np.abs(left) @ np.abs(right) + np.abs(plus))


def softmax(scores, sinks=-np.inf):
    """A sink is one more score, which takes its share and has no output."""
    top = np.maximum(scores.max(-1, keepdims=True), sinks)
    weights = np.exp(scores - top)
    return weights / (weights.sum(-1, keepdims=True) + np.exp(sinks - top))


def causal_mask(queries, keys):
    """What to add to the scores so that the last query sees all keys, and each earlier one a key fewer."""
    return np.where(np.tri(queries, keys, keys - queries, dtype=bool), 0, -np.inf)


def assert_attention(actual, q, k, v, *, scale, bias=0.0, sinks=-np.inf, cap=0.0):
    """The axes are batch, head, position and channel. Consecutive heads of `q` share one of `k` and `v`.

    A score's absolute error is the relative error of its weight, and scores reach about 5 here.
    """
    k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.mT * scale
    weights = softmax((cap * np.tanh(scores / cap) if cap else scores) + bias, sinks)
    assert_close(actual, weights @ v, 16, of=weights @ np.abs(v))
