"""The order of the layers, as the table in docs/architecture.md gives it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = re.findall(r"^\| `src/(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def objection(file, header):
    """Both are relative to src/, except that public headers start with anymetal/."""
    layer, used = file.split("/")[0], header.split("/")[0]
    if "/" not in header:
        return None
    if layer == "anymetal":
        return None if used == "anymetal" else "a public header includes only its like"
    if used not in LAYERS:
        return None
    if LAYERS.index(used) > LAYERS.index(layer):
        return "that layer comes later"
    if layer == "models" and used not in ("models", "support"):
        return "models are a client of the public headers"
    if backend := re.match(r"backend/(\w+)/", header):
        allowed = rf"backend/{backend[1]}/.*|backend/registry\.cpp|ops/.*_{backend[1]}\.cpp"
        return None if re.fullmatch(allowed, file) else "only the registry and tuned ops name a backend"
    return None


def test_every_folder_is_a_layer():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir())


def test_each_layer_includes_only_earlier_ones():
    inclusions = [
        (path.relative_to(base).as_posix(), header)
        for base in (ROOT / "src", ROOT / "include")
        for path in base.rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#\s*include ["<](.*?)[">]', path.read_text(), re.MULTILINE)
    ]
    assert len(inclusions) > 1000
    assert [(*inclusion, reason) for inclusion in inclusions if (reason := objection(*inclusion))] == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("support/files.cpp", "runtime/options.h"),
        ("anymetal/device.h", "boost/wave.hpp"),
        ("models/model.cpp", "runtime/options.h"),
        ("runtime/stream.cpp", "backend/cuda/gpu.h"),
        ("backend/cpu/queue.cpp", "backend/cuda/gpu.h"),
    ],
)
def test_each_rule_objects(file, header):
    assert objection(file, header)
