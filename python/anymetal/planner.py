"""Decides which allocations share storage. It needs no device."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from anymetal import _core
from anymetal._core import MemoryScope


class Item(NamedTuple):
    """A buffer that is live from `begin` up to, but not including, `end`."""

    begin: int
    end: int
    size: int
    alignment: int = 1


class Packing(NamedTuple):
    offsets: list[int]
    size: int
    lower_bound: int


def _as_item(item: Sequence[int]) -> Item:
    return item if isinstance(item, Item) else Item(*item)


def pack(items: Iterable[Sequence[int]], *, seconds: float = 0) -> Packing:
    """Gives each item an offset in one arena. Without `seconds` to search on, the result is always the same."""
    return Packing(*_core._pack(map(_as_item, items), seconds))


def verify_packing(items: Iterable[Sequence[int]], offsets: Iterable[int]) -> Packing:
    """Raises ArgumentError unless the offsets are aligned, and no two items have the same byte at the same time."""
    return Packing(*_core._verify_packing(map(_as_item, items), offsets))


class Request(NamedTuple):
    """One allocation. Others refer to it by its index. A size of None is known only at run time."""

    size: int | None
    begin: int = 0
    end: int = 0
    scope: MemoryScope | str = "global"
    alignment: int = 1
    may_overwrite: Sequence[int] = ()
    name: str = ""


class Step(NamedTuple):
    """`in_place` has pairs (output, input). Each element of the input is read only to write that of the output."""

    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    in_place: Sequence[tuple[int, int]] = ()


class Block(NamedTuple):
    """What the caller allocates. A size of None is the largest of its requests' sizes."""

    scope: MemoryScope
    size: int | None
    alignment: int


class Placement(NamedTuple):
    """A request that is never used has no block."""

    block: int | None
    offset: int
    overwrites: int | None


class Total(NamedTuple):
    """Of one scope's known sizes."""

    size: int
    lower_bound: int


class Plan(NamedTuple):
    blocks: list[Block]
    placements: list[Placement]
    totals: dict[str, Total]


def plan(
    requests: Iterable[Request],
    steps: Iterable[Step] | None = None,
    *,
    arenas: Iterable[MemoryScope | str] = (),
    seconds: float = 0,
) -> Plan:
    """`steps` replace the requests' `begin`, `end` and `may_overwrite`. `arenas` are normal scopes to pack too."""
    scopes = [arenas] if isinstance(arenas, str | MemoryScope) else arenas
    blocks, placements, totals = _core._plan(requests, steps, scopes, seconds)
    return Plan(
        [Block(*block) for block in blocks],
        [Placement(*placement) for placement in placements],
        {scope.name: Total(size, bound) for scope, size, bound in totals},
    )
