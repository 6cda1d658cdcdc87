"""The routes and the page of `watch`, on the real service."""

import csv
import io
import re

import httpx
import numpy as np
import pytest
from fastapi.routing import APIRoute
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from support.browser import LAPTOP, checked_page, chromium, drag, screenshot
from support.rtsp import wait_until
from support.videos import pixel
from support.watched_site import PASSWORD, SHIP, SPREAD, landmark, record, watching

from hullsight.cameras.counting import LineCounter
from hullsight.server.auth import Access
from hullsight.server.watch.app import create_app

TOKEN = "a-token-of-the-right-length"
PHONE = {"width": 360, "height": 700}
SIZE = {"image_width": 640, "image_height": 360}
MARKUP = '=<img src="x">'
# Oslo's clocks go back at 03:00 on 25 October 2026.
PASSAGES = [
    ("2026-10-24T23:59+02:00", "quay", {}),
    ("2026-10-25T00:10+02:00", "quay", {"name": MARKUP, "mmsi": 257000001, "class": "ferry"}),
    ("2026-10-25T02:30+02:00", "quay", {"direction": "out"}),
    ("2026-10-25T02:30+01:00", "quay", {"direction": "out"}),
    ("2026-10-25T23:59+01:00", "mole", {"place": MARKUP}),
    *((f"2026-10-25T12:{minute:02}+01:00", "quay", {}) for minute in range(25)),
]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with watching(tmp_path_factory.mktemp("site"), TOKEN) as (service, client):
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        record(service, PASSAGES)
        yield service, client


@pytest.fixture
def service(running):
    service, _ = running
    text = service.site_path.read_text()
    yield service
    service.site_path.write_text(text)
    service.reload()


@pytest.fixture
def client(running):
    return running[1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def visit(page, client, view):
    page.goto(f"{client.base_url}/#{view}")
    page.fill("#token", TOKEN)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def on_screen(page):
    """From the frame's pixels to the screen's."""
    area = page.locator("#map img").bounding_box()
    return lambda x, y: (area["x"] + x * area["width"] / 640, area["y"] + y * area["height"] / 360)


def save(page, service):
    page.click("#save")
    expect(page.locator("#toast")).to_have_text("Saved to the site file.")
    return service.site.cameras["quay"]


def test_every_route_is_guarded_and_none_gives_a_password(service, client):
    routes = [one for one in create_app(service, Access()).routes if isinstance(one, APIRoute)]
    asked = [(m, re.sub(r"\{\w+\}", "quay", one.path)) for one in routes for m in one.methods]
    assert {("GET", "/metrics"), ("PUT", "/api/cameras/quay/layout")} < set(asked)
    with httpx.Client(base_url=client.base_url, trust_env=False) as stranger:
        opened = {path for m, path in asked if stranger.request(m, path).status_code != 401}
        assert opened == {"/api/health", "/api/session"}
        assert set(stranger.get("/api/health").json()) == {"status", "version"}
    for headers in {"Host": "rebound.example"}, {"Origin": "http://other.example"}:
        assert {client.request(*one, headers=headers).status_code for one in asked} == {403}

    wait_until(lambda: service.cameras()["mole"].state == "outage", 20)
    answers = [client.request(*one).text for one in asked]
    # YAML's error for this quotes the password.
    service.site_path.write_text(f"mqtt:\n  password: *{PASSWORD}\n")
    with pytest.raises(Exception, match="put quotes around"):
        service.reload()
    answers += [client.request(*one).text for one in asked]
    assert "site.yaml:2: not valid YAML" in client.get("/api/site").json()["problems"][0]
    assert not [text for text in answers if str(service.site_path.parent) in text]
    assert not [text for text in answers if PASSWORD in text]


def test_a_layout_cannot_carry_a_source_and_a_wrong_one_is_not_saved(service, client):
    path, text = "/api/cameras/quay/layout", service.site_path.read_text()
    layout = client.get(path).json()
    outside = {"name": "far", "points": [[900, 0], [990, 0], [990, 90]]}
    for change, cause in (
        ({"source": "http://127.0.0.1:1/"}, "source: Extra inputs"),
        ({"masks": [outside]}, "mask 'far' lies outside"),
        ({"zones": [outside, outside]}, "two zones are called 'far'"),
        ({"landmarks": [landmark(ahead, 0) for ahead in (150, 200, 300, 400)]}, "landmarks"),
    ):
        refused = client.put(path, json=layout | change)
        assert refused.status_code == 422 and cause in refused.json()["detail"]
        assert str(service.site_path.parent) not in refused.text
    assert service.site_path.read_text() == text


def test_metrics_and_health(service, client, monkeypatch):
    wait_until(lambda: service.cameras()["quay"].tracks and service.cameras()["mole"].outages, 20)
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert found["hullsight_tracks", "quay"] == 1 and found["hullsight_passes_total", "quay"] >= 1
    assert found["hullsight_outages_total", "mole"] == 1
    assert found["hullsight_camera_state", "mole", "outage"] == 1
    assert ("hullsight_frame_age_seconds", "quay") in found
    assert client.get("/api/health").status_code == 200
    monkeypatch.setattr("hullsight.server.watch.service._STUCK_S", -100)
    assert client.get("/api/health").status_code == 503


def test_counts_follow_the_sites_day_and_stay_text_in_a_spreadsheet(client):
    day = {"start": "2026-10-25", "end": "2026-10-26"}
    assert len(client.get("/api/counts", params=day).json()["periods"]) == 25
    text = client.get("/api/counts.csv", params={**day, "by": "day"}).text
    assert list(csv.reader(io.StringIO(text)))[1:] == [
        ["2026-10-25", "mole", f"'{MARKUP}", "in", "cargo", "1"],
        ["2026-10-25", "quay", "mouth", "in", "cargo", "25"],
        ["2026-10-25", "quay", "mouth", "in", "ferry", "1"],
        ["2026-10-25", "quay", "mouth", "out", "cargo", "2"],
    ]
    for wrong in {"start": "1980-01-01"}, {"end": "0001-01-01"}, {"camra": "quay"}:
        assert client.get("/api/counts", params=wrong).status_code == 422


def test_the_fit_finds_the_horizon_the_wrong_landmark_and_what_to_add(client):
    def fit(landmarks):
        return client.post("/api/cameras/quay/fit", json={**SIZE, "landmarks": landmarks}).json()

    marks = [landmark(*one) for one in SPREAD]
    good = fit(marks)
    assert good["quality"] == "good" and good["pose"]["height_m"] == pytest.approx(40, abs=0.1)
    assert np.interp(320, *np.transpose(good["horizon"])) == pytest.approx(pixel(24_400, 0)[1], abs=0.2)  # fmt: skip
    assert "add 1 more landmark " in fit(marks[:3])["advice"]

    marks[4]["x"] += 25
    wrong = fit(marks[:6])
    assert wrong["quality"] == "loose" and "Without landmark 5," in wrong["advice"]
    assert np.argmax([one["error_px"] for one in wrong["landmarks"]]) == 4

    left = [landmark(*one) for one in ((130, -65), (140, -20), (400, -200), (420, -60), (220, -70))]
    lopsided = fit(left)
    assert lopsided["quality"] == "loose" and "at the right" in lopsided["advice"]
    assert lopsided["add_at"][0] > 420
    assert fit([*left, landmark(130, 55), landmark(600, 280)])["quality"] == "good"


def test_a_laptop_looks_draws_with_mouse_and_keys_and_saves(browser, service, client):
    with checked_page(browser.new_context(viewport=LAPTOP)) as page:
        visit(page, client, "passages")
        expect(page.locator("#passage-total")).to_contain_text("24 of 30 passages")
        screenshot(page, "passages")
        page.click("#older")
        expect(page.locator("#gallery button")).to_have_count(6)
        page.fill("#passage-filters [name=name]", "img")
        page.keyboard.press("Enter")
        expect(page.locator("#gallery strong")).to_have_text([f"{MARKUP} · ferry"])
        page.click("#gallery button")
        expect(page.locator("#passage")).to_contain_text("Oct 25, 2026, 00:10:00")
        screenshot(page, "passage")

        page.goto(f"{client.base_url}/#counts?last=2026-10-25")
        mouth = page.get_by_role("region", name="quay · mouth")
        expect(mouth.locator("tfoot td")).to_have_text(["26", "2", "28"])
        expect(mouth.get_by_role("img", name="02:00: 1 out")).to_have_count(2)
        screenshot(page, "counts")

        page.locator("#views").get_by_text("Set up").click()
        at = on_screen(page)
        page.click("text=+ Mask")
        for corner in (-9, -9), (200, 0), (200, 40), (0, 40), (0, 0):
            page.mouse.click(*at(*corner))
        page.keyboard.type(f"{MARKUP}\n")
        drag(page, at(200, 40), at(240, 60))
        page.click("text=+ Line")
        for end in (300, 150), (300, 330):
            page.mouse.click(*at(*end))
        page.fill("#direction-0", "seaward")
        # Turned past the diagonal, seaward stays on the same side, which is now above.
        drag(page, at(300, 330), at(600, 200))

        page.locator("#map").press("z")
        for key in "Enter", *["ArrowRight"] * 6, "Enter", *["ArrowDown"] * 6, "Enter", "Enter":
            page.keyboard.press(key)
        page.get_by_title("Point 1", exact=True).press("Shift+ArrowLeft")
        page.get_by_title("Add a point after point 3").press("Enter")
        page.keyboard.press("Delete")
        page.locator("#map").press("Delete")
        page.click("#undo")

        for mark in (landmark(*one) for one in SPREAD[:5]):
            page.click("text=+ Landmark")
            page.mouse.click(*at(mark["x"], mark["y"]))
            page.fill("#latitude", f"{mark['latitude']:.7f}, {mark['longitude']:.7f}")
            page.keyboard.press("Enter")
        expect(page.locator("#fit-quality")).to_contain_text("Good fit: 5 landmarks")
        expect(page.locator("#shapes")).to_contain_text(re.compile(r"Landmark 5off by 0\.\d px"))
        expect(page.locator(".horizon")).to_have_count(1)
        screenshot(page, "editor")
        camera = save(page, service)
        assert np.allclose(camera.masks[MARKUP], [(0, 0), (200, 0), (240, 60), (0, 40)], atol=1.5)
        assert np.allclose(camera.zones["zone_1"], [(319, 180), (361, 180), (361, 221)], atol=1)
        counter = LineCounter(camera.model_copy(update={"zones": {}}))
        crossings = [counter.advance(np.array([440, y - 5, 460, y])) for y in (250, 100)]
        assert crossings[1][0].direction == "seaward"
        assert "# by the crane" in service.site_path.read_text()

        page.locator("#views").get_by_text("Live").click()
        expect(page.get_by_role("article", name="mole")).to_contain_text("No signal")
        expect(page.locator(".frame polygon")).to_have_count(3)
        expect(page.locator(".tracks div")).to_be_visible()
        frame, box = (page.locator(one).first.bounding_box() for one in (".frame", ".tracks div"))
        assert (box["x"] - frame["x"]) / frame["width"] * 640 == pytest.approx(SHIP[0], abs=4)
        screenshot(page, "live")


def test_a_phone_fits_every_view_and_draws_by_touch(browser, service, client):
    context = browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True)
    with checked_page(context) as page:
        visit(page, client, "live")
        views = {"live": ".frame img[src]", "passages": "#gallery img", "counts?last=2026-10-25": "tfoot", "edit": "#map img"}  # fmt: skip
        for view, content in views.items():
            page.evaluate("view => location.hash = view", view)
            expect(page.locator(content).first).to_be_visible()
            shown = "html, header, main:not([hidden]), aside"
            assert page.locator(shown).evaluate_all("all => all.every(one => one.scrollWidth <= 360)")  # fmt: skip
            screenshot(page, f"phone-{view[:4]}")

        page.set_viewport_size(LAPTOP)
        page.evaluate("location.hash = 'counts?last=2026-10-25'")
        labels = page.locator(".columns").first.locator("[data-label]")
        expect(labels).to_have_count(12)
        page.set_viewport_size(PHONE)
        expect(labels).to_have_count(4)
        page.evaluate("location.hash = 'edit'")
        expect(page.locator("#map img")).to_be_visible()

        at, touch = on_screen(page), context.new_cdp_session(page)
        page.tap("text=+ Zone")
        for corner in (100, 150), (300, 150), (300, 300), (100, 300):
            page.touchscreen.tap(*at(*corner))
        page.tap("#finish")
        for kind, x in ("Start", 300), ("Move", 350), ("Move", 400), ("End", None):
            points = [dict(zip("xy", at(x, 300), strict=True))] if x else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.get_by_title("Point 1", exact=True).tap()
        screenshot(page, "phone-zone")
        page.tap("#remove-point")
        page.once("dialog", lambda question: question.dismiss())
        page.locator("#views").get_by_text("Live").tap()
        zone = save(page, service).zones["zone_1"]
        assert np.allclose(zone, [(300, 150), (400, 300), (100, 300)], atol=4)
