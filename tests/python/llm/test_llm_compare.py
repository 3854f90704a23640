"""bench/speed.py, with a stand-in for llama-bench, whose build takes minutes."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

SCRIPT = Path(__file__).parents[3] / "bench" / "speed.py"

# Prefill is faster without flash attention, and decode with it.
STAND_IN = """\
#!/bin/sh
case "$*" in
  *"-p 256 -n 64 -t 1 -r 1 -fa 1"*) prefill=1e8 decode=0.4 ;;
  *"-p 256 -n 64 -t 1 -r 1 -fa 0"*) prefill=2e8 decode=0.2 ;;
  *) exit 1 ;;
esac
printf '[{"n_prompt": 256, "samples_ts": [%s]}, {"n_prompt": 0, "samples_ts": [%s]}]' $prefill $decode
"""


def test_the_peers_best_setting_counts_for_each_phase(tmp_path):
    peer, report, chart = tmp_path / "llama-bench", tmp_path / "rows.json", tmp_path / "chart.svg"
    peer.write_text(STAND_IN)
    peer.chmod(0o700)
    command = [
        sys.executable,
        SCRIPT,
        "--llama-bench",
        peer,
        "--work-dir",
        tmp_path,
        "--json",
        report,
        "--chart",
        chart,
    ]
    options = ["--only=model 135M", "--device=cpu", "--threads=1", "--rounds=1", "--repetitions=1"]
    result = subprocess.run([*command, *options, "--check"], capture_output=True, encoding="utf-8")
    table = result.stdout
    assert result.returncode == 1
    assert "missed: CPU prefill, 135M Q4_0" in result.stderr

    best = [(row["work"], row["theirs"]) for row in json.loads(report.read_text())["rows"][:2]]
    assert best == [("CPU decode, 135M Q4_0", [0.4]), ("CPU prefill, 135M Q4_0", [2e8])]
    assert ["missed" in line for line in table.splitlines() if "tokens/s" in line] == [False, True]
    assert "CPU decode, 135M Q4_0 / llama.cpp" in ElementTree.parse(chart).getroot().itertext()


def test_a_filter_that_matches_nothing_is_an_error():
    result = subprocess.run([sys.executable, SCRIPT, "--device=cpu", "--only=nothing"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "matches nothing" in result.stderr
