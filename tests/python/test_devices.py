"""Devices, buffers, streams, command buffers and traced programs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anymetal as am
from child_process import run_python

SOURCE = """
kernel void increase(device int* x, constant int& step, uint i [[thread_position_in_grid]]) { x[i] += step; }

kernel void churn(device uint* state, constant uint& rounds) {
  uint x = state[0];
  for (uint i = 0; i < rounds; ++i) x = (x ^ (x >> 7)) * 747796405u + 1;
  state[0] = x;
}
"""


@pytest.fixture(scope="module")
def increase(device):
    return device.library(SOURCE).pipeline("increase")


def test_each_backend_has_devices_or_a_reason():
    backends = {backend.name: backend for backend in am.backends()}
    assert [info.name for info in backends["cpu"].devices] == ["cpu"]
    for backend in backends.values():
        assert bool(backend.devices) != bool(backend.unavailable_reason)


def test_options_are_attributes_and_decide_identity(tmp_path):
    options = {"threads": 1, "memory_limit": 1 << 20, "tuned": False, "cache_dir": tmp_path}
    device = am.Device("cpu", **options)
    assert {name: getattr(device, name) for name in options} == options
    assert len({device, am.Device("cpu", **options), device.zeros(1).device}) == 1
    assert device not in (am.Device("cpu"), "cpu", None)
    with pytest.raises(am.OutOfMemoryError):
        device.allocate(2 << 20)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"name": "tpu"}, am.ArgumentError, "tpu.*cpu"),
        ({"name": "cuda:99"}, am.DeviceError, "cuda"),
        ({"name": 0}, TypeError, "^name must be a str, not int$"),
        ({"threads": -1}, am.ArgumentError, "threads is -1"),
        ({"tuned": "off"}, TypeError, "^tuned must be True or False, not str$"),
        ({"hazards": "none"}, am.ArgumentError, "^hazards is 'none'; the valid values are ranges, buffers and manual$"),
        ({"storage": 1}, TypeError, "^storage must be a str, not int$"),
        ({"shuffle": 1 << 32}, am.ArgumentError, "^shuffle is 4294967296"),
        ({"thread": 1}, TypeError, "^Device has no option 'thread'"),
    ],
)
def test_wrong_options_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        am.Device(**arguments)


@pytest.mark.parametrize("storage", ["private", "shared", "managed"])
def test_buffers_on_a_stream(device, storage):
    stream, buffer = am.Stream(device), device.allocate(8, storage)
    stream.upload(b"abcdefgh", buffer)
    stream.fill(buffer.range(1, 2), ord("-"))
    stream.copy(buffer.range(0, 3), buffer.range(5, 3))
    stream.upload(np.frombuffer(b"X.Y.", np.uint8)[::2], buffer.range(3, 2))
    assert (stream.download(buffer).tobytes(), buffer.storage) == (b"a--XYa--", storage)


def test_a_command_buffer_runs_only_when_submitted(device, increase):
    x, commands = device.zeros(2, "int32"), am.CommandBuffer(device)
    commands.dispatch(increase, x, 1, threads=2)
    commands.dispatch(increase, x[1:], 10, threads=1)
    with pytest.raises(am.ArgumentError, match="float32"):
        commands.dispatch(increase, device.zeros(2), 1, threads=2)
    assert (commands.command_count, x.numpy().tolist()) == (2, [0, 0])
    for _ in range(3):
        device.stream().submit(commands)
    assert x.numpy().tolist() == [3, 33]


def test_a_program_is_traced_once_and_sees_new_contents(device, increase):
    x, traces = device.tensor([1, 2]), []

    def step():
        traces.append(None)
        increase(x, 1, threads=2)
        return am.add(x, x)

    program = am.trace(device, step)
    assert program.run().numpy().tolist() == [4, 6]
    x.write([10, 20])
    assert (program.run().numpy().tolist(), len(traces)) == ([22, 42], 1)


def test_a_program_returns_what_its_function_did(device):
    x = device.tensor([1])
    assert am.trace(device, lambda: None).run() is None
    assert [each.numpy().tolist() for each in am.trace(device, lambda: [x, am.add(x, x)]).run()] == [[1], [2]]
    with pytest.raises(TypeError, match=r"must be an anymetal\.Tensor, not int"):
        am.trace(device, lambda: 1)


def test_an_exception_ends_the_trace(device):
    x = device.tensor([1])
    with pytest.raises(ZeroDivisionError):
        am.trace(device, lambda: 1 / 0)
    with pytest.raises(am.ArgumentError, match="trac"):
        am.trace(device, lambda: am.add(x, x).numpy())
    assert am.add(x, x).numpy().tolist() == [2]


def test_threads_keep_the_order_of_calls(device, increase):
    x = device.zeros(1, "int32")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: increase(x, 1, threads=1), range(400)))
    assert x.numpy().tolist() == [400]


def test_python_runs_while_another_thread_waits(device):
    churn, state = device.library(SOURCE).pipeline("churn"), device.zeros(1, "uint32")
    churn(state, 1, threads=1)
    worker = threading.Thread(target=lambda: (churn(state, 100_000_000, threads=1), state.numpy()))
    worker.start()
    turns = 0
    while worker.is_alive():
        time.sleep(0.001)
        turns += 1
    assert turns > 10


def test_exit_with_work_queued(device):
    script = f"""
import anymetal as am
device = am.Device({device.name!r})
x = device.zeros(1000, "int32")
increase = device.library({SOURCE!r}).pipeline("increase")
for _ in range(100):
    increase(x, 1, threads=1000)
"""
    result = run_python(script)
    assert (result.returncode, result.stderr) == (0, "")
