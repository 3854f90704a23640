"""What a launch, a replay, an allocation and an upload cost on CUDA."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import cupy
import numpy as np
import torch
from results import Row, Work, take_turns

import anymetal as am

MSL = "kernel void bump(device float* x, constant float& a, uint i [[thread_position_in_grid]]) { x[i] += a; }"
CUDA = 'extern "C" __global__ void bump(float* x, float a) { x[threadIdx.x] += a; }'
THREADS = 32
KERNELS = 1000


def native_rows(device: am.Device, program: Path) -> Iterator[Row]:
    """`program` is runtime.cpp."""
    report = json.loads(subprocess.run([program, device.name], stdout=subprocess.PIPE, check=True).stdout)
    for key, work, peer, unit, target in [
        ("dispatch", "Eager dispatch from C++", "cuLaunchKernel", "µs", 1.15),
        ("allocation", "Allocation and free of 1 MiB", "cuMemAlloc, cuMemFree", "µs", 0.01),
        ("upload", "Upload of 1 GiB, pageable", "cuMemcpy", "GB/s", 3),
    ]:
        yield Row(work, peer, unit, report[key]["ours"], report[key]["theirs"], target)


def python_call(device: am.Device) -> Row:
    ours, theirs = device.library(MSL).pipeline("bump"), cupy.RawKernel(CUDA, "bump")
    x, y, one = device.zeros((THREADS,), "float32"), cupy.zeros(THREADS, np.float32), np.float32(1)
    seconds = take_turns(
        Work(lambda: ours(x, 1.0, threads=THREADS), device.synchronize),
        Work(lambda: theirs((1,), (THREADS,), (y, one)), cupy.cuda.runtime.deviceSynchronize),
    )
    mine, peers = ([1e6 * each for each in side] for side in seconds)
    return Row("Kernel call from Python", "CuPy RawKernel", "µs", mine, peers, 0.8)


def replay(device: am.Device, chains: int, target: float) -> Row:
    """Each chain is written out whole before the next. Times are for one kernel."""
    bump = device.library(MSL).pipeline("bump")
    ours = [device.zeros((THREADS,), "float32") for _ in range(chains)]
    theirs = [torch.zeros(THREADS, device=device.name) for _ in range(chains)]
    commands, graph = am.CommandBuffer(device), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for x, y in zip(ours, theirs, strict=True):
            for _ in range(KERNELS // chains):
                commands.dispatch(bump, x, 1.0, threads=THREADS)
                y.add_(1.0)
    stream = am.Stream(device)
    our_work, their_work = (
        Work(lambda: stream.submit(commands), stream.synchronize),
        Work(graph.replay, torch.cuda.synchronize),
    )
    for work in (our_work, their_work):
        work.seconds_per_call(3)
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(x.numpy(), y.cpu().numpy())
    mine, peers = ([1e6 * each / KERNELS for each in side] for side in take_turns(our_work, their_work))
    name = f"{KERNELS:,} dependent kernels" if chains == 1 else f"{chains} independent chains"
    return Row(f"Replay of {name}", "PyTorch CUDA graph", "µs", mine, peers, target)


def launch_rows(device: am.Device, program: Path) -> Iterator[Row]:
    with cupy.cuda.Device(torch.device(device.name).index), torch.cuda.device(device.name):
        yield from native_rows(device, program)
        yield python_call(device)
        yield replay(device, 1, 0.65)
        yield replay(device, 8, 0.35)
