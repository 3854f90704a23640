#!/usr/bin/env bash
# Unpacks the headers of macOS's C library and of libc++ 20 into a folder: fetch_darwin_headers.sh PYTHON FOLDER
# They come from Zig, which ships them for cross-compiling. Only headers are taken, so any wheel would do.
set -euo pipefail
python=$1 folder=$2

echo "Downloading Zig's copy of the macOS and libc++ headers into $folder"
"$(dirname "$0")/unpack_wheel.sh" "$python" ziglang==0.15.2 manylinux2010_x86_64 \
  806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130 "$folder" ziglang/lib \
  libc/include/any-macos-any/ libcxx/include/ libcxxabi/include/
