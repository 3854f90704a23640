#!/usr/bin/env bash
# The part of install_packages.sh for macOS, whose bash is 3.2.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

# A tool counts as present wherever it came from.
is_present() {
  case "$1" in
    cmake | ninja | ccache) has "$1" ;;
    # No package would mend a $PYTHON that is too old.
    python) [[ -n ${PYTHON:-} ]] || "$(dirname "$0")/find_python.sh" >/dev/null 2>&1 ;;
    *) [[ -d $prefix/opt/$1 ]] ;;
  esac
}

packages=""
for group in "$@"; do
  case "$group" in
    build) packages+=" cmake ninja ccache python boost highway fmt xxhash nlohmann-json" ;;
    test) packages+=" googletest" ;;
    *)
      echo "This target needs the packages of the group '$group', which are only for Linux." >&2
      exit 1
      ;;
  esac
done

# /usr/bin/clang++ is there even without the tools. It also fails until Xcode's licence is accepted, and says so.
if ! xcode-select --print-path >/dev/null 2>&1 || ! xcrun clang++ --version >/dev/null; then
  echo "AnyMetal needs Xcode's command line tools. Install them with: xcode-select --install" >&2
  exit 1
fi

if ! has brew; then
  echo "There is no brew on PATH (see https://brew.sh), so nothing is installed. You need your versions of:$packages"
  exit 0
fi
prefix=$(brew --prefix)

missing=()
for package in $packages; do
  is_present "$package" || missing+=("$package")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

echo "Installing with Homebrew: ${missing[*]}"
brew install --formula "${missing[@]}"
