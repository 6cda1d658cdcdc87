"""Tracking 1080p against real time: python benchmarks/tracking_speed.py VIDEO

The start of VIDEO is enlarged to 1080p H.264 at 25 frames a second and 8 Mbit/s, and tracked by
the command with its defaults. The time is that of the whole process.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from bench_inputs import write_hd
from timing import machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--model", default="shore")
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hd.mp4")
        with av.open(options.video) as source:
            write_hd(source.decode(video=0), path, options.seconds)
        started = time.perf_counter()
        command = [sys.executable, "-m", "hullsight", "track", path, "-o", Path(folder, "out.csv")]
        command += ["-m", options.model]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        taken_s = time.perf_counter() - started
    print(f"{machine()}\n{said.splitlines()[-1]}")
    print(f"{taken_s:.1f} s, {options.seconds / taken_s:.2f} times as fast as real time")


if __name__ == "__main__":
    main()
