"""Runs commands as a user would, in a folder outside the checkout."""

import os
import subprocess
from pathlib import Path

from tiny_llama import IDS

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*command, folder, **variables):
    """Returns the output. The kernel cache is the folder's own, so that it cannot stand in for a compiler."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ANYMETAL_", "PYTHON"))}
    environment = inherited | {"ANYMETAL_CACHE_DIR": folder / "kernel cache"} | variables
    done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_without_compiler(*command, folder):
    return run(*command, folder=folder, PATH="")


def last_commit():
    return run("git", "rev-parse", "HEAD", folder=CHECKOUT).strip()


def numbers(output):
    return [int(word) for word in output.split()]


def next_three_tokens(llama):
    """What the reference puts after `IDS`."""
    ids = list(IDS)
    for _ in range(3):
        ids.append(int(llama.logits(ids)[-1].argmax()))
    return ids[-3:]
