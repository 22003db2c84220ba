PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := cases/mmdetection/configs/atss-r50.py
NATIVE := $(shell find templates tests benchmarks \
	-name '*.h' -o -name '*.c' -o -name '*.cpp' -o -name '*.cu')
# Installs the packages $(2) unless the module $(1) is there, since they would overwrite it.
supply = $(BIN)/python -c 'import importlib.util as u; exit(not u.find_spec("$(1)"))' || \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(2)
# The lite build asks for no OpenCV, and imports `packaging` without declaring it.
MMENGINE := mmengine-lite==0.10.7 packaging

.PHONY: demo test lint format bench gpu-report clean

demo: $(VENV)/.has-reference
	@$(call supply,cv2,opencv-python-headless==4.10.0.84)
	$(BIN)/fusegen extract cases -o build/demo
	@echo
	$(BIN)/fusegen verify $(DEMO) --reference libraries
	@echo
	$(BIN)/fusegen bench $(DEMO)

# Groups keep the tests that share a compiled program on one worker. Hundreds of them start
# Python, which must keep its bytecode.
test: $(VENV)/.has-test
	@$(call supply,mmengine,$(MMENGINE))
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --dist loadgroup $(PYTEST_FLAGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: $(VENV)/.has-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(NATIVE)

# These two ask for an OpenCV that would replace the headless one.
bench: $(VENV)/.has-bench
	@$(call supply,mmengine,$(MMENGINE))
	$(BIN)/python -m pip install --quiet --no-deps mmcv-lite ncnn
	$(BIN)/python -m benchmarks.compare --chart build/speed.svg $(BENCH_FLAGS)
	$(BIN)/python -m pip install --quiet transformers timm psutil requests
	$(BIN)/python -m pip install --quiet --no-deps ultralytics
	$(BIN)/python -m benchmarks.libraries
	$(BIN)/python -m benchmarks.drop_in
	$(BIN)/python -m benchmarks.patches
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m pip install --quiet scipy einops importlib_metadata
	$(BIN)/python -m pip install --quiet --no-deps mmaction2
	$(BIN)/python -m benchmarks.clips

gpu-report: $(VENV)/.has-test
	@$(BIN)/python -m benchmarks.gpu_report

clean:
	rm -rf build $(VENV)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and \
		"fusegen needs Python 3.10 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
