# `make demo` and `make test` do all their own set-up on Debian and Ubuntu. Python libraries go into .venv.
PYTHON ?= python3
VENV ?= .venv
ROS_WHEELS ?= requirements-ros.txt
OLDEST_PYTHON ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.10*/bin/python) python3.10)
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

# A sourced ROS must not mix with the ROS wheels that the tests use.
ifdef ROS_DISTRO
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH RMW_IMPLEMENTATION
endif

.PHONY: demo test test-jazzy test-oldest pytest lint clean

demo: $(VENV)/.package
	$(BIN)/plant-perception demo --out demo

test: lint pytest

test-jazzy:
	$(MAKE) pytest VENV=.venv-jazzy ROS_WHEELS=requirements-jazzy.txt

# Python 3.10 with NumPy 1.26, as on Ubuntu 22.04 and JetPack 6.
test-oldest:
	@$(OLDEST_PYTHON) --version || { echo "Install Python 3.10, or name it: make test-oldest OLDEST_PYTHON=PATH"; exit 1; }
	$(MAKE) pytest VENV=.venv-oldest ROS_WHEELS=requirements-jazzy.txt PYTHON=$(OLDEST_PYTHON)

pytest: $(VENV)/.tools
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder $(TESTS)

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

clean:
	rm -rf build dist

$(BIN)/pip:
	$(PYTHON) -c "import ensurepip" 2>/dev/null || scripts/install_debs python3 python3-venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@

# The ROS wheels exist for x86-64 only; elsewhere the nodes' tests are skipped.
$(VENV)/.tools: $(VENV)/.package $(ROS_WHEELS)
	scripts/install_debs build-essential cmake python3-dev $(if $(shell grep -sx ID=debian /etc/os-release),chromium)
	$(BIN)/pip install --quiet -r requirements-dev.txt -e ".[dev,cluster]" \
		$(if $(filter x86_64,$(shell uname -m)),-r $(ROS_WHEELS))
	touch $@
