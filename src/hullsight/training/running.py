"""A PyTorch network as a detector, for validation and for checkpoints that have no export yet."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch

from hullsight.inference.detector import Runner, Tensor
from hullsight.networks.network import DecodedNetwork, Network


def torch_runner(
    network: Network, autocast: Callable[[], AbstractContextManager[object]] = nullcontext
) -> Runner:
    decoded = DecodedNetwork(network).eval()
    device = next(network.parameters()).device

    def run(images: Tensor) -> list[Tensor]:
        batch = torch.from_numpy(images).to(device, memory_format=torch.channels_last)
        with torch.no_grad(), autocast():
            return [output.cpu().numpy() for output in decoded(batch)]

    return run
