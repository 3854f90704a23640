"""`anymetal plan`."""

import re
import time
from pathlib import Path
from typing import Annotated

import typer

from anymetal import planner
from anymetal.cli.buffer_table import BufferTable
from anymetal.cli.common import JsonOption, print_json
from anymetal.cli.packing_plot import svg_of
from anymetal.errors import ArgumentError, FormatError

A_YEAR = 365 * 24 * 3600


def plan(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="Buffers, with the columns id,lower,upper,size.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="OUT.csv", help="Write the rows, with their offsets.")
    ] = None,
    seconds: Annotated[
        float, typer.Option("--seconds", metavar="S", help="Search for up to this long.", show_default=False)
    ] = 0,
    plot: Annotated[Path | None, typer.Option("--plot", metavar="OUT.svg", help="Draw the packing.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Give buffers offsets in one arena, or check the offsets that they have."""
    if not 0 <= seconds <= A_YEAR:
        raise ArgumentError(f"--seconds must be from 0 to {A_YEAR}, not {seconds}")
    for path in (output, plot):
        if path and not path.parent.is_dir():  # Better said before a long search than after.
            raise ArgumentError(f"cannot write {path}: there is no folder {path.parent}")
    if plot and plot.resolve() in (file.resolve(), output and output.resolve()):
        raise ArgumentError(f"--plot would overwrite the table {plot}")

    table = BufferTable(file)
    items, given = [row.item for row in table.rows], table.given_offsets()
    for row in table.possible_totals():
        typer.echo(f"anymetal: {file}:{row.line}: '{row.name}' counts as a buffer; delete it if a total", err=True)
    if table.has_gaps():
        if given:
            raise FormatError(f"{file}: offsets that may rely on gaps cannot be checked; remove them to plan again")
        typer.echo("anymetal: gaps are not used, so each buffer keeps its bytes for its whole lifetime", err=True)
    start = time.perf_counter()
    try:
        packing = planner.verify_packing(items, given) if given else planner.pack(items, seconds=seconds)
    except ArgumentError as error:
        raise FormatError(f"{file}: {_with_names(str(error), table)}") from error
    elapsed = time.perf_counter() - start
    if not given and elapsed < seconds and packing.size > packing.lower_bound:
        typer.echo("anymetal: the search ended early: it can do no better, or too many buffers are linked", err=True)

    if output:
        output.write_text(table.text_with(packing.offsets), encoding="utf-8")
    if plot:
        plot.write_text(svg_of([row.name for row in table.rows], items, packing), encoding="utf-8")
    if as_json:
        sizes = {"buffers": len(items), "size": packing.size, "lower_bound": packing.lower_bound}
        print_json({**sizes, "offsets_were_given": bool(given), "seconds": elapsed})
    else:
        print(_summary(packing))
        print(
            "The file's own offsets are valid; remove them to plan again." if given else f"Planned in {elapsed:.3f} s."
        )


def _with_names(message: str, table: BufferTable) -> str:
    def name(match: re.Match[str]) -> str:
        row = table.rows[int(match[1])]
        return f"'{row.name}' (line {row.line})"

    return re.sub(r"\bitem (\d+)", name, message)


def _summary(packing: planner.Packing) -> str:
    count, size, bound = len(packing.offsets), packing.size, packing.lower_bound
    takes = f"{count:,} buffer{' takes' if count == 1 else 's take'} {size:,} bytes"
    if size == bound:
        return f"{takes}, which is the lower bound."
    return f"{takes}, {size / bound - 1:.2%} above the lower bound of {bound:,}."
