"""`am.metal_kernel`, on bodies of the kinds that MLX's documentation has."""

import numpy as np
import pytest

import anymetal as am

RNG = np.random.default_rng(0)

EXP = """
    uint i = thread_position_in_grid.x;
    T value = x[i];
    y[i] = metal::exp(value);
"""
GATHER = "uint i = thread_position_in_grid.x; uint at = elem_to_loc(i, x_shape, x_strides, x_ndim); y[i] = x[at];"


def like(x, **changes):
    """The arguments of a call with a thread for each element of x, and an output like it."""
    launch = {"grid": (x.size, 1, 1), "threadgroup": (256, 1, 1)}
    return {"inputs": [x], "output_shapes": [x.shape], "output_dtypes": [x.dtype], **launch, **changes}


def exp(x, **changes):
    (y,) = am.metal_kernel("myexp", ["x"], ["y"], EXP)(**like(x, **{"template": [("T", x.dtype)], **changes}))
    return y


def gather(x):
    return am.metal_kernel("gather", ["x"], ["y"], GATHER, ensure_row_contiguous=False)(**like(x))[0]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_template_body_runs_on_a_dense_copy_of_a_view(device, dtype):
    x = device.tensor(RNG.normal(size=(30, 20)), dtype)
    y = exp(x.T if dtype == "float32" else x.reshape(20, 30))
    given = x.numpy().astype(np.float32)
    expected = np.exp(given.T if dtype == "float32" else given.reshape(20, 30))
    assert (y.device, y.dtype) == (device, x.dtype)
    np.testing.assert_allclose(y.numpy().astype(np.float32), expected, rtol=1e-5 if dtype == "float32" else 2**-8)


VIEWS = {
    "dense": lambda x: x,
    "stepped": lambda x: x[1::2, :, 2:],
    "transposed": lambda x: x.transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, 1:],
    "broadcast": lambda x: (am if isinstance(x, am.Tensor) else np).broadcast_to(x[2, :, :1], (3, 5, 4)),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_body_that_reads_strides_follows_a_view(device, view):
    data = RNG.normal(size=(4, 5, 6)).astype(np.float32)
    x = device.tensor(data)
    np.testing.assert_array_equal(gather(view(x)).numpy(), view(data))
    np.testing.assert_array_equal(am.compile(gather)(view(x)).numpy(), view(data))
    # The temporary has to be whole, and still in the arena, when the kernel reads past its first element.
    np.testing.assert_array_equal(am.compile(lambda x: gather(view(gather(x))))(x).numpy(), view(data))


def test_a_view_is_not_copied_and_waits_for_writes_to_any_of_it(device):
    x = device.zeros((4, 8))
    x[3].write(np.ones(8, np.float32))
    gather(x.T)
    device.reset_counters()
    y = gather(x.T)
    assert device.counters()["dispatches"] == 1
    x[3].write(np.zeros(8, np.float32))
    assert y.numpy()[:, 3].tolist() == [1] * 8


def test_a_view_is_refused_where_the_body_would_read_it_as_dense(device):
    kernel = am.metal_kernel("myexp", ["x"], ["y"], EXP + "// not x_strides", ensure_row_contiguous=False)
    with pytest.raises(am.ArgumentError, match=r"strides \(1, 4\), but the body never reads x_strides"):
        kernel(**like(device.zeros((4, 4)).T, template=[("T", "float32")]))


def test_atomic_outputs_start_at_init_value(device):
    source = """
        uint row = thread_position_in_grid.y, column = thread_position_in_grid.x;
        float sum = simd_sum(column < uint(x_shape[1]) ? x[row * x_shape[1] + column] : 0.0f);
        if (thread_index_in_simdgroup == 0) {
          atomic_fetch_add_explicit(&sums[row], sum, memory_order_relaxed);
          atomic_fetch_add_explicit(count, ceildiv(x_shape[1], threads_per_simdgroup), memory_order_relaxed);
        }
    """
    kernel = am.metal_kernel("row_sums", ["x"], ["sums", "count"], source, atomic_outputs=True)
    data = RNG.integers(0, 9, (3, 70)).astype(np.float32)

    def row_sums(x, start):
        outputs = {"output_shapes": [(3,), ()], "output_dtypes": [np.float32, "int32"], "init_value": start}
        return kernel(inputs=[x], grid=(np.prod([3, 32]), 3, 1), threadgroup=(64, 1, 1), **outputs)

    compiled = am.compile(row_sums)
    for function, start in [(row_sums, 0), (compiled, 0), (compiled, 0), (row_sums, 2.0)]:
        sums, count = function(device.tensor(data), start)
        assert (sums.numpy().tolist(), count.item()) == ((data.sum(1) + start).tolist(), 27 + start)
    with pytest.raises(am.ArgumentError, match=r"init_value is 0\.5, which an output of int32 cannot hold"):
        row_sums(device.tensor(data), 0.5)


def test_numbers_small_inputs_and_template_values_have_the_types_that_mlx_gives_them(device):
    header = "long second(const constant int* values) { return values[1]; }"
    source = """
        static_assert(sizeof(count) == 4 && sizeof(large) == 8 && sizeof(narrow) == 2 && sizeof(U) == 1, "sizes");
        long values[] = {count, large, long(scale * 4), flag, narrow, held, second(few), N, B,
                         threads_per_threadgroup.x};
        for (int i = 0; i < 10; ++i) y[i] = values[i];
    """
    kernel = am.metal_kernel("k", ["count", "large", "scale", "flag", "narrow", "held", "few"], ["y"], source, header)

    def call(held):
        return kernel(
            inputs=[-3, 2**40, np.float64(2.5), True, np.int16(7), held, np.array([4, 5], np.int32)],
            template=[("N", -6), ("B", True), ("U", np.uint8)],
            output_shapes=[[10]],
            output_dtypes=["int64"],
            grid=(1, 1, 1),
            threadgroup=(4096, 1, 1),
        )[0]

    for function in (call, am.compile(call)):
        assert function(device.tensor(9)).numpy().tolist() == [-3, 2**40, 10, 1, 7, 9, 5, -6, 1, 1]


def test_stream_takes_a_stream_or_a_device(device):
    x = device.zeros((20, 30))
    for stream in (device, am.Stream(device)):
        assert (exp(x.T, stream=stream).numpy() == 1).all()
        assert (am.compile(lambda x, stream=stream: exp(x, stream=stream))(x).numpy() == 1).all()
    with pytest.raises(am.ArgumentError, match="'x' and stream are on unequal devices"):
        exp(x, stream=am.Device("cpu", shuffle=5))


def test_an_empty_grid_runs_nothing(device):
    assert exp(device.zeros((8, 8)), grid=(0, 1, 1), init_value=0).numpy().tolist() == [[0] * 8] * 8


def test_a_kernel_that_is_made_again_reuses_its_pipeline(device):
    x = device.zeros(8)
    exp(x)
    device.reset_counters()
    exp(device.zeros((50, 3)))
    assert not any(device.counters()[name] for name in ("compiles", "disk_cache_hits", "memory_cache_hits"))


def test_verbose_prints_the_signature(device, capsys):
    exp(device.zeros(8), verbose=True)
    printed = capsys.readouterr().out
    assert "const device float* x [[buffer(0)]]" in printed
    assert "uint3 thread_position_in_grid [[thread_position_in_grid]]" in printed
    assert "threads_per_grid" not in printed


@pytest.mark.parametrize(
    ("header", "source", "message"),
    [
        ("// one\n// two", "y[0] = 1;\n\ny[1] = absent;", r"^bad\.source:3: .*absent.*\n    3 \| y\[1\] = absent;"),
        ("\nfloat f() { return absent; }", "y[0] = f();", r"^bad\.header:2: .*absent.*\n    2 \| float f"),
        ("", "#define A 1\n#error stop", r"^bad\.source:2: "),
        ("", "if (x[0]) {\n", r"^bad\.source:1: "),
    ],
)
def test_errors_point_at_the_users_lines(device, header, source, message):
    with pytest.raises(am.CompileError, match=message):
        am.metal_kernel("bad", ["x"], ["y"], source, header)(**like(device.zeros(8)))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"name": "a b"}, am.ArgumentError, "letters, digits and underscores"),
        ({"input_names": "x"}, TypeError, "input_names must be a list"),
        ({"input_names": ["y"]}, am.ArgumentError, "'y' is given twice"),
        ({"input_names": ["x[2]"]}, am.ArgumentError, "no identifier"),
        ({"output_names": []}, am.ArgumentError, "at least one output"),
        ({"source": None}, TypeError, "source must be a str"),
        ({"compile_options": {"math_mode": "quick"}}, am.ArgumentError, "'safe', 'relaxed' or 'fast'"),
    ],
)
def test_bad_definitions_are_refused(changes, error, message):
    with pytest.raises(error, match=message):
        am.metal_kernel(**{"name": "k", "input_names": ["x"], "output_names": ["y"], "source": "", **changes})


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"inputs": []}, am.ArgumentError, r"inputs needs one entry for each of \['x'\], but has 0"),
        ({"inputs": [[1.0]]}, TypeError, "'x' must be a tensor, a number or an array"),
        ({"inputs": [np.zeros(8)]}, am.ArgumentError, "'x' is float64"),
        ({"output_shapes": (4, 2)}, am.ArgumentError, "output_shapes needs one entry"),
        ({"output_dtypes": [float]}, am.ArgumentError, "is float64"),
        ({"grid": (8,)}, am.ArgumentError, "three sizes"),
        ({"grid": (8.0, 1, 1)}, TypeError, "grid must be a tuple of three integers"),
        ({"threadgroup": (0, 1, 1)}, am.ArgumentError, "at least 1"),
        ({"template": [("T", np.float32(1.5))]}, TypeError, "'T', if no bool or int, must be a type"),
        ({"template": [("T", 2**31)]}, am.ArgumentError, "does not fit an int"),
        ({"template": [("x", 1)]}, am.ArgumentError, "'x' is given twice"),
        ({"template": ("T", "float32")}, TypeError, r"\(name, value\) pair"),
        ({"init_value": "0"}, TypeError, "init_value must be a number"),
        ({"init_value": 1e50}, am.ArgumentError, "an output of float32 cannot hold"),
        ({"stream": "gpu"}, TypeError, "Stream or a Device"),
    ],
)
def test_bad_calls_are_refused(device, changes, error, message):
    with pytest.raises(error, match=message):
        exp(device.zeros(8), **changes)


def test_signatures_that_metal_lacks_are_refused():
    with pytest.raises(am.ArgumentError, match="the atomic output 'y' is float16"):
        am.metal_kernel("k", [], ["y"], "", atomic_outputs=True).source_for(inputs=[], output_dtypes=["float16"])
    kernel = am.metal_kernel("k", [f"x{i}" for i in range(31)], ["y"], "")
    with pytest.raises(am.ArgumentError, match="needs 32 buffers"):
        kernel.source_for(inputs=[0] * 31, output_dtypes=["int32"])
