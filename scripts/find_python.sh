#!/usr/bin/env bash
# Prints the Python that .venv is made from: $PYTHON, or else the first one that is new enough. Fails if there is none.
set -euo pipefail

candidates=(python3 python3.14 python3.13 python3.12 python3.11)
# Xcode's python3 is too old, and may come before Homebrew's on PATH.
if command -v brew >/dev/null; then candidates+=("$(brew --prefix)/bin/python3"); fi
if [[ -n ${PYTHON:-} ]]; then candidates=("$PYTHON"); fi

for python in "${candidates[@]}"; do
  if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "$python"
    exit 0
  fi
done
echo "AnyMetal needs Python 3.11 or later. Name one with: make PYTHON=python3.12" >&2
exit 1
