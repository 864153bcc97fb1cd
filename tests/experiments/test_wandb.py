"""W&B through its real client: offline, and against a stand-in for the server."""

import base64
import csv
import hashlib
import json
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import wandb
from click.testing import CliRunner
from PIL import Image
from wandb.cli.cli import sync

from callbacks.pruning_rows import Row
from datamodules import CraterDataModule
from datamodules.sources.masks import read_mask
from experiments.commands.prune_rows import RowTrainer
from lightning_modules.training import TrainingModule
from tests.experiments.wandb_files import Server, logged_in

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic V1 style")  # in wandb-workspaces
PROJECT = "--wandb.project", "birds"
NO_UPLOADS = "--wandb.images", 0, "--wandb.log_model", "false"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """The client knows no other server, and nothing of the user's own login or settings."""
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in [name for name in os.environ if name.startswith("WANDB_") and name != "WANDB_ERROR_REPORTING"]:
        monkeypatch.delenv(name)
    for name in "WANDB_CONFIG_DIR", "WANDB_DATA_DIR", "WANDB_CACHE_DIR", "NETRC":
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    wandb.teardown()
    yield server
    wandb.teardown()
    server.shutdown()
    server.server_close()


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)


@pytest.fixture
def fit(cli, scenes, monkeypatch):
    """Two batches an epoch, and no report."""
    monkeypatch.setattr("experiments.training.results.write_run_report", lambda *_: None)
    tiny = "--preset demo --data.image_size 128 --data.batch_size 2 --trainer.limit_train_batches 2".split()  # noqa: SIM905
    more = "--data.val_fraction", 0.07, "--trainer.accelerator", "cpu", "--run_dir", "a"
    return lambda *words: cli("crater", "fit", "--data.root", scenes["crater"], *tiny, *more, *words)


@pytest.fixture
def unet(fit):
    return lambda *words: fit("--model.architecture", "unet", "--model.p", 16, "--data.image_size", 64, *words)


def during_step(monkeypatch, number, act):
    step = TrainingModule.training_step

    def training_step(module, batch, batch_idx):
        if module.global_step == number:
            act()
        return step(module, batch, batch_idx)

    monkeypatch.setattr(TrainingModule, "training_step", training_step)


def assert_history_is_the_table(history):
    with Path("a/metrics.csv").open() as file:
        table = {int(row["step"]): row for row in csv.DictReader(file)}
    history = [row for row in history if "train/loss" in row]
    assert [row["_step"] for row in history] == list(table)
    for row in history:
        assert row["train/loss"] == pytest.approx(float(table[row["_step"]]["loss"]))
        assert str(row.get("val/pixel_f1", "")) == table[row["_step"]]["val_pixel_f1"]


def test_without_a_login_a_whole_run_is_kept_offline(fit, scenes, server, tmp_path):
    status, printed = fit(*PROJECT, "--wandb.tags", "[night]", "--trainer.max_epochs", 1, "--pruning.p", 4)
    assert status == 0 and "no W&B login" in printed and "wandb sync" in printed and not server.paths
    (logged,) = logged_in(tmp_path / "a")
    assert (logged.run.project, logged.run.display_name, logged.run.tags) == ("birds", "a", ["night"])
    assert (logged.config["task"], logged.config["pruning"]["p"]) == ("crater", 4)
    assert_history_is_the_table(logged.history)
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert logged.summary["val/pixel_f1"] == summary["score"] and logged.summary["parameters"] == summary["parameters"]

    pictures, records = (
        logged.last("best/pictures"),
        CraterDataModule(scenes["crater"], val_fraction=0.07).records("val"),
    )
    assert pictures["captions"] == [record.name for record in records] == logged.last("val/pictures")["captions"]
    masks, boxes = pictures["all_masks"][0], pictures["all_boxes"][0]
    assert set(masks) == set(boxes) == {"labels", "findings"}
    np.testing.assert_array_equal(Image.open(logged.files / masks["labels"]["path"]), read_mask(records[0]) == 1)
    drawn = [box["position"] for box in logged.file(boxes["labels"])["box_data"]]
    corners = [[box[name] for name in ("minX", "minY", "maxX", "maxY")] for box in drawn]
    np.testing.assert_allclose(corners, records[0].boxes[~records[0].ignored], atol=1e-3)
    curve = logged.table("best/pixel_pr_curve_table")
    best_f1 = max(2 * row["precision"] * row["recall"] / (row["precision"] + row["recall"] + 1e-12) for row in curve)
    assert best_f1 == pytest.approx(summary["score"], abs=0.01)

    (model,) = (artifact for artifact in logged.artifacts if artifact.type == "model")
    digest = base64.b64encode(hashlib.md5((tmp_path / "a/best.ckpt").read_bytes()).digest()).decode()
    assert [(entry.path, entry.digest) for entry in model.manifest.contents] == [("best.ckpt", digest)]


def test_an_offline_run_that_dies_and_is_resumed_syncs_to_one_history(cli, unet, login, server, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        during_step(patch, 3, sys.exit)  # after a row that no checkpoint holds
        assert unet(*PROJECT, *NO_UPLOADS, "--wandb.mode", "offline", "--trainer.max_epochs", 2)[0] != 0
    status, printed = cli("crater", "fit", "--ckpt_path", "a/last.ckpt")
    assert status == 0
    first, second = logged_in(tmp_path / "a")
    assert first.run.run_id == second.run.run_id and not server.paths
    assert_history_is_the_table(first.history + second.history)
    assert not list(tmp_path.glob("a/wandb/**/*.png"))
    CliRunner().invoke(sync, printed.rpartition("wandb sync ")[2].splitlines()[0].split())
    assert_history_is_the_table([json.loads(line) for line in server.lines])


def test_an_online_run_that_is_resumed_sends_each_step_once(cli, unet, login, server, monkeypatch):
    during_step(monkeypatch, 2, lambda: signal.getsignal(signal.SIGINT)(signal.SIGINT, None))
    assert unet(*PROJECT, *NO_UPLOADS, "--trainer.max_epochs", 3)[0] == 130
    run_id = server.run["name"]
    status, printed = cli("crater", "fit", "--ckpt_path", "a/last.ckpt")
    assert status == 0 and "offline" not in printed and server.run["name"] == run_id
    assert_history_is_the_table([json.loads(line) for line in server.lines])


def test_under_an_agent_fit_logs_to_its_run_unasked(unet, monkeypatch, tmp_path):
    given = {"WANDB_SWEEP_ID": "search", "WANDB_RUN_ID": "trial7", "WANDB_PROJECT": "birds", "WANDB_MODE": "offline"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert unet("--model.lr=0.01", "--trainer.max_steps=1")[0] == 0
    (logged,) = logged_in(tmp_path / "a")
    assert (logged.run.run_id, logged.run.sweep_id, logged.run.project) == ("trial7", "search", "birds")
    assert logged.config["model"]["lr"] == 0.01 and "val/pixel_f1" in logged.summary


def test_training_outlives_a_refusing_server_and_then_a_dead_service(unet, login, server, monkeypatch, tmp_path):
    def kill_service():
        services = [child for child in psutil.Process().children() if child.name().startswith("wandb-core")]
        max(services, key=psutil.Process.create_time).kill()

    server.status = 401
    during_step(monkeypatch, 1, kill_service)
    status, printed = unet(*PROJECT, "--trainer.max_epochs", 2)
    assert status == 0 and "kept offline" in printed and printed.count("Logging to W&B failed") == 1
    assert (tmp_path / "a/summary.json").exists()


def test_nothing_is_logged_unasked_and_robustness_logs_its_table(cli, unet, login, server, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_PROJECT", "left over in a shell")
    assert unet("--trainer.max_steps", 1)[0] == 0
    assert not list(tmp_path.rglob("wandb")) and not server.paths
    options = "--weights a/best.ckpt --out r --corruptions [blur] --strengths [1] --wandb.mode offline".split()  # noqa: SIM905
    assert cli("crater", "robustness", *options, *PROJECT)[0] == 0
    (logged,) = logged_in(tmp_path / "r")
    with (tmp_path / "r/robustness.csv").open(encoding="utf-8-sig") as file:
        written = [(row["corruption"], pytest.approx(float(row["pixel_f1"]), abs=1e-6)) for row in csv.DictReader(file)]
    for key in "robustness/table", "robustness/blur_table":
        assert [(row["corruption"], row["pixel_f1"]) for row in logged.table(key)] == written


def test_prune_logs_its_table_in_one_group_with_its_rows(cli, monkeypatch, tmp_path):
    def train(trainer, p, depthwise, folder):
        assert "--wandb.group=rows" in trainer.options
        return Row(p, depthwise, 100 - 50 * depthwise, 1.0, 1.0, 0.8, latency_ms=2.0)

    monkeypatch.setattr(RowTrainer, "__call__", train)
    assert cli("nest", "prune", "--factors", "[2]", "--run_dir", "rows", *PROJECT, "--wandb.mode=offline")[0] == 0
    (logged,) = logged_in(tmp_path / "rows")
    table = [(row["row"], row["parameters"], row["chosen"]) for row in logged.table("pruning/table")]
    assert table == [("P2", 100, False), ("DS_P2", 50, True)] and logged.run.run_group == "rows"


@pytest.mark.parametrize(("task", "score"), [("nest", "val/ap50"), ("crater", "val/crater_f1")])
def test_dashboard_saves_a_view_of_the_tasks_scores(cli, login, server, task, score):
    status, printed = cli(task, "dashboard", *PROJECT)
    assert status == 0 and f"{server.url}/lab/birds?nw=" in printed
    (view,) = server.views
    assert (view["entityName"], view["projectName"]) == ("lab", "birds")
    assert all(f'"{key}"' in view["spec"] for key in (task, score, "best/pictures", "best/pr_curve_table"))


def test_dashboard_without_a_login_says_so(cli, server):
    status, printed = cli("bridge", "dashboard", *PROJECT)
    assert status == 2 and "wandb login" in printed and not server.paths
