# Every target installs what it needs: uv in .tools/, the locked packages in .venv/, and Redis.
# PYTHON only installs uv, which then finds or downloads the Python in .python-version.

PYTHON ?= python3
# Tools that uv.lock cannot hold are pinned, so that their next release cannot fail an old commit.
UV_VERSION := 0.14.0
UV := .tools/bin/uv
BIN := .venv/bin
export PATH := $(CURDIR)/build/node/bin:$(PATH)
# --inexact keeps what else has been installed, such as the benchmarks' peers or a CUDA extra.
# Without bytecode, and where Python may not write it, every process takes seconds to start.
SYNC := UV_PROJECT_ENVIRONMENT=.venv $(UV) sync --locked --inexact --compile-bytecode
# PYENV_VERSION lets uv see a 3.12 that pyenv has; without one, uv downloads it.
VENV_3.12 := PYENV_VERSION=3.12 $(UV) venv --quiet --clear --no-project --python 3.12

.PHONY: help demo test test-s3 test-learned test-label-studio chromium luacheck node prometheus lint format proto wheel fit install install-bench compiler redis torch

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F '|' '{printf "%-14s %s\n", $$1, $$2}'

demo: install redis  ## Start the service, segment the sample through gRPC, write a picture, stop
	$(BIN)/python -m loadtest.demo

test: lint redis chromium node prometheus build/sdks build/gpu-host  ## Lint, check types and run every test
	$(BIN)/pytest

test-s3: install redis  ## Test batches against a real S3 server: rclone's, from conda-forge
	@command -v rclone >/dev/null || test -x build/rclone/bin/rclone \
		|| micromamba create --quiet --yes --prefix "$(CURDIR)/build/rclone" -c conda-forge rclone
	PATH="$(CURDIR)/build/rclone/bin:$$PATH" $(BIN)/pytest tests/bulk/s3_check.py

test-learned: torch redis chromium build/gpu-host-full  ## Test what needs PyTorch: the method learned, and fitting
	$(BIN)/pytest tests/learned/*_check.py tests/loadtest/gpu_host_check.py

test-label-studio: install redis chromium build/sdks build/label-studio  ## Annotate in a real Label Studio
	$(BIN)/pytest tests/gateway/web/label_studio_check.py

lint: install luacheck  ## Style, types, import rules, the Lua and the gRPC contract
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cat scribblecut/jobs/lua/*.lua | luacheck --no-color -
	$(BIN)/buf lint proto
	$(BIN)/python proto/generate.py --check

format: install  ## Fix what ruff can fix
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

proto: install  ## Generate scribblecut/v1 from proto/
	$(BIN)/python proto/generate.py

wheel: $(UV)  ## Build the wheel in dist/
	$(UV) build --wheel

fit: torch  ## Fit the default method's network on the sets in DATA, or go on with it
	MALLOC_MMAP_THRESHOLD_=4000000000 MALLOC_TRIM_THRESHOLD_=8000000000 \
		$(BIN)/python -m training --data "$(DATA)" $(OPTIONS)

install: $(UV) compiler  ## Install the locked packages in .venv/
	$(SYNC)

install-bench: $(UV) compiler  ## The same, with the peers that the benchmarks run
	$(SYNC) --group bench

torch: $(UV) compiler
	$(SYNC) --group bench --group training --extra learned

# PyMaxflow has no wheel for this Python.
compiler:
	@command -v c++ >/dev/null || .ci/install-package c++

redis:
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null \
		|| .ci/install-package redis

chromium:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null \
		|| .ci/install-package chromium

luacheck:
	@command -v luacheck >/dev/null || .ci/install-package luacheck

prometheus:
	@command -v promtool >/dev/null || .ci/install-package prometheus

# Systems' own packages of Node are mostly older than 26.
node:
	@node -e 'process.exit(+(parseInt(process.versions.node) < 26))' 2>/dev/null \
		|| micromamba create --quiet --yes --prefix "$(CURDIR)/build/node" -c conda-forge 'nodejs>=26' \
		|| { echo "error: the tests need Node 26, or micromamba to install it." >&2; exit 1; }
	@test -d docs/node/node_modules || npm install --prefix docs/node --no-audit --no-fund --no-package-lock

# The annotation tools' packages pin what we use too, so they have environments of their own.
build/sdks: PACKAGES = label-studio-sdk==2.1.6 'cvat-sdk[masks]==2.80.0'
build/label-studio: PACKAGES = label-studio==1.23.2
build/sdks: VENV = $(UV) venv --quiet
# Label Studio does not start on Python 3.14.
build/label-studio: VENV = $(VENV_3.12)
build/sdks build/label-studio: | $(UV)
	$(VENV) $@ && $(UV) pip install --quiet --python $@ $(PACKAGES) \
		|| { rm -rf $@; exit 1; }

# GPU hosts' images ship Python 3.12. The first has only what loadtest/gpu_check.py says it needs.
build/gpu-host: PACKAGES = numpy scipy numba cupy-cuda13x opencv-python-headless pillow
build/gpu-host-full: PACKAGES = -r pyproject.toml --extra learned --group training
build/gpu-host build/gpu-host-full: uv.lock | $(UV)
	$(VENV_3.12) $@ \
		&& $(UV) export --quiet --locked --extra learned --group training --no-emit-project --no-hashes \
		| $(UV) pip install --quiet --python $@ --constraints - $(PACKAGES) || { rm -rf $@; exit 1; }

# Outside the checkout, where pyenv does not look for a Python 3.14 that may not be there yet.
$(UV):
	@cd / && $(PYTHON) -c 'import ensurepip' 2>/dev/null || "$(CURDIR)/.ci/install-package" venv
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.tools"
	.tools/bin/python -m pip install --quiet uv==$(UV_VERSION)

include deploy/checks.mk
