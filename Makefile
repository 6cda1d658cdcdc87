PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo lint test bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[train,video,serve,openvino,ray,dev]'
# The tests' oracle for track scores. Its own choice of OpenCV would clash with ours.
	$(BIN)/pip install --quiet -c constraints.txt --no-deps trackeval
	touch $@

demo: install
	$(BIN)/hullsight demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

.peers/.installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet -r $<
# OpenVINO works without it, and then reports nothing.
	.peers/bin/pip uninstall --quiet --yes openvino-telemetry
	touch $@

DATA ?= $(HULLSIGHT_DATA)

bench: install .peers/.installed
	$(if $(DATA),,$(error Name the folder of the data sets: make bench DATA=FOLDER))
	$(BIN)/python benchmarks/bench.py "$(DATA)" .peers/bin/python $(OPTIONS)
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/linearity.py "$(DATA)"
