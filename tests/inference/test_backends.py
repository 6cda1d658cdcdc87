"""Every back end, precision and number of streams finds the ships of the plain, serial run."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.scripted import read_rows
from support.videos import write_video

import hullsight
from hullsight.core.geometry import box_iou
from hullsight.imagery.scene import Window
from hullsight.imagery.sources import Source
from hullsight.imagery.synthetic import write_synthetic_harbour
from hullsight.inference.backends import engines, onnx_runtime, open_vino
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.inference.calibration import stored_ranges
from hullsight.inference.detector import network_input
from hullsight.inference.loading import load_detector
from hullsight.models import onnx_schema
from hullsight.models.metadata import locate
from hullsight.util.parallel import parallel_map, thread_count


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("harbour") / "harbour.tif"
    write_synthetic_harbour(path)
    with Source(path).open() as scene:
        size = scene.width, scene.height
        return path, scene.read(Window(0, 0, *size), size).pixels


def fraction_found(expected, found, min_iou):
    assert len(expected) > 5
    return np.mean(box_iou(expected.boxes[:, None], found.boxes).max(1) > min_iou)


@pytest.mark.parametrize(
    ("backend", "min_iou"), [("openvino-int8", 0.85), ("openvino", 0.9), ("openvino-fp32", 0.999)]
)
def test_openvino_finds_the_same_ships(harbour, monkeypatch, backend, min_iou):
    expected = load_detector("overhead").find(harbour[1], 0.5)
    monkeypatch.setenv("HULLSIGHT_BACKEND", backend)
    assert fraction_found(expected, load_detector("overhead").find(harbour[1], 0.4), min_iou) > 0.9


def test_reduced_precision_keeps_far_coordinates_exact(harbour, monkeypatch):
    """In bf16 a coordinate past 4,096 would be rounded to 32 px."""
    strip = np.tile(harbour[1][256:512], (1, 8, 1))[:, :6400]
    expected = load_detector("overhead").find(strip, 0.5)
    expected = expected[expected.boxes[:, 0] > 4096]
    monkeypatch.setenv("HULLSIGHT_BACKEND", "openvino")
    found = load_detector("overhead").find(strip, 0.4)
    assert len(expected)
    assert np.median(np.abs(expected.boxes[:, None] - found.boxes).max(2).min(1)) < 0.5


@pytest.mark.parametrize("name", ["overhead", "shore", "csd-n"])
def test_boxes_made_only_where_ships_are_equal_those_of_the_whole_file(harbour, name):
    """Down to a score of zero, which reaches every edge and corner of every level."""
    pixels, runner = harbour[1][256:480, 200:500], OnnxRunner(locate(name))
    stock = onnxruntime.InferenceSession(locate(name)).run(None, {"images": network_input(pixels)})
    whole = np.concatenate(stock, 1)[0]
    scores = stock[0][0, 4:].max(0)
    for least in (0, *np.quantile(scores, [0.9, 0.99])):
        some, wanted = (
            np.concatenate(runner.propose(pixels, least)),
            scores >= least + 1e-6 * (least > 0),
        )
        assert wanted.sum() <= some.shape[1] <= (scores >= 0.98 * least - 1e-6).sum()
        twins = np.abs(whole[:4, wanted, None] - some[:4, None]).sum(0).argmin(1)
        np.testing.assert_allclose(some[:, twins], whole[:, wanted], atol=0.01)
    assert runner.propose(pixels, 1)[0].shape == (stock[0].shape[1], 0)


@pytest.mark.parametrize("name", ["overhead", "shore"])
def test_a_default_model_has_int8_ranges_for_its_very_weights(name):
    model = onnx.load(locate(name))
    assert stored_ranges(model.SerializeToString()), "run scripts/calibrate_int8.py"
    model.graph.initializer[5].raw_data = model.graph.initializer[5].raw_data[::-1]
    assert not stored_ranges(model.SerializeToString())


@pytest.mark.parametrize(
    ("bf16", "vnni", "calibrated", "expected"),
    [
        (True, True, True, engines.Backend(openvino=True, bf16=True, int8=True)),
        (True, True, False, engines.Backend(openvino=True, bf16=True)),
        (False, True, True, engines.Backend(openvino=True, int8=True)),
        (False, True, False, engines.Backend()),
        (False, False, True, engines.Backend()),
    ],
)
def test_openvino_is_chosen_only_with_a_quicker_precision(
    monkeypatch, bf16, vnni, calibrated, expected
):
    monkeypatch.delenv("HULLSIGHT_BACKEND")
    monkeypatch.setattr(open_vino, "has_bf16", lambda: bf16)
    monkeypatch.setattr(open_vino, "has_vnni", lambda: vnni)
    assert engines.choose_backend({"Conv"}, None, "cpu", calibrated=calibrated) == expected


def test_int8_is_not_used_where_its_sums_would_saturate(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    code = "from hullsight.inference.backends.open_vino import has_vnni; print(has_vnni())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_head_with_further_layers_is_run_whole(harbour, tmp_path):
    model = onnx.load(locate("shore"))
    main = next(node for node in model.graph.node if "output0" in node.output)
    main.output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Floor", ["before"], ["output0"]))
    onnx.save(model, tmp_path / "floored.onnx")
    (output,) = OnnxRunner(tmp_path / "floored.onnx").propose(harbour[1][:64, :64], 0)
    assert output.any() and not (output % 1).any()


def test_openvino_is_the_default_and_loads_neither_telemetry_nor_onnx(monkeypatch):
    monkeypatch.delenv("HULLSIGHT_BACKEND")
    code = (
        "import sys; from hullsight.inference.loading import load_detector as load;"
        "load('overhead'); print([name for name in ('openvino', 'openvino_telemetry', 'onnx')"
        " if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['openvino']\n"


@pytest.mark.parametrize("failure", ["no libraries", "no device", None])
def test_cuda_counts_only_where_it_runs(monkeypatch, failure):
    class GpuBuild(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **settings):
            if failure == "no device":
                raise RuntimeError("no CUDA-capable device is detected")
            super().__init__(model, options, providers[1:], **settings)
            self.get_providers = lambda: providers[bool(failure) :]

    monkeypatch.delenv("HULLSIGHT_BACKEND")
    monkeypatch.setattr(onnxruntime, "InferenceSession", GpuBuild)
    monkeypatch.setattr(onnx_runtime, "has_cuda", onnx_runtime.has_cuda.__wrapped__)
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    assert engines.choose_backend({"Conv"}, None).cuda == (not failure)
    assert engines.choose_backend({"Conv"}, "onnxruntime", "cpu") == engines.Backend()
    if not failure:
        assert engines.choose_backend({"Conv"}, "openvino", "cuda").cuda


@pytest.mark.parametrize(("device", "cause"), [("cuda", "onnxruntime-gpu"), ("tpu", "one of auto")])
def test_a_device_that_cannot_be_used_is_refused(
    cli, harbour, tmp_path, monkeypatch, device, cause
):
    monkeypatch.setattr(onnx_runtime, "has_cuda", lambda: False)
    said = cli("detect", harbour[0], "--device", device, status=1).err
    assert f"--device {device}" in said and cause in said
    jobs = tmp_path / "jobs"
    assert cause in cli("serve", "--port", 0, "--folder", jobs, "--device", device, status=1).err


def test_operators_are_read_from_the_graph_and_not_from_its_text(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]> DeformConv (float x) => (float y) {y = Abs(x)}'
    )
    onnx.save(model, tmp_path / "m.onnx")
    assert OnnxRunner(tmp_path / "m.onnx").operators == {"Abs"}


def test_our_part_of_the_format_agrees_with_onnx_and_loses_nothing():
    def compare(ours, theirs):
        for field in ours.fields:
            twin = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (twin.number, twin.is_repeated)
            assert field.type == (field.TYPE_INT32 if twin.enum_type else twin.type)
            if field.message_type:
                compare(field.message_type, twin.message_type)

    model = onnx_schema.MESSAGES["ModelProto"]
    compare(model.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)
    content = locate("csd-n").read_bytes()
    rewritten = model.FromString(content).SerializeToString()
    assert onnx.load_from_string(rewritten) == onnx.load_from_string(content)


def test_an_unknown_back_end_is_refused(cli, harbour, monkeypatch):
    monkeypatch.setenv("HULLSIGHT_BACKEND", "tensorrt")
    assert "one of onnxruntime" in cli("detect", harbour[0], status=1).err


def test_an_int8_export_finds_the_same_ships(cli, harbour, tmp_path, monkeypatch):
    small = tmp_path / "int8.onnx"
    cli("export", "overhead", "--int8", harbour[0], "-o", small)
    expected = load_detector("overhead").find(harbour[1], 0.5)
    for backend in ("onnxruntime", "openvino"):
        monkeypatch.setenv("HULLSIGHT_BACKEND", backend)
        found = load_detector(small).find(harbour[1], 0.3)
        assert fraction_found(expected, found, 0.7) > 0.9 and len(found) < 2 * len(expected)
    assert OnnxRunner(small).propose(harbour[1], 0.3)[0].shape[1] < 1000
    assert "only to detect" in cli("export", small, "-o", tmp_path / "again.onnx", status=1).err
    Image.new("RGB", (64, 64)).save(tmp_path / "blank.png")
    blank = cli("export", "overhead", "--int8", tmp_path / "blank.png", "-o", small, status=1)
    assert "blank" in blank.err


def test_streams_change_no_result(cli, harbour, tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for index in range(6):
        Image.fromarray(harbour[1][100 * index :][:256, :512]).save(folder / f"{index}.png")
    (folder / "3.png").write_text("damaged")
    video = write_video(
        tmp_path / "pan.mp4",
        np.arange(30) / 10,
        lambda s: harbour[1][256:544, round(20 * s) :][:, :512],
    )
    results = []
    for cores in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        ships, tracks = tmp_path / f"ships{cores}.csv", tmp_path / f"tracks{cores}.csv"
        said = cli("detect", folder, harbour[0], "--tile", 512, "-o", ships, status=1).err
        assert "3.png: not an image" in said
        hullsight.track(video, "overhead", output=tracks)
        results.append([read_rows(ships), read_rows(tracks)])
    assert all(results[0]) and results[0] == results[1]


@given(st.integers(0, 30), st.integers(0, 30), st.booleans(), st.integers(1, 4))
def test_streams_act_as_map_does(count, failing, in_the_source, streams):
    def items():
        for item in range(count):
            yield item if item != failing or not in_the_source else 1 // 0

    def work(item):
        return 1 // (item != failing) * item, thread_count(), threading.get_ident()

    results = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "4")
        try:
            for result in parallel_map(work, items(), streams, 2):
                results.append(result)
        except ZeroDivisionError:
            assert failing < count
        else:
            assert failing >= count
    assert [result[:2] for result in results] == [
        (n, 4 // streams) for n in range(min(count, failing))
    ]
    assert all((result[2] == threading.get_ident()) == (streams == 1) for result in results)


FIRST_USE_AT_ONCE = """
import sys, threading, numpy as np
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from hullsight.inference.backends.engines import Backend, Engines

engines = Engines(Path(), sys.stdin.buffer.read(), Backend(openvino=sys.argv[1] == "openvino"))
together = threading.Barrier(4)
def work(_):
    with engines.borrowed() as run:
        together.wait()
        return run(np.float32([-2]))[0].item()
sys.setswitchinterval(1e-6)
print(sum(ThreadPoolExecutor(4).map(work, range(4))))
"""


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_threads_may_all_be_the_first_to_use_a_back_end(backend):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]> g (float[1] x) => (float[1] y) {y = Abs(x)}'
    )
    command = [sys.executable, "-c", FIRST_USE_AT_ONCE, backend]
    assert subprocess.check_output(command, input=model.SerializeToString(), timeout=60) == b"8.0\n"


def test_a_detector_that_has_been_used_can_be_sent_to_a_cluster():
    detector = load_detector("csbi-n")
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    found = list(detector.find(pixels, 0))
    assert found and list(pickle.loads(pickle.dumps(detector)).find(pixels, 0)) == found
