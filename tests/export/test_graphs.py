"""Every kind of network, exported, against torch."""

from functools import partial

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from blocks.errors import NetworkError
from blocks.export.folding import fold_batch_norms
from blocks.export.substitutes import Substitutes
from blocks.export.tracing import for_any_batch, traced
from blocks.runner import run_network
from experiments.commands.export_check import check_agreement
from experiments.inference.runtimes.onnxruntime_runtime import load_onnxruntime

SMALL = {"backbone": "resnet10t", "width": 16}
DETECTORS = {
    "overflight": {},
    "mma_yolov5": SMALL,
    "yolov4": SMALL,
    "centernet": SMALL,
    "efficientdet": SMALL,
    "ssdlite": {},
    "faster_rcnn": SMALL,
}
SEGMENTERS = {"overflight": {}, "unet": {"p": 16, "depthwise": True}, "pspnet": {"backbone": "resnet10t"}}
NETWORKS = [{"kind": "detector", "architecture": name, "classes": 2} | more for name, more in DETECTORS.items()]
NETWORKS += [{"kind": "segmenter", "architecture": name} | more for name, more in SEGMENTERS.items()]


def exported(network):
    return for_any_batch(traced(network, 3, "images"), network)


@pytest.mark.parametrize("options", NETWORKS, ids=lambda options: f"{options['kind']}-{options['architecture']}")
def test_a_graph_takes_any_batch_and_size(options, lively, card, images):
    network = lively(**options)
    model = exported(network)
    onnx.checker.check_model(model)
    run = load_onnxruntime(model.SerializeToString(), "cpu")
    wanted, given = run_network(network, images), run(images)
    assert list(given) == list(wanted)
    for name, output in wanted.items():
        assert not np.allclose(output[0], output[1])
        # Sorted, since rounding may swap two of Faster R-CNN's proposals.
        assert np.isclose(np.sort(given[name], 1), np.sort(output, 1), rtol=0.01, atol=1e-3).mean() > 0.97
    check_agreement(partial(run_network, network), run, card)
    assert "BatchNormalization" not in {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("shape", [(5, 7), (14, 14), (29, 3)])
@pytest.mark.parametrize(
    "operation",
    [
        lambda maps: F.adaptive_avg_pool2d(maps, (3, 6)),
        lambda maps: F.interpolate(maps, size=(2, 2), mode="area"),
        lambda maps: F.interpolate(maps, size=(9, 11), mode="bicubic", antialias=True),
        lambda maps: maps.mean((2, 3), keepdim=True),
        lambda maps: maps.unflatten(-3, (2, -1)),
    ],
)
def test_a_substitute_equals_its_original(operation, shape):
    maps = torch.rand(2, 4, *shape, generator=torch.Generator().manual_seed(0))
    with Substitutes():
        given = operation(maps)
    torch.testing.assert_close(given, operation(maps))


class Odd(nn.Module):
    def __init__(self, operation):
        super().__init__()
        self.layer, self.operation = nn.Conv2d(3, 1, 1), operation

    def forward(self, images):
        return {"mask": self.operation(self.layer(images / 255)[:, 0])}


def test_an_operation_that_onnx_lacks_is_refused_briefly(capfd):
    with pytest.raises(NetworkError, match=r"cannot be exported.*erfinv"):
        exported(Odd(torch.erfinv))
    assert capfd.readouterr() == ("", "")


def test_the_check_finds_a_size_that_tracing_fixed(card):
    network = Odd(lambda mask: mask / len(mask))
    with pytest.raises(NetworkError, match="2 images of 160×192"):
        check_agreement(
            partial(run_network, network), load_onnxruntime(exported(network).SerializeToString(), "cpu"), card
        )


def test_the_check_allows_another_order_but_no_other_box(card):
    boxes = np.random.default_rng(0).uniform(0, 128, (1, 50, 4)).astype(np.float32)

    def giving(boxes):
        return lambda _: {"boxes": boxes, "scores": np.full((1, 50, 1), 0.5, np.float32)}

    assert check_agreement(giving(boxes), giving(boxes[:, ::-1]), card).pixels == 0
    for wrong in boxes + 0.5, boxes * np.nan:
        with pytest.raises(NetworkError, match="other boxes"):
            check_agreement(giving(boxes), giving(wrong), card)


def test_folding_removes_batch_norm_and_changes_nothing(lively, images):
    network = lively(**NETWORKS[0])
    wanted = run_network(network, images)
    fold_batch_norms(network, 3)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    for name, output in run_network(network, images).items():
        np.testing.assert_allclose(output, wanted[name], rtol=1e-3, atol=0.02 if name == "boxes" else 1e-5)


def test_folding_leaves_a_convolution_that_something_else_reads():
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.forked, self.twice = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 1)
            self.norms = nn.ModuleList(nn.BatchNorm2d(3) for _ in range(2))

        def forward(self, images):
            fork = self.forked(images)
            return self.norms[0](fork) + fork + self.twice(self.norms[1](self.twice(images)))

    network = Shared().eval()
    fold_batch_norms(network, 3)
    assert [type(norm) for norm in network.norms] == [nn.BatchNorm2d] * 2
