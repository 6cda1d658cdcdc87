"""Writing DOTA labels."""

from hullsight.datasets.dataset import Dataset
from hullsight.datasets.writers import Files, four_corners


def dota_files(dataset: Dataset) -> Files:
    for split, samples in dataset.splits.items():
        for sample in samples:
            lines = [
                " ".join(f"{value:.2f}" for value in four_corners(label).ravel())
                + f" {'-'.join(label.name.split())} {int(label.difficult)}\n"
                for label in sample.labels
            ]
            yield f"{split}/labelTxt/{sample.path.stem}.txt", "".join(lines)
