"""The segmenters and their loss."""

import math

import pytest
import timm
import torch
from torch import Tensor

from blocks.build import build_network
from blocks.compression.cost import cost_of
from blocks.errors import NetworkError
from blocks.freezing import has_published_backbone
from blocks.network import Targets
from blocks.segmentation.arrangements import build_segmenter
from blocks.segmentation.loss import mask_loss

ENCODER = "test_resnet"


def masked(masks: Tensor, valid: Tensor | None = None) -> Targets:
    one = torch.ones(len(masks), 1, dtype=torch.bool)
    return Targets(torch.tensor([8.0, 8, 40, 40]).expand(len(masks), 1, 4), 0 * one.long(), one, ~one, valid, masks)


def test_the_loss_of_four_pixels_worked_out_by_hand():
    chances, truth = torch.tensor([[[0.9, 0.2], [0.6, 0.5]]]), torch.tensor([[[1.0, 0], [1, 0]]])
    loss = mask_loss(chances.logit(), masked(truth))
    assert loss["bce"].item() == pytest.approx(-math.log(0.9 * 0.8 * 0.6 * 0.5) / 4)
    assert loss["dice"].item() == pytest.approx(1 - (2 * 1.5 + 1) / (2.2 + 2 + 1))


def test_dice_punishes_false_pixels_on_an_empty_mask():
    empty = masked(torch.zeros(1, 8, 8))
    assert mask_loss(torch.full((1, 8, 8), 9.0), empty)["dice"] > 0.98
    assert mask_loss(torch.full((1, 8, 8), -20.0), empty)["dice"] < 1e-5


def test_pixels_that_are_not_valid_are_as_if_cropped_away():
    logits, truth = torch.randn(2, 8, 8), (torch.rand(2, 8, 8) > 0.5).float()
    valid = (torch.arange(8) < 5).expand(2, 8, 8)
    cropped = mask_loss(logits[..., :5], masked(truth[..., :5]))
    torch.testing.assert_close(mask_loss(logits, masked(truth, valid)), cropped)
    assert sum(mask_loss(logits, masked(truth, valid & False)).values()) == 0


def test_half_precision_logits_do_not_overflow():
    loss = mask_loss(torch.zeros(1, 512, 512, dtype=torch.float16), masked(torch.ones(1, 512, 512)))
    assert [loss["bce"].item(), loss["dice"].item()] == pytest.approx([math.log(2), 1 / 3], rel=1e-4)


@pytest.mark.parametrize(
    ("p", "plain", "separable"),
    [
        (1, (34_525_889, 172.36), (3_940_225, 20.42)),
        (2, (8_636_769, 43.12), (1_011_649, 5.43)),
        (4, (2_161_841, 10.79), (266_209, 1.52)),
        (8, (541_785, 2.71), (73_201, 0.46)),
        (16, (136_109, 0.68), (21_625, 0.16)),
    ],
)
def test_the_unet_has_the_derived_parameters_and_multiply_adds(p, plain, separable):
    for depthwise, expected in (False, plain), (True, separable):
        cost = cost_of(build_segmenter("unet", image_size=416, p=p, depthwise=depthwise), 1, 32)
        assert (cost.parameters, round(cost.gflops / 2 * (416 / 32) ** 2, 2)) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"architecture": "overflight", "width": 16},
        {"architecture": "UNet", "p": 11.5, "depthwise": True},
        {"architecture": "smp_unet", "backbone": ENCODER},
        {"architecture": "FPN", "backbone": f"tu-{ENCODER}"},
        {"architecture": "DeepLabV3Plus", "backbone": ENCODER},
    ],
    ids=lambda options: options["architecture"],
)
def test_a_segmenter_learns_a_square_from_a_batch_of_one(options):
    torch.manual_seed(0)
    network = build_network("segmenter", in_channels=2, image_size=64, **options)
    truth = torch.zeros(1, 64, 96)
    truth[:, 8:40, 8:40] = 1
    images = 150 * truth[:, None] + 100 * torch.rand(1, 2, 64, 96)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(25):
        optimiser.zero_grad()
        sum(network.loss(images, masked(truth)).values()).backward()
        optimiser.step()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []
    mask = network(images)["mask"]
    assert mask.shape == truth.shape and ((mask > 0.5) == truth).float().mean() > 0.95


def test_the_default_gives_boxes_and_a_mask_in_float32_under_autocast():
    network = build_segmenter(image_size=64, width=8).eval()
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        outputs = network(torch.rand(1, 1, 64, 64))
    assert {name: output.dtype for name, output in outputs.items()} == dict.fromkeys(
        ["boxes", "scores", "mask"], torch.float32
    )


def test_an_smp_encoder_takes_its_weights_from_a_file_and_its_own_normalisation(tmp_path):
    classifier = timm.create_model(ENCODER)
    torch.save(classifier.state_dict(), tmp_path / "weights.pth")
    network = build_segmenter("linknet", 3, image_size=64, backbone=ENCODER, pretrained=str(tmp_path / "weights.pth"))
    torch.testing.assert_close(network.model.encoder.model.layer4[0].conv1.weight, classifier.layer4[0].conv1.weight)
    assert has_published_backbone(network)
    average = 255 * torch.tensor(classifier.pretrained_cfg["mean"]).view(1, 3, 1, 1)
    assert network.normalise(average).abs().max() < 1e-5


def test_a_transformer_encoder_takes_other_sizes_than_its_own():
    network = build_segmenter("dpt", image_size=64, backbone="vit_tiny_patch16_224").eval()
    assert network(torch.zeros(1, 1, 32, 64))["mask"].shape == (1, 32, 64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "unet", "p": 0.5}, "P is 0.5"),
        ({"architecture": "unet", "p": math.nan}, "P is nan"),
        ({"p": 2}, "--pruning.p"),
        ({"architecture": "fpn", "depthwise": True}, "--pruning.p"),
        ({"architecture": "unet", "backbone": "resnet18"}, "smp_unet"),
        ({"architecture": "vnet"}, "Choose from overflight, unet, smp_unet"),
        ({"architecture": "fpn", "backbone": "nothing"}, "no encoder named 'nothing'"),
        ({"architecture": "fpn", "backbone": ENCODER, "pretrained": "absent.pth"}, "read from absent.pth"),
        ({"architecture": "pan", "backbone": ENCODER}, "larger --data.image_size"),
    ],
)
def test_a_wrong_option_names_the_fix(options, message):
    with pytest.raises(NetworkError, match=message):
        build_segmenter(image_size=64, **options)
