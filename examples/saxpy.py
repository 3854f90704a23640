"""Runs saxpy.metal on the best device and checks it against NumPy. Given a folder, it saves the inputs there."""

import sys
from pathlib import Path

import numpy as np

import anymetal as am

count, a = 1000, 2.5
host_x, host_y = np.random.default_rng(0).random((2, count), np.float32)

device = am.Device()
saxpy = device.library(path=Path(__file__).with_suffix(".metal")).pipeline("saxpy")
x, y = device.tensor(host_x), device.tensor(host_y)
saxpy(x, y, a, threads=count)

np.testing.assert_allclose(y.numpy(), a * host_x + host_y, rtol=1e-6)
print(f"saxpy.metal ran on {device.name}, and all {count} results match NumPy")

if len(sys.argv) > 1:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "x.npy", host_x)
    np.save(folder / "y.npy", host_y)
