"""Channel removal, the separable swap, and the record that repeats them."""

import copy
import json
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor, nn

from blocks.build import build_network
from blocks.compression.compress import compress
from blocks.compression.narrowing import weight_axis, width_of
from blocks.compression.removal import plan_removal, remove
from blocks.errors import NetworkError
from blocks.layers.msda import MSDA
from blocks.layers.separable import SeparableConv
from blocks.network import Network, Targets
from blocks.segmentation.segmenter import Segmenter

pytestmark = pytest.mark.filterwarnings("ignore:Pruning leaves")

SMALL = {"backbone": "test_resnet"}
DETECTORS: dict[str, dict[str, Any]] = {
    "overflight": {},
    "yolov5s": {},
    "mma_yolov5": {},
    "yolov4": {"width": 32},
    "yolov3": SMALL | {"width": 32},
    "centernet": SMALL | {"width": 16},
    "efficientdet": {"backbone": "test_efficientnet", "width": 32},
    "ssdlite": {},
    "retinanet": SMALL | {"width": 32},
    "faster_rcnn": SMALL | {"width": 16},
}
SEGMENTERS: dict[str, dict[str, Any]] = {"overflight": {}, "unetplusplus": SMALL, "linknet": SMALL, "manet": SMALL}
BLUEPRINTS = {
    **{name: {"kind": "detector", "architecture": name, "classes": 2} | own for name, own in DETECTORS.items()},
    **{f"{name} mask": {"kind": "segmenter", "architecture": name} | own for name, own in SEGMENTERS.items()},
    "fpn mask": {"kind": "segmenter", "architecture": "fpn"} | SMALL,
}
IMAGES = 255 * torch.rand(2, 1, 64, 64, generator=torch.Generator().manual_seed(0))


def built(name: str, **changes: Any) -> Any:
    torch.manual_seed(0)
    return build_network(**BLUEPRINTS[name] | {"in_channels": 1, "image_size": 64} | changes)


def unet(**options: Any) -> Any:
    return build_network("segmenter", architecture="unet", image_size=64, **options)


def count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def shapes(network: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


@torch.no_grad()
def as_if_trained(network: Network) -> Network:
    """With initial statistics the signal dies away in eval mode, and any two networks would agree."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.5, 1.5)
    network.train()(torch.cat([IMAGES, IMAGES.flip(2), IMAGES.flip(3)]))
    return network.eval()


class Stack(Segmenter):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def logits(self, images: Tensor) -> Tensor:
        return self.layers(images / 255)[:, 0]

    def output_layers(self) -> list[nn.Module]:
        return [self.layers[-1]]


@pytest.mark.parametrize("name", [name for name in BLUEPRINTS if name != "fpn mask"])  # Group norm sees every channel.
def test_removing_a_channel_is_the_same_as_not_reading_it(name):
    network = as_if_trained(built(name))
    kept = plan_removal(network, IMAGES[:1], lambda group: group.width // 2)
    deaf = copy.deepcopy(network)
    with torch.no_grad():
        before = network(IMAGES[:1])
        for (layer_name, side), channels in kept.items():
            if side == "in":
                layer = deaf.get_submodule(layer_name)
                gone = [channel for channel in range(width_of(layer, side)) if channel not in channels]
                layer.weight.index_fill_(weight_axis(layer, side), torch.tensor(gone), 0)
        remove(network, kept)
        after = network(IMAGES[:1])
        torch.testing.assert_close(after, deaf(IMAGES[:1]), rtol=1e-3, atol=1e-4)
    assert not all(torch.allclose(after[key], before[key], rtol=1e-3, atol=1e-4) for key in after)
    assert count(network) < (0.7 if name == "manet mask" else 0.3) * count(deaf)


@pytest.mark.parametrize(
    ("name", "mode"),
    [*((name, "afresh") for name in BLUEPRINTS), ("overflight mask", "trained"), ("yolov4", "trained")],
)
def test_a_pruned_network_trains_and_its_record_rebuilds_it(name, mode):
    network = built(name)
    record = json.loads(json.dumps(compress(network, 1, 2, True, mode)))
    one = torch.ones(1, 1, dtype=torch.bool)
    targets = Targets(torch.tensor([[[8.0, 8, 40, 40]]]), 0 * one.long(), one, ~one, masks=torch.ones(1, 64, 64))
    sum(network.loss(IMAGES[:1], targets).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    rebuilt = built(name, compression=record)
    rebuilt.load_state_dict(network.state_dict())
    with torch.no_grad():
        torch.testing.assert_close(rebuilt.eval()(IMAGES[:1]), network.eval()(IMAGES[:1]))


@pytest.mark.parametrize(
    ("start", "p", "depthwise", "parameters"),
    [
        ({}, 4, True, 266_209),
        ({"p": 2}, 4, False, 2_161_841),
        ({"p": 4}, 1, True, 266_209),
        ({"p": 4}, 16, False, 136_109),
        ({"p": 4, "depthwise": True}, 8, False, 73_201),
    ],
)
def test_the_unet_reaches_the_derived_counts_from_wherever_it_starts(start, p, depthwise, parameters):
    network = unet(**start)
    record = compress(network, 1, p, depthwise)
    assert count(network) == parameters
    assert shapes(network) == shapes(unet(p=record["p"], depthwise=record["depthwise"]))


def test_p_is_relative_to_the_unpruned_network():
    twice, once = built("overflight"), built("overflight")
    record = compress(twice, 1, 2, True, "trained")
    assert compress(twice, 1, 2, True, record=record) is None
    record = compress(twice, 1, 4, mode="trained", record=record)
    compress(once, 1, 4, True, "trained")
    assert shapes(twice) == shapes(once) == shapes(built("overflight", compression=record))
    with pytest.raises(NetworkError, match="already has P = 4"):
        compress(twice, 1, 2, record=record)
    assert compress(unet(p=8), 1, 8) is None
    with pytest.raises(NetworkError, match="already has P = 8"):
        compress(unet(p=8), 1, 4)


def test_widths_are_rounded_and_have_a_floor():
    widths = [1, 6, 16, 60, 100, 1]
    network = Stack(*(nn.Conv2d(*widths[index : index + 2], 1) for index in range(5)))
    compress(network, 1, 3, least_width=10)
    assert [layer.out_channels for layer in network.layers] == [6, 10, 20, 32, 1]


def test_trained_keeps_the_channels_that_are_both_written_and_read():
    network = Stack(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 1, 1)).eval()
    with torch.no_grad():
        network.layers[1].weight[[0, 3, 4, 9]] = 0
        network.layers[3].weight[:, [1, 7, 12, 15]] = 0
    before = network(IMAGES)
    compress(network, 1, 2, mode="trained")
    assert network.layers[0].out_channels == 8
    torch.testing.assert_close(network(IMAGES), before)


def test_a_trained_pair_is_the_best_rank_one_for_each_input_channel():
    full = nn.Conv2d(3, 5, 3, stride=2, padding=2, dilation=2)
    network = Stack(nn.Conv2d(1, 3, 3), copy.deepcopy(full), nn.Conv2d(5, 1, 3))
    compress(network, 1, depthwise=True, mode="trained")
    assert [type(layer) for layer in network.layers] == [nn.Conv2d, SeparableConv, nn.Conv2d]
    for kernels in full.weight.detach().transpose(0, 1):
        rows = kernels.flatten(1).numpy()
        direction = np.linalg.eigh(rows.T @ rows)[1][:, -1]
        kernels.copy_(torch.from_numpy(np.outer(rows @ direction, direction)).view(5, 3, 3))
    features = torch.randn(1, 3, 12, 12)
    torch.testing.assert_close(network.layers[1](features), full(features))


def test_afresh_forgets_every_weight_but_the_output_biases():
    network = built("overflight")
    outputs = network.output_layers()
    for name, tensor in network.state_dict().items():
        if name.endswith(("weight", "running_mean")):
            tensor.fill_(7)
    compress(network, 1, 2)
    assert not any((tensor == 7).any() for tensor in network.state_dict().values())
    assert all(layer.bias.tolist() == [1, 1, 1, 1, -5.5, -5.5] for layer in outputs)


def test_frozen_layers_are_pruned_and_stay_frozen():
    frozen, free = built("yolov5s"), built("yolov5s")
    frozen.backbone.requires_grad_(False).eval()
    with torch.no_grad():
        compress(frozen, 1, 4, True, "trained")
    compress(free, 1, 4, True, "trained")
    assert shapes(frozen) == shapes(free)
    assert all(parameter.requires_grad != name.startswith("backbone") for name, parameter in frozen.named_parameters())
    assert all(layer.training != name.startswith("backbone") for name, layer in frozen.named_modules())


def test_attention_keeps_its_inner_width_even_with_no_floor():
    network = built("mma_yolov5")
    compress(network, 1, 8, least_width=1)
    attention = [layer for layer in network.modules() if isinstance(layer, MSDA)]
    assert [(layer.project.in_channels, layer.project.out_channels) for layer in attention] == [
        (24, 4),
        (48, 8),
        (96, 12),
    ]


def test_a_record_fits_other_classes_but_not_another_network():
    record = compress(built("overflight"), 1, 2, True)
    assert built("overflight", classes=5, compression=record)(IMAGES)["scores"].shape[-1] == 5
    for changes in {"architecture": "yolov5s"}, {"width": 8}:
        with pytest.raises(NetworkError, match="another network"):
            built("overflight", compression=record, **changes)


class Scaled(nn.Module):
    """As in SSD: a bare parameter for each channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features * self.scale


def test_a_width_that_the_code_fixes_is_left_whole_with_a_warning():
    network = Stack(nn.Conv2d(1, 32, 1), nn.Conv2d(32, 32, 1), Scaled(32), nn.Conv2d(32, 32, 1), nn.Conv2d(32, 1, 1))
    with pytest.warns(UserWarning, match="leaves layers.1 at full width"):
        compress(network, 1, 2)
    assert [network.layers[index].out_channels for index in (0, 1, 3)] == [16, 32, 16]


def test_a_network_that_cannot_be_pruned_is_refused_unchanged():
    network = Stack(nn.Conv2d(1, 32, 1), Scaled(32), nn.Conv2d(32, 1, 1))
    before = copy.deepcopy(network.state_dict())
    with pytest.raises(NetworkError, match="No channel can be removed"):
        compress(network, 1, 2)
    torch.testing.assert_close(network.state_dict(), before)
