"""Kernels that TVM and IREE generate for Metal, launched as their own hosts launch them and compared with NumPy."""

import re

import numpy as np
import pytest
from generated import PROJECTS, generated_sources, runnable_kernel

import anymetal as am

REFERENCES = {
    "swiglu": lambda gate, x: gate / (1 + np.exp(-gate)) * x,
    "rms_norm": lambda x, weights: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights,
    "matrix_vector": np.matmul,
    "dense": lambda x, weights, bias: np.maximum(x @ weights + bias, 0),
    "half_dense": lambda x, weights, bias: np.maximum(x @ weights + bias, 0),
}


def launch_as_tvm(pipeline, tensors, **grid):
    pipeline(*tensors, **grid)


def launch_as_iree(pipeline, tensors, **grid):
    """Its kernels take one argument buffer of addresses."""
    addresses = np.array([tensor.buffer.kernel_address for tensor in tensors], np.uint64)
    pipeline(addresses.tobytes(), uses=tensors, **grid)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(
    ("project", "launch_as_host"), [("tvm", launch_as_tvm), ("iree", launch_as_iree)], ids=["tvm", "iree"]
)
def test_kernel_matches_numpy(device, project, launch_as_host, name):
    source, launch = runnable_kernel(project, name)
    *input_types, (shape, dtype) = launch["tensors"]
    rng = np.random.default_rng(0)
    # Sums of products of these quarters are exact even in half precision, in whatever order they are added.
    inputs = [(rng.integers(-4, 5, sizes) / 4).astype(kind) for sizes, kind in input_types]
    tensors = [*map(device.tensor, inputs), device.full(shape, np.nan, dtype)]

    pipeline = device.library(source).pipeline(launch["kernel"])
    bound = [tensors[index] for index in launch["bindings"]]
    launch_as_host(pipeline, bound, groups=launch["groups"], group_size=launch["group_size"])

    expected = REFERENCES[name](*(x.astype(np.float64) for x in inputs))
    np.testing.assert_allclose(tensors[-1].numpy(), expected, rtol=1e-5, atol=1e-7)


def test_tvm_multiplies_halves_with_simdgroup_matrices():
    assert "simdgroup_multiply_accumulate" in runnable_kernel("tvm", "half_dense")[0]


@pytest.mark.parametrize("project", PROJECTS)
def test_both_models_are_generated(project):
    sources = {name: source for owner, name, source in generated_sources() if owner == project}
    assert {re.match("[a-z]+_float..", name)[0] for name in sources} == {
        f"{model}_{dtype}" for model in ("transformer", "convolutional") for dtype in ("float32", "float16")
    }
    assert all(am.Module(source).kernels for source in sources.values())
