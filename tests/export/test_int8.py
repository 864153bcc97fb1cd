import numpy as np
import onnx
import pytest
import torch
from torch import nn

from blocks.export.calibration import calibrate, plans
from blocks.export.layers import Layers
from blocks.export.quantising import quantised
from blocks.export.tracing import for_any_batch, traced
from experiments.commands import export_int8
from experiments.commands.export_int8 import drift, to_int8
from experiments.inference.runtimes.onnxruntime_runtime import CPU, UNWANTED, import_onnxruntime, load_onnxruntime


class Chain(nn.Module):
    """If `lopsided`, one channel that nothing reads makes the range of `wide` a thousand times too coarse."""

    def __init__(self, lopsided=False):
        super().__init__()
        torch.manual_seed(0)
        self.stem, self.last = nn.Conv2d(3, 32, 3, 4, 1), nn.Conv2d(32, 1, 1)
        self.plain, self.wide = nn.Conv2d(32, 32, 3, padding=1), nn.Conv2d(32, 32, 3, padding=1)
        self.depthwise = nn.Conv2d(32, 32, 3, padding=1, groups=32, bias=False)
        with torch.no_grad():
            self.last.weight *= 100
            self.last.weight[:, 0] = 0
            self.wide.bias[0] += 1000 * lopsided

    def forward(self, images):
        first = self.plain(self.stem(images / 255).relu()).relu()
        summed = nn.functional.max_pool2d(first + self.depthwise(first), 2)
        return {"mask": self.last(self.wide(summed).relu())[:, 0].sigmoid()}


class Plain(nn.Sequential):
    def forward(self, images):
        return {"mask": super().forward(images)[:, 0]}


def running(model):
    return load_onnxruntime(model.SerializeToString(), "cpu")


def test_chosen_layers_run_as_integers_from_end_to_end(images, tmp_path):
    model = traced(Chain(), 3, "images")
    layers = Layers(model)
    seen = calibrate(map(running(layers.probe()), images[:, None]))
    dense, everything = plans(layers, seen)
    assert (len(dense), len(everything), len(layers.by_name)) == (2, 3, 5)
    result = quantised(layers, seen, everything)
    onnx.checker.check_model(result, full_check=True)
    assert 0 < np.abs(running(result)(images)["mask"] - running(model)(images)["mask"]).mean() < 0.02

    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(result.SerializeToString(), options, [CPU], disabled_optimizers=UNWANTED)
    kinds = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    assert [kinds.count(kind) for kind in ("QLinearConv", "QuantizeLinear", "DequantizeLinear")] == [3, 1, 1]


def test_a_float_layer_between_two_int8_ones_is_not_rounded_by_the_runtime(images):
    torch.manual_seed(0)
    network = Plain(*(nn.Conv2d(channels, 8, 1) for channels in (3, 8, 8, 8)))
    # The second layer's huge weights read only zeros. On one scale with them, its others would round to 0.
    network[0].weight.data[0], network[0].bias.data[0], network[1].weight.data[:, 0] = 0, 0, 1e4
    model = traced(network, 3, "images")
    layers = Layers(model)
    seen = calibrate(map(running(layers.probe()), images[:, None]))
    wanted = running(model)(images)["mask"]
    given = running(quantised(layers, seen, list(layers.by_name)[1::2]))(images)["mask"]
    assert np.abs(given - wanted).mean() < 0.1 * wanted.std()


def test_stored_layers_take_a_byte_a_weight(images):
    model = traced(Chain(), 3, "images")
    layers = Layers(model)
    seen = calibrate(map(running(layers.probe()), images[:, None]))
    result = quantised(layers, seen, [], plans(layers, seen)[0])
    assert model.ByteSize() - result.ByteSize() == pytest.approx(3 * 2 * 32 * 32 * 9, rel=0.05)
    np.testing.assert_allclose(running(result)(images)["mask"], running(model)(images)["mask"], atol=0.02)


def test_only_the_layer_that_int8_would_spoil_stays_in_float(images, monkeypatch):
    monkeypatch.setattr(export_int8, "milliseconds", lambda runs, _: [2.0**-rank for rank in range(len(runs))])
    kept = {}
    for lopsided in False, True:
        model = traced(Chain(lopsided), 3, "images")
        result = to_int8(model, list(images[:, None]), 0.05)
        assert np.abs(running(result.model)(images)["mask"] - running(model)(images)["mask"]).mean() < 0.02
        kept[lopsided] = {Layers(model).by_name[name].node.input[1] for name in result.computed}
    assert kept[False] - kept[True] == {"wide.weight"}


def test_a_network_that_loops_over_images_is_quantised_too(lively, images):
    network = lively(kind="detector", architecture="faster_rcnn", classes=1, backbone="resnet10t", width=16)
    layers = Layers(traced(network, 3, "images"))
    seen = calibrate(map(running(layers.probe()), images[:1, None]))
    model = for_any_batch(quantised(layers, seen, plans(layers, seen)[-1]), network)
    assert running(model)(images[:2])["boxes"].shape == (2, 1000, 4)


def test_drift_by_hand():
    def found(box, score):
        return [{"boxes": np.array([[box]], float), "scores": np.array([[[score]]])}]

    assert drift(found([0, 0, 4, 4], 0.8), found([0, 0, 4, 4], 0.8)) == 0
    assert drift(found([0, 0, 4, 4], 0.8), found([0, 0, 4, 3], 0.8)) == pytest.approx(0.25)
    assert drift(found([0, 0, 4, 4], 0.8), found([0, 0, 4, 4], 0.4)) == pytest.approx(1 - (0.32 + 0.16) / 0.8)
    assert drift([{"mask": np.array([1.0, 0.5])}], [{"mask": np.array([0.5, 1.0])}]) == pytest.approx(0.5)
