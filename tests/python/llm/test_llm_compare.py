"""bench/llama_cpp_compare.py, with a stand-in for llama-bench, whose build takes minutes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "bench" / "llama_cpp_compare.py"

# Prefill is faster without flash attention, and decode with it.
STAND_IN = """\
#!/bin/sh
case "$*" in
  *"-p 4 -n 2 -t 1 -r 1 -fa 1") prefill=10 decode=4 ;;
  *"-p 4 -n 2 -t 1 -r 1 -fa 0") prefill=20 decode=2 ;;
  *) exit 1 ;;
esac
printf '[{"n_prompt": 4, "samples_ts": [%s]}, {"n_prompt": 0, "samples_ts": [%s]}]' $prefill $decode
"""


def test_the_peers_best_setting_counts_for_each_phase(tmp_path):
    peer = tmp_path / "llama-bench"
    peer.write_text(STAND_IN)
    peer.chmod(0o700)
    command = [sys.executable, SCRIPT, "135M", "--llama-bench", peer, "--work-dir", tmp_path, "--json"]
    options = ["--device=cpu", "--threads=1", "--prompt-tokens=4", "--new-tokens=2", "--rounds=1", "--repetitions=1"]
    results = json.loads(subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True).stdout)["results"]

    best = [(row["phase"], row["llama_cpp_setting"], row["llama_cpp_tokens_per_s"]) for row in results]
    assert best == [("prefill", "-fa 0", 20), ("decode", "-fa 1", 4)]
    for row in results:
        assert row["ratio"] == pytest.approx(row["anymetal_tokens_per_s"] / row["llama_cpp_tokens_per_s"])
