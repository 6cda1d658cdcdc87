"""Training batches. An image depends only on the seed, the epoch and its position in the epoch.

So a resumed run, and any number of workers or processes, see the same images.
"""

import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from hullsight.core.geometry import Indices, Pixels, box_sides
from hullsight.datasets.dataset import Sample
from hullsight.imagery.scene import ArrayScene, Window
from hullsight.imagery.sources import RASTER_SUFFIXES, Source
from hullsight.scenes.tiling import Tiling
from hullsight.training.data import cut_outs
from hullsight.training.data.augmentation import Example, compose
from hullsight.training.data.instances import Instances
from hullsight.training.data.mining import HardNegative
from hullsight.training.recipe import Recipe

# An open raster is charged this much, which keeps the number of open files low.
_OPEN_FILE_BYTES = 16 << 20
# A large image gives one crop an epoch for each this many images' worth of its area.
_AREA_PER_CROP = 1.5
_SHIPS_ACROSS_CROP, _MIN_CROP_PX = 2, 192


class Targets(NamedTuple):
    """Every label of a batch, with the index of its image. See `Instances`."""

    images: Tensor
    boxes: Tensor
    classes: Tensor
    hulls: Tensor
    has_bow: Tensor
    loose: Tensor
    ignored: Tensor

    @classmethod
    def of(cls, by_image: Sequence[Instances]) -> Self:
        instances = Instances.concatenate(by_image)
        images = np.repeat(np.arange(len(by_image)), [len(one) for one in by_image])
        return cls(
            torch.from_numpy(images),
            torch.from_numpy(instances.boxes).float(),
            torch.from_numpy(instances.classes),
            torch.from_numpy(instances.hulls).float(),
            *map(torch.from_numpy, (instances.has_bow, instances.loose, instances.ignored)),
        )


class Batch(NamedTuple):
    pixels: Tensor  # [images, height, width, 3], uint8
    targets: Targets


class Batches(torch.utils.data.Dataset[Batch]):
    """Indexed by step, counted over the whole run; gives this process's share of each batch."""

    def __init__(
        self,
        samples: Sequence[Sample],
        classes: Sequence[str],
        recipe: Recipe,
        *,
        hard_negatives: Sequence[HardNegative] = (),
        rank: int = 0,
        processes: int = 1,
        loaders: int = 1,
    ) -> None:
        self._samples, self._classes, self._recipe = samples, classes, recipe
        self._rank, self._processes = rank, processes
        self._tiling = Tiling(recipe.image_size, recipe.sampling)
        self._cache: OrderedDict[int, tuple[Example, int]] = OrderedDict()
        self._cache_bytes_left = recipe.cache_gb * 2**30 / loaders
        self._crop_totals = np.cumsum([self._crops(one) for one in samples])
        if recipe.gentle and recipe.sampling == "crop":
            self._recipe = recipe.model_copy(update={"image_size": self._fitting_side()})
        pixels = math.prod(self._recipe.image_shape)
        crops = recipe.epoch_megapixels * 1e6 / pixels or self._crop_totals[-1]
        self._epoch_size = max(round(crops), 1)
        self.steps_per_epoch = math.ceil(self._epoch_size / recipe.batch_size)
        self._order = (-1, np.zeros(0, np.intp))
        self._hard_negatives = hard_negatives
        self._negative_weights = np.cumsum(
            [
                negative.score * recipe.repeats_of(samples[negative.image].origins)
                for negative in hard_negatives
            ]
        )

    def __getitem__(self, step: int) -> Batch:
        images, instances = zip(*self.images(step), strict=True)
        return Batch(torch.from_numpy(np.stack(images)), Targets.of(instances))

    def images(self, step: int) -> list[tuple[Pixels, Instances]]:
        epoch, index = divmod(step, self.steps_per_epoch)
        first = index * self._recipe.batch_size
        positions = range(first + self._rank, first + self._recipe.batch_size, self._processes)
        return [self._image(epoch, position) for position in positions]

    def close_files(self) -> None:
        """Forked workers must not share an open raster's file position."""
        while self._cache:
            self._cache_bytes_left += self._cache.popitem()[1][1]

    def _image(self, epoch: int, position: int) -> tuple[Pixels, Instances]:
        recipe = self._recipe
        if self._order[0] != epoch:
            self._order = epoch, self._epoch_order(epoch)
        order = self._order[1]
        rng = np.random.default_rng([recipe.seed, epoch, position + 1])
        # The last batch is filled from the start: batch norm is thrown by a small one.
        first = self._hard_negative(rng) or self._example(int(order[position % len(order)]))
        calm = epoch >= recipe.epochs - round(recipe.epochs * recipe.calm_share)
        return compose(
            first,
            lambda: self._hard_negative(rng) or self._example(int(rng.choice(order))),
            recipe,
            rng,
            calm=calm,
            boats=self._boats,
        )

    def _epoch_order(self, epoch: int) -> Indices:
        """Systematic sampling: each image comes up its number of times, rounded up or down."""
        rng = np.random.default_rng([self._recipe.seed, epoch])
        spacing = self._crop_totals[-1] / self._epoch_size
        points = (np.arange(self._epoch_size) + rng.random()) * spacing
        return rng.permutation(self._crop_totals.searchsorted(points, "right"))

    def _hard_negative(self, rng: np.random.Generator) -> Example | None:
        """Now and then a false positive, the more often the surer the model was of it."""
        if not self._hard_negatives or rng.random() >= self._recipe.false_alarms:
            return None
        position = self._negative_weights.searchsorted(rng.uniform(0, self._negative_weights[-1]))
        negative = self._hard_negatives[int(position)]
        return replace(self._example(negative.image), hard_negative=np.array(negative.box))

    @cached_property
    def _boats(self) -> list[cut_outs.CutOut]:
        recipe, overhead = self._recipe, self._recipe.view == "overhead"
        moored = overhead and (recipe.marinas or recipe.rafts)
        if recipe.view == "unknown" or not (recipe.pasted_boats or moored):
            return []
        order = np.random.default_rng(0).permutation(len(self._samples)).tolist()
        labels = {index: self._samples[index].labels for index in order}
        outlined = [i for i in order if any(one.outline is not None for one in labels[i])]
        chosen = outlined if outlined or overhead else order
        examples = ((self._example(index), labels[index]) for index in chosen)
        return cut_outs.collect((one.scene, one.instances, own) for one, own in examples)

    def _example(self, index: int) -> Example:
        if index not in self._cache:
            sample = self._samples[index]
            scene = Source(sample.path).open()
            scale = self._tiling.finest_scale(scene.width, scene.height, scene.pixel_size_m)
            if self._recipe.auto_exposure and isinstance(scene, ArrayScene):
                whole = Window(0, 0, scene.width, scene.height)
                scene = ArrayScene(*scene.exposed(scene.read(whole, (scene.width, scene.height))))
            cost = scene.pixels.nbytes if isinstance(scene, ArrayScene) else _OPEN_FILE_BYTES
            loose = self._recipe.is_loose(sample.origins)
            instances = Instances.of(sample.labels, self._classes, loose=loose)
            self._cache[index] = Example(scene, instances, scale), cost
            self._cache_bytes_left -= cost
        self._cache.move_to_end(index)
        while self._cache_bytes_left < 0 and len(self._cache) > 1:
            self._cache_bytes_left += self._cache.popitem(last=False)[1][1]
        return self._cache[index][0]

    def _scale(self, sample: Sample) -> tuple[float, float]:
        pixel_m = None
        if sample.path.suffix.lower() in RASTER_SUFFIXES:
            with Source(sample.path).open() as scene:
                pixel_m = scene.pixel_size_m
        return self._tiling.finest_scale(sample.width, sample.height, pixel_m)

    def _fitting_side(self) -> int:
        """Small ships get small crops, and so more of them are seen in the same time."""
        sides = [box_sides(one.boxes).max(1) * max(self._scale(one)) for one in self._samples]
        wanted_px = max(_SHIPS_ACROSS_CROP * np.quantile(np.concatenate(sides), 0.9), _MIN_CROP_PX)
        return min(math.ceil(wanted_px / 32) * 32, self._recipe.image_size)

    def _crops(self, sample: Sample) -> float:
        across, down = self._scale(sample)
        area = sample.width * across * sample.height * down / math.prod(self._recipe.image_shape)
        # Further crops would only show the same ships and more empty water.
        most = sum(not label.ignored for label in sample.labels) * self._recipe.crops_per_ship
        crops = max(min(int(area / _AREA_PER_CROP), most), 1)
        return crops * self._recipe.repeats_of(sample.origins)
