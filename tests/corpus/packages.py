"""Fetches other projects' kernels from pinned packages into build/corpus. None of them is part of this repository."""

import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build" / "corpus"
MLX = ("mlx-metal==0.32.5", "macosx_26_0_arm64", "b63657c86bcdce634536717b2415464da7b944ef09134cb96e90b3dc8ad043eb")


@cache
def ggml_sources():
    """The folder `ggml/src` of llama.cpp."""
    return runpy.run_path(str(ROOT / "bench/llama_cpp_build.py"))["fetch_source"](FOLDER) / "ggml" / "src"


def ggml_options(file):
    """What `Module` and `Device.library` take for one file of ggml's kernels."""
    sources = ggml_sources()
    return {
        "path": sources / "ggml-metal" / "kernels" / file,
        "include_dirs": [sources, sources / "ggml-metal"],
        "defines": {"GGML_METAL_HAS_BF16": 1},
    }


@cache
def mlx_headers():
    """The include folder that has `mlx/backend/metal/kernels`."""
    folder = FOLDER / "mlx"
    if not folder.exists():
        unpack = [
            ROOT / "scripts/unpack_wheel.sh",
            sys.executable,
            *MLX,
            folder,
            "mlx/include",
            "mlx/backend/metal/kernels",
        ]
        subprocess.run(unpack, check=True)
    return folder
