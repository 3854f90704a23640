"""Two torch.distributed ranks each run a kernel, and sum their tensors in place.

python examples/all_reduce.py
"""

import os
import socket
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import anymetal as am

RANKS, COUNT = 2, 1000
SOURCE = """
kernel void ramp(device float* y, constant float& step, uint i [[thread_position_in_grid]]) { y[i] = step * i; }
"""


def run(rank: int, meeting_place: Path) -> None:
    dist.init_process_group("gloo", init_method=meeting_place.as_uri(), rank=rank, world_size=RANKS)
    device = am.Device("cuda" if torch.cuda.is_available() else "cpu")
    y = device.zeros(COUNT)
    device.library(SOURCE).pipeline("ramp")(y, rank + 1.0, threads=COUNT)

    # Each exchange orders one library's work after the other's, and neither copies.
    shared = torch.from_dlpack(y)
    dist.all_reduce(shared)
    y = am.from_dlpack(shared, device=device)

    np.testing.assert_array_equal(y.numpy(), sum(range(1, RANKS + 1)) * np.arange(COUNT))
    print(f"rank {rank} has the sum of {RANKS} ranks on {device.name}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", loopback)
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run, (Path(folder) / "ranks",), nprocs=RANKS)
