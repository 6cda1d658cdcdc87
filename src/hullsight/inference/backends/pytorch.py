"""A PyTorch network as a detector, for validation and for checkpoints that have no export yet."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch

from hullsight.core.errors import InputError
from hullsight.inference.detector import Proposer, Runner, Tensor, network_input
from hullsight.networks.network import DecodedNetwork, Network

_Autocast = Callable[[], AbstractContextManager[object]]


def torch_device(asked: str) -> str:
    has_cuda = asked != "cpu" and torch.cuda.is_available()
    if asked == "cuda" and not has_cuda:
        raise InputError("`device` cuda: PyTorch cannot use CUDA here")
    return "cuda" if has_cuda else "cpu"


def torch_runner(network: Network, autocast: _Autocast = nullcontext) -> Runner:
    decoded = DecodedNetwork(network).eval()
    device = next(network.parameters()).device

    def run(images: Tensor) -> list[Tensor]:
        batch = torch.from_numpy(images).to(device, memory_format=torch.channels_last)
        with torch.no_grad(), autocast():
            return [output.cpu().numpy() for output in decoded(batch)]

    return run


def torch_proposer(network: Network, autocast: _Autocast = nullcontext) -> Proposer:
    run = torch_runner(network, autocast)
    return lambda pixels, _: [output[0] for output in run(network_input(pixels))]
