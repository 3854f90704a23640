import os

import pytest

import anymetal as am


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    try:
        return am.Device(request.param)
    except am.DeviceError as error:
        required = os.environ.get("ANYMETAL_TEST_REQUIRE_GPU", "").strip().lower() in {"1", "on", "true", "yes"}
        if required or request.param == "cpu":
            raise
        pytest.skip(str(error))
