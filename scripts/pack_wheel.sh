#!/usr/bin/env bash
# The last step of `make wheel`: packs python/anymetal, with the module that is built there, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT

# pip does not run CMake here, which would compile the library a second time.
module=_core$(python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
python -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps --wheel-dir "$plain" \
  --config-settings wheel.cmake=false --config-settings wheel.platlib=true \
  --config-settings "sdist.include=python/anymetal/$module" .

# These copy Boost, fmt and Highway into the wheel. Debian's static Boost cannot be linked into a module.
rm -f dist/anymetal-*.whl
if [[ $(uname -s) == Darwin ]]; then
  delocate-wheel --wheel-dir dist "$plain"/*.whl
else
  auditwheel repair --wheel-dir dist "$plain"/*.whl
fi
