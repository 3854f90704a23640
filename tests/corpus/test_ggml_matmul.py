"""ggml's products of weights with a vector, with a few vectors and with a matrix."""

import numpy as np
import pytest
from ggml_host import SCALE_OFFSETS, Host, block_size, constants, define, extents
from kernel_checks import FLOATS, assert_product, ceil_div, rounded

BATCH = 2  # Of inputs, which share one matrix of weights.
QUANTISED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4", "tq2_0", *SCALE_OFFSETS]

# Bytes of threadgroup memory. For any other format the host sets a length of zero.
SHARED = {"q8_0": 256, "iq2_xxs": 2176, "iq2_xs": 4224, "iq3_xxs": 1152, "iq3_s": 2048, "iq4_nl": 128, "iq4_xs": 128}


class Product:
    def __init__(self, device, kind, rows, depth, vectors, input_kind="f32"):
        self.host = Host(device)
        self.weights = self.host.random((rows, depth), kind)
        self.x = self.host.random((BATCH, vectors, depth), input_kind, seed=1)
        self.y = self.host.output((BATCH, vectors, rows))
        self.tensors = [self.weights, self.x, self.y]
        self.fields = extents(self.y, self.weights, self.x) | {"r2": BATCH, "r3": 1}

    def check(self, operand_type=np.float64, **options):
        x, weights = (rounded(tensor.values, operand_type) for tensor in (self.x, self.weights))
        assert_product(self.y.read(), x, weights.T, **options)


def mat_vec_constants(simd_groups, split=False):
    return constants("MUL_MV", {0: simd_groups, 2: BATCH, 3: BATCH, 4: 1, 5: split})


@pytest.mark.parametrize(
    ("kind", "depth"),
    [(kind, 1280 if block_size(kind)[0] == 256 else 1184) for kind in QUANTISED] + [("iq2_xxs", 256), ("iq3_s", 512)],
)
def test_quantised_mat_vec(device, kind, depth):
    rows, split = 21, depth < 1024  # The lanes split a short row of the formats that have a grid.
    product = Product(device, kind, rows, depth, 1)
    simd_groups, tile = define(f"N_SG_{kind.upper()}"), define(f"N_R0_{kind.upper()}" + "_SPLIT" * split)
    kernel = product.host.kernel("mul_mv", f"mul_mv_{kind}_f32", mat_vec_constants(simd_groups, split))
    groups = (ceil_div(rows, tile if kind == "q8_0" else tile * simd_groups), 1, BATCH)
    kernel(product.fields | {"nr0": tile}, product.tensors, groups, (32, simd_groups), shared=SHARED.get(kind, 0))
    # The ternary kernel multiplies whole bytes, some hundred times a weight, and then cancels what it does not need.
    product.check(roundings=64 if kind == "tq2_0" else 8)


@pytest.mark.parametrize(
    ("kind", "input_kind", "depth"),
    [("f32", "f32", 1101), ("f16", "f32", 1100), ("bf16", "f32", 301), ("bf16", "bf16", 320), ("f16", "f32", 19)],
)
def test_float_mat_vec(device, kind, input_kind, depth):
    """Past the last block of 32, the kernel multiplies in the operands' type, so the bfloat pair has whole blocks."""
    rows, short = 37, depth < 32
    product = Product(device, kind, rows, depth, 1, input_kind)
    simd_groups, tile = min(4, ceil_div(depth, 128)), 32 if short else 2
    name = f"mul_mv_{kind}_{input_kind}" + ("_short" if short else "" if depth % 4 else "_4")
    kernel = product.host.kernel("mul_mv", name, mat_vec_constants(simd_groups))
    groups = (ceil_div(rows, tile), 1, BATCH)
    kernel(product.fields | {"nr0": tile}, product.tensors, groups, (32, simd_groups), shared=0 if short else 256)
    product.check()


@pytest.mark.parametrize(
    ("kind", "depth", "vectors", "tile"), [("f16", 384, 3, 3), ("q4_0", 768, 2, 2), ("q4_K", 768, 7, 4)]
)
def test_few_vectors(device, kind, depth, vectors, tile):
    rows, lanes = 21, 16 if vectors == 2 else 8
    product = Product(device, kind, rows, depth, vectors)
    settings = constants("MUL_MV", [2, lanes, BATCH, BATCH, 1])
    kernel = product.host.kernel("mul_mv", f"mul_mv_ext_{kind}_f32_r1_{tile}", settings)
    kernel(product.fields, product.tensors, (ceil_div(rows, 64 // lanes), ceil_div(vectors, tile), BATCH), (32, 2))
    product.check()


@pytest.mark.parametrize(
    ("kind", "vectors", "add"), [("q4_0", 5, True), ("q8_0", 3, False), ("q5_K", 11, False), ("f16", 13, True)]
)
def test_few_vectors_with_simdgroup_matrices(device, kind, vectors, add):
    rows, depth, simd_groups, tiles = 21, 768, 8 if kind in {"q5_K", "f16"} else 16, ceil_div(vectors, 8)
    product = Product(device, kind, rows, depth, vectors)
    residual = product.host.random(product.y.shape) if add else product.y
    settings = constants("MUL_MV_MMA", [simd_groups, BATCH, BATCH, 1, 0 if kind == "f16" else depth, add])
    kernel = product.host.kernel("mul_mv_mma", f"mul_mv_mma_{kind}_f32_nt1_rt{tiles}", settings)
    groups, shared = (ceil_div(rows, 8), 1, BATCH), 256 * simd_groups * tiles
    kernel(product.fields, [*product.tensors, residual], groups, (32, simd_groups), shared)
    product.check(plus=residual.values if add else 0.0)


@pytest.mark.parametrize(
    ("kind", "input_kind", "rows", "depth", "vectors"),
    [
        ("f32", "f32", 68, 77, 37),
        ("f16", "f32", 128, 96, 64),
        ("f16", "f16", 68, 100, 37),
        ("bf16", "f32", 68, 96, 37),
        ("q4_0", "f32", 68, 160, 37),
        ("q8_0", "f32", 64, 160, 32),
        ("mxfp4", "f32", 68, 160, 37),
        ("q4_K", "f32", 68, 512, 37),
        ("q6_K", "f16", 68, 512, 37),
    ],
)
def test_mat_mat(device, kind, input_kind, rows, depth, vectors):
    product = Product(device, kind, rows, depth, vectors, input_kind)
    ragged = bool(rows % 64 or vectors % 32)
    settings = constants("MUL_MM", [bool(depth % 32), ragged, BATCH, 1, BATCH, 1])
    kernel = product.host.kernel("mul_mm", f"mul_mm_{kind}_{input_kind}", settings)
    groups = (ceil_div(vectors, 32), ceil_div(rows, 64), BATCH)
    kernel(product.fields, product.tensors, groups, (32, 4), shared=8192 if ragged else 6144)
    product.check(FLOATS["bf16" if kind == "bf16" else "f16"])  # The tiles hold 16 bits.


def test_mat_mat_with_misaligned_rows(device):
    """The kernel stores a ragged tile as float4s, whatever the alignment of the result's rows."""
    test_mat_mat(device, "f16", "f32", 71, 96, 37)
