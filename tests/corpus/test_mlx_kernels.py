"""MLX's kernel templates. As with MLX's host, the slots of features that are switched off stay unbound."""

import numpy as np
import pytest
from kernel_checks import (
    FLOATS,
    Memory,
    assert_attention,
    assert_close,
    assert_product,
    causal_mask,
    ceil_div,
    normal,
    poison,
    round_up,
    rounded,
    softmax,
)
from packages import mlx_headers

TYPES = {"f32": "float", "f16": "half", "bf16": "bfloat16_t"}
QUANTISED = "steel/gemm/gemm.h quantized_utils.h quantized.h"


def instantiate(device, headers, template, *arguments, constants=None):
    spelt = ", ".join(str(value).lower() if isinstance(value, bool) else str(value) for value in arguments)
    source = "".join(f'#include "mlx/backend/metal/kernels/{name}"\n' for name in ["utils.h", *headers.split()])
    source += f'instantiate_kernel("instance", {template}, {spelt})\n'
    return device.library(source, include_dirs=[mlx_headers()]).pipeline("instance", constants=constants or {})


def upload(device, values, dtype):
    return Memory(device, np.asarray(values).astype(dtype)).buffer


def random(kind, *shape, seed=0):
    return rounded(normal(*shape, seed=seed), FLOATS[kind])


def output(device, kind, *shape):
    return Memory(device, poison(shape, FLOATS[kind]))


@pytest.mark.parametrize(
    ("template", "kind", "width"),
    [("softmax_single_row", "f32", 301), ("softmax_looped", "bf16", 4501), ("logsumexp", "f16", 301)],
)
def test_softmax(device, template, kind, width):
    x, reduces = 2 * random(kind, 3, width), template == "logsumexp"
    y = output(device, kind, 3, 1 if reduces else width)
    kernel = instantiate(device, "logsumexp.h" if reduces else "softmax.h", template, TYPES[kind], "float")
    threads = min(round_up(ceil_div(width, 4), 32), kernel.max_threads_per_group)
    kernel(upload(device, x, FLOATS[kind]), y.buffer, width, threads=3 * threads, group_size=threads)
    # The exponents reach about -16, and their absolute error is the result's relative one.
    assert_close(y.read(), np.logaddexp.reduce(x, -1, keepdims=True) if reduces else softmax(x), 32)


def test_reversed_scan(device):
    x, y = random("f32", 3, 1301), output(device, "f32", 3, 1301)
    kernel = instantiate(device, "scan.h", "contiguous_scan", "float", "float", "CumSum<float>", 4, True, True)
    kernel(upload(device, x, np.float32), y.buffer, 1301, threads=(96, 3), group_size=96)
    assert_close(y.read()[:, ::-1], x[:, ::-1].cumsum(-1), 4, of=np.abs(x)[:, ::-1].cumsum(-1))


def quantised_product(device, kind, bits, vectors, rows, depth):
    """The first arguments of a product with weights in groups of 64, and a function that checks its result."""
    levels = np.random.default_rng(bits).integers(0, 1 << bits, (rows, depth))
    packed = np.packbits(levels[..., None] >> np.arange(bits) & 1, bitorder="little")
    # With so few digits each weight is exact in every type, whether or not the kernel rounds it.
    scales = 2.0 ** np.random.default_rng(0).integers(-bits - 1, -bits + 2, (rows, depth // 64))
    biases = -scales * np.random.default_rng(1).integers(0, 1 << bits, scales.shape)
    weights = levels * scales.repeat(64, -1) + biases.repeat(64, -1)
    # The kernels add up to eight inputs in their own type, which these survive.
    x = random(kind, vectors, depth) if kind == "f32" else np.round(normal(vectors, depth) * 8) / 8
    y = output(device, kind, vectors, rows)
    buffers = [upload(device, packed, np.uint8), *(upload(device, a, FLOATS[kind]) for a in (scales, biases, x))]
    return [*buffers, y.buffer, depth, rows], lambda: assert_product(y.read(), x, weights.T)


@pytest.mark.parametrize(
    ("template", "kind", "bits", "rows", "depth"),
    [
        ("affine_qmv_quad", "f32", 4, 77, 128),
        ("affine_qmv_quad", "f16", 8, 77, 64),
        ("affine_qmv_fast", "f32", 4, 24, 1024),
        ("affine_qmv", "f32", 3, 21, 448),
        ("affine_qmv", "bf16", 6, 21, 448),
    ],
)
def test_quantised_mat_vec(device, template, kind, bits, rows, depth):
    quad = template == "affine_qmv_quad"
    arguments, check = quantised_product(device, kind, bits, 2, rows, depth)
    kernel = instantiate(device, QUANTISED, template, TYPES[kind], 64, bits, depth if quad else False, False)
    groups = (2, ceil_div(rows, 64 if quad else 8))
    kernel(dict(enumerate(arguments)), groups=groups, group_size=32 if quad else (32, 2))
    check()


def test_quantised_mat_mat(device):
    arguments, check = quantised_product(device, "f16", 4, 37, 45, 192)
    kernel = instantiate(device, QUANTISED, "affine_qmm_t", "half", 64, 4, False, False, False)
    kernel(dict(enumerate([*arguments, 37])), groups=(2, 2), group_size=(32, 2, 2))
    check()


@pytest.mark.parametrize(
    ("kind", "m", "n", "k", "transpose_a", "transpose_b", "add"),
    [
        ("f32", 37, 45, 53, False, False, False),
        ("f32", 37, 64, 53, True, False, True),
        ("f16", 64, 64, 48, False, True, False),
        ("bf16", 37, 45, 53, True, True, True),
    ],
)
def test_steel_gemm(device, kind, m, n, k, transpose_a, transpose_b, add):
    a, b, c = random(kind, 2, m, k), random(kind, 2, k, n, seed=1), random(kind, m, n, seed=2)
    y, dtype = output(device, kind, 2, m, n), FLOATS[kind]
    constants = {10: False, 100: add, 110: add, 200: m % 32 == 0, 201: n % 32 == 0, 202: k % 16 == 0}
    headers, tiling = "steel/gemm/gemm.h steel/gemm/kernels/steel_gemm_fused.h", (32, 32, 16, 2, 2)
    kernel = instantiate(device, headers, "gemm", TYPES[kind], *tiling, transpose_a, transpose_b, constants=constants)
    fields = {"M": m, "N": n, "K": k, "lda": m if transpose_a else k, "ldb": k if transpose_b else n, "ldd": n}
    fields |= {"tiles_n": ceil_div(n, 32), "tiles_m": ceil_div(m, 32), "gemm_k_iterations_aligned": k // 16}
    fields |= {"batch_stride_a": m * k, "batch_stride_b": k * n, "batch_stride_d": m * n}
    arguments = {0: upload(device, a.mT if transpose_a else a, dtype), 3: y.buffer}
    arguments |= {1: upload(device, b.mT if transpose_b else b, dtype), 4: fields | {"swizzle_log": 0, "batch_ndim": 1}}
    if add:
        arguments |= {
            2: upload(device, c, dtype),
            5: {"ldc": n, "fdc": 1, "batch_stride_c": 0, "alpha": 0.5, "beta": 2},
        }
    kernel(arguments, groups=(fields["tiles_n"], fields["tiles_m"], 2), group_size=(32, 2, 2))
    assert_product(y.read(), a / 2 if add else a, b, plus=2 * c * add)


def attention_inputs(device, kind, queries, keys):
    """Four heads of queries share two of keys and values, with 64 channels."""
    inputs = [random(kind, 1, 4, queries, 64), *(random(kind, 1, 2, keys, 64, seed=seed) for seed in (1, 2))]
    y = output(device, kind, 1, 4, queries, 64)
    return inputs, y, dict(enumerate([*(upload(device, x, FLOATS[kind]) for x in inputs), y.buffer]))


@pytest.mark.parametrize(("kind", "causal"), [("f32", False), ("f16", True)])
def test_attention_of_few_queries(device, kind, causal):
    queries, keys = 2, 77
    inputs, y, arguments = attention_inputs(device, kind, queries, keys)
    constants = {20: False, 21: False, 22: causal, 23: False, 24: False, 25: False, 27: 0}
    kernel = instantiate(device, "sdpa_vector.h", "sdpa_vector", TYPES[kind], 64, constants=constants)
    arguments |= dict(enumerate([2, keys, keys * 64, 64, keys * 64, 64, 0.125], 4))
    kernel(arguments, groups=(4, queries), group_size=1024)
    assert_attention(y.read(), *inputs, scale=0.125, bias=causal_mask(queries, keys) if causal else 0.0)


@pytest.mark.parametrize(
    ("kind", "queries", "keys", "features"),
    [("f32", 37, 77, "causal"), ("f16", 64, 64, ""), ("bf16", 37, 77, "mask sinks")],
)
def test_steel_attention(device, kind, queries, keys, features):
    inputs, y, arguments = attention_inputs(device, kind, queries, keys)
    constants = {200: queries % 32 == 0, 201: keys % 32 == 0, 303: False, 304: 0}
    constants |= {index: name in features for index, name in enumerate(["mask", "causal", "sinks"], 300)}
    header, tiling = "steel/attn/kernels/steel_attention.h", (32, 32, 64, 64, 4, 1)
    kernel = instantiate(device, header, "attention", TYPES[kind], *tiling, TYPES[kind], constants=constants)
    fields = {"B": 1, "H": 4, "D": 64, "gqa_factor": 2, "scale": 0.125, "qL_off": keys - queries}
    for name, length in [("q", queries), ("k", keys)]:
        fields |= {f"{name}L": length, f"{name}L_rem": length % 32}
        fields |= {f"N{name.upper()}": ceil_div(length, 32), f"N{name.upper()}_aligned": length // 32}
    for name, x in zip("QKVO", [*inputs, inputs[0]], strict=True):
        fields[f"{name}_strides"] = [x.size, x[0, 0].size, 64]
    arguments[4], bias, sinks = fields, causal_mask(queries, keys) if "causal" in features else 0.0, -np.inf
    if "mask" in features:
        bias = random(kind, queries, keys)
        arguments |= {5: {"M_strides": [0, 0, keys]}, 6: upload(device, bias, FLOATS[kind])}
    if "sinks" in features:
        sinks = 4 * random(kind, 4, 1, 1)
        arguments[7] = upload(device, sinks, FLOATS[kind])
    kernel(arguments, groups=(fields["NQ"], 4), group_size=(32, 4))
    assert_attention(y.read(), *inputs, scale=0.125, bias=bias, sinks=sinks)
