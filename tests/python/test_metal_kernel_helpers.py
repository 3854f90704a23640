"""The names that `am.metal_kernel` declares for a body. Each body is run, and is checked against Apple's rules."""

import ml_dtypes
import numpy as np
import pytest

import anymetal as am

INDEXING = """
    uint3 p = thread_position_in_grid;
    uint i = (p.z * x_shape[2] + p.y) * x_shape[3] + p.x;
    device long* out = y + i * 7;
    out[0] = elem_to_loc(i, x_shape, x_strides, x_ndim);
    out[1] = elem_to_loc<long>(i, x_shape, x_strides, x_ndim);
    out[2] = elem_to_loc(p, x_shape, x_strides, x_ndim);
    out[3] = elem_to_loc_2_nd<int>(p, x_shape, x_strides, x_strides, x_ndim).y;
    out[4] = elem_to_loc_3_nd(p, x_shape, x_strides, x_strides, x_strides, x_ndim).z;
    long outer = elem_to_loc_1(p.z / x_shape[1], x_strides[0]);
    out[5] = outer + elem_to_loc_3(uint3(p.x, p.y, p.z % x_shape[1]), x_strides + 1);
    out[6] = elem_to_loc(p.z, x_shape, x_strides, 2) + elem_to_loc_2(p.xy, x_strides + 2);
"""
ARITHMETIC = """
    uint i = thread_position_in_grid.x;
    y[2 * i] = log1p(x[i]);
    y[2 * i + 1] = hypot(x[i], 0.75f * x[i]);
"""
TYPES = """
    uint lane = thread_index_in_simdgroup;
    T a = x[lane], b = x[31];
    T same[] = {sqrt(a), metal::abs(-a), max3(a, a, b), fma(a, a, b), pow(a, T(2)), simd_max(a), simd_shuffle_xor(a, 1),
                T(log1p(a - a)), Limits<T>::min, Limits<T>::finite_min, cast_to<T>(ceildiv(7, 2u))};
    typename ConditionalType<WorkPerThread<T>::n == 4, float, bool>::type others[] = {
        max(float(a), 4.001f), precise::sqrt(float(a)), float(Limits<short>::min), float(Limits<bool>::max),
        float(simd_shuffle_down(long(lane) << 40, 1) >> 40), float(simd_shuffle(lane == 2, 2)),
        float(uint16_to_bfloat16(bfloat16_to_uint16(bfloat16_t(3))))};
    if (lane != 3) return;
    MLX_MTL_PRAGMA_UNROLL
    for (int i = 0; i < 11; ++i) y[i] = same[i];
    for (int i = 0; i < 7; ++i) y[11 + i] = others[i];
"""
MIXED = "y[0] = max(x[0], 4.001f) + min(0.5f, x[0]) + fast::exp(x[0]) + max(x[0], x[1]) + max(1, 2) + abs(-1.5f);"


def kernel_of(source):
    return am.metal_kernel("helped", ["x"], ["y"], source, ensure_row_contiguous=False)


def run(source, x, shape, dtype, grid, template=None):
    outputs = {"output_shapes": [shape], "output_dtypes": [dtype]}
    return kernel_of(source)(inputs=[x], grid=grid, threadgroup=(32, 1, 1), template=template, **outputs)[0].numpy()


def test_the_indexing_helpers_agree_with_numpy(device):
    offsets = np.arange(120, dtype=np.int32).reshape(5, 4, 3, 2)
    found = run(INDEXING, device.tensor(offsets).T, (120, 7), "int64", (5, 4, 6))
    np.testing.assert_array_equal(found.T, [offsets.T.ravel()] * 7)


def test_log1p_and_hypot_are_accurate_over_the_whole_range(device):
    sizes = np.geomspace(1e-37, 1e38, 500)
    x = np.concatenate([sizes, -sizes, np.linspace(-1, 1, 1001), [np.inf, np.nan]]).astype(np.float32)
    found = run(ARITHMETIC, device.tensor(x), (x.size, 2), "float32", (x.size, 1, 1))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found[:, 0], np.log1p(x.astype(np.float64)), rtol=5e-7)
    np.testing.assert_allclose(found[:, 1], 1.25 * np.abs(x.astype(np.float64)), rtol=5e-7)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_keep_their_type(device, dtype):
    found = run(TYPES, device.tensor(np.arange(1, 33), dtype), (18,), "float32", (32, 1, 1), [("T", dtype)])
    same = [2, 4, 32, 48, 16, 32, 3, 0, -np.inf, float(ml_dtypes.finfo(dtype).min), 4]
    np.testing.assert_allclose(found, [*same, 4.001, 2, -32768, 1, 4, 1, 3], rtol=1e-6)


def test_a_bfloat_beside_a_float_is_widened(device):
    found = run(MIXED, device.tensor([0] * 8, "bfloat16"), (1,), "float32", (1, 1, 1))
    np.testing.assert_allclose(found, [4.001 + 1 + 2 + 1.5], rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "dtype", "output"),
    [
        (INDEXING, np.int32, "int64"),
        (ARITHMETIC, np.float32, "float32"),
        (TYPES, np.float16, "float32"),
        (TYPES, ml_dtypes.bfloat16, "float32"),
        (MIXED, ml_dtypes.bfloat16, "float32"),
    ],
    ids=["indexing", "arithmetic", "half", "bfloat", "mixed"],
)
def test_the_generated_source_passes_the_strict_check(source, dtype, output):
    text = kernel_of(source).source_for(inputs=[np.zeros(8, dtype)], output_dtypes=[output], template=[("T", dtype)])
    assert [str(finding) for finding in am.check_strict(text)] == []


def test_every_kind_of_parameter_passes_the_strict_check():
    source = (
        "atomic_fetch_add_explicit(y, a + few[few_ndim] + N + B + simdgroups_per_threadgroup, memory_order_relaxed);"
    )
    kernel = am.metal_kernel("k", ["a", "few"], ["y"], source, atomic_outputs=True)
    text = kernel.source_for(
        inputs=[1, np.zeros(2, np.int8)], output_dtypes=["uint32"], template=[("N", 1), ("B", True)]
    )
    assert [str(finding) for finding in am.check_strict(text)] == []
