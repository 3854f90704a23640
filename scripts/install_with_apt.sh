#!/usr/bin/env bash
# The part of install_packages.sh for Debian and Ubuntu.
set -euo pipefail

has() { command -v "$1" >/dev/null; }
python_runs() { "${PYTHON:-python3}" -c "$1" 2>/dev/null; }

# Version 22 is some three times as fast, but not every release has it.
best_clang_tidy() {
  if has clang-tidy-22 || apt-cache show clang-tidy-22 >/dev/null 2>&1; then
    echo clang-tidy-22
  else
    echo clang-tidy-19
  fi
}

# A tool counts as present wherever it came from.
is_present() {
  case "$1" in
    g++ | cmake | ccache | clang-19 | clang-format-19) has "$1" ;;
    clang-tidy) has "$(best_clang_tidy)" ;;
    ninja-build) has ninja ;;
    clang) has clang++ ;;
    python3-venv) python_runs 'import ensurepip' ;;
    python3-dev) python_runs 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' ;;
    *) [[ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null)" == installed* ]] ;;
  esac
}

packages=()
for group in "$@"; do
  case "$group" in
    build)
      packages+=(g++ cmake ninja-build ccache python3-venv python3-dev libboost-wave-dev libboost-context-dev
        libboost-thread-dev libboost-filesystem-dev libhwy-dev libfmt-dev libxxhash-dev nlohmann-json3-dev)
      ;;
    # The tests compile CPU kernels with both g++ and clang++.
    test) packages+=(libgtest-dev libgmock-dev clang clang-19) ;;
    emulator) packages+=(clang-19 libblocksruntime-dev) ;;
    fuzz) packages+=(libclang-rt-19-dev llvm-19) ;;
    lint) packages+=(clang-format-19 clang-tidy) ;;
  esac
done

if ! has apt-get || ! has dpkg-query; then
  echo "This is not Debian or Ubuntu, so nothing is installed. You need your system's versions of: ${packages[*]}"
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  [[ " ${missing[*]} " == *" $package "* ]] || is_present "$package" || missing+=("$package")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if [[ $EUID -eq 0 ]]; then
  echo "Installing with apt-get: ${missing[*]}"
elif has sudo; then
  echo "Installing with sudo apt-get: ${missing[*]}"
  apt=(sudo "${apt[@]}")
else
  echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]/%clang-tidy/$(best_clang_tidy)}" >&2
  exit 1
fi
# One broken third-party source fails the update, yet the packages may be there to install.
"${apt[@]}" update || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]/%clang-tidy/$(best_clang_tidy)}"
