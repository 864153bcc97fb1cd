"""Batch norm merged into the convolution before it, for a network that will only predict."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode

from blocks.compression.probing import noise_image

PROBE_SIDE = 128


def fold_batch_norms(network: nn.Module, channels: int) -> None:
    """`network` is in eval mode, and is changed in place. Pairs are found by running it, so any layout will do."""
    image = noise_image(network, channels, PROBE_SIDE)
    with torch.no_grad(), _Calls() as calls:
        network(image)
    convolutions = {
        id(layer.weight): layer
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d) or (isinstance(layer, nn.ConvTranspose2d) and layer.groups == 1)
    }
    for name, norm in list(network.named_modules()):
        if not isinstance(norm, nn.BatchNorm2d) or (convolution := convolutions.get(calls.folds_into(norm))) is None:
            continue
        assert norm.running_mean is not None and norm.running_var is not None
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            convolution.weight, convolution.bias, *statistics, transpose=convolution.transposed
        )
        # timm's batch norms hold their activation.
        network.set_submodule(name, nn.Sequential(*norm.children()))


class _Calls(TorchFunctionMode):
    """Notes which operations read each tensor, and which gave it."""

    def __init__(self) -> None:
        super().__init__()
        self.readers: dict[int, list[tuple[Any, list[Tensor]]]] = defaultdict(list)
        self.weights: dict[int, Tensor] = {}
        """Of the convolution that gave each tensor."""
        self.alive: list[Any] = []
        """An id is used again once its tensor is freed."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if _tensors([result]):  # Asking for a shape reads no values.
            read = _tensors([*args, *(kwargs or {}).values()])
            self.alive.append(result)
            for tensor in read:
                self.readers[id(tensor)].append((func, read))
            if func in (F.conv2d, F.conv_transpose2d):
                self.weights[id(result)] = read[1]
        return result

    def folds_into(self, norm: nn.BatchNorm2d) -> int:
        """The id of the weight of a convolution that feeds only `norm`, if both run once; or 0."""
        runs = self.readers[id(norm.running_mean)]
        if [func for func, _ in runs] != [F.batch_norm]:
            return 0
        source = id(runs[0][1][0])
        weight = id(self.weights.get(source))
        return weight if len(self.readers[source]) == len(self.readers[weight]) == 1 else 0


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    nested = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for items in nested for item in items if isinstance(item, Tensor)]
