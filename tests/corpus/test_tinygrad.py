"""tinygrad on AnyMetal, through examples/tinygrad_device.py: its own tests, and expressions compared with NumPy."""

import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pytest
from generated_expressions import EXPRESSIONS, inputs_of

import anymetal as am

tinygrad = pytest.importorskip("tinygrad", reason="tinygrad is not installed; the corpus extra has it")

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "tinygrad_device.py"
VERSION = "0.14.0"
SHA256 = "437be6bb7481ec26e332e4f4342f6ea09e41258e62c5c09f4a9ed7aeb7829a07"

adapter = runpy.run_path(str(EXAMPLE))


@pytest.fixture
def on_device(device):
    # CACHELEVEL=0 keeps tinygrad out of the user's cache folder.
    with adapter["use"](device), tinygrad.Context(CACHELEVEL=0):
        yield


def fetch_test_tiny():
    """The wheel has no tests. pip checks the source package's hash before it reads the archive."""
    path = ROOT / "build" / "corpus" / f"tinygrad-{VERSION}" / "test_tiny.py"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            pin, draft = Path(scratch) / "pin", Path(scratch) / path.name
            pin.write_text(f"tinygrad=={VERSION} --hash=sha256:{SHA256}\n")
            options = ["--quiet", "--no-deps", "--no-binary", "tinygrad", "--dest", scratch, "--requirement", pin]
            subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
            with tarfile.open(Path(scratch) / f"tinygrad-{VERSION}.tar.gz") as archive:
                draft.write_bytes(archive.extractfile(f"tinygrad-{VERSION}/test/test_tiny.py").read())
            draft.replace(path)
    return path


@pytest.mark.skipif(not shutil.which("clang"), reason="some of them use tinygrad's own CPU device, which needs clang")
@pytest.mark.usefixtures("on_device")
def test_tinygrads_own_tests(device):
    before = device.counters()["dispatches"]
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(runpy.run_path(str(fetch_test_tiny()))["TestTiny"]).run(result)
    problems = [f"{test}\n{trace}" for test, trace in result.errors + result.failures]
    assert not problems, "\n".join(problems)
    assert result.testsRun == 21
    # These two skip themselves on every device but OpenCL.
    assert sorted(test.id().rpartition(".")[2] for test, _ in result.skipped) == ["test_beam_image", "test_image"]
    assert device.counters()["dispatches"] > before


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expression_matches_numpy(device, name):
    specification, expression, reference = EXPRESSIONS[name]
    inputs = inputs_of(specification)
    before = device.counters()["dispatches"]
    actual = expression(*map(tinygrad.Tensor, inputs)).contiguous().numpy()
    assert device.counters()["dispatches"] > before, "tinygrad needed no kernel, so this tests nothing"
    expected = np.asarray(reference(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs)))
    assert actual.shape == expected.shape
    if actual.dtype.kind == "f":
        tolerance = 4e-3 if actual.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize(
    ("operands", "accumulator"),
    [("float", "float"), ("half", "float"), ("half", "half"), ("bfloat16", "float"), ("bfloat16", "bfloat16")],
)
def test_tensor_cores(operands, accumulator):
    from generated_tinygrad import kernels_of

    # Every sum is an integer of at most 256, which each type holds exactly.
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-2, 3, shape).astype(np.float32) for shape in [(48, 40), (40, 64)])
    x, y = (tinygrad.Tensor(values).cast(operands).realize() for values in (a, b))
    [(_, source)] = kernels_of(x.matmul(y, dtype=accumulator))
    assert "simdgroup_multiply_accumulate" in source
    np.testing.assert_array_equal(x.matmul(y, dtype=accumulator).realize().float().numpy(), a @ b)


@pytest.mark.usefixtures("on_device")
def test_more_inputs_than_a_kernel_has_buffers():
    values = np.arange(40 * 8, dtype=np.int32).reshape(40, 8)
    np.testing.assert_array_equal(sum(tinygrad.Tensor(row).realize() for row in values).numpy(), values.sum(0))


def test_a_device_has_one_set_of_options():
    adapter["register"](am.Device("cpu"))
    with pytest.raises(ValueError, match="registered already"):
        adapter["register"](am.Device("cpu", memory_limit=1 << 20))


def test_example():
    finished = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True)
    assert "match NumPy" in finished.stdout, finished.stderr
