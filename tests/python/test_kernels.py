"""Reading source, reflection, function constants and the shape of a launch."""

import numpy as np
import pytest

import anymetal as am

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
constant uint stride [[function_constant(3)]];
struct Params { half gain; float3 shift; };

kernel void number(device uint* out, uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]]) {
  uint i = (at.z * size.y + at.y) * size.x + at.x;
  out[i] = (i + 1) * stride;
}

kernel void reverse(device int* data [[buffer(2)]], constant Params& unused [[buffer(5)]],
                    threadgroup int* tile [[threadgroup(1)]], uint i [[thread_index_in_threadgroup]]) {
  tile[i] = data[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  data[i] = tile[63 - i];
}
"""


@pytest.fixture(scope="module")
def module():
    return am.Module(SOURCE, name="shapes.metal")


@pytest.fixture(scope="module")
def number(device, module):
    return device.library(module).pipeline("number", constants={"stride": 2})


def test_reflection(module):
    assert [kernel.name for kernel in module.kernels] == ["number", "reverse"]
    kernel = module.kernel("reverse")
    assert (kernel.file, kernel.line) == ("shapes.metal", 11)
    assert [(each.index, each.declaration, each.writable) for each in kernel.buffers + kernel.threadgroup] == [
        (2, "device int* data", True),
        (5, "constant Params& unused", False),
        (1, "threadgroup int* tile", True),
    ]
    params = kernel.buffers[1].type
    assert (params.kind, params.size, params.alignment, params.scalar) == ("struct", 32, 16, None)
    assert [(field.name, field.offset, field.type.scalar, field.type.count) for field in params.fields] == [
        ("gain", 0, "float16", 1),
        ("shift", 16, "float32", 3),
    ]
    assert [(each.name, each.index, each.type.name) for each in module.function_constants] == [("stride", 3, "uint")]


def test_files_include_folders_and_defines(device, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/base.h").write_text("#define BASE 100\n")
    path = tmp_path / "día uno.metal"
    path.write_text('#include "base.h"\nkernel void k(device TYPE* out) { out[0] = BASE + ON + OFF + HALF + N; }\n')
    defines = {"TYPE": "float", "ON": True, "OFF": False, "HALF": 0.5, "N": 20}
    out = device.zeros(1)
    device.library(path=path, include_dirs=[tmp_path / "include"], defines=defines).pipeline("k")(out, threads=1)
    assert out.numpy().tolist() == [121.5]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, am.ArgumentError, "either the source text or path="),
        ({"source": "kernels/k.metal"}, am.ArgumentError, "pass it as path="),
        ({"path": "absent.metal"}, am.ArgumentError, "cannot read 'absent.metal'"),
        ({"source": 3}, TypeError, "^source must be MSL text"),
        ({"source": "", "include_dirs": "include"}, TypeError, "^include_dirs must be a list of paths, not str$"),
        ({"source": "", "defines": {"A": None}}, TypeError, "^each value of defines must be"),
    ],
)
def test_wrong_sources_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        am.Module(**arguments)


def test_options_beside_a_module_are_not_ignored(device, module):
    with pytest.raises(am.ArgumentError, match="give the options to Module"):
        device.library(module, fast_math=True)


def test_a_compile_error_names_the_line(device):
    with pytest.raises(am.CompileError, match=r"(?s)bad\.metal:2:.*missing"):
        device.library("kernel void k(device int* out) {\n  out[0] = missing;\n}", name="bad.metal").pipeline("k")


def test_an_unknown_kernel_lists_the_others(device, module):
    with pytest.raises(am.ArgumentError, match=r"numbr.*number"):
        device.library(module).pipeline("numbr")


def test_constants_by_name_and_index_are_one_pipeline(device, module, number):
    compiles = device.counters()["compiles"]
    assert device.library(module).pipeline("number", {3: np.uint32(2)}).info.name == number.info.name
    assert device.counters()["compiles"] == compiles


@pytest.mark.parametrize("constants", [{"strid": 2}, {4: 2}, {"stride": -1}, {"stride": np.int64(2)}, {}], ids=repr)
def test_wrong_constants_are_refused(device, module, constants):
    with pytest.raises(am.ArgumentError, match="stride"):
        device.library(module).pipeline("number", constants)


@pytest.mark.parametrize(
    ("launch", "count"),
    [
        ({"threads": 0}, 0),
        ({"threads": np.int64(45), "group_size": 32}, 45),
        ({"threads": (5, 3, 2)}, 30),
        ({"groups": [2, 3], "group_size": (4, 2)}, 48),
    ],
    ids=repr,
)
def test_grids(device, number, launch, count):
    out = device.zeros(64, "uint32")
    number(out, **launch)
    assert out.numpy().tolist() == [2 * (i + 1) if i < count else 0 for i in range(64)]


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        ({}, am.ArgumentError, "threads, groups and indirect"),
        ({"threads": -1}, am.ArgumentError, "threads is -1"),
        ({"threads": 2**64 + 1}, am.ArgumentError, "does not fit 64 bits"),
        ({"threads": (1, 1, 1, 1)}, am.ArgumentError, "4 dimensions"),
        ({"threads": 4.0}, TypeError, "^threads must be an integer or a tuple of up to three integers, not float$"),
        ({"grid": 4}, TypeError, "^a kernel call has no option 'grid'"),
        ({"threads": 1, "threadgroup_memory": 16}, TypeError, "^threadgroup_memory must be a dict, not int$"),
    ],
)
def test_wrong_launches_are_refused(device, number, launch, error, message):
    with pytest.raises(error, match=message):
        number(device.zeros(4, "uint32"), **launch)


def test_threadgroup_memory(device, module):
    data = device.tensor(range(64))
    device.library(module).pipeline("reverse")(data, None, groups=1, group_size=64, threadgroup_memory={1: 256})
    assert data.numpy().tolist() == list(range(63, -1, -1))
