"""The `robustness` command."""

import csv
import errno
import json

import numpy as np
import pytest
from lightning import Trainer, seed_everything
from lxml import html
from PIL import Image

from datamodules import CraterDataModule, NestDataModule
from datamodules.errors import InputError
from datamodules.sources.scenes import write_demo
from experiments.commands.robustness import main
from experiments.commands.robustness_scoring import Bench
from lightning_modules import CraterModule, NestModule


def trained(path, module_class, data, steps=1, **options):
    """Saves a checkpoint, and gives the scores of its last validation."""
    seed_everything(0, verbose=False)
    module = module_class.for_data(data, pretrained=False, **options)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(accelerator="cpu", max_steps=steps, check_val_every_n_epoch=99, num_sanity_val_steps=0, **quiet)
    trainer.fit(module, data)
    trainer.save_checkpoint(path)
    return module.evaluation.scores


def table(folder):
    assert (folder / "robustness.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (folder / "robustness.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def nests(tmp_path_factory):
    """Two models of different input sizes and splits."""
    folder = tmp_path_factory.mktemp("nests")
    write_demo("nest", folder / "set", 12, size=128)
    paths = [folder / "=小/best.ckpt", folder / "large/best.ckpt"]
    scores = trained(paths[0], NestModule, NestDataModule(folder / "set", 96, batch_size=4, val_fraction=0.4), 80)
    trained(paths[1], NestModule, NestDataModule(folder / "set", 128, batch_size=2, split_seed=1))
    return paths, scores


def test_two_models_are_compared(nests, tmp_path, capsys):
    paths, scores = nests
    weights = ["--weights", str(paths[0]), "--weights", json.dumps([str(paths[1])])]
    assert (
        main("nest", [*weights, "--out", str(tmp_path), "--corruptions", "[noise,rotation]", "--strengths", "[1]"]) == 0
    )
    rows = table(tmp_path)
    assert [(row["model"], row["corruption"]) for row in rows] == [
        (model, corruption) for corruption in ("clean", "noise", "rotation") for model in ("'=小", "large")
    ]
    assert scores["ap50"] > 0
    assert {name: float(rows[0][name]) for name in scores} == pytest.approx(scores, abs=1e-6)
    assert rows[2]["ap50"] != rows[0]["ap50"]
    printed = capsys.readouterr().out
    assert "large was trained on" in printed and "小 was trained on" not in printed
    page = html.parse(tmp_path / "report.html").getroot()
    assert (len(page.xpath("//polyline")), len(page.xpath("//img"))) == (4, 4)
    assert page.xpath("//thead//th/text()") == ["AP50", "=小", "large"]


@pytest.mark.parametrize("corruption", ["noise", "occlusion", "cloud"])
def test_models_of_different_sizes_get_the_same_picture(nests, corruption):
    bench = Bench("nest", nests[0])
    pictures = bench.pictures([0], corruption, 1.0)
    [small], [large] = (pictures[model] for model in bench.models)
    assert small.size == (96, 96) and large.size == (128, 128)
    shrunk = Image.fromarray(large.pixels).resize((96, 96), Image.Resampling.LANCZOS)
    assert np.abs(small.pixels.astype(int) - shrunk).max() <= 1
    assert small.objects.boxes == pytest.approx(large.objects.boxes * 0.75)


def test_another_root_is_scored_whole(nests, tmp_path):
    write_demo("nest", tmp_path / "other", 7, seed=5, size=96)
    options = ["--corruptions", "[blur]", "--strengths", "[1]", f"--data.root={tmp_path / 'other'}"]
    main("nest", ["--weights", str(nests[0][0]), "--out", str(tmp_path / "out"), *options])
    page = html.parse(tmp_path / "out/report.html").getroot().text_content()
    assert "7 images of" in page and "was trained on" not in page


def test_a_full_disk_leaves_the_earlier_table(nests, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "robustness.csv").write_text("earlier")
    monkeypatch.setattr("experiments.commands.robustness.text_cell", full)
    with pytest.raises(InputError, match="No space left"):
        main("nest", ["--weights", str(nests[0][0]), f"--out={tmp_path}", "--corruptions=[blur]", "--strengths=[1]"])
    assert (tmp_path / "robustness.csv").read_text() == "earlier"


def test_a_crater_mask_beside_a_crater_list(tmp_path):
    write_demo("crater", tmp_path / "set", 5, size=64)
    paths = [str(tmp_path / name) for name in ("unet.ckpt", "default.ckpt")]
    scores = trained(
        paths[0], CraterModule, CraterDataModule(tmp_path / "set", 64, batch_size=2), architecture="unet", p=16
    )
    trained(paths[1], CraterModule, CraterDataModule(tmp_path / "set", 64, batch_size=2))
    main("crater", ["--weights", *paths, "--out", str(tmp_path / "out"), "--strengths", "[0.5]"])
    rows = table(tmp_path / "out")
    assert {name: float(rows[0][name]) for name in scores} == pytest.approx(scores, abs=1e-6)
    assert rows[0]["crater_f1"] == "" != rows[1]["crater_f1"]
    assert {"blur", "noise", "darkness", "glare", "rotation", "occlusion", "cloud"} < {
        row["corruption"] for row in rows
    }


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("nest", ["--strengths", "[2]"], "at most 1"),
        ("nest", ["--corruptions", "[rain]"], "choose from blur"),
        ("nest", ["--split", "test"], "no test split"),
        ("nest", ["--score", "pixel_f1"], "choose from ap50"),
        ("nest", ["--device", "abacus"], "--device abacus"),
        ("crater", [], "is a nest model"),
    ],
)
def test_mistakes_are_named(nests, tmp_path, task, options, message):
    with pytest.raises(InputError, match=message):
        main(task, ["--weights", str(nests[0][0]), "--out", str(tmp_path), *options])


@pytest.mark.parametrize(("file", "message"), [("out", "cannot be written"), ("out/report.html", "would be lost")])
def test_the_output_is_checked_before_the_weights_are_read(tmp_path, file, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("mine")
    with pytest.raises(InputError, match=message):
        main("nest", ["--weights", "absent.ckpt", "--out", str(tmp_path / "out")])
    assert (tmp_path / file).read_text() == "mine"
