"""ggml's kernels that work on whole rows: reductions, sorting, norms, softmax and RoPE."""

import numpy as np
import pytest
from ggml_host import Host, alibi, constants, define, extents
from kernel_checks import assert_close, causal_mask, ceil_div, normal, round_up, softmax

EPSILON = 2.0**-10  # Large enough for its absence to show.


def vectorised(name, width):
    """The kernel for rows of this width, and how many of its elements make one."""
    return (name, width) if width % 4 else (f"{name}_4", width // 4)


@pytest.mark.parametrize("count", [45, 5003])
def test_sum(device, count):
    host = Host(device)
    x, y, kernel = host.random((count,)), host.output((1,)), host.kernel("reduce", "op_sum_f32")
    threads = min(kernel.threads_for(count), count)
    kernel({"np": count}, [x, y], 1, threads, shared=round_up(4 * ceil_div(threads, 32), 16))
    assert_close(y.read(), x.values.sum(keepdims=True), 2, of=np.abs(x.values).sum())


@pytest.mark.parametrize(("op", "reduce", "width"), [("SUM_ROWS", np.sum, 1301), ("MEAN", np.mean, 384)])
def test_sum_rows(device, op, reduce, width):
    host = Host(device)
    x, y = host.random((2, 2, 3, width)), host.output((2, 2, 3, 1))
    name, steps = vectorised("sum_rows_f32_f32", width)
    kernel = host.kernel("reduce", name, constants("SUM_ROWS", [define(f"OP_SUM_ROWS_NUM_{op}")]))
    threads = min(kernel.threads_for(steps), steps)
    kernel(extents(y, x) | {"ne00": steps}, [x, y], tuple(x.ne[1:]), threads, shared=128 * width // steps)
    assert_close(y.read(), reduce(x.values, -1, keepdims=True), 2, of=reduce(np.abs(x.values), -1, keepdims=True))


def test_cumulative_sum_in_three_passes(device):
    host, shape = Host(device), (2, 3, 2500)
    scan, add = host.kernel("reduce", "cumsum_blk_f32"), host.kernel("reduce", "cumsum_add_f32")
    threads = scan.threads_for(shape[-1])
    x, y, totals = host.random(shape), host.output(shape), host.output((2, 3, ceil_div(shape[-1], threads)))
    fields = {f"{name[:2]}t{name[2]}": value for name, value in extents(totals).items()}
    groups = (totals.ne[0] * x.ne[1], *x.ne[2:])
    scan(fields | extents(y, x) | {"outb": True}, [x, totals, y], groups, threads, shared=128)
    scan(fields | extents(y, totals) | {"outb": False}, [totals] * 3, tuple(x.ne[1:]), threads, shared=128)
    add(fields | extents(y, x), [totals, y], groups, threads)
    assert_close(y.read(), x.values.cumsum(-1), 4, of=np.abs(x.values).cumsum(-1))


@pytest.mark.parametrize("width", [301, 9001])
def test_argmax(device, width):
    host, rows, parts = Host(device), 3, ceil_div(width, define("N_ARGMAX_CHUNK"))
    x, y = host.random((rows, width)), host.output((rows,), "i32")
    fields = extents(y, x) | {"npart": parts}
    if parts == 1:
        host.kernel("misc", "argmax_f32")(fields, [x, y], rows, 128, shared=256)
    else:
        best = host.output((rows, parts, 2))
        host.kernel("misc", "argmax_part_f32")(fields, [x, best], (parts, rows), 256, shared=256)
        host.kernel("misc", "argmax_final_f32")(fields, [best, y], rows, 32, shared=256)
    np.testing.assert_array_equal(y.read(), x.values.argmax(-1))


@pytest.mark.parametrize(("order", "sign", "width"), [("asc", 1, 77), ("desc", -1, 2100)])
def test_argsort(device, order, sign, width):
    host, rows = Host(device), 2
    x = host.tensor(normal(rows, width).argsort())  # No two are equal.
    y, spare = host.output((rows, width), "i32"), host.output((rows, width), "i32")
    sort = host.kernel("argsort", f"argsort_f32_i32_{order}")
    run = sort.threads_for(width)
    sort(extents(y, x) | {"top_k": run}, [x, y], ceil_div(width, run) * rows, run, shared=4 * run)
    while run < width:
        merge = host.kernel("argsort", f"argsort_merge_f32_i32_{order}")
        fields = extents(y, x) | {"top_k": width, "len": run}
        merge(fields, [x, y, spare], ceil_div(width, 2 * run) * rows, min(512, merge.max_threads))
        y, spare, run = spare, y, 2 * run
    np.testing.assert_array_equal(y.read(), (sign * x.values).argsort())


def standardise(x, centre):
    x = x - centre * x.mean(-1, keepdims=True)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON)


@pytest.mark.parametrize(
    ("op", "fused", "width"),
    [
        ("norm", 0, 77),
        ("norm", 1, 4400),
        ("norm", 2, 1301),
        ("rms_norm", 0, 300),
        ("rms_norm", 1, 77),
        ("rms_norm", 2, 4400),
    ],
)
def test_norm(device, op, fused, width):
    """The slots of steps that are not fused hold the input, and their extents, which the kernel divides by, are 0."""
    host, shape = Host(device), (2, 2, 3, width)
    x, y = host.tensor(normal(*shape) + 0.5), host.output(shape)
    weight, bias = host.random((width,)), host.random((3, width))
    used = [x, weight, bias][: 1 + fused]
    name, steps = vectorised(op + ["", "_mul", "_mul_add"][fused] + "_f32", width)
    fields = extents(y, x) | {"ne00_t": steps, "eps": EPSILON, "scale": 1}
    for axis in (1, 2, 3):
        fields |= {f"nef{axis}": [t.ne[axis] for t in used], f"nbf{axis}": [t.nb[axis] for t in used]}
    kernel = host.kernel("norm", name, constants("NORM", [False]))
    threads = min(kernel.threads_for(steps), round_up(steps, 32))
    kernel(fields, [*[*used, x, x][:3], y], tuple(x.ne[1:]), threads, shared=128)
    unit, factor, term = standardise(x.values, op == "norm"), weight.values if fused else 1, bias.values * (fused == 2)
    assert_close(y.read(), unit * factor + term, 8, of=(np.abs(unit) + 1) * np.abs(factor) + np.abs(term))


@pytest.mark.parametrize("width", [77, 300])
def test_l2_norm(device, width):
    host = Host(device)
    x, y = host.random((2, 2, 3, width)), host.output((2, 2, 3, width))
    name, steps = vectorised("l2_norm_f32_f32", width)
    kernel, fields = host.kernel("norm", name), extents(y, x) | {"ne00": steps, "ne0": steps, "eps": EPSILON}
    kernel(fields, [x, y], tuple(x.ne[1:]), kernel.threads_for(width), shared=128)
    assert_close(y.read(), x.values / np.linalg.norm(x.values, axis=-1, keepdims=True), 6)


def test_group_norm(device):
    host, shape = Host(device), (2, 6, 5, 7)
    x, y = host.tensor(normal(*shape) + 0.5), host.output(shape)
    kernel = host.kernel("norm", "group_norm_f32", constants("GROUP_NORM", [True]))
    kernel(extents(y, x) | {"ngrp": 3, "eps": EPSILON}, [x, y], (3, 1, 2), 32, shared=128)
    expected = standardise(x.values.reshape(2, 3, -1), centre=True).reshape(shape)
    assert_close(y.read(), expected, 8, of=np.abs(expected) + 1)


@pytest.mark.parametrize(
    ("mask_kind", "has_sinks", "max_bias", "width"),
    [(None, False, 0, 301), ("f32", True, 0, 300), ("f16", False, 8, 77), ("f16", True, 8, 1100)],
)
def test_softmax(device, mask_kind, has_sinks, max_bias, width):
    """The kernel tells that a mask or the sinks are absent by finding the input's address in their slot."""
    host, heads, rows = Host(device), 3, 2
    x, y = host.tensor(4 * normal(heads, rows, width)), host.output((heads, rows, width))
    mask = host.tensor(normal(rows, width) + causal_mask(rows, width), mask_kind) if mask_kind else None
    sinks = host.tensor(normal(heads) + 4) if has_sinks else None
    fields, slopes = alibi(heads, max_bias)
    fields |= dict.fromkeys(["ne11", "ne12", "ne13", "nb11", "nb12", "nb13"], 0) | extents(y, x, mask) | {"scale": 0.5}
    name, _ = vectorised(f"soft_max_{mask_kind or 'f32'}", width)
    host.kernel("softmax", name)(fields, [x, mask or x, sinks or x, y], tuple(x.ne[1:]), 64, shared=128)
    scores = x.values * 0.5 + (slopes * mask.values if mask else 0)
    # The exponents reach about -16, and their absolute error is the result's relative one.
    assert_close(y.read(), softmax(scores, sinks.values[:, None, None] if sinks else -np.inf), 32)


def yarn(angles, dims, base, context, stretch):
    """YaRN: pairs that turn under once in the context are slowed, those that turn over 32 times are not."""
    fast, slow = (dims / 2 * np.log(context / (2 * np.pi * turns)) / np.log(base) for turns in (32, 1))
    slowed = np.interp(np.arange(dims // 2), [np.floor(fast), np.ceil(slow)], [0, 1])
    return angles * (1 - slowed + slowed / stretch), 1 + 0.1 * np.log(stretch)


@pytest.mark.parametrize(
    ("mode", "kind", "stretch", "has_factors"),
    [
        ("norm", "f32", 1, False),
        ("norm", "f16", 4, True),
        ("neox", "f32", 4, True),
        ("neox", "f16", 1, False),
        ("multi", "f32", 1, True),
        ("vision", "f32", 1, False),
    ],
)
def test_rope(device, mode, kind, stretch, has_factors):
    host, tokens, width, pairs, base, context = Host(device), 5, 80, 40 if mode == "vision" else 24, 10000, 4096
    x, y = host.random((2, tokens, 3, width), kind), host.output((2, tokens, 3, width), kind)
    sections = {"multi": [10, 6, 6, 2], "vision": [20, 20, 0, 0]}.get(mode, [0] * 4)
    positions = host.tensor(np.random.default_rng(0).integers(0, 50, (4, tokens)), "i32")
    factors = host.tensor(1 + np.abs(normal(pairs))) if has_factors else None
    fields = extents(y, x) | {f"sect_{axis}": size for axis, size in enumerate(sections)}
    fields |= {"n_past": 0, "n_dims": pairs if mode == "vision" else 2 * pairs, "n_offs": 0, "n_ctx_orig": context}
    fields |= {"freq_base": base, "freq_scale": 1 / stretch, "ext_factor": stretch != 1, "attn_factor": 1}
    fields |= {"beta_fast": 32, "beta_slow": 1, "src2": has_factors, "inplace": False}
    kernel = host.kernel("rope", f"rope_{mode}_{kind}", constants("ROPE", [False, False]))
    kernel(fields, [x, positions, factors or x, y], tuple(x.ne[1:]), width)

    pair = np.arange(pairs)
    axes = np.repeat(range(4), sections) if any(sections) else np.zeros(pairs, int)
    frequencies = base ** -(pair % 20 / 20 if mode == "vision" else pair / pairs) / (factors.values if factors else 1)
    angles, gain = yarn(positions.values[axes].T[:, None] * frequencies, 2 * pairs, base, context, stretch)
    first, second = (2 * pair, 2 * pair + 1) if mode == "norm" else (pair, pair + pairs)
    expected, size = x.values, np.zeros(x.shape)
    turned = (expected[..., first] + 1j * expected[..., second]) * gain * np.exp(1j * angles)
    expected[..., first], expected[..., second] = turned.real, turned.imag
    size[..., first] = size[..., second] = np.abs(turned) * (1 + angles)  # An angle's error grows with the angle.
    assert_close(y.read(), expected, 8, of=size)
