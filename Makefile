PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo lint test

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
