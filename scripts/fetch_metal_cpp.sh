#!/usr/bin/env bash
# Unpacks Apple's metal-cpp 26 into a folder: fetch_metal_cpp.sh PYTHON FOLDER
# It comes from the MLX wheel, in which Apple publishes it on PyPI, so that a checksum can pin it.
set -euo pipefail
python=$1 folder=$2

echo "Downloading Apple's metal-cpp headers into $folder"
"$(dirname "$0")/unpack_wheel.sh" "$python" mlx-metal==0.32.5 macosx_26_0_arm64 \
  b63657c86bcdce634536717b2415464da7b944ef09134cb96e90b3dc8ad043eb "$folder" mlx/include/metal_cpp
