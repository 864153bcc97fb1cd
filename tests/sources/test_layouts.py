"""Folders as tools and people arrange them."""

import base64
import unicodedata

import pytest

from datamodules.errors import InputError
from datamodules.sources.images import find_images, read_record

from . import sets
from .sets import NEST, labelled, objects_of, photo, problems, put, read, said, sides_of, voc

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")

OTHER = [("nest", (5, 5, 25, 30))]


@pytest.mark.parametrize(
    ("image", "label", "content"),
    [
        ("JPEGImages/a.jpg", "Annotations/a.xml", voc()),
        ("VOCdevkit/VOC2007/JPEGImages/a.jpg", "VOCdevkit/VOC2007/Annotations/a.xml", voc()),
        ("a.JPG", "A.XML", voc()),
        ("a.jpg", "a.jpg.xml", voc()),
        ("images/a.jpeg", "labels/a.xml", voc()),
        ("照片/a.jpg", "标注/a.xml", voc()),
        ("annotations/a.jpg", "annotations/a.xml", voc()),
        ("鸟巢/塔 01.jpg", "鸟巢/塔 01.xml", voc()),
        ("flight [2]/a.1.b.jpg", "flight [2]/a.1.b.xml", voc()),
        ("é.jpg", unicodedata.normalize("NFD", "é.xml"), voc()),
        ("images/a.TIF", "gt/a.xml", sets.gaofen()),
        ("images/a.png", "labelTxt/a.txt", sets.dota()),
        ("images/a.png", "labelTxt-v1.0/a.txt", sets.dota()),
        ("images/a.jpg", "labels/a.txt", sets.yolo()),
        ("images/test.jpg", "labels/test.txt", sets.yolo()),
        ("images/a.jpg", "annotations/instances_default.json", sets.coco({"a.jpg": NEST})),
        ("images/x/a.jpg", "result.json", sets.coco({"C:\\old\\images\\x\\a.jpg": NEST})),
        ("images/a.jpg", "labels/b.json", sets.labelme(sets.rectangles(), imagePath="..\\images\\a.jpg")),
    ],
)
def test_a_label_finds_its_image(tmp_path, image, label, content):
    photo(tmp_path / image)
    put(tmp_path / label, content)
    put(tmp_path / "classes.txt", "nest\n")
    found = read(tmp_path)
    assert objects_of(found) == {image: NEST}
    assert not found.problems


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("{}", "{}"),
        ("images/{}", "labels/{}"),
        ("{}/images", "{}/labels"),
        ("{}_images", "{}_labels"),
        ("{}2017", "annotations/{}2017"),
    ],
)
@pytest.mark.parametrize("val", ["val", "valid", "Validation"])
def test_split_folders_keep_one_stem_apart(tmp_path, images, labels, val):
    for folder, objects in (("train", NEST), (val, OTHER), ("test", NEST + OTHER)):
        photo(tmp_path / images.format(folder) / "1.jpg")
        put(tmp_path / labels.format(folder) / "1.xml", voc(objects))
    found = sets.read_for_fit(tmp_path)
    assert found.split_given
    assert {r.split: objects_of(found)[r.name] for r in found.records} == {
        "train": NEST,
        "val": OTHER,
        "test": NEST + OTHER,
    }


@pytest.mark.parametrize(
    ("label", "folder"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("{}/_annotations.coco.json", "{}"),
        ("{}.json", "images/{}"),
    ],
)
def test_one_coco_file_a_split(tmp_path, label, folder):
    for split, objects in (("train", NEST), ("val", OTHER)):
        photo(tmp_path / folder.format(split) / "1.jpg")
        put(tmp_path / label.format(split), sets.coco({"1.jpg": objects}))
    found = read(tmp_path)
    assert {r.split: objects_of(found)[r.name] for r in found.records} == {"train": NEST, "val": OTHER}


def test_coco_files_split_one_folder(tmp_path):
    for split, name in (("train", "a.jpg"), ("val", "b.jpg")):
        photo(tmp_path / "images" / name)
        put(tmp_path / f"{split}.json", sets.coco({name: NEST}))
    put(tmp_path / "all.json", sets.coco({"a.jpg": NEST, "b.jpg": NEST}))
    assert sides_of(read(tmp_path)) == {"images/a.jpg": "train", "images/b.jpg": "val"}


def test_voc_lists_give_the_split(tmp_path):
    labelled(tmp_path, "a 1", "b.2", "c", "unlisted")
    for name, text in {"train": "a 1\r\n\r\ngone", "val": "\ufeffb.2", "trainval": "a 1\nb.2", "test": "c"}.items():
        put(tmp_path / f"ImageSets/Main/{name}.txt", text)
    put(tmp_path / "ImageSets/Main/nest_train.txt", "c -1")
    found = read(tmp_path)
    assert sides_of(found) == {"a 1.jpg": "train", "b.2.jpg": "val", "c.jpg": "test"}
    assert "unlisted.jpg" in said(found)
    assert "gone" in found.problems[0].message


def test_darknet_lists_with_stale_paths(tmp_path):
    labelled(tmp_path, "obj/a", "obj/b")
    put(tmp_path / "train.txt", "D:\\data\\obj\\a.jpg")
    put(tmp_path / "valid.txt", "./obj/b.jpg")
    assert sides_of(read(tmp_path)) == {"obj/a.jpg": "train", "obj/b.jpg": "val"}


def test_data_yaml_may_name_any_lists(tmp_path):
    labelled(tmp_path, "images/a", "images/b")
    put(tmp_path / "fold1.txt", "./images/b.jpg")
    put(tmp_path / "fold2.txt", "./images/a.jpg")
    put(tmp_path / "data.yaml", "train: [fold1.txt]\nval: C:\\old\\fold2.txt\nnames: [nest]")
    assert sides_of(read(tmp_path)) == {"images/a.jpg": "val", "images/b.jpg": "train"}


def test_data_yaml_may_name_any_folders(tmp_path):
    for folder in ("north", "south"):
        photo(tmp_path / f"images/{folder}/a.jpg")
        put(tmp_path / f"labels/{folder}/a.txt", sets.yolo())
    put(tmp_path / "data.yaml", "train: images/north\nval: ./images/south\nnames: [nest]")
    assert sides_of(read(tmp_path)) == {"images/north/a.jpg": "train", "images/south/a.jpg": "val"}


@pytest.mark.parametrize(("first", "second"), [("north", "south"), ("train", "val")])
def test_a_label_without_its_image_is_not_given_to_a_namesake(tmp_path, first, second):
    labelled(tmp_path, f"{first}/a", f"{second}/b")
    put(tmp_path / first / "1.xml", voc())
    photo(tmp_path / second / "1.jpg")
    found = read(tmp_path)
    assert objects_of(found)[f"{second}/1.jpg"] == []
    assert [problem.path for problem in found.problems] == [f"{first}/1.xml"]


def test_a_label_that_fits_two_images_is_refused(tmp_path):
    photo(tmp_path / "a.jpg")
    photo(tmp_path / "a.png")
    put(tmp_path / "a.xml", voc())
    assert "a.jpg, a.png" in problems(tmp_path)["a.xml"]


def test_junk_is_ignored_and_nothing_is_written(tmp_path):
    labelled(tmp_path, "a")
    for junk in (".DS_Store", "._a.jpg", "._a.xml", "__MACOSX/a.jpg", "Thumbs.db", ".ipynb_checkpoints/a.xml"):
        put(tmp_path / junk, b"\0\5\26\7")
    put(tmp_path / "README.roboflow.txt", "Exported on a Tuesday")
    put(tmp_path / "notes.json", '{"flown": true}')
    put(tmp_path / "a.jpg.aux.xml", "<PAMDataset/>")
    (tmp_path / "loop").symlink_to(tmp_path)
    before = sorted(tmp_path.iterdir())
    found = read(tmp_path)
    assert (objects_of(found), found.problems, found.notes) == ({"a.jpg": NEST}, [], [])
    assert find_images(tmp_path) == [tmp_path / "a.jpg"]
    assert sorted(tmp_path.iterdir()) == before


def test_empty_and_missing_labels_are_background(tmp_path):
    labelled(tmp_path, "a")
    labelled(tmp_path, "empty", objects=[])
    photo(tmp_path / "bare.jpg")
    found = read(tmp_path)
    assert objects_of(found) == {"a.jpg": NEST, "bare.jpg": [], "empty.jpg": []}
    assert "background: 1 (bare.jpg)" in said(found)


def test_a_mostly_unlabelled_set_needs_a_decision(tmp_path):
    labelled(tmp_path, "a")
    photo(tmp_path / "b.jpg")
    photo(tmp_path / "c.jpg")
    with pytest.raises(InputError, match=r"2 of 3 .*--data.unlabelled"):
        read(tmp_path)
    assert len(read(tmp_path, unlabelled="skip").records) == 1
    assert len(read(tmp_path, unlabelled="background").records) == 3
    put(tmp_path / "ImageSets/Main/train.txt", "a\nb\nc")
    assert len(read(tmp_path).records) == 3


def test_a_test_folder_without_labels_is_not_scored_as_background(tmp_path):
    labelled(tmp_path, "train/a", "val/b")
    photo(tmp_path / "test/c.jpg")
    found = read(tmp_path)
    assert "test" not in sides_of(found).values()
    assert "left out: 1 (test/c.jpg)" in said(found)


def test_sets_with_nothing_to_learn_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "typo")
    with pytest.raises(InputError, match="no images"):
        read(tmp_path)
    labelled(tmp_path, "a", objects=[])
    with pytest.raises(InputError, match="No label holds an object"):
        read(tmp_path)


def test_every_broken_file_is_listed_at_once_or_skipped(tmp_path):
    labelled(tmp_path, "good", "cut", "empty", "malformed")
    put(tmp_path / "cut.jpg", (tmp_path / "cut.jpg").read_bytes()[:-400])
    put(tmp_path / "empty.jpg", b"")
    put(tmp_path / "malformed.xml", voc()[:-20])
    with pytest.raises(InputError, match=r"(?s)cut.jpg.*truncated.*empty.jpg.*malformed.xml.*skip_broken"):
        read(tmp_path)
    found = read(tmp_path, skip_broken=True)
    assert list(objects_of(found)) == ["good.jpg"]
    assert "skipped: 3" in said(found)


@pytest.mark.parametrize("name", ["_annotations.coco.json", "export.json"])
def test_a_broken_coco_file_is_named(tmp_path, name):
    photo(tmp_path / "a.jpg")
    put(tmp_path / name, sets.coco({"a.jpg": NEST})[:-9])
    with pytest.raises(InputError, match=f"{name}: the JSON is malformed"):
        read(tmp_path)


def test_labelme_with_only_image_data(tmp_path):
    content = base64.b64encode(photo(tmp_path / "a.png").read_bytes()).decode()
    put(tmp_path / "set/a.json", sets.labelme(sets.rectangles(), imageData=content, imagePath="lost.png"))
    found = read(tmp_path / "set")
    assert objects_of(found) == {"a.json": NEST}
    with sets.Image.open(tmp_path / "a.png") as original:
        assert read_record(found.records[0], found.pixels).pixels.tobytes() == original.tobytes()


def test_of_two_formats_one_is_read_and_named(tmp_path):
    labelled(tmp_path, "a")
    put(tmp_path / "a.txt", sets.yolo(OTHER))
    put(tmp_path / "classes.txt", "nest")
    assert objects_of(read(tmp_path)) == {"a.jpg": NEST}
    assert "--data.label_format" in said(read(tmp_path))
    assert objects_of(read(tmp_path, label_format="yolo")) == {"a.jpg": OTHER}


def test_an_edit_counts_at_the_next_reading(tmp_path):
    labelled(tmp_path, "a")
    read(tmp_path)
    put(tmp_path / "a.xml", voc(OTHER))
    assert objects_of(read(tmp_path)) == {"a.jpg": OTHER}
