"""The built wheel, outside the checkout, without PyTorch or a network."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.scripted import read_rows

PLAIN_INSTALL = """
import sys

# Neither an import nor a search finds these.
absent = "torch torchvision lightning_fabric timm ray av uvicorn numba llvmlite openvino"
sys.modules.update(dict.fromkeys([*absent.split(), "matplotlib"]))

def offline(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), "the network was used"

sys.addaudithook(offline)
import hullsight.cli
assert "unpacked" in hullsight.__file__
hullsight.cli.main()
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "unpacked")

    def run(*arguments):
        command = [sys.executable, "-c", PLAIN_INSTALL, *arguments]
        environment = os.environ | {"PYTHONPATH": str(folder / "unpacked")}
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )

    assert run("demo").returncode == 0
    return run, folder


def test_the_demo_and_the_bundled_models_run(plain):
    run, folder = plain
    assert len(read_rows(folder / "demo/ships.csv")) > 5
    assert run("detect", "demo/ships.png", "-m", "shore").returncode == 0
    assert run("detect", "demo/ships.png", "-m", "csd-n").returncode == 0
    assert "buoy" in run("info", "shore").stdout


def test_a_dataset_is_checked_without_its_plots(plain):
    outcome = plain[0]("data", "check", "demo/dataset")
    assert outcome.returncode == 0 and "Faults: 0" in outcome.stdout
    assert "hullsight[plots]" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("train set --arch csbi-n -o run", "train"),
        ("export overhead", "train"),
        ("ablate demo/dataset --vary egu -o study", "train"),
        ("explain demo/ships.png", "train"),
        ("serve", "serve"),
        ("watch site.yaml", "watch"),
        ("track video.mp4", "video"),
        ("info csbi-n", "train"),
        ("detect demo/ships.png --ray auto", "ray"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(plain, arguments, extra):
    outcome = plain[0](*arguments.split())
    assert outcome.returncode == 1
    assert f"hullsight[{extra}]" in outcome.stderr and "Traceback" not in outcome.stderr


def test_help_loads_no_heavy_library_and_telemetry_is_off():
    code = (
        "import os, sys, hullsight.cli; heavy = {'numpy', 'pydantic', 'torch'};"
        "print(heavy & set(sys.modules), os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        == "set() 1\n"
    )
