#!/usr/bin/env bash
# Installs the missing system packages of some groups: install_packages.sh [build] [test] [lint]
set -euo pipefail

has() { command -v "$1" >/dev/null; }
python_runs() { "${PYTHON:-python3}" -c "$1" 2>/dev/null; }

# A tool counts as present wherever it came from.
is_present() {
  case "$1" in
    g++ | cmake | ccache | clang-format-19 | clang-tidy-19) has "$1" ;;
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
    test) packages+=(libgtest-dev libgmock-dev clang) ;;
    lint) packages+=(clang-format-19 clang-tidy-19) ;;
    *)
      echo "There is no group '$group'; the groups are build, test and lint." >&2
      exit 2
      ;;
  esac
done

if ! has apt-get || ! has dpkg-query; then
  echo "This is not Debian or Ubuntu, so nothing is installed. You need your system's versions of: ${packages[*]}"
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  is_present "$package" || missing+=("$package")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if [[ $EUID -eq 0 ]]; then
  echo "Installing with apt-get: ${missing[*]}"
elif has sudo; then
  echo "Installing with sudo apt-get: ${missing[*]}"
  apt=(sudo "${apt[@]}")
else
  echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
  exit 1
fi
# One broken third-party source fails the update, yet the packages may be there to install.
"${apt[@]}" update || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
