"""The planner's CSV reader is Python, so Atheris brings libFuzzer to it."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["anymetal.cli.buffer_table", "anymetal.cli.csv_files"]):
    from anymetal import FormatError
    from anymetal.cli.buffer_table import BufferTable

FOLDER = tempfile.TemporaryDirectory()


def read(data):
    path = Path(FOLDER.name) / "table.csv"
    path.write_bytes(data)
    return BufferTable(path)


def feed(data):
    try:
        table = read(data)
        table.possible_totals()
        table.given_offsets()
    except FormatError:
        return
    offsets = list(range(len(table.rows)))
    again = read(table.text_with(offsets).encode())
    assert [row.item for row in again.rows] == [row.item for row in table.rows]
    assert [row.offset for row in again.rows] == offsets


atheris.Setup(sys.argv, feed)
atheris.Fuzz()
