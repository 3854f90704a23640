"""Calls that must be refused, with the shapes and the rule."""

import re

import numpy as np
import pytest
from op_types import BOOL, F16, F32, I32
from table_rows import Row

import anymetal as am


def x(*shape, dtype=F32):
    return np.zeros(shape, dtype)


# Each has a pattern for the rule, and the shapes that the message must print.
SHAPE_ERRORS = [
    (Row("add", x(2, 3), x(4, 3)), "broadcast", [(2, 3), (4, 3)]),
    (Row("where", x(2), x(3), x(1)), "broadcast", [(2,), (3,)]),
    (Row("exp", x(2, 3), out=x(3, 2)), "out", [(2, 3), (3, 2)]),
    (Row("broadcast_to", x(2, 3), (3,)), "broadcast", [(2, 3), (3,)]),
    (Row("reshape", x(2, 3), (4, 2)), "elements|size", [(2, 3), (4, 2)]),
    (Row("reshape", x(2, 3), (-1, -1)), "-1", [(2, 3)]),
    (Row("transpose", x(2, 3), (0, 0)), "ax[ie]s", [(2, 3)]),
    (Row("transpose", x(2, 3), (0,)), "ax[ie]s", [(2, 3)]),
    (Row("swapaxes", x(2, 3), 0, 2), "ax[ie]s", [(2, 3)]),
    (Row("flip", x(2, 3), -3), "ax[ie]s", [(2, 3)]),
    (Row("squeeze", x(2, 3), 0), "one element", [(2, 3)]),
    (Row("expand_dims", x(2, 3), 3), "ax[ie]s", [(2, 3)]),
    (Row("concatenate", [x(2, 3), x(2, 4)]), "ax[ie]s", [(2, 3), (2, 4)]),
    (Row("concatenate", [x(2, 3), x(3)]), "ax[ie]s|rank", [(2, 3), (3,)]),
    (Row("concatenate", [x(), x()]), "ax[ie]s", [()]),
    (Row("concatenate", []), "tensor", []),
    (Row("stack", [x(2, 3), x(3, 2)]), "shape", [(2, 3), (3, 2)]),
    (Row("pad", x(2, 3), 2, "reflect"), "less than", [(2, 3)]),
    (Row("pad", x(0, 3), 1, "edge"), "no edge", [(0, 3)]),
    (Row("pad", x(2, 3), -1), "negative", []),
    (Row("pad", x(2, 3), ((1, 1),) * 3), "ax[ie]s", [(2, 3)]),
    (Row("take", x(2, 3), x(4, dtype=I32), 2), "ax[ie]s", [(2, 3)]),
    (Row("take_along_axis", x(2, 3), x(4, dtype=I32)), "ax[ie]s|rank", [(2, 3), (4,)]),
    (Row("take_along_axis", x(2, 3), x(4, 3, dtype=I32)), "broadcast", [(2, 3), (4, 3)]),
    (Row("diag_gather", x(3), 0, 2), "ax[ie]s", [(3,)]),
    (Row("resize", x(2, 0), 3, axis=1, mode="nearest"), "element|empty", [(2, 0)]),
    (Row("sum", x(2, 3), 2), "ax[ie]s", [(2, 3)]),
    (Row("sum", x(2, 3), (1, -1)), "twice|repeat|once", [(2, 3)]),
    (Row("sum", x(2, 3), 0, out=x(2)), "out", [(2,), (3,)]),
    *((Row(op, x(2, 0), 1), "no element", [(2, 0)]) for op in ("min", "max", "argmin", "argmax")),
    (Row("softmax", x(2, 3), 2), "ax[ie]s", [(2, 3)]),
    (Row("softmax", x(2, 3), mask=x(4, 2, 3)), "broadcast", [(2, 3), (4, 2, 3)]),
    (Row("rms_norm", x(2, 3), x(2)), "weight", [(2,)]),
    (Row("layer_norm", x(2, 3), x(3), x(4)), "bias", [(4,)]),
    (Row("matmul", x(2, 3), x(4, 5)), "ax[ie]s|columns", [(2, 3), (4, 5)]),
    (Row("matmul", x(2, 2, 3), x(3, 3, 5)), "broadcast", [(2, 2, 3), (3, 3, 5)]),
    (Row("matmul", x(), x(3)), "ax[ie]s", [(), (3,)]),
    (Row("conv", x(1, 4, 9), x(2, 3, 3)), "channels", [(1, 4, 9), (2, 3, 3)]),
    (Row("conv", x(1, 4, 9), x(3, 2, 3), groups=2), "groups", [(3, 2, 3)]),
    (Row("conv", x(1, 4, 9), x(2, 4, 3), groups=0), "groups", []),
    (Row("conv", x(1, 4, 9), x(2, 4, 3), x(3)), "bias", [(3,)]),
    (Row("conv", x(1, 4, 2), x(2, 4, 3)), "window", [(1, 4, 2)]),
    (Row("conv", x(1, 4, 9), x(2, 4, 3), stride=0), "stride", []),
    (Row("max_pool", x(4, 9), 2), "spatial", [(4, 9)]),
    (Row("max_pool", x(1, 1, 2, 2, 2, 2, 2), 2), "spatial", [(1, 1, 2, 2, 2, 2, 2)]),
    (Row("max_pool", x(1, 4, 9), 2, padding=2), "padding", []),
    (Row("avg_pool", x(1, 4, 9), (2, 2)), "spatial", [(1, 4, 9)]),
    (Row("rope", x(2, 5), x(2), x(2)), "even|pairs", [(2, 5)]),
    (Row("rope", x(2, 8), x(3), x(3)), "half as long", [(2, 8), (3,)]),
    (Row("rotate_half", x(2, 5)), "even", [(2, 5)]),
    (Row("attention", x(3, 2, 8), x(2, 4, 8), x(2, 4, 8)), "heads", [(3, 2, 8), (2, 4, 8)]),
    (Row("attention", x(2, 2, 8), x(2, 4, 6), x(2, 4, 8)), "head size", [(2, 2, 8), (2, 4, 6)]),
    (Row("attention", x(2, 2, 8), x(2, 4, 8), x(2, 5, 8)), "values", [(2, 4, 8), (2, 5, 8)]),
    (Row("attention", x(2, 3, 8), x(2, 4, 8), x(2, 4, 8), mask=x(4, 3)), "broadcast", [(4, 3)]),
]

TYPE_ERRORS = [
    (Row("take", x(3), x(2)), "float32"),
    (Row("take_along_axis", x(3), x(2, dtype=BOOL)), "bool"),
    (Row("resize", x(3, dtype=I32), 5, axis=0, mode="linear"), "int32"),
    *((Row(op, x(3, dtype=I32)), "int32") for op in ("softmax", "rms_norm", "layer_norm")),
    (Row("softmax", x(3), mask=x(3, dtype=I32)), "int32"),
    *((Row(op, x(1, 1, 4, dtype=I32), 2), "int32") for op in ("sum_pool", "avg_pool")),
    (Row("conv", x(1, 1, 4, dtype=I32), x(1, 1, 2, dtype=I32)), "int32"),
    (Row("rope", x(4, dtype=I32), x(2), x(2)), "int32"),
    (Row("attention", *[x(1, 2, 4, dtype=I32)] * 3), "int32"),
    (Row("matmul", x(2, 2), x(2, 2), out=x(2, 2, dtype=F16)), "float16"),
]


def refusal(device, row, pattern):
    with pytest.raises(am.ArgumentError, match=pattern) as caught:
        row.call(getattr(am, row.op), lambda value: device.tensor(value) if isinstance(value, np.ndarray) else value)
    return str(caught.value)


def row_id(value):
    return str(value) if isinstance(value, Row) else ""


@pytest.mark.parametrize(("row", "rule", "shapes"), SHAPE_ERRORS, ids=row_id)
def test_a_shape_error_prints_the_shapes_and_the_rule(device, row, rule, shapes):
    # The op's name is no statement of the rule.
    message = refusal(device, row, re.compile(f"(?!{row.op}:)({rule})"))
    assert all(str(shape) in message for shape in shapes), message


@pytest.mark.parametrize(("row", "dtype"), TYPE_ERRORS, ids=row_id)
def test_a_type_error_names_the_op_and_the_type(device, row, dtype):
    assert row.op in refusal(device, row, dtype)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, out: am.add(x, x, out=out),
        lambda x, out: out.__setitem__(..., x),
        lambda x, out: am.concatenate([x], out=out),
        lambda x, out: am.pad(x, 0, out=out),
        lambda x, out: am.sum(x[None], 0, out=out),
        lambda x, out: am.softmax(x, out=out),
        lambda x, out: am.matmul(x, x, out=out),
    ],
    ids=["add", "assign", "concatenate", "pad", "sum", "softmax", "matmul"],
)
def test_a_broadcast_out_is_refused(device, call):
    row = device.zeros(3)
    with pytest.raises(am.ArgumentError, match=r"broadcast|repeat"):
        call(device.tensor(np.ones((3, 3), F32)), am.broadcast_to(row, (3, 3)))
    assert not row.numpy().any()
