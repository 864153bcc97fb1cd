"""The page of `predict`."""

from dataclasses import replace

import numpy as np
from lxml import html

from datamodules.card import Card
from datamodules.geometry.found import Found
from datamodules.geometry.framing import Framing
from datamodules.geometry.patch import Patch
from datamodules.sources.images import PixelRule
from experiments.inference import gallery as gallery_module
from experiments.inference.gallery import Gallery
from experiments.inference.prediction import Prediction

CARD = Card("nest", ["<b>鸟巢"], PixelRule(3), Framing(64, 64), 0.5)
PICTURE = Patch(np.zeros((48, 64, 3), np.uint8), None)


def found(*scores):
    boxes = np.tile(np.float32([160, 120, 320, 360]), (len(scores), 1))
    objects = Found(boxes, np.float32(scores), np.zeros(len(scores), np.int64))
    return Prediction(CARD, (640, 480), objects, seen=PICTURE)


def written(gallery, folder):
    gallery.write(folder / "report.html")
    return html.parse(folder / "report.html").getroot()


def pictured(page):
    return [name.strip() for name in page.xpath("//article/h3/text()")]


def test_the_most_confident_are_pictured_and_the_rest_listed(tmp_path):
    gallery = Gallery(CARD, pictured=2)
    for name, scores in {"none": [], "low": [0.5], "top": [0.9, 0.6], "mid": [0.6], "high": [0.8]}.items():
        gallery.add(name, found(*scores))
    page = written(gallery, tmp_path)
    assert pictured(page) == ["top", "high"]
    assert page.xpath("//tbody//th/text()") == ["mid", "low"]
    assert page.xpath("//details//li/text()") == ["none"]
    assert [len(article.xpath(".//img")) for article in page.xpath("//article")] == [3, 2]
    assert "inset: 25.00% 50.00% 25.00% 25.00%" in page.find_class("box")[0].get("style")


def test_names_and_messages_stay_text(tmp_path):
    gallery = Gallery(CARD)
    gallery.add('"><script>塔 $1$\udcff.jpg', found(0.9))
    gallery.fail("<u>.jpg", "it is <empty>")
    page = written(gallery, tmp_path)
    assert pictured(page) == ['"><script>塔 $1$?.jpg']
    assert "<u>.jpg it is <empty>" in page.text_content() and "1 × <b>鸟巢" in page.text_content()
    assert not page.xpath("//script | //u")


def test_masks_alone_are_ranked_by_their_probability(tmp_path):
    gallery = Gallery(replace(CARD, task="crater", mask_threshold=0.5))
    for name, level in {"under": 127, "just": 128, "sure": 250}.items():
        mask = np.zeros((48, 64), np.uint8)
        mask[:12] = level
        gallery.add(name, replace(found(), seen=Patch(PICTURE.pixels[..., :1], None)), mask)
    page = written(gallery, tmp_path)
    assert pictured(page) == ["sure", "just"]
    assert "covers 25.0%" in page.text_content() and "Nothing found (1)" in page.text_content()


def test_work_and_size_are_bounded(tmp_path, monkeypatch):
    shots, shoot = [], gallery_module.shoot
    monkeypatch.setattr(gallery_module, "shoot", lambda *args, **kwargs: shots.append(1) or shoot(*args, **kwargs))
    monkeypatch.setattr(gallery_module, "LISTED", 100)
    gallery = Gallery(CARD, pictured=5)
    for index, score in enumerate(np.random.default_rng(0).random(2000)):
        gallery.add(f"{index}.jpg", found(score))
    page = written(gallery, tmp_path)
    assert len(shots) < 150
    assert (len(page.xpath("//img")), len(page.xpath("//tbody/tr"))) == (10, 100)
    assert "leaves out the 1,895 " in page.text_content()


def test_no_image_at_all(tmp_path):
    assert written(Gallery(CARD), tmp_path).xpath("//dd/text()")[:2] == ["0", "0"]
