"""Times ops and compiled programs beside PyTorch, on random data. It needs the `peers` extra."""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

import anymetal as am

F = torch.nn.functional
# A name, the shapes of the inputs, their type, our function and PyTorch's.
Case = tuple[str, list[tuple[int, ...]], str, Callable[..., Any], Callable[..., Any]]


def chain(x: Any, y: Any) -> Any:
    return ((x * 2 + y) * x - 1) * (y + 3) / 4 + x * 0.5 - y


def cases(device: am.Device) -> Iterator[Case]:
    is_cpu = device.name == "cpu"
    side, batch = (2048, 1) if is_cpu else (8192, 16)
    big, square = (side, side), (side // 2, side // 2)
    narrow = "float32" if is_cpu else "float16"
    yield "add", [big, big], "float32", am.add, torch.add
    yield "add a row", [big, (side,)], "float32", am.add, torch.add
    yield "GELU", [big], "float32", am.gelu, F.gelu
    yield "ten element-wise ops, compiled", [big, big], "float32", am.compile(chain), chain
    yield "transposed copy", [big], "float32", lambda x: x.T.copy(), lambda x: x.T.contiguous()
    for name, axis in [("sum of all", None), ("sum of rows", 1), ("sum of columns", 0)]:
        yield name, [big], "float32", lambda x, axis=axis: x.sum(axis), lambda x, axis=axis: x.sum(axis)
    yield "softmax", [big], "float32", am.softmax, lambda x: x.softmax(-1)
    yield "RMS norm", [big], "float32", am.rms_norm, lambda x: F.rms_norm(x, (side,))
    yield "layer norm", [big], "float32", am.layer_norm, lambda x: F.layer_norm(x, (side,))
    yield "matmul", [square, square], narrow, am.matmul, torch.matmul
    yield (
        "causal attention",
        [(1, 32, side // 4, 128), (1, 8, side // 4, 128), (1, 8, side // 4, 128)],
        narrow,
        lambda q, k, v: am.attention(q, k, v, causal=True),
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
    )

    theirs = timm.create_model("resnet18").eval()
    weights = {name: tensor.numpy() for name, tensor in theirs.state_dict().items()}
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/resnet18.py"))
    ours = am.compile(example["ResNet18"](device, weights, narrow))
    theirs = theirs.to(device.name, getattr(torch, narrow))
    for images in sorted({1, batch}):
        yield "ResNet-18, compiled", [(images, 3, 224, 224)], narrow, ours, theirs


def microseconds(function: Callable[..., Any], inputs: list[Any], wait: Callable[[], None]) -> float:
    """The median of five rounds of at least 20 ms."""

    def mean_of(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function(*inputs)
        wait()
        return (time.perf_counter() - start) / calls

    mean_of(2)
    calls = 1 + int(0.02 / mean_of(2))
    return 1e6 * statistics.median(mean_of(calls) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="cpu or cuda; default: the best")
    device = am.Device(parser.parse_args().device)
    torch.set_grad_enabled(False)
    torch.set_num_threads(device.threads)
    random = np.random.default_rng(0)
    print(f"{device.info.description}\n\n| Op | Input | AnyMetal, µs | PyTorch, µs | Speed |\n|---|---|--:|--:|--:|")
    for name, shapes, dtype, our_op, their_op in cases(device):
        arrays = [random.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]
        ours = microseconds(our_op, [device.tensor(array) for array in arrays], device.synchronize)
        wait = (lambda: None) if device.name == "cpu" else torch.cuda.synchronize
        theirs = microseconds(their_op, [torch.tensor(array, device=device.name) for array in arrays], wait)
        print(f"| {name} | {dtype} {shapes[0]} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
