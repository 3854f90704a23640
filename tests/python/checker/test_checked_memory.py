"""The checker sees the right bounds and the right bytes, however memory reaches a kernel."""

import numpy as np
import pytest

import anymetal as am

pytestmark = pytest.mark.checks_kernels

SOURCE = """
#include <metal_stdlib>
using namespace metal;
struct Table { device int* target; };
constant int primes[] = {2, 3, 5, 7};
kernel void shift(const device int* x, device int* y, constant int& by, uint i [[thread_position_in_grid]]) {
  y[int(i) + by] = x[i] + 1;
}
kernel void scatter(constant Table& table, uint i [[thread_position_in_grid]]) { table.target[i] = primes[i % 4]; }
kernel void compare(const device int* x, const device int* mask, device int* y, constant int& at) {
  const int value = mask[at];
  y[0] = (mask == x) + (y == x) + value;
}
kernel void stage(device int* x, threadgroup int* shared, uint t [[thread_index_in_threadgroup]]) {
  shared[t] = x[t];
}
kernel void flag_then_read(device int* flag, device int* seen, uint i [[thread_position_in_grid]]) {
  flag[0] = 1;
  seen[i] = flag[0];
}
kernel void search(const device int* x, device int* found) {
  while (x[found[0]] != 7) ++found[0];
}
kernel void leave_early(device int* x, uint t [[thread_index_in_threadgroup]]) {
  threadgroup int first;
  if (t >= 8) return;
  if (t == 0) first = x[0];
  threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
  x[t] = first + 1;
}
"""


@pytest.fixture
def library(checked):
    return checked.library(SOURCE)


def findings_of(device):
    with pytest.raises(am.CheckError) as caught:
        device.synchronize()
    return [(finding.kind, finding.argument, finding.offset) for finding in caught.value.findings]


@pytest.mark.parametrize("by", [-1, 1, 1 << 28, -(1 << 30)])
def test_a_stray_write_never_reaches_the_host(checked, library, by):
    host = np.zeros(24, np.int32)
    library.pipeline("shift")(checked.zeros(8, "int32"), checked.import_host(host[8:16]), by, threads=8)
    assert findings_of(checked) == [("out-of-bounds", "y", 32 if by == 1 else 4 * by)]
    assert host.tolist() == [0] * 8 + [int(0 <= at - by < 8) for at in range(8)] + [0] * 8


def test_an_import_too_large_to_copy(checked, library):
    host = np.zeros((1 << 24) + 2, np.int32)
    library.pipeline("shift")(checked.zeros(2, "int32"), checked.import_host(host[:-1]), 1 << 24, threads=2)
    assert findings_of(checked) == [("out-of-bounds", "y", 4 * len(host) - 4)]
    assert host[-2:].tolist() == [1, 0]


@pytest.mark.parametrize("is_imported", [False, True])
def test_two_arguments_that_are_the_same_bytes(checked, library, is_imported):
    host = np.zeros(9, np.int32)
    x = am.Tensor(checked.import_host(host), 9, "int32") if is_imported else checked.tensor(host)
    library.pipeline("shift")(x[1:], x, 1, threads=8)
    assert x.numpy().tolist() == [0] + [1] * 8
    library.pipeline("shift")(x[1:], x, 0, threads=8)
    assert [kind for kind, *_ in findings_of(checked)] == ["race"]


def test_one_range_has_one_address(checked, library):
    x = checked.zeros(2, "int32")
    library.pipeline("compare")(x, x, x, 1, threads=1)
    assert x.numpy().tolist() == [2, 0]
    library.pipeline("compare")(x, x, x, 2, threads=1)
    assert findings_of(checked) == [("out-of-bounds", "mask", 8)]


def test_a_write_is_blamed_on_the_writable_one_of_two_equal_arguments(checked, library):
    x = checked.zeros(1, "int32")
    library.pipeline("shift")(x, x, 1, threads=1)
    assert findings_of(checked) == [("out-of-bounds", "y", 4)]


def test_threadgroup_memory_ends_where_it_was_asked_to(checked, library):
    library.pipeline("stage")(checked.zeros(6, "int32"), threads=6, threadgroup_memory={0: 20})
    assert findings_of(checked) == [("out-of-bounds", "shared", 20)]


@pytest.mark.parametrize("groups", [2, 1024])
def test_equal_writes_stay_a_warning_however_the_groups_are_shared_out(checked, library, groups):
    flag, seen = checked.zeros(1, "int32"), checked.zeros(groups * 64, "int32")
    library.pipeline("flag_then_read")(flag, seen, groups=groups, group_size=64)
    assert seen.numpy().all()
    assert [finding.kind for finding in checked.take_warnings()] == ["equal-writes"]


def test_an_argument_declared_read_only(checked, library):
    x, y = checked.zeros(4, "int32"), checked.zeros(4, "int32")
    library.pipeline("shift")(x, am.read_only(y), 0, threads=4)
    assert findings_of(checked) == [("read-only", "y", 0)]
    assert not y.numpy().any()


def test_memory_that_is_reached_through_an_address(checked, library):
    x = checked.zeros(8, "int32")
    scatter, table = library.pipeline("scatter"), np.uint64(x.buffer.kernel_address).tobytes()
    scatter(table, threads=4, uses=[x[:4]])
    assert x.numpy().tolist() == [2, 3, 5, 7, 0, 0, 0, 0]
    scatter(table, threads=8, uses=[x[:4]])
    assert findings_of(checked) == [("out-of-bounds", "uses", 16)]
    scatter(table, threads=8, uses=[am.read_only(x)])
    assert findings_of(checked) == [("read-only", "uses", 0)]
    scatter(table, threads=8)
    with pytest.raises(am.CheckError, match="in no argument and in no buffer in 'uses'"):
        checked.synchronize()
    assert not x[4:].numpy().any()


def test_an_empty_argument(checked, library):
    library.pipeline("shift")(checked.zeros(0, "int32"), checked.zeros(1, "int32"), 0, threads=1)
    assert findings_of(checked) == [("out-of-bounds", "x", 0)]


def test_a_search_past_the_end_is_stopped(checked, library):
    library.pipeline("search")(checked.zeros(4, "int32"), checked.zeros(1, "int32"), threads=1)
    assert findings_of(checked) == [("out-of-bounds", "x", 16)]


def test_threads_that_have_returned_are_not_waited_for(checked, library):
    x = checked.zeros(8, "int32")
    library.pipeline("leave_early")(x, threads=64, group_size=64)
    assert x.numpy().tolist() == [1] * 8


def test_indirect_and_recorded_dispatches(checked, library):
    x, y, counts = checked.zeros(64, "int32"), checked.zeros(32, "int32"), checked.tensor(np.ones(3, np.uint32))
    commands = am.CommandBuffer(checked)
    commands.dispatch(library.pipeline("shift"), x, y, 0, indirect=counts, group_size=32)
    checked.stream().submit(commands)
    assert y.numpy().all()
    counts.write(np.array([2, 1, 1], np.uint32))
    checked.stream().submit(commands)
    assert findings_of(checked) == [("out-of-bounds", "y", 128)]


def test_a_bundle_says_that_it_ran_unchecked(checked, library, tmp_path):
    library.module.write_bundle(tmp_path / "shift.amlib", kernels=["shift"])
    x = checked.zeros(4, "int32")
    checked.library(path=tmp_path / "shift.amlib").pipeline("shift")(x, x, 0, threads=4)
    assert findings_of(checked) == [("unchecked", None, None)]
