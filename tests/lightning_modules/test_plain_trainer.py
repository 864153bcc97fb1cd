import pickle
import shutil

import pytest
import timm
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint

from callbacks import EMA, FitAnchors, ValidationPace
from datamodules import BridgeDataModule, CraterDataModule, InputError, NestDataModule
from datamodules.sources.scenes import write_demo
from lightning_modules import BridgeModule, CraterModule, NestModule


@pytest.fixture
def data(scenes):
    return NestDataModule(scenes["nest"], image_size=96, batch_size=8)


@pytest.fixture
def model(data):
    torch.manual_seed(0)
    return NestModule.for_data(data, pretrained=False)


def output_weights(module):
    return module.network.head.outputs[0].weight.detach().clone()


@pytest.mark.parametrize("limit", [{"max_steps": 4}, {"max_epochs": 2}, {"max_time": "00:00:00:01"}])
def test_every_limit_ends_the_schedule_and_validates(trainer, model, data, limit):
    trainer(check_val_every_n_epoch=1000, **limit).fit(model, data)
    assert model.progress == pytest.approx(1, abs=0.01) and len(model.evaluation.outcomes) == 6


def test_paced_validation_runs_at_its_marks(trainer, model, data):
    epochs = []
    watch = LambdaCallback(on_validation_end=lambda run, _: epochs.append(run.current_epoch + 1))
    trainer(max_epochs=20, limit_train_batches=1, callbacks=[ValidationPace(), watch]).fit(model, data)
    assert epochs == [4, 7, 10, 13, 15, 17, 19, 20]


@pytest.mark.parametrize("batch_size", [1, 23])
def test_a_batch_of_one_and_a_leftover_one_train(trainer, scenes, model, batch_size):
    before = output_weights(model)
    trainer(max_steps=2).fit(model, NestDataModule(scenes["nest"], image_size=64, batch_size=batch_size))
    assert not torch.equal(before, output_weights(model))


def test_the_average_is_validated_saved_and_left_in_the_module(trainer, model, data, tmp_path):
    average, validated = output_weights(model), []

    def follow(run, module, *_):
        average.lerp_(output_weights(module), 12 / (run.global_step + 12))

    watch = LambdaCallback(
        on_train_batch_end=follow, on_validation_epoch_end=lambda _, m: validated.append(output_weights(m))
    )
    saver = ModelCheckpoint(tmp_path, save_weights_only=True)
    trainer(max_epochs=2, callbacks=[EMA(), watch, saver], enable_checkpointing=True).fit(model, data)
    for weights in (
        validated[-1],
        output_weights(model),
        output_weights(NestModule.load_from_checkpoint(saver.best_model_path)),
    ):
        torch.testing.assert_close(weights, average)


def test_freezing_holds_the_early_and_depthwise_layers_and_their_statistics(trainer, data):
    model = NestModule.for_data(data, pretrained=False, freeze=True)
    before = {name: tensor.clone() for name, tensor in model.network.backbone.body.state_dict().items()}
    trainer(max_epochs=2).fit(model, data)
    changed = {
        name
        for name, tensor in model.network.backbone.body.state_dict().items()
        if not torch.equal(tensor, before[name])
    }
    assert not changed & {
        "conv_stem.weight",
        "bn1.running_mean",
        "blocks.1.1.conv_pwl.weight",
        "blocks.3.0.conv_dw.weight",
    }
    assert {"blocks.2.1.conv_pw.weight", "blocks.2.1.bn1.running_mean"} <= changed


def test_backbone_weights_come_from_a_file_and_a_checkpoint_no_longer_needs_it(trainer, scenes, tmp_path):
    published = timm.create_model("mobilenetv3_small_100")
    torch.save(published.state_dict(), tmp_path / "backbone.pth")
    data = BridgeDataModule(scenes["bridge"], image_size=64)
    model, run = BridgeModule.for_data(data, pretrained=tmp_path / "backbone.pth"), trainer(max_steps=2)
    run.fit(model, data)
    run.save_checkpoint(tmp_path / "a.ckpt")
    (tmp_path / "backbone.pth").unlink()
    loaded = BridgeModule.load_from_checkpoint(tmp_path / "a.ckpt")
    first_block = loaded.network.backbone.body.blocks[0][0]
    assert loaded.recipe.freeze and torch.equal(first_block.conv_dw.weight, published.blocks[0][0].conv_dw.weight)


def test_anchors_are_fitted_to_the_training_boxes(trainer, data):
    model = NestModule.for_data(data, architecture="yolov4", width=8, pretrained=False)
    trainer(max_steps=1, callbacks=[FitAnchors(), EMA()]).fit(model, data)
    assert model.network.head.anchors.max() <= data.training_sizes().max() + 1e-3


def test_from_weights_replaces_the_outputs_only_for_other_classes(trainer, model, data, tmp_path):
    run = trainer(max_steps=2)
    run.fit(model, data)
    run.save_checkpoint(tmp_path / "a.ckpt")
    same, other = (NestModule.from_weights(tmp_path / "a.ckpt", classes=[name]) for name in ("Nest ", "kite"))
    assert torch.equal(output_weights(same), output_weights(model)) and not torch.equal(
        output_weights(other), output_weights(model)
    )
    assert torch.equal(other.network.neck.refine[0].weight, model.network.neck.refine[0].weight)
    resplit = NestDataModule(data.root, split_seed=9)
    trainer(max_steps=1).fit(same, resplit)
    assert resplit.memory()["split"] == data.memory()["split"]


def test_a_moved_set_keeps_its_split_and_a_new_one_is_scored_whole(trainer, scenes, tmp_path):
    data = CraterDataModule(scenes["crater"], image_size=128, split_seed=5)
    model = CraterModule.for_data(data, pretrained=False)
    trainer(max_steps=1).fit(model, data)
    moved = shutil.copytree(scenes["crater"], tmp_path / "moved")
    for path in moved.rglob(data.records("train")[0].path.stem + ".*"):
        path.unlink()
    trainer().validate(model, CraterDataModule(moved), verbose=False)
    assert model.card.framing.image_size == 128
    assert [each.record.name for each in model.evaluation.outcomes] == [record.name for record in data.records("val")]
    write_demo("crater", tmp_path / "new", 30, seed=1, size=128)
    new = CraterDataModule(tmp_path / "new")
    trainer().validate(model, new, verbose=False)
    assert len(model.evaluation.outcomes) == 30
    trainer(max_steps=1).fit(model, new)
    assert len(model.evaluation.outcomes) == 6


def test_a_trainer_given_a_checkpoint_scores_its_split_at_its_size(trainer, model, data, tmp_path):
    run = trainer(max_steps=1)
    run.fit(model, data)
    run.save_checkpoint(tmp_path / "a.ckpt")
    fresh, resplit = NestModule(pretrained=False), NestDataModule(data.root, split_seed=9)
    trainer().validate(fresh, resplit, ckpt_path=tmp_path / "a.ckpt", verbose=False, weights_only=True)
    assert resplit.memory()["split"] == data.memory()["split"] and fresh.card.framing == model.card.framing


def test_a_module_for_other_classes_is_refused_with_the_fix(trainer, data):
    with pytest.raises(InputError, match="for_data"):
        trainer(max_steps=1).fit(NestModule(classes=["a", "b"], pretrained=False), data)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_never_runs_code(tmp_path):
    torch.save({"overflight": Trap(tmp_path / "sprung")}, tmp_path / "a.ckpt")
    with pytest.raises(pickle.UnpicklingError):
        NestModule.load_from_checkpoint(tmp_path / "a.ckpt")
    with pytest.raises(InputError, match="not a checkpoint"):
        NestModule.from_weights(tmp_path / "a.ckpt")
    assert not (tmp_path / "sprung").exists()
