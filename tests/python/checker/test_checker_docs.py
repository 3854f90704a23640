"""What the manual shows of the checker is what it does."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from child_process import run_child

pytestmark = pytest.mark.checks_kernels

ROOT = Path(__file__).parents[3]


def test_the_report_in_the_readme(monkeypatch):
    monkeypatch.chdir(ROOT)
    command, report = re.search(r"```console\n\$ (.*--check)\n((?s:.*?))```", Path("README.md").read_text()).groups()
    done = run_child([sys.executable, "-m", *shlex.split(command)])
    assert (done.returncode, done.stderr) == (1, report)


def test_the_pytest_example(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    example = tmp_path / "test_example.py"
    example.write_text(re.search(r"```python\n(import (?s:.*?))```", Path("docs/checker.md").read_text())[1])
    assert "4 passed" in run_child([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", example]).stdout
