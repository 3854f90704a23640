"""The checker on ggml's kernels, as they are and with each barrier deleted."""

import re

import ggml_host
import pytest
import test_ggml_matmul as matmul
import test_ggml_rows as rows
from packages import ggml_options

import anymetal as am

BARRIER = re.compile(r"(threadgroup|simdgroup)_barrier\(.*\);")

# The file, a launch, and each barrier that it passes, by line: whether the kernel needs it.
LAUNCHES = {
    "rms_norm": ("norm", lambda device: rows.test_norm(device, "rms_norm", 0, 300), {144: True, 150: True}),
    "softmax": (
        "softmax",
        lambda device: rows.test_softmax(device, None, False, 0, 301),
        {55: True, 61: True, 77: True, 86: True, 92: True},
    ),
    "softmax_4": (
        "softmax",
        lambda device: rows.test_softmax(device, "f32", True, 0, 300),
        {161: True, 167: True, 185: True, 194: True, 200: True},
    ),
    # Its SIMD-group barriers lie between reads, and only guide Apple's compiler.
    "gemm": (
        "mul_mm",
        lambda device: matmul.test_mat_mat(device, "q4_0", "f32", 68, 160, 37),
        {239: True, 292: True, 299: False, 305: False, 311: False, 333: True, 341: True},
    ),
    "gemm_of_any_depth": ("mul_mm", lambda device: matmul.test_mat_mat(device, "f32", "f32", 68, 77, 37), {219: True}),
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_unedited_kernel_is_clean(checked, name):
    LAUNCHES[name][1](checked)
    checked.synchronize()


@pytest.mark.parametrize(("name", "line"), [(name, line) for name, launch in LAUNCHES.items() for line in launch[2]])
def test_deleted_barrier(checked, monkeypatch, name, line):
    file, launch, is_needed = LAUNCHES[name]
    options = ggml_options(f"{file}.metal")
    path = options.pop("path")
    lines = path.read_text().splitlines()
    lines[line - 1], deleted = BARRIER.subn("", lines[line - 1])
    assert deleted == 1
    options["include_dirs"].append(path.parent)
    monkeypatch.setattr(ggml_host, "module", lambda _: am.Module("\n".join(lines), name=path.name, **options))
    if not is_needed[line]:
        launch(checked)
        return
    with pytest.raises(am.CheckError, match="race") as caught:
        launch(checked)
    races = [finding for finding in caught.value.findings if finding.kind == "race"]
    assert all(site.lines[0].file == path.name for race in races for site in race.sites)


@pytest.mark.parametrize(
    ("launch", "text"),
    [
        (matmul.test_mat_mat_with_misaligned_rows, "*(D4 + i) = *(C4 + i);"),
        (lambda device: matmul.test_quantised_mat_vec(device, "q5_0", 1184), "qb_curr->qh"),
    ],
    ids=["ragged gemm", "q5_0"],
)
def test_accesses_that_fault_on_cuda_are_reported(checked, launch, text):
    with pytest.raises(am.CheckError, match="misaligned") as caught:
        launch(checked)
    assert [text in finding.sites[0].lines[0].text for finding in caught.value.findings] == [True]
