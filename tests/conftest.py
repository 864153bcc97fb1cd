import os

# Before any library reads them: no test may reach a hub or a vendor.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
# A seeded training then takes the same course on any number of cores.
os.environ["OMP_NUM_THREADS"] = "1"

import logging

import pytest

from datamodules.sources.scenes import write_demo
from experiments.cli import main


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small generated set for each task, to be read and never changed."""
    roots = {task: tmp_path_factory.mktemp(task) for task in ("nest", "crater", "bridge")}
    for task, root in roots.items():
        write_demo(task, root, 30, size=128)
    return roots


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, from an empty folder. Gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(task, *words):
        status = main(task, [str(word) for word in words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


@pytest.fixture(autouse=True)
def fresh_log():
    """A command points the log at the standard output of its moment, which pytest then closes."""
    yield
    log = logging.getLogger("overflight")
    log.handlers, log.propagate = [], True


@pytest.fixture
def trainer():
    """Makes a plain Trainer that writes and prints nothing."""
    from lightning import Trainer

    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return lambda **options: Trainer(**quiet | {"num_sanity_val_steps": 0, "accelerator": "cpu"} | options)
