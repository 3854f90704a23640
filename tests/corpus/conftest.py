import os
import sys

import pytest

import anymetal as am


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and any(word in request.node.name for word in ["q5_0", "misaligned"]):
        pytest.skip("this kernel of ggml's makes misaligned accesses, which fault on CUDA")
    try:
        return am.Device(request.param)
    except am.DeviceError as error:
        required = os.environ.get("ANYMETAL_TEST_REQUIRE_GPU", "").strip().lower() in {"1", "on", "true", "yes"}
        if required or request.param == "cpu":
            raise
        pytest.skip(str(error))


@pytest.fixture
def checked():
    if sys.platform != "linux":
        pytest.skip("only Linux can check inside a kernel")
    return am.Device("cpu", check=True)
