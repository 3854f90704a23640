"""For what only a fresh interpreter shows: the environment, signals and exit."""

import os
import subprocess
import sys


def run_python(script, **variables):
    return subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True, timeout=60
    )
