"""What a notebook gives to `detect`, and does with its result."""

import doctest
import inspect
import json
import pickle
import shutil
from datetime import date

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from support.scripted import UTM, BlobDetector, read_rows, sea, write_raster

import hullsight
from hullsight.core import errors

PIXELS = sea(200, 100, [(50, 20, 60, 20, 90), (150, 60, 40, 10, 0)])
BOXES = [[20, 10, 80, 30], [145, 40, 155, 80]]
COUNTS = PIXELS.astype(np.uint16) * 20
OPAQUE = np.full((100, 200), 255, np.uint8)
AROUND_FIRST = shapely.box(500_000, 6_649_950, 500_100, 6_650_000)


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return PIXELS


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif", PIXELS, **UTM)


def detect(inputs, **options):
    return hullsight.detect(inputs, BlobDetector(), **options)


def turned():
    image = Image.fromarray(np.rot90(PIXELS))
    image.getexif()[274] = 6
    return image


IMAGES = {
    "rgb": (PIXELS, ()),
    "bands first": (PIXELS.transpose(2, 0, 1), ()),
    "bgr": (PIXELS[..., ::-1], (3, 2, 1)),
    "grey": (PIXELS[..., 0], ()),
    "rgba": (np.dstack([PIXELS, OPAQUE]), ()),
    "rgb and infrared": (np.dstack([PIXELS, PIXELS[..., 0] - 30]), ()),
    "uint16": (COUNTS, ()),
    "int64": (PIXELS.astype(np.int64), ()),
    "reflectance": (np.dstack([COUNTS, COUNTS]).transpose(2, 0, 1) / 1e4, (4, 5, 6)),
    "array-like": (ArrayLike(), ()),
    "pil": (Image.fromarray(PIXELS), ()),
    "pil, turned": (turned(), ()),
    "pil, 16 bits": (Image.fromarray(COUNTS[..., 0]), ()),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_images_in_memory(kind):
    image, bands = IMAGES[kind]
    before = np.array(image)
    assert detect(image, bands=bands).boxes.tolist() == BOXES
    np.testing.assert_array_equal(image, before)


@pytest.mark.parametrize("pixels", [PIXELS, COUNTS], ids=["uint8", "uint16"])
def test_a_masked_array_hides_its_masked_ships(pixels):
    masked = np.ma.array(pixels)
    masked[:, 100:] = np.ma.masked
    assert detect(masked).boxes.tolist() == BOXES[:1]


def test_a_list_may_mix_images_and_files(scene, tmp_path):
    ships = detect([PIXELS, scene, Image.fromarray(PIXELS)], output=tmp_path / "drawn")
    assert ships["source"][::2].tolist() == ["image-1", str(scene), "image-3"]
    assert len(list((tmp_path / "drawn").iterdir())) == 3
    assert len(detect(tmp_path.glob("*.tif"))) == len(detect(np.array([str(scene)]))) == 2


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (PIXELS[None], "shape"),
        (np.zeros((0, 5, 3)), "shape"),
        (np.dstack([COUNTS, COUNTS]), "`bands`"),
        (42, "not int"),
        ([], "no images"),
    ],
)
def test_what_is_no_image_is_explained(image, cause):
    with pytest.raises(hullsight.HullsightError, match=cause):
        detect(image)


def test_open_datasets_are_located_and_left_open(scene):
    expected = detect(scene)
    with (
        rasterio.open(scene) as plain,
        WarpedVRT(plain, crs="EPSG:3857") as warped,
        MemoryFile(scene.read_bytes()) as memory,
        memory.open() as in_memory,
    ):
        for dataset in (plain, warped, in_memory):
            ships = detect(dataset)
            assert ships["lon"] == pytest.approx(expected["lon"], abs=2e-5)
            assert not dataset.closed
            assert list(pickle.loads(pickle.dumps(ships))) == list(ships)
    with pytest.raises(hullsight.HullsightError, match="closed"):
        detect(plain)
    with rasterio.open(scene, "r+") as file:
        file.build_overviews([2])
    with rasterio.open(scene, overview_level=0) as halved:
        assert detect(halved).scenes[0].width == 100


def test_areas_from_objects(scene):
    class Frame:
        crs = UTM["crs"]

        @property
        def __geo_interface__(self):
            shapes = AROUND_FIRST.__geo_interface__, None
            features = [{"type": "Feature", "geometry": shape} for shape in shapes]
            return {"type": "FeatureCollection", "features": features}

    first = detect(scene)[:1]
    point = shapely.Point(first[0]["lon"], first[0]["lat"])
    for area in (Frame(), point.buffer(2e-4), point.buffer(2e-4).__geo_interface__, first):
        assert detect(scene, aoi=area).boxes.tolist() == BOXES[:1]
        assert detect(scene, land=area)["on_land"].tolist() == [True, False]
    for area, cause in (
        (AROUND_FIRST, "longitude"),
        (point, "no polygons"),
        ({}, "no polygons"),
        (3, "path"),
    ):
        with pytest.raises(hullsight.HullsightError, match=f"`aoi`: .*{cause}"):
            detect(scene, aoi=area)


def test_the_geo_interface_is_the_geojson_output(scene, tmp_path):
    ships = detect(scene, output=tmp_path / "ships.geojson")
    written = json.loads((tmp_path / "ships.geojson").read_text())
    assert json.loads(json.dumps(ships.__geo_interface__)) == written


def test_saving_gives_the_files_that_detect_writes(scene, tmp_path):
    names = ["ships.csv", "ships.geojson", "ships.kml", "ships.json", "ships.png"]
    ships = detect(scene, output=[tmp_path / "direct" / name for name in names])
    ships.save([tmp_path / "saved" / name for name in [*names, "ships.gpkg"]])
    for name in names:
        assert (tmp_path / "saved" / name).read_bytes() == (tmp_path / "direct" / name).read_bytes()
    with pytest.raises(errors.OutputError, match="needs georeferenced"):
        detect(PIXELS).save(tmp_path / "ships.gpkg")


def test_a_selection_is_saved_in_its_order_and_keeps_its_scenes(scene, tmp_path):
    ships = detect([scene, shutil.copy(scene, tmp_path / "other.tif")])[[3, 0, 2]]
    assert [len(result.ships) for result in ships.scenes] == [1, 2]
    ships.save([tmp_path / "some.csv", tmp_path / "set"], labels="yolo")
    assert [row["x_min"] for row in read_rows(tmp_path / "some.csv")] == ["145.0", "20.0", "20.0"]
    assert [path.read_text().count("\n") for path in tmp_path.glob("set/**/scene.txt")] == [1]

    plain = hullsight.Ships.concatenate([ships, ships])
    hullsight.save(plain, [tmp_path / "all.csv", tmp_path / "all.json"])
    assert len(read_rows(tmp_path / "all.csv")) == 6
    with pytest.raises(errors.OutputError, match="needs the ships' images"):
        hullsight.save(plain, tmp_path / "all.png")


def test_errors_pickle(scene, tmp_path):
    with pytest.raises(hullsight.IncompleteError) as failure:
        detect([scene, tmp_path / "gone.tif"], aoi=shapely.box(14, 59, 16, 61))
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (str(copy), list(copy.ships)) == (str(failure.value), list(failure.value.ships))
    assert len(copy.ships.scenes[0].ships) == 2


def test_the_public_names_are_listed():
    assert {"detect", "Ships", "load_detector", "save"} <= set(dir(hullsight))
    assert "os" not in dir(hullsight)
    assert hullsight.load_detector("overhead").classes == ("ship",)


@pytest.mark.parametrize("name", ["detect", "save", "Ships"])
def test_every_parameter_is_documented_and_the_example_runs(scene, monkeypatch, name):
    monkeypatch.chdir(scene.parent)
    monkeypatch.setattr("hullsight.scenes.model_choice.load_detector", lambda *_: BlobDetector())
    public = getattr(hullsight, name)
    assert all(f" {one}: " in public.__doc__ for one in inspect.signature(public).parameters)
    example = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_dates_times_and_classes_may_be_pythons_own_types(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", sea(200, 100, [(50, 50, 60, 12, 90)]), **UTM)
    options = {"time": np.datetime64("2024-05-03T10:30"), "output": None, "classes": ["boat=ship"]}
    for dates in date(2024, 5, 3), ("2024-05-01", date(2024, 5, 3)):
        (ship,) = hullsight.detect(scene, BlobDetector(), dates=dates, **options)
        assert (ship["class"], ship["time_utc"]) == ("boat", "2024-05-03T10:30:00Z")
    with pytest.raises(hullsight.HullsightError, match="no scene lies within"):
        hullsight.detect(scene, BlobDetector(), dates=date(2024, 5, 4), **options)
