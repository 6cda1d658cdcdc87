"""Time to index a set against its size: python benchmarks/indexing.py"""

import io
import tempfile
import time
from pathlib import Path

from PIL import Image
from timing import machine

from hullsight.datasets.reading import recognise


def main() -> None:
    encoded = io.BytesIO()
    Image.new("RGB", (64, 64)).save(encoded, "JPEG")
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        root, written = Path(folder), 0
        for kind in ("images", "labels"):
            (root / kind).mkdir()
        (root / "data.yaml").write_text("train: images\nnames: [ship]\n")
        for count in (10_000, 100_000):
            for index in range(written, count):
                (root / f"images/{index}.jpg").write_bytes(encoded.getvalue())
                (root / f"labels/{index}.txt").write_text("0 0.5 0.5 0.2 0.1\n")
            written, started = count, time.process_time()
            images = len(recognise(root).splits["train"])
            print(f"{images:7,} images: {time.process_time() - started:.1f} s of processor time")


if __name__ == "__main__":
    main()
