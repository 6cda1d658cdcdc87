PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := train,video,serve,watch,openvino,ray,stac
# uv installs several times as fast as pip, but must be told of the indexes that pip is set to add.
UV_INSTALL = UV_INDEX="$$($(PYTHON) -m pip config get global.extra-index-url 2>/dev/null)" \
	$(BIN)/uv pip install --quiet -p .venv --index-strategy unsafe-first-match -c constraints.txt

.PHONY: install demo lint test test-lowest bench overhead csbi-n shore view-classifier

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt uv
# The tests' oracle for track scores. Its own choice of OpenCV would clash with ours.
	$(UV_INSTALL) --no-deps trackeval
	$(UV_INSTALL) --compile-bytecode -e '.[$(EXTRAS),dev]'
	touch $@

demo: install
	$(BIN)/hullsight demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Three workers keep two cores busy, since many tests wait for a stream, a server or a browser.
test: lint
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

# The stated minimum version of every dependency, through a smoke test, Rich's bar and Ray, and
# the tests that fail just below the stated PyAV, Pillow, pyogrio, pydantic and FastAPI.
LOWEST_TESTS := test_smoke.py \
	cli/test_console.py::test_a_terminal_gets_a_bar_that_makes_way_for_messages \
	scenes/test_cluster.py::test_workers_read_remote_scenes_and_the_driver_reads_none \
	cameras/test_containers.py::test_b_frames_and_a_latin_1_title \
	datasets/test_reading.py::test_hrsc_knows_the_bow \
	scenes/test_series.py::test_a_detector_of_plain_boxes_serves_a_series \
	server/test_corrections.py::test_a_new_shape_is_measured_again_and_numbers_are_never_reused \
	server/test_api.py::test_a_video_is_tracked_played_corrected_and_made_into_a_set

test-lowest:
	$(PYTHON) -m venv --clear .lowest
	.lowest/bin/pip install --quiet -c constraints.txt uv
	.lowest/bin/uv pip install -q -p .lowest --resolution lowest-direct -e '.[$(EXTRAS)]'
	.lowest/bin/uv pip install -q -p .lowest pytest pytest-timeout hypothesis httpx pycocotools
	PYTHONDONTWRITEBYTECODE= .lowest/bin/pytest $(addprefix tests/,$(LOWEST_TESTS))

.peers/.installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet -r $<
# OpenVINO works without it, and then reports nothing.
	.peers/bin/pip uninstall --quiet --yes openvino-telemetry
	touch $@

DATA ?= $(HULLSIGHT_DATA)
NEEDS_DATA = $(if $(DATA),,$(error Name the folder of the data sets: make $@ DATA=FOLDER))

bench: install .peers/.installed
	$(NEEDS_DATA)
	$(BIN)/python benchmarks/bench.py "$(DATA)" .peers/bin/python $(OPTIONS)
	$(BIN)/python benchmarks/agreement.py "$(DATA)"
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/linearity.py "$(DATA)"

# These retrain the bundled models, into runs/NAME.onnx. After a stop, they go on where they were.
# The first two stages want a GPU; TEACHER=FILE starts from their result instead.
# Once a result is copied into the package, scripts/calibrate_int8.py must measure its ranges.
RUNS ?= runs
TRAIN = $(BIN)/hullsight train --resume $(OPTIONS)
EXPORT = $(BIN)/hullsight export --half
NETWORK := --arch yolov8-n --backbone convnext_atto.d2_in1k
OVERHEAD_SETS = "$(DATA)/overhead" "$(DATA)/sentinel2" "$(DATA)/overhead-tiny"
MORE ?= $(DATA)/more
OVERHEAD_TEACHER = $(or $(TEACHER),$(RUNS)/overhead-teacher.onnx)
SHORE_TEACHER = $(or $(TEACHER),$(RUNS)/shore-teacher.onnx)

.venv/.teachers: $(INSTALLED)
	$(BIN)/pip install --quiet -c constraints.txt 'transformers>=5.27,<6'
	touch $@

$(RUNS)/overhead-teacher.onnx: | install
	$(NEEDS_DATA)
	$(TRAIN) $(OVERHEAD_SETS) $(NETWORK) --switch hulls=true --recipe overhead-long \
		-o "$(RUNS)/overhead-long"
	$(TRAIN) $(OVERHEAD_SETS) --from "$(RUNS)/overhead-long" --recipe overhead-finish \
		-o "$(RUNS)/overhead-finish"
	$(EXPORT) "$(RUNS)/overhead-finish" -o $@

$(RUNS)/shore-teacher.onnx: | install
	$(NEEDS_DATA)
	$(TRAIN) "$(DATA)/shore" $(NETWORK) --recipe shore-long -o "$(RUNS)/shore-long"
	$(TRAIN) "$(DATA)/shore" --from "$(RUNS)/shore-long" --recipe shore-finish \
		-o "$(RUNS)/shore-finish"
	$(EXPORT) "$(RUNS)/shore-finish" --blend "$(RUNS)/shore-long" --blend-share 0.5 -o $@

$(RUNS)/overhead-data: | .venv/.teachers $(OVERHEAD_TEACHER)
	$(NEEDS_DATA)
	$(BIN)/python scripts/prepare_overhead.py "$(DATA)" "$(MORE)" $(OVERHEAD_TEACHER) $@

$(RUNS)/shore-data: | .venv/.teachers $(SHORE_TEACHER)
	$(NEEDS_DATA)
	$(BIN)/python scripts/prepare_shore.py "$(DATA)" "$(MORE)" $(SHORE_TEACHER) $@

overhead: $(RUNS)/overhead-data
	$(TRAIN) $< --from $(OVERHEAD_TEACHER) --switch box_loss=riou_focal_symmetric \
		--recipe overhead-sensors -o "$(RUNS)/overhead-sensors"
	$(TRAIN) $< --from "$(RUNS)/overhead-sensors" --switch signed_boxes=true \
		--recipe overhead-final -o "$(RUNS)/overhead-final"
	$(EXPORT) "$(RUNS)/overhead-final" --blend "$(RUNS)/overhead-sensors" --blend-share 0.5 \
		-o "$(RUNS)/overhead-blend.onnx"
	$(TRAIN) $< --from "$(RUNS)/overhead-blend.onnx" --recipe overhead-close-ups \
		-o "$(RUNS)/overhead-close-ups"
	$(EXPORT) "$(RUNS)/overhead-close-ups" --blend "$(RUNS)/overhead-blend.onnx" \
		--blend-share 0.4 --conf 0.45 -o "$(RUNS)/overhead-plain.onnx"
	$(TRAIN) $< --from "$(RUNS)/overhead-plain.onnx" --switch egu=true \
		--recipe overhead-close-ups --epochs 1 --set frozen_stride=32 -o "$(RUNS)/overhead-egu"
	$(EXPORT) "$(RUNS)/overhead-egu" --blend "$(RUNS)/overhead-plain.onnx" \
		--blend-share 0.5 --conf 0.45 -o "$(RUNS)/overhead.onnx"

csbi-n: $(RUNS)/overhead-data
	$(TRAIN) "$(DATA)/overhead" --arch csbi-n --view overhead --epochs 30 --image-size 320 \
		--set validate_every=5 -o "$(RUNS)/csbi-first"
	$(TRAIN) $< --from "$(RUNS)/csbi-first" --switch hulls=true --recipe overhead-csbi \
		-o "$(RUNS)/csbi-second"
	$(TRAIN) $< --from "$(RUNS)/csbi-second" --recipe overhead-csbi-bows -o "$(RUNS)/csbi-bows"
	$(EXPORT) "$(RUNS)/csbi-bows" --conf 0.55 -o "$(RUNS)/csbi-n.onnx"

shore: $(RUNS)/shore-data
	$(TRAIN) $< --from $(SHORE_TEACHER) --recipe shore-cameras -o "$(RUNS)/shore-cameras"
	$(TRAIN) $< --from "$(RUNS)/shore-cameras" --switch signed_boxes=true \
		--recipe shore-final -o "$(RUNS)/shore-final"
	$(EXPORT) "$(RUNS)/shore-final" --blend $(SHORE_TEACHER) --blend-share 0.125 \
		-o "$(RUNS)/shore-blend.onnx"
	$(TRAIN) $< --from "$(RUNS)/shore-blend.onnx" --recipe shore-close-ups \
		-o "$(RUNS)/shore-close-ups"
	$(EXPORT) "$(RUNS)/shore-close-ups" --blend "$(RUNS)/shore-blend.onnx" \
		--blend-share 0.4 --conf 0.5 -o "$(RUNS)/shore.onnx"

view-classifier: .venv/.teachers
	$(NEEDS_DATA)
	mkdir -p "$(RUNS)"
	$(BIN)/python scripts/train_view_classifier.py "$(DATA)" "$(MORE)" "$(RUNS)/view.onnx"
