"""A network as a function from numpy to numpy."""

import numpy as np
import torch

from blocks.network import Network


def run_network(network: Network, images: np.ndarray) -> dict[str, np.ndarray]:
    """(B, H, W, C) uint8 -> decoded outputs. Never in mixed precision, so that validation scores what is shipped."""
    device = next(network.parameters()).device
    with torch.inference_mode(), torch.autocast(device.type, enabled=False):
        batch = torch.from_numpy(images).to(device).permute(0, 3, 1, 2)
        outputs = network(batch.to(torch.float32, memory_format=torch.channels_last))
    return {name: output.cpu().numpy() for name, output in outputs.items()}
