"""`am.compile_shader`, called as code for PyTorch calls it."""

import numpy as np
import pytest

import anymetal as am

SOURCE = """
#include <metal_stdlib>
using namespace metal;

kernel void fill(device float* out, constant float& value, uint i [[thread_position_in_grid]]) { out[i] = value; }

kernel void groups(device uint* out, uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_threadgroup]]) {
  if (all(at == 0)) { out[0] = size.x; out[1] = size.y; }
}

kernel void scalars(constant half& h [[buffer(3)]], constant long& l [[buffer(1)]], constant ushort& u [[buffer(4)]],
                    constant bool& b [[buffer(5)]], device float* out [[buffer(0)]]) {
  out[0] = l; out[1] = h; out[2] = u; out[3] = b;
}

struct Layout { int rank; int sizes[2]; };
kernel void lists(device float* out, constant int* ints, constant float3* points, constant Layout& layout,
                  constant void* raw) {
  out[0] = ints[2]; out[1] = points[1].z; out[2] = layout.sizes[1]; out[3] = ((constant long*)raw)[1];
}

struct Table { device float* rows[4]; };
kernel void add_rows(constant Table& table, uint i [[thread_position_in_grid]]) {
  table.rows[0][i] += table.rows[1][i];
}

kernel void broken(device float* out) {
  out[0] = absent;
}
"""
LISTS = ([1, 2, 3], [0.0, 0, 0, 0, 1, 2, 4.5], (2, 5, 6), [7, 8])


@pytest.fixture(scope="module")
def library():
    return am.compile_shader(SOURCE)


def test_the_first_tensor_gives_the_device_and_the_threads(device, library):
    x = device.zeros((3, 700))
    library.fill(x, 3.5)
    library.fill(x, np.float64(-1), threads=2)
    library.fill(x[2], 4)
    library.fill(x[:0], 9.0)
    expected = np.full((3, 700), 3.5)
    expected[0, :2], expected[2] = -1, 4
    np.testing.assert_array_equal(x.numpy(), expected)


def test_a_kernel_runs_in_a_compiled_function(device, library):
    @am.compile
    def filled(x, value):
        y = device.empty(x.shape)
        library.fill(y, value)
        library.fill(x[1], 1.0)
        return y

    for value in (2.0, 2.0, 3.0):
        x = device.zeros((2, 2))
        assert (filled(x, value).numpy().tolist(), x.numpy().tolist()) == ([[value] * 2] * 2, [[0, 0], [1, 1]])


def test_groups_are_as_wide_as_the_kernel_allows(device):
    kernel, out = am.compile_shader(SOURCE, device=device).groups, device.zeros(2, "uint32")
    most = kernel.max_threads_per_threadgroup
    for launch, expected in [
        ({"threads": 5000}, [most, 1]),
        ({"threads": [300]}, [300, 1]),
        ({"threads": (8, 8)}, [8, 1]),
        ({"threads": (8, 8), "group_size": (4, 2)}, [4, 2]),
    ]:
        kernel(out, **launch)
        assert out.numpy().tolist() == expected
    pipeline = device.library(SOURCE).pipeline("groups")
    assert kernel.thread_execution_width == pipeline.simd_width
    assert kernel.static_thread_group_memory_length == pipeline.static_threadgroup_memory


@pytest.mark.parametrize("casts", [None, {3: "fp16", 4: "int32", 5: "uint8"}])
def test_positions_are_buffer_indices_and_numbers_take_the_declared_type(device, library, casts):
    out = device.zeros(4)
    library.scalars(out, -(2**40), None, 1.5, 7.9 if casts else 7, True, threads=1, arg_casts=casts)
    assert out.numpy().tolist() == [-(2**40), 1.5, 7, 1]


@pytest.mark.parametrize("casts", [None, {1: "int32", 3: "int32"}])
def test_a_flat_list_is_the_memory_of_its_parameter(device, library, casts):
    out = device.zeros(4)
    library.lists(out, *LISTS, threads=1, arg_casts=casts)
    assert out.numpy().tolist() == [3, 4.5, 6, 8]


def test_a_list_of_tensors_gives_their_addresses(device, library):
    a, b = device.tensor([1.0, 2.0]), device.tensor([[0, 0], [10.0, 20.0]])
    library.add_rows([a, b[1]], threads=2)
    assert a.numpy().tolist() == [11, 22]
    with pytest.raises(am.ArgumentError, match="needs contiguous tensors"):
        library.add_rows([a, b[:, 0]], threads=2)
    with pytest.raises(am.ArgumentError, match="a compiled function cannot know"):
        am.compile(lambda a: library.add_rows([a, a], threads=2))(a)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lib, x: lib.fill(x[::2], 1.0), "needs a contiguous tensor"),
        (lambda lib, x: lib.fill(x.device.zeros(4, "int32"), 1.0), "got a int32 tensor"),
        (lambda lib, x: lib.fill(x), r"takes 2 arguments and got 1; its buffers are out \(0\), value \(1\)"),
        (lambda lib, x: lib.fill(x, 1.0, 2.0), "takes 2 arguments and got 3"),
        (lambda lib, x: lib.fill(x.buffer, 1.0), "needs threads="),
        (lambda lib, x: lib.fill(x, 1.0, threads=(2, 2), group_size=2), "as many dimensions"),
        (lambda lib, x: lib.fill(x, 1.0, group_size=4096), "allows at most"),
        (lambda lib, x: lib.fill(x, 1.0, arg_casts="fp16"), "'value' holds float32, and would misread the float16"),
        (lambda lib, x: lib.fill(x, 1, arg_casts="int32"), "would misread the int32"),
        (lambda lib, x: lib.fill(x, 1.0, arg_casts="fp64"), "the casts are fp16"),
        (lambda lib, x: lib.fill(x, 1.0, arg_casts={2: "fp16"}), "position 2"),
        (lambda lib, x: lib.fill(x, []), "empty list"),
        (lambda lib, x: lib.fill(x, [1.0, 2.0]), "takes 1 number for its float"),
        (lambda lib, x: lib.fill(x, [x]), "cannot hold the addresses"),
        (lambda lib, x: lib.scalars(x, 1.5, None, 0, 0, 0), "got the floating-point number"),
        (lambda lib, x: lib.scalars(x, 0, None, 0, 65536, 0), "from 0 to 65535"),
        (lambda lib, x: lib.scalars(x, 0, None, 0, 0, 0, arg_casts={1: "int32"}), "'l' holds int64"),
        (lambda lib, x: lib.lists(x, *LISTS, arg_casts={1: "int16"}), "'ints' holds int32"),
        (lambda lib, x: lib.lists(x, [1], [0.0] * 6, *LISTS[2:]), "takes 4 numbers for each float3"),
        (lambda lib, x: lib.lists(x, 1, *LISTS[1:]), "not a single one"),
    ],
)
def test_what_would_be_misread_is_refused(device, library, call, message):
    with pytest.raises(am.ArgumentError, match=message):
        call(library, device.zeros(4))


def test_the_attributes_of_a_library_are_its_kernels(library):
    assert dir(library) == ["add_rows", "broken", "fill", "groups", "lists", "scalars"]
    with pytest.raises(AttributeError, match="no kernel 'full'; its kernels are add_rows, "):
        library.full  # noqa: B018


def test_errors_have_the_line_of_the_source(device, library):
    line = SOURCE.split("\n").index("  out[0] = absent;") + 1
    with pytest.raises(am.CompileError, match=f"^[^:]*:{line}: .*absent"):
        library.broken(device.zeros(1))
    with pytest.raises(am.CompileError, match=r"^[^:]*:2: "):
        am.compile_shader("\n#error stop")


def test_a_source_is_cached_unless_it_includes_files(device, tmp_path):
    am.compile_shader(SOURCE).fill(device.zeros(1), 1.0)
    device.reset_counters()
    am.compile_shader(SOURCE).fill(device.zeros(1), 1.0)
    assert not any(device.counters()[name] for name in ("compiles", "disk_cache_hits", "memory_cache_hits"))
    for name in ("first", "second"):
        (tmp_path / "k.h").write_text(f"kernel void {name}() {{}}")
        assert dir(am.compile_shader(f'#include "{tmp_path}/k.h"')) == [name]
        assert dir(am.compile_shader("#include <k.h>", include_dirs=[tmp_path])) == [name]
