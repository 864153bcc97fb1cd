"""Craters from shapes, boxes and mask files."""

import base64
import dataclasses

import numpy as np
import pytest
from PIL import Image

from datamodules.errors import InputError
from datamodules.sources.masks import read_mask
from datamodules.sources.record import IGNORE, Window

from . import sets
from .sets import photo, put, read, said, save, shape

YS, XS = np.mgrid[:60, :80] + 0.5
DISC = np.hypot(XS - 30, YS - 25) < 15


def overlap(mask, truth) -> float:
    return ((mask == 1) & truth).sum() / ((mask == 1) | truth).sum()


def paletted(mask, palette):
    image = Image.fromarray(mask.astype(np.uint8))
    image.putpalette(palette)
    return image


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("masks/a.png", DISC.astype(np.uint8)),
        ("masks/a_mask.png", DISC * np.uint8(255)),
        ("images/a_mask.png", DISC),
        ("labels/a.tif", DISC * np.uint16(65535)),
        ("masks/a.png", DISC * np.uint16(1)),
        ("masks/a.tif", DISC * np.float32(1)),
        ("masks/a.png", paletted(DISC, [0, 0, 0, 128, 0, 0])),
        ("masks/a.png", paletted(~DISC, [255, 255, 255, 0, 0, 0])),
        ("masks/a.png", DISC[..., None] * np.array([0, 0, 200], np.uint8)),
        ("masks/a.png", DISC[..., None] * np.array([0, 0, 0, 255], np.uint8)),
        ("masks/a.png", (DISC * (1 + XS // 3)).astype(np.uint8)),
        ("masks/a.png", (np.clip(0.5 + (15 - np.hypot(XS - 30, YS - 25)) / 3, 0, 1) * 255).round().astype(np.uint8)),
        ("masks/a.jpg", DISC * np.uint8(255)),
    ],
)
def test_every_kind_of_mask_file_gives_the_same_craters(tmp_path, name, mask):
    photo(tmp_path / "images/a.jpg")
    save(mask, tmp_path / name)
    found = read(tmp_path, "craters")
    (record,) = found.records
    assert np.array_equal(read_mask(record), DISC)
    assert (record.mask_pixels, len(record.boxes), found.has_instances) == (DISC.sum(), 0, False)


def test_255_means_ignore_throughout_a_set_that_also_has_1(tmp_path):
    for stem, mask in {"a": np.where(XS > 70, 255, DISC), "b": np.where(XS > 70, 255, 0)}.items():
        photo(tmp_path / f"images/{stem}.jpg")
        save(mask.astype(np.uint8), tmp_path / f"masks/{stem}.png")
    found = read(tmp_path, "craters")
    assert np.array_equal(read_mask(found.records[0]), np.where(XS > 70, IGNORE, DISC))
    assert set(read_mask(found.records[1]).flat) == {0, IGNORE}
    assert '"ignore"' in said(found)


def test_wrong_masks_are_refused(tmp_path):
    photo(tmp_path / "images/a.jpg")
    save(DISC[:30], tmp_path / "masks/a.png")
    with pytest.raises(InputError, match=r"masks/a.png: it is for 80×30 pixels, but images/a.jpg is 80×60"):
        read(tmp_path, "craters")
    save(DISC & False, tmp_path / "masks/a.png")
    with pytest.raises(InputError, match="No label holds a crater"):
        read(tmp_path, "craters")


def test_a_mask_drawn_on_stored_pixels_turns_with_its_photo(tmp_path):
    photo(tmp_path / "images/a.jpg", exif=sets.turned(6))
    save(DISC, tmp_path / "masks/a.png")
    assert np.array_equal(read_mask(read(tmp_path, "craters").records[0]), np.rot90(DISC, -1))


def test_labelme_shapes(tmp_path):
    bitmap = base64.b64encode(save(DISC[10:40, 15:45], tmp_path / "piece.png").read_bytes()).decode()
    ring = [[30 + 15 * np.cos(turn), 25 + 15 * np.sin(turn)] for turn in np.linspace(0, 6.1, 32)]
    shapes = {
        "circle": shape("circle", [[30, 25], [39, 37]]),
        "mask": shape("mask", [[15, 10], [44, 39]], mask=bitmap),
        "polygon": shape("polygon", ring),
        "rectangle": shape("rectangle", [[45, 40], [15, 10]]),
    }
    for stem, crater in shapes.items():
        photo(tmp_path / f"set/{stem}.jpg")
        put(tmp_path / f"set/{stem}.json", sets.labelme([crater]))
    found = read(tmp_path / "set", "craters")
    assert found.has_instances
    for record in found.records:
        assert overlap(read_mask(record), DISC) > 0.92, record.name
        assert record.boxes[0] == pytest.approx([15, 10, 45, 40], abs=0.1)


def test_a_box_gives_its_ellipse_and_keeps_its_centre_past_the_edge(tmp_path):
    sets.labelled(tmp_path, "a", objects=[("Crater", (-10, 10, 50, 40)), ("rock", (60, 40, 78, 58))])
    found = read(tmp_path, "craters")
    (record,) = found.records
    assert overlap(read_mask(record), np.hypot((XS - 20) / 30, (YS - 25) / 15) < 1) > 0.96
    assert record.boxes.tolist() == [[-10, 10, 50, 40]]
    assert "rock (1)" in said(found)
    part = dataclasses.replace(record, window=Window(35, 20, 30, 25), width=30, height=25)
    assert np.array_equal(read_mask(part), read_mask(record)[20:45, 35:65])


def test_a_difficult_crater_is_ignored_but_hides_no_other(tmp_path):
    photo(tmp_path / "a.jpg")
    faint = shape("circle", [[30, 25], [50, 25]], flags={"difficult": True})
    put(tmp_path / "a.json", sets.labelme([shape("circle", [[30, 25], [35, 25]]), faint]))
    assert read_mask(read(tmp_path, "craters").records[0])[25, [30, 45, 70]].tolist() == [1, IGNORE, 0]
