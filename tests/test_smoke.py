"""One short use of every dependency. `make test-lowest` runs it on the lowest stated versions."""

from contextlib import closing

import numpy as np
import pytest
from pyais import encode_dict
from support import catalogue
from support.coast import AREA
from support.scripted import UTM, BlobDetector, read_rows, sea, write_raster
from support.toy_sets import QUICK_OPTIONS

import hullsight


@pytest.fixture
def scene(tmp_path):
    pixels = sea(128, 128).copy()
    pixels[60:70, 40:90] = 230
    return write_raster(tmp_path / "scene.tif", pixels, **UTM)


@pytest.mark.parametrize("command", ["", "detect", "track", "train", "ablate", "data", "serve"])
def test_help(cli, command):
    assert "Usage" in cli(*command.split(), "--help").out


def test_ships_are_matched_to_ais_and_written(scene, tmp_path):
    hullsight.detect(scene, BlobDetector(), output=tmp_path / "ships.csv")
    (ship,) = read_rows(tmp_path / "ships.csv")
    report = {"type": 1, "mmsi": 219000001, "lon": ship["lon"], "lat": ship["lat"]}
    (tmp_path / "ais.nmea").write_text(f"2024-05-03T10:00:00Z {encode_dict(report)[0]}\n")
    outputs = [tmp_path / f"matched.{suffix}" for suffix in ("csv", "gpkg", "kml", "png")]
    hullsight.detect(
        scene, BlobDetector(), output=outputs, ais=tmp_path / "ais.nmea", time="2024-05-03T10:00Z"
    )
    assert read_rows(outputs[0])[0]["mmsi"] == "219000001"


def test_a_catalogue_is_searched_and_reported(tmp_path):
    pytest.importorskip("pystac_client")
    with catalogue.serving(tmp_path) as site:
        site.add_item(1, [(40, 40, 20, 4, 30)])
        search = {"stac": site.api, "collection": "s2", "aoi": AREA, "dates": "2024-05"}
        (ship,) = hullsight.detect((), BlobDetector(), output=tmp_path / "report.html", **search)
    assert ship["time_utc"] == "2024-05-01T10:30:00Z"
    assert ship["ship_id"] in (tmp_path / "report.html").read_text()


def test_a_model_is_chosen_for_a_plain_image():
    assert hullsight.detect(sea(64, 64)).scenes[0].model in ("overhead", "shore")


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("model", ["overhead", "csd-n"])
def test_the_bundled_models_run(scene, monkeypatch, model, backend):
    pytest.importorskip(backend)
    monkeypatch.setenv("HULLSIGHT_BACKEND", backend)
    assert len(hullsight.detect(scene, model, conf=0))


def test_a_model_is_quantised_and_scored(cli, toy_set, tmp_path):
    cli("export", "csbi-n", "--int8", toy_set / "images/val", "-o", tmp_path / "int8.onnx")
    options = "--classes", "ship=tanker+sailing", "-o", tmp_path / "scores"
    cli("eval", toy_set, "-m", tmp_path / "int8.onnx", *options)
    assert list((tmp_path / "scores").glob("*.png"))


def test_a_video_is_tracked(tmp_path):
    pytest.importorskip("av")
    from support.videos import picture, write_video

    frame = picture([(40, 60, 100, 80)], (320, 180))
    video = write_video(tmp_path / "quay.mp4", np.arange(15) / 5, lambda _: frame)
    assert len(hullsight.track(video, BlobDetector(), output=tmp_path / "out.mp4").tracks) == 1


def test_the_server_finishes_a_job(scene, tmp_path):
    pytest.importorskip("fastapi")
    from support.server import finished, serving, submit

    with serving(tmp_path / "jobs") as client:
        assert len(client.get(f"{finished(client, submit(client, scene))}/ships").json()) == 1


def test_a_site_is_watched_and_measured(tmp_path):
    pytest.importorskip("prometheus_client")
    from support.watched_site import watching

    with watching(tmp_path) as (_, client):
        assert 'hullsight_passes_total{camera="quay"}' in client.get("/metrics").text


def test_an_event_reaches_a_broker(tmp_path, monkeypatch):
    pytest.importorskip("paho.mqtt")
    from support.broker import MOSQUITTO, PASSWORD, Broker, wait_until

    from hullsight.server.watch.mqtt import MqttSender
    from hullsight.server.watch.site_file import Mqtt

    if not MOSQUITTO:
        pytest.skip("the MQTT broker mosquitto is not installed")
    monkeypatch.setenv("PASSWORD", PASSWORD)
    event = {"id": "1", "camera": "quay"}
    with Broker(tmp_path) as broker, broker.subscriber() as heard:
        with closing(MqttSender(Mqtt(**broker.settings), tmp_path, "smoke", dict, ())) as sender:
            wait_until(lambda: heard.on("hullsight/status"))
            sender.send(event)
        wait_until(heard.events)
    assert heard.events() == [event]


def test_a_model_is_trained_and_exported(cli, toy_set, tmp_path):
    pytest.importorskip("torch")
    cli("train", toy_set, "--arch", "csd-n", "-o", tmp_path, "--epochs", 1, *QUICK_OPTIONS)
    assert (tmp_path / "model.onnx").exists()
