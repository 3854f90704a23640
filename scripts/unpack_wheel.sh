#!/usr/bin/env bash
# Unpacks part of a wheel from PyPI, which must match its checksum:
#
#   unpack_wheel.sh PYTHON NAME==VERSION PLATFORM SHA256 FOLDER ROOT [PART...]
#
# FOLDER becomes the wheel's folder ROOT, with only the named PARTs of it if there are any.
set -euo pipefail
python=$1 requirement=$2 platform=$3 sha256=$4 folder=$5 root=$6
shift 6

# Beside the folder, so that it appears whole or not at all.
mkdir -p "$(dirname "$folder")"
download=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$download"' EXIT
echo "$requirement --hash=sha256:$sha256" >"$download/pin"
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
  --platform "$platform" --dest "$download" --requirement "$download/pin"
"$python" - "$download" "$root" "$@" <<'PYTHON'
import pathlib, sys, zipfile
download, root, *parts = sys.argv[1:]
wanted = tuple(f"{root}/{part}" for part in parts or [""])
with zipfile.ZipFile(next(pathlib.Path(download).glob("*.whl"))) as wheel:
    wheel.extractall(download, [name for name in wheel.namelist() if name.startswith(wanted)])
PYTHON
rm -rf "$folder"
mv "$download/$root" "$folder"
