"""Starting or resuming a run, in one process or several."""

import logging
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.strategies.ddp import DDPStrategy
from torch.multiprocessing.spawn import ProcessException

from hullsight.core.errors import InputError, TrainingError
from hullsight.exporting.onnx_export import export_onnx
from hullsight.models.metadata import is_checkpoint
from hullsight.networks.checkpoints import load_network
from hullsight.networks.network import Network
from hullsight.training import hardware
from hullsight.training.before_after import BeforeAfter, log_outcome
from hullsight.training.box_losses import check_box_loss
from hullsight.training.config import RunConfig, TrainingData
from hullsight.training.data.mining import mine
from hullsight.training.run_folder import RunFolder
from hullsight.training.trainer import Trainer, initial_network
from hullsight.util import console
from hullsight.util.files import write_bytes
from hullsight.util.malloc import keep_freed_memory

log = logging.getLogger(__name__)


def launch(config: RunConfig, data: TrainingData, path: Path, device: str, *, new: bool) -> None:
    """Trains to the last epoch, exports the best weights and compares them with the parent."""
    check_box_loss(config.architecture.box_loss)
    with ExitStack() as restore:
        fabric_log = logging.getLogger("lightning_fabric")
        restore.callback(fabric_log.setLevel, fabric_log.level)
        fabric_log.setLevel(logging.WARNING)
        fabric = make_fabric(config, device)
        # A run seeds PyTorch, and the caller's own random numbers must not repeat for that.
        gpus = range(torch.cuda.device_count() if fabric.device.type == "cuda" else 0)
        restore.enter_context(torch.random.fork_rng(gpus))
        _run(fabric, config, data, path, new=new)


def _run(fabric: Fabric, config: RunConfig, data: TrainingData, path: Path, *, new: bool) -> None:
    folder = RunFolder(path)
    # Built before the folder is, so that a bad backbone or parent leaves nothing behind.
    resuming = not new and folder.last.exists()
    parent = config.parent if new else folder.start or config.parent
    network = (
        Network(config.architecture, len(config.classes))
        if resuming
        else initial_network(config, parent)
    )
    with folder.locked():
        if new:
            folder.require_unused()
            folder.write_config(config)
        if parent and not resuming and not folder.start:
            folder.keep_start(parent)
        start = folder.start
        folder.write_progress("preparing", 0)
        before_after = BeforeAfter(start, config, data) if start else None
        if start and config.recipe.mined and not folder.false_positives.exists():
            folder.write_false_positives(mine(start, data.train, config.recipe))
        log.info(
            "Training %s on %d images, validating on %d, view: %s",
            *(config.architecture.name, len(data.train), len(data.val), config.recipe.view),
        )
        try:
            fabric.launch(partial(_train, network, config, data, folder, log.getEffectiveLevel()))
        except ProcessException as error:
            cause = str(error).strip().splitlines()[-1]
            raise TrainingError(f"{path}: a training process failed: {cause}") from error
        if folder.rejected.exists():  # a finished run that is resumed is judged again
            folder.rejected.replace(folder.best)
        export_onnx(*load_network(folder.best), folder.export)
        if start and before_after:
            folder.write_progress("comparing", 1)
            outcome = before_after.judge(folder.export)
            if outcome.reverted:
                _revert(folder, start)
            folder.write_outcome(outcome)
            log_outcome(outcome)
        folder.write_progress("done", 1)


def _revert(folder: RunFolder, start: Path) -> None:
    """The folder stands for the starting model again, also to `export`, which prefers `best`."""
    if is_checkpoint(start):
        export_onnx(*load_network(start), folder.export)
    else:
        write_bytes(folder.export, start.read_bytes())
    folder.best.replace(folder.rejected)


def make_fabric(config: RunConfig, device: str) -> Fabric:
    accelerator, processes = hardware.choose_accelerator(device), config.processes
    if config.recipe.batch_size % processes:
        raise InputError(f"the batch size must be a multiple of the {processes} processes")
    devices = {"cuda": torch.cuda.device_count(), "mps": 1}.get(accelerator, processes)
    if processes > devices:
        raise InputError(f"`processes` {processes}: there are only {devices} {accelerator} devices")
    # A timm backbone may hold layers beyond the features that we take.
    unused = config.architecture.backbone is not None
    return Fabric(
        accelerator=accelerator,
        devices=processes,
        precision=hardware.choose_precision(accelerator, config.recipe.mixed_precision),
        strategy=DDPStrategy(start_method="spawn", find_unused_parameters=unused)
        if processes > 1
        else "auto",
        plugins=LightningEnvironment(),
    )


def _train(
    network: Network,
    config: RunConfig,
    data: TrainingData,
    folder: RunFolder,
    log_level: int,
    fabric: Fabric,
) -> None:
    if fabric.world_size > 1:  # in a process of its own
        keep_freed_memory()
        if fabric.is_global_zero:
            console.show_messages(log_level)
        # Spawned processes are handed the same memory, and each needs weights of its own.
        for tensor in (*network.parameters(), *network.buffers()):
            tensor.data = tensor.data.clone()
    Trainer(fabric, network, config, data, folder).run()
