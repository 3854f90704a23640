"""What a device with `check=True` reports. The fields are those of the JSON; docs/checker.md describes them."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Line:
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Thread:
    position: tuple[int, ...]
    """In the grid."""
    group: tuple[int, ...]
    index: int
    """In its group."""


@dataclass(frozen=True)
class Site:
    """A thread's access or barrier, or a command."""

    action: str
    lines: tuple[Line, ...]
    """Where it is, and then the calls that led there."""
    thread: Thread | None


@dataclass(frozen=True)
class Finding:
    """One fault. `count` tells how often it was seen, and the rest describes the first time."""

    kind: str
    is_warning: bool
    summary: str
    kernel: str | None
    argument: str | None
    offset: int | None
    sites: tuple[Site, ...]
    count: int
    can_be_suppressed: bool
    text: str

    def __str__(self) -> str:
        return self.text


def _site(fields: dict[str, Any]) -> Site:
    thread = fields["thread"]
    return Site(
        fields["action"],
        tuple(Line(**line) for line in fields["lines"]),
        thread and Thread(tuple(thread["position"]), tuple(thread["group"]), thread["index"]),
    )


def _from_json(text: str) -> list[Finding]:
    return [Finding(**fields | {"sites": tuple(map(_site, fields["sites"]))}) for fields in json.loads(text)]
