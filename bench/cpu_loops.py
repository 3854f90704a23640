"""Times kernels with no barrier or SIMD-group function on the CPU, beside the same loops in C++ on as many threads."""

import argparse
import ctypes
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from results import Work, take_turns

import anymetal as am

# Each is both MSL and C++, and computes y[i] from x.
BODIES = {
    "scale and add": "y[i] = 2.0f * x[i] + 1.0f;",
    "with a bounds check": "if (i < n) y[i] = 2.0f * x[i] + 1.0f;",
    "polynomial": "float s = 0; for (int k = 0; k < 16; ++k) s = s * x[i] + 0.5f; y[i] = s;",
    "stencil": "y[i] = x[i] + x[i + 1] + x[i + 2];",
    "transpose": "y[i] = x[i % 1024 * (n / 1024) + i / 1024];",
    "dot product of 32": "float s = 0; for (uint k = 0; k < 32; ++k) s += x[i + k] * x[k]; y[i] = s;",
}
MARGIN = 32
KERNEL = """
kernel void k(const device float* x, device float* y, constant uint& n, uint i [[thread_position_in_grid]]) {
  /* body */
}"""
LOOP = """using uint = unsigned;
extern "C" void loop(const float* x, float* y, uint n, int threads) {
#pragma omp parallel for num_threads(threads)
  for (uint i = 0; i < n; ++i) { /* body */ }
}"""


def compile_loop(body: str, compiler: str) -> Callable[..., None]:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "loop.so"
        flags = ["-O3", "-march=native", "-ffp-contract=off", "-fopenmp", "-shared", "-fPIC", "-x", "c++"]
        subprocess.run(
            [compiler, *flags, "-", "-o", library], input=LOOP.replace("/* body */", body), text=True, check=True
        )
        return ctypes.CDLL(str(library)).loop


def compare(device: am.Device, body: str, compiler: str, count: int, threads: int) -> tuple[float, float]:
    host_x = np.random.default_rng(0).random(count + MARGIN, np.float32)
    host_y = np.zeros(count, np.float32)
    x, y = device.tensor(host_x), device.tensor(host_y)
    kernel = device.library(KERNEL.replace("/* body */", body)).pipeline("k")
    loop = compile_loop(body, compiler)

    def run_kernel() -> None:
        kernel(x, y, count, threads=count)
        device.synchronize()

    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (host_x, host_y)]
    ours, plain = take_turns(Work(run_kernel), Work(lambda: loop(*pointers, count, threads)), rounds=21, pause=0.05)
    np.testing.assert_array_equal(y.numpy(), host_y)
    return statistics.median(ours), statistics.median(plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--elements", type=int, default=1 << 22, help="a multiple of 1024")
    parser.add_argument("--compiler", default="g++", help="compiles both sides, and needs OpenMP")
    arguments = parser.parse_args()
    os.environ["ANYMETAL_CXX"] = arguments.compiler
    device = am.Device("cpu", threads=arguments.threads)
    print("| Loop | Kernel, ms | C++, ms | Ratio |\n|---|--:|--:|--:|")
    for name, body in BODIES.items():
        ours, plain = compare(device, body, arguments.compiler, arguments.elements, arguments.threads)
        print(f"| {name} | {ours * 1e3:.2f} | {plain * 1e3:.2f} | {ours / plain:.2f} |")


if __name__ == "__main__":
    main()
