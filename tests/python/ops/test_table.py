"""Runs the table of the ops that are not element-wise."""

from itertools import cycle

import numpy as np
import pytest
import table_reference
from elementwise_table import ELEMENTWISE
from op_harness import GUARD_BYTES, Guarded, Place, dense, guarded_input, guarded_output, strided, transposed, usable
from table import SHAPE_ROWS, TYPE_ROWS
from table_rows import Weights
from view_table import VIEW_ROWS

import anymetal as am

WITHOUT_OUT = {"copy", "ascontiguousarray"}

# The layouts that the inputs take in turn, and that of `out`, which may be absent or lie across the first input.
VARIANTS = {
    "dense": ([dense], dense),
    "new result": ([dense], None),
    "strided": ([strided], strided),
    "transposed": ([dense, transposed], transposed),
    "overlapping": ([dense], "overlapping"),
}


def expectation(device, row):
    def convert(value):
        return usable(device, value) if isinstance(value, np.ndarray) else value

    with np.errstate(all="ignore"):
        return row.call(getattr(table_reference, row.op), convert)


def run(device, row, expected, input_layouts, out_layout):
    """Returns the faults."""
    layouts, inputs, output = cycle(input_layouts), [], None
    if row.op in WITHOUT_OUT:
        out_layout = None

    def upload(value):
        nonlocal output
        if isinstance(value, Weights):
            return am.WeightMatrix(device, value.values)
        if not isinstance(value, np.ndarray):
            return value
        # An array that NumPy broadcasts stays so.
        core = usable(device, value[*(slice(1 if value.size and not step else None) for step in value.strides), ...])
        if out_layout == "overlapping" and not output:
            places = [Place(core.shape, core.dtype), Place(expected.shape, expected.dtype, start=GUARD_BYTES + 8)]
            memory = output = Guarded(device, places, core)
        else:
            memory = guarded_input(device, core, next(layouts))
            inputs.append(memory)
        return memory.tensors[0] if core.shape == value.shape else am.broadcast_to(memory.tensors[0], value.shape)

    def call(*arguments, **options):
        nonlocal output
        if out_layout is None:
            result = getattr(am, row.op)(*arguments, **options)
            assert result.is_contiguous
            return expected.faults(device, result.numpy())
        output = output or guarded_output(device, expected, out_layout)
        result = getattr(am, row.op)(*arguments, **options, out=output.tensors[-1])
        return output.faults(expected) or expected.faults(device, result.numpy())

    return row.call(call, upload) + ["an input changed" for memory in inputs if not memory.is_unchanged()]


def check(device, row, variants):
    expected = expectation(device, row)
    report = [f"{name}: {fault}" for name in variants for fault in run(device, row, expected, *VARIANTS[name])]
    assert not report, "\n".join(report)


@pytest.mark.parametrize("row", SHAPE_ROWS, ids=str)
def test_shapes_and_layouts(any_device, row):
    check(any_device, row, VARIANTS)


@pytest.mark.parametrize("row", TYPE_ROWS, ids=str)
def test_types(device, row):
    check(device, row, ["dense", "new result"])


def test_every_exported_op_is_in_a_table():
    functions = {name for name in am.__all__ if callable(getattr(am, name)) and name.islower()}
    not_ops = {"backends", "check_strict", "compile", "trace", "read_only", "read_write", "wait_all", "wait_any"}
    not_ops |= {"encode_weights", "decode_weights", "is_tracing", "metal_kernel", "compile_shader"}
    not_ops |= {"from_dlpack", "hand_over"}
    tested_apart = {"cached_attention", "sample"}  # In test_attention.py and test_sample.py.
    tabled = {*ELEMENTWISE, *(row.op for row in [*SHAPE_ROWS, *VIEW_ROWS])}
    assert functions - not_ops - tested_apart == tabled
    assert {row.op for row in SHAPE_ROWS} - {row.op for row in TYPE_ROWS} == {"astype", "ascontiguousarray"}
