"""Exceptions that wait in the runtime until someone asks for the outcome."""

import contextlib
import copy
import inspect
import traceback
from collections.abc import Callable

from anymetal.errors import Error


class Failure:
    """An exception without its traceback, of which each waiter gets a copy.

    A traceback's frames usually hold the event that holds the failure. The garbage collector cannot see that cycle, so
    keeping or raising the original would leak those frames and their tensors.
    """

    def __init__(self, error: BaseException) -> None:
        self._error = _duplicate(error)
        self._notes = list(getattr(error, "__notes__", ()))
        if error.__traceback__ is not None:
            self._notes.append("It was first raised here:\n" + "".join(traceback.format_exception(error)).rstrip())

    def exception(self) -> BaseException:
        error = _duplicate(self._error)
        if self._notes:
            vars(error)["__notes__"] = list(self._notes)
        return error


def guard(function: Callable[[], object]) -> Callable[[], Failure | None]:
    """Wraps a host call, so that it returns its failure."""
    if inspect.iscoroutinefunction(function):
        raise TypeError("function must not be async: nothing would await it")

    def host_call() -> Failure | None:
        try:
            function()
        except BaseException as error:
            return Failure(error)
        return None

    return host_call


def _duplicate(error: BaseException) -> BaseException:
    # copy() passes `args` to the constructor, which fails or garbles the message if that takes something else.
    for make in (copy.copy, _copy_without_constructor):
        with contextlib.suppress(Exception):
            duplicate = make(error)
            if duplicate is not error and type(duplicate) is type(error) and str(duplicate) == str(error):
                return duplicate
    return Error("".join(traceback.format_exception_only(error)).rstrip())


def _copy_without_constructor(error: BaseException) -> BaseException:
    duplicate = type(error).__new__(type(error))
    duplicate.args = error.args
    vars(duplicate).update(vars(error))
    return duplicate
