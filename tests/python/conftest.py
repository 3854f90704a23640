import os
from collections import Counter

import pytest
from hypothesis import settings

import anymetal as am

# No deadline, since a first example compiles a kernel; no database, so that every run tries the same examples.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

BACKENDS = ["cpu", "cuda"]


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest's own report has one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


def open_or_skip(name, **options):
    try:
        return am.Device(name, **options)
    except am.DeviceError as error:
        required = os.environ.get("ANYMETAL_TEST_REQUIRE_GPU", "").strip().lower() in {"1", "on", "true", "yes"}
        if required or name == "cpu":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session", params=BACKENDS)
def device(request):
    """Each backend, with default options."""
    return open_or_skip(request.param)


@pytest.fixture(
    scope="session",
    params=[(name, tuned) for name in BACKENDS for tuned in (True, False)],
    ids=lambda param: f"{param[0]}-{'tuned' if param[1] else 'msl'}",
)
def any_device(request):
    """Each backend, with its tuned ops and with their MSL kernels."""
    name, tuned = request.param
    return open_or_skip(name, tuned=tuned)
