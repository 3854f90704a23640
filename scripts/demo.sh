#!/usr/bin/env bash
# What `make demo` shows: the devices, a verified kernel, and then a language model.
set -euo pipefail
cd "$(dirname "$0")/.."

model=HuggingFaceTB/SmolLM2-135M-Instruct
log=build/demo/model.log

printf '\n== Devices\n'
.venv/bin/anymetal devices

printf '\n== A Metal kernel\n'
.venv/bin/python examples/saxpy.py build/demo
cat <<'TEXT'

To run an edited copy on the same data:
  cp examples/saxpy.metal build/demo/mine.metal
  .venv/bin/anymetal run build/demo/mine.metal saxpy build/demo/x.npy inout:build/demo/y.npy:build/demo/result.npy 2.5 --threads 1000
TEXT

printf '\n== A language model: %s in Q4_0 (the first run downloads it)\n' "$model"
if ! PIP_RETRIES=1 make --silent .venv/llm.stamp 2>"$log"; then
  echo "Skipped the model: pip could not install its packages, which needs the network (see $log)."
  exit 0
fi

status=0
.venv/bin/anymetal generate "$model" --quantize q4_0 --prompt "What is a GPU kernel? Answer in two sentences." \
  2>"$log" || status=$?
reason=$(tail -n 1 "$log")
if [[ $status -eq 1 && $reason == "anymetal: "* ]]; then
  echo "Skipped the model: ${reason#anymetal: }"
  exit 0
fi
cat "$log" >&2
exit "$status"
