"""Costs, and redundant feature maps."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from blocks.compression import cost
from blocks.compression.cost import cost_of, latency_ms
from blocks.compression.redundancy import feature_maps
from blocks.segmentation.unet import UNet


def small() -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, 1, 1, groups=8, bias=False))


def test_a_cost_worked_out_by_hand():
    found = cost_of(small(), 3, 32)
    assert found.parameters == 216 + 8 + 16 + 72
    assert found.megabytes == pytest.approx(4 * (312 + 17) / 1e6)
    assert found.gflops == pytest.approx(2 * 16 * 16 * (216 + 72) / 1e9)


def test_measuring_leaves_no_trace():
    network = small()
    network[2].eval()
    state, random_state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    cost_of(network, 3, 32)
    latency_ms(network, 3, 32, seconds=0)
    assert [layer.training for layer in network.modules()] == [True, True, True, False]
    assert network[0].weight.is_contiguous() and torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(network.state_dict(), state)


def test_latency_is_the_median_after_a_warm_up_and_stops_at_its_budget(monkeypatch):
    readings = iter([reading for seconds in (9, 0.1, 0.2, 0.1, 0.3, 0.9, 5) for reading in (0, seconds)])
    monkeypatch.setattr(cost, "perf_counter", lambda: next(readings))
    assert latency_ms(small(), 3, 32) == pytest.approx(200)


def test_copied_filters_are_found_as_twins():
    torch.manual_seed(0)
    network = UNet(p=16)
    layer = network.encoder[2][0][0]
    with torch.no_grad():
        layer.weight[5], layer.weight[9], layer.weight[3] = 2 * layer.weight[1], -layer.weight[0], 0
    found = feature_maps(network, 255 * torch.rand(1, 64, 96))
    assert (found.layer, found.maps.shape) == ("encoder.2.0.0", (16, 16, 24))
    assert found.likeness[[1, 0, 3], [5, 9, 7]].tolist() == pytest.approx([1, -1, 0], abs=1e-3)
    expected = np.corrcoef(found.maps[7].flatten(), found.maps[2].flatten())[0, 1]
    assert found.likeness[7, 2] == pytest.approx(expected, abs=1e-5)
