"""Seeded random sets in every format, and damaged files."""

import json
import random
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from datamodules.errors import InputError
from datamodules.sources.dataset import inspect_set
from datamodules.sources.images import PixelRule, read_picture
from datamodules.sources.masks import read_mask
from datamodules.sources.options import SourceOptions
from datamodules.sources.record import Window
from datamodules.sources.writers import write_labels

from . import sets
from .sets import NEST, objects_of, photo, put, read

NAMES = ["nest", "鸟巢", "storage tank"]


def random_set(root, seed):
    """Photos of random sizes, and the objects to label on each."""
    rng, truth, sizes = random.Random(seed), {}, {}
    for index in range(5):
        name = f"{rng.choice(['', 'north/', '飞行 [2]/'])}v1.{index}.jpg"
        sizes[name] = rng.randint(30, 90), rng.randint(30, 90)
        photo(root / name, sizes[name])
        truth[name] = []
        for _ in range(rng.randint(index == 0, 4)):
            (x0, x1), (y0, y1) = (sorted(rng.sample(range(4 * side), 2)) for side in sizes[name])
            truth[name].append((rng.choice(NAMES), (x0 / 4, y0 / 4, x1 / 4, y1 / 4)))
    return truth, sizes


WRITERS = {
    "voc": (".xml", sets.voc),
    "gaofen": (".xml", lambda objects, _: sets.gaofen(objects)),
    "dota": (".txt", lambda objects, _: sets.dota(objects)),
    "yolo": (".txt", lambda objects, size: sets.yolo(objects, NAMES, size)),
    "labelme": (".json", lambda objects, size: sets.labelme(sets.rectangles(objects), size)),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("format", [*WRITERS, "coco"])
def test_every_format_reads_as_the_same_records(tmp_path, format, seed):
    truth, sizes = random_set(tmp_path, seed)
    put(tmp_path / "data.yaml", json.dumps({"names": NAMES}))
    if format == "coco":
        put(tmp_path / "all.json", sets.coco(truth, NAMES))
    else:
        suffix, writer = WRITERS[format]
        for name, objects in truth.items():
            put((tmp_path / name).with_suffix(suffix), writer(objects, sizes[name]))
    found = read(tmp_path)
    assert objects_of(found) == truth
    assert found.classes == sorted({name for objects in truth.values() for name, _ in objects})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("folder", ["images", "labels"])
@pytest.mark.parametrize("format", ["voc", "yolo", "coco", "labelme"])
def test_written_labels_read_back(tmp_path, format, folder, seed):
    truth, _ = random_set(tmp_path / "images", seed)
    source = put(tmp_path / "images/source.json", sets.coco(truth, NAMES))
    found = read(tmp_path / "images")
    source.unlink()
    write_labels(found.records, found.classes, format, tmp_path / folder)
    assert objects_of(read(tmp_path)) == {f"images/{name}": objects for name, objects in truth.items()}


def test_written_labels_suit_other_readers(tmp_path):
    from pycocotools.coco import COCO

    sets.labelled(tmp_path / "set", "a")
    found = read(tmp_path / "set")
    for format in ("voc", "coco", "yolo", "labelme"):
        write_labels(found.records, found.classes, format, tmp_path / format)
    assert COCO(tmp_path / "coco/annotations.json").loadAnns(1)[0]["bbox"] == [10, 20, 40, 25]
    assert ElementTree.parse(tmp_path / "voc/a.xml").findtext("object/bndbox/ymax") == "45"
    assert np.loadtxt(tmp_path / "yolo/a.txt") == pytest.approx([0, 30 / 80, 32.5 / 60, 0.5, 25 / 60], abs=1e-6)
    assert json.loads((tmp_path / "labelme/a.json").read_text())["imagePath"] == "../set/a.jpg"


def test_labels_are_never_overwritten(tmp_path):
    sets.labelled(tmp_path / "set", "a", "b")
    found = read(tmp_path / "set")
    corrected = put(tmp_path / "out/b.xml", "corrected")
    with pytest.raises(InputError, match=r"already holds b\.xml"):
        write_labels(found.records, found.classes, "voc", tmp_path / "out")
    assert (list(corrected.parent.iterdir()), corrected.read_text()) == ([corrected], "corrected")


@pytest.mark.parametrize("format", ["voc", "coco", "labelme"])
def test_a_label_of_another_format_is_never_outranked(tmp_path, format):
    sets.labelled(tmp_path / "set", "a", "b")
    found = read(tmp_path / "set")
    own = put(tmp_path / "out/b.txt", "0 0.5 0.5 0.2 0.2")
    with pytest.raises(InputError, match=r"already holds b\.txt"):
        write_labels(found.records, found.classes, format, tmp_path / "out")
    assert list(own.parent.iterdir()) == [own]


def test_labels_that_nothing_could_read_are_not_written(tmp_path):
    sets.labelled(tmp_path / "set", "a")
    found = read(tmp_path / "set")
    with pytest.raises(InputError, match="Choose from voc"):
        write_labels(found.records, found.classes, "COCO", tmp_path / "out")
    with pytest.raises(InputError, match="block of a raster"):
        write_labels([replace(found.records[0], window=Window(0, 0, 64, 32))], found.classes, "voc", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def damage(content: bytes, rng: random.Random) -> bytes:
    """Cut the file, change a byte, or put a value of the wrong kind in place of one."""
    at, token = rng.randrange(len(content)), rng.choice(list(re.finditer(rb'"[^"]*"|\[[^\[\]]*\]|[\w.]+', content)))
    wrong = [b"null", b"[]", b"{}", b'""', b"-1", b"1e999", b"NaN", b"9" * 400, b"[[1]]", b"true", b"999999", b""]
    swapped = content[: token.start()] + rng.choice([*wrong, b'"\\u0000"', b'"\\ud800"']) + content[token.end() :]
    return rng.choice([content[:at], content[:at] + rng.randbytes(1) + content[at + 1 :], swapped, swapped, swapped])


SHAPES = [sets.shape("circle", [[9, 9], [12, 9]]), sets.shape("polygon", [[1, 1], [9, 2], [5, 8]], group_id=1)]
SAMPLES = {
    "voc": ("a.xml", sets.voc()),
    "gaofen": ("a.xml", sets.gaofen()),
    "cvat": ("all.xml", '<a><image name="a.png" width="80"><polygon label="x" points="1,1;9,2;5,8"/></image></a>'),
    "dota": ("a.txt", sets.dota()),
    "yolo": ("a.txt", sets.yolo()),
    "labelme": ("a.json", sets.labelme(SHAPES, imagePath="a.png")),
    "stray labelme": ("z.json", sets.labelme(SHAPES, imagePath="lost.png", imageData="AAAA")),
    "coco": ("all.json", sets.coco({"a.png": NEST}, segmentation=[[1, 1, 9, 2, 9, 5, 5, 8, 2, 6]])),
    "yaml": ("data.yaml", "train: [a, b]\nnames: {0: nest, 1: kite}"),
    "list": ("train.txt", "a\n./b.png"),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_damaged_label_gives_sound_records_or_a_message(tmp_path, sample, rounds=60):
    name, content = SAMPLES[sample]
    for stem in "ab":
        photo(tmp_path / f"{stem}.png")
    put(tmp_path / "b.txt", sets.yolo())
    rng, outcomes = random.Random(0), set()
    for _ in range(rounds):
        put(tmp_path / name, damage(content.encode(), rng))
        found = inspect_set(SourceOptions(root=str(tmp_path)), "craters", scoring=True)
        outcomes.add(bool(found.problems))
        for record in found.records:
            assert np.isfinite(record.boxes).all()
            assert (record.boxes[:, 2:] > record.boxes[:, :2]).all()
            assert read_mask(record).shape == (60, 80)
    assert True in outcomes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp"])
def test_a_damaged_image_gives_a_picture_or_a_message(tmp_path, suffix, rounds=60):
    path, rng, refused = photo(tmp_path / f"a{suffix}", (24, 18), exif=sets.turned(6)), random.Random(0), 0
    content = path.read_bytes()
    for _ in range(rounds):
        at = rng.randrange(min(200, len(content)))
        put(path, rng.choice([content[:at], content[:at] + rng.randbytes(1) + content[at + 1 :]]))
        try:
            assert max(read_picture(path, PixelRule(3), long_side=16).pixels.shape) == 16
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused
