"""How many 1080p cameras keep up: python benchmarks/watch_capacity.py VIDEO [--cameras 4]

The start of VIDEO is enlarged to 1080p H.264, at 25 frames a second and 8 Mbit/s, and looped
through MediaMTX to the service with its defaults. A bar code in each frame tells when it was sent,
so the lag is the true age of the newest result. Cameras keep up if each gets 95% of its two passes
a second, no result is ever older than 2 s, and memory stays under 1.5 GB. Their number is doubled,
and then bisected. The cameras and MediaMTX share the cores with the service; their CPU time is
given with that of any other load, which makes a trial that falls behind inconclusive.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import av
import numpy as np
import yaml
from watch_rig import PASSWORD, LoopedCamera, rtsp_server, usage, write_clip

from hullsight.server.watch.service import WatchService
from hullsight.util.parallel import thread_count

FPS, LOOP_S, BITS, BAR_PX = 25, 12, 9, 16
MIN_RATE_HZ, MAX_LAG_S, MAX_MEMORY_MB = 1.9, 2.0, 1.5e9 / 2**20
SETTLING_S = 4


def stamped(video: str):
    with av.open(video) as source:
        for number, frame in enumerate(islice(source.decode(video=0), FPS * LOOP_S)):
            planes = frame.reformat(1920, 1080, "yuv420p").to_ndarray()
            bits = number >> np.arange(BITS) & 1
            planes[:BAR_PX, : BITS * BAR_PX] = np.repeat(16 + 219 * bits, BAR_PX)
            yield av.VideoFrame.from_ndarray(planes, "yuv420p")


def age_s(pixels: np.ndarray, start_s: float) -> float:
    bits = pixels[BAR_PX // 2, BAR_PX // 2 : BITS * BAR_PX : BAR_PX, 1] > 128
    return (time.time() - start_s - (bits @ (1 << np.arange(BITS))) / FPS) % LOOP_S


def busy_s() -> float:
    """The CPU time of the whole machine."""
    user, nice, system, _, _, *rest = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(rest)) / 100


def rate_hz(seen_s: dict[int, float], taken_s: float) -> float:
    """From when each count of passes was first seen. Only whole periods count, since a window cuts
    one short; a silence at either end counts too."""
    later = list(seen_s)[1:]
    if len(later) < 2:
        return len(later) / taken_s
    span_s = seen_s[later[-1]] - seen_s[later[0]]
    return (later[-1] - later[0]) / max(span_s, taken_s - 2 / MIN_RATE_HZ)


def measure(site: Path, start_s: float, seconds: float) -> bool:
    """In a process of its own, whose memory and CPU time are thus the service's."""
    sys.setswitchinterval(0.0005)  # as the command does
    with WatchService(site, site.with_suffix("")) as service:
        deadline_s = time.time() + 20
        while time.time() < deadline_s and not all(c.step for c in service.cameras().values()):
            time.sleep(0.1)
        time.sleep(SETTLING_S)
        used, was_busy_s, began_s, lags_s = usage(), busy_s(), time.time(), []
        seen_s = {name: {} for name in service.cameras()}
        while time.time() < began_s + seconds:
            for number, camera in enumerate(service.cameras().values()):
                seen_s[camera.name].setdefault(camera.passes, time.time())
                pixels = camera.step and camera.step.frame.pixels
                is_fresh = pixels is not None and camera.frame_age_s < LOOP_S / 2
                lags_s.append(age_s(pixels, start_s - 1.3 * number) if is_fresh else np.inf)
            time.sleep(0.05)
        taken_s, after = time.time() - began_s, usage()
        own_s = after["cpu_s"] - used["cpu_s"]
        others_s = busy_s() - was_busy_s - own_s
    rates = [rate_hz(one, taken_s) for one in seen_s.values()]
    keeps_up = min(rates) >= MIN_RATE_HZ and max(lags_s) <= MAX_LAG_S
    keeps_up &= after["peak_mb"] < MAX_MEMORY_MB
    print(
        f"{len(rates):3} cameras: {min(rates):.2f} to {max(rates):.2f} passes a second, "
        f"lag {np.median(lags_s):.2f} s (worst {max(lags_s):.2f}), {after['peak_mb']:.0f} MB, "
        f"{own_s / taken_s:.2f} of {thread_count()} cores (all else {others_s / taken_s:.2f}): "
        + ("keeps up" if keeps_up else "falls behind")
    )
    return keeps_up


def trial(folder: Path, port: int, count: int, seconds: float) -> bool:
    start_s, site = time.time(), folder / f"site{count}.yaml"
    with ExitStack() as opened:
        cameras = {}
        for number in range(count):
            camera = LoopedCamera(folder / "hd.mp4", port, f"c{number}", start_s - 1.3 * number)
            lines = {"fairway": [[1600, 0], [1600, 1080]]}
            cameras[f"c{number}"] = {"source": opened.enter_context(camera).source, "lines": lines}
        site.write_text(yaml.safe_dump({"cameras": cameras}, sort_keys=False))
        call = f"measure(Path({str(site)!r}), {start_s}, {seconds})"
        program = f"from watch_capacity import *; sys.exit(0 if {call} else 3)"
        environment = os.environ | {"PASSWORD": PASSWORD, "OPENCV_FOR_THREADS_NUM": "1"}
        environment.pop("OMP_NUM_THREADS", None)  # it would give the model fewer cores
        status = subprocess.call(
            [sys.executable, "-c", program], cwd=Path(__file__).parent, env=environment
        )
    if status not in (0, 3):
        sys.exit("the trial failed")
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--cameras", type=int, default=4, help="The number to begin with.")
    parser.add_argument("--seconds", type=float, default=20, help="Of each trial.")
    parser.add_argument("--trials", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, rtsp_server(folder := Path(name)) as port:
        rate = {"b": "8M", "maxrate": "8M", "bufsize": "8M", "g": str(2 * FPS)}
        write_clip(stamped(options.video), folder / "hd.mp4", FPS, **rate)
        most, too_many, count = 0, None, options.cameras
        for _ in range(options.trials):
            if trial(folder, port, count, options.seconds):
                most = count
            else:
                too_many = count
            count = (most + too_many) // 2 if too_many else 2 * most
            if count == most:
                break
    print(f"The most that kept up: {most}. The fewest that did not: {too_many}.")


if __name__ == "__main__":
    main()
