#!/bin/sh
# Installs NaMaster with the given pip; or, given a folder too, only builds its wheel there. Its own
# build would download HEALPix's C library with no hash, so it is given the system's.
set -eu
pip=$1
wheels=${2:-}
[ -z "$wheels" ] && "$pip" show --quiet pymaster 2>/dev/null && exit
sh "$(dirname "$0")/system-packages.sh" \
    libchealpix-dev libgsl-dev libcfitsio-dev autoconf automake libtool

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$pip" download --quiet --no-deps --dest "$work" 'pymaster==3.0.1'
tar -xzf "$work"/*.tar.gz -C "$work" --strip-components=1
mkdir -p "$work/_deps/lib"
ln -s "$(realpath "$(cc -print-file-name=libchealpix.so)")" "$work/_deps/lib/libchealpix.a"
if [ -n "$wheels" ]; then
    "$pip" wheel --quiet --no-deps --wheel-dir "$wheels" "$work"
else
    "$pip" install --quiet "$work"
fi
