PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
UV := .uv/bin/uv
UV_INSTALL := $(UV) pip install --quiet --python .venv

.PHONY: demo test test-slow test-stand-in test-system lint bench pictures install pins

demo: $(INSTALLED)
	$(BIN)/snakemake --cores all

# A worker takes whole files, in the order given, so that a file's fixtures are built once.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slow: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m slow

# The models and the pretrained workflow, on a device that refuses what CUDA refuses.
test-stand-in: $(INSTALLED)
	$(BIN)/pytest -m system tests/system/test_stand_in_gpu.py

test-system: $(INSTALLED)
	$(BIN)/pytest -m system

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile rules

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py

# Needs Graphviz. The rules that only fetch, check or publish are left out.
pictures: $(INSTALLED)
	$(BIN)/python tools/rule_graph.py | dot -Tsvg > docs/rules.svg
	dot -Tsvg docs/method.dot > docs/method.svg

install: $(INSTALLED)

# Upgrades every pin. torch selects its own CUDA libraries, so they are not listed.
pins: | $(UV)
	$(UV) pip compile --quiet --upgrade --all-extras --group dev --no-annotate --no-header pyproject.toml \
		| grep -vE '^(nvidia-|cuda-|triton=)' | sed "/^essentia=/s/$$/; platform_machine == 'x86_64'/" > envs/requirements.new
	mv envs/requirements.new envs/requirements.txt

# uv finds or downloads the interpreter that .python-version names.
# basic-pitch is installed without its dependencies, which include TensorFlow. Its ONNX weights do not need them.
$(INSTALLED): envs/requirements.txt pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV_INSTALL) --compile-bytecode -r envs/requirements.txt
	$(UV_INSTALL) --no-deps --no-build-isolation basic-pitch==0.4.0 --editable .
	touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet "$$(grep '^uv==' envs/requirements.txt)"
