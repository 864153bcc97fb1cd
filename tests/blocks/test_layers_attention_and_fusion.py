"""The papers' layers against plain restatements of them."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F

from blocks.layers.asff import ASFF
from blocks.layers.batch_norm import CoarseBatchNorm
from blocks.layers.msda import MSDA
from blocks.layers.spp import PyramidPooling


@pytest.mark.parametrize(("channels", "heads"), [(24, 3), (40, 6)])
@torch.no_grad()
def test_msda_matches_a_plain_loop(channels, heads):
    torch.manual_seed(0)
    layer, features = MSDA(channels), 3 * torch.randn(2, channels, 4, 7)
    queries, keys, values = layer.qkv(features).chunk(3, 1)
    attended = torch.zeros(2, heads * 8, 4, 7)
    for image, head, row, column in itertools.product(range(2), range(heads), range(4), range(7)):
        own, dilation = slice(8 * head, 8 * head + 8), 1 + head // (heads // 3)
        logits, neighbours = torch.zeros(9), torch.zeros(9, 8)
        for index, (down, across) in enumerate(itertools.product((-dilation, 0, dilation), repeat=2)):
            y, x = row + down, column + across
            if 0 <= y < 4 and 0 <= x < 7:
                logits[index] = queries[image, own, row, column] @ keys[image, own, y, x] / math.sqrt(8)
                neighbours[index] = values[image, own, y, x]
        attended[image, own, row, column] = logits.softmax(0) @ neighbours
    torch.testing.assert_close(layer(features), layer.project(attended))


def test_asff_weighs_levels_by_a_softmax():
    layer, maps = ASFF(4, 2).eval(), torch.randn(2, 1, 4, 3, 3)
    with torch.no_grad():
        layer.vote.weight.zero_()
        layer.vote.bias.copy_(torch.tensor([0, math.log(3)]))
    torch.testing.assert_close(layer(list(maps)), layer.mix(0.25 * maps[0] + 0.75 * maps[1]))


def test_chained_pools_equal_the_wide_ones():
    features = torch.randn(1, 2, 15, 17)
    wide = [F.max_pool2d(features, side, 1, side // 2) for side in (1, 5, 9, 13)]
    assert torch.equal(PyramidPooling()(features), torch.cat(wide, 1))


def test_a_lone_value_is_normalised_by_the_running_statistics():
    layer = CoarseBatchNorm(1, eps=1e-12, momentum=1.0)
    assert layer(torch.tensor([1.0, 3.0, 5.0]).view(3, 1, 1, 1)).mean().item() == pytest.approx(0, abs=1e-6)
    assert layer(torch.full((1, 1, 1, 1), 7.0)).item() == pytest.approx((7 - 3) / 2)
