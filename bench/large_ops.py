"""Times large ops beside PyTorch on a GPU, and beside NumPy on the CPU. Each call allocates its result."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from results import Row, Work, take_turns

import anymetal as am

Wanted = Callable[[str], bool]


@dataclass(frozen=True)
class Op:
    name: str
    ranks: Sequence[int]  # Of its inputs, all of whose axes are equally long.
    passes: int  # Over a matrix: reads and writes.
    ours: Callable[..., Any]
    theirs: Callable[..., Any]


def _common_ops(peer: Any) -> list[Op]:
    return [
        Op("add", [2, 2], 3, am.add, peer.add),
        Op("add a row", [2, 1], 2, am.add, peer.add),
        Op("exp", [2], 2, am.exp, peer.exp),
        Op("tanh", [2], 2, am.tanh, peer.tanh),
        Op("sum of all", [2], 1, am.sum, peer.sum),
        Op("sum of rows", [2], 1, lambda x: am.sum(x, 1), lambda x: peer.sum(x, 1)),
        Op("sum of columns", [2], 1, lambda x: am.sum(x, 0), lambda x: peer.sum(x, 0)),
        Op("max of rows", [2], 1, lambda x: am.max(x, 1), lambda x: peer.amax(x, 1)),
    ]


def copy_bandwidth(device: am.Device) -> float:
    """Bytes read plus bytes written, per second."""
    count = 1 << 26
    source = device.tensor(np.random.default_rng(0).random(count, np.float32))
    target, stream = device.zeros((count,), "float32"), am.Stream(device)
    return 8 * count / min(take_turns(Work(lambda: stream.copy(source, target), stream.synchronize))[0])


def _rates(amount: float, samples: Sequence[Sequence[float]]) -> tuple[list[float], list[float]]:
    ours, theirs = ([amount / seconds for seconds in side] for side in samples)
    return ours, theirs


def _require_same(ours: am.Tensor, theirs: Any) -> None:
    """A wrong result is no win. The bounds allow for sums that cancel, and for the rounding of both sides."""
    error = np.linalg.norm(ours.astype("float32").numpy() - theirs) / np.linalg.norm(theirs)
    if not error < (1e-3 if ours.dtype == "float32" else 1e-2):
        raise am.Error(f"a result of shape {ours.shape} differs from the peer's by {error:.2g} of its norm")


def gpu_rows(name: str, bandwidth: float, wanted: Wanted) -> Iterator[Row]:
    import torch

    functional = torch.nn.functional
    side = 8192
    noise = np.random.default_rng(0).standard_normal((2, side * side), np.float32)

    def time_both(device: am.Device, op: Op, shapes: Sequence[tuple[int, ...]], dtype: str) -> list[list[float]]:
        arrays = [noise[i % 2, : np.prod(shape)].reshape(shape) for i, shape in enumerate(shapes)]
        ours = [device.tensor(array).astype(dtype) for array in arrays]
        theirs = [torch.tensor(array, device=name).to(getattr(torch, dtype)) for array in arrays]
        _require_same(op.ours(*ours), op.theirs(*theirs).float().cpu().numpy())
        return take_turns(
            Work(partial(op.ours, *ours), device.synchronize),
            Work(partial(op.theirs, *theirs), partial(torch.cuda.synchronize, name)),
        )

    memory_bound = [
        *_common_ops(torch),
        Op("GELU", [2], 2, am.gelu, functional.gelu),
        Op("softmax", [2], 2, am.softmax, lambda x: x.softmax(-1)),
        Op("RMS norm", [2, 1], 2, am.rms_norm, lambda x, weight: functional.rms_norm(x, (side,), weight)),
        Op("layer norm", [2, 1, 1], 2, am.layer_norm, lambda x, *rest: functional.layer_norm(x, (side,), *rest)),
    ]
    for dtype, size in (("float32", 4), ("float16", 2)):
        for op in memory_bound:
            if wanted(work := f"GPU {op.name}, {dtype}"):
                seconds = time_both(am.Device(name, tuned=False), op, [(side,) * rank for rank in op.ranks], dtype)
                ours, theirs = _rates(op.passes * side * side * size / 1e9, seconds)
                share = 1e9 * statistics.median(ours) / bandwidth
                yield Row(work, "PyTorch", "GB/s", ours, theirs, 1, share, 0.85 if dtype == "float32" else 0)

    for dtype in ("float16", "bfloat16"):
        if wanted(work := f"GPU matmul of 4,096, {dtype}"):
            seconds = time_both(am.Device(name), Op("", [], 0, am.matmul, torch.matmul), [(4096, 4096)] * 2, dtype)
            yield Row(work, "PyTorch", "TFLOP/s", *_rates(2 * 4096**3 / 1e12, seconds), 0.95)
    if wanted(work := "GPU causal attention, float16"):
        flash = partial(functional.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
        shapes = [(1, heads, 2048, 128) for heads in (32, 8, 8)]
        seconds = time_both(
            am.Device(name), Op("", [], 0, partial(am.attention, causal=True), flash), shapes, "float16"
        )
        yield Row(work, "PyTorch", "TFLOP/s", *_rates(2 * 32 * 2048**2 * 128 / 1e12, seconds), None)


def _softmax(x: Any) -> Any:
    powers = x - x.max(-1, keepdims=True)
    np.exp(powers, out=powers)
    powers /= powers.sum(-1, keepdims=True)
    return powers


def cpu_rows(threads: int, wanted: Wanted) -> Iterator[Row]:
    """NumPy has one thread, except in matmul."""
    side = 2048
    random = np.random.default_rng(0)

    def time_both(device: am.Device, op: Op, rounds: int = 31, pause: float = 0) -> list[list[float]]:
        arrays = [random.standard_normal((side,) * rank, np.float32) for rank in op.ranks]
        ours = [device.tensor(array) for array in arrays]
        _require_same(op.ours(*ours), op.theirs(*arrays))

        def run_ours() -> None:
            op.ours(*ours)
            device.synchronize()

        return take_turns(Work(run_ours), Work(partial(op.theirs, *arrays)), rounds=rounds, pause=pause)

    for op in [*_common_ops(np), Op("softmax", [2], 2, am.softmax, _softmax)]:
        if wanted(work := f"CPU {op.name}, 1 thread"):
            seconds = time_both(am.Device("cpu", threads=1), op)
            yield Row(work, "NumPy", "GB/s", *_rates(op.passes * side * side * 4 / 1e9, seconds), 1)
    if wanted(work := f"CPU matmul of {side:,}, float32"):
        from threadpoolctl import threadpool_limits

        with threadpool_limits(threads):
            seconds = time_both(am.Device("cpu", threads=threads), Op("", [2, 2], 0, am.matmul, np.matmul), 11, 0.2)
        yield Row(work, "NumPy", "GFLOP/s", *_rates(2 * side**3 / 1e9, seconds), 0.9)
