"""MiniMalloc's CSV: a row for each buffer."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anymetal.errors import ArgumentError, FormatError
from anymetal.planner import Item

REQUIRED = ("id", "lower", "upper", "size")
# MiniMalloc reads these names too. Unlike `upper`, `end` is the last time at which a buffer is live.
ALIASES = {"buffer": "id", "buffer_id": "id", "begin": "lower", "start": "lower", "end": "upper"}
LARGEST = 2**63 - 2


class Row(NamedTuple):
    line: int
    cells: list[str]
    name: str
    item: Item
    offset: int | None


class BufferTable:
    def __init__(self, path: Path) -> None:
        self.path = path
        records = _records_of(path)
        line, self.header = next(records)
        names = [cell.strip().lower() for cell in self.header]
        self._ends_inclusively = "end" in names
        self._columns: dict[str, int] = {}
        for index, name in enumerate(names):
            if name and self._columns.setdefault(ALIASES.get(name, name), index) != index:
                raise self._error(line, f"two columns mean '{ALIASES.get(name, name)}'")
        if missing := [name for name in REQUIRED if name not in self._columns]:
            raise self._error(line, f"the header lacks {', '.join(missing)}; it needs {', '.join(REQUIRED)}")
        self.rows = [self._read_row(line, cells) for line, cells in records]

    def given_offsets(self) -> list[int] | None:
        offsets = [row.offset for row in self.rows if row.offset is not None]
        for row in self.rows:
            if offsets and row.offset is None:
                raise self._error(row.line, "it has no offset, though other rows do; give all of them or none")
        return offsets or None

    def has_gaps(self) -> bool:
        return any(self._cell(row.cells, "gaps") for row in self.rows)

    def text_with(self, offsets: Sequence[int]) -> str:
        """Keeps every other cell as it was."""
        at = self._columns.get("offset", len(self.header))
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*self.header[:at], "offset", *self.header[at + 1 :]])
        for row, offset in zip(self.rows, offsets, strict=True):
            writer.writerow([*row.cells[:at], offset, *row.cells[at + 1 :]])
        return text.getvalue()

    def _read_row(self, line: int, cells: list[str]) -> Row:
        if len(cells) != len(self.header):
            raise self._error(line, f"it has {len(cells)} cells, but the header has {len(self.header)}")

        def number(column: str, least: int) -> int:
            text = self._cell(cells, column)
            if not re.fullmatch(r"[+-]?[0-9]{1,30}", text) or not least <= int(text) <= LARGEST:
                allowed = "a whole number of 63 bits" + (f", at least {least}" if least >= 0 else "")
                raise self._error(line, f"{self.header[self._columns[column]].strip()} is '{text}', not {allowed}")
            return int(text)

        begin, end = number("lower", -LARGEST), number("upper", -LARGEST) + self._ends_inclusively
        if end < begin:
            raise self._error(line, f"the buffer dies at {end}, before it is born at {begin}")
        item = Item(begin, end, number("size", 0), number("alignment", 1) if self._cell(cells, "alignment") else 1)
        offset = number("offset", 0) if self._cell(cells, "offset") else None
        return Row(line, cells, self._cell(cells, "id"), item, offset)

    def _cell(self, cells: list[str], column: str) -> str:
        return cells[self._columns[column]].strip() if column in self._columns else ""

    def _error(self, line: int, reason: str) -> FormatError:
        return FormatError(f"{self.path}:{line}: {reason}")


def _records_of(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers. There is at least one."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise FormatError(f"{path} is not UTF-8, at byte {error.start}; save it as CSV in UTF-8") from error
    # Spreadsheets in many countries write semicolons.
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        records = [(reader.line_num, cells) for cells in reader if any(cell.strip() for cell in cells)]
    except csv.Error as error:
        raise FormatError(f"{path}:{reader.line_num}: {error}") from error
    if not records:
        raise FormatError(f"{path} is empty; it needs the header {','.join(REQUIRED)}")
    return iter(records)
