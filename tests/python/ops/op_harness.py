"""Lays operands out among guard bytes, runs ops, and compares their results with a reference's."""

import math
import os
from dataclasses import dataclass

import numpy as np
from op_types import BOOL, F16, F32, FLOATS, narrow, wide

import anymetal as am

GUARD_BYTES = 256
PATTERN = np.arange(130, 243, dtype=np.uint8)  # Its length is prime, so no row repeats its neighbour.
TINY = float(np.finfo(F32).smallest_normal)
ROUNDOFF = 2.0**-24

# Alone, each element-wise op costs a compile for each type, so that is left to machines that ask for it.
ALSO_EAGER = os.environ.get("ANYMETAL_TEST_EAGER_OPS", "").strip().lower() in {"1", "on", "true", "yes"}


def ulp(x):
    """The spacing of float32 at x, continued beyond its largest value."""
    return np.ldexp(1.0, np.frexp(np.maximum(np.abs(x), TINY))[1] - 24)


def flushes_subnormals(device):
    return device.name.startswith("metal")


def usable(device, x):
    """Without the subnormal values, where the device may take them for zero. Those of float16 are normal in float32."""
    if not flushes_subnormals(device) or x.dtype not in FLOATS or x.dtype == F16:
        return x
    return np.where(np.abs(wide(x)) < TINY, narrow(np.copysign(0, wide(x)), x.dtype), x)


@dataclass
class Expected:
    """A floating result passes if it is the rounding of something within `slack` of `values`; others must be equal."""

    values: np.ndarray
    dtype: np.dtype
    slack: np.ndarray | float = 0.0
    signed_zeros: bool = False

    @staticmethod
    def exactly(array):
        array = np.asarray(array)
        return Expected(array, array.dtype, signed_zeros=True)

    @property
    def shape(self):
        return np.shape(self.values)

    def accepts(self, actual, flushing):
        if self.dtype not in FLOATS:
            # By byte, since NumPy takes a bool that was never written for true.
            return (actual.view(np.uint8) if self.dtype == BOOL else actual) == self.values
        actual, values = wide(actual), wide(self.values)
        with np.errstate(all="ignore"):
            slack = np.where(np.isfinite(values), self.slack, 0)
            low, high = (wide(narrow(values + side * slack, self.dtype)) for side in (-1, 1))
            good = (low <= actual) & (actual <= high)
            if flushing:
                good |= (actual == 0) & (np.abs(values) - slack < TINY)
        if self.signed_zeros:
            good &= (values != 0) | (np.signbit(actual) == np.signbit(values))
        return np.where(np.isnan(values), np.isnan(actual), good)

    def faults(self, device, actual, inputs=()):
        """Lines that describe what is wrong, with the elements of `inputs` at the same places."""
        if (actual.shape, actual.dtype) != (self.shape, self.dtype):
            return [f"got {actual.dtype}{actual.shape}, expected {self.dtype}{self.shape}"]
        wrong = np.argwhere(~self.accepts(actual, flushes_subnormals(device)))

        def describe(index):
            def at(x):
                return np.broadcast_to(x, self.shape)[index].item()

            place = tuple(map(at, inputs)) or list(index)
            return f"  {place}: got {at(actual)!r}, expected {at(self.values)!r} +- {at(self.slack):.2g}"

        shown = [describe(tuple(index)) for index in wrong[:: max(1, len(wrong) // 5)][:6].tolist()]
        return [f"{len(wrong)} of {actual.size} elements are wrong", *shown] if shown else []


def assert_matches(tensor, expected):
    expected = expected if isinstance(expected, Expected) else Expected.exactly(expected)
    faults = expected.faults(tensor.device, tensor.numpy())
    assert not faults, "\n".join(faults)


# A layout gives the shape of the memory for a shape, and a view of it that suits both NumPy's arrays and our tensors.
def dense(shape):
    return shape, lambda memory: memory


def transposed(shape):
    order = (*range(len(shape) - 2), *reversed(range(len(shape))[-2:]))
    return tuple(shape[axis] for axis in order), lambda memory: memory.transpose(order)


def strided(shape):
    """The axes are in reverse order, with gaps between them. The first runs backwards, and the last skips."""
    steps = [-1 if axis == 0 else 1 for axis in range(len(shape) - 1)] + [2] * bool(shape)
    pairs = list(zip(shape, steps, strict=True))[::-1]
    key = [slice(extent, 0, -1) if step < 0 else slice(1, 1 + extent * step, step) for extent, step in pairs]
    return (3, *(extent * abs(step) + 1 for extent, step in pairs))[bool(shape) :], (
        lambda memory: memory[*(key or [1]), ...].T
    )


@dataclass
class Place:
    shape: tuple
    dtype: np.dtype
    layout: object = dense
    start: int = GUARD_BYTES

    @property
    def end(self):
        return self.start + math.prod(self.layout(self.shape)[0]) * self.dtype.itemsize

    def view(self, flat):
        memory_shape, view = self.layout(self.shape)
        return view(flat[self.start // self.dtype.itemsize : self.end // self.dtype.itemsize].reshape(memory_shape))


class Guarded:
    """Device memory that holds tensors at given places, and a known pattern everywhere else."""

    def __init__(self, device, places, first=None):
        self.places = places
        size = (max(place.end for place in places) + GUARD_BYTES) // 8 * 8
        if first is None:
            self.before = np.tile(PATTERN, size // PATTERN.size + 1)[:size]
        else:
            # Around an input is NaN, so that a stray read shows even when it is multiplied by zero.
            self.before = np.full(size, 255, np.uint8)
            self.on_host(self.before, places[0])[...] = first
        self.bytes = device.tensor(self.before)
        self.tensors = [p.view(am.Tensor(self.bytes.buffer, size // p.dtype.itemsize, p.dtype)) for p in places]

    @staticmethod
    def on_host(memory, place):
        return place.view(memory.view(place.dtype))

    def is_unchanged(self):
        return np.array_equal(self.bytes.numpy(), self.before)

    def faults(self, expected, inputs=()):
        """Checks the tensor at the last place, and that no byte outside it has changed."""
        after, place = self.bytes.numpy(), self.places[-1]
        faults = expected.faults(self.bytes.device, self.on_host(after, place).copy(), inputs)
        self.on_host(after, place)[...] = self.on_host(self.before, place)
        changed = np.flatnonzero(after != self.before) - place.start
        return faults + [f"{changed.size} guard bytes changed, at {changed[:8]} from the output"] * bool(changed.size)


def guarded_input(device, array, layout=dense):
    return Guarded(device, [Place(array.shape, array.dtype, layout)], array)


def guarded_output(device, expected, layout=dense):
    return Guarded(device, [Place(expected.shape, expected.dtype, layout)])


def check_batch(device, calls, *, layout=dense, eager=False):
    """Runs each (function, operands, expected) as `function(*operands, out=...)`, fused into a few kernels."""
    arrays = {id(x): x for _, operands, _ in calls for x in operands if isinstance(x, np.ndarray)}
    inputs = [guarded_input(device, x, layout) for x in arrays.values()]
    outputs = [guarded_output(device, expected, layout) for _, _, expected in calls]

    def run(tensors):
        by_id = dict(zip(arrays, tensors, strict=True))
        for (function, operands, _), output in zip(calls, outputs, strict=True):
            function(*(by_id.get(id(x), x) for x in operands), out=output.tensors[0])

    (run if eager else am.compile(run))([memory.tensors[0] for memory in inputs])
    report = []
    for (function, operands, expected), output in zip(calls, outputs, strict=True):
        if faults := output.faults(expected, operands):
            types = ", ".join(str(getattr(x, "dtype", x)) for x in operands)
            report += [f"{function.__name__}({types}) -> {expected.dtype}: {faults[0]}", *faults[1:]]
    assert not report, "\n".join(report)
    assert all(memory.is_unchanged() for memory in inputs)
