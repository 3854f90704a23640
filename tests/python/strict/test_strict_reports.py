"""Where findings point, what is left unchecked, the command, and how clang is found."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import anymetal as am
from anymetal.cli import app

HEAD = "#include <metal_stdlib>\nusing namespace metal;\n"
GOOD = "kernel void k(device float* out) { out[0] = 1; }\n"
BAD = "kernel void k(device float* out) {\n  float* p = out;\n  double d = 1;\n}\n"
TEXTURE = (
    HEAD + "kernel void k(texture2d<float> image [[texture(0)]], device float4* out) {\n  *out = image.read(0);\n}\n"
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def places(findings):
    return [(each.kind, each.file, each.line) for each in findings]


def compile_strictly(source, options="", exit_code=0):
    Path("k.metal").write_text(source)
    result = CliRunner().invoke(app, shlex.split(f"compile k.metal --strict {options}"), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def test_a_fault_in_an_included_file_is_reported_there():
    Path("parts").mkdir()
    header = Path("parts/narrow.h")
    source = '#include "narrow.h"\n' + GOOD
    header.write_text("#pragma once\n\nhalf2 narrow(float2 v) { return v; }\n")
    assert places(am.check_strict(source, include_dirs=["parts"])) == [("error", "parts/narrow.h", 3)]
    header.write_text("#pragma once\n\nhalf2 narrow(float2 v) { return half2(v); }\n")
    assert am.check_strict(source, include_dirs=["parts"]) == []


def test_a_fault_in_a_template_names_the_kernel_that_has_it():
    source = """\
template <typename T> kernel void copy(const device float4* in, device T* out) {
  *out = *in;
}
template [[host_name("copy_float")]] kernel void copy<float4>(const device float4*, device float4*);
template [[host_name("copy_half")]] kernel void copy<half4>(const device float4*, device half4*);
"""
    (finding,) = am.check_strict(source)
    assert (finding.kind, finding.line) == ("error", 2)
    assert finding.reason.endswith("vectors do not convert implicitly (in kernel 'copy_half')")
    assert am.check_strict(source.replace("= *in", "= T(*in)")) == []


def test_an_index_is_judged_in_each_instantiation():
    source = """\
template <int N> kernel void k(device int* a [[buffer(1)]], device int* b [[buffer(N)]]) {}
template [[host_name("apart")]] kernel void k<2>(device int*, device int*);
"""
    assert am.check_strict(source) == []
    (finding,) = am.check_strict(source.replace("k<2>", "k<1>").replace("apart", "clash"))
    assert finding.reason == "'a' and 'b' have the same buffer index (in kernel 'clash')"


def test_a_fault_in_a_macro_is_reported_where_it_is_used():
    source = "#define ALIAS(name, of) SPACE float* name = of\nkernel void k(device float* out) {\n  ALIAS(p, out);\n}\n"
    assert places(am.check_strict(source, name="k", defines={"SPACE": "threadgroup"})) == [("error", "k", 3)]
    assert am.check_strict(source, defines={"SPACE": "device"}) == []


def test_the_library_must_be_included_and_named():
    source = "kernel void k(device float* out) { out[0] = sqrt(out[0]); }\n"
    assert "needs #include <metal_stdlib>" in am.check_strict(source)[0].reason
    assert "is in namespace 'metal'" in am.check_strict("#include <metal_stdlib>\n" + source)[0].reason
    assert am.check_strict(HEAD + source) == []


def test_what_the_check_does_not_know_is_unchecked_and_no_error():
    assert {each.kind for each in am.check_strict(TEXTURE)} == {"unchecked"}
    result = compile_strictly(TEXTURE)
    assert "k.metal:3: unchecked: 'texture2d'" in result.stderr
    assert result.stdout.startswith("checked k.metal: no errors, ")


def test_the_command_reports_every_error_and_writes_nothing():
    result = compile_strictly(BAD, "-o k.amlib --target metal", exit_code=1)
    assert "k.metal:2: error: a pointer needs an address space" in result.stderr
    assert "float* p = out;" in result.stderr
    assert "k.metal:3: error: MSL has no 'double'" in result.stderr
    assert result.stderr.endswith("k.metal fails the strict check: 2 errors, nothing unchecked\n")
    assert not Path("k.amlib").exists()


def test_the_command_reports_as_json():
    report = json.loads(compile_strictly(BAD, "--json", exit_code=1).stdout)
    assert [each["line"] for each in report["findings"]] == [2, 3]
    assert report["findings"][1] == {
        "kind": "error",
        "file": "k.metal",
        "line": 3,
        "reason": "MSL has no 'double': use 'float'",
    }


def test_the_command_compiles_only_if_asked_to():
    assert compile_strictly(GOOD).stdout == "checked k.metal: no errors, nothing unchecked\n"
    report = json.loads(compile_strictly(GOOD, "-o k.amlib --target metal --json").stdout)
    assert report["findings"] == []
    assert report["bytes"] == Path("k.amlib").stat().st_size


def test_the_command_passes_on_the_options_of_the_source():
    source = "#ifdef __FAST_MATH__\nconstant REAL x = 1;\n#endif\n"
    compile_strictly(source, "-D REAL=double")
    compile_strictly(source, "-D REAL=float --fast-math")
    compile_strictly(source, "-D REAL=double --fast-math", exit_code=1)


def test_bad_input_names_its_cause():
    am.Module(GOOD).write_bundle("k.amlib", targets=["metal"])
    Path("k.metallib").write_bytes(b"MTLB\x01\x80\0\0")
    for compiled in ["k.amlib", "k.metallib"]:
        with pytest.raises(am.ArgumentError, match=f"{compiled} is not MSL source"):
            am.check_strict(path=compiled)
    with pytest.raises(am.ArgumentError, match=r"absent\.metal"):
        am.check_strict(path="absent.metal")
    with pytest.raises(am.ArgumentError, match="pass it as path="):
        am.check_strict("k.metal")
    with pytest.raises(am.CompileError, match=r"k:1: error: '\{' is not closed"):
        am.check_strict("kernel void k() {", name="k")


def test_with_no_clang_the_command_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("ANYMETAL_CLANG", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs clang 19 or later, and there is none on PATH" in compile_strictly(GOOD, exit_code=1).stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "no program that can be run"),
        ("exit 0", "too old, or is not clang"),
        ("kill -9 $$", "killed by signal 9"),
        ("echo anymetal-clang-is-fit; exit 70", "ended with code 70"),
    ],
)
def test_a_clang_that_does_not_work_passes_nothing(script, message, monkeypatch):
    clang = Path("clang").absolute()
    if script:
        clang.write_text(f"#!/bin/sh\n{script}\n")
        clang.chmod(0o755)
    monkeypatch.setenv("ANYMETAL_CLANG", str(clang))
    with pytest.raises(am.CompileError, match=message):
        am.check_strict(GOOD)
