"""The element types, the rules that join them, and values that cover their ranges."""

import ml_dtypes
import numpy as np

BOOL, F16, BF16, F32 = map(np.dtype, (bool, np.float16, ml_dtypes.bfloat16, np.float32))
SIGNED = I8, I16, I32, I64 = [np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)]
UNSIGNED = U8, U16, U32, U64 = [np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)]
INTEGERS = [*SIGNED, *UNSIGNED]
FLOATS = [F16, BF16, F32]
TYPES = [BOOL, *INTEGERS, *FLOATS]


def promote(a, b):
    """None where the pair is refused."""
    if BF16 in (a, b):
        other = b if a == BF16 else a
        return BF16 if other == BF16 or other.itemsize == 1 else F32
    result = np.promote_types(a, b)
    if result == np.float64:
        return F32 if a in FLOATS or b in FLOATS else None
    return result


def floating(dtype):
    return dtype if dtype in FLOATS else F32


def limits(dtype):
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def wide(x):
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        return np.asarray(x).astype(np.float64)


def narrow(x, dtype):
    """Rounds to a floating type as the ops do: through float32."""
    with np.errstate(all="ignore"):
        return np.asarray(x).astype(F32).astype(dtype)


def wrap(integers, dtype):
    """From Python integers of any size."""
    integers = np.asarray(integers, object)
    return integers.astype(BOOL) if dtype == BOOL else np.asarray(integers % 2**64, object).astype(U64).astype(dtype)


def cast(x, dtype):
    if dtype in FLOATS:
        return narrow(x, dtype)
    if x.dtype not in FLOATS:
        return x.astype(dtype)
    if dtype == BOOL:
        return wide(x) != 0
    low, high = limits(dtype)
    saturate = np.frompyfunc(lambda value: int(min(max(value, low), high)), 1, 1)
    return wrap(saturate(np.where(np.isnan(wide(x)), 0, wide(x))), dtype)


def special_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = limits(dtype)
        # Odd values above 2^24 and 2^53 show a detour through a floating type.
        edges = [0, 1, 2, 3, 7, 63, 64, 2**24 + 1, 2**31, 2**32, 2**53 + 1, high // 2 + 1, high - 1, high, -low]
        return np.array(sorted({v for edge in edges for v in (edge, -edge) if low <= v <= high}), dtype)
    info = ml_dtypes.finfo(dtype)
    epsilon = float(info.eps)
    ends = [info.smallest_subnormal, info.smallest_normal, info.max, np.inf, np.nan]
    ties = [0.5 - epsilon / 4, 0.5, 1.5, 2.5, 1 / epsilon + 1]
    edges = wide(
        [0, 0.1, 1 - epsilon / 2, 1, 1 + epsilon, 2, 3, np.pi / 2, 50, 88.5, 89, 100, *ties, *map(float, ends)]
    )
    return narrow(np.concatenate([edges, -edges]), dtype)


class Draw:
    """Seeded arrays."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def normal(self, *shape, dtype=F32, scale=1.0, shift=0.0):
        return narrow(self.rng.standard_normal(shape) * scale + shift, dtype)

    def integers(self, *shape, dtype=F32, low=-3, high=3):
        """Sums of small ones are exact in any order, so one lost term shows however long the sum is."""
        return np.asarray(self.rng.integers(low, high + 1, shape)).astype(dtype)

    def mask(self, *shape):
        return np.asarray(self.rng.random(shape) < 0.6)

    def spread(self, *shape, dtype=F32):
        """Every exponent, or every bit length, is equally likely. There is no NaN."""
        if dtype == BOOL:
            return self.mask(*shape)
        size = int(np.prod(shape))
        values = np.frombuffer(self.rng.bytes(size * dtype.itemsize), dtype)
        if dtype in FLOATS:
            return np.where(np.isnan(wide(values)), dtype.type(1), values).reshape(shape)
        return (values >> self.rng.integers(0, 8 * dtype.itemsize, size).astype(dtype)).reshape(shape)

    def whole_range(self, *shape, dtype=F32):
        """A spread, up to half of which gives way to the special values."""
        values = self.spread(*shape, dtype=dtype).ravel()
        special = self.rng.permutation(special_values(dtype))[: values.size // 2]
        values[self.rng.choice(values.size, special.size, replace=False)] = special
        return values.reshape(shape)

    def moderate(self, size, dtype):
        """Where functions bend, which a spread over all exponents seldom reaches."""
        if dtype in FLOATS:
            return self.normal(size, dtype=dtype, scale=self.rng.choice([0.5, 4, 50], size))
        return self.integers(size, dtype=dtype, low=max(limits(dtype)[0], -9), high=min(limits(dtype)[1], 9))

    def operands(self, dtype, count):
        """Every value for one operand of up to 16 bits; else every combination of special values, and random ones."""
        if count == 1 and dtype != BOOL and dtype.itemsize <= 2:
            return [np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)]
        size = 20000 if count == 1 else 2000
        grid = np.meshgrid(*[special_values(dtype)] * min(count, 2))
        grid += (self.rng.permutation(grid[0].ravel()),) * (count - len(grid))
        return [np.concatenate([x.ravel(), self.spread(size, dtype=dtype), self.moderate(size, dtype)]) for x in grid]
