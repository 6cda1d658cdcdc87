import gc
import os
from pathlib import Path
from typing import NamedTuple

# Tests run side by side, a core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The plain install's back end, whose fp32 the oracles need. test_backends.py runs the others.
os.environ.setdefault("HULLSIGHT_BACKEND", "onnxruntime")
# Keeps Ray on loopback. It reads this when it is imported.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import pytest
from hypothesis import settings
from support.toy_sets import QUICK, write_yolo_set

import hullsight
from hullsight.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# These start first, so that no worker is left alone with a slow file at the end.
SLOWEST_FIRST = (
    "scenes/test_cluster", "training/test_runs", "cameras/test_tracks", "networks/", "ablation/",
    "server/", "cameras/", "test_", "training/", "inference/", "api/",
)  # fmt: skip


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the garbage collector off the imports' objects: each pass took half a second."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    def rank(item):
        name = item.nodeid.removeprefix("tests/")
        return [*map(name.startswith, SLOWEST_FIRST), True].index(True)

    items.sort(key=rank)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command. Anything that would show as a traceback fails the test."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("HULLSIGHT_DATA"):
        pytest.skip("HULLSIGHT_DATA does not name the folder of real data")
    return Path(os.environ["HULLSIGHT_DATA"])


@pytest.fixture(scope="session")
def toy_set(tmp_path_factory):
    return write_yolo_set(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, toy_set):
    """Three epochs of `yolov8-n`, never interrupted."""
    folder = tmp_path_factory.mktemp("runs") / "toy"
    return hullsight.train(toy_set, output=folder, arch="yolov8-n", epochs=3, **QUICK)
