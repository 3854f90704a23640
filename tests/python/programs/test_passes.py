"""What compiling does to a function: dead work, fusion and the arena."""

import numpy as np
import pytest

import anymetal as am

COPY = "kernel void k(const device float* x, device float* y, uint i [[thread_position_in_grid]]) { y[i] = x[i]; }"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def counted(device, call):
    before = device.counters()
    result = call()
    return result, {name: count - before[name] for name, count in device.counters().items()}


def steps_of(function, *inputs, **options):
    """Also checks the result, with inputs that the function does not write."""
    compiled = am.compile(function, **options)
    np.testing.assert_array_equal(compiled(*inputs).numpy(), function(*inputs).numpy(), strict=True)
    return compiled.program_for(*inputs).statistics.steps


def ten_ops(x, bias):
    y = am.tanh(x * 1.5 + bias * 2)
    return am.where(y > 0, y * y, x + 0.25) + y + 1


def test_a_chain_of_ten_ops_is_one_dispatch_and_its_replay_needs_nothing_new(device):
    x, bias = normal(5, 70), normal(70, seed=1)
    step = am.compile(ten_ops)
    step(device.tensor(-x), device.tensor(bias)).numpy()
    statistics = step.program_for(device.tensor(x), device.tensor(bias)).statistics
    assert (statistics.traced_steps, statistics.steps, statistics.arena_bytes) == (10, 1, 0)

    inputs = device.tensor(x), device.tensor(bias)
    step(*inputs).numpy()
    result, counts = counted(device, lambda: step(*inputs))
    assert (counts["dispatches"], counts["compiles"], counts["driver_allocations"]) == (1, 0, 0)
    y = np.tanh(x.astype(np.float64) * 1.5 + bias * 2)
    np.testing.assert_allclose(result.numpy(), np.where(y > 0, y * y, x + 0.25) + y + 1, atol=1e-6)


def test_fusion_rounds_after_each_op(device):
    """A fused multiply-add, or float32 kept between float16 ops, would change most of these bits."""
    x = device.tensor(normal(1000))
    assert steps_of(lambda x: (x * x + x) + (x.astype("float16") * 0.3 * 0.3).astype("float32"), x) == 1


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        pytest.param(lambda x: (x * 2).T + x, 1, id="through a transpose"),
        pytest.param(lambda x: (x.T * 2)[::-1, 1:] + x[:, 1:], 1, id="through slices"),
        pytest.param(lambda x: (x * 2).reshape(-1) + 1, 1, id="through a reshape"),
        pytest.param(lambda x: (x.T * 2).reshape(-1) + 1, 2, id="not where no strides fit"),
        pytest.param(lambda x: x * 2 + am.softmax(x), 2, id="past another step"),
        pytest.param(lambda x: am.softmax(y := x * 2) + y, 3, id="not out of sight of another reader"),
    ],
)
def test_what_is_fused(device, function, steps):
    assert steps_of(function, device.tensor(normal(6, 6))) == steps


def test_a_costly_function_is_not_repeated_along_a_long_broadcast(device):
    x = device.tensor(normal(300, 300))
    assert am.compile(lambda x: am.tanh(x[0]) + x).program_for(x).statistics.steps == 2


def test_fusion_can_be_switched_off(device):
    assert steps_of(lambda x: x * 2 + 1, device.tensor(normal(6, 6)), fuse=False) == 2


def test_an_input_is_read_before_it_is_overwritten(device):
    def function(x):
        doubled = x * 2
        am.softmax(x.copy(), out=x)
        return doubled + 1

    host = normal(6, 6)
    np.testing.assert_array_equal(am.compile(function)(device.tensor(host)).numpy(), host * 2 + 1)


def test_more_buffers_than_a_kernel_takes(device):
    hosts = normal(45, 3)
    tensors = [device.tensor(host) for host in hosts]
    total = am.compile(lambda parts: sum(parts[1:], parts[0]))
    np.testing.assert_array_equal(total(tensors).numpy(), sum(hosts[1:], hosts[0]))
    assert total.program_for(tensors).statistics.steps == 2


def test_dead_work_is_dropped_but_writes_are_not(device):
    copy = device.library(COPY).pipeline("k")
    state = device.zeros(4)

    def function(x, target):
        copy(am.softmax(x), device.empty(4), threads=4)
        copy(x, state, threads=4)
        copy(x, target, threads=4)

    x, target = device.tensor([1.0, 2, 3, 4]), device.zeros(4)
    result, counts = counted(device, lambda: am.compile(function)(x, target))
    assert (result, counts["dispatches"]) == (None, 2)
    assert state.numpy().tolist() == target.numpy().tolist() == [1, 2, 3, 4]


def test_temporaries_share_the_arena_and_work_in_place(device):
    def function(x):
        for _ in range(10):
            x = am.softmax(x) * 3
        return x.sum()

    x = device.tensor(normal(8, 64))
    assert steps_of(function, x) == 21
    statistics = am.compile(function).program_for(x).statistics
    assert (statistics.temporary_bytes, statistics.arena_bytes, statistics.lower_bound) == (20 * 2048, 4096, 4096)
    in_place = am.compile(lambda x: (am.softmax(x) * 3).sum()).program_for(x).statistics
    assert (in_place.temporary_bytes, in_place.arena_bytes) == (4096, 2048)


def test_branches_that_share_arena_ranges_keep_their_order(device):
    copy = device.library(COPY).pipeline("k")
    size = 1 << 12

    def branch(x):
        for _ in range(4):
            copy(x, x := device.empty(size), threads=size)
        return x

    hosts = normal(2, size)
    both = am.compile(lambda a, b: (branch(a), branch(b)))
    inputs = [device.tensor(host) for host in hosts]
    statistics = both.program_for(*inputs).statistics
    assert (statistics.temporary_bytes, statistics.arena_bytes) == (6 * 4 * size, 2 * 4 * size)
    for _ in range(50):
        np.testing.assert_array_equal([result.numpy() for result in both(*inputs)], hosts)


def test_disjoint_ranges_of_the_arena_get_no_barrier(device):
    copy = device.library(COPY).pipeline("k")

    def function(x):
        temporaries, results = ([device.empty(64) for _ in range(3)] for _ in range(2))
        for temporary in temporaries:
            copy(x, temporary, threads=64)
        for temporary, result in zip(temporaries, results, strict=True):
            copy(temporary, result, threads=64)
        return results

    x = device.tensor(normal(64))
    _, counts = counted(device, lambda: am.compile(function)(x))
    assert (counts["dispatches"], counts["barriers"]) == (6, 1)
