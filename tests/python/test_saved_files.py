"""Sources and JSON as editors save them, and names that look like syntax. Tables are in test_plan_command.py."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import anymetal as am
from anymetal.cli import app
from child_process import run_child
from saved_forms import AWKWARD_FOLDER, each_saved_form

MAIN = """\
#include "en-tête 1.h"
#include <modèle 2.h>
kernel void k(device int* out, constant Params& params) {
  out[0] = TWICE(params.rows);
  out[1] = line_in_header;
  out[2] = __LINE__;
} // Voilà.
"""
BESIDE = """\
#pragma once
#define TWICE(x) \\
  ((x) + (x))
constant int line_in_header = __LINE__; // Déjà vu.
"""
SEARCHED = """\
#ifndef PARAMS
#define PARAMS
struct Params { int rows; };
#endif
"""
# A quote or a backslash would end a string in JSON or C++, and the rest mean something to a shell or a compiler.
SYNTAX = "-o @a \"b\" 'c' \\ $(d) `e` ;f %s {} é"


def anymetal(*arguments, exit_code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def write_sources(folder, save=str.encode):
    """Returns the arguments that name them."""
    (folder / "mes modèles").mkdir(parents=True)
    for name, text in {"noyau é.metal": MAIN, "en-tête 1.h": BESIDE, "mes modèles/modèle 2.h": SEARCHED}.items():
        (folder / name).write_bytes(save(text))
    return [folder / "noyau é.metal", "-I", folder / "mes modèles"]


def run_arguments(source, out, params='{"rows": 21}'):
    return ["run", *source, "k", f"out:{out}:int32:3", params, "--threads", "1"]


@each_saved_form
def test_a_source_its_includes_and_a_json_argument(device, tmp_path, save):
    folder = tmp_path / AWKWARD_FOLDER
    source, params = write_sources(folder, save), save('{\n  "rows": 21\n}\n').decode()
    anymetal(*run_arguments(source, folder / "résultat 1.npy", params), "--device", device.name)
    assert np.load(folder / "résultat 1.npy").tolist() == [42, 4, 6]


@each_saved_form
@pytest.mark.parametrize("before", ["", "\n\n"])
def test_an_error_quotes_its_line_as_an_editor_shows_it(tmp_path, save, before):
    path = tmp_path / "erroné 1.metal"
    path.write_bytes(save(f"{before}#error no\n"))
    with pytest.raises(am.CompileError) as error:
        am.Module(path=path)
    line = len(before) + 1
    assert str(error.value).startswith(f"{path}:{line}: error: ")
    assert str(error.value).endswith(f"\n    {line} | #error no")


@pytest.mark.parametrize("name", ["noyau é.metal", "en-tête 1.h"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_refused_by_name(tmp_path, name, encoding):
    source, path = write_sources(tmp_path), tmp_path / name
    path.write_text("\ufeff" + path.read_text("utf-8"), encoding)
    assert anymetal("inspect", *source, exit_code=1).stderr == f"anymetal: '{path}' is in UTF-16; save it as UTF-8\n"


@pytest.mark.parametrize("name", [SYNTAX, os.fsdecode("été".encode("latin-1"))], ids=["syntax", "latin-1"])
def test_any_path_reaches_a_bundle_and_back(tmp_path, name):
    if not name.isprintable() and sys.platform == "darwin":
        pytest.skip("macOS allows only UTF-8 in the names of files")
    source, bundle = write_sources(tmp_path / name), tmp_path / name / "k.amlib"
    json.loads(anymetal("compile", *source, "-o", bundle, "--target", "cpu", "--target", "metal", "--json").stdout)
    anymetal(*run_arguments([bundle], tmp_path / "out.npy"), "--device", "cpu")
    assert np.load(tmp_path / "out.npy").tolist() == [42, 4, 6]


def test_the_compilers_own_paths_stay_whole(tmp_path):
    folder = tmp_path / SYNTAX
    source = write_sources(folder)
    (folder / "g++").symlink_to(shutil.which("g++"))
    variables = {"TMPDIR": folder, "ANYMETAL_CACHE_DIR": folder / "cache", "ANYMETAL_CXX": folder / "g++"}
    command = [sys.executable, "-m", "anymetal", *run_arguments(source, tmp_path / "out.npy"), "--device", "cpu"]
    done = run_child(command, os.environ | variables)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "out.npy").tolist() == [42, 4, 6]


@pytest.mark.checks_kernels
def test_a_path_stays_text_in_the_checkers_json(tmp_path):
    path = tmp_path / f"{SYNTAX}.metal"
    line = 'kernel void k(device int* out) { out[3] = 1; } // "\\n"'
    path.write_text(line)
    arguments = ["run", path, "k", f"out:{tmp_path}/out.npy:int32:3", "--threads", "1", "--check", "--json"]
    (finding,) = json.loads(anymetal(*arguments, exit_code=1).stdout)["findings"]
    assert finding["sites"][0]["lines"] == [{"file": str(path), "line": 1, "text": line}]


def test_a_kernels_name_stays_text_in_the_compiler_and_the_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a b;$(c) */ %s {} é"
    Path("k.metal").write_text(f'[[host_name("{name}")]] kernel void k(device int* out) {{ out[0] = 7; }}', "utf-8")
    anymetal("run", "k.metal", name, "out:out.npy:int32:1", "--threads", "1", "--device", "cpu", "--trace", "t.json")
    assert np.load("out.npy").tolist() == [7]
    assert name in [event["name"] for event in json.loads(Path("t.json").read_bytes())["traceEvents"]]
