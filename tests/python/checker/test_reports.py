"""What a report holds, when it comes, and how it is suppressed."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import anymetal as am
from anymetal.cli import app
from child_process import run_python

pytestmark = pytest.mark.checks_kernels

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
float group_sum(float value, threadgroup float* parts, uint lane, uint simd) {
  value = simd_sum(value);
  if (lane == 0) parts[simd] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return simd_sum(lane < 8 ? parts[lane] : 0.0f);
}
kernel void norm(const device float* x, device float* y, uint i [[thread_position_in_grid]],
                 uint lane [[thread_index_in_simdgroup]], uint simd [[simdgroup_index_in_threadgroup]]) {
  threadgroup float parts[8];
  const float centred = x[i] - group_sum(x[i], parts, lane, simd) / 256;
#ifdef REPAIRED
  threadgroup_barrier(mem_flags::mem_threadgroup);
#endif
  y[i] = centred * rsqrt(group_sum(centred * centred, parts, lane, simd) / 256);
}
kernel void flag(device int* found) { found[0] = 1; }
kernel void peek(const device float* x, device float* y) { y[0] = x[1000]; }
kernel void poke(device float* y) { y[1000] = 1; }
"""
X = np.random.default_rng(0).normal(size=(2, 256)).astype(np.float32)


def run_norm(device, **defines):
    y = device.zeros(X.shape)
    norm = device.library(SOURCE, name="kernels/norm.metal", defines=defines).pipeline("norm")
    norm(device.tensor(X), y, groups=2, group_size=256)
    return y


def test_two_pass_norm_with_no_middle_barrier(checked):
    y = run_norm(checked)
    with pytest.raises(am.CheckError) as caught:
        y.numpy()
    assert str(caught.value) == (
        """\
kernels/norm.metal:7: kernel 'norm': race at offset 0 of threadgroup memory 'parts': no threadgroup_barrier lies \
between the two
  write by thread (0, 0, 0), number 0 of group (0, 0, 0)
    kernels/norm.metal:5 | if (lane == 0) parts[simd] = value;
    from kernels/norm.metal:16 | y[i] = centred * rsqrt(group_sum(centred * centred, parts, lane, simd) / 256);
  read by thread (32, 0, 0), number 32 of group (0, 0, 0)
    kernels/norm.metal:7 | return simd_sum(lane < 8 ? parts[lane] : 0.0f);
    from kernels/norm.metal:12 | const float centred = x[i] - group_sum(x[i], parts, lane, simd) / 256;
  seen 70 times"""
    )
    expected = (X - X.mean(-1, keepdims=True)) / X.std(-1, keepdims=True)
    np.testing.assert_allclose(run_norm(checked, REPAIRED=1).numpy(), expected, atol=1e-5)


def test_launches_with_one_fault_are_folded(checked):
    peek, x = checked.library(SOURCE).pipeline("peek"), checked.zeros(1)
    for _ in range(3):
        peek(x, checked.empty(1), threads=1)
    with pytest.raises(am.CheckError) as caught:
        checked.synchronize()
    assert [finding.count for finding in caught.value.findings] == [3]


def test_a_thread_is_named_on_every_axis(checked):
    source = """kernel void k(device int* x, uint3 p [[thread_position_in_grid]]) {
      if (p.x == 4 && p.y == 3 && p.z == 2) x[1] = 0;
    }"""
    checked.library(source).pipeline("k")(checked.zeros(1, "int32"), threads=(5, 4, 3), group_size=(3, 2, 2))
    with pytest.raises(am.CheckError) as caught:
        checked.synchronize()
    thread = caught.value.findings[0].sites[0].thread
    assert (thread.position, thread.group, thread.index) == ((4, 3, 2), (1, 1, 1), 3)


def test_a_fault_in_an_included_file(checked, tmp_path):
    (tmp_path / 'é "x".metal').write_text('#include "load.h"\nkernel void k(device int* x) {\n  x[0] = load(x);\n}\n')
    (tmp_path / "load.h").write_bytes(b"// Loads.\r\nint load(device int* x) { return x[-1]; }\r\n")
    checked.library(path=tmp_path / 'é "x".metal').pipeline("k")(checked.zeros(1, "int32"), threads=1)
    with pytest.raises(am.CheckError) as caught:
        checked.synchronize()
    assert [(Path(line.file).name, line.line, line.text) for line in caught.value.findings[0].sites[0].lines] == [
        ("load.h", 2, "int load(device int* x) { return x[-1]; }"),
        ('é "x".metal', 3, "x[0] = load(x);"),
    ]


def test_equal_writes_are_a_warning(checked):
    found = checked.zeros(1, "int32")
    checked.library(SOURCE).pipeline("flag")(found, threads=100, group_size=32)
    assert found.item() == 1
    (warning,) = checked.take_warnings()
    assert (warning.kind, warning.is_warning, warning.argument) == ("equal-writes", True, "found")
    assert checked.take_warnings() == []


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        *((rule, True) for rule in ["race", "race:norm", "*:no?m", "race:norm.metal:5", "race:kernels/*.metal:12"]),
        *((rule, False) for rule in ["misaligned", "race:flag", "race:norm.metal:6", "*:other.metal"]),
    ],
)
def test_suppression(rule, covers):
    device = am.Device("cpu", check=True, threads=1, suppress=[rule])
    run_norm(device)
    if covers:
        device.synchronize()
        return
    with pytest.raises(am.CheckError, match="race"):
        device.synchronize()


def test_a_write_that_was_left_undone_cannot_be_suppressed():
    device = am.Device("cpu", check=True, threads=1, suppress=["out-of-bounds"])
    library, x = device.library(SOURCE), device.tensor(X[0])
    library.pipeline("peek")(x, x, threads=1)
    assert x.numpy()[0] == 0
    library.pipeline("poke")(x, threads=1)
    with pytest.raises(am.CheckError, match="the thread was stopped"):
        device.synchronize()


@pytest.mark.parametrize(("rule", "message"), [("races", "out-of-bounds, misaligned"), ("race:", "after its colon")])
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(am.ArgumentError, match=message):
        am.Device("cpu", check=True, suppress=[rule])


def test_the_environment_turns_it_on():
    script = f"""if True:
        import anymetal as am
        device = am.Device("cpu")
        x = device.zeros(1)
        device.library({SOURCE!r}).pipeline("peek")(x, x, threads=1)
        device.synchronize()"""
    assert "CheckError" in run_python(script, ANYMETAL_CHECK="on").stderr
    assert run_python(script, ANYMETAL_CHECK="on", ANYMETAL_SUPPRESS="race, out-of-bounds:peek").returncode == 0


class TestCommand:
    NORM = "run norm.metal norm x.npy out:y.npy:float32:2x256 --groups 2 --group-size 256"

    @pytest.fixture(autouse=True)
    def _files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("norm.metal").write_text(SOURCE)
        np.save("x.npy", X)

    def run(self, command, exit_code):
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        assert Path("y.npy").exists() == (exit_code == 0)
        return result

    def test_a_fault_exits_with_1(self):
        assert "norm.metal:7: kernel 'norm': race" in self.run(f"{self.NORM} --check", 1).stderr

    def test_json(self):
        (finding,) = json.loads(self.run(f"{self.NORM} --check --json", 1).stdout)["findings"]
        assert [finding[key] for key in ["kind", "kernel", "argument", "offset"]] == ["race", "norm", "parts", 0]
        assert [[line["line"] for line in site["lines"]] for site in finding["sites"]] == [[5, 16], [7, 12]]

    @pytest.mark.parametrize("option", ["-D REPAIRED", "--suppress race:norm"])
    def test_no_fault(self, option):
        assert "found no fault" in self.run(f"{self.NORM} --check {option}", 0).stdout

    def test_a_warning_exits_with_0(self):
        assert "warning" in self.run("run norm.metal flag out:y.npy:int32:1 --threads 2 --check", 0).stderr

    @pytest.mark.parametrize("options", ["--suppress race", "--check --bench", "--check --suppress typo"])
    def test_wrong_usage(self, options):
        self.run(f"{self.NORM} {options}", 2)


def test_lines_that_a_directive_renamed_keep_their_text(checked):
    source = '#line 40 "made.py"\nkernel void k(const device int* x) {\n#line 7\n  int unused = x[1];\n}\n'
    checked.library(source).pipeline("k")(checked.zeros(1, "int32"), threads=1)
    with pytest.raises(am.CheckError) as caught:
        checked.synchronize()
    line = caught.value.findings[0].sites[0].lines[0]
    assert (line.file, line.line, line.text) == ("made.py", 7, "int unused = x[1];")
