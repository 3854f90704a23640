"""The race detector against a search of all pairs of accesses, on random programs that one kernel interprets."""

from itertools import combinations

import numpy as np
import pytest

import anymetal as am

pytestmark = pytest.mark.checks_kernels

SOURCE = """
#include <metal_stdlib>
using namespace metal;
#define ACCESS(space, cell)                                                                           \\
  if (action == 1) seen = cell;                                                                       \\
  if (action == 2) cell = at + 1;                                                                     \\
  if (action == 3) seen = atomic_load_explicit((space atomic_uint*)&cell, memory_order_relaxed);      \\
  if (action == 4) atomic_fetch_add_explicit((space atomic_uint*)&cell, 1 << 20, memory_order_relaxed);

kernel void interpret(const device uint* actions, constant uint* barriers, constant uint& steps,
                      constant uint& is_shared, device uint* memory, uint i [[thread_position_in_grid]],
                      uint t [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]],
                      uint threads [[threads_per_grid]]) {
  threadgroup uint shared;
  if (t == 0) shared = 0;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint step = 0; step < steps; ++step) {
    const uint at = step * threads + i, action = actions[at], barrier = barriers[step] / 4;
    uint seen;
    if (is_shared) { ACCESS(threadgroup, shared) } else { ACCESS(device, memory[0]) }
    const mem_flags flags = mem_flags(barriers[step] % 4);
    if (barrier == 1) threadgroup_barrier(flags);
    if (barrier == 2 || (barrier == 3 && lane < 2) || (barrier == 4 && lane > 0)) simdgroup_barrier(flags);
  }
}
"""
READ, WRITE, ATOMIC_READ, ATOMIC_UPDATE = 1, 2, 3, 4
GROUP_SIZE, STEPS = 64, 6


def meet(first, second, barrier):
    """Whether two threads of one group wait for each other."""
    lanes = {first % 32, second % 32}
    in_simdgroup = barrier == 2 or (barrier == 3 and max(lanes) < 2) or (barrier == 4 and min(lanes) > 0)
    return barrier == 1 or (in_simdgroup and first // 32 == second // 32)


def happens_before(earlier, later, barriers, threads, flag):
    """Follows the barriers from one access to the other, by way of any threads."""
    reached = {earlier[1]}
    for barrier, flags in (divmod(code, 4) for code in barriers[earlier[0] : later[0]]):
        if flags & flag == flag:
            group = [other for other in threads if other // GROUP_SIZE == earlier[1] // GROUP_SIZE]
            reached |= {other for other in group for known in reached if meet(known, other, barrier)}
    return later[1] in reached


def has_race(accesses, barriers, threads, is_shared):
    for earlier, later in combinations(sorted(accesses), 2):
        actions = {earlier[2], later[2]}
        if actions <= {READ, ATOMIC_READ} or actions <= {ATOMIC_READ, ATOMIC_UPDATE}:
            continue
        if is_shared and earlier[1] // GROUP_SIZE != later[1] // GROUP_SIZE:
            continue
        flag = 0 if earlier[2] in {READ, ATOMIC_READ} else 2 if is_shared else 1
        if not happens_before(earlier, later, barriers, threads, flag):
            return True
    return False


def is_reported(device, accesses, barriers, is_shared, groups):
    actions = np.zeros((len(barriers), groups * GROUP_SIZE), np.uint32)
    for step, thread, action in accesses:
        actions[step, thread] = action
    interpret = device.library(SOURCE).pipeline("interpret")
    arguments = device.tensor(actions), barriers, len(barriers), is_shared, device.zeros(1, "uint32")
    interpret(*arguments, groups=groups, group_size=GROUP_SIZE)
    try:
        device.synchronize()
    except am.CheckError as error:
        return {finding.kind for finding in error.findings} == {"race"} or error
    return False


def draw_accesses(random, threads, steps):
    """Mostly reads, since the detector remembers only two of those."""
    places = {(int(random.integers(steps)), int(random.choice(threads))) for _ in range(random.integers(2, 8))}
    return [(*place, int(random.choice([1, 2, 3, 4], p=[0.6, 0.2, 0.1, 0.1]))) for place in sorted(places)]


@pytest.mark.parametrize(
    "threads", [[0, 1, 2, 3], [0, 1, 2, 32, 33], [0, 1, 32, 64, 65]], ids=["simdgroup", "threadgroup", "grid"]
)
def test_a_race_is_reported_if_and_only_if_there_is_one(checked, threads):
    random, verdicts = np.random.default_rng(len(threads) + threads[-1]), []
    for _ in range(400):
        accesses, is_shared = draw_accesses(random, threads, STEPS), int(random.integers(2))
        barriers = (4 * random.integers(0, 5, STEPS) + random.choice([0, 1, 2, 3, 3, 3], STEPS)).tolist()
        verdicts.append(has_race(accesses, barriers, threads, is_shared))
        assert is_reported(checked, accesses, barriers, is_shared, 2) == verdicts[-1], (accesses, barriers, is_shared)
    assert 40 < sum(verdicts) < 360


def test_groups_that_different_host_threads_watch(checked):
    groups = 1024
    random, threads, verdicts = np.random.default_rng(0), [0, (groups - 1) * GROUP_SIZE], []
    for _ in range(24):
        accesses = draw_accesses(random, threads, 2)[:3]
        verdicts.append(has_race(accesses, [7, 7], threads, False))
        assert is_reported(checked, accesses, [7, 7], 0, groups) == verdicts[-1], accesses
    assert 4 < sum(verdicts) < 20
