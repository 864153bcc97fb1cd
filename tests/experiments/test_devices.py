"""What is decided before training: the launch, the precision, the rate and batch norm."""

import logging

import pytest
import torch
from jsonargparse import Namespace

from callbacks import SyncNorm
from datamodules import InputError
from experiments.training import devices
from experiments.training.launch import check_launch, launched_options
from experiments.training.layers import preset_layer
from lightning_modules import CraterModule, NestModule

OPTIONS = {"devices": "auto", "num_nodes": 1, "plugins": [], "sync_batchnorm": False}
JOB = {"SLURM_JOB_NAME": "train", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
EIGHT_TASKS = JOB | {"SLURM_NTASKS": "8", "SLURM_NTASKS_PER_NODE": "4"}


@pytest.fixture
def launch(trainer, monkeypatch):
    def make(variables, **options):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        check_launch(made := trainer(**launched_options(OPTIONS | options)))
        return made

    return make


@pytest.mark.parametrize(
    ("variables", "options", "shape", "starts_its_own"),
    [
        (EIGHT_TASKS, {}, (2, 4), False),
        (JOB | {"SLURM_NTASKS": "1"}, {"devices": 2}, (1, 2), True),
        (EIGHT_TASKS | {"ENVIRONMENT": "BATCH"}, {"devices": 4}, (1, 4), True),
    ],
)
def test_ranks_are_expected_only_where_srun_started_them(launch, variables, options, shape, starts_its_own):
    made = launch(variables, **options)
    assert (made.num_nodes, made.num_devices) == shape
    assert made.strategy.cluster_environment.creates_processes_externally != starts_its_own


@pytest.mark.parametrize(
    ("variables", "options", "fix"),
    [
        (EIGHT_TASKS, {"devices": 2}, "--trainer.devices 4"),
        (JOB | {"SLURM_NTASKS": "8"}, {}, "--ntasks-per-node"),
        ({}, {"num_nodes": 2}, "MASTER_ADDR"),
    ],
)
def test_a_launch_that_would_hang_is_refused(launch, variables, options, fix):
    with pytest.raises(InputError, match=fix):
        launch(variables, **options)


def test_the_papers_networks_get_the_mixed_precision_that_a_gpu_has(monkeypatch):
    def precision(module, capability, device="cuda"):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        return devices.usual_precision(torch.device(device), module)

    paper = CraterModule(**preset_layer("crater", "paper")["model"])
    assert [precision(paper, each) for each in ((9, 0), (7, 5), (6, 1))] == ["bf16-mixed", "16-mixed", None]
    assert precision(paper, (9, 0), "cpu") is None and precision(CraterModule(pretrained=False), (9, 0)) is None


def test_a_gpu_that_torch_cannot_use_is_said_unless_the_cpu_was_asked_for(trainer, tmp_path, monkeypatch, caplog):
    (tmp_path / "0000:01:00.0").mkdir()
    (tmp_path / "0000:01:00.0/vendor").write_text("0x10de\n")
    (tmp_path / "0000:01:00.0/class").write_text("0x030200\n")
    monkeypatch.setattr(devices, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(torch.version, "cuda", None)
    for accelerator in "cpu", "auto":
        with caplog.at_level(logging.WARNING, "overflight"):
            devices.check_device(trainer(), Namespace(accelerator=accelerator, sync_batchnorm=False))
        assert ("built without CUDA" in caplog.text) == (accelerator == "auto")


@pytest.mark.parametrize(
    ("options", "factors"),
    [
        ({}, [1, 2, 8**0.5]),
        ({"optimizer": "sgd"}, [1, 4, 8]),
        ({"optimizer": "sgd", "summed_batch": 64}, [1, 1, 1]),
        ({"scale_lr": False}, [1, 1, 1]),
    ],
)
def test_the_rate_follows_the_device_count(options, factors):
    module = CraterModule(architecture="unet", p=16, **options)
    assert [module.lr_factor(ranks) for ranks in (1, 4, 64)] == factors


def test_synchronised_batch_norm_leaves_the_network_the_same_function():
    network, images = NestModule(pretrained=False).network.eval(), 255 * torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        before, names = network.backbone(images), list(network.state_dict())
        network = SyncNorm().apply(network).eval()
        torch.testing.assert_close(network.backbone(images), before, atol=0, rtol=1e-4)
    assert list(network.state_dict()) == names
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules())
