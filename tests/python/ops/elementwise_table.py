"""Each element-wise op, with its meaning in float64 and in Python's integers, and the error that it may have."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from op_harness import Expected, ulp
from op_types import BOOL, F32, FLOATS, INTEGERS, TYPES, cast, floating, narrow, promote, wide, wrap

NUMBERS = [*INTEGERS, *FLOATS]
BITS = [BOOL, *INTEGERS]


@dataclass(frozen=True)
class Op:
    real: Callable | None
    integer: Callable | None = None  # With none, integers become float32.
    ulps: float | Callable = 0  # In float32, before the result is rounded. With 0 it is correctly rounded.
    inputs: int = 1
    types: tuple = tuple(TYPES)
    gives_bool: bool = False
    signed_zeros: bool = True

    def expected(self, *operands):
        dtype = reduce(promote, (x.dtype for x in operands))
        dtype = dtype if self.integer else floating(dtype)
        operands = [cast(x, dtype) for x in operands]
        if dtype not in FLOATS:
            values = np.frompyfunc(self.integer, self.inputs, 1)(*(x.astype(object) for x in operands))
            return Expected.exactly(wrap(values, BOOL if self.gives_bool else dtype))
        operands = [wide(x) for x in operands]
        with np.errstate(all="ignore"):
            values = self.real(*operands)
            if self.gives_bool:
                return Expected.exactly(values)
            ulps = self.ulps(*operands) if callable(self.ulps) else self.ulps
            return Expected(values, dtype, ulps * ulp(values), self.signed_zeros)


erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gated(gate, ulps):
    return Op(lambda x: np.where(x == -np.inf, 0, x * gate(x)), ulps=ulps, signed_zeros=False)


def gelu_tanh_argument(x):
    """Twice that of tanh: (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel."""
    return math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)


def tail_ulps(x, exponent):
    """A gate near exp(-t) multiplies the roundings of t by t. Beyond 110 the result is zero."""
    return 8 + np.where(x < 0, np.minimum(exponent, 110) * 4, 0)


def integer_power(base, exponent):
    if exponent < 0:
        return base ** (exponent % 2) if abs(base) == 1 else 0
    return pow(base, exponent, 2**64)


def truncated_quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def floor_divide_ulps(a, b):
    """NumPy's own float32 method rounds twice, which shows only where the quotient has no bits to spare."""
    return np.where(np.abs(a / b) < 2**21, 0, 2)


def same(x):
    return x


def binary(real, integer=None, **options):
    return Op(real, integer, inputs=2, **options)


def comparison(function):
    return binary(function, function, gives_bool=True)


# The ulps of MSL's own functions are the limits that Metal sets for precise math.
ELEMENTWISE = {
    "exp": Op(np.exp, ulps=4),
    "log": Op(np.log, ulps=4),
    "sqrt": Op(np.sqrt),
    "rsqrt": Op(lambda x: 1 / np.sqrt(x), ulps=2),
    "reciprocal": Op(np.reciprocal),
    "sin": Op(np.sin, ulps=4),
    "cos": Op(np.cos, ulps=4),
    "tan": Op(np.tan, ulps=6),
    "arcsin": Op(np.arcsin, ulps=4),
    "arccos": Op(np.arccos, ulps=4),
    "arctan": Op(np.arctan, ulps=5),
    "sinh": Op(np.sinh, ulps=4),
    "cosh": Op(np.cosh, ulps=4),
    "tanh": Op(np.tanh, ulps=5),
    "arcsinh": Op(np.arcsinh, ulps=4),
    "arccosh": Op(np.arccosh, ulps=4),
    "arctanh": Op(np.arctanh, ulps=5),
    "erf": Op(erf, ulps=4),
    "sigmoid": Op(sigmoid, ulps=6),  # Those of exp, a sum and a quotient.
    "silu": gated(sigmoid, lambda x: np.where(x < -87, 4 * 110, 8)),  # Below -87, x multiplies a subnormal's error.
    "hardswish": gated(lambda x: np.clip(x + 3, 0, 6) / 6, 3),
    "gelu": gated(lambda x: erfc(-x / math.sqrt(2)) / 2, lambda x: tail_ulps(x, x * x / 2)),
    "gelu_tanh": gated(lambda x: sigmoid(gelu_tanh_argument(x)), lambda x: tail_ulps(x, -gelu_tanh_argument(x))),
    "abs": Op(np.abs, abs),
    "negative": Op(np.negative, operator.neg, types=NUMBERS),
    "sign": Op(np.sign, lambda x: (x > 0) - (x < 0), types=NUMBERS, signed_zeros=False),
    "square": Op(np.square, lambda x: x * x, types=NUMBERS),
    "relu": Op(lambda x: np.maximum(x, 0), lambda x: max(x, 0), signed_zeros=False),
    "ceil": Op(np.ceil, same),
    "floor": Op(np.floor, same),
    "trunc": Op(np.trunc, same),
    "round": Op(np.rint, same),
    "round_away": Op(lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x), same),
    "invert": Op(None, lambda x: not x if isinstance(x, bool) else ~x, types=BITS),
    "logical_not": Op(np.logical_not, operator.not_, gives_bool=True),
    "isnan": Op(np.isnan, math.isnan, gives_bool=True),
    "isinf": Op(np.isinf, math.isinf, gives_bool=True),
    "add": binary(np.add, operator.add),
    "subtract": binary(np.subtract, operator.sub, types=NUMBERS),
    "multiply": binary(np.multiply, operator.mul),
    "power": binary(np.power, integer_power, ulps=16, types=NUMBERS),
    "minimum": binary(np.minimum, min, signed_zeros=False),
    "maximum": binary(np.maximum, max, signed_zeros=False),
    "divide": binary(np.divide),
    "floor_divide": binary(np.floor_divide, lambda a, b: b and a // b, ulps=floor_divide_ulps, types=NUMBERS),
    "remainder": binary(np.remainder, lambda a, b: b and a % b, types=NUMBERS),
    "truncate_divide": binary(lambda a, b: np.trunc(wide(narrow(a / b, F32))), truncated_quotient, types=NUMBERS),
    "less": comparison(operator.lt),
    "less_equal": comparison(operator.le),
    "greater": comparison(operator.gt),
    "greater_equal": comparison(operator.ge),
    "equal": comparison(operator.eq),
    "not_equal": comparison(operator.ne),
    "logical_and": comparison(lambda a, b: (a != 0) & (b != 0)),
    "logical_or": comparison(lambda a, b: (a != 0) | (b != 0)),
    "bitwise_and": binary(None, operator.and_, types=BITS),
    "bitwise_or": binary(None, operator.or_, types=BITS),
    "bitwise_xor": binary(None, operator.xor, types=BITS),
    "leaky_relu": binary(lambda x, slope: np.where(x < 0, x * slope, x), signed_zeros=False),
    "where": Op(np.where, lambda condition, a, b: a if condition else b, inputs=3),
    "clip": Op(
        lambda x, low, high: np.minimum(np.maximum(x, low), high),
        lambda x, low, high: min(max(x, low), high),
        inputs=3,
        signed_zeros=False,
    ),
}
