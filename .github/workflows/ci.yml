name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - runner: ubuntu-24.04
            command: .ci/run
          # An arm64 virtual machine, whose GPU is not a real Mac's. So this is not `make test-metal`.
          - runner: macos-15
            command: make test
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      CCACHE_DIR: ${{ github.workspace }}/build/ccache
      CCACHE_MAXSIZE: 1G
      # Each run installs the compilers afresh, so their times of modification say nothing.
      CCACHE_COMPILERCHECK: "%compiler% --version"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ matrix.runner }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.runner }}-
      - run: ${{ matrix.command }}
