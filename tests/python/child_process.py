"""For what only a fresh interpreter shows: the environment, signals and exit."""

import os
import re
import subprocess
import sys

# What Metal prints when `make test-metal` turns its tools on.
METAL_NOTICE = re.compile(r"^.*\] Metal [\w ]+ Enabled\n", re.MULTILINE)


def run_child(command, environment=None, timeout=60):
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=timeout)
    done.stderr = METAL_NOTICE.sub("", done.stderr)
    return done


def run_python(script, **variables):
    return run_child([sys.executable, "-c", script], os.environ | variables)
