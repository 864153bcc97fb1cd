"""A run's report, of modules validated in a plain Trainer."""

import re

import numpy as np
import pytest
import torch
from lightning import Trainer
from lxml import html

from callbacks.report.run_page import write_run_report
from datamodules import CraterDataModule, NestDataModule
from datamodules.geometry.found import Found
from datamodules.sources.scenes import write_demo
from lightning_modules import CraterModule, NestModule
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import judge

CLASS = "<i>鸟巢$x$"
HISTORY = [{"step": 1, "lr": 0.01, "loss": 3.0, "box_loss": 1.0}, {"step": 9, "lr": 0.0, "loss": 2.0, "val_ap": 0.4}]


def validated(module, data):
    Trainer(accelerator="cpu", logger=False, enable_progress_bar=False).validate(module, data, verbose=False)
    return module, data


def report(folder, module, data, history=()):
    write_run_report(folder / "report.html", module, data, "val", {"parameters": 1234567}, list(history))
    return html.parse(folder / "report.html").getroot()


def headings(page):
    return [heading.text_content() for heading in page.xpath("//h2")]


@pytest.fixture(scope="module")
def nests(tmp_path_factory):
    root = tmp_path_factory.mktemp("nests")
    write_demo("nest", root, 10, size=120)
    for path in root.glob("Annotations/*.xml"):
        path.write_text(path.read_text().replace(">nest<", f">{CLASS.replace('<', '&lt;')}<"), encoding="utf-8")
    data = NestDataModule(root, image_size=96, val_fraction=0.4)
    return validated(NestModule.for_data(data, pretrained=False), data)


def score_as_if(module, data, find):
    samples = data.samples("val").held
    module.evaluation = evaluate(module.card, [judge(sample, find(sample.record)) for sample in samples])


def test_a_model_that_finds_nothing_misses_every_label(nests, tmp_path):
    module, data = nests
    score_as_if(module, data, lambda record: Found())
    page = report(tmp_path, module, data)
    labelled = [record for record in data.records("val") if len(record.boxes)]
    assert f"Misses ({sum(len(record.boxes) for record in labelled)})" in headings(page)
    assert {"False alarms (0)", "Where the model looks"} <= set(headings(page))
    assert not {"Training", "An augmented batch"} & set(headings(page))
    assert {name.text for name in page.xpath("//*[@class='doubts']//b")} == {record.name for record in labelled}


def test_a_perfect_model_after_training(nests, tmp_path):
    module, data = nests
    score_as_if(module, data, lambda record: Found(record.boxes, np.full(len(record.boxes), 0.9), record.labels))
    state = torch.get_rng_state()
    page = report(tmp_path, module, data, HISTORY)
    assert torch.equal(state, torch.get_rng_state())
    assert {"Training", "An augmented batch", "Misses (0)", "False alarms (0)"} <= set(headings(page))
    facts = {fact[0].text: fact[1].text for fact in page.xpath("//dl/div")}
    assert (facts["AP50"], facts["Ada"], facts["Parameters"]) == ("1.000", "0.900", "1,234,567")
    assert "threshold 0.500: precision 1.000, recall 1.000" in page.text_content()
    assert CLASS in page.xpath("//tbody//th/text()") and not page.xpath("//i")
    assert not re.search(r"https?:|url\(|@import", html.tostring(page, encoding="unicode"))
    assert {source[:5] for source in page.xpath("//@src")} == {"data:"}


@pytest.mark.parametrize("network", [{}, {"architecture": "unet", "p": 16}])
def test_craters_on_tiled_scenes(tmp_path, network):
    write_demo("crater", tmp_path / "set", 5, size=100)
    data = CraterDataModule(tmp_path / "set", image_size=64)
    module, _ = validated(CraterModule.for_data(data, pretrained=False, **network), data)
    page = report(tmp_path, module, data, HISTORY)
    assert {"Against the labels", "Redundant feature maps"} <= set(headings(page))
    assert ("Craters by size" in headings(page)) == bool(page.find_class("round")) == (not network)


def test_one_of_each_set_of_equal_feature_maps_is_kept(tmp_path):
    write_demo("crater", tmp_path / "set", 5, size=64)
    data = CraterDataModule(tmp_path / "set", image_size=64)
    module, _ = validated(CraterModule.for_data(data, pretrained=False, architecture="unet", p=16), data)
    for layer in module.network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight.data[1:] = layer.weight.data[:1].clone()
    page = report(tmp_path, module, data)
    assert len(page.find_class("flagged")) == len(page.find_class("tiny")[0]) - 1 > 0
