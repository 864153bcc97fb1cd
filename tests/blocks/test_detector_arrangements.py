"""The arrangements against their published sizes, and what may be swapped, loaded and exported."""

import itertools
from typing import get_args

import pytest
import timm
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from blocks.detection.adapter.pyramids import SsdBackbone
from blocks.detection.arrangements import HeadName, NeckName, build_detector
from blocks.detection.backbones.cspdarknet import CspDarknet
from blocks.detection.backbones.short_mobilenet import SHORTENED, ShortMobileNet
from blocks.detection.backbones.timm_backbone import TimmBackbone
from blocks.errors import NetworkError
from blocks.network import Targets


def size(architecture: str, side: int = 640, classes: int = 1, **options: object) -> tuple[int, float]:
    """Parameters and GFLOPs. Meta tensors have shapes but no values, so full size costs nothing."""
    with torch.device("meta"):
        network = build_detector(architecture, classes, image_size=side, **options).eval()
        with FlopCounterMode(display=False) as counter:
            network.head(network.features(torch.zeros(1, 3, side, side)))
    return sum(parameter.numel() for parameter in network.parameters()), counter.get_total_flops() / 1e9


def test_yolov5s_has_its_published_size():
    assert size("yolov5s") == (7_022_326, pytest.approx(15.75, abs=0.01))


def test_yolov4_has_its_published_size():
    assert size("yolov4", 608) == (63_937_686, pytest.approx(127.2, abs=0.1))
    assert size("yolov4", 608, classes=80) == (64_363_101, pytest.approx(128.4, abs=0.1))


def test_a_quarter_of_the_width_leaves_a_sixteenth_of_yolov4():
    assert size("yolov4", width=32)[0] == pytest.approx(63_937_686 / 16, rel=0.01)


def test_mma_yolov5_saves_what_the_paper_says():
    parameters, gflops = size("mma_yolov5")
    assert parameters <= 0.30 * 7_022_326 and gflops <= 0.465 * 15.75


def test_options_alone_lead_from_yolov5s_to_mma_yolov5_and_back():
    assert size("yolov5s", backbone="mobilenetv3_small_100", neck="afpn", attention=True) == size("mma_yolov5")
    assert size("mma_yolov5", backbone="yolov5s", neck="pan", attention=False)[0] == 7_022_326
    assert size("yolov5s", neck="afpn")[1] == pytest.approx(15.1, abs=0.1)


IMPOSSIBLE = {
    *itertools.product(["upsample"], ["yolov5", "yolov4", "yolov3"]),
    *itertools.product(set(get_args(NeckName)) - {"upsample"}, ["centres"]),
    *itertools.product(["pan", "afpn", "yolov4", "yolov3"], ["retina", "rcnn"]),
}


@pytest.mark.parametrize(("neck", "head"), list(itertools.product(get_args(NeckName), get_args(HeadName))))
def test_any_neck_trains_with_any_head_or_says_why_not(neck, head):
    options = {"backbone": "test_resnet", "neck": neck, "head": head, "attention": True, "width": 8}
    if (neck, head) in IMPOSSIBLE:
        with pytest.raises(NetworkError, match=f"The {head} head cannot follow the {neck} neck.*choose"):
            build_detector("yolov5s", 2, image_size=64, **options)
        return
    network, present = build_detector("yolov5s", 2, image_size=64, **options), torch.tensor([[True]])
    valid = torch.ones(1, 64, 96, dtype=torch.bool)
    targets = Targets(torch.tensor([[[8.0, 4, 36, 28]]]), present.long(), present, ~present, valid)
    sum(network.loss(255 * torch.rand(1, 3, 64, 96), targets).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("architecture", "options", "message"),
    [
        ("yolov9", {}, "no architecture named 'yolov9'.*yolov5s"),
        ("yolov5s", {"neck": "giraffe"}, "no neck named 'giraffe'.*afpn"),
        ("yolov5s", {"width": 0}, "width is 0"),
        ("yolov5s", {"pretrained": "weights.pt"}, "no published weights"),
        ("yolov4", {"width": 16, "pretrained": "weights.pt"}, "another width"),
        ("ssdlite", {"pretrained": "absent.pt"}, "could not be read from absent.pt"),
        ("ssd", {"neck": "pan"}, "leave out neck"),
    ],
)
def test_a_wrong_option_is_named(architecture, options, message):
    with pytest.raises(NetworkError, match=message):
        build_detector(architecture, 1, image_size=64, **options)


@pytest.mark.parametrize("architecture", ["yolov5s", "yolov4"])
def test_a_backbone_with_no_published_weights_starts_from_scratch(architecture):
    states = []
    for pretrained in (True, False):
        torch.manual_seed(0)
        states.append(build_detector(architecture, 1, image_size=64, width=16, pretrained=pretrained).state_dict())
    torch.testing.assert_close(*states)


def saved_classifier(name: str, path) -> nn.Module:
    """Batch norms are scrambled and given real statistics: fresh ones are all alike, and some start at zero."""
    torch.manual_seed(0)
    classifier = timm.create_model(name)
    for layer in classifier.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.2, 0.6)
            nn.init.normal_(layer.bias, std=0.2)
            layer.momentum = 1.0
    with torch.no_grad():
        classifier(torch.randn(4, 3, 64, 64))
    torch.save(classifier.state_dict(), path)
    return classifier.eval()


@pytest.mark.parametrize(
    ("name", "load", "level"),
    [
        ("cspdarknet53", lambda file: CspDarknet(3, file, activation=nn.LeakyReLU), 2),
        ("mobilenetv3_large_100", lambda file: SsdBackbone(3, file, lite=True), 1),
    ],
)
@torch.no_grad()
def test_converted_weights_give_the_classifiers_features(name, load, level, tmp_path):
    file, images = tmp_path / "weights.pth", 255 * torch.rand(1, 3, 64, 64)
    classifier = saved_classifier(name, file)
    mean, std = (torch.tensor(classifier.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = classifier.forward_features((images / 255 - mean) / std)
    assert expected.std() > 0.05
    torch.testing.assert_close(load(str(file)).eval()(images)[level], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("neck", "head"), [("upsample", "centres"), ("fpn", "yolov4")])
def test_the_exported_graph_takes_another_batch_size(neck, head):
    network = build_detector(
        "yolov5s", 2, image_size=64, backbone="test_resnet", neck=neck, head=head, width=8, attention=head == "centres"
    ).eval()
    images = 255 * torch.rand(3, 3, 32, 64)
    exported = torch.export.export(network, (images[:2],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.testing.assert_close(exported.module()(images), network(images))


@pytest.mark.parametrize("name", SHORTENED)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_short_mobilenet_sees_raw_pixels_as_the_published_one_sees_normalised_ones(name, channels, tmp_path):
    torch.manual_seed(0)
    published = timm.create_model(SHORTENED[name])
    published.bn1.running_mean.normal_()
    published.bn1.running_var.uniform_(0.01, 2)
    torch.save(published.state_dict(), weights := str(tmp_path / "weights.pth"))
    whole = TimmBackbone(SHORTENED[name], channels, weights).eval()
    short = ShortMobileNet(name, channels, weights, (8, 16, 32)).eval()
    images = torch.rand(2, channels, 64, 64) * 255
    stems = [net.body.bn1(net.body.conv_stem(net.normalise(images))) for net in (short, whole)]
    torch.testing.assert_close(*stems, atol=1e-4, rtol=1e-4)
    assert [level.shape for level in short(images)] == [level.shape for level in whole(images)]
    assert sum(map(torch.numel, short.parameters())) < sum(map(torch.numel, whole.parameters())) / 2
