"""What every detector must do, whatever it is made of. The narrowest settings keep it quick."""

import copy
import socket
from typing import get_args

import pytest
import torch
from torch import Tensor, nn
from torchvision.ops import box_iou

from blocks.detection.arrangements import Architecture, build_detector
from blocks.detection.heat import heat_map
from blocks.network import Network, Targets

SMALL_BACKBONE = "test_resnet"
NARROW = {
    "overflight": {"width": 16},
    "yolov5s": {"width": 16},
    "mma_yolov5": {"width": 8},
    "yolov4": {"width": 16},
    "yolov3": {"backbone": SMALL_BACKBONE, "width": 16},
    "centernet": {"backbone": SMALL_BACKBONE, "width": 16},
    "efficientdet": {"backbone": "test_efficientnet", "width": 64},
    "ssd": {},
    "ssdlite": {},
    "retinanet": {"backbone": SMALL_BACKBONE, "width": 64},
    "faster_rcnn": {"backbone": SMALL_BACKBONE, "width": 16},
}
FITTING = {
    "yolov4": (80, 0.01, 128),
    "efficientdet": (160, 0.0005, 64),
    "retinanet": (160, 0.0005, 64),
    "faster_rcnn": (80, 0.005, 64),
    "yolov3": (160, 0.01, 64),
    "ssd": (20, 0.0001, 32),
    "ssdlite": (40, 0.003, 64),
}
"""Steps, rate and image side, where they are not 80, 0.01 and 64."""
TOO_COARSE_FOR_HEAT = ("ssd", "ssdlite")
"""At the sizes above, these find the objects on maps of a cell or two."""
CLASSES, CHANNELS = 2, 4
HEIGHT, WIDTH = 32, 64


def narrow(architecture: Architecture, in_channels: int = CHANNELS) -> Network:
    torch.manual_seed(0)
    return build_detector(architecture, CLASSES, in_channels, image_size=64, **NARROW[architecture])


@pytest.fixture(scope="module", params=get_args(Architecture))
def network(request: pytest.FixtureRequest) -> Network:
    def refuse(*_: object) -> None:
        raise AssertionError("Building without weights opened a connection.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", refuse)
        return narrow(request.param)


def noise(count: int = 1) -> Tensor:
    return torch.rand(count, CHANNELS, HEIGHT, WIDTH, generator=torch.Generator().manual_seed(1)) * 255


def labelled(boxes: list | Tensor, present: list | Tensor, ignored: list | None = None, valid: Tensor | None = None):
    present = torch.as_tensor(present)
    labels = torch.arange(present.numel()).view_as(present) % CLASSES
    ignored = torch.zeros_like(present) if ignored is None else torch.tensor(ignored)
    return Targets(torch.as_tensor(boxes).float(), labels, present, ignored, valid)


def losses(network: Network, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    torch.manual_seed(0)  # Faster R-CNN samples its proposals.
    return network.loss(images, targets)


def check_trains(network: Network, named: dict[str, Tensor]) -> None:
    assert all(loss.dtype == torch.float32 and loss.shape == () and loss.isfinite() for loss in named.values())
    network.zero_grad()
    sum(named.values()).backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.isfinite().all()] == []


ONE_BOX = [[[8, 4, 36, 28]]]
NOTHING = labelled([[[0, 0, 0, 0]]], [[False]])


def test_outputs_have_fixed_shapes_and_do_not_depend_on_the_batch(network):
    images = noise(2)
    with torch.no_grad():
        both, second = network.eval()(images), network(images[1:])
    count = both["boxes"].shape[1]
    assert both["boxes"].shape == (2, count, 4) and both["scores"].shape == (2, count, CLASSES)
    assert (both["boxes"][..., 2:] >= both["boxes"][..., :2]).all()
    assert both["scores"].min() >= 0 and 0 < both["scores"].max() <= 1
    torch.testing.assert_close(both["scores"][1].sum(), second["scores"].sum(), rtol=0.05, atol=0)


def test_a_batch_of_one_without_objects_reaches_every_parameter(network):
    check_trains(network, losses(network.train(), noise(), NOTHING))


def test_four_hundred_boxes_some_empty_or_on_the_edge(network):
    corners = torch.rand(1, 400, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([WIDTH - 8, HEIGHT - 8])
    boxes = torch.cat([corners, corners + 8], 2)
    boxes[0, :2] = torch.tensor([[5.0, 5, 5, 5], [WIDTH, HEIGHT, WIDTH, HEIGHT]])
    check_trains(network, losses(network.train(), noise(), labelled(boxes, torch.ones(1, 400, dtype=torch.bool))))


def test_losses_and_outputs_stay_float32_under_autocast(network):
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        named = losses(network.eval(), noise(), labelled(ONE_BOX, [[True]]))
        outputs = network(noise())
    assert all(value.dtype == torch.float32 and value.isfinite().all() for value in (named | outputs).values())


@torch.no_grad()
def test_padding_changes_no_loss(network):
    plain = losses(network.eval(), noise(), labelled(ONE_BOX, [[True]]))
    padded = labelled([[*ONE_BOX[0], [30, 2, 60, 30], [0, 0, 0, 0]]], [[True, False, False]])
    torch.testing.assert_close(losses(network, noise(), padded), plain)


@pytest.mark.parametrize("excuse", ["ignored", "not valid"])
def test_an_excused_image_is_not_taught_as_background(network, excuse):
    if excuse == "ignored":
        targets = labelled([[[0, 0, WIDTH, HEIGHT]]], [[False]], [[True]])
    else:
        targets = labelled([[[0, 0, 0, 0]]], [[False]], valid=torch.zeros(1, HEIGHT, WIDTH, dtype=torch.bool))
    with torch.no_grad():
        assert sum(losses(network.eval(), noise(), targets).values()) == pytest.approx(0, abs=1e-9)


@torch.no_grad()
def test_an_object_is_still_learnt_inside_an_ignored_box(network):
    crowd = [*ONE_BOX[0], [0, 0, WIDTH, HEIGHT]]
    excused = sum(losses(network.eval(), noise(), labelled([crowd], [[True, False]], [[False, True]])).values())
    assert excused > 0
    assert excused != sum(losses(network, noise(), labelled([crowd], [[True, False]])).values())


def test_output_layers_are_all_that_the_class_count_shapes(network, request):
    with torch.device("meta"):
        architecture = request.node.callspec.params["network"]
        other = build_detector(architecture, CLASSES + 3, CHANNELS, image_size=64, **NARROW[architecture])
    declared = {id(p) for layer in network.output_layers() for p in layer.parameters()}
    reshaped = {id(p) for p, q in zip(network.parameters(), other.parameters(), strict=True) if p.shape != q.shape}
    assert reshaped and reshaped <= declared


def test_heat_map_in_inference_mode_leaves_no_trace(network):
    frozen = copy.deepcopy(network).eval()
    frozen.zero_grad()
    frozen.backbone.requires_grad_(False)
    with torch.inference_mode():
        heat = heat_map(frozen, noise())
    assert heat.shape == (1, HEIGHT, WIDTH) and not heat.requires_grad
    assert heat.min() >= 0 and heat.max() <= 1
    assert all(parameter.grad is None for parameter in frozen.parameters())


@pytest.mark.parametrize("architecture", get_args(Architecture))
def test_fits_two_images_and_looks_at_their_objects(architecture):
    steps, rate, side = FITTING.get(architecture, (80, 0.01, 64))
    boxes = (torch.tensor([[[4, 6, 30, 28]], [[34, 30, 58, 60]]]) * side // 64).long()
    images = torch.rand(2, 3, side, side, generator=torch.Generator().manual_seed(0)) * 60
    for index, (left, top, right, bottom) in enumerate(boxes[:, 0]):
        images[index, index, top:bottom, left:right] = 255
    network = narrow(architecture, in_channels=3)
    fit(network, images, labelled(boxes, [[True], [True]]), steps, rate)

    with torch.no_grad():
        found, heat = network.eval()(images), heat_map(network, images)
    for index, truth in enumerate(boxes):
        best, label = divmod(int(found["scores"][index].argmax()), CLASSES)
        assert label == index
        assert box_iou(found["boxes"][index, best, None], truth) > 0.5
        if architecture in TOO_COARSE_FOR_HEAT:
            continue
        row, column = divmod(int(heat[index].argmax()), side)
        left, top, right, bottom = truth[0] + torch.tensor([-4, -4, 4, 4])  # Half of the finest YOLO cell.
        assert left <= column < right and top <= row < bottom
        assert heat[index].max() == 1 and heat[index].mean() < 0.5


def fit(network: Network, images: Tensor, targets: Targets, steps: int, rate: float) -> None:
    optimiser = torch.optim.Adam(network.parameters(), rate, betas=(0.8, 0.95), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 3, 1, 2 * (1 - step / steps))
        optimiser.zero_grad()
        sum(network.loss(images, targets).values()).backward()
        optimiser.step()
    # So few steps leave the running statistics far from those of the only batch that there is.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(adopt_statistics)


def adopt_statistics(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    layer.running_var, layer.running_mean = torch.var_mean(inputs[0].detach(), (0, 2, 3), correction=0)
