"""The pruning callback, on a real module in a plain Trainer."""

import copy
from pathlib import Path
from typing import Any

import pytest
import torch
from lightning import Trainer
from torch import nn

from blocks.errors import NetworkError
from callbacks.pruning import Pruning
from callbacks.pruning_rows import Row
from datamodules.crater import CraterDataModule
from lightning_modules.crater import CraterModule

DS_P8, DS_P16 = 73_201, 21_625


def fit(module: CraterModule, pruning: Pruning, epochs: int = 1, **options: Any) -> Trainer:
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        callbacks=[pruning],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, CraterDataModule(image_size=64, demo_images=8, batch_size=4), **options)
    return trainer


def unet() -> CraterModule:
    return CraterModule(image_size=64, architecture="unet", p=4)


def count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory: pytest.TempPathFactory) -> Path:
    trainer = fit(unet(), Pruning(8, depthwise=True))
    optimised = [parameter for group in trainer.optimizers[0].param_groups for parameter in group["params"]]
    assert set(optimised) == set(trainer.lightning_module.parameters())
    trainer.save_checkpoint(path := tmp_path_factory.mktemp("pruned") / "last.ckpt")
    return path


def test_a_pruned_checkpoint_loads_with_no_further_argument(checkpoint):
    assert count(CraterModule.load_from_checkpoint(checkpoint)) == DS_P8
    row = Row.of_checkpoint(8, True, checkpoint, 0.5)
    assert (row.parameters, row.gflops) == (DS_P8, pytest.approx(2 * 0.46 * (64 / 416) ** 2, rel=0.02))


@pytest.mark.parametrize("start", [lambda _: unet(), CraterModule.load_from_checkpoint], ids=["unpruned", "pruned"])
def test_a_pruned_run_resumes(checkpoint, start):
    trainer = fit(module := start(checkpoint), Pruning(8, depthwise=True), epochs=2, ckpt_path=checkpoint)
    assert (count(module), trainer.current_epoch, len(module.compression["steps"])) == (DS_P8, 2, 1)


@pytest.mark.parametrize(("mode", "kept"), [("auto", True), ("trained", True), ("afresh", False)])
def test_weights_from_a_checkpoint_are_kept_unless_told_otherwise(checkpoint, mode, kept):
    module = CraterModule.from_weights(checkpoint)
    before = next(module.parameters()).detach().clone()
    Pruning(16, mode=mode).setup(Trainer(logger=False), module, "fit")
    assert count(module) == DS_P16
    assert torch.isin(next(module.parameters()), before).all() == kept == module.is_trained


@pytest.mark.parametrize(("pruning", "stage"), [(Pruning(), "fit"), (Pruning(4), "fit"), (Pruning(8, True), "test")])
def test_nothing_changes_when_there_is_nothing_to_do(pruning, stage):
    module = unet()
    before = copy.deepcopy(module.state_dict())
    pruning.setup(Trainer(logger=False), module, stage)
    torch.testing.assert_close(module.state_dict(), before)
    assert module.compression is None


@pytest.mark.parametrize(
    ("options", "message"), [({"p": 0}, "P is 0"), ({"least_width": 0}, "at least 1"), ({"mode": "new"}, "Choose from")]
)
def test_a_wrong_option_is_refused_at_once(options, message):
    with pytest.raises(NetworkError, match=message):
        Pruning(**options)
