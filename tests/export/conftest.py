import numpy as np
import pytest
import torch

from blocks.build import build_network
from datamodules.card import Card
from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule


@pytest.fixture(scope="session")
def card():
    return Card("nest", ["nest", "鸟巢"], PixelRule(3), Framing(128, 128), 0.5, threshold=0.37)


@pytest.fixture(scope="session")
def images():
    return np.random.default_rng(1).integers(0, 256, (3, 160, 224, 3), np.uint8)


@pytest.fixture(scope="session")
def lively():
    """Builds a network whose outputs depend on the image: with batch norm's first statistics, signals fade away."""

    def build(**options):
        torch.manual_seed(0)
        network = build_network(image_size=128, in_channels=3, **options).eval()
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1.0
                layer.eps = 0.01
                torch.nn.init.normal_(layer.bias, 0.3, 0.1)
        with torch.no_grad():
            network(torch.randint(0, 256, (4, 3, 128, 128)).float())
        return network.eval()

    return build
