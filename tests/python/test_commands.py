"""What the commands of streams, command buffers and queues take."""

import numpy as np
import pytest

import anymetal as am

SOURCE = "kernel void increase(device int* x, uint i [[thread_position_in_grid]]) { x[i] += 1; }"


@pytest.fixture(scope="module")
def increase(device):
    return device.library(SOURCE).pipeline("increase")


@pytest.fixture(params=[am.Stream, am.CommandBuffer, am.Queue])
def encoder(request, device):
    return request.param(device)


def result(encoder, tensor):
    if isinstance(encoder, am.CommandBuffer):
        encoder.device.stream().submit(encoder)
    return tensor.numpy()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (255, b"\xff" * 7),
        (b"a", b"aaaaaaa"),
        (bytearray(b"ab"), b"abababa"),
        (b"abcd", b"abcdabc"),
        (np.int8(-2), b"\xfe" * 7),
        (np.uint16(1), b"\1\0\1\0\1\0\1"),
        (np.int32(1), b"\1\0\0\0\1\0\0"),
        (np.float32(1), b"\0\0\x80\x3f\0\0\x80"),
    ],
)
def test_a_pattern_has_the_size_of_its_type(device, encoder, pattern, expected):
    x = device.zeros(7, "uint8")
    encoder.fill(x, pattern)
    assert result(encoder, x).tobytes() == expected


@pytest.mark.parametrize(
    ("pattern", "error", "message"),
    [
        (256, am.ArgumentError, "pattern is 256.*NumPy scalar"),
        (-1, am.ArgumentError, "pattern is -1"),
        (b"abc", am.ArgumentError, "1, 2 or 4 bytes.*has 3"),
        (np.float64(1), am.ArgumentError, "float64 has 8"),
        (1.0, TypeError, "NumPy scalar, not float"),
        (True, TypeError, "not bool"),
    ],
)
def test_an_unclear_pattern_is_refused(device, pattern, error, message):
    with pytest.raises(error, match=message):
        device.stream().fill(device.allocate(8), pattern)


def test_an_update_copies_its_data_at_the_call(device, encoder):
    x, data = device.zeros(6, "int16"), np.array([1, 0, 2, 0], np.int16)
    encoder.update(data[::2], x[:2])
    encoder.update(b"\3\0", x[2:3].buffer)
    encoder.barrier()
    encoder.copy(x[:3], x[3:])
    data[:] = 9
    assert result(encoder, x).tolist() == [1, 2, 3] * 2


def test_a_strided_tensor_is_no_buffer(device, encoder):
    with pytest.raises(am.ArgumentError, match=r"target must be contiguous, but shape \(2, 1\)"):
        encoder.fill(device.zeros((2, 2))[:, :1], 0)
    with pytest.raises(TypeError, match="data must be bytes or a NumPy array, not list"):
        encoder.update([1], device.allocate(4))


def test_indirect_counts_are_read_when_the_dispatch_starts(device, increase):
    x, counts = device.zeros(6, "int32"), device.tensor([1, 1, 1], "uint32")
    commands = am.CommandBuffer(device)
    commands.dispatch(increase, x, indirect=counts.buffer, group_size=2)
    increase(x, indirect=counts, group_size=2)
    counts.write([2, 1, 1])
    device.stream().submit(commands)
    assert x.numpy().tolist() == [2, 2, 1, 1, 0, 0]
    with pytest.raises(am.ArgumentError, match="got a float32 tensor"):
        increase(x, indirect=device.zeros(3), group_size=2)


def test_uses_count_as_written_unless_read_only(device, increase):
    x, frozen = device.zeros(1, "int32"), device.zeros((2, 2))
    frozen.buffer.freeze()
    for memory in (frozen, frozen[:, :1], frozen.buffer):
        increase(x, threads=1, uses=[am.read_only(memory)])
        for written in (memory, am.read_write(memory)):
            with pytest.raises(am.ArgumentError, match="'uses' would be written"):
                device.stream().dispatch(increase, x, threads=1, uses=[x, written])
    assert x.numpy().tolist() == [3]
    with pytest.raises(TypeError, match="uses must be a list"):
        increase(x, threads=1, uses=x)


def test_a_table_gives_the_slots(device, increase):
    commands = am.CommandBuffer(device)
    source, target = commands.slot(8), am.Tensor(commands.slot(8), 2, "int32")
    commands.copy(source, target)
    commands.dispatch(increase, target, threads=2)
    assert (commands.reusable, commands.slot_count) == (True, 2)
    x = device.tensor([[1, 2], [0, 0], [0, 0]])
    device.stream().submit(commands, [x[0], x[1].buffer])
    am.Queue(device).submit(commands, (x[1], x[2]))
    assert x.numpy().tolist() == [[1, 2], [2, 3], [3, 4]]
    with pytest.raises(am.ArgumentError, match="contiguous"):
        device.stream().submit(commands, [x[0], x[1:, :1]])
    with pytest.raises(TypeError, match="table must be a list"):
        device.stream().submit(commands, x)


def test_a_one_shot_command_buffer(device):
    commands = am.CommandBuffer(device, reusable=False)
    assert not commands.reusable
    device.stream().submit(commands)
    with pytest.raises(am.ArgumentError, match="only once"):
        device.stream().submit(commands)
