"""Classifies images with ResNet-18, written with AnyMetal's ops and compiled into one program.

    python examples/resnet18.py photo.jpg ...

It needs `pip install huggingface_hub safetensors pillow`, and downloads 45 MB of weights on its first run.
"""

import argparse
import time
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

import anymetal as am

MODEL = "timm/resnet18.a1_in1k"
Weights = Mapping[str, NDArray[np.float32]]


class NormalizedConv:
    """A convolution, with the batch norm that follows it folded into its weights."""

    def __init__(self, device: am.Device, dtype: str, weights: Weights, conv: str, norm: str, stride: int) -> None:
        filters = weights[f"{conv}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"].astype(np.float64) + 1e-5)
        self.weight = device.tensor(filters * scale[:, None, None, None], dtype)
        self.bias = device.tensor(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale, dtype)
        self.stride = stride
        self.padding = filters.shape[-1] // 2

    def __call__(self, x: am.Tensor) -> am.Tensor:
        return am.conv(x, self.weight, self.bias, stride=self.stride, padding=self.padding)


class Block:
    def __init__(self, device: am.Device, dtype: str, weights: Weights, name: str) -> None:
        def conv(layer: str, norm: str, stride: int) -> NormalizedConv:
            return NormalizedConv(device, dtype, weights, f"{name}.{layer}", f"{name}.{norm}", stride)

        shrinks = f"{name}.downsample.0.weight" in weights
        self.first = conv("conv1", "bn1", 2 if shrinks else 1)
        self.second = conv("conv2", "bn2", 1)
        self.shortcut = conv("downsample.0", "downsample.1", 2) if shrinks else None

    def __call__(self, x: am.Tensor) -> am.Tensor:
        return am.relu(self.second(am.relu(self.first(x))) + (self.shortcut(x) if self.shortcut else x))


class ResNet18:
    def __init__(self, device: am.Device, weights: Weights, dtype: str = "float32") -> None:
        self.dtype = dtype
        self.stem = NormalizedConv(device, dtype, weights, "conv1", "bn1", 2)
        self.blocks = [Block(device, dtype, weights, f"layer{layer}.{i}") for layer in range(1, 5) for i in range(2)]
        self.classes = device.tensor(weights["fc.weight"], dtype)
        self.class_bias = device.tensor(weights["fc.bias"], dtype)

    def __call__(self, images: am.Tensor) -> am.Tensor:
        """From normalised images (batch, 3, height, width) to float32 logits (batch, 1000)."""
        x = am.max_pool(am.relu(self.stem(images.astype(self.dtype))), 3, stride=2, padding=1)
        for block in self.blocks:
            x = block(x)
        return (x.mean(axis=(2, 3)) @ self.classes.T + self.class_bias).astype("float32")


def download_weights() -> Weights:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download(MODEL, "model.safetensors"))


def read_image(path: str) -> NDArray[np.float32]:
    """The central 224 pixels of 235, normalised as the model was trained."""
    from PIL import Image, ImageOps

    with Image.open(path) as image:
        square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (235, 235), Image.Resampling.BICUBIC)
    pixels = (np.asarray(square)[5:229, 5:229] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.asarray(pixels.transpose(2, 0, 1), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the likeliest ImageNet classes of each image.")
    parser.add_argument("images", nargs="+")
    parser.add_argument("--device", help="cpu, cuda or metal; default: the best")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16"])
    arguments = parser.parse_args()

    device = am.Device(arguments.device)
    images = device.tensor(np.stack([read_image(path) for path in arguments.images]))
    model = ResNet18(device, download_weights(), arguments.dtype)
    classify = am.compile(lambda batch: am.softmax(model(batch)))
    classify(images).numpy()  # The first call traces and compiles.
    start = time.perf_counter()
    probabilities = classify(images).numpy()
    seconds = time.perf_counter() - start

    for path, row in zip(arguments.images, probabilities, strict=True):
        print(f"{path}:", ", ".join(f"class {index} ({row[index]:.0%})" for index in np.argsort(-row)[:3]))
    statistics = classify.program_for(images).statistics
    print(
        f"{seconds * 1e3:.1f} ms on {device.name}: {statistics.traced_steps} steps fused into {statistics.steps}, and "
        f"{statistics.temporary_bytes / 1e6:.1f} MB of temporaries planned into {statistics.arena_bytes / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    main()
