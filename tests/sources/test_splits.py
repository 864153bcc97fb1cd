"""Honest splits."""

from collections import Counter

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageEnhance

from datamodules.errors import InputError
from datamodules.sources.dataset import read_set
from datamodules.sources.options import SourceOptions
from datamodules.sources.splits import write_split

from . import sets
from .sets import labelled, put, read_for_fit, save, sides_of, texture, voc


def test_the_split_is_seeded_and_of_the_size_asked(tmp_path):
    labelled(tmp_path, *range(20))
    sides = sides_of(read_for_fit(tmp_path, test_fraction=0.1))
    assert Counter(sides.values()) == {"train": 14, "val": 4, "test": 2}
    assert sides == sides_of(read_for_fit(tmp_path, test_fraction=0.1))
    assert sides != sides_of(read_for_fit(tmp_path, test_fraction=0.1, split_seed=1))


@pytest.mark.parametrize("val_fraction", [0.01, 0.2, 0.95])
def test_both_sides_have_objects(tmp_path, val_fraction):
    labelled(tmp_path, "a", "b")
    labelled(tmp_path, *range(8), objects=[])
    for seed in range(4):
        sides = sides_of(read_for_fit(tmp_path, split_seed=seed, val_fraction=val_fraction))
        assert {sides["a.jpg"], sides["b.jpg"]} == {"train", "val"}


def test_one_image_can_be_scored_but_not_trained_on(tmp_path):
    labelled(tmp_path, "a")
    assert sides_of(sets.read(tmp_path)) == {"a.jpg": "val"}
    with pytest.raises(InputError, match="only one"):
        read_for_fit(tmp_path)


def test_copies_stay_together(tmp_path):
    original = texture(0, (240, 180))
    copies = {
        "original": original,
        "flipped": original.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "turned": original.transpose(Image.Transpose.ROTATE_90),
        "bright": ImageEnhance.Brightness(original).enhance(1.3),
        "small": original.resize((100, 100)),
    }
    for stem, image in copies.items():
        save(image, tmp_path / f"{stem}.jpg")
        put(tmp_path / f"{stem}.xml", voc(size=None))
    siblings = ["x_jpg.rf.0a1b", "x_jpg.rf.9f8e"]
    labelled(tmp_path, *siblings, *range(6))
    expected = [sorted(f"{stem}.jpg" for stem in stems) for stems in (copies, siblings)]
    for seed in range(4):
        found = read_for_fit(tmp_path, split_seed=seed, val_fraction=0.5)
        assert found.copies == expected
        assert all(len({sides_of(found)[name] for name in names}) == 1 for names in expected)


def test_dark_plain_tiles_are_not_copies(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(12):
        tile = np.linspace(8, 20, 80) * (index > 2) + rng.normal(0, 1.5 * (index > 1), (60, 80))
        tile[:, :12] *= index % 2
        save(tile.clip(0).astype(np.uint8), tmp_path / f"{index}.png")
        put(tmp_path / f"{index}.xml", voc())
    assert read_for_fit(tmp_path).copies == []


def test_a_leak_in_a_given_split_is_reported(tmp_path):
    labelled(tmp_path, "train/a", "val/b", "val/c")
    put(tmp_path / "val/c.jpg", (tmp_path / "train/a.jpg").read_bytes())
    found = read_for_fit(tmp_path)
    assert sides_of(found)["val/c.jpg"] == "val"
    assert [(problem.path, "train/a.jpg" in problem.message) for problem in found.problems] == [("val/c.jpg", True)]


def test_frames_of_a_fixed_camera_train_with_a_warning(tmp_path):
    for index in range(5):
        save(texture(0), tmp_path / f"{index}.jpg")
        put(tmp_path / f"{index}.xml", voc())
    found = read_for_fit(tmp_path)
    assert Counter(sides_of(found).values()) == {"train": 4, "val": 1}
    assert "flatters" in sets.said(found)


@pytest.mark.parametrize("group_by", ["folder", r"tower(\d)", "map"])
def test_the_user_keeps_groups_together(tmp_path, group_by):
    for tower in range(4):
        for shot in range(3):
            stem = tmp_path / f"day{tower}/{shot}_tower{tower}"
            place = rasterio.Affine(1, 0, 500_100 + 5000 * tower + 90 * shot, 0, -1, 4_000_500)
            pixels = np.moveaxis(np.asarray(texture(stem.name)), -1, 0)
            sets.raster(stem.with_suffix(".tif"), pixels, transform=place, crs="EPSG:32633")
            put(stem.with_suffix(".xml"), voc())
    found = read_for_fit(tmp_path, group_by=group_by, val_fraction=0.5)
    sides = {(name[:4], side) for name, side in sides_of(found).items()}
    assert Counter(side for _, side in sides) == {"train": 2, "val": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "tower("}, "regular expression"),
        ({"group_by": "flight"}, "no image has a name like that"),
        ({"group_by": "map"}, "no image has a position"),
        ({"val_fraction": 20}, "val_fraction"),
        ({"test_fraction": 0.8}, "test_fraction"),
        ({"bands": [0]}, "counted from 1"),
        ({"split_file": "absent.csv"}, "absent.csv: there is no such file"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, message):
    labelled(tmp_path, "a", "b")
    with pytest.raises(InputError, match=message):
        read_for_fit(tmp_path, **options)


def test_a_written_split_is_read_back(tmp_path):
    labelled(tmp_path / "set", "=1+1", "鸟巢/塔, 01", *range(8))
    first = read_for_fit(tmp_path / "set", test_fraction=0.2)
    write_split(first.records, tmp_path / "split.csv")
    again = read_for_fit(tmp_path / "set", split_file=str(tmp_path / "split.csv"), split_seed=5)
    assert (sides_of(again), again.split_given) == (sides_of(first), True)
    assert b"\n=" not in (tmp_path / "split.csv").read_bytes()


@pytest.mark.parametrize("mark", ",;\t")
def test_a_split_saved_by_a_spreadsheet(tmp_path, mark):
    labelled(tmp_path, "x/a", "x/b")
    table = put(tmp_path / "split.csv", f"Split{mark}Image\r\nValid{mark}x\\a.jpg\r\ntrain{mark}x/B.JPG\r\n{mark}\r\n")
    assert sides_of(read_for_fit(tmp_path, split_file=str(table))) == {"x/a.jpg": "val", "x/b.jpg": "train"}


def test_a_known_split_wins_and_new_copies_follow_it(tmp_path):
    labelled(tmp_path, "train/a", "train/b", "val/c", "copy")
    put(tmp_path / "copy.jpg", (tmp_path / "train/a.jpg").read_bytes())
    known = {"train/a.jpg": "val", "train/b.jpg": "train", "val/c.jpg": "train"}
    found = read_set(SourceOptions(root=str(tmp_path)), "boxes", known_split=known)
    assert sides_of(found) == known | {"copy.jpg": "val"}


def test_validation_is_taken_from_training_but_never_from_the_test_split(tmp_path):
    labelled(tmp_path, "test/a", *(f"train/{index}" for index in range(5)))
    sides = sides_of(read_for_fit(tmp_path))
    assert (sides["test/a.jpg"], Counter(sides.values())) == ("test", {"train": 4, "val": 1, "test": 1})


def test_a_given_validation_split_without_objects_is_refused(tmp_path):
    labelled(tmp_path, "train/a", "train/b")
    labelled(tmp_path, "val/c", objects=[])
    with pytest.raises(InputError, match="no objects to validate on"):
        read_for_fit(tmp_path)
