#!/bin/sh
# Builds for this machine's GPU with no network, and then times and tests that build. Each stage
# runs even if the one before it failed, and leaves a log. Its arguments are the benchmark's peers.
set -u
python=${PYTHON:-python3}
work=$PWD/build/gpu
export PYTHONPATH="$work/site" PYTHONUNBUFFERED=1 MANTICORE_REQUIRE_GPU=1
failed=""

stage() {
    name=$1
    shift
    echo "== $name"
    { "$@" 2>&1; echo $? >"$work/status"; } | tee "$work/$name.log"
    [ "$(cat "$work/status")" = 0 ] || failed="$failed $name"
}

install() {
    "$python" -m pip install --quiet --no-index --no-deps --target "$work/site" "$@"
}

build() {
    [ -z "$WHEELS" ] || install "$WHEELS"/*.whl || return
    [ ! -d "$KIT/fftw" ] || export FFTW_ROOT="${FFTW_ROOT:-$(realpath "$KIT/fftw")}"
    CUDAARCHS=${CUDAARCHS:-native} install --no-build-isolation \
        --config-settings=build-dir="$work/cmake" --config-settings=cmake.define.MANTICORE_CUDA=ON .
}

# CuPy probes for driver symbols, which the sanitizer would count as errors.
sanitize() {
    compute-sanitizer --tool "$1" --report-api-errors no --error-exitcode 1 \
        "$python" -m pytest -q tests/test_device*.py -k "cuda and ($2)"
}

rm -rf "$work/site"
mkdir -p "$work"
stage build build
[ -z "$failed" ] || exit 1
stage benchmark "$python" bench/speed/gpu.py "$@"
stage tests env MANTICORE_EVERY_KERNEL=1 "$python" -m pytest -q tests/test_device*.py \
    tests/galaxies/test_pooled.py -k cuda
stage memcheck sanitize memcheck "not (agree or crosses or memory or voxel or 512 or 1024)"
stage racecheck sanitize racecheck "overflow or own_fft and not (256 or 512 or 1024)"
[ -z "$failed" ] || { echo "Failed:$failed. The logs are in $work." && exit 1; }
