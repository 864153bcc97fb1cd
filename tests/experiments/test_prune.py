"""The `prune` command: once with real `fit` processes, and otherwise with a stand-in that only writes a run's files."""

import csv
import json
from pathlib import Path

import pytest
import torch

from blocks.build import build_network
from blocks.errors import NetworkError
from datamodules.errors import InputError
from experiments.commands import prune_rows
from experiments.commands.prune import main
from experiments.locks import folder_lock
from lightning_modules.checkpoint import FORMAT, KEY
from lightning_modules.crater import CraterModule


def write_checkpoint(path: Path, p: float = 16, depthwise: bool = False) -> None:
    blueprint = {"kind": "segmenter", "architecture": "unet", "image_size": 64, "p": p, "depthwise": depthwise}
    card = CraterModule(image_size=64, architecture="unet", p=64).card.as_plain()
    ours = {"format": FORMAT, "network": blueprint | {"compression": None}, "card": card}
    torch.save({KEY: ours, "state_dict": build_network(**blueprint).state_dict()}, path)


class StandIn:
    """`endings` gives a row an exit status other than 0, or an interruption."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, str]] = {}
        self.endings: dict[str, int | BaseException] = {}

    def __call__(self, task: str, words: list[str]) -> int:
        options = dict(zip(words[::2], words[1::2], strict=True))
        folder = Path(options["--run_dir"])
        self.rows[folder.name], ending = options, self.endings.pop(folder.name, 0)
        if isinstance(ending, int) and ending:
            return ending
        folder.mkdir(exist_ok="--ckpt_path" in options)
        write_checkpoint(folder / "last.ckpt")
        if isinstance(ending, BaseException):
            raise ending
        write_checkpoint(folder / "best.ckpt")
        size = 1000 // float(options["--pruning.p"])
        summary = {"parameters": size, "megabytes": size, "gflops": size, "score": size / 1000}
        (folder / "summary.json").write_text(json.dumps(summary))
        return 0


@pytest.fixture
def fit(monkeypatch, tmp_path) -> StandIn:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(prune_rows, "run_fit", stand_in := StandIn())
    monkeypatch.setattr("callbacks.pruning_rows.latency_ms", lambda *_: 1.0)
    monkeypatch.setattr("callbacks.pruning_plot.plot_sweep", lambda *_: None)
    return stand_in


def prune(words: str) -> int:
    return main("crater", f"--run_dir sweep {words}".split())


def table(folder: Path = Path("sweep")) -> list[dict[str, str]]:
    with (folder / "pruning.csv").open() as file:
        return list(csv.DictReader(file))


def test_real_rows_under_the_papers_preset_are_fractions_of_the_full_unet(tmp_path):
    tiny = "--data.image_size 64 --data.demo_images 8 --data.batch_size 4 --trainer.max_epochs 1"
    assert main("crater", ["--run_dir", str(tmp_path), *f"--preset paper --factors [8] {tiny}".split()]) == 0
    rows = table(tmp_path)
    assert [(row["depthwise"], row["parameters"]) for row in rows] == [("False", "541785"), ("True", "73201")]
    assert sorted(row["chosen"] for row in rows) == ["False", "True"]
    assert all(float(row["latency_ms"]) > 0 for row in rows)


def test_continuing_resumes_the_interrupted_row_and_may_choose_anew(fit):
    fit.endings["P2"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        prune("--factors [1,2] --data.root moon --seed_everything 3")
    fit.rows.clear()
    assert prune("--seed_everything 3 --data.root moon --factors [1,2] --max_megabytes 600") == 0
    assert {name: row.get("--ckpt_path") for name, row in fit.rows.items()} == {
        "P2": str(Path("sweep/P2/last.ckpt")),
        "DS_P2": None,
    }
    assert fit.rows["DS_P2"]["--data.root"] == "moon" and "--max_megabytes" not in fit.rows["DS_P2"]
    assert [row["p"] for row in table() if row["chosen"] == "True"] == ["2"]


def test_a_row_with_a_damaged_checkpoint_restarts(fit):
    fit.endings["P1"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        prune("--factors [1]")
    Path("sweep/P1/last.ckpt").write_bytes(b"cut short")
    assert prune("--factors [1]") == 0 and "--ckpt_path" not in fit.rows["P1"]


def test_continuing_with_other_options_is_refused(fit):
    Path("own.yaml").write_text("model: {lr: 0.1}")
    prune("--factors [1] --config own.yaml --data.root moon")
    assert fit.rows["P1"]["--config"] == "own.yaml"
    with pytest.raises(InputError, match=r"another data\.root"):
        prune("--factors [1] --config own.yaml --data.root mars")
    Path("own.yaml").write_text("model: {lr: 0.2}")
    with pytest.raises(InputError, match=r"another model\.lr"):
        prune("--factors [1] --config own.yaml --data.root moon")


def test_a_mistake_stops_at_the_first_row_and_can_be_mended_in_the_same_folder(fit):
    fit.endings["P1"] = 2
    with pytest.raises(InputError, match="fit refused"):
        prune("--data.root mono")
    assert list(fit.rows) == ["P1"]
    assert prune("--factors [1] --data.root moon") == 0


def test_a_second_prune_leaves_a_running_ones_row_alone(fit):
    fit.endings["P1"] = 2
    with pytest.raises(InputError, match="fit refused"):
        prune("--factors [1]")
    Path("sweep/P1").mkdir()
    Path("sweep/P1/config.yaml").touch()
    with folder_lock(Path("sweep"), "busy"), pytest.raises(InputError, match="Another sweep is running in sweep"):
        prune("--factors [1]")
    assert Path("sweep/P1/config.yaml").exists()


def test_a_sweep_file_of_the_users_own_is_not_replaced(fit):
    Path("sweep").mkdir()
    Path("sweep/sweep.json").write_text(own := '{"method": "grid"}')
    with pytest.raises(InputError, match="prune did not write it"):
        prune("--factors [1]")
    assert Path("sweep/sweep.json").read_text() == own and not fit.rows


def test_a_crashed_row_is_left_out_and_sets_the_status(fit, capsys):
    fit.endings["P1"] = -9
    assert prune("--factors [1,2]") == 1
    assert len(table()) == 3 and "P1 failed" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["--pruning.mode trained", "--config own.yaml"])
def test_trained_mode_prunes_the_first_row(fit, words):
    Path("own.yaml").write_text("pruning: {mode: trained}")
    prune(f"--factors [4] {words}")
    first = str(Path("sweep/P1/best.ckpt"))
    starts = [(name, row.get("--init_from")) for name, row in fit.rows.items()]
    assert starts == [("P1", None), ("DS_P1", first), ("P4", first), ("DS_P4", first)]


def test_rows_start_from_a_checkpoint_only_if_it_is_wide_enough(fit):
    write_checkpoint(Path("plain.ckpt"))
    write_checkpoint(Path("separable.ckpt"), depthwise=True)
    with pytest.raises(InputError, match="--factors from 16 up"):
        prune("--init_from plain.ckpt")
    with pytest.raises(InputError, match="already depthwise"):
        prune("--init_from separable.ckpt --factors [32]")
    prune("--init_from plain.ckpt --factors [32]")
    assert [(row["--init_from"], "--model.p" in row) for row in fit.rows.values()] == [("plain.ckpt", False)] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--factors [1,0.5]", "P is 0.5"),
        ("--pruning.p=4", "Give --factors"),
        ("--config absent.yaml", "cannot be read"),
        ("--run_dir .", "not a sweep's folder"),
    ],
)
def test_refusals_come_before_any_training(fit, words, message):
    Path("notes.txt").touch()
    with pytest.raises((InputError, NetworkError), match=message):
        prune(words)
    assert not fit.rows and not Path("sweep").exists()
