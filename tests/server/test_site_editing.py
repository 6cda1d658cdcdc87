"""Saving a layout changes that camera's shapes, and nothing else in the site file."""

import random
import re

import pytest

from hullsight.core.errors import InputError
from hullsight.server.schemas import NotReadyError
from hullsight.server.watch.site_editing import Layout, layout_of, save_layout, stored_camera
from hullsight.server.watch.site_file import read_site_file

SITE = """\
Harbour cameras
# one
cameras:
    north:   # two
        source: "rtsp://admin:p#ss @127.0.0.1/${STREAM}"  # three
        Image Width: 1920
        image_height: 1080
        masks: &captions
            clock: [[0, 0], [300.0, 0], [300, 040]]   # four
            # five
            crane: &crane
            - [10, 10]  # six
            # seven - eight
            - - 90
              - 10
            - [90, 90]
        # nine
        Lines:
            mouth:
                points: [[900, 100],  # ten
                         [900, 800]]
                directions: [in, out]
            no: [[5, 500], [700, 500]]
        zones:   # eleven
        landmarks:
          - {x: 1, y: 2, longitude: 10.50, latitude: 55}  # twelve
          - x: 2  # thirteen
            y: 3
            longitude: 10,6
            latitude: 55.1
          # fourteen
          - {x: 3, y: 4, longitude: 10.7, latitude: 55.2, height_m: 4}
          - {x: 4, y: 5, longitude: 10.8, latitude: 55.3}

    # fifteen
    south: &south
        source: >-
            rtsp://127.0.0.1/south
        masks: *captions
        zones: {berth: *crane, "a: b": [[1, 1], [50, 1], [50, 50]]}
    twin: *south
    flow: {source: "rtsp://127.0.0.1/flow", masks: {}}  # sixteen
    last:
        source: |-
            rtsp://127.0.0.1/last
    bare: rtsp://u:${STREAM}@127.0.0.1/bare  # seventeen"""
NAMES = ["null", "a: b", "#1", "*x", "Ærø kai", "045", "${STREAM}", "'", "- x", "[", "1,5", "<<"]
TRIANGLE = [(5, 5), (60, 5), (60, 70.5)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM", "main")
    (tmp_path / "site.yaml").write_text(SITE)
    return tmp_path / "site.yaml"


def opened(site, camera):
    return layout_of(stored_camera(site, camera), (1920, 1080)).model_dump()


def save(site, camera, layout, check=lambda site: None):
    save_layout(site, camera, Layout(**layout), check)


def comments(text):
    return sorted(re.findall(r"(?<!\S)# [a-z -]*[a-z]", text))


def change_at_random(layout, chance):
    kind = chance.choice(["masks", "zones", "lines", "landmarks"])
    items, action = layout[kind], chance.choice(["add", "remove", "move", "rename"])
    name = chance.choice([one for one in NAMES if one not in [i.get("name") for i in items]])
    if kind == "landmarks":
        if items and action != "add":
            items.pop(chance.randrange(len(items)))
        while len(items) < 4 or (action == "add" and chance.random() < 0.5):
            new = {"x": chance.random(), "y": 7, "longitude": -3.5, "latitude": 1e-05}
            items.insert(chance.randint(0, len(items)), {**new, "height_m": None})
        if action == "rename":
            items.clear()
    elif action == "add" or not items:
        line = {"points": TRIANGLE[:2], "directions": chance.choice([None, (name, "out")])}
        items.append({"name": name, **(line if kind == "lines" else {"points": TRIANGLE[:]})})
    elif action == "remove":
        items.pop(chance.randrange(len(items)))
    elif action == "rename":
        chance.choice(items)["name"] = name
    else:
        points = chance.choice(items)["points"]
        points[0] = points[0][0] - 1, points[0][1]
        if kind != "lines" and len(points) == 3:
            points.insert(0, tuple((a + b) / 2 for a, b in zip(points[0], points[-1], strict=True)))


@pytest.mark.parametrize("camera", ["north", "south", "twin", "flow", "last", "bare"])
def test_any_edit_reads_back_and_keeps_the_comments_and_the_other_cameras(site, camera):
    chance, before = random.Random(camera), read_site_file(site).cameras
    layout = opened(site, camera)
    for _ in range(8):
        change_at_random(layout, chance)
    save(site, camera, layout)
    saved = opened(site, camera)
    for kind in "masks", "zones", "lines":
        assert {one["name"]: one for one in saved[kind]} == {o["name"]: o for o in layout[kind]}
    assert saved["landmarks"] == layout["landmarks"]
    after = read_site_file(site).cameras
    assert after.pop(camera).source == before.pop(camera).source
    assert after == before
    assert comments(site.read_text()) == comments(SITE)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_only_the_changed_text_changes_and_the_file_keeps_its_mode_and_link(site, end):
    typed = "\ufeff" + SITE.replace("\n", end)
    site.write_bytes(typed.encode())
    site.chmod(0o600)
    link = site.with_name("link.yaml")
    link.symlink_to(site)
    layout = opened(link, "north")
    layout["lines"][0]["directions"] = "in", "to sea"
    layout["lines"][1]["name"] = "yes"
    layout["zones"].append({"name": "berth", "points": TRIANGLE})
    save(link, "north", layout)
    zone = f"# eleven{end}          berth: [[5, 5], [60, 5], [60, 70.5]]"
    expected = typed.replace("out]", "to sea]").replace("no:", "yes:").replace("# eleven", zone)
    assert site.read_bytes() == expected.encode()
    assert link.is_symlink() and site.stat().st_mode & 0o777 == 0o600


def test_an_edit_made_meanwhile_is_kept_or_stops_the_save(site):
    layout = opened(site, "north")
    layout["lines"].pop()
    site.write_text(SITE.replace("/flow", "/new"))
    save(site, "north", layout)
    assert "/new" in site.read_text() and "no:" not in site.read_text()
    with pytest.raises(NotReadyError, match="changed elsewhere"):
        save(site, "north", layout)

    layout = {**opened(site, "north"), "lines": []}
    with pytest.raises(NotReadyError, match="changed elsewhere"):
        save(site, "north", layout, lambda _: site.write_text(SITE))
    bow_tie = {"name": "bow tie", "points": [(0, 0), (9, 9), (9, 0), (0, 9)]}
    with pytest.raises(InputError, match="zone 'bow tie' crosses itself"):
        save(site, "north", {**opened(site, "north"), "zones": [bow_tie]})
    assert site.read_text() == SITE and list(site.parent.iterdir()) == [site]
