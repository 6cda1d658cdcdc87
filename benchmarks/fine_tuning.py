"""Fine-tuning on 20 images: python benchmarks/fine_tuning.py DATA OUT CASE [--from MODEL]

DATA holds the datasets `shore`, `shore-more`, `overhead` and `overhead-more`. A case writes 20
images of one source under OUT, and fine-tunes on them with the default options. It compares the
result with its parent on that source's other images, and on the parent's own test split.

The bundled models have seen Airbus's images, so that case needs `--from`, such as the
`overhead.onnx` of release 0.1.0.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import hullsight
from hullsight.datasets.dataset import Sample
from hullsight.datasets.reading import read_dataset
from hullsight.datasets.writing import write_dataset
from hullsight.evaluation.differences import ModelComparison
from hullsight.util.malloc import keep_freed_memory

IMAGES = 20
# The view, the source and, for a camera, the day: the only ones with 20 frames.
CASES = {
    "webcam6-17": ("shore", "webcam6", "2022-07-17"),
    "webcam6-19": ("shore", "webcam6", "2022-07-19"),
    "webcam7-17": ("shore", "webcam7", "2022-07-17"),
    "webcam7-19": ("shore", "webcam7", "2022-07-19"),
    "airbus": ("overhead", "airbus", None),
}


def write_case(data: Path, case: str, folder: Path) -> None:
    """`train` gets images spread over the day or the training split; `test`, all the others."""
    view, source, day = CASES[case]
    dataset = read_dataset(data / f"{view}-more")

    def images(*splits: str) -> list[Sample]:
        own = (one for split in splits for one in dataset.splits[split] if one.source == source)
        return sorted(own, key=lambda one: one.path.name)

    if day:
        pool = [one for one in images("val", "test") if day in one.path.name]
        test = [one for one in images("val", "test") if day not in one.path.name]
    else:
        pool, test = images("train"), images("test")
    train = [pool[index] for index in np.linspace(0, len(pool) - 1, IMAGES).round().astype(int)]
    write_dataset(replace(dataset, splits={"train": train, "test": test}), folder, "coco")


def show(name: str, compared: ModelComparison) -> None:
    (paired,) = compared.against_first.values()
    for one in paired.differences:
        print(
            f"{name} ({paired.images} images, {paired.ships} ships), {one.metric}: {one.before:.3f}"
            f" to {one.after:.3f}, {one.value:+.3f} ({one.low:+.3f} to {one.high:+.3f})"
        )
    for model, report in compared.reports.items():
        print(
            f"  {model}: precision {report.precision:.3f}, recall {report.recall:.3f}, "
            f"{report.false_positives_per_image:.2f} false positives an image",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--from", dest="parent")
    options = parser.parse_args()
    view = CASES[options.case][0]
    if view == "overhead" and not options.parent:
        parser.error(f"{options.case} needs --from, a model that has not seen it")
    parent = options.parent or "shore"
    dataset, run = (options.out / options.case / name for name in ("dataset", "run"))
    write_case(options.data, options.case, dataset)
    keep_freed_memory()
    wall_s, cpu_s = time.monotonic(), time.process_time()
    hullsight.train(dataset, from_model=parent, output=run)
    print(f"Trained in {time.monotonic() - wall_s:.0f} s, {time.process_time() - cpu_s:.0f} CPU-s")
    print((run / "comparison.json").read_text())
    show(options.case, hullsight.evaluate(dataset, [parent, run], ignore_types=True))
    show(f"{view} test", hullsight.evaluate(options.data / view, [parent, run], split="test"))


if __name__ == "__main__":
    main()
