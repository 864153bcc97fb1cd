"""What someone tries before reading the manual."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image

from datamodules.errors import InputError
from experiments import Predictor

MOON = "+proj=eqc +R=1737400", Affine(100, 0, 0, 0, -100, 0)


def square(left):
    pixels = np.zeros((128, 128), np.uint8)
    pixels[40:60, left : left + 20] = 255
    return pixels


@pytest.mark.parametrize("words", [["3", "2", "1"], ["[3,2,1]"], ["[3, 2, 1]"], ["[3,", "2,", "1]"], ["3,2,1"]])
def test_bands_are_numbers_or_a_list(predict, table, tmp_path, words):
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 128, 128, 5, *MOON, "uint8") as raster:
        raster.write(np.stack([square(20 * band) for band in range(1, 6)]))
    assert predict("bridge", "a.tif", "--bands", *words)[0] == 0
    assert [row["xmin"] for row in table("detections.csv")] == ["60.00"]


@pytest.mark.parametrize("word", ["[]", "red", "[3,2.5,1]"])
def test_other_bands_are_refused(predict, capsys, word):
    with pytest.raises(SystemExit, match="2"):
        predict("bridge", "a.tif", "--bands", word)
    assert "such as '[3,2,1]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--bands", "[3,2]"], "names 2 bands, but the model takes 3"),
        (["--labels_dir", "labels"], "needs --labels"),
        (["--labels", "voc", "--labels_dir", "a.png/labels"], "--labels_dir must be a folder, but a.png is a file"),
        (["--out", "a.png"], "--out must be a folder, but a.png is a file"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(predict, tmp_path, words, cause):
    Image.fromarray(square(20)).save(tmp_path / "a.png")
    status, printed = predict("bridge", "a.png", *words)
    assert status == 2 and cause in printed
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_an_earlier_run_s_files_are_not_passed_off_as_this_one_s(predict, geotiff, tmp_path):
    _, printed = predict("crater", geotiff("map.tif", square(20), *MOON))
    assert "craterstats" in printed and "earlier" not in printed
    Image.fromarray(square(20)).save(tmp_path / "tile.png")
    written, left = predict("crater", "tile.png")[1].split("from an earlier predict: ")
    assert "masks" in written and "craterstats" not in written
    assert left.strip() == "masks/map.tif, craterstats/map.diam, craterstats/map.scc"


def test_a_predictor_takes_a_folder_only_as_a_stream(model, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "tiles").mkdir()
    for left in 20, 40:
        Image.fromarray(square(left)).save(tmp_path / f"tiles/{left}.png")
    predictor = Predictor()
    assert predictor("~/tiles/40.png").boxes.tolist() == [[40, 40, 60, 60]]
    assert [(path.stem, found.boxes[0, 0]) for path, found in predictor.stream("~/tiles")] == [("20", 20), ("40", 40)]
    with pytest.raises(InputError, match="is a folder"):
        predictor(tmp_path / "tiles")
