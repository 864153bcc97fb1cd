"""What each label format may hold."""

import math

import numpy as np
import pytest
from PIL import Image

from datamodules.errors import InputError
from datamodules.sources.images import read_record

from . import sets
from .sets import BOX, NEST, labelled, objects_of, photo, problems, put, read, said, voc

CHINESE = [("鸟巢", BOX)]
DECLARED = '<?xml version="1.0" encoding="{}"?>\n' + voc(CHINESE)
ROTATION = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"


@pytest.fixture
def root(tmp_path):
    photo(tmp_path / "a.jpg")
    put(tmp_path / "classes.txt", "nest\n")
    return tmp_path


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc(CHINESE).encode("utf-8-sig")},
        {"a.xml": DECLARED.format("UTF-16").encode("utf-16")},
        {"a.xml": DECLARED.format("GBK").encode("gbk")},
        {"a.json": sets.labelme(sets.rectangles(CHINESE)).encode("utf-8-sig")},
        {"a.json": sets.labelme(sets.rectangles(CHINESE)).encode("utf-16")},
        {"all.json": sets.coco({"a.jpg": CHINESE}, ["鸟巢"]).encode("utf-16")},
        {"a.txt": "\ufeff\r\n" + sets.yolo().strip().replace(" ", "\t"), "classes.txt": "\ufeff鸟巢\r\n\r\n"},
        {"a.txt": sets.yolo(), "data.yaml": "names:\r\n  0: 鸟巢\r\n".encode("utf-16")},
        {"a.txt": sets.yolo(), "data.yaml": "train: C:\\Users\\me\\train\\images\nnames: ['鸟巢', rock]"},
        {"a.txt": "\ufeff" + sets.dota(CHINESE).replace("\n", "\r\n")},
    ],
)
def test_encodings_and_line_ends_change_nothing(root, files):
    for name, content in files.items():
        put(root / name, content)
    found = read(root)
    assert (objects_of(found), found.classes) == ({"a.jpg": CHINESE}, ["鸟巢"])


@pytest.mark.parametrize(
    ("name", "content", "box"),
    [
        ("a.xml", voc(size=None), BOX),
        ("a.xml", voc(size=(0, 0)), BOX),
        ("a.xml", voc([("nest", (10.5, " 20.25\n", "5e1", 45))]), (10.5, 20.25, 50, 45)),
        ("a.xml", voc(inside="<part><name>egg</name><bndbox><xmin>1</xmin></bndbox></part><!-- x -->"), BOX),
        ("a.xml", voc([("nest", (50, 45, 10, 20))]), BOX),
        ("a.xml", voc([("nest", (-3, 20, 83, 62))]), (0, 20, 80, 60)),
        ("a.xml", voc(inside=ROTATION), (17.5, 12.5, 42.5, 52.5)),
        (
            "a.xml",
            "<annotation><object><robndbox><cx>40</cx><cy>30</cy><w>20</w><h>20</h>"
            f"<angle>{math.pi / 4}</angle></robndbox><name>nest</name></object></annotation>",
            (25.86, 15.86, 54.14, 44.14),
        ),
        (
            "annotations.xml",
            '<annotations><image name="a.jpg" width="80" height="60">'
            '<box label="nest" xtl="10" ytl="20" xbr="50" ybr="45" rotation="90"/></image></annotations>',
            (17.5, 12.5, 42.5, 52.5),
        ),
        ("c.json", sets.coco({"a.jpg": NEST}, attributes={"rotation": 90}), (17.5, 12.5, 42.5, 52.5)),
        ("c.json", sets.coco({"a.jpg": NEST}, bbox=[], segmentation=[[10, 20, 50, 30, 20, 45]]), BOX),
        ("a.txt", "0 0.5 0.1 0.75 0.5 0.5 0.9 0.25 0.5", (20, 6, 60, 54)),
        ("a.txt", "0 0.5 0.1 0.75 0.5 0.25 0.5", (20, 6, 60, 30)),
        ("a.txt", "0 0.5 0.5 0.5 0.5 0.93", (20, 15, 60, 45)),
        ("a.txt", "30 20 50 30 40 45 10 35 nest", BOX),
        ("a.json", sets.labelme([sets.shape("circle", [[30, 30], [33, 34]], "nest")]), (25, 25, 35, 35)),
        (
            "a.json",
            sets.labelme(
                [
                    sets.shape("polygon", [[10, 20], [20, 20], [15, 30]], "nest", group_id=1),
                    sets.shape("polygon", [[40, 45], [50, 40], [45, 30]], "nest", group_id=1),
                ]
            ),
            BOX,
        ),
    ],
)
def test_the_box_that_a_label_means(root, name, content, box):
    put(root / name, content)
    assert objects_of(read(root)) == {"a.jpg": [("nest", box)]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", voc(inside="<difficult>1</difficult>")),
        ("c.json", sets.coco({"a.jpg": NEST}, iscrowd=1, segmentation={"counts": "x"})),
        ("a.txt", sets.dota().replace("nest 0", "nest 1")),
    ],
)
def test_difficult_objects_are_kept_but_ignored(root, name, content):
    put(root / name, content)
    labelled(root, "b")
    assert [record.ignored.tolist() for record in read(root).records] == [[True], [False]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", voc(size=(160, 120)), "160×120 pixels, but a.jpg is 80×60"),
        ("a.xml", voc([("nest", (1, 2, "3,5", 4))]), "<xmax> of the object on line 3 is '3,5'"),
        ("a.xml", voc([("nest", (1, 2, "nan", 4))]), "not a usable number"),
        ("a.xml", voc([("", BOX)]), "no class name"),
        ("a.xml", voc([("nest", (0.1, 0.1, 0.5, 0.5))]), "not fractions"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "nest">]>' + voc([("&e;", BOX)]), "never expanded"),
        ("a.xml", voc(CHINESE).encode("gbk"), "malformed"),
        ("a.txt", "0 30 32 40 25", "looks like pixels"),
        ("a.txt", "0 .5 .5 .1 .1\n1 .5 .5 .1 .1", "line 2 has class number 1"),
        ("a.txt", "0 .5 .5 .1", "4 values"),
        ("a.txt", sets.yolo().encode("utf-16"), "not UTF-8"),
        ("a.json", sets.labelme([{"label": "nest"}]), "lacks 'points'"),
        ("a.json", sets.labelme(sets.rectangles([("nest\0", BOX)])), "control character"),
        ("a.json", "[" * 5000, "malformed"),
        ("c.json", sets.coco({"a.jpg": NEST}, category_id=99), "category_id 99"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_label_is_refused_with_its_cause(root, name, content, cause):
    put(root / name, content)
    with pytest.raises(InputError) as refusal:
        read(root)
    assert f"{name}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_huge_label_is_refused_unread(root):
    with (root / "a.xml").open("wb") as file:
        file.truncate(65 * 2**20)
    assert "limit of 64 MB" in problems(root)["a.xml"]


def test_what_is_dropped_is_counted(root):
    shapes = sets.rectangles([*NEST, ("nest", (5, 5, 5, 30)), ("nest", (90, 5, 99, 30))])
    put(root / "a.json", sets.labelme([*shapes, sets.shape("point", [[1, 1]]), sets.shape("line", [[1, 1], [9, 9]])]))
    found = read(root)
    assert objects_of(found) == {"a.jpg": NEST}
    assert "dropped: 2" in said(found)
    assert "lines, skipped: 2" in said(found)


def test_spellings_are_one_class_and_classes_picks_a_subset(root):
    put(root / "a.xml", voc([("nest", BOX), ("Nest", BOX), ("nest ", BOX), ("Kite", (1, 1, 9, 9))]))
    assert read(root).classes == ["Kite", "nest"]
    assert objects_of(read(root, classes=["NEST"])) == {"a.jpg": NEST * 3}
    with pytest.raises(InputError, match=r"names nets.*Kite, nest"):
        sets.read_for_fit(root, classes=["nets"])


def test_yaml_names_stay_text(root):
    put(root / "data.yaml", "names: [no, 010]")
    put(root / "a.txt", "0 .5 .5 .2 .2\n1 .5 .5 .2 .2")
    assert read(root).classes == ["010", "no"]


def test_four_hundred_objects(root):
    put(root / "a.xml", voc([("nest", (x * 4, y * 3, x * 4 + 3, y * 3 + 2)) for x in range(20) for y in range(20)]))
    assert len(np.unique(read(root).records[0].boxes, axis=0)) == 400


@pytest.mark.parametrize(("orientation", "on_stored"), [(3, False), (6, False), (8, False), (6, True), (8, True)])
def test_labels_cover_their_object_on_a_turned_photo(tmp_path, orientation, on_stored):
    stored = np.zeros((60, 80), np.uint8)
    stored[20:45, 10:50] = 255
    sets.save(stored, tmp_path / "a.jpg", exif=sets.turned(orientation))
    shown = Image.fromarray(np.rot90(stored, {3: 2, 6: -1, 8: 1}[orientation]))
    put(tmp_path / "a.xml", voc() if on_stored else voc([("nest", shown.getbbox())], shown.size))
    found = read(tmp_path)
    (record,) = found.records
    bright = Image.fromarray(read_record(record, found.pixels).pixels[..., 0] > 128)
    assert (record.width, record.height) == bright.size == shown.size
    assert tuple(record.boxes[0]) == bright.getbbox() == shown.getbbox()


def test_files_that_would_fill_the_memory_are_passed_over_or_refused(root):
    lists = "".join(f"a{depth}: &a{depth} [{', '.join([f'*a{depth - 1}'] * 9)}]\n" for depth in range(1, 12))
    put(root / "data.yaml", f"a0: &a0 [x]\n{lists}names: [nest]\ntrain: *a11\n")
    put(root / "a.txt", sets.yolo())
    put(root / "survey.xml", f"<points>{'<p/>' * 100_001}</points>")
    assert "100,000 elements in a row" in problems(root)["survey.xml"]
