# ONNX Runtime has no build for a Python after that of .python-version. A Jetson has an older one.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
IN_ROS := . $(BIN)/activate && . .venv/ros2_ws/install/setup.sh &&
# Each worker takes one core and about 2 GB. Tests of one xdist_group share a worker's fixtures.
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --durations 10
BAG ?= out/demo/drive_bag
MAP ?= $(if $(filter out/demo/drive_bag,$(BAG)),out/demo/map.db)

.PHONY: demo ros-demo lint test test-all install-test gpu-test bench workspace

demo: .venv/.base
	$(BIN)/sign-guard demo

ros-demo: workspace $(BAG)
	$(IN_ROS) bash scripts/ros_demo.sh "$(BAG)" "$(MAP)"

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: .venv/.test
	$(MAKE) --jobs 2 --output-sync lint workspace
	$(IN_ROS) $(PYTEST) -m 'not slow'

test-all: test
	$(IN_ROS) $(PYTEST) -m slow

install-test:
	bash scripts/check_install.sh

bench: .venv/.peer
	$(BIN)/python benchmarks/against_yolo.py $(FOOTAGE)

# Uses the active environment, whose CuPy, TensorRT and torch must fit the machine's CUDA.
gpu-test:
	bash scripts/gpu_report.sh "$(PYTHON)" out/gpu-report.txt $(FOOTAGE)

workspace: .venv/.ros
	$(BIN)/python scripts/build_on_ros_wheels.py

out/demo/drive_bag: | .venv/.base
	$(BIN)/sign-guard demo
	$(BIN)/sign-guard record out/demo/drive.mp4 $@ --compressed --gnss out/demo/drive.csv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	touch $@

.venv/.ros .venv/.peer: .venv/.%: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[$*]'
	touch $@

# Bindings without their libraries would pass for TensorRT, so they get a folder of their own.
.venv/.test: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[attack,cuda13,ros,rtx,test]'
	$(PIP) --upgrade --no-deps --target .venv/tensorrt/11 'tensorrt-cu13-bindings==11.4.*'
	touch $@ .venv/.ros .venv/.base
