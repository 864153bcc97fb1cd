import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from callbacks import EMA, FitAnchors, Pruning
from datamodules import BridgeAugment, BridgeDataModule
from datamodules.geometry.boxes import iou
from datamodules.geometry.suppression import limit_for
from datamodules.sources.record import Record
from datamodules.sources.writers import write_labels
from lightning_modules import BridgeModule

PAIR = np.array([[0, 0, 56, 56], [14, 0, 70, 56]], np.float32)
"""Two diagonal bridges, whose boxes have an IoU of 42 / 70."""


def test_the_suppression_limit_clears_the_labels_overlap_but_not_duplicates_or_other_classes():
    assert limit_for([(PAIR, np.array([0, 0]))] * 5) == 0.7
    assert limit_for([(PAIR, np.array([0, 1])), (PAIR[[0, 0]], np.array([0, 0])), (PAIR[:0], np.zeros(0, int))]) == 0.55


def test_two_parallel_bridges_whose_boxes_overlap_are_both_found(trainer, tmp_path):
    random, records = np.random.default_rng(0), []
    for number in range(60):
        image, boxes = (
            Image.fromarray(random.integers(20, 90, (96, 96, 3), np.uint8)),
            PAIR + np.tile(random.integers(0, 26, 2), 2),
        )
        for box in boxes.tolist():
            ImageDraw.Draw(image).line(box, "white", 4)
        image.save(tmp_path / f"{number}.png")
        records.append(Record(tmp_path, f"{number}.png", 96, 96, boxes, np.zeros(2, int), np.zeros(2, bool)))
    write_labels(records, ["bridge"], "voc", tmp_path)
    torch.manual_seed(0)
    plain = BridgeAugment(mosaic_p=0.0, cloud_p=0.0, zoom=0.1, flip_p=0.0, vertical_flip_p=0.0, transpose_p=0.0)
    data = BridgeDataModule(tmp_path, image_size=96, augment=plain)
    model = BridgeModule.for_data(data, pretrained=False)
    trainer(max_steps=200, check_val_every_n_epoch=999, callbacks=[EMA()]).fit(model, data)
    assert iou(*PAIR) > 0.55 and model.evaluation.scores["recall"] > 0.9 and model.evaluation.scores["precision"] > 0.7


@pytest.mark.parametrize(
    "architecture", ["ssd", "ssdlite", "centernet", "efficientdet", "retinanet", "yolov3", "yolov4"]
)
def test_the_papers_seven_detectors_train_through_one_module(trainer, scenes, architecture):
    data = BridgeDataModule(
        scenes["bridge"], image_size=64, batch_size=2, augment=BridgeAugment(erasing_p=0.5), val_fraction=0.05
    )
    narrow = {"width": 8} if architecture == "yolov4" else {}
    model = BridgeModule.for_data(data, architecture=architecture, pretrained=False, optimizer="adamw", **narrow)
    before = model.network.output_layers()[0].weight.detach().clone()
    trainer(max_steps=2, callbacks=[FitAnchors()]).fit(model, data)
    assert not torch.equal(before, model.network.output_layers()[0].weight) and "ap75" in model.evaluation.scores


def test_pruning_works_on_bridges(trainer, scenes):
    data = BridgeDataModule(scenes["bridge"], image_size=64)
    model = BridgeModule.for_data(data, pretrained=False, freeze=True)
    trainer(max_steps=1, callbacks=[Pruning(2)]).fit(model, data)
    assert sum(weights.numel() for weights in model.parameters() if weights.requires_grad) == pytest.approx(
        0.46e6 / 4, rel=0.2
    )
