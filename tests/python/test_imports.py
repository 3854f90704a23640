"""Imports of host memory, files and native handles."""

import mmap
import sys
import weakref

import numpy as np
import pytest

import anymetal as am


def test_an_array_is_shared_and_kept_until_its_release(device):
    array, releases = np.zeros((2, 2), np.int32), []
    watcher = weakref.ref(array)
    buffer = device.import_host(array, lambda: releases.append(watcher()), label="grid")
    device.stream().fill(buffer.range(4, 8), np.int32(7))
    device.synchronize()
    assert (array.tolist(), buffer.storage, buffer.label) == ([[0, 7], [7, 0]], "shared", "grid")
    del array
    assert (watcher() is not None, releases) == (True, [])
    del buffer
    device.synchronize()
    assert releases == [None]


def test_held_work_keeps_an_import(device):
    memory, go, seen = bytearray(4), am.Event(), []
    am.Queue(device).fill(device.import_host(memory, lambda: seen.append(bytes(memory))), b"ab", wait=(go, 1))
    with pytest.raises(BufferError):
        memory.extend(b"more")
    go.signal(1)
    device.synchronize()
    assert seen == [b"abab"]
    memory.extend(b"more")


def test_the_release_may_close_the_object(device):
    memory = mmap.mmap(-1, 4096)
    device.import_host(memory, memory.close)
    device.synchronize()
    assert memory.closed


def test_a_view_delays_the_release_and_an_ended_mapping_does_not(device):
    releases = []
    with device.import_host(bytearray(b"kept"), lambda: releases.append(None)).map("read") as mapping:
        view = mapping.view()
    device.synchronize()
    assert (view.tobytes(), releases) == (b"kept", [])
    del view
    device.synchronize()
    assert releases == [None]


def test_a_read_only_object_gives_a_read_only_buffer(device):
    buffer = device.import_host(b"fixed")
    assert (buffer.access, device.stream().download(buffer).tobytes()) == ("read", b"fixed")
    with pytest.raises(am.ArgumentError, match="read-only"):
        device.stream().fill(buffer, 0)


@pytest.mark.parametrize(
    ("memory", "options", "error", "message"),
    [
        (np.zeros(8)[::2], {}, am.ArgumentError, "contiguous"),
        (np.zeros((2, 3)).T, {}, am.ArgumentError, "row-major"),
        (np.array([None]), {}, am.ArgumentError, "Python objects"),
        (b"x", {"access": "write"}, am.ArgumentError, "bytes is read-only"),
        ([1], {}, TypeError, "buffer protocol, not list"),
        (bytearray(1), {"usage": []}, am.ArgumentError, "usage"),
        (bytearray(1), {"storage": "shared"}, TypeError, "import_host has no option 'storage'"),
    ],
)
def test_a_refused_import_keeps_and_releases_nothing(device, memory, options, error, message):
    releases, references = [], sys.getrefcount(memory)
    with pytest.raises(error, match=message):
        device.import_host(memory, lambda: releases.append(None), **options)
    assert (releases, sys.getrefcount(memory)) == ([], references)


def test_an_exception_from_a_release_is_unraisable(device, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    with pytest.raises(TypeError, match="release must be callable"):
        device.import_host(bytearray(4), 1)
    # The buffer is dropped while the IndexError is on its way up.
    with pytest.raises(IndexError):
        [device.import_host(bytearray(4), lambda: 1 / 0), [][0]]
    device.synchronize()
    assert reports == [ZeroDivisionError]


def test_a_file(device, tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"contents")
    buffer = device.import_file(path, usage="transfer")
    assert (device.stream().download(buffer).tobytes(), buffer.access, buffer.label) == (b"contents", "read", str(path))
    with pytest.raises(am.ArgumentError, match="can only be 'read'"):
        device.import_file(path, access="read_write")
    with pytest.raises(am.Error, match="absent"):
        device.import_file(tmp_path / "absent")


def test_a_native_handle_comes_back(device):
    x, releases = device.tensor([1, 2, 3]), []
    handle = x.buffer.export_native()
    assert handle.kind == {"cpu": "host_pointer", "cuda:0": "cuda_pointer", "metal:0": "metal_buffer"}[device.name]
    assert repr(handle) == f"NativeHandle({handle.kind!r}, {handle.value:#x}, {handle.offset})"
    middle = am.NativeHandle(handle.kind, handle.value, handle.offset + 4)
    device.stream().fill(device.import_native(middle, 4, lambda: releases.append(None)), 0)
    device.synchronize()
    assert (x.numpy().tolist(), releases) == ([1, 0, 3], [None])


def test_wrong_native_handles_are_refused(device):
    with pytest.raises(am.ArgumentError, match="host_pointer, cuda_pointer and metal_buffer"):
        am.NativeHandle("file", 1)
    with pytest.raises(am.ArgumentError, match="null"):
        device.import_native(am.NativeHandle("host_pointer", 0), 4)
    with pytest.raises(TypeError, match="NativeHandle, not int"):
        device.import_native(4096, 4)
