#!/bin/sh
# Installs whichever of the compiler, FFTW, Python's venv and headers, and the Debian packages
# named as arguments are missing.
set -eu
python=${PYTHON:-python3}
missing=""

command -v c++ >/dev/null || missing="$missing g++"
echo '#include <fftw3.h>' | c++ -E -x c++ - >/dev/null 2>&1 || missing="$missing libfftw3-dev"
"$python" -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    missing="$missing $(basename "$python")-venv $(basename "$python")-dev"
for package in "$@"; do
    dpkg -s "$package" >/dev/null 2>&1 || missing="$missing $package"
done

if [ -n "$missing" ] && command -v apt-get >/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing:$missing"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates $missing
elif [ -n "$missing" ]; then
    echo "There is no apt-get. Your system's equivalent of these may be needed:$missing" >&2
fi

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "Manticore needs Python 3.11 or later. Name one, as in: make PYTHON=python3.11" >&2
    exit 1
}
