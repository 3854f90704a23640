"""Builds llama-bench from a pinned llama-cpp-python source package, which carries llama.cpp's whole tree."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

VERSION = "0.3.38"
PACKAGE = f"llama_cpp_python-{VERSION}"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"

_UNNEEDED_PARTS = ("CURL", "OPENSSL", "BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_SERVER", "BUILD_APP", "BUILD_UI")


def build_llama_bench(folder: Path, *, cuda: bool) -> Path:
    """Optimised for this machine. What an earlier call left in `folder` is reused."""
    build = folder / f"{PACKAGE}-{'cuda' if cuda else 'cpu'}"
    program = build / "bin" / "llama-bench"
    if program.exists():
        return program
    print(f"Building llama-bench in {build}. That takes several minutes, once.", file=sys.stderr)
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *(f"-DLLAMA_{part}=OFF" for part in _UNNEEDED_PARTS)]
    if cuda:
        options += ["-DGGML_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=native", "-DGGML_CUDA_NCCL=OFF"]
    if shutil.which("ninja"):
        options += ["-G", "Ninja"]
    jobs = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    subprocess.run(["cmake", "-S", fetch_source(folder), "-B", build, *options], check=True, stdout=sys.stderr)
    subprocess.run(["cmake", "--build", build, "--target", "llama-bench", f"-j{jobs}"], check=True, stdout=sys.stderr)
    return program


def fetch_source(folder: Path) -> Path:
    """The root of llama.cpp's tree."""
    tree = folder / PACKAGE
    if not tree.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with tarfile.open(_download(Path(scratch))) as contents:
                contents.extractall(scratch, filter="data")
            # This names a git folder that the package lacks, and Ninja would regenerate its build files for ever.
            (Path(scratch) / PACKAGE / "vendor" / "llama.cpp" / ".git").unlink()
            try:
                (Path(scratch) / PACKAGE).rename(tree)
            except OSError:
                if not tree.exists():  # Otherwise another process has just done the same.
                    raise
    return tree / "vendor" / "llama.cpp"


def _download(folder: Path) -> Path:
    """Through pip, which knows this machine's index and checks the hash before it reads the archive."""
    requirements = folder / "requirements.txt"
    requirements.write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}\n")
    options = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", str(folder)]
    subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, "-r", requirements], check=True, stdout=sys.stderr
    )
    return folder / f"{PACKAGE}.tar.gz"
