#!/bin/sh
# Runs a command with the kernels that were compiled when the image was built.
set -eu

# Numba's cache holds only for the processor that it names, by default the very model. A level of
# the instruction set holds for many. It must be the best level that this processor has, because
# the engine lays out its weights by whether there is AVX-512, and kernels assume that layout.
level=$(ld.so --help 2>/dev/null | sed -n 's/^ *\(x86-64-v[34]\) (supported.*/\1/p' | head -n 1)
if [ -n "$level" ]; then
    export NUMBA_CPU_NAME="$level" NUMBA_CPU_FEATURES=
fi

# Numba does not read a cache that it cannot write, and the image may be mounted read-only.
kernels=$(dirname "$0")/kernels
if [ -d "$kernels" ] && [ ! -d "$NUMBA_CACHE_DIR" ]; then
    cp -R "$kernels" "$NUMBA_CACHE_DIR"
fi
exec "$@"
