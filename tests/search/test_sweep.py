"""The `sweep` command: once with two real ranks, and otherwise with a stand-in process for `fit`."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from experiments.commands import sweep as command
from experiments.commands.fit import FitCLI
from experiments.locks import folder_lock, take_lock
from experiments.search import attempt, fit_process, running

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and locks")
STAND_IN = Path(__file__).with_name("stand_in_fit.py")
SEARCH = "parameters: {model.lr: {min: 0.3, max: 0.6}}"
WITNESS = """
import json, pathlib, lightning

class Witness(lightning.Callback):
    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        ema = next(each for each in trainer.callbacks if type(each).__name__ == "EMA")
        seen = {
            "model.lr": trainer.optimizers[0].defaults["lr"],
            "model.width": module.blueprint["width"],
            "model.optimizer": module.recipe.optimizer,
            "data.batch_size": len(batch.images),
            "data.augment.mosaic_p": trainer.datamodule.augment.mosaic_p,
            "ema.decay": ema.decay,
            "pruning.depthwise": module.compression["depthwise"],
            "trainer.gradient_clip_val": trainer.gradient_clip_val,
            "seed_everything": module.seed,
        }
        pathlib.Path(f"rank{trainer.global_rank}of{trainer.world_size}.json").write_text(json.dumps(seen))
"""


def rows(name="trials.csv") -> list[dict[str, str]]:
    with Path("out", name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def calls() -> list[dict[str, str]]:
    """Those since the last look."""
    lines = Path("calls.jsonl").read_text().splitlines()
    Path("calls.jsonl").write_text("")
    return [json.loads(line) for line in lines]


def grid(*rates: float, more: str = "") -> str:
    return f"method: grid\nparameters: {{model.lr: {{values: {list(rates)}}}}}\n{more}"


@pytest.fixture
def sweep(cli, monkeypatch):
    """Runs a space, given as text or by name, with the fates that plot.json will hold."""

    def start(task, options, variables, output):
        words = [sys.executable, "-S", STAND_IN, *options]
        return subprocess.Popen(words, env=os.environ | variables, stdout=output, stderr=output)

    def read_checkpoint(path):
        if not path.exists():
            raise fit_process.InputError("absent")

    monkeypatch.setattr(attempt, "start_fit", start)
    monkeypatch.setattr(attempt, "_settled", lambda _: {})
    monkeypatch.setattr(fit_process, "read_checkpoint", read_checkpoint)
    monkeypatch.setattr(running, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(command, "visible_gpus", list)

    def run(space, words="", task="nest", plots=False, **fates):
        if ":" in space:
            Path("space.yaml").write_text(space)
        Path("plot.json").write_text(json.dumps({f"trial-{int(key[1:]):03}": fate for key, fate in fates.items()}))
        with monkeypatch.context() as patch:
            for name in () if plots else ("plot_search", "plot_table"):
                patch.setattr(command, name, lambda *_: None)
            name = "space.yaml" if ":" in space else space
            return cli(task, "sweep", "--space", name, "--run_dir", "out", *words.split())

    return run


def test_every_swept_value_reaches_both_ranks_and_the_best_config(cli, scenes, monkeypatch):
    values = {"model.lr": 7e-05, "model.width": 16, "model.optimizer": "sgd", "data.batch_size": 3}
    values |= {"data.augment.mosaic_p": 0.25, "ema.decay": 0.5, "pruning.depthwise": True}
    values |= {"trainer.gradient_clip_val": 2.5, "seed_everything": 11}
    # A second value for each, so that the first is swept and not a constant of the command.
    parameters = {
        name: {"values": [value, "adamw" if value == "sgd" else value is not True and value * 2]}
        for name, value in values.items()
    }
    parameters["ema.decay"]["values"][1] = 0.9
    Path("space.yaml").write_text(yaml.safe_dump({"method": "grid", "parameters": parameters}))
    Path("witness.py").write_text(WITNESS)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(command, "plot_table", lambda *_: None)
    words = "--space space.yaml --trials 1 --run_dir out --model.pretrained false --data.image_size 64"
    words += " --trainer.max_steps 1 --trainer.accelerator cpu --trainer.devices 2 --trainer.callbacks+=witness.Witness"
    status, printed = cli("nest", "sweep", "--data.root", scenes["nest"], *words.split())
    assert status == 0, printed + Path("out/trial-000.log").read_text()
    assert [json.loads(Path(f"rank{rank}of2.json").read_text()) for rank in (0, 1)] == [values, values]
    config = FitCLI("nest", "fit", ["--config", "out/best.yaml"]).config
    assert {name: config[name] for name in values} == values and config.run_dir is None
    assert float(rows()[0]["score"]) == json.loads(Path("out/trial-000/summary.json").read_text())["val"]["ap"]


def test_a_search_starts_at_the_defaults_outlives_failures_and_can_be_lengthened(sweep):
    status, printed = sweep(SEARCH, "--trials 4 --data.batch_size=4", plots=True, t1="refuse")
    first, *others = calls()
    assert status == 0 and "model.lr" not in first and {call["data.batch_size"] for call in others} == {"4"}
    table = rows()
    assert [row["state"] for row in table] == ["finished", "failed", "finished", "finished"]
    assert (table[0]["model.lr"], table[1]["reason"]) == ("0.003", "The loss turned NaN.")
    best = max(float(call["model.lr"]) for call in others[1:])
    assert [float(row["score"]) for row in table if row["best"] == "True"] == [best]
    assert yaml.safe_load(Path("out/best.yaml").read_text())["model"]["lr"] == best
    assert "the defaults have 0.2500" in printed and "1 of 4 trials failed" in printed
    assert all(Path("out", name).read_bytes()[1:4] == b"PNG" for name in ("trials.png", "parameters.png"))

    assert sweep(SEARCH, "--trials 6 --data.batch_size=4", t4="crash")[0] == 1
    assert [call["name"] for call in calls()] == ["trial-004", "trial-005"]
    assert rows()[:1] == table[:1] and len({row["model.lr"] for row in rows()}) == 6
    assert rows()[4]["reason"] == "RuntimeError: a fault of ours"
    status, printed = sweep(SEARCH, "--trials 7 --data.batch_size=8")
    assert status == 2 and "began with data.batch_size 4" in printed

    assert sweep("out/confirm.yaml", "--run_dir again")[0] == 0
    pairs = [(Path(call["config"]).parent.name, call["seed_everything"]) for call in calls()]
    winner = next(row["folder"] for row in rows() if row["best"] == "True")
    assert pairs == [(name, seed) for seed in "123" for name in ("trial-000", winner)]


def test_a_trial_that_falls_behind_is_stopped_while_it_runs(sweep):
    space = grid(0.5, 0.6, 0.7, 0.2, 0.8, more="early_terminate: {type: hyperband, min_iter: 2, eta: 2}")
    status, printed = sweep(space, t3="hang")
    assert status == 0 and "stopped early: 1 trial." in printed
    assert [(row["state"], row["validations"]) for row in rows()[3:]] == [("stopped", "2"), ("finished", "4")]


def test_sigterm_ends_the_trials_and_the_sweep_goes_on_from_there(sweep, capsys):
    with pytest.raises(SystemExit, match="143"):
        sweep(grid(0.1, 0.2, 0.3), t0="refuse", t1="interrupt")
    assert "To continue: overflight nest sweep --space space.yaml --run_dir out" in capsys.readouterr().out
    assert [row["state"] for row in rows()] == ["failed", "interrupted"] and len(calls()) == 2
    with Path("out/trial-001.log").open("ab") as log:
        assert take_lock(log)  # So its process is gone.
    assert sweep(grid(0.1, 0.2, 0.3))[0] == 0
    resumed = [(call["model.lr"], "ckpt_path" in call) for call in calls()]
    assert resumed == [("0.1", False), ("0.2", True), ("0.3", False)]


def test_a_trial_that_outlived_a_killed_sweep_is_awaited_and_not_run_again(sweep, monkeypatch):
    sweep(grid(0.1, 0.2))
    record = Path("out/trials.json")
    record.write_text(record.read_text().replace('"finished"', '"running"'))
    calls()
    orphan = Path("out/trial-001.log").open("ab")  # noqa: SIM115
    assert take_lock(orphan)
    monkeypatch.setattr(attempt.time, "sleep", lambda seconds: seconds < 1 or orphan.close())
    status, printed = sweep(grid(0.1, 0.2))
    assert status == 0 and "trial-001 outlived" in printed and not calls()
    assert [row["score"] for row in rows()] == ["0.1", "0.2"]


def test_trials_run_side_by_side_each_on_a_free_gpu(sweep, monkeypatch):
    monkeypatch.setattr(command, "visible_gpus", lambda: ["4", "6"])
    with pytest.raises(SystemExit):
        sweep(grid(0.1, 0.2, 0.3, 0.4), t0="hang", t3="interrupt")
    gpus = {call["name"][-1]: call["gpus"] for call in calls() if call["trainer.devices"] == "1"}
    assert gpus.pop("0", "4") == "4" and gpus == {"1": "6", "2": "6", "3": "6"}
    assert [row["state"] for row in rows()] == ["interrupted", "finished", "finished", "interrupted"]


def test_a_grids_table_has_the_mean_and_spread_beside_the_paper(sweep):
    words = "--model.architecture yolov4 --wandb.project=lab"
    assert sweep("erasing", f"{words} --seeds [0]", "bridge")[0] == 0
    assert sweep("erasing", words, "bridge", plots=True)[0] == 0
    assert [(call["wandb.project"], call["wandb.group"]) for call in calls()] == [("lab", "out")] * 6
    # The stand-in scores 0.25, 0.26, 0.27 without erasing, and 0.25, 0.31, 0.37 with it.
    figures = [[float(row[name]) for name in ("seeds", "ap50", "ap50_sd", "paper_ap50")] for row in rows("table.csv")]
    assert figures == [pytest.approx([3, 0.26, 0.01, 0.9407]), pytest.approx([3, 0.31, 0.06, 0.9706])]
    text = Path("out/table.md").read_text(encoding="utf-8")
    assert "| YOLOv4 → YOLOv4 + erasing | AP50 | +0.050 ± 0.050 | +0.0299 |" in text
    assert "0.9407†" in text and "0.9706 |" in text and Path("out/table.png").exists()


def test_a_search_that_cannot_start_gives_up_and_can_be_mended_in_its_folder(sweep):
    status, printed = sweep(SEARCH, "--data.batch_size 3", **{f"t{number}": "refuse" for number in range(20)})
    assert status == 2 and "No trial finished. The loss turned NaN." in printed and len(calls()) == 5
    assert sweep(SEARCH, "--trials 1")[0] == 0


@pytest.mark.parametrize(
    ("space", "words", "message"),
    [
        ("ablaton", "", "one of ablation, backbones, default, detectors"),
        ("parameters: {model.lrr: {values: [1, 2]}}", "", "Did you mean --model.lr?"),
        ("parameters: {model.optimizer: {values: [lion, sgd]}}", "", "model.optimizer"),
        (SEARCH + "\nmetric: {name: val/map}", "", "choose from val/ap50"),
        (SEARCH, "--model.lr 0.1", "nothing to search"),
        (SEARCH, "--data.root absent", "absent"),
        (SEARCH, "--ckpt_path last.ckpt", "give its folder as --run_dir"),
        (SEARCH, "--seeds [1,2]", "rows of a grid"),
        (SEARCH, "--run_dir .", "not a sweep's folder"),
    ],
)
def test_mistakes_are_refused_before_any_trial(sweep, space, words, message):
    status, printed = sweep(space, words)
    assert status == 2 and message in printed
    assert not Path("calls.jsonl").exists() and not Path("out").exists()


def test_two_sweeps_cannot_share_a_folder(sweep):
    with folder_lock(Path("out"), "busy"):
        assert "Another sweep is running" in sweep(SEARCH)[1]
