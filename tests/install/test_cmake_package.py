"""The project in consumer/, built with find_package and with FetchContent."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from outside import CHECKOUT, last_commit, next_three_tokens, numbers, run, run_without_compiler
from tiny_llama import IDS, TinyLlama

# Looking for one of these is then an error.
UNWANTED = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in ("Python", "Python3", "nanobind", "GTest")]


def build_consumer(folder, *options):
    shutil.copytree(Path(__file__).with_name("consumer"), folder / "consumer")
    configure = ["-S", "consumer", "-B", "build", "-G", "Ninja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    run("cmake", *configure, *UNWANTED, *options, folder=folder, CXXFLAGS="")
    run("cmake", "--build", "build", folder=folder)
    return folder / "build"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    build = CHECKOUT / os.environ.get("ANYMETAL_TEST_BUILD", "build/release")
    run("cmake", "--install", build, "--prefix", folder / "staged", folder=folder)
    # A package must still work once it is moved, and with the checkout gone.
    prefix = (folder / "staged").rename(folder / "paquets installés")
    assert not [path for path in prefix.rglob("*.cmake") if str(CHECKOUT) in path.read_text()]
    return build_consumer(folder, f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    options = [f"-DREPOSITORY={CHECKOUT.as_uri()}", f"-DCOMMIT={last_commit()}"]
    if metal_cpp := next(CHECKOUT.glob("build/*/metal-cpp"), None):  # On a Mac, it would take pip to download it.
        options.append(f"-DANYMETAL_METAL_CPP_DIR={metal_cpp}")
    return build_consumer(tmp_path_factory.mktemp("fetched"), *options)


@pytest.fixture(params=["found", pytest.param("fetched", marks=pytest.mark.from_source)])
def build(request):
    return request.getfixturevalue(request.param)


def test_it_runs_a_kernel(build, tmp_path):
    assert numbers(run(build / "run_kernel", folder=tmp_path)) == [16, 9, 4, 1]


def test_it_runs_a_model_with_no_compiler(build, tmp_path):
    llama = TinyLlama()
    output = run_without_compiler(build / "run_model", llama.write_gguf(tmp_path), *IDS, folder=tmp_path)
    assert numbers(output) == next_three_tokens(llama)


def test_its_compiler_gets_only_the_standard_and_the_public_headers(build):
    commands = json.loads((build / "compile_commands.json").read_text())
    (words,) = (shlex.split(entry["command"]) for entry in commands if entry["file"].endswith("run_model.cpp"))
    assert [word for word in words if word.startswith(("-D", "-W", "-f", "-O"))] == []
    folders = [words[index + 1] for index, word in enumerate(words) if word == "-isystem"]
    folders += [word.removeprefix("-I") for word in words if word.startswith("-I")]
    assert [[path.name for path in Path(folder).iterdir()] for folder in folders] == [["anymetal"]]


@pytest.mark.from_source
def test_fetching_adds_no_tests_and_installs_nothing(fetched, tmp_path):
    assert json.loads(run("ctest", "--test-dir", fetched, "--show-only=json-v1", folder=tmp_path))["tests"] == []
    run("cmake", "--install", fetched, "--prefix", tmp_path / "prefix", folder=tmp_path)
    assert not (tmp_path / "prefix").exists()
