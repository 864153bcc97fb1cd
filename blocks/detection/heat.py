"""Where a detector looks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blocks.detection.detector import Detector
from blocks.errors import NetworkError
from blocks.network import Network


def heat_map(network: Network, images: Tensor) -> Tensor:
    """(B, C, H, W) from 0 to 255 -> (B, H, W) from 0 to 1, each image scaled to its own peak.

    Grad-CAM on the maps that the head reads. The network should be in eval mode; gradients may be switched off, and
    none is left on its parameters.
    """
    if not isinstance(network, Detector):
        raise NetworkError(f"A heat map needs a detector, but this network is a {type(network).__name__}.")
    with torch.no_grad():
        features = network.features(images.float())
    with torch.inference_mode(False), torch.enable_grad():
        # Copies, because tensors made in inference mode cannot enter a graph.
        features = [level.clone().requires_grad_() for level in features]
        scores = network.decode(features)["scores"]
        # Each class score counts by how far it is believed, or thousands of background cells would outvote an object.
        believed = scores.detach() / scores.detach().amax((1, 2), keepdim=True).clamp(min=1e-12)
        evidence = (believed**2 * scores.clamp(min=1e-12).log()).sum()
        gradients = torch.autograd.grad(evidence, features, materialize_grads=True)
    maps = [
        _level_heat(level.detach().float(), slope.float()) for level, slope in zip(features, gradients, strict=True)
    ]
    heat = torch.stack([F.interpolate(level, images.shape[2:], mode="bilinear")[:, 0] for level in maps]).sum(0)
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=torch.finfo(heat.dtype).tiny)


def _level_heat(features: Tensor, gradients: Tensor) -> Tensor:
    """(B, C, H, W) twice -> (B, 1, H, W). What a channel says everywhere is evidence for nowhere, so it is removed."""
    weights = gradients.sum((2, 3), keepdim=True)
    return (weights * (features - features.mean((2, 3), keepdim=True))).sum(1, keepdim=True).relu()
