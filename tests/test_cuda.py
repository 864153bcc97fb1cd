import json
import warnings

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

from callbacks import EMA
from datamodules import BridgeAugment, BridgeDataModule
from experiments import Predictor
from lightning_modules import BridgeModule

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = "--data.image_size", 128, "--model.pretrained", "false", "--run_dir", "run"


@pytest.mark.parametrize(("task", "precision"), [("nest", "16-mixed"), ("bridge", "bf16-mixed"), ("crater", "32")])
def test_a_model_learns_on_the_gpu_and_predicts_alike_on_the_cpu(cli, scenes, tmp_path, task, precision):
    options = "--data.root", scenes[task], "--trainer.max_steps", 150, "--trainer.precision", precision
    status, printed = cli(
        task, "fit", *SHORT, *options, "--trainer.check_val_every_n_epoch", 999, "--trainer.devices", 1
    )
    assert status == 0 and "on cuda" in printed
    scores = json.loads((tmp_path / "run/summary.json").read_text())["val"]
    assert scores.get("ap50", scores.get("pixel_f1")) > 0.4
    image = min(scenes[task].rglob("*.jpg"), default=None) or min(scenes[task].rglob("*.png"))
    gpu, cpu = (Predictor("run/best.ckpt", threshold=0.001, device=device)(image) for device in (None, "cpu"))
    assert gpu.scores[0] == pytest.approx(cpu.scores[0], abs=0.01)
    np.testing.assert_allclose(gpu.boxes[0], cpu.boxes[0], atol=1)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("nest", "--preset paper"),
        ("crater", "--preset paper"),
        ("bridge", "--preset paper --model.width 8"),
        ("bridge", "--model.architecture centernet"),
        ("bridge", "--model.architecture ssdlite"),
        ("bridge", "--model.architecture efficientdet"),
        ("crater", "--pruning.p 2 --pruning.depthwise true"),
    ],
)
def test_other_networks_train_resume_and_are_scored(cli, scenes, tmp_path, task, options):
    start = *SHORT, "--data.root", scenes[task], "--trainer.max_epochs", 1, "--trainer.devices", 1, *options.split()
    assert cli(task, "fit", *start)[0] == 0
    assert cli(task, "fit", "--ckpt_path", "run/last.ckpt", "--trainer.max_epochs", 2)[0] == 0
    assert torch.load("run/last.ckpt")["epoch"] == 1
    assert cli(task, "robustness", "--weights", "run/best.ckpt", "--out", "hard", "--corruptions", "[cloud]")[0] == 0


def test_a_training_step_never_waits_for_the_gpu(trainer, scenes):
    every_effect = dict.fromkeys(("blur_p", "noise_p", "occlusion_p", "erasing_p", "cloud_p", "rotate_p"), 0.5)
    data = BridgeDataModule(scenes["bridge"], image_size=128, batch_size=3, augment=BridgeAugment(**every_effect))

    def watch_middle_steps(run, *_):
        torch.cuda.set_sync_debug_mode("warn" if 2 <= run.global_step < 6 else "default")

    callbacks = [EMA(), LambdaCallback(on_train_batch_end=watch_middle_steps)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trainer(max_epochs=1, accelerator="cuda", devices=1, callbacks=callbacks).fit(
            BridgeModule.for_data(data, pretrained=False), data
        )
    assert {
        f"{each.filename}:{each.lineno}" for each in caught if "called a synchronizing" in str(each.message)
    } == set()
