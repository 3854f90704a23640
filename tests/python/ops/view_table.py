"""The calls that check the views. NumPy has each under the same name."""

import numpy as np
from table_rows import Row

BLOCK = np.arange(24, dtype=np.int32).reshape(2, 1, 3, 4)
SCALAR = np.array(7, np.int32)
EMPTY = np.zeros((0, 1, 8), np.int32)

VIEW_ROWS = [
    *(Row(op, x) for op in ("transpose", "flip", "squeeze") for x in (BLOCK, SCALAR, EMPTY)),
    Row("transpose", BLOCK, (2, 0, -1, 1)),
    *(Row("swapaxes", x, *axes) for x in (BLOCK, EMPTY) for axes in [(0, -1), (2, 2)]),
    *(Row("flip", BLOCK, axis) for axis in (0, -1, (0, 2), ())),
    *(Row("squeeze", BLOCK, axis) for axis in (1, (-3,), ())),
    *(Row("expand_dims", x, axis) for x in (BLOCK, SCALAR, EMPTY) for axis in (0, -1)),
    Row("expand_dims", BLOCK, 2),
    *(Row("broadcast_to", BLOCK, shape) for shape in [(2, 5, 3, 4), (3, 2, 1, 3, 4), (2, 0, 3, 4)]),
    *(Row("broadcast_to", SCALAR, shape) for shape in [(), 3, (2, 3)]),
    *(Row("reshape", BLOCK, shape) for shape in [(2, 3, 4), (2, -1, 2, 2), (1, 2, 3, 1, 4)]),
    Row("reshape", SCALAR, (1, 1)),
    Row("reshape", EMPTY, (4, 0)),
]
