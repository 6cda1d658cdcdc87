"""The default models against what a user would run instead: YOLOv8n in Ultralytics and SAHI.

`make bench DATA=FOLDER` runs it. FOLDER holds the `overhead` and `sentinel2` sets and `video`. It
fails if the two sides find different ships with the same weights.
"""

import argparse
import csv
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import bench_inputs
import interfaces
import numpy as np
import safetensors.torch
import torch
from measuring import Side, ours, peer, ratio, shared, take_turns
from timing import machine, matmul_gflops

import hullsight

VIDEO_S, MIN_AGREEMENT = 30, 0.97
INSTALLS = {"openvino": "", "plain": "onnxruntime"}
JOBS = ("coast", "ports", "images", "video", "launch", "product", "interfaces")


class Bench:
    """It works in the current folder, and makes only the inputs that are not there yet."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.data, self.python, self.rounds = options.data, options.peers, options.rounds
        self.installs, self.disagreements = options.installs, []
        self.images = self.data / "overhead/images/test"
        if not Path("free.onnx").exists():
            self._prepare_peer()
        self.limits = {kind: matmul_gflops(kind) for kind in ("fp32", "bf16", "int8")}
        print(f"{machine()}. Matrix products, in GFLOP/s: {self.limits}")

    def _prepare_peer(self) -> None:
        """A YOLOv8n that knows ships, from the layers that it shares with `csbi-n`."""
        data = bench_inputs.write_subset(self.data / "overhead", Path.cwd() / "subset", 6)
        shutil.rmtree("run", ignore_errors=True)
        run = hullsight.train(data, output="run", arch="yolov8-n", from_model="csbi-n", epochs=2)
        torch.save(safetensors.torch.load_file(run / "best.safetensors"), "weights.pt")
        peer(self.python, "prepare", "weights.pt").run()

    def own(self, *arguments: object, suffix: str = "") -> dict[str, Side]:
        return {f"{name}{suffix}": ours(INSTALLS[name], *arguments) for name in self.installs}

    def detect(self, source: Path, *more: str, suffix: str = "") -> dict[str, Side]:
        return self.own("detect", source, *more, "-o", "ships.csv", suffix=suffix)

    def compare(self, title: str, own: dict[str, Side], theirs: Side | float | None = None) -> None:
        """`theirs` may be the seconds to beat."""
        sides = {"the peer": theirs, **own} if isinstance(theirs, Side) else own
        take_turns(sides, self.rounds)
        print(f"\n## {title}")
        for name, side in sides.items():
            line = f"{name:28} {side.median_s:7.2f} s {side.peak_mb:6.0f} MB"
            line += f" {sum(map(len, side.found.values())):6} boxes"
            if name in own:
                gflops, precision = side.work
                line += f"  {gflops / side.median_s / self.limits[precision]:4.0%} of {precision}"
                if theirs:
                    line += f"  {ratio(getattr(theirs, 'times_s', theirs), side.times_s)}"
            print(line, flush=True)

    def scene(self, name: str, port_rows: int) -> Path:
        return _made(name, partial(bench_inputs.write_tile, self.data / "sentinel2", port_rows))

    def against_sahi(self, title: str, scene: Path) -> None:
        """SAHI cannot read the scene itself, so it is given an 8-bit copy, made beforehand."""
        rgb = _made(f"{scene.stem}-rgb.tif", partial(bench_inputs.write_stretched, scene))
        self.compare(title, self.detect(scene), peer(self.python, "scene", "free.pt", rgb))

    def job_coast(self) -> None:
        self.against_sahi("A tile that is a twelfth ports", self.scene("coast.tif", 1))

    def job_ports(self) -> None:
        self.against_sahi("A tile that is all ports", self.scene("ports.tif", 12))

    def job_images(self) -> None:
        theirs = peer(self.python, "predict", "free.pt", self.images)
        alike = self.detect(self.images, "-m", "free.onnx", suffix=", the peer's weights")
        self.compare("The overhead test images", self.detect(self.images) | alike, theirs)
        for name, side in alike.items():
            counts = shared(theirs.found, side.found), shared(side.found, theirs.found)
            print("{}: {} of their {} ships; they, {} of our {}".format(name, *sum(counts, ())))
            if any(not total or hits < MIN_AGREEMENT * total for hits, total in counts):
                self.disagreements.append(name)

    def job_video(self) -> None:
        """Unchanged parts of a frame are not searched, so a camera that moves costs more."""
        for name, seconds in (("two-boats-crossing.mp4", VIDEO_S), ("rolling-deck.mp4", 10)):
            video = _made(name, partial(bench_inputs.write_hd, self.data / "video" / name, seconds))
            own = self.own("track", video, "-o", "tracks.txt")
            self.compare(f"{seconds} s of {name} at 1080p, against real time", own, seconds)

    def job_launch(self) -> None:
        theirs = peer(self.python, "predict", "free.pt", self.harbour())
        self.compare("Launch to the first image's result", self.detect(self.harbour()), theirs)

    def job_product(self) -> None:
        product = _made("product", partial(bench_inputs.write_product, self.scene("coast.tif", 1)))
        self.compare("The coastal tile as JPEG 2000 band files", self.detect(product))

    def job_interfaces(self) -> None:
        print("\n## The APIs and the page")
        for measure in (interfaces.time_python, interfaces.time_http):
            measure(self.harbour(), self.scene("coast.tif", 1))

    def job_training(self) -> None:
        """The first epoch warms up, and each later one is a round."""
        data, epochs = Path("subset/data.yaml").absolute(), self.rounds + 1
        theirs = peer(self.python, "train", data, epochs)
        settings = ["mosaic=1", "calm_share=0", "sampling=fit", f"validate_every={epochs}"]
        shutil.rmtree("our-run", ignore_errors=True)
        arguments = [data, "--arch", "yolov8-n", "-o", "our-run", "--epochs", epochs]
        own = ours("onnxruntime", "train", *arguments, *(f"--set={one}" for one in settings))
        own.run()
        theirs.run()
        their_s = json.loads(Path("peer.json").read_text())[1:]
        rows = list(csv.DictReader(Path("our-run/metrics.csv").read_text("utf-8-sig").splitlines()))
        own_s = [float(row["train_s"]) for row in rows[1:]]
        print(f"\n## An epoch of {len(list(data.parent.glob('images/train/*')))} images at 416 px")
        for name, side, times_s in (("Ultralytics", theirs, their_s), ("Hullsight", own, own_s)):
            print(f"{name:28} {np.median(times_s):7.2f} s {side.peak_mb:6.0f} MB")
        print(f"Hullsight against Ultralytics: {ratio(their_s, own_s)}")

    def harbour(self) -> Path:
        """The harbour picture with the most ships."""
        labels = (self.data / "overhead/labels/test").glob("harbour*")
        busiest = max(sorted(labels), key=lambda path: path.stat().st_size)
        return next(self.images.glob(f"{busiest.stem}.*"))


def _made(name: str, write) -> Path:
    if not Path(name).exists():
        write(unfinished := Path(f"unfinished-{name}"))
        unfinished.rename(name)
    return Path(name)


def main() -> None:
    def absolute(name: str) -> Path:
        return Path(name).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=absolute)
    parser.add_argument("peers", type=absolute, help="the Python of the peers' environment")
    parser.add_argument("--folder", type=absolute, help="keeps the inputs, 3 GB, for another run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--installs", nargs="+", choices=INSTALLS, default=INSTALLS)
    parser.add_argument("--jobs", nargs="+", choices=(*JOBS, "training"), default=JOBS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.folder or Path(temporary)).mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        bench = Bench(options)
        for job in options.jobs:
            getattr(bench, f"job_{job}")()
    if bench.disagreements:
        sys.exit(f"The two sides found different ships: {'; '.join(bench.disagreements)}")


if __name__ == "__main__":
    main()
