"""A run that is stopped at any step, and goes on."""

import csv
import errno
import shutil
import signal
from pathlib import Path

import pytest
import torch

from datamodules import CraterDataModule
from experiments.training.run_folder import occupying
from lightning_modules.training import TrainingModule
from tests.experiments.processes import run_ranks

TINY = "--data.image_size 64 --model.architecture unet --model.p 16 --trainer.accelerator cpu".split()  # noqa: SIM905
FEW = "--data.batch_size", 2, "--trainer.limit_train_batches", 6, "--data.val_fraction", 0.07


@pytest.fixture
def fit(cli, scenes, monkeypatch):
    """Six batches an epoch of a very small U-Net, and no report."""
    monkeypatch.setattr("experiments.training.results.write_run_report", lambda *_: None)
    return lambda *words: cli("crater", "fit", "--data.root", scenes["crater"], *TINY, *FEW, *words)


@pytest.fixture
def ctrl_c(monkeypatch):
    """Give it the batches, counted over all runs from now, during which the user presses Ctrl-C."""
    step, batches, planned = TrainingModule.training_step, iter(range(999)), []

    def training_step(module, batch, batch_idx):
        if planned and next(batches) in planned:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)  # Real signals go only to real processes.
        return step(module, batch, batch_idx)

    monkeypatch.setattr(TrainingModule, "training_step", training_step)
    return planned.extend


def validated_steps(folder):
    with Path(folder, "metrics.csv").open() as file:
        return [int(row["step"]) for row in csv.DictReader(file) if row["val_pixel_f1"]]


@pytest.mark.parametrize(
    ("options", "stops"),
    [
        ("--trainer.max_steps 14 --data.num_workers 1", {5: 6, 7: 8}),
        # The first epoch sums no batches and the second three, so a stop there waits for the third.
        ("--trainer.max_epochs 2 --model.summed_batch 6 --model.optimizer sgd", {2: 3, 6: 7}),
    ],
)
def test_ctrl_c_at_any_step_changes_nothing(scenes, tmp_path, options, stops):
    """In processes of their own, so that no loader is forked from the test runner."""

    def run(*words, stop=None):
        signals = None if stop is None else {0: (signal.SIGINT, stop)}
        (status,), printed = run_ranks(tmp_path, [{}], "crater", "fit", *words, signals=signals)
        return status, printed

    start = "--data.root", scenes["crater"], *TINY, *FEW, *options.split()
    assert run(*start, "--run_dir", "whole")[0] == 0
    words = *start, "--run_dir", "cut"
    for stop, step in stops.items():
        status, printed = run(*words, stop=stop)
        assert status == 130 and "--ckpt_path cut/last.ckpt" in printed
        assert torch.load(tmp_path / "cut/last.ckpt")["global_step"] == step
        words = "--ckpt_path", "cut/last.ckpt"
    assert run(*words)[0] == 0
    whole, cut = (torch.load(tmp_path / folder / "last.ckpt") for folder in ("whole", "cut"))
    torch.testing.assert_close(whole["state_dict"], cut["state_dict"], atol=0, rtol=0)
    assert validated_steps(tmp_path / "cut") == validated_steps(tmp_path / "whole")


def test_a_fit_leaves_the_callers_handler_of_ctrl_c_in_place(fit):
    handler = signal.getsignal(signal.SIGINT)
    assert fit("--trainer.max_steps", 1)[0] == 0 and signal.getsignal(signal.SIGINT) is handler


def test_a_finished_run_obeys_a_limit_of_another_kind_and_validates_on_the_way(cli, fit):
    assert fit("--trainer.max_steps", 6, "--run_dir", "a")[0] == 0
    assert cli("crater", "fit", "--ckpt_path", "a/last.ckpt", "--trainer.max_epochs", 3)[0] == 0
    assert validated_steps("a") == [6, 12, 18]
    status, printed = cli("crater", "fit", "--ckpt_path", "a/last.ckpt", "--trainer.max_epochs", 1)
    assert status == 2 and "Give the total" in printed
    status, printed = cli("crater", "fit", "--ckpt_path", "a/last.ckpt", "--trainer.max_steps", 5)
    assert status == 0 and "nothing was trained" in printed and validated_steps("a") == [6, 12, 18]


def test_a_checkpoint_copied_among_the_users_files_does_not_replace_them(cli, fit):
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0
    shutil.copy("a/last.ckpt", ".")
    Path("config.yaml").write_text("mine")
    assert cli("crater", "fit", "--ckpt_path", "last.ckpt", "--trainer.max_steps", 2)[0] == 0
    (run,) = Path("runs/crater").iterdir()
    assert Path("config.yaml").read_text() == "mine" and validated_steps(run) == [1, 2]


def test_a_fine_tune_scores_its_start_once_and_leaves_nothing_if_it_cannot_train(cli, fit, ctrl_c, monkeypatch):
    assert fit("--trainer.max_steps", 1, "--run_dir", "a")[0] == 0
    words = "--init_from", "a/best.ckpt", "--trainer.max_steps", 3, "--run_dir", "b"
    samples, asked = CraterDataModule.samples, []
    with monkeypatch.context() as patch:
        patch.setattr(TrainingModule, "training_step", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        patch.setattr(CraterDataModule, "samples", lambda data, split: asked.append(split) or samples(data, split))
        assert fit(*words)[0] == 2 and not list(Path("b").iterdir())
    assert asked[0] == "train"  # which so has the first claim on the cache
    ctrl_c([0])
    assert fit(*words)[0] == 130
    assert cli("crater", "fit", "--ckpt_path", "b/last.ckpt")[0] == 0 and validated_steps("b") == [0, 3]


def test_a_disk_that_is_full_for_a_while_is_reported_and_the_run_goes_on(fit, monkeypatch):
    write, failures = Path.write_bytes, [OSError(errno.ENOSPC, "No space left on device")]

    def write_bytes(path, content):
        if "last.ckpt" in path.name and failures:
            write(path, content[:99])
            raise failures.pop()
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    status, printed = fit("--trainer.max_steps", 7, "--run_dir", "a")
    assert status == 0 and "No space left on device" in printed
    assert torch.load("a/last.ckpt")["global_step"] == 7 and not list(Path("a").glob(".*"))


def test_two_runs_never_share_a_folder(fit, tmp_path):
    (tmp_path / "a").mkdir()
    with occupying(tmp_path / "a", is_new=True):
        status, printed = fit("--trainer.max_steps", 1, "--run_dir", "a")
    assert status == 2 and "A run is going on in a" in printed
