"""The page of `serve`, in real Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import LAPTOP, checked_page, chromium, drag, screenshot
from support.formats import put
from support.rtsp import wait_until
from support.scripted import UTM, read_rows, sea, write_raster
from support.server import (
    CAPTURED,
    Scripted,
    TrainingScript,
    finished,
    reviewed_files,
    serving,
    submit,
    unzipped,
    write_ais,
)
from support.videos import picture, write_video

import hullsight
from hullsight import Ships
from hullsight.imagery.sources import Source

SELECTED = "[aria-selected=true]"
HULLS = [(100, 100, 80, 16, 0), (450, 300, 120, 20, 90), (250, 220, 40, 10, 45)]
OVERHEAD, SHORE = Scripted(), Scripted(False, ("cargo", "ship", "offshore supply vessel"))


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(viewport=LAPTOP)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("jobs"), OVERHEAD, shore=SHORE) as client:
        yield client


@pytest.fixture
def client(server):
    yield server
    for job in server.get("/api/jobs").json():
        server.delete(f"/api/jobs/{job['id']}")
    for detector in OVERHEAD, SHORE:
        detector.ships = None
        detector.open.set()


@pytest.fixture
def page(context, client):
    with checked_page(context) as opened:
        yield opened


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "port.tif", sea(600, 400, HULLS), **UTM)


def address(client, job):
    return f"{client.base_url}/#{job.rpartition('/')[2]}"


def open_job(page, client, path, **query):
    job = finished(client, submit(client, path, **query))
    page.goto(address(client, job))
    expect(page.locator("#title")).to_have_text(path.name)
    return job


def download(page, format_name, folder):
    page.select_option("#format", format_name)
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def download_dataset(page, format_name, folder):
    return unzipped(download(page, format_name, folder).read_bytes(), folder)


def locator_of_pixels(page, width, height):
    """From an image's pixels to the screen's, while it fills the map."""
    area = page.locator("#map").bounding_box()
    scale = min(area["width"] / width, area["height"] / height)
    return lambda x, y: (
        area["x"] + area["width"] / 2 + (x - width / 2) * scale,
        area["y"] + area["height"] / 2 + (y - height / 2) * scale,
    )


def expect_shape(client, job, number, kind, values):
    def stored():
        return next(one for one in client.get(f"{job}/ships").json() if one["id"] == number)[kind]

    wait_until(lambda: stored() == pytest.approx(values, abs=1.5), 10)


def test_upload_filter_correct_and_download(page, client, scene, tmp_path):
    page.goto(str(client.base_url))
    page.set_input_files("#file", scene)
    expect(page.locator("#count")).to_have_text("3 ships")
    numbers = {round(one["length_m"]): one["id"] for one in client.get(f"/api/jobs/{page.url[-16:]}/ships").json()}  # fmt: skip

    page.fill("#shortest", "100")
    expect(page.locator("#rows")).to_contain_text(f"#{numbers[120]}")
    (long,) = read_rows(download(page, "csv", tmp_path))
    assert (int(long["ship_id"]), round(float(long["length_m"]))) == (numbers[120], 120)
    page.fill("#shortest", "")

    page.locator("#table").press("Home")
    page.keyboard.press("x")
    expect(page.locator("#count")).to_have_text("2 ships, 1 rejected")
    for typed, shown in ("tanker", "tanker#"), ("Ship", "ship#"):
        page.keyboard.press("ArrowDown")
        page.keyboard.press("t")
        page.keyboard.type(f"{typed}\n")
        expect(page.locator(SELECTED)).to_contain_text(re.compile(rf"{shown}\d confirmed"))
    expect(page.locator("#type-filter option")).to_have_text(["All", "ship", "tanker"])

    data = download_dataset(page, "coco", tmp_path)
    assert [label.name for label in next(data.samples()).labels] == ["tanker", "ship"]


def test_a_click_takes_the_smallest_shape_that_holds_it_rejected_ones_last(page, client, tmp_path):
    job = finished(client, submit(client, write_raster(tmp_path / "a.tif", sea(600, 400))))
    boats = [[100 + 9 * number, 200, 40, 8, 0] for number in range(8)]  # a pixel apart
    shapes = [{"hull": boat} for boat in boats]
    shapes += [
        {"box": box} for box in ([50, 150, 300, 260], [10, 10, 590, 390], [99, 195, 112, 205])
    ]
    for shape in shapes:
        client.post(f"{job}/ships", json={"class": "ship", **shape}).raise_for_status()
    for number in 10, 11:
        client.patch(f"{job}/ships/{number}", json={"rejected": True})
    page.goto(address(client, job))
    expect(page.locator("#count")).to_have_text("9 ships, 2 rejected")
    at = locator_of_pixels(page, 600, 400)
    clicks = [(boat[:2], number) for number, boat in enumerate(boats, 1)]
    for point, number in [*clicks, ((250, 230), 9), ((500, 300), 10)]:
        page.mouse.click(*at(*point))
        expect(page.locator(SELECTED)).to_have_id(f"ship-{number}")


def test_restoring_does_not_confirm_and_the_confidence_outlives_a_reload(page, client, tmp_path):
    OVERHEAD.ships = Ships.of([[10, 10, 40, 30], [100, 50, 140, 70]], [0.95, 0.12])
    open_job(page, client, put(tmp_path / "a.png"))
    page.fill("#confidence", "0.1")
    page.reload()
    expect(page.locator("#count")).to_have_text("2 ships")
    expect(page.locator("#confidence")).to_have_value("0.1")
    page.locator("#table").press("End")
    for count in "1 ship, 1 rejected", "2 ships":
        page.keyboard.press("x")
        expect(page.locator("#count")).to_have_text(count)
    page.fill("#confidence", "0.9")
    expect(page.locator("#count")).to_have_text("1 ship")


def test_an_added_ship_shows_has_a_size_and_is_given_its_type(page, client, scene, tmp_path):
    job = open_job(page, client, scene)
    at = locator_of_pixels(page, 600, 400)
    page.fill("#shortest", "100")
    page.get_by_role("button", name="Add a ship").click()
    for point in (300, 80), (340, 80), (320, 85):
        page.mouse.dblclick(*at(*point))
    expect(page.locator(SELECTED)).to_contain_text(re.compile("added.*40 m90°"))
    expect(page.locator("#shortest")).to_have_value("")
    assert len(client.get(f"{job}/ships").json()) == 4

    job = open_job(page, client, put(tmp_path / "quay.png"), model="shore")
    at = locator_of_pixels(page, 200, 100)
    page.keyboard.press("a")
    for point in (10, 10), (10, 10), (40, 25):
        page.mouse.click(*at(*point))
    expect(page.locator("#type")).to_be_focused()
    assert len(client.get(f"{job}/ships").json()) == 1
    page.keyboard.type("tug\n")
    expect(page.locator(SELECTED)).to_contain_text("tug")
    expect_shape(client, job, 2, "box", [10, 10, 40, 25])


def test_hulls_and_boxes_are_moved_resized_and_removed(page, client, tmp_path):
    job = finished(client, submit(client, write_raster(tmp_path / "a.tif", sea(600, 400))))
    for shape in {"hull": [200, 100, 100, 20, 90]}, {"box": [300, 200, 400, 260]}:
        client.post(f"{job}/ships", json={"class": "ship", **shape})
    page.goto(address(client, job))
    expect(page.locator("#count")).to_have_text("2 ships")
    at = locator_of_pixels(page, 600, 400)
    for number, kind, inside, drags in (
        (1, "hull", (180, 100), [
            ((200, 100), (220, 130), [220, 130, 100, 20, 90]),
            ((270, 130), (310, 130), [240, 130, 140, 20, 90]),
            ((240, 148), (240, 158), [240, 135, 140, 30, 90]),
        ]),
        (2, "box", (320, 210), [
            ((400, 260), (450, 300), [300, 200, 450, 300]),
            ((375, 250), (355, 270), [280, 220, 430, 320]),
        ]),
    ):  # fmt: skip
        page.mouse.click(*at(*inside))
        for start, end, expected in drags:
            handle = page.wait_for_selector(".handle.move")
            drag(page, at(*start), at(*end))
            expect_shape(client, job, number, kind, expected)
            handle.wait_for_element_state("hidden")
    for key in 5 * ["Shift+ArrowRight"] + 5 * ["Shift+Alt+ArrowUp"]:
        page.keyboard.press(key)
    expect_shape(client, job, 2, "box", [285, 215, 435, 320])
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#count")).to_have_text("1 ship")
    assert [one["id"] for one in client.get(f"{job}/ships").json()] == [1]


def test_many_files_make_one_collection_and_none_vanishes(page, client, tmp_path, monkeypatch):
    monkeypatch.setattr("hullsight.server.jobs.MAX_WAITING", 3)
    files = [put(tmp_path / f"photo {number}.png") for number in (10, 2, 1)]
    files += [put(tmp_path / "photo.heic", "x"), put(tmp_path / "torn.tif", b"II*\0\x99\0\0\0")]
    OVERHEAD.open.clear()
    page.goto(str(client.base_url))
    page.set_input_files("#file", files)
    expect(page.locator("#jobs")).to_contain_text("Waiting for room")
    OVERHEAD.open.set()
    expect(page.locator(".collection > small")).to_have_text(
        "Done · 3 files · 3 ships · 0 reviewed · 1 failed"
    )
    torn, heic = page.locator("#jobs .failed").all()
    expect(heic).to_contain_text(re.compile("photo.heic.*not a kind of file"))
    expect(torn).to_be_visible()
    expect(torn).to_contain_text(re.compile("torn.tif.*damaged"))
    assert "TIFF" not in torn.inner_text()
    screenshot(page, "home")

    page.click(".collection > a")
    expect(page.locator("#title")).to_have_text("photo 1.png")
    for key in "ArrowDown", "x", "r":
        page.keyboard.press(key)
    expect(page.locator("#title")).to_have_text("photo 2.png")
    for key, title in ("ArrowRight", "photo 10.png"), ("p", "photo 2.png"):
        page.keyboard.press(key)
        expect(page.locator("#title")).to_have_text(title)
    expect(page.locator("#stepper")).to_contain_text(re.compile(r"2 of 3.*1 reviewed", re.DOTALL))
    for scope, counts in ("all", [0, 1, 1]), ("reviewed", [0]):
        samples = download_dataset(page, f"{scope}/coco", tmp_path).samples()
        assert [len(one.labels) for one in samples] == counts
    page.keyboard.press("n")
    expect(page.locator("#title")).to_have_text("photo 10.png")
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_have_text("That was the last file: 2 reviewed.")
    page.go_back()
    expect(page.locator(".collection > small")).to_contain_text("2 ships · 2 reviewed")


def test_the_list_outlives_a_failed_poll_and_a_double_click_only_cancels(page, client, tmp_path):
    OVERHEAD.open.clear()
    kept, cancelled = (submit(client, put(tmp_path / name)) for name in ("a.png", "b.png"))
    page.goto(str(client.base_url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel b.png").click()
    expect(page.locator("#jobs .cancelled")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.route("**/api/jobs**", lambda route: route.abort())
    expect(page.locator("#offline")).to_be_visible()
    assert client.get(cancelled).json()["status"] == "cancelled"
    page.get_by_role("button", name="Delete b.png").click()
    expect(page.locator("#toast")).to_have_text("The server cannot be reached.")
    OVERHEAD.open.set()
    finished(client, kept)
    page.unroute("**/api/jobs**")
    expect(page.locator("#jobs .done")).to_contain_text("Done · 1 ship")
    expect(page.locator("#offline")).to_be_hidden()


def test_a_second_tab_follows_and_a_missing_job_leaves_back_working(page, client, scene, context):
    page.goto(f"{client.base_url}/icon.svg")
    job = open_job(page, client, scene)
    other = context.new_page()
    other.goto(address(client, job))
    expect(other.locator("#count")).to_have_text("3 ships")
    other.keyboard.press("ArrowDown")
    other.keyboard.press("x")
    expect(page.locator("#count")).to_have_text("2 ships, 1 rejected")
    client.delete(job)
    expect(other.locator("#toast")).to_have_text("That job is no longer on the server.")
    expect(page.locator("#home")).to_be_visible()
    page.goto(address(client, job))
    page.wait_for_url("**/#")
    for _ in range(2):
        page.go_back()
    assert page.url.endswith("icon.svg")


def test_a_scene_with_chosen_bands_gives_a_dataset(page, client, tmp_path):
    rgb = sea(600, 400, HULLS).astype(np.uint16) * 10
    path = write_raster(tmp_path / "five.tif", np.dstack([rgb[..., ::-1], rgb[..., 1:]]), **UTM)
    open_job(page, client, path, bands="3,2,1")
    (sample,) = download_dataset(page, "coco", tmp_path).samples()
    assert len(hullsight.detect(sample.path, OVERHEAD)) == len(sample.labels) == 3
    with Source(sample.path).open() as image:
        assert (image.width, image.height) == (sample.width, sample.height) == (600, 400)


def test_ais_is_dropped_with_a_scene_or_added_later(page, client, scene, tmp_path):
    ais = write_ais(tmp_path / "day.csv", {"<b>ALPHA": (100, 100), "MISSED": (550, 50)})
    page.goto(str(client.base_url))
    page.fill("#time", CAPTURED)
    page.set_input_files("#file", [scene, ais])
    expect(page.locator("#ais-summary")).to_have_text("AIS: 1 matched, 2 unmatched; 1 not seen")
    page.locator("#rows .row", has_text="<b>ALPHA").click()
    screenshot(page, "laptop")
    page.keyboard.press("x")
    expect(page.locator("#ais-summary")).to_have_text("AIS: 0 matched, 2 unmatched; 2 not seen")
    page.click("#ais")
    page.click("#ais-remove")
    expect(page.locator("#ais-summary")).to_be_hidden()
    page.click("#ais")
    page.set_input_files("#ais-file", ais)
    page.get_by_role("button", name="Match").click()
    expect(page.locator("#ais-error")).to_contain_text("give “Capture time”")
    screenshot(page, "ais")
    page.fill("#ais-time", CAPTURED)
    page.keyboard.press("Enter")
    expect(page.locator("#ais-summary")).to_contain_text("2 not seen")
    assert len(read_rows(download(page, "ais_not_seen.csv", tmp_path))) == 2


def test_every_screen_has_rows_and_whole_type_names(page, client, scene):
    job = finished(client, submit(client, scene, collection="quay"))
    client.patch(f"{job}/ships/1", json={"class": "offshore supply vessel"})
    sizes = {"small-laptop": (1280, 640), "phone": (390, 800), "short": (360, 520)}
    for name, (width, height) in {**sizes, "sideways": (740, 340)}.items():
        page.set_viewport_size({"width": width, "height": height})
        page.goto(address(client, job))
        page.click("#ship-1")
        for selector in "#ship-1", "#ship-2", "#reject", "#add", "#reviewed", "#download-form":
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.95)
        assert page.locator("#map").bounding_box()["height"] > 150
        fits = "node => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight + 1"
        assert all(page.locator(one).evaluate(fits) for one in ("html", "#ship-1 b", "#ship-1"))
        screenshot(page, name)
    page.get_by_role("button", name="Filters").click()
    expect(page.locator("#confidence")).to_be_in_viewport()
    expect(page.locator("#ship-1")).to_be_in_viewport()


def test_names_stay_text_and_a_ship_is_added_by_keyboard_alone(page, client, tmp_path):
    markup = "<img src=x onerror=document.title=1>"
    job = open_job(page, client, put(tmp_path / f"{markup}.png"), collection=markup)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("t")
    page.keyboard.type(f"{markup}\n")
    expect(page.locator("#rows")).to_contain_text(markup)
    for key in ("a", "Enter", "Shift+ArrowUp", "Shift+ArrowUp", "Enter", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
        if "Arrow" in key:
            page.wait_for_timeout(450)
    expect(page.locator("#count")).to_have_text("2 ships")
    assert client.get(f"{job}/ships").json()[1]["heading_deg"] == 0
    page.get_by_role("link", name="Hullsight").click()
    expect(page.locator("#jobs a")).to_have_text([markup, f"{markup}.png"])
    assert (page.title(), page.locator("img[src=x]").count()) == ("Hullsight", 0)


def test_five_thousand_ships_sort_and_scroll_with_a_few_rows(page, client, tmp_path):
    corners, lengths = np.indices((100, 50)).reshape(2, -1).T * 16.0, np.linspace(5, 15, 5000)
    boxes = np.hstack([corners, corners + lengths[:, None]])
    OVERHEAD.ships = Ships.of(boxes, np.linspace(0.9, 0.3, 5000))
    open_job(page, client, write_raster(tmp_path / "marina.tif", sea(1600, 800)))
    expect(page.locator("#count")).to_have_text("5,000 ships")
    page.locator("#table").press("End")
    expect(page.locator(SELECTED)).to_contain_text("#5000")
    assert page.locator("#rows .row").count() < 20
    page.get_by_role("button", name="Length").dblclick()
    page.locator("#table").press("Home")
    expect(page.locator(SELECTED)).to_contain_text("15 px")
    page.fill("#confidence", "0.6")
    expect(page.locator("#count")).to_have_text("2,500 ships")


def test_a_time_lapse_shows_its_boxes_between_frames_and_teaches_rejections(page, client, tmp_path):
    video = write_video(
        tmp_path / "quay.mp4",
        np.arange(6) * 2,
        lambda _: picture([(100, 80, 160, 110)], (320, 180)),
    )
    open_job(page, client, video)
    expect(page.locator("#count")).to_have_text("1 track")
    at = locator_of_pixels(page, 320, 180)
    page.wait_for_function("() => document.querySelector('video').readyState > 1")
    page.fill("#seek", "7.3")
    page.evaluate("document.querySelector('video').currentTime = 7.3")  # as if paused there
    page.mouse.click(*at(130, 95))
    expect(page.locator(SELECTED)).to_have_id("ship-1")
    page.keyboard.press("x")
    expect(page.locator("#count")).to_have_text("0 tracks, 1 rejected")
    samples = list(download_dataset(page, "coco", tmp_path).samples())
    assert len(samples) >= 4 and not any(one.labels for one in samples)

    page.get_by_role("button", name="Add a ship").click()
    for point in (200, 30), (260, 60):
        page.mouse.click(*at(*point))
    page.keyboard.type("tug\n")
    expect(page.locator(SELECTED)).to_contain_text(re.compile("tug.*0:06"))
    expect(page.locator(".handle")).to_have_count(5)
    screenshot(page, "video")
    page.keyboard.press(".")
    expect(page.locator("#clock")).to_contain_text("0:08 /")
    expect(page.locator(".handle")).to_have_count(0)


def test_a_video_plays_with_its_track_after_signing_in(page, tmp_path):
    video = write_video(
        tmp_path / "quay.mp4",
        np.arange(30) / 10,
        lambda t: picture([(50 + 20 * t, 75, 110 + 20 * t, 100)], (320, 180)),
    )
    with serving(tmp_path / "jobs", token="a-token-of-the-right-length") as client:
        client.headers["Authorization"] = "Bearer a-token-of-the-right-length"
        page.goto(address(client, finished(client, submit(client, video))))
        page.fill("#token", "wrong")
        for key in "Escape", "Escape", "Escape":
            page.keyboard.press(key)
            expect(page.locator("#token")).to_be_visible()
        page.press("#token", "Enter")
        expect(page.locator("#sign-in-error")).to_have_text("That is not the token.")
        page.fill("#token", "a-token-of-the-right-length")
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("1 track")
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#clock")).to_contain_text("0:01 /")
        page.evaluate("document.querySelector('video').pause()")
        at = locator_of_pixels(page, 320, 180)
        for time_s, count in ("0.6", 0), ("2.8", 1):
            page.fill("#seek", time_s)
            page.mouse.click(*at(150, 88))  # where the ship arrives
            expect(page.locator(SELECTED)).to_have_count(count)
        page.close()


def test_the_page_names_the_chosen_model_and_runs_the_other(page, client, tmp_path, monkeypatch):
    monkeypatch.setattr("hullsight.inference.views.view_of", lambda _: "shore")
    photo = write_raster(tmp_path / "quay.tif", sea(600, 400, HULLS))
    first = open_job(page, client, photo, collection="quay")
    finished(client, submit(client, put(tmp_path / "later.png"), collection="quay"))
    client.patch(f"{first}/ships/1", json={"rejected": True})
    expect(page.locator("#model-used")).to_have_text("Model: shore")
    screenshot(page, "model")
    page.get_by_role("button", name="Run overhead").click()
    expect(page.locator("#model-used")).to_have_text("Model: overhead")
    expect(page.locator("#position")).to_have_text("1 of 2")
    expect(page.locator("#count")).to_have_text("3 ships")
    assert client.get(first).json()["collection"] is None
    assert client.get(f"{first}/ships").json()[0]["rejected"]


def test_one_button_trains_shows_before_and_after_and_offers_the_model(page, client, tmp_path, monkeypatch):  # fmt: skip
    script = TrainingScript(tmp_path, monkeypatch)
    last = reviewed_files(client, tmp_path, 5)[-1]
    client.patch(last, json={"reviewed": False})
    page.goto(address(client, last))
    page.click("#train")
    expect(page.locator("#toast")).to_contain_text("needs 5 reviewed images")
    screenshot(page, "too-few")
    page.check("#reviewed")
    page.click("#train")
    script.started()
    page.reload()
    expect(page.locator("#trainings")).to_contain_text("Training · overhead on 5 reviewed files")
    expect(page.locator("#trainings progress")).to_have_js_property("value", 0.5)
    screenshot(page, "training")
    script.end("unclear")
    expect(page.locator("#trainings td")).to_have_text(["AP50", "0.71", "0.80", re.compile(r"\+0.09 \(.0.18 to \+0.29\)")])  # fmt: skip
    expect(page.locator("#trainings")).to_contain_text("No clear difference")
    page.click("text=Use this model")
    screenshot(page, "trained")
    page.set_viewport_size({"width": 360, "height": 900})
    screenshot(page, "trained-phone")
    page.set_input_files("#file", tmp_path / "0.tif")
    expect(page.locator("#model-used")).to_have_text("Model: overhead-quay")
    client.delete(f"/api/trainings/{client.get('/api/trainings').json()[0]['id']}")
