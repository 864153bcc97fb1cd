"""Anchors fitted to a training set's boxes."""

import pytest
import torch
from torch import Tensor, nn

from blocks.detection.anchors import fit_anchors
from blocks.detection.heads.darknet import Yolov4Head
from blocks.detection.heads.points import PointHead
from blocks.detection.heads.yolov5 import Yolov5Head
from blocks.detection.parts import Pyramid

THIN = torch.tensor([[2.0, 30], [50, 2], [3, 90], [140, 3], [4, 220], [300, 5], [6, 400], [500, 8], [12, 600]])
"""By rising area, and mostly more than a factor of four from every published anchor."""


def headed(head: type) -> nn.Sequential:
    source = Pyramid()
    source.channels, source.strides = [4, 4, 4], [8, 16, 32]
    return nn.Sequential(head(source, 1))


def around(sizes: Tensor) -> Tensor:
    repeated = sizes.repeat(300, 1)
    return repeated * (1 + 0.01 * torch.randn(repeated.shape, generator=torch.Generator().manual_seed(0)))


def anchors_of(network: nn.Module) -> Tensor:
    return network.state_dict()["0.anchors"].flatten(0, 1)


@pytest.mark.parametrize("head", [Yolov5Head, Yolov4Head])
def test_finds_nine_clusters_in_order_of_area_and_repeats_with_the_seed(head):
    network, twin = headed(head), headed(head)
    assert fit_anchors(network, around(THIN), seed=3) and fit_anchors(twin, around(THIN), seed=3)
    torch.testing.assert_close(anchors_of(network), THIN, rtol=0.05, atol=0)
    assert torch.equal(anchors_of(network), anchors_of(twin))


def test_yolov5_keeps_anchors_that_cover_the_boxes_but_yolov4_always_fits():
    sizes, network = around(torch.tensor([[20.0, 25], [70, 50]])), headed(Yolov5Head)
    assert not fit_anchors(network, sizes, seed=0)
    assert anchors_of(network)[0].tolist() == [10, 13]
    assert fit_anchors(headed(Yolov4Head), sizes, seed=0)


@pytest.mark.parametrize("head", [Yolov5Head, Yolov4Head])
@pytest.mark.parametrize("copies", [1, 20])
def test_one_size_gives_nine_distinct_anchors_near_it(head, copies):
    network = headed(head)
    assert fit_anchors(network, torch.tensor([[200.0, 4]] * copies), seed=0)
    ratios = anchors_of(network) / torch.tensor([200, 4])
    assert len(ratios.unique(dim=0)) == 9 and ratios.min() > 0.25 and ratios.max() < 4


def test_nothing_changes_without_anchors_or_usable_boxes():
    assert not fit_anchors(headed(PointHead), THIN, seed=0)
    assert not fit_anchors(headed(Yolov4Head), torch.zeros(0, 2), seed=0)
    assert not fit_anchors(headed(Yolov4Head), torch.zeros(5, 2), seed=0)
