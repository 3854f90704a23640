"""The wheel in dist/, and pip from git, each in a fresh virtual environment."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from outside import CHECKOUT, last_commit, next_three_tokens, numbers, run, run_without_compiler
from tiny_llama import IDS, TinyLlama

GENERATE = """
import sys, anymetal as am, anymetal.llm
model = am.llm.load(sys.argv[1], device=am.Device("cpu"), quantize=sys.argv[2] or None)
context = model.context(temperature=float(sys.argv[3]), top_p=0.9, seed=1)
context.append([int(token) for token in sys.argv[4:]])
print(context.next(), context.next(), context.next())
"""


def install(requirement, folder):
    run(sys.executable, "-m", "venv", folder / "venv", folder=folder)
    run(folder / "venv/bin/python", "-m", "pip", "install", "--no-compile", requirement, folder=folder)
    return folder / "venv"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    (wheel,) = (CHECKOUT / "dist").glob("anymetal-*.whl")
    return install(wheel, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return install(f"git+{CHECKOUT.as_uri()}@{last_commit()}", tmp_path_factory.mktemp("git"))


@pytest.fixture(params=["from_wheel", pytest.param("from_git", marks=pytest.mark.from_source)])
def venv(request):
    return request.getfixturevalue(request.param)


def test_it_has_every_source_file_and_stub_and_one_module(venv, tmp_path):
    script = "import anymetal; print(*anymetal.__path__, end='')"
    package = Path(run(venv / "bin/python", "-B", "-c", script, folder=tmp_path))
    assert package.is_relative_to(venv)
    files = {str(path.relative_to(package)) for path in package.rglob("*.*") if path.suffix not in (".pyc", ".dylib")}
    sources = set(run("git", "ls-files", folder=CHECKOUT / "python/anymetal").splitlines())
    assert {"py.typed", "_core.pyi"} <= sources <= files
    assert len(list(package.glob("_core.*.so"))) == 1


def test_the_command_runs_a_kernel(venv, tmp_path):
    shutil.copy(CHECKOUT / "examples/saxpy.metal", tmp_path)
    np.save(tmp_path / "x.npy", np.arange(4, dtype=np.float32))
    arguments = ["saxpy.metal", "saxpy", "x.npy", "out:y.npy:float32:4", "2", "--threads", "4"]
    run(venv / "bin/anymetal", "run", *arguments, folder=tmp_path)
    assert np.load(tmp_path / "y.npy").tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize("write", [TinyLlama.write_folder, TinyLlama.write_gguf])
def test_a_model_needs_no_compiler(venv, tmp_path, write):
    llama = TinyLlama()
    path = write(llama, tmp_path / "model")
    output = run_without_compiler(venv / "bin/python", "-c", GENERATE, path, "", 0, *IDS, folder=tmp_path)
    assert numbers(output) == next_three_tokens(llama)


def test_quantising_and_sampling_need_no_compiler(venv, tmp_path):
    arguments = ["-c", GENERATE, TinyLlama().write_folder(tmp_path / "model", "bf16"), "q4_0", 0.8, *IDS]
    output = run_without_compiler(venv / "bin/python", *arguments, folder=tmp_path)
    assert output == run(sys.executable, *arguments, folder=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has ldd")
def test_the_wheel_takes_only_the_c_and_cpp_libraries_from_the_system(from_wheel, tmp_path):
    (module,) = from_wheel.glob("lib/*/site-packages/anymetal/_core.*.so")
    libraries = dict(re.findall(r"(\S+) => (.+)", run("ldd", module, folder=tmp_path)))
    from_system = {name.split(".")[0] for name, place in libraries.items() if not place.startswith(str(from_wheel))}
    assert "libc" in from_system
    assert from_system <= {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s", "libstdc++"}
