"""The kernel commands."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from typer.testing import CliRunner

from anymetal.cli import app

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
constant int offset [[function_constant(0)]];
struct Params { int rows; float2 scale; };

kernel void saxpy(const device float* x, device float* y, constant float& a, uint i [[thread_position_in_grid]]) {
  y[i] += a * x[i];
}

kernel void mix_all(device float* out, constant Params& params, constant int3& list, const device bfloat* x,
                    const device float* unused, threadgroup float* tile) {
  tile[0] = params.scale.y;
  out[0] = params.rows + offset;
  out[1] = tile[0];
  out[2] = list.x + list.z;
  out[3] = float(x[1]);
}
"""
X = np.arange(6, dtype=np.float32)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.metal").write_text(SOURCE)
    np.save("x.npy", X)
    np.save("y.npy", np.ones(6, np.float32))


def anymetal(command, exit_code=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def folder_contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_devices():
    backends = json.loads(anymetal("devices --json").stdout)["backends"]
    assert "cpu" in [backend["name"] for backend in backends]
    text = anymetal("devices").stdout
    for backend in backends:
        for expected in [each["description"] for each in backend["devices"]] or [backend["unavailable_reason"]]:
            assert expected in text


def test_inspect():
    text = anymetal("inspect k.metal").stdout
    for expected in [
        "kernel saxpy  (k.metal:6)",
        "const device float* x [[buffer(0)]]",
        "8  float2 scale",
        "threadgroup float* tile [[threadgroup(0)]]",
        "constant int offset [[function_constant(0)]]",
    ]:
        assert expected in text
    report = json.loads(anymetal("inspect k.metal --json").stdout)
    assert [(each["name"], each["writable"]) for each in report["kernels"][0]["buffers"]] == [
        ("x", False),
        ("y", True),
        ("a", False),
    ]


def test_includes_and_defines():
    Path("include").mkdir()
    Path("include/k.h").write_text("#if ON\nkernel void NAME(device int* out) {}\n#endif\n")
    Path("main.metal").write_text("#include <k.h>\n")
    assert "kernel named" in anymetal("inspect main.metal -Iinclude -D ON -DNAME=named").stdout


def test_compile():
    report = json.loads(anymetal("compile k.metal --target cpu --constant offset=-5 --json").stdout)
    assert [kernel["name"] for kernel in report["kernels"]] == ["saxpy", "mix_all"]
    assert anymetal("compile k.metal --kernel saxpy").stdout.startswith("compiled saxpy for cpu")


def test_a_bundle_is_inspected_and_run_like_its_source(device):
    targets = f"--target cpu:native --target {device.info.architecture}"
    written = json.loads(anymetal(f"compile k.metal -o k.amlib {targets} --constant offset=-5 --json").stdout)
    assert written["bytes"] == Path("k.amlib").stat().st_size
    assert {entry["kernel"]: entry["constants"] for entry in written["entries"]} == {
        "saxpy": {},
        "mix_all": {"offset": -5},
    }
    from_source = json.loads(anymetal("inspect k.metal --json").stdout)
    Path("k.metal").unlink()
    from_bundle = json.loads(anymetal("inspect k.amlib --json").stdout)
    assert from_bundle == from_source | {"file": "k.amlib", "entries": written["entries"]}
    assert "code for mix_all offset=-5" in anymetal("inspect k.amlib").stdout

    anymetal(f"run k.amlib saxpy x.npy inout:y.npy 3 --threads 6 --device {device.name}")
    np.testing.assert_array_equal(np.load("y.npy"), 3 * X + 1)


def test_bundle_errors_have_their_exit_codes():
    before = folder_contents()
    assert "function constant 'offset'" in anymetal("compile k.metal -o k.amlib", 2).stderr
    assert "replace its source" in anymetal("compile k.metal -o ./k.metal --kernel saxpy", 2).stderr
    assert "cannot write" in anymetal("compile k.metal -o absent/k.amlib --kernel saxpy", 1).stderr
    assert folder_contents() == before

    assert "wrote k.amlib" in anymetal("compile k.metal -o k.amlib --kernel saxpy").stdout
    assert "it has saxpy" in anymetal("run k.amlib mix_all --threads 1", 2).stderr
    assert "no source" in anymetal("compile k.amlib", 2).stderr
    assert "is a bundle" in anymetal("inspect k.amlib -D A", 2).stderr
    Path("k.amlib").write_bytes(Path("k.amlib").read_bytes()[:-1])
    assert "truncated" in anymetal("inspect k.amlib", 1).stderr


@pytest.mark.parametrize("a", ["2.5", "-2", "-.5", "-1e-3", "-inf"])
def test_run_writes_an_output(device, a):
    anymetal(f"run k.metal saxpy y.npy out:z.npy:float32:2x3 {a} --threads 6 --device {device.name}")
    np.testing.assert_array_equal(np.load("z.npy"), np.full((2, 3), float(a), np.float32), strict=True)


def test_run_saves_inputs_only_when_asked():
    result = anymetal("run k.metal saxpy x.npy y.npy 2 --threads 6")
    assert "the kernel changed 'y'; pass inout:y.npy" in result.stderr
    assert anymetal("run k.metal saxpy x.npy y.npy 0 --threads 6").stderr == ""
    anymetal("run k.metal saxpy x.npy inout:y.npy:z.npy 2 --groups 2 --group-size 3")
    assert (np.load("y.npy").tolist(), np.load("z.npy").tolist()) == ([1] * 6, (2 * X + 1).tolist())
    anymetal("run k.metal saxpy x.npy inout:y.npy 3 --threads 6")
    np.testing.assert_array_equal(np.load("y.npy"), 3 * X + 1)


def test_run_takes_structs_lists_constants_and_threadgroup_memory(device):
    np.save("b.npy", X.astype(ml_dtypes.bfloat16))
    anymetal(
        """run k.metal mix_all out:z.npy:float32:4 '{"rows": 7, "scale": [1, -2.5]}' -1,2,0x10 b.npy none """
        f"--threads 1 --threadgroup-memory 16 --constant offset=-5 --device {device.name}"
    )
    assert np.load("z.npy").tolist() == [2, -2.5, 15, 1]


def test_bench_saves_the_result_of_one_run(device):
    result = anymetal(f"run k.metal saxpy x.npy inout:y.npy 2 --threads 6 --bench --json --device {device.name}")
    report = json.loads(result.stdout)
    assert report["outputs"] == [{"path": "y.npy", "dtype": "float32", "shape": [6]}]
    assert report["bench"]["runs"] >= 5
    assert 0 < report["bench"]["min_us"] <= report["bench"]["median_us"]
    np.testing.assert_array_equal(np.load("y.npy"), 2 * X + 1)


@pytest.mark.parametrize(
    ("command", "exit_code", "message"),
    [
        ("inspect absent.metal", 2, "cannot read 'absent.metal'"),
        ("inspect k.metal --constant ofset=1", 2, "no function constant 'ofset'; it has offset"),
        ("compile k.metal --kernel saxpi", 2, "saxpy"),
        ("compile k.metal --target z80", 2, "z80"),
        ("run k.metal saxpy x.npy inout:y.npy --threads 6", 2, "takes 3 arguments (const device float* x, "),
        ("run k.metal saxpy absent.npy inout:y.npy 2 --threads 6", 2, "cannot read 'absent.npy'"),
        ("run k.metal saxpy cut.npy inout:y.npy 2 --threads 6", 1, "cut.npy is not a usable .npy file"),
        ("run k.metal saxpy double.npy inout:y.npy 2 --threads 6", 2, "double.npy: there is no float64"),
        ("run k.metal saxpy x.npy out:y.npy:int32:6 2 --threads 6", 2, "int32"),
        ("run k.metal saxpy x.npy out:y.npy 2 --threads 6", 2, "the forms are"),
        ("run k.metal saxpy x.npy out:no/y.npy:float32:6 2 --threads 6", 2, "its folder does not exist"),
        ("run k.metal saxpy inout:x.npy y.npy 2 --threads 6", 2, "the kernel only reads"),
        ("run k.metal saxpy x.npy 1 2 --threads 6", 2, "so it takes a file"),
        ("run k.metal saxpy x.npy inout:y.npy two --threads 6", 2, "'two' for 'a' is not an argument"),
        ("run k.metal saxpy x.npy inout:y.npy 1e999 --threads 6", 2, "too large"),
        ("run k.metal saxpy x.npy inout:y.npy 2", 2, "either --threads or --groups"),
        ("run k.metal saxpy x.npy inout:y.npy 2 --threads -6", 2, "--threads is '-6'"),
        ("run k.metal saxpy x.npy inout:y.npy 2 --threads 6 --device cuda:99", 1, "cuda"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(command, exit_code, message):
    np.save("double.npy", X.astype(np.float64))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    before = folder_contents()
    result = anymetal(command, exit_code)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert folder_contents() == before


def test_a_syntax_error_names_its_line_without_a_traceback(tmp_path, monkeypatch):
    source = tmp_path / "bad.metal"
    source.write_text("kernel void k(device int* out) {\n  out[0] = 1 +;\n}\n")
    monkeypatch.undo()  # PYTHONPATH may be relative to the first working folder.
    result = subprocess.run([sys.executable, "-m", "anymetal", "compile", source], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith(f"anymetal: {source}:2:")
    assert "Traceback" not in result.stderr
