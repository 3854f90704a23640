"""What programs and stored files rely on does not change by accident."""

import platform
import sys

import numpy as np
import pytest
from surface import CLANG, HERE, SURFACES, pinned_file

import anymetal as am


@pytest.mark.parametrize("name", SURFACES)
def test_the_surface_is_as_pinned(name):
    if name in ("cpp", "json_keys") and (sys.platform != "linux" or not CLANG):
        pytest.skip("it needs clang-19 and the checker, on Linux")
    pinned, present = set(pinned_file(name).read_text().splitlines()), set(SURFACES[name]())
    assert sorted(pinned - present) == [], "these have gone or changed; see Compatibility in docs/reliability.md"
    assert sorted(present - pinned) == [], "these are new; run surface.py to pin them"


def test_a_stored_bundle_of_format_1_runs(device):
    """It was compiled from sample.metal, and is never written again."""
    if device.name == "cpu" and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("its CPU code is for x86-64 Linux")
    module = am.Module(path=HERE / "sample-1.amlib")
    assert {entry.target for entry in module.bundle_entries} == {"cpu:x86-64", "metal", "sm_90"}
    try:
        shifted_sum = device.library(module).pipeline("shifted_sum", {"scale": 2})
    except am.FormatError as error:
        if device.name.startswith("cuda") and "ABI" not in str(error):
            pytest.skip("its CUDA code is for sm_90")
        raise
    out = device.zeros(2, "int32")
    x = device.tensor(np.arange(128, dtype=np.int32))
    shifted_sum(x, out, {"unused": [0, 0, 0], "shift": 5}, threads=128, group_size=64, threadgroup_memory={0: 16})
    assert out.numpy().tolist() == [2 * sum(range(64)) + 5, 2 * sum(range(64, 128)) + 5]
