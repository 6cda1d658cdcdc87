"""The training loop of one process."""

import copy
import json
import logging
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import torch
from lightning_fabric import Fabric
from torch import Tensor
from torch.utils.data import DataLoader

from hullsight.core.errors import TrainingError
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.differences import counted
from hullsight.evaluation.prediction import predict
from hullsight.evaluation.scoring import LOWEST_SCORE, Report, score
from hullsight.inference.backends.pytorch import torch_proposer
from hullsight.inference.detector import NetworkDetector
from hullsight.models.metadata import ModelMetadata
from hullsight.networks import checkpoints
from hullsight.networks.complexity import count_gflops, count_parameters
from hullsight.networks.network import Network
from hullsight.networks.timm_backbone import TimmBackbone
from hullsight.training import anchoring, plots
from hullsight.training.config import RunConfig, TrainingData
from hullsight.training.data.loader import Batch, Batches, Targets
from hullsight.training.losses import detection_losses
from hullsight.training.optim import EMA, build_optimiser, rate_factor
from hullsight.training.recipe import INHERITED_SETTINGS
from hullsight.training.run_folder import HISTORY_KEY, EpochRow, RunFolder, history_properties
from hullsight.training.tensorboard import write_events
from hullsight.util.parallel import thread_count
from hullsight.util.progress import Progress

log = logging.getLogger(__name__)

_MAX_GRADIENT_NORM = 10.0
_MAX_WORKERS = 8
# Drawing the curves can take longer than an epoch on a small dataset.
_REDRAW_S = 10.0
_LIVE = f"{checkpoints.TRAINER_PREFIX}live/"
_OPTIMISER = f"{checkpoints.TRAINER_PREFIX}optimiser/"
_SCALER_KEY = "hullsight_scaler"


def initial_network(config: RunConfig, parent: Path | None) -> Network:
    torch.manual_seed(config.recipe.seed)
    inherited = parent and checkpoints.load_weights(parent)[1].architecture.backbone
    download = inherited != config.architecture.backbone
    network = Network(config.architecture, len(config.classes), download=download)
    if parent:
        checkpoints.transfer(parent, network, config.classes)
    if parent and config.nearest_classes:
        anchoring.seed_classes(network, config.classes, parent, config.nearest_classes)
    return network


class Trainer:
    def __init__(
        self,
        fabric: Fabric,
        network: Network,
        config: RunConfig,
        data: TrainingData,
        folder: RunFolder,
    ) -> None:
        self._fabric, self._config, self._data, self._folder = fabric, config, data, folder
        self._drawn_s = time.monotonic()
        recipe = self._recipe = config.recipe
        self._metadata = ModelMetadata(
            architecture=config.architecture,
            classes=config.classes,
            training_data=config.training_data,
            parameters=count_parameters(network),
            gflops=count_gflops(network),
            **recipe.model_dump(include={*INHERITED_SETTINGS, "view", "terms"}),
        )
        if isinstance(network.backbone, TimmBackbone):
            network.backbone.freeze(recipe.frozen_stride)
        self._network = network.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ema = EMA(network, recipe.ema_decay)
        self._teacher = self._load_teacher() if recipe.distil_weight or recipe.blend else None
        fast_bf16 = getattr(fabric.strategy.precision, "precision", "") == "bf16-mixed"
        optimiser = build_optimiser(network, recipe, fast_bf16)
        self._model, self._optimiser = fabric.setup(network, optimiser)
        # On a CPU the cores are better spent on the network than on loading ahead.
        # Among several processes, Fabric has set the thread count to this one's share.
        self._workers = 0 if fabric.device.type == "cpu" else min(thread_count() - 1, _MAX_WORKERS)
        self._batches = Batches(
            data.train,
            config.classes,
            recipe,
            hard_negatives=folder.read_false_positives() if recipe.mined else (),
            rank=fabric.global_rank,
            processes=fabric.world_size,
            loaders=max(self._workers, 1),
        )
        self._history: list[EpochRow] = []
        self._logged, self._reported_s = 0, 0.0

    def run(self) -> None:
        if self._folder.last.exists():
            self._restore()
        per_epoch, epochs = self._batches.steps_per_epoch, self._recipe.epochs
        start, total = len(self._history) * per_epoch, epochs * per_epoch
        if self._fabric.is_global_zero and not self._folder.batch_image.exists():
            drawn = self._batches.images(0)
            plots.draw_batch(self._folder.batch_image, drawn, self._config.classes)
        self._batches.close_files()
        loader = DataLoader(
            self._batches,
            batch_size=None,
            sampler=range(start, total),
            num_workers=self._workers,
            pin_memory=self._fabric.device.type == "cuda",
            worker_init_fn=_keep_to_one_core,
        )
        steps = enumerate(loader, start)
        progress = Progress("Training", total, start)
        for epoch in range(len(self._history) + 1, epochs + 1):
            if self._fabric.broadcast(self._has_stalled()):
                log.info("Stopping early: no better score in %d epochs", self._recipe.patience)
                break
            started_s = time.monotonic()
            progress.label = f"Epoch {epoch}/{epochs}"
            row = {"epoch": epoch, **self._train_epoch(epoch, islice(steps, per_epoch), progress)}
            row["train_s"] = time.monotonic() - started_s
            if epoch % self._recipe.validate_every == 0 or epoch == epochs:
                row |= self._validate()
            self._history.append(row)
            if self._fabric.is_global_zero:
                self._save()
                log.info("Epoch %d/%d: %s", epoch, epochs, _summary(row, len(self._data.val)))
        if self._fabric.is_global_zero:
            self._write_history(draw=True)

    def step(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """One update of the weights. Returns the parts of the loss."""
        factor = rate_factor(step, self._batches.steps_per_epoch, self._recipe)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
        device, early = self._fabric.device, batch.pixels.is_pinned()
        images = batch.pixels.to(device, non_blocking=early).float().div_(255).permute(0, 3, 1, 2)
        targets = Targets(*(part.to(device, non_blocking=early) for part in batch.targets))
        predictions = self._model(images)
        losses = detection_losses(predictions, targets, self._config.architecture, self._recipe)
        if self._teacher and self._recipe.distil_weight:
            with self._fabric.autocast():
                taught = self._teacher(images)
            distilled = anchoring.distillation_loss(predictions, taught, targets)
            losses["distil"] = self._recipe.distil_weight * distilled
        # SGD's customary rates assume a loss that is summed over the batch.
        weight = self._recipe.batch_size if self._recipe.optimiser == "sgd" else 1
        self._fabric.backward(torch.stack(list(losses.values())).sum() * weight)
        self._fabric.clip_gradients(
            self._model,
            self._optimiser,
            max_norm=_MAX_GRADIENT_NORM * weight,
            error_if_nonfinite=False,
        )
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._ema.update(step)
        return {name: part.detach() for name, part in losses.items()}

    def _load_teacher(self) -> Network:
        if not self._folder.start:
            raise TrainingError(f"{self._folder.path}: its copy of the starting model is gone")
        teacher = self._ema.network
        if self._folder.last.exists():
            teacher = initial_network(self._config, self._folder.start)
        teacher = copy.deepcopy(teacher).eval().requires_grad_(False)
        return teacher.to(self._fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    def _train_epoch(
        self, epoch: int, steps: Iterator[tuple[int, Batch]], progress: Progress
    ) -> EpochRow:
        # Seeded here, so that a backbone's dropout is the same after a resume.
        torch.manual_seed((self._recipe.seed << 32) + (epoch << 12) + self._fabric.global_rank)
        self._model.train()
        if self._recipe.gentle:
            anchoring.freeze_norm_statistics(self._network)
        totals: EpochRow = {}
        for step, batch in steps:
            losses = self.step(batch, step)
            means = self._fabric.strategy.all_reduce(torch.stack(list(losses.values()))).cpu()
            self._require_finite([means], "loss")
            for name, mean in zip(losses, means.tolist(), strict=True):
                totals[f"{name}_loss"] = totals.get(f"{name}_loss", 0) + mean
            if self._fabric.is_global_zero:
                self._advance(progress)
        self._require_finite(list(self._network.state_dict().values()), "weights")
        row = {name: total / self._batches.steps_per_epoch for name, total in totals.items()}
        return row | {"learning_rate": max(group["lr"] for group in self._optimiser.param_groups)}

    def _advance(self, progress: Progress) -> None:
        progress.advance()
        if time.monotonic() - self._reported_s >= 1:
            self._reported_s = time.monotonic()
            self._folder.write_progress("training", progress.done / progress.total)

    def _has_stalled(self) -> bool:
        validated = [row for row in self._history if "map50" in row]
        if not self._recipe.patience or not validated:
            return False
        return (
            validated[-1]["epoch"] - max(validated, key=_fitness)["epoch"] >= self._recipe.patience
        )

    def _require_finite(self, tensors: list[Tensor], what: str) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
            raise TrainingError(
                f"{self._folder.path}: the {what} became non-finite in epoch "
                f"{len(self._history) + 1}; earlier checkpoints are intact. "
                "Start a new run with a lower learning_rate"
            )

    def _validate(self) -> EpochRow:
        """Scores the averaged weights as `detect` runs them, and keeps them if they are best."""
        if not self._fabric.is_global_zero:
            return {}
        network = self._ema.network
        if self._teacher and self._recipe.blend:
            network = copy.deepcopy(network)
            checkpoints.move_towards(network, self._teacher, self._recipe.blend)
        report = self._score(network)
        self._metadata = self._metadata.model_copy(update={"confidence": report.confidence})
        # Where no label has a type, there is no mean over the types.
        scores = report if report.labels else report.any_type
        row = scores.model_dump(include={"precision", "recall", "f1", "map50", "map50_95"})
        if _fitness(row) >= max(map(_fitness, self._history), default=0):
            state = network.state_dict()
            checkpoints.save_tensors(self._folder.best, state, self._metadata.properties())
        return row | {"confidence": report.confidence}

    def _score(self, network: Network) -> Report:
        propose = torch_proposer(network, self._fabric.autocast)
        detector = NetworkDetector(self._metadata, propose)
        predictions = predict(self._data.scored(self._recipe), detector, LOWEST_SCORE)
        comparisons = [Comparison(one, self._data.untyped) for one in predictions]
        return score(comparisons, self._config.classes, self._recipe.confidence).report

    def _save(self) -> None:
        tensors = dict(self._ema.network.state_dict())
        tensors |= {_LIVE + name: one for name, one in self._network.state_dict().items()}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{index}/{name}": one for name, one in state.items()}
        properties = self._metadata.properties() | history_properties(self._history)
        properties[_SCALER_KEY] = json.dumps(self._fabric.strategy.precision.state_dict())
        checkpoints.save_tensors(self._folder.last, tensors, properties)
        self._write_history(draw=time.monotonic() - self._drawn_s >= _REDRAW_S)

    def _write_history(self, *, draw: bool) -> None:
        self._folder.write_metrics(self._history)
        write_events(self._folder.tensorboard, self._history, start=self._logged)
        self._logged = len(self._history)
        if draw:
            plots.draw_curves(self._folder.curves, self._history)
            self._drawn_s = time.monotonic()

    def _restore(self) -> None:
        tensors, properties = checkpoints.load_tensors(self._folder.last)
        self._metadata = ModelMetadata.from_properties(properties, self._folder.last)
        self._history = json.loads(properties[HISTORY_KEY])
        names = self._network.state_dict()
        self._ema.network.load_state_dict({name: tensors[name] for name in names})
        self._network.load_state_dict({name: tensors[_LIVE + name] for name in names})
        optimiser = self._optimiser.state_dict()
        parameters = [one for group in self._optimiser.param_groups for one in group["params"]]
        for key, tensor in tensors.items():
            if key.startswith(_OPTIMISER):
                index, name = key.removeprefix(_OPTIMISER).split("/")
                # Memory layout decides the order of sums, so it must be as in an unbroken run.
                like = parameters[int(index)] if tensor.ndim else tensor
                state = optimiser["state"].setdefault(int(index), {})
                state[name] = torch.empty_like(like).copy_(tensor)
        self._optimiser.load_state_dict(optimiser)
        if scaler := json.loads(properties[_SCALER_KEY]):
            self._fabric.strategy.precision.load_state_dict(scaler)
        log.info("Resuming after epoch %d", len(self._history))


def _keep_to_one_core(_worker: int) -> None:
    cv2.setNumThreads(0)


def _fitness(row: EpochRow) -> float:
    return row.get("map50", 0) + row.get("map50_95", 0)


def _summary(row: EpochRow, val_images: int) -> str:
    loss = sum(value for name, value in row.items() if name.endswith("_loss"))
    text = f"loss {loss:.3f}, {row['train_s']:.0f} s"
    if "map50" in row:
        text += f", val mAP50 {row['map50']:.3f}, mAP50-95 {row['map50_95']:.3f}"
        text += f" on {counted(val_images, 'image')}"
    return text
