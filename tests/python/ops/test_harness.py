"""The harness must notice the faults that it is there to find."""

import numpy as np
import pytest
from op_harness import Expected, dense, guarded_output, strided, ulp
from op_types import BOOL, F16, F32, I64


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (Expected(1 + 2.0**-25, F32), 1, 1 + 2**-23),
        (Expected(1.5, F32, 4 * ulp(1.5)), 1.5 + 4 * 2**-23, 1.5 + 5 * 2**-23),
        (Expected(1.5, F16, 4 * ulp(1.5)), 1.5, 1.5 + 2**-10),
        (Expected(1e5, F16), np.inf, 65504),
        (Expected(2.0**-140, F32), 2.0**-140, 0),
        (Expected(1.0, F32, np.inf), 2, np.nan),
        (Expected(np.nan, F32), np.nan, np.inf),
        (Expected.exactly(np.float32(-0.0)), -0.0, 0.0),
        (Expected.exactly(np.array(2**62, I64)), 2**62, 2**62 + 1),
    ],
)
def test_a_near_miss_is_wrong(expected, right, wrong):
    assert expected.accepts(np.array([right, wrong], expected.dtype), flushing=False).tolist() == [True, False]


def test_a_result_that_was_never_written_is_wrong(device):
    expected = Expected.exactly(np.ones(5, BOOL))
    assert guarded_output(device, expected).faults(expected)[0] == "5 of 5 elements are wrong"


@pytest.mark.parametrize(("layout", "offset"), [(dense, -1), (dense, 24), (strided, 0)])
def test_a_stray_byte_is_found(device, layout, offset):
    expected = Expected(np.zeros((2, 3)), F32, np.inf)
    output = guarded_output(device, expected, layout)
    assert output.faults(expected) == []
    output.bytes[output.places[0].start + offset :][:1].write(np.zeros(1, np.uint8))
    assert output.faults(expected) == [f"1 guard bytes changed, at [{offset}] from the output"]
