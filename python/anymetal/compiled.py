"""Functions of tensors that are traced once and then replayed."""

import functools
import threading
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from anymetal._core import Arena, Program, Tensor, is_tracing, signature_of, trace
from anymetal._trees import Structure, flatten, unflatten
from anymetal.errors import ArgumentError

P = ParamSpec("P")
R = TypeVar("R")


class _Programs:
    """The programs of one function that were used last, each with the structure of its results."""

    def __init__(self, limit: int, fuse: bool, arena: Arena) -> None:
        self._limit = limit
        self._fuse = fuse
        self._arena = arena
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[Structure, bytes], tuple[Program, Structure]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def sibling(self) -> "_Programs":
        """An empty cache whose programs take turns in the same arena."""
        return _Programs(self._limit, self._fuse, self._arena)

    def find(
        self, function: Callable[..., Any], arguments: Structure, inputs: list[Tensor]
    ) -> tuple[Program, Structure]:
        key = arguments, signature_of(*inputs)
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
                return entry
        entry = self._trace(function, arguments, inputs)
        with self._lock:
            entry = self._entries.setdefault(key, entry)
            if len(self._entries) > self._limit:
                self._entries.popitem(last=False)
        return entry

    def _trace(
        self, function: Callable[..., Any], arguments: Structure, inputs: list[Tensor]
    ) -> tuple[Program, Structure]:
        results: Structure = None

        def body(*stand_ins: Tensor) -> list[Tensor]:
            nonlocal results
            given = unflatten(arguments, iter(stand_ins))
            outputs: list[Tensor] = []
            results = flatten(function(*given[0], **given[1]), outputs)
            left: list[Tensor] = []
            if flatten(given, left) != arguments or any(a is not b for a, b in zip(left, stand_ins, strict=True)):
                raise ArgumentError(
                    "the compiled function changed a list, dict or dataclass among its arguments, which its caller "
                    "would not see; return the new value"
                )
            return outputs

        program = trace(None, body, *inputs, fuse=self._fuse, arena=self._arena)
        return program, results


class CompiledFunction(Generic[P, R]):
    """What `compile` returns. Any thread may call it, and its programs take turns in one arena."""

    def __init__(self, function: Callable[P, R], programs: _Programs) -> None:
        self._function = function
        self._programs = programs
        self._of_instance: dict[int, _Programs] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if is_tracing():
            return self._function(*args, **kwargs)
        inputs: list[Tensor] = []
        program, results = self._programs.find(self._function, flatten((args, kwargs), inputs), inputs)
        outputs = program.try_run(*inputs)
        return self._function(*args, **kwargs) if outputs is None else unflatten(results, iter(outputs))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, it captures its instance, whose programs go when that does."""
        if instance is None:
            return self
        if id(instance) not in self._of_instance:
            weakref.finalize(instance, self._of_instance.pop, id(instance), None).atexit = False
            self._of_instance.setdefault(id(instance), self._programs.sibling())
        return CompiledFunction(types.MethodType(self._function, instance), self._of_instance[id(instance)])

    def program_for(self, *args: P.args, **kwargs: P.kwargs) -> Program:
        """Traces, unless the program is cached, and runs nothing."""
        inputs: list[Tensor] = []
        return self._programs.find(self._function, flatten((args, kwargs), inputs), inputs)[0]

    @property
    def cached_programs(self) -> int:
        return len(self._programs)


@overload
def compile(function: Callable[P, R], *, max_programs: int = 32, fuse: bool = True) -> CompiledFunction[P, R]: ...
@overload
def compile(*, max_programs: int = 32, fuse: bool = True) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(function: Any = None, *, max_programs: int = 32, fuse: bool = True) -> Any:
    """Traces a function of tensors, fuses and plans it, and replays it as one command buffer.

    A new shape, type or layout of a tensor, or a new value of any other argument, traces again. The `max_programs` that
    were used last are kept. Captured tensors are read and written at each call; captured numbers are fixed.
    """
    if function is None:
        return functools.partial(compile, max_programs=max_programs, fuse=fuse)
    if not callable(function):
        raise TypeError(f"function must be callable, not {type(function).__name__}")
    if max_programs < 1:
        raise ArgumentError(f"max_programs is {max_programs}, but it must be at least 1")
    compiled = CompiledFunction(function, _Programs(max_programs, fuse, Arena()))
    return functools.update_wrapper(compiled, function, updated=())
