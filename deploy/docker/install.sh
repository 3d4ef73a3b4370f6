#!/bin/sh
# Usage, from the project's root: install.sh PREFIX "EXTRA..."
# Installs the locked packages in PREFIX/venv, and compiles the CPU kernels into PREFIX/kernels.
set -eu

prefix=$1 extras=$2
set --
for extra in $extras; do set -- "$@" --extra "$extra"; done

UV_PROJECT_ENVIRONMENT=$prefix/venv uv sync --locked --no-dev --no-editable --compile-bytecode \
    --link-mode copy --reinstall-package scribblecut "$@"
cp deploy/docker/entrypoint.sh "$prefix/"
NUMBA_CACHE_DIR=$prefix/kernels "$prefix/entrypoint.sh" "$prefix/venv/bin/python" -P -c \
    'from scribblecut.core.methods import METHODS
from scribblecut_worker.warm_up import warm_up
warm_up("cpu", METHODS)'
chmod -R a+rX "$prefix"
