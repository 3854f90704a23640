"""Events, queues, host calls, and the exceptions that travel through them."""

import gc
import math
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anymetal as am


@pytest.fixture
def queue(device):
    queue = am.Queue(device)
    yield queue
    queue.synchronize(timeout=60)


def test_an_event_counts_to_64_bits():
    event = am.Event(np.int64(3), label="steps")
    assert (event.value, event.label, repr(event)) == (3, "steps", "<Event 'steps'>")
    event.signal(2**64 - 1)
    event.wait(2**63)
    assert event.value == 2**64 - 1
    for value in (-1, 2**64):
        with pytest.raises(am.ArgumentError, match=f"value is {value}; it must be from 0 to"):
            event.signal(value)


def test_wait_for_any_and_all():
    late, reached = am.Event(label="late"), am.Event(1)
    assert am.wait_any([(late, 1), (reached, 1)]) == 1
    with pytest.raises(am.TimeoutError, match=r"'late'.*to reach 1"):
        am.wait_all([(late, 1), (reached, 1)], timeout=0)
    threading.Timer(0.25, late.signal, [1]).start()
    am.wait_all(((late, 1), [reached, 1]), timeout=math.inf)
    assert late.value == 1


@pytest.mark.parametrize("timeout", [0, 0.02, 0.25])
def test_a_timeout_is_in_seconds_on_any_thread(timeout):
    def seconds_waited():
        start = time.monotonic()
        with pytest.raises(TimeoutError) as raised:
            am.Event().wait(1, timeout)
        assert isinstance(raised.value, am.Error)
        return time.monotonic() - start

    with ThreadPoolExecutor(1) as pool:
        for seconds in (seconds_waited(), pool.submit(seconds_waited).result()):
            assert timeout <= seconds < timeout + 5


@pytest.mark.parametrize(
    ("timeout", "error"), [(-1, am.ArgumentError), (math.nan, am.ArgumentError), ("1", TypeError), (True, TypeError)]
)
def test_a_wrong_timeout_is_refused(timeout, error):
    with pytest.raises(error, match=r"^timeout "):
        am.Event(1).wait(1, timeout)


def test_wrong_pairs_are_refused(queue):
    event = am.Event()
    for wrong in (event, [event], (1, event), [(event, 1, 2)], (event, 1.0), (event, event)):
        with pytest.raises(TypeError, match=r"\(event, value\) pair|value must be an integer"):
            queue.barrier(wait=wrong)


def test_every_submission_waits_and_signals(device, queue):
    event, x, seen = am.Event(), device.zeros(4, "uint8"), []
    steps = ({"wait": (event, value), "signal": [(event, value + 1)]} for value in range(1, 9))
    scratch = queue.allocate(4, "shared", label="scratch", **next(steps))
    commands = am.CommandBuffer(device)
    commands.fill(commands.slot(1), ord("s"))
    queue.fill(scratch, b"f", **next(steps))
    queue.update(b"u", scratch.range(1, 1), **next(steps))
    queue.submit(commands, [scratch.range(2, 1)], **next(steps))
    queue.copy(scratch, x, **next(steps))
    queue.free(scratch, **next(steps))
    queue.barrier(**next(steps))
    queue.call(lambda: seen.append(x.numpy().tobytes()), **next(steps))
    for waiter in (queue, device):
        with pytest.raises(am.TimeoutError):
            waiter.synchronize(timeout=0.01)
    assert event.value == 0
    event.signal(1)
    event.wait(9, timeout=60)
    assert (seen, scratch.storage, queue.device) == ([b"fusf"], "shared", device)
    with pytest.raises(am.ArgumentError, match="'scratch' is used after a queued free"):
        scratch.map("read")


def test_streams_signal_and_wait(device):
    first, second, event = am.Stream(device), am.Stream(device), am.Event()
    with pytest.raises(am.TimeoutError):
        second.wait(event, 1, timeout=0.01)
    first.signal(event, 1)
    second.wait(event, 1)
    second.signal(event, 2)
    second.synchronize(timeout=60)
    assert event.value == 2


@pytest.mark.parametrize(("when", "expected"), [("after", (0, 1)), ("before", (1, 1)), ("manual", (0, 0))])
def test_when_a_host_call_signals(queue, when, expected):
    event, seen = am.Event(), []
    queue.call(lambda: seen.append(event.value), signal=(event, 1), signal_when=when)
    queue.synchronize()
    assert (*seen, event.value) == expected


def test_a_host_call_is_dropped_once_it_has_run(queue):
    def function():
        pass

    watcher, go = weakref.ref(function), am.Event()
    queue.call(function, wait=(go, 1))
    del function
    assert watcher() is not None
    go.signal(1)
    queue.synchronize()
    assert watcher() is None


def test_a_host_call_must_be_a_plain_function(queue):
    async def coroutine():
        pass

    with pytest.raises(TypeError, match="must be callable, not None"):
        queue.call(None)
    with pytest.raises(TypeError, match="async"):
        queue.call(coroutine)


class StepError(Exception):
    def __init__(self, step):
        super().__init__(f"step {step} failed")
        self.step = step


@pytest.mark.parametrize(
    "error",
    [KeyError("x"), FileNotFoundError(2, "absent", "file"), StepError(3), am.TimeoutError("inner"), SystemExit(3)],
    ids=lambda error: type(error).__name__,
)
def test_an_exception_reaches_every_waiter(queue, error):
    def culprit():
        raise error

    first, second, skipped = am.Event(), am.Event(), []
    queue.call(lambda: skipped.append(None), wait=(first, 1), signal=(second, 1))
    queue.call(culprit, signal=(first, 1))
    for waiter in (lambda: first.wait(1), lambda: second.wait(1), lambda: second.value, queue.synchronize):
        with pytest.raises(type(error)) as raised:
            waiter()
        (note,) = vars(raised.value).pop("__notes__")
        assert "in culprit" in note
        assert (type(raised.value), str(raised.value), vars(raised.value)) == (type(error), str(error), vars(error))
    assert skipped == []


def test_an_event_fails_with_an_exception_or_a_reason():
    class UncopyableError(Exception):
        __slots__ = ("reason",)

        def __init__(self, *, reason):
            self.reason = reason

        def __str__(self):
            return self.reason

    for error, expected, message in [
        (StepError(1), StepError, "^step 1 failed$"),
        ("no input", am.DeviceError, "^no input$"),
        (UncopyableError(reason="odd"), am.Error, "UncopyableError: odd$"),
    ]:
        event = am.Event()
        event.fail(error)
        with pytest.raises(expected, match=message):
            am.wait_any([(am.Event(), 1), (event, 1)])
    with pytest.raises(TypeError, match="an exception or a str, not type"):
        am.Event().fail(ValueError)


def test_a_failure_keeps_no_frames_alive():
    def fail_and_wait():
        event, local = am.Event(), np.zeros(1)
        try:
            raise KeyError
        except KeyError as error:
            event.fail(error)
        with pytest.raises(KeyError):
            event.wait(1)
        return weakref.ref(local)

    watcher = fail_and_wait()
    gc.collect()
    assert watcher() is None


def test_threads_share_callbacks_imports_and_failures(device):
    releases = []

    def work(step):
        queue, event = am.Queue(device), am.Event()
        buffer = device.import_host(bytearray(8), lambda: releases.append(step))
        queue.fill(buffer, 1, wait=(event, 1), signal=(event, 2))
        queue.call(lambda: {}[step], wait=(event, 2), signal=(event, 3))
        del buffer
        event.signal(1)
        with pytest.raises(KeyError) as raised:
            event.wait(3, timeout=60)
        return raised.value.args[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == list(range(200))
    device.synchronize(timeout=60)
    assert sorted(releases) == list(range(200))
