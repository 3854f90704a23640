"""Times a reduction over a million threads on the CPU, with the checker and without."""

import argparse
import os
import statistics

import numpy as np
from results import Work, take_turns

import anymetal as am

THREADS, GROUP_SIZE = 1 << 20, 256
SOURCE = """
#include <metal_stdlib>
using namespace metal;
#define PARAMETERS const device float* x, device float* sums, uint i [[thread_position_in_grid]], \\
                   uint t [[thread_index_in_threadgroup]], uint group [[threadgroup_position_in_grid]]

kernel void by_simd_sum(PARAMETERS) {
  threadgroup float parts[8];
  const float part = simd_sum(x[i]);
  if (t % 32 == 0) parts[t / 32] = part;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  const float sum = simd_sum(t < 8 ? parts[t] : 0.0f);
  if (t == 0) sums[group] = sum;
}

kernel void by_tree(PARAMETERS) {
  threadgroup float parts[256];
  parts[t] = x[i];
  for (uint step = 128; step > 0; step /= 2) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < step) parts[t] += parts[t + step];
  }
  if (t == 0) sums[group] = parts[0];
}
"""


def reduction(device: am.Device, name: str) -> Work:
    host = np.random.default_rng(0).integers(0, 100, THREADS).astype(np.float32)
    x, sums = device.tensor(host), device.zeros(THREADS // GROUP_SIZE)
    kernel = device.library(SOURCE).pipeline(name)
    work = Work(lambda: kernel(x, sums, threads=THREADS, group_size=GROUP_SIZE), device.synchronize)
    work.call()
    np.testing.assert_array_equal(sums.numpy(), host.reshape(-1, GROUP_SIZE).sum(-1))
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    devices = [am.Device("cpu", check=check, threads=parser.parse_args().threads) for check in (False, True)]
    print("| Kernel | Unchecked, ms | Checked, ms | Ratio |\n|---|--:|--:|--:|")
    for name in ("by_simd_sum", "by_tree"):
        plain, checked = map(statistics.median, take_turns(*(reduction(each, name) for each in devices), pause=0.05))
        print(f"| {name} | {plain * 1e3:.1f} | {checked * 1e3:.1f} | {checked / plain:.1f} |")


if __name__ == "__main__":
    main()
