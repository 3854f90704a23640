#!/usr/bin/env bash
# Installs the missing system packages of some groups: install_packages.sh [build] [test] [emulator] [lint] [fuzz]
set -euo pipefail

for group in "$@"; do
  case "$group" in
    build | test | emulator | lint | fuzz) ;;
    *)
      echo "There is no group '$group'; the groups are build, test, emulator, lint and fuzz." >&2
      exit 2
      ;;
  esac
done

if [[ $(uname -s) == Darwin ]]; then
  exec "$(dirname "$0")/install_with_brew.sh" "$@"
fi
exec "$(dirname "$0")/install_with_apt.sh" "$@"
