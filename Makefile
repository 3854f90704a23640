# Each target installs what it lacks first, and says so.
#
#   make build            .venv/bin/anymetal, and an importable anymetal in .venv
#   make demo             runs a kernel, then a small language model
#   make test             the C++ and Python tests
#   make test-sanitizers  the runtime's tests under ASan with UBSan, and under TSan
#   make test-peers       comparisons with PyTorch and transformers; downloads gigabytes
#   make bench            speed beside llama.cpp; options go in ARGS="..."
#   make lint             checks formatting, and runs clang-tidy, ruff and mypy
#   make format           rewrites the formatting
#   make clean            removes the build and .venv

# PRESET=dev makes warnings errors.
PRESET ?= release
PYTHON ?= python3
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

BUILD := build/$(PRESET)
BIN := .venv/bin
CONFIGURE = cmake --preset $(PRESET) -DANYMETAL_PYTHON=ON "-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)"
NATIVE_FILES = find include src python tests examples bench -type f \
  \( -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' -o -name '*.metal' \) -print0

.PHONY: build demo test test-sanitizers test-peers bench lint format clean build-all build-packages test-packages lint-packages
.NOTPARALLEL:

build: build-packages $(BUILD)/python.stamp
	@cmake --build $(BUILD) -j $(JOBS) --target anymetal_python

demo: build
	@scripts/demo.sh

test test-sanitizers test-peers: export ANYMETAL_CACHE_DIR := $(CURDIR)/build/kernel-cache

test: test-packages .venv/test.stamp build-all
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	$(BIN)/python -m pytest -q -n $(JOBS)

test-sanitizers: test-packages
	for preset in asan tsan; do \
	  cmake --preset $$preset -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)" && \
	  cmake --build build/$$preset -j $(JOBS) --target conformance_test && \
	  ctest --test-dir build/$$preset/tests/conformance -j $(JOBS) --output-on-failure --no-tests=error || exit; \
	done

test-peers: build .venv/peers.stamp
	$(BIN)/python -m pytest tests/peers

bench: build .venv/test.stamp
	$(BIN)/python bench/llama_cpp_compare.py $(ARGS)

# clang-tidy needs the compile commands of the tests, and the generated files. The compiler checks for deprecations;
# clang would report one inside the std::stable_sort of GCC 12.
lint: lint-packages .venv/lint.stamp build-all
	$(NATIVE_FILES) | xargs -0 clang-format-19 --dry-run --Werror
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	run-clang-tidy-19 -p $(BUILD) -j $(JOBS) -quiet -extra-arg=-Wno-unknown-warning-option \
	  -extra-arg=-Wno-deprecated-declarations -source-filter='(?!.*/(site-packages|$(BUILD))/)'

format: lint-packages .venv/lint.stamp
	$(NATIVE_FILES) | xargs -0 clang-format-19 -i
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

clean:
	rm -rf build .venv python/anymetal/_core*.so

build-all: test-packages $(BUILD)/tests.stamp
	@cmake --build $(BUILD) -j $(JOBS)

test-packages: GROUPS = test
lint-packages: GROUPS = test lint
build-packages test-packages lint-packages:
	@scripts/install_packages.sh build $(GROUPS)

.venv/base.stamp: pyproject.toml
	@PYTHON="$(PYTHON)" scripts/install_python.sh
	@touch $@

.venv/%.stamp: .venv/base.stamp
	@scripts/install_python.sh $*
	@touch $@

$(BUILD)/python.stamp: CMakePresets.json .venv/base.stamp
	$(CONFIGURE)
	@touch $@

# Tests join the same build folder, so that they share its object files.
$(BUILD)/tests.stamp: $(BUILD)/python.stamp
	$(CONFIGURE) -DANYMETAL_TESTS=ON
	@touch $@
