"""Every kernel that AnyMetal ships or shows passes the strict check, with nothing left unchecked."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import anymetal as am

ROOT = Path(__file__).parents[3]
FILES = sorted(
    path for folder in ["src", "examples", "python", "bench", "docs", "include"] for path in (ROOT / folder).rglob("*")
)
METAL_FILES = [path for path in FILES if path.suffix == ".metal"]
HOST_FILES = [ROOT / "README.md", *(path for path in FILES if path.suffix in {".cpp", ".h", ".py", ".md", ".sh"})]

KERNEL = re.compile(r"(?:\bkernel|\[\[kernel\]\])\s+void\s+\w+\(")
# A raw string of C++, a long string of Python, a block of Markdown, or a string on one line.
QUOTED = re.compile(r'R"\((.*?)\)"|"""(.*?)"""|```metal\n(.*?)```|"((?:[^"\\\n]|\\.)*)"(?!")', re.DOTALL)


def label(path):
    return str(path.relative_to(ROOT))


def quoted_sources(text):
    return [match[match.lastindex] for match in QUOTED.finditer(text) if KERNEL.search(match[0])]


def test_the_search_finds_kernels():
    assert ROOT / "src/ops/linear/linear.metal" in METAL_FILES
    assert "saxpy" in quoted_sources((ROOT / "README.md").read_text())[0]


@pytest.mark.parametrize("path", METAL_FILES, ids=label)
def test_a_metal_file(path):
    assert am.check_strict(path=path, include_dirs=[ROOT / "src/ops"]) == []


@pytest.mark.parametrize("path", METAL_FILES, ids=label)
def test_apples_own_compiler_takes_a_metal_file(path):
    metal = ["xcrun", "-sdk", "macosx", "metal"]
    if sys.platform != "darwin" or subprocess.run([*metal, "--version"], capture_output=True, check=False).returncode:
        pytest.skip("it needs the Metal compiler of Xcode")
    subprocess.run([*metal, "-std=metal3.1", "-fsyntax-only", "-I", ROOT / "src/ops", path], check=True)


@pytest.mark.parametrize("path", [path for path in HOST_FILES if KERNEL.search(path.read_text())], ids=label)
def test_kernels_quoted_in_another_file(path):
    text = path.read_text()
    sources = quoted_sources(text)
    assert len(KERNEL.findall("\n".join(sources))) == len(KERNEL.findall(text)), "a kernel is quoted in an unknown way"
    for source in sources:
        assert am.check_strict(source, name=label(path)) == []
