# `make demo` and `make test` each set up a fresh Debian or Ubuntu machine, into .venv.
PYTHON ?= python3
BIN := .venv/bin
BUILD := build/develop
CPP_FILES := $(shell find cpp cuda bench tests -name '*.cpp' -o -name '*.hpp' -o -name '*.cu*')
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard external/*) $(CPP_FILES)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test bench lint format install develop gpu-check registers clean

demo: install
	$(BIN)/manticore demo

test: lint
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=loadfile --ignore=tests/parallel
	$(BIN)/pytest tests/parallel

# PEERS is as in bench/gravity.py. Give it a quiet machine.
bench: install
	$(BIN)/pip install --quiet pyfftw classy
	$(BIN)/python bench/gravity.py $(PEERS)
	$(BIN)/python bench/library.py
	$(BIN)/python bench/commands.py

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/mypy

format: develop
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CPP_FILES)

install: .venv/installed
develop: .venv/developing

clean:
	rm -rf .venv build

.venv/ready:
	PYTHON=$(PYTHON) sh external/system-packages.sh
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip scikit-build-core pybind11 cmake ninja
	touch $@

EDITABLE := $(BIN)/pip install --quiet --no-build-isolation --config-settings=build-dir=$(BUILD)

.venv/installed: .venv/ready $(BUILD_INPUTS)
	$(EDITABLE) --editable .
	touch $@

# Where there is an nvcc, the development build gets cuFFT's wheel, and must compile the CUDA code.
CUDA_MAJOR := $(shell nvcc --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p')
CUFFT_12 := nvidia-cufft-cu12
CUFFT_13 := 'nvidia-cufft>=12,<12.1'
CUFFT := $(CUFFT_$(CUDA_MAJOR))

# Adds the test tools, an MPI, the C++ unit executable, the emulated GPU and the kernel benchmark.
# classy and NaMaster come as source, and go first because each builds in its own environment.
.venv/developing: .venv/ready $(BUILD_INPUTS)
	command -v mpiexec || PYTHON=$(PYTHON) sh external/system-packages.sh openmpi-bin
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir build/wheels classy & \
		PYTHON=$(PYTHON) sh external/namaster.sh $(BIN)/pip && wait $$!
	$(BIN)/pip install --quiet --find-links build/wheels classy
	$(if $(CUFFT),$(BIN)/pip install --quiet --no-deps $(CUFFT))
	$(EDITABLE) --config-settings=cmake.define.MANTICORE_DEVELOPER=ON \
		--config-settings=cmake.define.MANTICORE_CUDA=$(if $(CUFFT),ON,AUTO) --editable '.[dev]'
	touch $@ .venv/installed

registers: develop
	$(BIN)/ninja -C $(BUILD) -t commands cuda | grep -m1 -F module.cu \
		| sed 's/$$/ -Xptxas=-v/' | (cd $(BUILD) && sh) 2>&1 | $(BIN)/python bench/registers.py

# Uses the packages that $(PYTHON) already has, and any wheels in $(WHEELS): no network.
GPU_SITE := $(CURDIR)/build/gpu/site
GPU_PYTHON := PYTHONPATH=$(GPU_SITE) PYTHONUNBUFFERED=1 MANTICORE_REQUIRE_GPU=1 $(PYTHON)
GPU_INSTALL := $(GPU_PYTHON) -m pip install --no-index --no-deps --target $(GPU_SITE)

gpu-check:
	rm -rf $(GPU_SITE)
	$(if $(WHEELS),$(GPU_INSTALL) --quiet $(WHEELS)/*.whl)
	$(GPU_INSTALL) --no-build-isolation --config-settings=build-dir=build/gpu/cmake \
		--config-settings=cmake.define.MANTICORE_CUDA=ON .
	$(GPU_PYTHON) -c "from manticore.devices import get_device; get_device('cuda')"
	$(GPU_PYTHON) -m pytest -q tests/test_devices.py -k cuda
	PYTHONPATH=$(GPU_SITE) MANTICORE_REQUIRE_GPU=1 compute-sanitizer --error-exitcode 1 $(PYTHON) \
		-m pytest -q tests/test_devices.py -k 'cuda and (overflow or whole_posterior and sigmoid)'
	$(GPU_PYTHON) bench/gpu.py $(PEERS)
