"""Long native calls, shown on a terminal and open to Ctrl-C."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_T = TypeVar("_T")
OnProgress = Callable[[int, int], object]

EXIT_INTERRUPTED = 130
_TICK_SECONDS = 0.2


def wait_for(label: str, work: Callable[[], _T], *, survives_interrupt: bool = False) -> _T:
    """Shows the label and the time so far, unless the work is quick.

    Ctrl-C ends the process. With `survives_interrupt`, the first one is raised once the work has ended instead.
    """
    start = time.monotonic()
    return _run(work, lambda: f"{label}: {time.monotonic() - start:.0f} s", survives_interrupt)


def follow(label: str, work: Callable[[OnProgress], _T]) -> _T:
    """Shows how far the work is, from its first report on. Until then, a download may draw its own bar."""
    line = ""

    def report(done: int, total: int) -> None:
        nonlocal line
        line = f"{label}: {done / total:.0%}" if done < total else ""

    return _run(lambda: work(report), lambda: line)


def _run(work: Callable[[], _T], describe: Callable[[], str], survives_interrupt: bool = False) -> _T:
    """Python handles a signal only on its main thread, and between native calls. So the work gets another thread."""
    result: Future[_T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    shown, is_interrupted = "", False
    threading.Thread(target=run, daemon=True).start()
    while True:
        try:
            while not wait([result], _TICK_SECONDS).done:
                shown = _replace_line(shown, "stopping; Ctrl-C again exits" if is_interrupted else describe())
            break
        except KeyboardInterrupt:
            if is_interrupted or not survives_interrupt:
                _replace_line(shown, "")
                sys.stdout.flush()
                os._exit(EXIT_INTERRUPTED)  # An orderly exit would free what the other thread is using.
            is_interrupted = True
    _replace_line(shown, "")
    if is_interrupted:
        raise KeyboardInterrupt
    return result.result()


def _replace_line(old: str, new: str) -> str:
    if new != old and sys.stderr.isatty():
        print(f"\r{' ' * len(old)}\r{new}", end="", file=sys.stderr, flush=True)
    return new
