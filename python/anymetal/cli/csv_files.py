"""CSV as spreadsheets save it, and as they can safely open it."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anymetal.errors import ArgumentError, FormatError

SEPARATORS = ",;\t|"
MAX_BYTES = 64 << 20
MAX_LINES = 1_000_000
MAX_CELLS = 10_000_000
_FORMULA = re.compile(r"\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"\s*[+-][0-9.,]*([eE][+-]?[0-9]+)?\s*")


class Record(NamedTuple):
    line: int  # The first, if a cell has several.
    cells: list[str]


class Sheet(NamedTuple):
    """Blank rows are left out."""

    titles: list[Record]
    header: Record
    rows: list[Record]


def read_sheet(path: Path, lacks: Callable[[list[str]], Sequence[str]]) -> Sheet:
    """`lacks` names the columns that some cells lack to be the header. The header then shows the separator."""
    lines = _read_lines(path)
    needed = lacks([])
    nearest, nearest_line = needed, 0
    for separator in SEPARATORS:
        titles: list[Record] = []
        # Neither a title nor a table that is split at the wrong separator need be valid CSV.
        with contextlib.suppress(csv.Error):
            for record in _records(lines, separator, strict=False):
                missing = lacks(record.cells)
                if not missing:
                    header, *rows = _table_from(record.line, lines, separator, path)
                    return Sheet(titles, header, rows)
                if len(missing) < len(nearest):
                    nearest, nearest_line = missing, record.line
                titles.append(record)

    advice = f"it needs the columns {', '.join(needed)}, with commas, semicolons, tabs or | between them"
    if nearest_line:
        raise FormatError(f"{path}:{nearest_line}: the header lacks {', '.join(nearest)}; {advice}")
    raise FormatError(f"{path} {'has no header' if any(map(str.strip, lines)) else 'is empty'}; {advice}")


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even a quoted one, unless an apostrophe comes first."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def _read_lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from error
    counts = {
        "bytes": (len(data), MAX_BYTES),
        "lines": (data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n"), MAX_LINES),
        "separators": (max(map(data.count, SEPARATORS.encode())), MAX_CELLS),
    }
    for unit, (count, limit) in counts.items():
        if count > limit:
            raise FormatError(f"{path} has more than {limit:,} {unit}, which is the limit")
    try:
        return io.StringIO(data.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError as error:
        raise FormatError(f"{path} is not UTF-8, at byte {error.start}; save it as CSV in UTF-8") from error


def _table_from(first_line: int, lines: list[str], separator: str, path: Path) -> list[Record]:
    # Blank lines stand in for the titles, so that the numbers stay right.
    unread = iter(["\n"] * (first_line - 1) + lines[first_line - 1 :])
    try:
        return list(_records(unread, separator, strict=True))
    except csv.Error as error:
        raise FormatError(f"{path}:{len(lines) - len(list(unread))}: {error}") from error


def _records(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield Record(line, cells)
        line = reader.line_num + 1
