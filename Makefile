# `make demo` and `make test` each set up a fresh Debian or Ubuntu machine, into .venv.
PYTHON ?= python3
BIN := .venv/bin
BUILD := build/develop
CPP_FILES := $(shell find cpp cuda bench tests -name '*.cpp' -o -name '*.hpp' -o -name '*.cu*')
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(wildcard external/*) $(CPP_FILES)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Without bytecode, each of the tests' many processes would compile the package afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check python-check sanitized-check clang-check bench lint format \
	install develop gpu-kit gpu-check ptx-check registers clean

demo: install
	$(BIN)/manticore demo

# Each download, build and check starts as soon as what it needs is there.
TOGETHER := --jobs --no-print-directory
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=loadfile \
	--no-loadscope-reorder

test:
	$(MAKE) $(TOGETHER) lint clang-check sanitized-check python-check

check: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(PYTEST) -q -rfE -m 'not slow'

# Ranks wait for each other by spinning, so the tests of MPI get the cores to themselves.
python-check: .venv/developing
	MANTICORE_EVERY_KERNEL=1 $(PYTEST) --ignore=tests/parallel
	$(BIN)/pytest tests/parallel

sanitized-check: .venv/developing
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure

# As on a Mac: Clang, libc++ and no OpenMP. It checks the whole module without generating its code,
# which would take minutes, and runs the C++ tests.
CLANG := clang++ -std=c++20 -stdlib=libc++ -pthread -Icpp -fopenmp-simd \
	-Wall -Wextra -Werror -Wno-unknown-pragmas
AVX2 := $(if $(filter x86_64,$(shell uname -m)),-mavx2 -mfma)

clang-check: .venv/system
	mkdir -p $(BUILD)
	$(CLANG) $(AVX2) $$($(BIN)/python -m pybind11 --includes) -DMC_MODULE=avx2 -fsyntax-only \
		cpp/bindings/cpu.cpp
	$(CLANG) $(foreach name,fft painting random threads,-include tests/cpp/$(name).cpp) \
		tests/cpp/main.cpp -lfftw3 -lfftw3f -o $(BUILD)/clang_tests
	$(BUILD)/clang_tests

# PEERS is as in bench/speed/gravity.py. Give it a quiet machine.
bench: install
	$(BIN)/pip install --quiet pyfftw classy
	$(BIN)/python bench/speed/gravity.py $(PEERS)
	$(BIN)/python bench/speed/library.py
	$(BIN)/python bench/speed/commands.py

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/lint-imports
	$(BIN)/mypy

format: develop
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CPP_FILES)

install: .venv/installed

develop:
	@$(MAKE) $(TOGETHER) .venv/developing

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

# What the tests need of the system: Clang, an MPI and NaMaster's libraries. It is one step, because
# apt runs only one at a time.
CLANG_PACKAGES = $(shell echo | $(CLANG) -include version -E -x c++ - >/dev/null 2>&1 || \
	echo clang libc++-dev libc++abi-dev)

.venv/system: .venv/ready
	PYTHON=$(PYTHON) sh external/system-packages.sh $(CLANG_PACKAGES) \
		$$(command -v mpiexec >/dev/null || echo openmpi-bin) \
		libchealpix-dev libgsl-dev libcfitsio-dev autoconf automake libtool
	touch $@

# classy and NaMaster come as source. Neither needs debugging symbols, and classy's wrapper, which
# takes CFLAGS, gains nothing from the optimiser.
WHEEL_HOUSE := .venv/wheels

$(WHEEL_HOUSE)/classy: | .venv/ready
	OPTFLAG=-O2 CCFLAG=-fPIC CFLAGS='-O0 -g0' CXXFLAGS='-O0 -g0' \
		$(BIN)/pip wheel --quiet --no-deps --wheel-dir $@ classy

$(WHEEL_HOUSE)/namaster: | .venv/system
	CFLAGS=-g0 PYTHON=$(PYTHON) sh external/namaster.sh $(BIN)/pip $@

.venv/dependencies: pyproject.toml $(WHEEL_HOUSE)/classy $(WHEEL_HOUSE)/namaster
	$(BIN)/pip install --quiet --no-deps $(WHEEL_HOUSE)/*/*.whl
	$(BIN)/pip install --quiet --no-compile --no-build-isolation --only-deps '.[dev]'
	touch $@

# The core, with the C++ unit executable, the emulated GPU and the kernel benchmark.
.venv/compiled: .venv/ready $(BUILD_INPUTS)
	$(if $(CUFFT),$(BIN)/pip install --quiet --no-deps $(CUFFT))
	$(EDITABLE) --config-settings=cmake.define.MANTICORE_DEVELOPER=ON \
		--config-settings=cmake.define.MANTICORE_CUDA=$(if $(CUFFT),ON,AUTO) --no-deps --editable .
	touch $@

.venv/developing: .venv/dependencies .venv/compiled
	touch $@ .venv/installed

registers: develop
	$(BIN)/ninja -C $(BUILD) -t commands cuda | grep -m1 -F module.cu \
		| sed 's/$$/ -Xptxas=-v/' | (cd $(BUILD) && sh) 2>&1 | $(BIN)/python bench/speed/registers.py

# Runs the `cuda` tests on nvcc's own output, with no GPU. TESTS narrows them, as pytest's -k does.
PTX := build/ptx
PTX_INCLUDES = -Icpp -Itests/ptx -isystem $(wildcard .venv/lib/*/site-packages/nvidia/cu13/include) \
	-isystem $(shell nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#$$ INCLUDES="-I\([^"]*\).*/\1/p')
PTX_CXX = $(CXX) -std=c++20 -fPIC $(PTX_INCLUDES)
PTX_RUN := PTX_BUILD=$(CURDIR)/$(PTX) PYTHONPATH=tests MANTICORE_REQUIRE_GPU=1 $(BIN)/python -m
TESTS ?= not (test_cuda or 512 or 1024)

ptx-check: $(PTX)/cuda.so
	$(PTX_RUN) pytest -p ptx.plugin -q --capture=sys tests/test_device*.py -k 'cuda and ($(TESTS))'
	$(PTX_RUN) ptx.traffic

$(PTX)/module.o: $(filter cpp/% cuda/%,$(CPP_FILES)) | develop
	mkdir -p $(PTX)
	nvcc --keep --keep-dir $(PTX) -O3 -std=c++20 -gencode arch=compute_90,code=compute_90 \
		-Xcompiler -fPIC,-fvisibility=hidden --extended-lambda --expt-relaxed-constexpr \
		$(PTX_INCLUDES) $$($(BIN)/python -m pybind11 --includes) -c cuda/module.cu -o $@

$(PTX)/kernels.o: $(PTX)/module.o tests/ptx/translate.py tests/ptx/machine.hpp
	$(BIN)/python tests/ptx/translate.py $(PTX)/module.ptx $(PTX)/kernels.cpp
	$(PTX_CXX) -O1 -w -march=native -fwrapv -fno-math-errno -ffp-contract=off -fno-strict-aliasing \
		-c $(PTX)/kernels.cpp -o $@

$(PTX)/cuda.so: $(PTX)/kernels.o $(wildcard tests/ptx/*pp)
	$(PTX_CXX) -O2 -shared -Wl,-Bsymbolic tests/ptx/*.cpp $< -lfftw3 -o $(PTX)/libmachine.so
	$(CXX) -shared $(PTX)/module.o -L$(PTX) -lmachine -Wl,-rpath,$(CURDIR)/$(PTX) -o $@

# What a machine with CUDA, CuPy and the usual scientific packages still lacks, for `gpu-check`.
KIT ?= build/gpu-kit
KIT_PYTHON ?= 3.12
KIT_PACKAGES ?= array-api-compat array-api-strict 'arviz<1' astropy astropy-iers-data h5netcdf \
	healpy platformdirs pooch pyerfa tomli-w xarray-einstats
KIT_DOWNLOAD := $(BIN)/pip download --quiet --dest $(KIT)/wheels --only-binary=:all: \
	--python-version $(KIT_PYTHON) $(foreach glibc,17 24 27 28,--platform manylinux_2_$(glibc)_x86_64)

gpu-kit: .venv/ready
	rm -rf $(KIT)/wheels $(KIT)/fftw
	$(KIT_DOWNLOAD) --no-deps $(KIT_PACKAGES)
	$(KIT_DOWNLOAD) pydantic
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(KIT)/wheels colossus
	install -D -m 644 -t $(KIT)/fftw/include /usr/include/fftw3.h
	install -D -m 644 -t $(KIT)/fftw/lib $(foreach name,fftw3 fftw3f,$$(c++ -print-file-name=lib$(name).a))

gpu-check:
	PYTHON=$(PYTHON) KIT=$(KIT) WHEELS=$(or $(WHEELS),$(wildcard $(KIT)/wheels)) \
		sh tests/gpu-check.sh $(PEERS)
