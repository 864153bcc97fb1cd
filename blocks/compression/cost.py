"""What a network costs: size, arithmetic and time."""

import copy
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from blocks.compression.probing import evaluating, noise_image

BYTES_PER_VALUE = 4
LEAST_RUNS = 3


@dataclass(frozen=True)
class Cost:
    parameters: int
    megabytes: float
    """Of the whole state in float32, in millions of bytes."""
    gflops: float
    """For one image: twice the multiply-adds of convolutions and matrix products."""


def cost_of(network: nn.Module, channels: int, image_size: int) -> Cost:
    with evaluating(network), torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(noise_image(network, channels, image_size))
    return Cost(
        parameters=parameters_of(network),
        megabytes=megabytes_of(network),
        gflops=counter.get_total_flops() / 1e9,
    )


def parameters_of(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def megabytes_of(network: nn.Module) -> float:
    return BYTES_PER_VALUE * sum(tensor.numel() for tensor in network.state_dict().values()) / 1e6


def latency_ms(network: nn.Module, channels: int, image_size: int, seconds: float = 1.0) -> float:
    """The median time for one image, in eval mode and channels-last, on the network's device.

    It measures for about `seconds`, but at least three runs after one to warm up.
    """
    timed = copy.deepcopy(network).eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    image = noise_image(timed, channels, image_size).contiguous(memory_format=torch.channels_last)

    def run() -> float:
        start = perf_counter()
        timed(image)
        if image.device.type != "cpu":
            torch.accelerator.synchronize(image.device)
        return perf_counter() - start

    times: list[float] = []
    with torch.inference_mode():
        run()
        while len(times) < LEAST_RUNS or sum(times) < seconds:
            times.append(run())
    return 1000 * median(times)
