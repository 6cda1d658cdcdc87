import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.rtsp import wait_until
from support.server import TrainingScript, finished, reviewed_files, serving, submit

import hullsight
from hullsight.datasets.reading import read_dataset
from hullsight.server import trainings

TRAIN = "/api/collections/quay/train"
QUICK = """
import functools, sys, hullsight
from hullsight.server.training_process import main
hullsight.train = functools.partial(hullsight.train, epochs=1, image_size=64)
main(*sys.argv[1:])
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    return TrainingScript(tmp_path, monkeypatch)


def ended(client):
    wait_until(lambda: client.get("/api/trainings").json()[0]["status"] != "running", 200)
    return client.get("/api/trainings").json()[0]


def own_models(client):
    return [one["name"] for one in client.get("/api/models").json() if "quay" in one["name"]]


def has_ended(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_a_model_learns_from_the_reviewed_files_and_outlives_a_restart(tmp_path, script):
    with serving(tmp_path / "jobs") as client:
        jobs = reviewed_files(client, tmp_path, 7)
        client.patch(jobs[0], json={"reviewed": False})
        for number in 1, 2:
            client.patch(f"{jobs[1]}/ships/{number}", json={"rejected": True})
        reviewed_files(client, tmp_path, 1, model="shore")
        assert client.post(TRAIN).json()["left_out"] == ["0.tif"]
        given = script.started()
        # What was rejected stays in the image without a label, and so is a hard negative.
        samples = read_dataset(Path(given["data"])).samples()
        assert sorted(len(one.labels) for one in samples) == [0, 2, 2, 2, 2, 2]
        assert client.post(TRAIN).status_code == 429
        script.end("better")
        first = ended(client)
        assert not Path(given["data"]).exists()
        assert "are the starting model's" in first["outcome"]["caveats"][-1]

        # A model that has seen these images would flatter the comparison.
        for job in jobs[1:]:
            again = client.post(f"{job}/rerun?model=overhead-quay").json()
            client.patch(finished(client, f"/api/jobs/{again['id']}"), json={"reviewed": True})
        script.end("worse")
        assert client.post(TRAIN).json()["parent"] == "overhead"
        second = ended(client)["outcome"]
        assert (second["verdict"], second["caveats"]) == ("worse", ["Few ships."])
    with serving(tmp_path / "jobs") as client:
        assert own_models(client) == ["overhead-quay"]
        assert client.get("/api/trainings").json()[1] == first
        finished(client, submit(client, tmp_path / "1.tif", model="overhead-quay"))
        assert client.get(f"/api/trainings/{first['id']}/model").text == "weights"
        client.delete(f"/api/trainings/{first['id']}")
        assert own_models(client) == [] and not list(tmp_path.glob(f"jobs/*/{first['id']}"))


def test_cancelling_stopping_and_failing_leave_no_process_and_say_why(tmp_path, script, monkeypatch):  # fmt: skip
    with serving(tmp_path / "jobs") as client:
        reviewed_files(client, tmp_path, 5)
        path = f"/api/trainings/{client.post(TRAIN).json()['id']}"
        pid = script.started()["pid"]
        assert client.post(f"{path}/cancel").json()["status"] == "cancelled"
        wait_until(lambda: has_ended(pid), 10)
        client.post(TRAIN)
        pid = script.started()["pid"]
    assert has_ended(pid)
    with serving(tmp_path / "jobs") as client:
        assert "server was stopped" in ended(client)["error"]
        script.end("fail")
        client.post(TRAIN)
        assert ended(client)["error"] == "the loss is not finite" and own_models(client) == []
        monkeypatch.setattr(trainings, "find_spec", lambda name: None)
        assert "needs the 'train' extra" in client.post(TRAIN).json()["detail"]


def test_the_real_trainer_gives_before_and_after_and_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr(trainings, "_COMMAND", (sys.executable, "-c", QUICK))
    with serving(tmp_path / "jobs") as client:
        for job in reviewed_files(client, tmp_path, 5):
            client.patch(f"{job}/ships/1", json={"class": "tanker"})
        client.post(TRAIN).raise_for_status()
        training = ended(client)
    assert training["status"] == "done", training["error"]
    assert (training["outcome"]["images"], training["outcome"]["ships"]) == (1, 2)
    assert hullsight.info(tmp_path / "jobs/trainings" / training["id"] / "run")["classes"] == ["ship", "tanker"]  # fmt: skip


def test_the_server_starts_without_the_trainer_or_its_statistics():
    code = "import sys, hullsight.server.trainings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "scipy.special"} & set(loaded)
