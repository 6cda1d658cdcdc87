"""The Python API, the HTTP API and the page's tiles, each on a small and a large input."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from socket import create_server

import httpx

import hullsight
from hullsight.server.tiles import TILE_PX

SMALL_REPEATS = 10


def taken_s(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_calls(name: str, detect: Callable[[Path], object], small: Path, large: Path) -> None:
    first_s, *later_s = (taken_s(partial(detect, small)) for _ in range(1 + SMALL_REPEATS))
    print(f"{name}, one image: {first_s:.2f} s at first, then {statistics.median(later_s):.3f} s")
    print(f"{name}, the coastal tile: {taken_s(partial(detect, large)):.1f} s", flush=True)


def time_python(small: Path, large: Path) -> None:
    detect = partial(hullsight.detect, model=hullsight.load_detector("overhead"))
    time_calls("Python", detect, small, large)
    print(f"Python, one image, loading anew: {taken_s(partial(hullsight.detect, small)):.2f} s")


def time_http(small: Path, large: Path) -> None:
    jobs = []

    def detect(path: Path) -> None:
        """From the start of the upload until the ships have been fetched."""
        with path.open("rb") as file:
            job = client.post("/jobs", params={"name": path.name}, content=file).json()
        while job["status"] in ("queued", "running"):
            time.sleep(0.01 if path == small else 0.1)
            job = client.get(f"/jobs/{job['id']}").json()
        client.get(f"/jobs/{job['id']}/ships").raise_for_status()
        jobs.append(job)

    def tile(level: int, column: int, row: int) -> None:
        client.get(f"/jobs/{jobs[-1]['id']}/tiles/{level}/{column}/{row}").raise_for_status()

    with serving() as client:
        time_calls("HTTP", detect, small, large)
        times_s = [
            taken_s(partial(tile, level, column, 0))
            for level in range(6)
            for column in range(-(-jobs[-1]["width"] // (TILE_PX << level)))
        ]
    median_ms, most_ms = 1000 * statistics.median(times_s), 1000 * max(times_s)
    print(f"The page's tiles, {len(times_s)} of them: {median_ms:.0f} ms, at most {most_ms:.0f} ms")


@contextmanager
def serving() -> Iterator[httpx.Client]:
    with create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hullsight", "serve", f"--port={port}", "--folder", folder]
        transport = httpx.HTTPTransport(retries=8)  # until it listens
        url = f"http://127.0.0.1:{port}/api"
        with (
            subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
            httpx.Client(base_url=url, transport=transport, timeout=300) as client,
        ):
            try:
                client.get("/health").raise_for_status()
                yield client
            finally:
                server.terminate()
