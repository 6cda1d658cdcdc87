"""The docs' commands, examples, links and generated page are true of the code."""

import doctest
import inspect
import json
import re
import runpy
import shlex
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import shapely
import uvicorn
from support import catalogue, coast, rtsp, videos
from support.scripted import UTM, BlobDetector, sea, write_raster

import hullsight
from hullsight.ablation.grid import Grid
from hullsight.inference.detector import NetworkDetector
from hullsight.models import plugins
from hullsight.models.architecture import Architecture

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
README = ROOT / "README.md"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
REFERENCE = runpy.run_path(ROOT / "scripts/write_reference.py")
FUNCTIONS = {name: one for name, one in REFERENCE["PUBLIC"].items() if inspect.isfunction(one)}
HULL = 80, 60, 20, 4, 70
# Added to the README's commands, to keep them short and inside the scratch folder.
ADDED_OPTIONS = {
    "train": ["--epochs", 1, "--image-size", 64, "--device", "cpu"],
    "serve": ["--port", 0, "--folder", "jobs"],
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_in(page, program):
    """The arguments of each line of an indented block that calls `program`."""
    text = page.read_text("utf-8").replace("\\\n", " ")
    lines = re.findall(rf"^    {program} (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_in(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def run_example(name):
    text = REFERENCE["sections"](REFERENCE["PUBLIC"][name])["Example"]
    example = doctest.DocTestParser().get_doctest(text, {"hullsight": hullsight}, name, None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted and not outcome.failed, "".join(report)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with the files that the docs name. The demo's own example draws `demo`."""
    folder = tmp_path_factory.mktemp("docs")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("hullsight.datasets.drawn._IMAGES", {"train": 6, "val": 2, "test": 2})
        run_example("hullsight.demo")
    tags = {"ACQUISITIONDATETIME": "2024-05-03 10:30:00"}
    write_raster(folder / "scene.tif", sea(192, 128, [(96, 64, 120, 20, 70)]), tags=tags, **UTM)
    coast.write_ais(folder / "traffic.csv", [(3, 219000001, *HULL[:2], 200)])
    (folder / "port.geojson").write_text(json.dumps(shapely.box(*coast.AREA).__geo_interface__))
    frame = videos.picture([(40, 60, 100, 80)], (320, 180))
    videos.write_video(folder / "quay.mp4", np.arange(2) / 5, lambda _: frame)
    videos.write_camera(folder).rename(folder / "quay.yaml")
    (folder / "site.yaml").write_text(f"cameras:\n  quay: {rtsp.url(rtsp.free_port())}")
    return folder


@pytest.fixture
def scratch(inputs, monkeypatch):
    """Works in that folder. A server stops as soon as it has started."""

    async def stop_at_once(server):
        assert server.started

    monkeypatch.chdir(inputs)
    monkeypatch.setattr(uvicorn.Server, "main_loop", stop_at_once)
    return inputs


@pytest.fixture
def scripted(monkeypatch):
    """Models load as usual but find bright shapes, so no answer depends on their weights."""
    monkeypatch.setattr(NetworkDetector, "find", lambda _, *given: BlobDetector().find(*given))


def test_the_readmes_commands_run(scratch, cli, tmp_path):
    commands = commands_in(README, "hullsight")
    assert {"detect", "track", "serve", "train", "eval"} <= {command[0] for command in commands}
    with catalogue.serving(tmp_path) as site:
        site.add_item(3, [HULL])
        stand_ins = {
            "rtsp://camera/stream": "quay.mp4",
            "https://earth-search.aws.element84.com/v1": site.api,
            "sentinel-2-l2a": "s2",
        }
        for command in commands:
            assert all(word in stand_ins for word in command if "://" in word), "needs a stand-in"
            cli(*(stand_ins.get(one, one) for one in command), *ADDED_OPTIONS.get(command[0], ()))
            outputs = [command[index + 1] for index, word in enumerate(command) if word == "-o"]
            assert all(Path(output).exists() for output in outputs)


def test_the_readmes_python_runs(scratch, scripted, capsys):
    (snippet,) = re.findall(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL)
    exec(snippet, {})
    lon, lat, length_m = map(float, capsys.readouterr().out.split())
    assert (lon, lat, length_m) == pytest.approx((15, 59.99, 120), rel=0.01)


def test_the_readme_installs_every_extra_and_no_other():
    given = " ".join(command[-1] for command in commands_in(README, "pip"))
    extras = PROJECT["project"]["optional-dependencies"]
    assert set(re.findall(r"\w+", given)) == extras.keys() - {"dev"}


@pytest.mark.parametrize(
    "name", [*sorted(FUNCTIONS.keys() - {"hullsight.demo"}), "hullsight.Ships"]
)
def test_a_docstrings_example_runs(scratch, scripted, name):
    with ExitStack() as restored:
        for registry in (plugins.BLOCKS, plugins.UPSAMPLERS, plugins.BOX_LOSSES):
            restored.enter_context(mock.patch.dict(registry))
        run_example(name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented(name):
    sections = REFERENCE["sections"](FUNCTIONS[name])
    parameters = list(inspect.signature(FUNCTIONS[name]).parameters)
    if "Args" in sections:
        assert [one.lstrip("*") for one in REFERENCE["entries"](sections["Args"])] == parameters
    else:
        assert all(f"`{one}`" in sections[""] for one in parameters)


def test_the_reference_is_current():
    current = REFERENCE["PAGE"].read_text("utf-8") == REFERENCE["render"]()
    assert current, "run: python scripts/write_reference.py"


@each_page
def test_commands_and_make_targets_exist(page):
    known = dict(REFERENCE["commands"]())
    for words in commands_in(page, "hullsight"):
        length = 2 if words[0] == "data" else 1
        known[" ".join(["hullsight", *words[:length]])].make_context(page.name, words[length:])
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    assert {words[0] for words in commands_in(page, "make")} <= set(targets)


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    text = README.read_text("utf-8")
    others = (page.relative_to(ROOT).as_posix() for page in PAGES if page != README)
    assert not [name for name in others if f"]({name})" not in text]


def test_the_architecture_page_names_the_real_layers_and_files():
    text, source = (ROOT / "docs/architecture.md").read_text("utf-8"), ROOT / "src/hullsight"
    layers = PROJECT["tool"]["importlinter"]["contracts"][0]["layers"][1:]
    rows = re.findall(r"^\| (`[a-z`, ]+`) \|", text, re.MULTILINE)
    assert [row.replace("`", "").replace(", ", " | ") for row in rows] == layers
    assert not [
        file for file in re.findall(r"`([\w/]+\.py)`", text) if not (source / file).exists()
    ]
    for name, file in re.findall(r"`(\w+)` in `([\w/]+\.py)`", text):
        assert re.search(rf"^(def )?{name}\b", (source / file).read_text("utf-8"), re.MULTILINE)


@pytest.mark.parametrize(("paper", "preset"), [("csbi", "csbi-table5"), ("csd", "csd-tables5-7")])
def test_the_literal_grids_are_the_presets_as_version_1_read_them(paper, preset):
    literal, default = Grid.load(ROOT / f"docs/studies/{paper}-literal.yaml"), Grid.load(preset)
    expected = [one for one in default.on(Architecture(), version_1=True) if one.name != "bilinear"]
    assert (literal.view, literal.on(Architecture())) == (default.view, expected)
