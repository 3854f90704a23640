"""Allocation options, mappings and their views."""

import gc
import threading

import numpy as np
import pytest

import anymetal as am

STORAGES = ["private", "shared", "managed"]


@pytest.fixture(params=["shared", "managed"])
def buffer(request, device):
    return device.tensor(np.arange(4, dtype=np.int32), storage=request.param).buffer


def contents(buffer):
    return buffer.device.stream().download(buffer).view(np.int32).tolist()


def test_options_become_attributes(device):
    plain = device.allocate(4)
    assert (plain.storage, plain.access, plain.label) == (device.storage, "read_write", "")
    assert plain.usage == {"transfer", "dispatch", "indirect", "mapping"}
    chosen = device.allocate(4, "Managed", coherent=False, usage={"transfer", "MAPPING"}, access="read", label="né")
    assert (chosen.storage, chosen.usage, chosen.access) == ("managed", {"transfer", "mapping"}, "read")
    assert (chosen.device_local, chosen.host_visible, chosen.coherent, chosen.cached) == (True, True, False, True)
    assert repr(chosen.range(1, 2)) == f"<Buffer 'né' of 2 bytes on {device.name}>"
    assert device.allocate(4, host_visible=True, cached=False).host_visible
    assert device.allocate(4, device_local=True).device_local
    for usage in plain.usage:
        assert device.allocate(4, usage=usage).usage == {usage}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"storage": "pinned"}, am.ArgumentError, "private, shared and managed"),
        ({"storage": "private", "host_visible": True}, am.ArgumentError, "not host-visible"),
        ({"usage": ["transfer", "draw"]}, am.ArgumentError, "'draw'.*transfer, dispatch, indirect and mapping"),
        ({"usage": []}, am.ArgumentError, "usage must be some of"),
        ({"usage": 3}, TypeError, "^usage must be"),
        ({"access": "none"}, am.ArgumentError, "read_write, read and write"),
        ({"coherent": 0}, TypeError, "^coherent must be True or False, not int$"),
        ({"name": "x"}, TypeError, "^allocate has no option 'name'"),
    ],
)
def test_wrong_options_are_refused(device, options, error, message):
    with pytest.raises(error, match=message):
        device.allocate(4, **options)


def test_the_callers_options_are_left_alone(device):
    options = {"label": "x", "access": "read"}
    device.allocate(4, **options)
    assert options == {"label": "x", "access": "read"}


@pytest.mark.parametrize("storage", STORAGES)
def test_tensors_take_a_storage(device, storage):
    device.tensor([[7] * 3] * 2, storage=storage)  # Leaves used memory for the zeros.
    zeros = device.zeros((2, 3), "int32", storage=storage)
    copied, empty = device.tensor([1.5, 2], storage=storage), device.empty((0, 2), storage=storage)
    assert [each.numpy().tolist() for each in (zeros, copied, empty)] == [[[0] * 3] * 2, [1.5, 2], []]
    assert {each.buffer.storage for each in (zeros, copied, empty)} == {storage}


def test_a_storage_does_not_hide_other_mistakes(device):
    with pytest.raises(am.ArgumentError, match="negative"):
        device.empty((-2, -2), storage="shared")
    with pytest.raises(am.ArgumentError, match="64 bits"):
        device.empty((1 << 40, 1 << 40), storage="shared")
    with pytest.raises(am.ArgumentError, match="traced"):
        am.trace(device, lambda: device.empty(1, storage="shared"))


@pytest.mark.parametrize(("access", "last"), [("write", 3), ("read_write", 3), ("discard", 9)])
def test_writes_reach_the_device(buffer, access, last):
    with buffer.range(4, 12).map(access) as mapping:
        assert (mapping.is_mapped, mapping.size) == (True, 12)
        array = mapping.numpy("int32")
        array[: 3 if access == "discard" else 2] = 9
        mapping.view().cast("i")[0] = 8
    assert not mapping.is_mapped
    assert contents(buffer) == [0, 8, 9, last]


def test_a_read_mapping_gives_read_only_views(buffer):
    with buffer.map("read") as mapping:
        array = mapping.numpy([("a", "<i4"), ("b", "<i4")])
        assert (array.tolist(), mapping.numpy().shape, mapping.view().readonly) == ([(0, 1), (2, 3)], (16,), True)
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_a_bfloat16_view(device):
    pytest.importorskip("ml_dtypes", reason="NumPy needs ml_dtypes for bfloat16")
    with device.tensor([1.5], "bfloat16", storage="shared").buffer.map("read") as mapping:
        assert mapping.numpy("bfloat16").tolist() == [1.5]


def test_an_empty_mapping(device):
    with device.allocate(0, "shared").map("read_write") as mapping:
        assert (mapping.view().tobytes(), mapping.numpy("float32").shape) == (b"", (0,))


def test_flush_and_invalidate_take_ranges(device):
    # Checking gives the CPU two copies too.
    checked = am.Device(device.name, check=True, suppress=["missing-flush", "missing-invalidate"])
    buffer = checked.allocate(16, "managed", coherent=False)
    checked.stream().fill(buffer, 0)
    with buffer.map("read_write", persistent=True) as mapping:
        array = mapping.numpy("int32")
        array[:] = 5
        mapping.flush(4, 4)
        mapping.flush(12)
        assert contents(buffer) == [0, 5, 0, 5]
        checked.stream().fill(buffer, np.int32(6))
        mapping.invalidate(size=4)
        assert array.tolist() == [6, 5, 5, 5]
        mapping.invalidate()
        assert array.tolist() == [6] * 4


def test_misuse_of_a_mapping_is_refused(device, buffer):
    with pytest.raises(am.ArgumentError, match="upload and download"):
        device.allocate(4, "private").map("read")
    with pytest.raises(am.ArgumentError, match="read, write, read_write and discard"):
        buffer.map("r")
    with buffer.map("write") as mapping:
        for mistake, message in [
            (lambda: mapping.numpy("S3"), "16 bytes is no array of 3-byte"),
            (lambda: mapping.numpy(object), "cannot be viewed as object"),
            (lambda: mapping.flush(17), "offset is 17"),
            (lambda: mapping.invalidate(8, 9), "do not fit"),
        ]:
            with pytest.raises(am.ArgumentError, match=message):
                mistake()
    mapping.unmap()
    for method in (mapping.view, mapping.numpy, mapping.flush, mapping.invalidate, mapping.__enter__):
        with pytest.raises(am.ArgumentError, match="unmapped"):
            method()


def test_an_exception_ends_the_mapping(buffer):
    with pytest.raises(KeyError), buffer.map("write") as mapping:
        raise KeyError
    assert (mapping.is_mapped, contents(buffer)) == (False, [0, 1, 2, 3])


@pytest.mark.parametrize("storage", ["shared", "managed"])
def test_a_stale_view_keeps_its_memory(device, storage):
    size = 8 << 20
    gc.collect()
    device.synchronize()
    before = device.counters()["active_bytes"]
    with device.allocate(size, storage).map("discard") as mapping:
        array = mapping.numpy()[1:]
        array[:] = 7
    device.synchronize()
    device.trim()
    assert device.counters()["active_bytes"] >= before + size
    assert (array == 7).all()
    del array
    assert device.counters()["active_bytes"] == before


def test_a_queued_free_fails_under_a_stale_view(device, buffer):
    queue, go = am.Queue(device), am.Event()
    queue.free(buffer, wait=(go, 1))
    with buffer.map("read") as mapping:
        view = mapping.view()
    go.signal(1)
    with pytest.raises(am.ArgumentError, match="cannot be freed while it is mapped"):
        queue.synchronize()
    view.release()
    queue.free(buffer)
    queue.synchronize()


def test_mapping_waits_for_held_writers_unless_told_not_to(device, buffer):
    go = am.Event()
    am.Queue(device).fill(buffer, np.int32(9), wait=(go, 1))
    with pytest.raises(am.TimeoutError, match="held"):
        buffer.map("read", timeout=0.01)
    with buffer.map("read", wait_for_held=False) as mapping:
        assert mapping.numpy("int32").tolist() == [0, 1, 2, 3]
    threading.Timer(0.25, go.signal, [1]).start()
    with buffer.map("read") as mapping:
        assert mapping.numpy("int32").tolist() == [9] * 4


def test_invalidate_has_the_timeout_of_its_mapping(device):
    buffer, go = device.allocate(4, "shared"), am.Event()
    with (
        buffer.map("read", persistent=True, timeout=0.01) as hasty,
        buffer.map("read", persistent=True) as patient,
    ):
        am.Queue(device).fill(buffer, 9, wait=(go, 1))
        with pytest.raises(am.TimeoutError):
            hasty.invalidate()
        threading.Timer(0.25, go.signal, [1]).start()
        patient.invalidate()
        assert patient.numpy().tolist() == [9] * 4
