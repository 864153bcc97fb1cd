"""Options, mistakes and interruptions."""

import json
import subprocess
import sys

import pytest
import torch
import yaml

from blocks.detection.detector import Detector
from callbacks.history import History
from lightning_modules import NestModule


@pytest.fixture
def fit(cli, scenes):
    tiny = "--data.image_size 96 --data.batch_size 8 --model.pretrained false --trainer.accelerator cpu".split()  # noqa: SIM905
    return lambda *words: cli("nest", "fit", "--data.root", scenes["nest"], *tiny, *words)


def weights_of(path):
    return torch.load(path, weights_only=True)["state_dict"]


def test_later_wins_preset_checkpoint_config_flags(cli, fit, tmp_path):
    assert (
        fit(
            "--trainer.max_steps",
            1,
            "--model.lr",
            0.5,
            "--model.momentum",
            0.5,
            "--model.final_lr",
            0.5,
            "--run_dir",
            "a",
        )[0]
        == 0
    )
    (tmp_path / "mine.yaml").write_text("model: {momentum: 0.6, final_lr: 0.6}")
    words = "--model.final_lr", 0.7, "--config", "mine.yaml", "--init_from", "a/best.ckpt", "--preset", "paper"
    assert cli("nest", "fit", *words, "--trainer.max_steps", 1, "--run_dir", "b")[0] == 0
    config = yaml.safe_load((tmp_path / "b/config.yaml").read_text())
    assert [config["model"][name] for name in ("lr", "momentum", "final_lr")] == [0.5, 0.6, 0.7]
    assert (config["ema"]["ramp"], config["data"]["image_size"]) == ("yolo", 96)


def test_config_yaml_repeats_the_run(cli, fit):
    assert fit("--trainer.max_epochs", 2, "--seed_everything", 3, "--run_dir", "a")[0] == 0
    assert cli("nest", "fit", "--config", "a/config.yaml", "--run_dir", "b")[0] == 0
    torch.testing.assert_close(weights_of("a/last.ckpt"), weights_of("b/last.ckpt"), atol=0, rtol=0)


@pytest.mark.parametrize("more", [(), ("--pruning.p", 2, "--pruning.depthwise", "true")])
def test_an_interrupted_run_ends_with_the_weights_of_one_left_alone(cli, fit, monkeypatch, more):
    assert fit("--trainer.max_epochs", 4, "--run_dir", "whole", *more)[0] == 0

    def stop(self, trainer, *_):
        if trainer.global_step == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(History, "on_train_batch_end", stop)
        status, printed = fit("--trainer.max_epochs", 4, "--run_dir", "cut", *more)
    assert status == 130 and "--ckpt_path cut/last.ckpt" in printed
    assert cli("nest", "fit", "--ckpt_path", "cut/last.ckpt")[0] == 0
    torch.testing.assert_close(weights_of("whole/last.ckpt"), weights_of("cut/last.ckpt"), atol=1e-6, rtol=1e-4)


def test_with_no_limit_the_length_suits_the_data_and_is_said(fit, monkeypatch):
    monkeypatch.setattr("experiments.training.length.LEAST_STEPS", 7)
    monkeypatch.setattr("experiments.training.length.EPOCHS", 1)
    assert "3 epochs, 9 steps" in fit("--run_dir", "a")[1]
    assert torch.load("a/last.ckpt")["global_step"] == 9


def test_a_loss_of_nan_stops_the_run_and_leaves_the_last_good_checkpoint(fit, monkeypatch):
    loss, calls = Detector.loss, iter(range(100))
    monkeypatch.setattr(
        Detector, "loss", lambda *args: {"all": sum(loss(*args).values()) * (1 if next(calls) < 4 else torch.nan)}
    )
    status, printed = fit("--trainer.max_epochs", 5, "--run_dir", "a")
    assert status == 2 and "NaN" in printed and "--model.lr" in printed
    assert torch.load("a/last.ckpt")["global_step"] == 3
    assert all(
        tensor.isfinite().all() for tensor in NestModule.load_from_checkpoint("a/last.ckpt").state_dict().values()
    )


def test_running_out_of_memory_names_the_options(fit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        status, printed = fit("--trainer.max_steps", 1, "--run_dir", "a")
    assert status == 2 and "--data.batch_size" in printed and "--data.image_size" in printed
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0


@pytest.mark.parametrize(
    "change", ["--model.optimizer sgd", "--pruning.p 2", "--data.test_fraction 0.2", "--data.image_size 128"]
)
def test_a_resume_that_cannot_hold_is_refused_and_harms_nothing(cli, fit, tmp_path, change):
    assert fit("--trainer.max_epochs", 1, "--run_dir", "a")[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "a").iterdir()}
    status, printed = cli("nest", "fit", "--ckpt_path", "a/last.ckpt", "--trainer.max_epochs", 2, *change.split())
    assert status == 2 and change.split()[0] in printed
    assert {path: path.read_bytes() for path in (tmp_path / "a").iterdir()} == before


@pytest.mark.parametrize(
    "options", ["--model.optimizer adamw --trainer.precision bf16-mixed", "--trainer.val_check_interval 0.5"]
)
def test_trainer_options_combine_with_ours(fit, options):
    assert fit("--trainer.max_steps", 2, "--run_dir", "a", *options.split())[0] == 0
    assert torch.load("a/last.ckpt")["global_step"] == 2


def test_a_run_is_never_overwritten(fit, tmp_path):
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0
    before = (tmp_path / "a/best.ckpt").read_bytes()
    status, printed = fit("--trainer.max_steps", 2, "--run_dir", "a")
    assert status == 2 and "--ckpt_path" in printed and (tmp_path / "a/best.ckpt").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("--data.root nowhere", "nowhere does not exist"),
        ("--data.imagesize 64", "Did you mean --data.image_size"),
        ("--data.classes nest", "Give '[nest]'"),
        ("--data.image_size 100", "multiple of 32"),
        ("--data.batch_size many", "batch_size"),
        ("--data.augment.zoom 3", "augment.zoom"),
        ("--model.lr -1", "--model.lr"),
        ("--model.backbone nonesuch", "nonesuch"),
        ("--model.monitor pixel_f1", "--model.monitor"),
        ("--model.pretrained missing.pth", "missing.pth"),
        ("--model.backbone test_resnet --model.pretrained true", "--model.pretrained false"),
        ("--pruning.p 0.5", "0.5"),
        ("--preset best", "default, demo"),
        ("--config missing.yaml", "missing.yaml"),
        ("--trainer.max_time 10min", "DD:HH:MM:SS"),
        ("--trainer.max_epochs 0", "max_epochs"),
        ("--trainer.limit_val_batches 0", "limit_val_batches"),
        ("--trainer.val_check_interval 0", "val_check_interval"),
        ("--trainer.accumulate_grad_batches 0", "accumulate_grad_batches"),
        ("--trainer.overfit_batches 1", "overfit_batches"),
        ("--seed_everything -1", "--seed_everything"),
        ("--trainer.accelerator tpu", "--trainer"),
        ("--ckpt_path missing.ckpt", "missing.ckpt does not exist"),
        ("--init_from .", "is a folder"),
    ],
)
def test_a_mistake_gets_its_name_and_status_2_and_leaves_nothing(fit, tmp_path, words, named):
    status, printed = fit(*words.split())
    assert status == 2 and named in printed and "Traceback" not in printed
    assert not list(tmp_path.iterdir())


def test_a_limit_that_leaves_no_batch_is_named(cli, fit):
    status, printed = fit("--trainer.limit_train_batches", 0.01, "--run_dir", "a")
    assert status == 2 and "limit_train_batches" in printed
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0
    for limit in 0, 0.01:
        status, printed = cli("nest", "validate", "--ckpt_path", "a/best.ckpt", "--trainer.limit_val_batches", limit)
        assert status == 2 and "limit_val_batches" in printed


def test_a_checkpoint_that_is_cut_or_of_another_task_is_named(cli, fit, tmp_path):
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0
    (tmp_path / "cut.ckpt").write_bytes((tmp_path / "a/best.ckpt").read_bytes()[:9999])
    assert "cut.ckpt is damaged" in cli("nest", "validate", "--ckpt_path", "cut.ckpt")[1]
    assert "is a nest model" in cli("crater", "validate", "--ckpt_path", "a/best.ckpt")[1]


def test_predict_does_not_replace_files_that_it_did_not_write(cli, scenes, tmp_path):
    (tmp_path / "labelled/masks").mkdir(parents=True)
    status, printed = cli(
        "crater", "predict", "--weights", "any.ckpt", "--source", scenes["crater"], "--out", "labelled"
    )
    assert status == 2 and "masks, which predict did not write" in printed


@pytest.mark.parametrize("words", ["--help", "predict --help", "check --help"])
def test_help_imports_no_torch(words):
    command = [sys.executable, "-X", "importtime", "-m", "experiments.nest", *words.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: overflight nest" in result.stdout and " torch\n" not in result.stderr


def test_two_ranks_train_into_one_folder_and_count_each_image_once(scenes, tmp_path):
    options = "--data.image_size 128 --data.batch_size 4 --data.val_fraction 0.17 --trainer.max_epochs 2 --preset demo"
    command = [sys.executable, "-m", "experiments.nest", "fit", "--data.root", scenes["nest"], *options.split()]
    subprocess.run(
        [*command, "--trainer.accelerator", "cpu", "--trainer.devices", "2"], cwd=tmp_path, check=True, timeout=300
    )
    (run,) = (tmp_path / "runs/nest").iterdir()
    summary, last = json.loads((run / "summary.json").read_text()), torch.load(run / "last.ckpt")
    assert summary["images"] == 5 and last["global_step"] == 8
    assert summary["score"] == pytest.approx(last["callbacks"]["RunCheckpoints"]["best_score"], abs=1e-4)
