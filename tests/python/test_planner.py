"""Memory scopes and the planner. The planner's own rules are tested in C++."""

import random
import signal
import time

import pytest

import anymetal as am
from anymetal.planner import Request, Step, pack, plan


def test_scopes_have_one_identity_and_typed_attributes():
    attributes = {"allocation": "single", "banks": 4, "cached": True, "speed": 0.5}
    scope = am.MemoryScope.define("python.test", attributes)
    assert {scope, am.MemoryScope.get("python.test"), am.MemoryScope.define_if_absent("python.test")} == {scope}
    assert (scope.name, scope.allocation, scope in am.MemoryScope.all()) == ("python.test", "single", True)
    assert repr(scope.attributes) == repr(attributes)
    with pytest.raises(am.ArgumentError, match="already defined"):
        am.MemoryScope.define("python.test")
    with pytest.raises(am.ArgumentError, match="NUL"):
        am.MemoryScope.get("global\0")
    with pytest.raises(TypeError, match="shape must be a bool, an int, a float or a str"):
        scope.set_attribute("shape", [1])
    assert am.MemoryScope.is_defined("metal.simdgroup")
    assert not am.MemoryScope.is_defined("python.absent")


def test_steps_are_planned_in_place_into_an_arena():
    requests = [Request(1024, alignment=256)] * 3 + [Request(None, scope="shared"), Request(8)]
    steps = [Step([0], [1], in_place=[(1, 0)]), Step([1], [2, 3]), Step([2])]
    blocks, placements, totals = plan(requests, steps, arenas=["global"])
    assert [(block.scope.name, *block[1:]) for block in blocks] == [("global", 2048, 256), ("shared", None, 1)]
    assert placements[1] == (0, placements[0].offset, 0)
    assert placements[4].block is None
    assert totals == {"global": (2048, 2048), "shared": (0, 0)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pack([(0, 1, -1)]), am.ArgumentError, "size"),
        (lambda: pack([(0, 1.5, 1)]), TypeError, "end"),
        (lambda: pack([], seconds=float("nan")), am.ArgumentError, "finite"),
        (lambda: plan([Request(1, scope="nowhere")]), am.ArgumentError, "no memory scope 'nowhere'"),
        (lambda: plan([Request(1)], [Step([0], [0], in_place=[0])]), TypeError, r"\(output, input\)"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_signal_ends_a_long_search():
    def interrupt(*_):
        raise InterruptedError

    rng = random.Random(1)
    items = [
        (begin, begin + rng.randrange(1, 900), rng.randrange(1, 999), rng.randrange(1, 99)) for begin in range(900)
    ]
    previous, start = signal.signal(signal.SIGALRM, interrupt), time.monotonic()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(InterruptedError):
            pack(items, seconds=60)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30
