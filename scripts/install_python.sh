#!/usr/bin/env bash
# Makes .venv and links the checkout into it, or adds one of the package's extras: install_python.sh [EXTRA]
set -euo pipefail
cd "$(dirname "$0")/.."

pip_install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

if [[ $# -eq 0 ]]; then
  python=$(scripts/find_python.sh)
  echo "Installing the Python packages that AnyMetal needs into .venv"
  [[ -x .venv/bin/pip ]] || "$python" -m venv .venv
  .venv/bin/python - >.venv/build-requirements.txt <<'PYTHON'
import tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["build-system"]["requires"], sep="\n")
PYTHON
  pip_install --requirement .venv/build-requirements.txt
else
  echo "Installing the Python packages of the '$1' extra into .venv"
fi

# pip does not run CMake here: the Makefile builds the native module, in a folder that the tests share.
pip_install --no-build-isolation --config-settings wheel.cmake=false --config-settings editable.mode=inplace \
  --editable ".${1:+[$1]}"
