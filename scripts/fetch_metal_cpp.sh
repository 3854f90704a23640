#!/usr/bin/env bash
# Unpacks Apple's metal-cpp 26 into a folder: fetch_metal_cpp.sh PYTHON FOLDER
# It comes from the MLX wheel, in which Apple publishes it on PyPI, so that a checksum can pin it.
set -euo pipefail
python=$1 folder=$2

download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
echo "Downloading Apple's metal-cpp headers into $folder"
echo 'mlx-metal==0.32.5 --hash=sha256:b63657c86bcdce634536717b2415464da7b944ef09134cb96e90b3dc8ad043eb' >"$download/pin"
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
  --platform macosx_26_0_arm64 --dest "$download" --requirement "$download/pin"
"$python" - "$download" <<'PYTHON'
import pathlib, sys, zipfile
with zipfile.ZipFile(next(pathlib.Path(sys.argv[1]).glob("*.whl"))) as wheel:
    wheel.extractall(sys.argv[1], [name for name in wheel.namelist() if name.startswith("mlx/include/metal_cpp/")])
PYTHON
rm -rf "$folder"
mkdir -p "$(dirname "$folder")"
mv "$download/mlx/include/metal_cpp" "$folder"
