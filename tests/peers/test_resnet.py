"""examples/resnet18.py against timm's model in PyTorch. The test on random weights (`-k random`) needs no network."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

import anymetal as am

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/resnet18.py"))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 5e-3)])
@pytest.mark.parametrize("source", ["published", "random"])
def test_logits(device, source, dtype, tolerance):
    torch.manual_seed(0)
    reference = timm.create_model("resnet18", zero_init_last=False).eval()
    if source == "published":
        reference.load_state_dict({name: torch.tensor(array) for name, array in EXAMPLE["download_weights"]().items()})
    # Smooth, like photographs, and of a size that leaves odd extents on the way down.
    images = torch.nn.functional.interpolate(torch.randn(3, 3, 12, 12), (224, 200), mode="bicubic")
    weights = {name: tensor.numpy().copy() for name, tensor in reference.state_dict().items()}
    with torch.no_grad():
        expected = reference.double()(images.double()).numpy()

    model = EXAMPLE["ResNet18"](device, weights, dtype)
    batch = device.tensor(images.numpy())
    logits = am.compile(model)(batch).numpy()
    error = np.max(np.abs(logits - expected).max(axis=-1) / np.abs(expected).max(axis=-1))
    print(f"ResNet-18, {source}, {dtype} on {device.name}: {error:.1e}")
    assert error < tolerance
    np.testing.assert_array_equal(logits, model(batch).numpy())
