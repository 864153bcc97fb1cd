"""Real processes for a command, forked from one that has already spent the seconds on importing torch."""

import multiprocessing
import os
import signal
import socket
import sys
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["experiments.commands.fit", "lightning_modules.nest", "torch._dynamo"])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def nodes(count):
    """The variables of so many machines with one device each, started by hand."""
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    return [meeting | {"NODE_RANK": str(rank)} for rank in range(count)]


def srun(tasks, **more):
    """The variables that srun gives each task on one node."""
    job = {"SLURM_JOB_ID": "4711", "SLURM_JOB_NAME": "train", "SLURM_STEP_ID": "0", "SLURM_NODELIST": "127.0.0.1"}
    job |= {"SLURM_NTASKS": str(tasks), "SLURM_NTASKS_PER_NODE": str(tasks), "SLURM_NNODES": "1", "SLURM_NODEID": "0"}
    job |= {"MASTER_PORT": free_port()} | more
    return [job | {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)} for rank in range(tasks)]


def run_ranks(folder, environments, *words, signals=None):
    """Runs a command once for each environment. Gives the exit statuses, and all that was printed.

    `signals` maps a rank to (signal, step): it receives that signal during that step.
    """
    ranks = [
        CONTEXT.Process(target=_rank, args=(folder, rank, variables, [*map(str, words)], (signals or {}).get(rank)))
        for rank, variables in enumerate(environments)
    ]
    try:
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join(200)
        statuses = [rank.exitcode for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    return statuses, "".join(Path(folder, f"rank{rank}.log").read_text() for rank in range(len(ranks)))


def _rank(folder, rank, variables, words, planned):
    from experiments.cli import main
    from lightning_modules.training import TrainingModule

    os.chdir(folder)
    os.environ.update(variables)
    output = os.open(f"rank{rank}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1), os.dup2(output, 2)
    step = TrainingModule.training_step

    def watched_step(module, batch, batch_idx):
        nonlocal planned
        with Path(f"rank{rank}.seen").open("a") as seen:
            print(module.global_step, float(batch.images.sum()), int(batch.present.sum()), file=seen)
        if planned and module.global_step == planned[1]:
            signal.raise_signal(planned[0])
            planned = None  # A step may sum several batches.
        return step(module, batch, batch_idx)

    TrainingModule.training_step = watched_step
    sys.exit(main(words[0], words[1:]))
