# Each target installs what it lacks first, and says so.
#
#   make build            .venv/bin/anymetal, and an importable anymetal in .venv
#   make demo             runs a kernel, then a small language model
#   make test             the C++ and Python tests
#   make wheel            a self-contained wheel in dist/
#   make test-install     uses that wheel, and CMake's find_package, from outside the checkout
#   make test-from-source does the same with pip from git and with FetchContent; each compiles the last commit afresh
#   make test-metal       on a Mac, all tests on its GPU under Metal's validation; on Linux, the backend on an emulator
#   make test-sanitizers  the runtime's tests under ASan with UBSan, and under TSan
#   make fuzz             on Linux, fuzzes each parser for ten minutes; options go in ARGS="..."
#   make test-peers       comparisons with PyTorch and transformers; downloads gigabytes
#   make test-corpus      runs kernels of ggml, MLX, tinygrad, TVM and IREE; downloads their packages
#   make corpus-table     compiles them, and prints the cause of each failure; ARGS="--every 10" takes a sample
#   make cross-apple      on Linux, compiles the Metal backend for macOS and iOS; ARGS=--all checks every source too
#   make bench            speed beside llama.cpp, PyTorch, CuPy and NumPy; options go in ARGS="..."
#   make lint             checks formatting, and runs clang-tidy, ruff and mypy
#   make format           rewrites the formatting
#   make clean            removes the build and .venv

# PRESET=dev makes warnings errors.
PRESET ?= release
# PYTHON=python3.12 names the Python that .venv is made from.
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

BUILD := build/$(PRESET)
BIN := .venv/bin
SYSTEM := $(shell uname -s)-$(shell uname -m)
HAS_EMULATOR := $(filter Linux-x86_64,$(SYSTEM))
CLANG_TIDY = $(if $(shell command -v clang-tidy-22 2>/dev/null),clang-tidy-22,clang-tidy-19)
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error
CONFIGURE = cmake --preset $(PRESET) -DANYMETAL_PYTHON=ON "-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)"
NATIVE_FILES = find include src python tests examples bench -type f \
  \( -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' -o -name '*.metal' \) -print0

.PHONY: build demo test test-metal test-sanitizers test-peers test-corpus corpus-table cross-apple bench lint format clean
.PHONY: wheel test-install test-from-source fuzz fuzz-packages
.PHONY: build-all build-emulator build-packages test-packages emulator-packages lint-packages
.NOTPARALLEL:

build: build-packages $(BUILD)/python.stamp
	@cmake --build $(BUILD) -j $(JOBS) --target anymetal_python

demo: build
	@scripts/demo.sh

# All presets write the module to one place, so it is linked again to be sure whose it is.
wheel: build-packages .venv/wheel.stamp $(BUILD)/python.stamp
	@rm -f python/anymetal/_core*.so
	@cmake --build $(BUILD) -j $(JOBS) --target anymetal_python
	@scripts/pack_wheel.sh

test test-metal test-sanitizers test-peers test-corpus: export ANYMETAL_CACHE_DIR := $(CURDIR)/build/kernel-cache

test: test-packages .venv/test.stamp build-all
	$(CTEST) --test-dir $(BUILD) $(if $(HAS_EMULATOR),-LE metal)
	$(BIN)/python -m pytest -q -n $(JOBS)

ifneq ($(filter Darwin-%,$(SYSTEM)),)
test-metal:
	MTL_DEBUG_LAYER=1 MTL_CAPTURE_ENABLED=1 ANYMETAL_TEST_REQUIRE_GPU=1 $(MAKE) test
else ifneq ($(HAS_EMULATOR),)
test-metal: build-emulator .venv/test.stamp
	$(CTEST) --test-dir $(BUILD) -L metal
else
test-metal:
	@echo "The Metal backend runs on a Mac, and its emulator on x86-64 Linux; this is $(SYSTEM)." >&2; exit 1
endif

test-sanitizers: test-packages
	for preset in asan tsan; do \
	  cmake --preset $$preset -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)" && \
	  cmake --build build/$$preset -j $(JOBS) --target conformance_test && \
	  $(CTEST) --test-dir build/$$preset/tests/conformance -LE metal || exit; \
	done

fuzz: build fuzz-packages .venv/fuzz.stamp
	cmake --preset fuzz -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)"
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	$(BIN)/python tests/bad_input/fuzz.py --jobs $(JOBS) $(ARGS)

test-install: wheel .venv/test.stamp
	ANYMETAL_TEST_BUILD=$(BUILD) $(BIN)/python -m pytest -q tests/install -m 'not from_source'

test-from-source: build .venv/test.stamp
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) CMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)" \
	  $(BIN)/python -m pytest -q tests/install -m from_source

test-peers: build .venv/peers.stamp
	$(BIN)/python -m pytest tests/peers 'tests/python/test_docs.py::test_python[dlpack]'

test-corpus: build .venv/corpus.stamp
	$(BIN)/python -m pytest -q -n $(JOBS) tests/corpus

corpus-table: build .venv/corpus.stamp
	$(BIN)/python tests/corpus/compile_table.py $(ARGS)

cross-apple: test-packages .venv/base.stamp build/darwin-headers $(BUILD)/metal-cpp
	$(BIN)/python tests/cross_apple/check.py --darwin-headers build/darwin-headers --metal-cpp $(BUILD)/metal-cpp \
	  --output build/cross-apple --jobs $(JOBS) $(ARGS)

bench: build .venv/bench.stamp $(if $(shell command -v nvidia-smi),.venv/gpu-peers.stamp)
	@cmake --build $(BUILD) -j $(JOBS) --target bench_runtime
	$(BIN)/python bench/speed.py --runtime $(BUILD)/bench/bench_runtime $(ARGS)

# build/lint is never built: it gives clang-tidy a compile command for each file alone. The compiler checks for
# deprecations; clang would report one inside the std::stable_sort of GCC 12.
lint: lint-packages .venv/lint.stamp
	$(NATIVE_FILES) | xargs -0 clang-format-19 --dry-run --Werror
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	for script in .ci/run scripts/*.sh; do bash -n $$script || exit; done
	$(CONFIGURE) -B build/lint -DCMAKE_UNITY_BUILD=OFF -DANYMETAL_TESTS=ON \
	  $(if $(HAS_EMULATOR),-DANYMETAL_METAL_EMULATOR=ON)
	run-$(CLANG_TIDY) -p build/lint -j $(JOBS) -quiet -extra-arg=-Wno-unknown-warning-option \
	  -extra-arg=-Wno-deprecated-declarations -source-filter='(?!.*/(site-packages|build/lint)/)'

format: lint-packages .venv/lint.stamp
	$(NATIVE_FILES) | xargs -0 clang-format-19 -i
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

clean:
	rm -rf build .venv python/anymetal/_core*.so

build-all: test-packages $(BUILD)/tests.stamp
	@cmake --build $(BUILD) -j $(JOBS)

build-emulator: emulator-packages $(BUILD)/emulator.stamp
	@cmake --build $(BUILD) -j $(JOBS)

test-packages: GROUPS = test
emulator-packages: GROUPS = test emulator
lint-packages: GROUPS = test lint $(if $(HAS_EMULATOR),emulator)
fuzz-packages: GROUPS = test fuzz
build-packages test-packages emulator-packages lint-packages fuzz-packages:
	@scripts/install_packages.sh build $(GROUPS)

.venv/base.stamp: pyproject.toml
	@scripts/install_python.sh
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

$(BUILD)/emulator.stamp: $(BUILD)/tests.stamp
	$(CONFIGURE) -DANYMETAL_METAL_EMULATOR=ON
	@touch $@

# CMake takes this folder too, where it needs metal-cpp.
$(BUILD)/metal-cpp: scripts/fetch_metal_cpp.sh | .venv/base.stamp
	@scripts/fetch_metal_cpp.sh $(BIN)/python $@

build/darwin-headers: scripts/fetch_darwin_headers.sh | .venv/base.stamp
	@scripts/fetch_darwin_headers.sh $(BIN)/python $@
