"""The ops that are not element-wise, in NumPy. Each has our op's name and arguments, and bounds its own error."""

import builtins
from functools import partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from op_harness import ROUNDOFF, Expected
from op_types import BOOL, FLOATS, I64, SIGNED, U64, UNSIGNED, cast, floating, limits, promote, wide

SUBNORMAL = 2.0**-149


def promoted(*arrays):
    dtype = reduce(promote, (x.dtype for x in arrays))
    return dtype, [cast(x, dtype) for x in arrays]


def sum_error(terms):
    """Relative to the sum of magnitudes. Roundings in any order add like a random walk; 4 is for the steps around."""
    return ROUNDOFF * (4 + np.sqrt(terms))


def summed(function, operands, dtype):
    """For a function that adds up products of its operands. Small integers give exact sums."""
    operands = [wide(x) for x in operands]
    magnitude = function(*map(np.abs, operands))
    exact = builtins.all((x == np.rint(x)).all() for x in operands) and np.all(magnitude < 2**24)
    terms = function(*map(np.ones_like, operands))
    return Expected(function(*operands), dtype, 0.0 if exact else sum_error(terms) * magnitude)


def divided(expected, count):
    values = expected.values / count
    return Expected(values, expected.dtype, expected.slack / count + 2 * ROUNDOFF * np.abs(values))


def moving(function):
    return lambda *arguments, **options: Expected.exactly(function(*arguments, **options))


copy, pad, ascontiguousarray = moving(np.copy), moving(np.pad), moving(np.copy)
concatenate = moving(lambda tensors, axis=0: np.concatenate(promoted(*tensors)[1], axis))
stack = moving(lambda tensors, axis=0: np.stack(promoted(*tensors)[1], axis))
astype = moving(cast)


def gather(function, x, indices, axis):
    """An index that is out of range reads an extra element at the end of the axis."""
    extent, widths = x.shape[axis], [(0, 0)] * x.ndim
    widths[axis] = (0, 1)
    missing = np.nan if x.dtype in FLOATS else limits(x.dtype)[x.dtype not in SIGNED]
    places = [i % extent if -extent <= i < extent else extent for i in indices.ravel().tolist()]
    padded = np.pad(x, widths, constant_values=np.array(missing, x.dtype))
    return Expected.exactly(function(padded, np.array(places, I64).reshape(indices.shape), axis))


def take(x, indices, axis=None):
    return gather(np.take, x.ravel(), indices, 0) if axis is None else gather(np.take, x, indices, axis)


def take_along_axis(x, indices, axis=-1):
    return gather(np.take_along_axis, x, indices, axis)


def diag_gather(x, offset, columns):
    result = np.zeros((*x.shape[:-1], columns), x.dtype)
    for i, k in np.ndindex(result.shape[-2:]):
        if 0 <= offset + k - i < x.shape[-1]:
            result[..., i, k] = x[..., i, offset + k - i]
    return Expected.exactly(result)


def resize(x, size, *, axis, mode):
    extent, i = x.shape[axis], np.arange(size)
    if mode == "nearest":
        return Expected.exactly(np.take(x, i * extent // builtins.max(size, 1), axis))
    places = (i + 0.5) * extent / size - 0.5 if mode == "linear" else i * (extent - 1) / builtins.max(size - 1, 1)
    weights = np.maximum(1 - np.abs(np.clip(places, 0, extent - 1)[:, None] - np.arange(extent)), 0)
    values = np.moveaxis(np.moveaxis(wide(x), axis, -1) @ weights.T, -1, axis)
    # A place in float32 is uncertain in proportion to the extent.
    return Expected(values, x.dtype, ROUNDOFF * (4 + 4 * extent) * np.abs(wide(x)).max(axis, keepdims=True))


def sum(x, axis=None, **options):
    if x.dtype in FLOATS:
        return summed(partial(np.sum, axis=axis, **options), [x], x.dtype)
    return Expected.exactly(np.sum(x, axis, U64 if x.dtype in UNSIGNED else I64, **options))


def prod(x, axis=None, **options):
    if x.dtype not in FLOATS:
        return Expected.exactly(np.prod(x, axis, U64 if x.dtype in UNSIGNED else I64, **options))
    values = np.prod(wide(x), axis, **options)
    inexact = np.sum(np.abs(np.frexp(wide(x))[0]) != 0.5, axis, **options)  # Powers of two round nothing.
    return Expected(values, x.dtype, ROUNDOFF * inexact * np.abs(values))


def mean(x, axis=None, **options):
    total = partial(np.sum, axis=axis, **options)
    return divided(summed(total, [x], floating(x.dtype)), total(np.ones(x.shape)))


def mean_of_squares(x, axis=None, **options):
    total = partial(np.sum, axis=axis, **options)
    return divided(summed(lambda x: total(x * x), [x], floating(x.dtype)), total(np.ones(x.shape)))


def choosing(function, dtype=None):
    def reference(x, axis=None, **options):
        return Expected(function(wide(x) if x.dtype in FLOATS else x, axis, **options), dtype or x.dtype)

    return reference


min, max = choosing(np.min), choosing(np.max)
all, any = choosing(np.all, BOOL), choosing(np.any, BOOL)
argmin, argmax = choosing(np.argmin, I64), choosing(np.argmax, I64)


def softmax_weights(scores, mask, axis, score_error):
    """Returns the weights and their error. An error in a score is a relative one in its exponential."""
    if mask is not None and mask.dtype == BOOL:
        scores = np.where(mask, scores, -np.inf)
    elif mask is not None:
        scores = scores + wide(mask)
        score_error = score_error + ROUNDOFF * np.abs(scores)
    top = np.max(scores, axis, keepdims=True, initial=-np.inf)
    powers = np.exp(scores - top)
    weights = np.where(top == -np.inf, 0, powers / powers.sum(axis, keepdims=True))
    error = np.where(weights > 0, weights * (score_error + ROUNDOFF * (8 + top - scores)), 0)
    error += weights * (error.sum(axis, keepdims=True) + sum_error(scores.shape[axis] if scores.ndim else 1))
    return weights, error + 4 * SUBNORMAL * (weights > 0)


def softmax(x, axis=-1, *, scale=1.0, mask=None):
    scores = wide(x) * np.float32(scale)
    weights, error = softmax_weights(scores, mask, axis, ROUNDOFF * np.abs(scores) * (scale != 1))
    return Expected(weights, x.dtype, error)


def normalized(x, weight, bias, epsilon, centred):
    values, count = wide(x), x.shape[-1]
    shift_error = sum_error(count) * np.abs(values).sum(-1, keepdims=True) / count if centred else 0
    values = values - (values.sum(-1, keepdims=True) / count if centred else 0)
    factor = 1 / np.sqrt((values * values).sum(-1, keepdims=True) / count + np.float32(epsilon))
    factor = factor * (1 if weight is None else wide(weight))
    result = values * factor + (0 if bias is None else wide(bias))
    error = (np.abs(values) * (sum_error(count) + 4 * ROUNDOFF) + shift_error) * np.abs(factor)
    return Expected(result, x.dtype, np.nan_to_num(error) + ROUNDOFF * np.abs(result))


def rms_norm(x, weight=None, epsilon=1e-5):
    return normalized(x, weight, None, epsilon, centred=False)


def layer_norm(x, weight=None, bias=None, epsilon=1e-5):
    return normalized(x, weight, bias, epsilon, centred=True)


def matmul(a, b):
    dtype, (a, b) = promoted(a, b)
    return summed(np.matmul, [a, b], dtype) if dtype in FLOATS else Expected.exactly(a @ b)


def linear(x, weights, residual=None):
    residual = np.zeros(()) if residual is None else residual
    return summed(lambda x, w, r: x @ w.T + r, [x, weights.values, residual], x.dtype)


def embedding(table, ids):
    return take(table.values, np.where(ids < 0, len(table.values), ids), 0)


def windows(x, size, stride, padding, dilation, fill=0):
    """[batch, channels, *places, *window]."""
    axes = x.ndim - 2
    size, stride, dilation = (np.broadcast_to(value, axes) for value in (size, stride, dilation))
    widths = np.broadcast_to(np.reshape(padding, (-1, 1)) if np.ndim(padding) < 2 else padding, (axes, 2))
    padded = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=np.array(fill, x.dtype))
    views = sliding_window_view(padded, (size - 1) * dilation + 1, range(2, x.ndim))
    return views[:, :, *(slice(None, None, step) for step in (*stride, *dilation))]


def conv(x, weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1):
    axes = x.ndim - 2

    def correlate(x, weight, bias):
        patches = np.split(windows(x, weight.shape[2:], stride, padding, dilation), groups, 1)
        inner = [1, *range(-axes, 0)]
        parts = [np.tensordot(a, b, (inner, inner)) for a, b in zip(patches, np.split(weight, groups), strict=True)]
        return np.moveaxis(np.concatenate(parts, -1) + bias, -1, 1)

    dtype, _ = promoted(*(array for array in (x, weight, bias) if array is not None))
    return summed(correlate, [x, weight, 0 if bias is None else bias], dtype)


def pooled(function, x, size, stride=None, padding=0, dilation=1, fill=0):
    return function(windows(x, size, stride or size, padding, dilation, fill), tuple(range(2 - x.ndim, 0)))


def max_pool(x, size, **window):
    values = wide(x) if x.dtype in FLOATS else x
    return Expected(pooled(np.max, values, size, fill=limits(x.dtype)[0], **window), x.dtype)


def sum_pool(x, size, **window):
    return summed(lambda x: pooled(np.sum, x, size, **window), [x], x.dtype)


def avg_pool(x, size, count_padding=True, **window):
    return divided(sum_pool(x, size, **window), pooled(np.sum, np.ones(x.shape), size, fill=count_padding, **window))


def rope(x, cos, sin, pairs="halves"):
    half = x.shape[-1] // 2
    first, second = (np.s_[..., :half], np.s_[..., half:]) if pairs == "halves" else (np.s_[..., ::2], np.s_[..., 1::2])
    values, error = np.empty(x.shape), np.empty(x.shape)
    for own, other, sign in ((first, second, -1), (second, first, 1)):
        c, s = (wide(table[own] if table.shape[-1] == x.shape[-1] else table) for table in (cos, sin))
        along, across = wide(x[own]) * c, sign * wide(x[other]) * s
        values[own], error[own] = along + across, ROUNDOFF * (np.abs(along) + np.abs(across))
    return Expected(values, x.dtype, error)


def rotate_half(x):
    first, second = np.split(x, 2, -1)
    return Expected.exactly(np.concatenate([-second, first], -1))


def attention(queries, keys, values, *, mask=None, causal=False, scale=None):
    dtype, _ = promoted(queries, keys, values)
    heads, n, head_size = queries.shape[-3:]
    keys, values = (np.repeat(wide(x), heads // x.shape[-3], -3) for x in (keys, values))
    scaled, m = wide(queries) * (head_size**-0.5 if scale is None else scale), keys.shape[-2]
    scores = np.where(np.tri(n, m, m - n, bool) | (not causal), scaled @ keys.mT, -np.inf)
    weights, error = softmax_weights(scores, mask, -1, sum_error(head_size) * (np.abs(scaled) @ np.abs(keys.mT)))
    rounding = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(dtype.name, 0)  # The weights have the type of the values.
    return Expected(weights @ values, dtype, (error + (sum_error(m) + rounding) * weights) @ np.abs(values))
