"""MiniMalloc's CSV: a row for each buffer."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from anymetal.cli.csv_files import csv_text, read_sheet
from anymetal.errors import FormatError
from anymetal.planner import Item

REQUIRED = ("id", "lower", "upper", "size")
# MiniMalloc reads these names too. Unlike `upper`, `end` is the last time at which a buffer is live.
ALIASES = {"buffer": "id", "buffer_id": "id", "begin": "lower", "start": "lower", "end": "upper"}
LARGEST = 2**63 - 2
# pandas writes 8.0 in a column with empty cells. But 8.000 may be eight thousand, and 1.2E+11 has lost its digits.
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,30})(\.00?)?")
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?", re.IGNORECASE)
_TOTALS_ADVICE = "looks like a row of totals; delete it, or rename it if it is a buffer"


class Row(NamedTuple):
    line: int
    cells: list[str]
    name: str
    item: Item
    offset: int | None


class BufferTable:
    def __init__(self, path: Path) -> None:
        self.path = path
        titles, (header_line, self.header), records = read_sheet(path, _missing_columns)
        self._ends_inclusively = "end" in (cell.strip().lower() for cell in self.header)
        self._columns: dict[str, int] = {}
        for index, name in enumerate(map(_column_name, self.header)):
            if name and self._columns.setdefault(name, index) != index:
                raise self._error(header_line, f"two columns mean '{name}'")
        for line, cells in titles:
            if all(_WHOLE_NUMBER.fullmatch(self._cell(cells, column)) for column in ("lower", "upper", "size")):
                raise self._error(line, f"this buffer is above the header, which is on line {header_line}")
        self.rows = [self._read_row(line, cells) for line, cells in records]

    def possible_totals(self) -> list[Row]:
        """The rows that either their name or their size marks as totals. One that both mark is refused."""
        whole = sum(row.item.size for row in self.rows)
        doubtful = []
        for row in self.rows:
            adds_up = whole > 0 and 2 * row.item.size == whole
            if adds_up and _TOTAL.fullmatch(row.name):
                raise self._error(row.line, f"'{row.name}' {_TOTALS_ADVICE}")
            if _TOTAL.fullmatch(row.name) or (adds_up and row is self.rows[-1] and len(self.rows) > 2):
                doubtful.append(row)
        return doubtful

    def given_offsets(self) -> list[int] | None:
        offsets = [row.offset for row in self.rows if row.offset is not None]
        for row in self.rows:
            if offsets and row.offset is None:
                raise self._error(row.line, "it has no offset, though other rows do; give all of them or none")
        return offsets or None

    def has_gaps(self) -> bool:
        return any(self._cell(row.cells, "gaps") for row in self.rows)

    def text_with(self, offsets: Sequence[int]) -> str:
        at = self._columns.get("offset", len(self.header))
        rows = [self.header, *(row.cells for row in self.rows)]
        column = ["offset", *map(str, offsets)]
        return csv_text([*cells[:at], cell, *cells[at + 1 :]] for cells, cell in zip(rows, column, strict=True))

    def _read_row(self, line: int, cells: list[str]) -> Row:
        name = self._cell(cells, "id")
        if _TOTAL.fullmatch(name) and not (self._cell(cells, "lower") and self._cell(cells, "upper")):
            raise self._error(line, f"'{name}' {_TOTALS_ADVICE}")
        if len(cells) != len(self.header):
            raise self._error(line, f"it has {len(cells)} cells, but the header has {len(self.header)}")

        def number(column: str, least: int) -> int:
            text = self._cell(cells, column)
            match = _WHOLE_NUMBER.fullmatch(text)
            if match and least <= int(match[1]) <= LARGEST:
                return int(match[1])
            allowed = "a whole number in plain digits, with no separator, exponent or unit"
            if match:
                allowed = "a whole number of 63 bits" + (f", at least {least}" if least >= 0 else "")
            raise self._error(line, f"{self.header[self._columns[column]].strip()} is '{text}', not {allowed}")

        begin, end = number("lower", -LARGEST), number("upper", -LARGEST) + self._ends_inclusively
        if end < begin:
            raise self._error(line, f"the buffer dies at {end}, before it is born at {begin}")
        item = Item(begin, end, number("size", 0), number("alignment", 1) if self._cell(cells, "alignment") else 1)
        offset = number("offset", 0) if self._cell(cells, "offset") else None
        return Row(line, cells, name, item, offset)

    def _cell(self, cells: list[str], column: str) -> str:
        index = self._columns.get(column, len(cells))
        return cells[index].strip() if index < len(cells) else ""

    def _error(self, line: int, reason: str) -> FormatError:
        return FormatError(f"{self.path}:{line}: {reason}")


def _missing_columns(cells: list[str]) -> list[str]:
    names = set(map(_column_name, cells))
    return [name for name in REQUIRED if name not in names]


def _column_name(cell: str) -> str:
    name = cell.strip().lower()
    return ALIASES.get(name, name)
