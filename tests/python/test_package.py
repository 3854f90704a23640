"""The package as a whole: its stubs, its start-up and its example."""

import ast
import subprocess
import sys
from pathlib import Path

import anymetal as am
from anymetal import _core
from child_process import run_python


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(node):
    return public(child.name for child in node.body if isinstance(child, ast.ClassDef | ast.FunctionDef))


def test_the_stubs_name_what_the_module_has():
    stubs = ast.parse(Path(am.__file__).with_name("_core.pyi").read_text())
    assert declared(stubs) == public(vars(_core))
    for node in stubs.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            assert declared(node) == public(vars(getattr(_core, node.name))), node.name


def test_the_command_starts_without_heavy_imports():
    script = "import sys, anymetal.cli; print(*{'numpy', 'rich', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_the_example_verifies_its_result():
    example = Path(__file__).parents[2] / "examples/saxpy.py"
    assert "match NumPy" in subprocess.check_output([sys.executable, example], text=True)


def test_the_process_exits_cleanly_while_a_daemon_thread_is_in_a_call():
    script = """
import threading, anymetal as am
x, running = am.Device("cpu").zeros((1 << 20,), "float32"), threading.Event()
def loop():
    while True:
        am.add(x, x).numpy()
        running.set()
threading.Thread(target=loop, daemon=True).start()
running.wait()
"""
    done = run_python(script)
    assert (done.returncode, done.stderr) == (0, "")
