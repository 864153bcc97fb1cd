"""Fitting the Trainer's options to the processes that torchrun or srun started."""

import os
from typing import Any

from lightning import Trainer
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from callbacks.sync_norm import SyncNorm
from datamodules.errors import InputError


def launched_options(options: dict[str, Any]) -> dict[str, Any]:
    """Without `devices` and `num_nodes`, Lightning would let each launched process train a network of its own."""
    options = options | {"plugins": [*options["plugins"], *[SyncNorm()] * options["sync_batchnorm"]]}
    launched = _launched()
    has_environment = any(isinstance(plugin, ClusterEnvironment) for plugin in options["plugins"])
    if SLURMEnvironment.detect() and not TorchElasticEnvironment.detect() and not has_environment:
        # A lone task starts its own ranks. Lightning's requeue saves mid-step, to a file that all runs share.
        options["plugins"].append(SLURMEnvironment(auto_requeue=False) if launched else LightningEnvironment())
    if launched and options["devices"] == "auto":
        options["devices"] = launched[1]
    if launched and options["num_nodes"] == 1:
        options["num_nodes"] = launched[0]
    return options


def check_launch(trainer: Trainer) -> None:
    """Refuses what would otherwise wait for ever for a rank that nobody starts."""
    asked, launched = (trainer.num_nodes, trainer.num_devices), _launched()
    if launched and asked != launched:
        raise InputError(
            f"--trainer.num_nodes × --trainer.devices is {asked[0]} × {asked[1]}, but {launched[0]} × {launched[1]} "
            f"processes were launched.\nGive --trainer.num_nodes {launched[0]} --trainer.devices {launched[1]}."
        )
    by_hand = isinstance(getattr(trainer.strategy, "cluster_environment", None), LightningEnvironment)
    if trainer.num_nodes > 1 and by_hand and "MASTER_PORT" not in os.environ:
        raise InputError(
            f"--trainer.num_nodes is {trainer.num_nodes}, but nothing says where the nodes meet.\n"
            "Use torchrun or srun, set MASTER_ADDR, MASTER_PORT and NODE_RANK on each, or give --trainer.num_nodes 1."
        )


def _launched() -> tuple[int, int] | None:
    """The nodes, and the processes on each."""
    given = os.environ
    if TorchElasticEnvironment.detect():
        return int(given["WORLD_SIZE"]) // int(given["LOCAL_WORLD_SIZE"]), int(given["LOCAL_WORLD_SIZE"])
    # sbatch gives its script the job's count of tasks, though only srun starts them.
    without_srun = given.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in given
    if not SLURMEnvironment.detect() or without_srun or given["SLURM_NTASKS"] == "1":
        return None
    if "SLURM_NTASKS_PER_NODE" not in given:
        raise InputError("Ask SLURM for one task a GPU with --ntasks-per-node, in place of --ntasks.")
    return int(given["SLURM_NTASKS"]) // int(given["SLURM_NTASKS_PER_NODE"]), int(given["SLURM_NTASKS_PER_NODE"])
