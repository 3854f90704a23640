"""Each kind of fault inside a kernel is reported at its lines, and its repair is clean."""

import shutil

import numpy as np
import pytest
from faulty_kernels import CASES, launch

import anymetal as am

pytestmark = pytest.mark.checks_kernels

# clang's sanitizer shows the copy of a whole vector as one of plain bytes.
ONLY_WITH_GCC = {"vector_load", "vector_store", "threadgroup_vector"}


def assert_reported(device, case, name):
    arena = launch(device, case.source(is_faulty=True), name)
    with pytest.raises(am.CheckError, match=case.words) as caught:
        device.synchronize()
    findings = caught.value.findings
    assert {(finding.kind, finding.kernel, finding.argument) for finding in findings} == {
        (case.kind, "k", case.argument)
    }
    places = [site.lines[0] for finding in findings for site in finding.sites]
    assert {(place.file, place.line) for place in places} == {(name, line) for line in case.lines}
    assert all(place.text.endswith("//!") and place.text in str(caught.value) for place in places)
    assert case.offset in (None, findings[0].offset)
    np.testing.assert_array_equal(arena[:128].numpy(), np.arange(1, 129))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_fault_is_reported(checked, case):
    assert_reported(checked, case, "case.metal")


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in ONLY_WITH_GCC], ids=str)
def test_fault_is_reported_with_clang(checked, case, monkeypatch):
    if not shutil.which("clang++"):
        pytest.skip("there is no clang++")
    monkeypatch.setenv("ANYMETAL_CXX", "clang++")
    assert_reported(checked, case, "with clang.metal")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_repair_is_clean(checked, case):
    launch(checked, case.source(is_faulty=False))
    checked.synchronize()
    assert [finding.kind for finding in checked.take_warnings()] == ["equal-writes"] * ("equal" in case.name)
