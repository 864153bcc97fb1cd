"""The `check` command, and the scale that it reports."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lxml import html

from datamodules.errors import InputError
from datamodules.sources.record import Record
from datamodules.sources.scale import working_side
from experiments.commands.check import main

from .sets import labelled, photo, put, save, voc


def test_counts_and_json(tmp_path, capsys):
    labelled(tmp_path / "set", "train/a", "train/b", "val/c")
    assert main("nest", ["--data.root", str(tmp_path / "set"), "--json", str(tmp_path / "out/found.json")]) == 0
    printed = capsys.readouterr().out
    assert "Pascal VOC" in printed
    assert ["nest", "2", "1"] in [line.split() for line in printed.splitlines()]
    found = json.loads((tmp_path / "out/found.json").read_text())
    assert (found["classes"], found["problems"]) == (["nest"], [])
    objects = [{"label": "nest", "box": [10, 20, 50, 45]}]
    assert found["images"][2] == {"path": "val/c.jpg", "width": 80, "height": 60, "split": "val", "objects": objects}


def test_a_refused_set_still_gets_its_json_and_page(tmp_path):
    labelled(tmp_path / "set", "a", "b")
    put(tmp_path / "set/b.xml", "<annotation>")
    outputs = ["--json", str(tmp_path / "found.json"), "--report", str(tmp_path / "page.html")]
    with pytest.raises(InputError, match=r"b\.xml"):
        main("bridge", ["--data.root", str(tmp_path / "set"), *outputs])
    assert [problem["path"] for problem in json.loads((tmp_path / "found.json").read_text())["problems"]] == ["b.xml"]
    assert "would refuse" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_crater_images_have_mask_pixels(tmp_path):
    for rows in (3, 5):
        photo(tmp_path / f"set/images/{rows}.jpg")
        save(np.mgrid[:60, :80][0] < rows, tmp_path / f"set/masks/{rows}.png")
    outputs = ["--json", str(tmp_path / "found.json"), "--report", str(tmp_path / "page.html")]
    main("crater", ["--data.root", str(tmp_path / "set"), *outputs])
    assert [image["mask_pixels"] for image in json.loads((tmp_path / "found.json").read_text())["images"]] == [240, 400]


def test_the_page_draws_labels_shows_leaks_and_keeps_names_as_text(tmp_path):
    labelled(tmp_path / "set", "train/鸟巢", "val/b", objects=[("&lt;b&gt;nest", (20, 15, 40, 45))])
    put(tmp_path / "set/val/b.jpg", (tmp_path / "set/train/鸟巢.jpg").read_bytes())
    main("nest", ["--data.root", str(tmp_path / "set"), "--report", str(tmp_path / "page.html")])
    page = html.parse(tmp_path / "page.html").getroot()
    assert "inset: 25.00% 50.00% 25.00% 25.00%" in page.find_class("box")[0].get("style")
    assert "train/鸟巢.jpg" in page.xpath("//*[@class='set bad']")[0].text_content()
    assert "<b>nest" in page.text_content()
    assert all(source.startswith("data:") for source in page.xpath("//@src"))


def test_an_output_that_cannot_be_written_is_named_before_the_work(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        main("nest", ["--data.root", "absent", "--json", str(tmp_path)])


@pytest.mark.parametrize(("small", "advice"), [(3, "to 640 px and work on tiles"), (1, "Set --data.image_size 320")])
def test_small_objects_get_advice(tmp_path, capsys, small, advice):
    for stem in "ab":
        photo(tmp_path / f"{stem}.jpg", (800, 600))
        put(tmp_path / f"{stem}.xml", voc([("x", (0, 0, 20, 20))] * small + [("x", (0, 0, 99, 99))] * 2, None))
    main("nest", ["--data.root", str(tmp_path), "--data.image_size", "160"])
    assert advice in capsys.readouterr().out


@pytest.mark.parametrize(
    ("image", "side", "expected"), [(4000, 100, 400), (4000, 40, 1600), (1000, 5, 1000), (200, 2, 400)]
)
def test_working_side(image, side, expected):
    boxes = np.array([[0, 0, side, side]], np.float32)
    record = Record(Path("a"), "a", image, image // 2, boxes, np.zeros(1, np.int64), np.zeros(1, bool))
    assert working_side([record], 400) == expected


def test_check_imports_neither_torch_nor_rasterio_for_photos(tmp_path):
    labelled(tmp_path, "a", "b")
    script = (
        "import sys; from experiments.commands.check import main; main('nest', ['--data.root', sys.argv[1]]);"
        "assert not {'torch', 'rasterio'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[2])


def test_groups_that_leave_nothing_to_validate_on_are_named_as_the_cause(cli, scenes):
    status, printed = cli("nest", "check", "--data.root", scenes["nest"], "--data.group_by", "folder")
    assert status == 2 and "leave out --data.group_by" in printed and "Label more" not in printed


def test_a_pattern_is_quoted_as_it_was_typed(cli, scenes):
    for pattern in r"tower(\d+)", r"tower(\d+":
        status, printed = cli("nest", "check", "--data.root", scenes["nest"], "--data.group_by", pattern)
        assert status == 2 and pattern in printed


def test_a_class_of_another_name_does_not_become_craters_in_silence(cli, scenes):
    assert "nest, counts as craters" in cli("crater", "check", "--data.root", scenes["nest"])[1]
    assert "as craters" not in cli("crater", "check", "--data.root", scenes["crater"])[1]
