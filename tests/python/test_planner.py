"""Memory scopes, the planner and `anymetal plan`. The planner's own rules are tested in C++."""

import csv
import itertools
import json
import random
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import anymetal as am
from anymetal.cli import app
from anymetal.planner import Request, Step, pack, plan

TABLE = "id,lower,upper,size\na,0,2,8\nb,1,4,4\nc,2,5,6\nd,4,6,6\n"


def test_scopes_have_one_identity_and_typed_attributes():
    attributes = {"allocation": "single", "banks": 4, "cached": True, "speed": 0.5}
    scope = am.MemoryScope.define("python.test", attributes)
    assert {scope, am.MemoryScope.get("python.test"), am.MemoryScope.define_if_absent("python.test")} == {scope}
    assert (scope.name, scope.allocation, scope in am.MemoryScope.all()) == ("python.test", "single", True)
    assert repr(scope.attributes) == repr(attributes)
    with pytest.raises(am.ArgumentError, match="already defined"):
        am.MemoryScope.define("python.test")
    with pytest.raises(am.ArgumentError, match="NUL"):
        am.MemoryScope.get("global\0")
    with pytest.raises(TypeError, match="shape must be a bool, an int, a float or a str"):
        scope.set_attribute("shape", [1])
    assert am.MemoryScope.is_defined("metal.simdgroup")
    assert not am.MemoryScope.is_defined("python.absent")


def test_steps_are_planned_in_place_into_an_arena():
    requests = [Request(1024, alignment=256)] * 3 + [Request(None, scope="shared"), Request(8)]
    steps = [Step([0], [1], in_place=[(1, 0)]), Step([1], [2, 3]), Step([2])]
    blocks, placements, totals = plan(requests, steps, arenas=["global"])
    assert [(block.scope.name, *block[1:]) for block in blocks] == [("global", 2048, 256), ("shared", None, 1)]
    assert placements[1] == (0, placements[0].offset, 0)
    assert placements[4].block is None
    assert totals == {"global": (2048, 2048), "shared": (0, 0)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pack([(0, 1, -1)]), am.ArgumentError, "size"),
        (lambda: pack([(0, 1.5, 1)]), TypeError, "end"),
        (lambda: pack([], seconds=float("nan")), am.ArgumentError, "finite"),
        (lambda: plan([Request(1, scope="nowhere")]), am.ArgumentError, "no memory scope 'nowhere'"),
        (lambda: plan([Request(1)], [Step([0], [0], in_place=[0])]), TypeError, r"\(output, input\)"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_signal_ends_a_long_search():
    def interrupt(*_):
        raise InterruptedError

    rng = random.Random(1)
    items = [
        (begin, begin + rng.randrange(1, 900), rng.randrange(1, 999), rng.randrange(1, 99)) for begin in range(900)
    ]
    previous, start = signal.signal(signal.SIGALRM, interrupt), time.monotonic()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(InterruptedError):
            pack(items, seconds=60)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        Path("in.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        return CliRunner().invoke(app, ["plan", "in.csv", *options])

    return run


def test_the_command_adds_offsets_and_keeps_every_other_cell(run):
    table = 'note,id,lower,upper,size,alignment\n"x, y",a,0,2,3,\n,b,1,3,4,4\nz,c,2,3,3,1\n'
    result = run(table, "-o", "out.csv")
    assert "3 buffers take 7 bytes, which is the lower bound" in result.stdout
    assert Path("out.csv").read_text() == (
        'note,id,lower,upper,size,alignment,offset\n"x, y",a,0,2,3,,4\n,b,1,3,4,4,0\nz,c,2,3,3,1,4\n'
    )


def test_the_plot_has_a_box_for_each_buffer_and_none_overlap(run):
    run(TABLE.replace("a,", "<a>&\x01,"), "--plot", "out.svg")
    boxes = ElementTree.parse("out.svg").findall(".//{*}rect")
    assert [box[0].text.split(":")[0] for box in boxes] == ["<a>&?", "b", "c", "d"]
    sides = [[float(box.get(name)) for name in ("x", "y", "width", "height")] for box in boxes]
    assert [(width / 160, height / 45) for _, _, width, height in sides] == [(2, 8), (3, 4), (3, 6), (2, 6)]
    for a, b in itertools.combinations(sides, 2):
        assert any(a[axis] + a[axis + 2] <= b[axis] or b[axis] + b[axis + 2] <= a[axis] for axis in (0, 1))


@pytest.mark.parametrize(
    "table",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "\n" + TABLE.upper().replace(",", " , ").replace("\n", "\n,,,\n\n"),
        TABLE.replace("\n", ",\n").replace("size,", "size,offset"),
        "buffer_id,start,end,size\na,0,1,8\nb,1,3,4\nc,2,4,6\nd,4,5,6",
    ],
)
def test_other_spellings_give_the_same_offsets(run, table):
    def offsets_of(text):
        assert json.loads(run(text, "-o", "out.csv", "--json").stdout)["size"] == 12
        return [row["offset"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())]

    assert offsets_of(table) == offsets_of(TABLE)


def test_given_offsets_are_checked_and_kept(run):
    table = "id,lower,upper,size,offset\na,0,2,8,100\nb,1,4,4,{}\n"
    report = json.loads(run(table.format(96), "--json").stdout)
    assert (report["size"], report["lower_bound"], report["offsets_were_given"]) == (108, 12, True)
    result = run(table.format(97))
    assert result.exit_code == 1
    assert "'a' (line 2) and 'b' (line 3) both have byte 100 at time 1" in result.stderr


def test_gaps_are_kept_and_said_to_be_unused(run):
    result = run("id,lower,upper,size,gaps\na,0,9,4,2-5\nb,3,4,4,\n", "-o", "out.csv")
    assert ("8 bytes" in result.stdout, "gaps are not used" in result.stderr) == (True, True)
    assert "2-5" in Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "in.csv is empty"),
        ("id,lower,size\n", "in.csv:1: the header lacks upper"),
        ("id,lower,upper,end,size\n", "two columns mean 'upper'"),
        (TABLE + "e,1,2\n", "in.csv:6: it has 3 cells, but the header has 4"),
        (TABLE + "e,1,2,1.024\n", "in.csv:6: size is '1.024', not a whole number"),
        (TABLE + "e,1,2,-1\n", "at least 0"),
        (TABLE + f"e,1,{2**63},1\n", "63 bits"),
        (TABLE + f"e,1,2,{2**62}\n", "2^62"),
        (TABLE + "e,3,2,1\n", "in.csv:6: the buffer dies at 2, before it is born at 3"),
        (TABLE + 'e,1,2,"3\n', "in.csv:6: unexpected end of data"),
        ("id,lower,upper,size,offset\na,0,1,1,0\nb,0,1,1,\n", "in.csv:3: it has no offset"),
        ("id,lower,upper,size,gaps,offset\na,0,9,8,2-8,0\nb,3,7,8,,0\n", "rely on gaps cannot be checked"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(run, table, message):
    result = run(table, "-o", "out.csv")
    assert (result.exit_code, message in result.stderr, Path("out.csv").exists()) == (1, True, False), result.stderr


@pytest.mark.parametrize("options", [["--seconds", "-1"], ["-o", "absent/out.csv"], ["--plot", "in.csv"]])
def test_wrong_usage_is_refused(run, options):
    assert (run(TABLE, *options).exit_code, Path("in.csv").read_text()) == (2, TABLE)
