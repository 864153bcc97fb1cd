"""A run inside a SLURM job: asking for a requeue, and finding the run again after one. Imports no torch."""

import json
import logging
import os
import subprocess
from pathlib import Path

from callbacks.files import replace_text

log = logging.getLogger("overflight")
MARK = "slurm.json"


def job_id() -> str | None:
    """As `scontrol` takes it."""
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def mark_folder(folder: Path, argv: list[str]) -> None:
    if job_id():
        replace_text(folder / MARK, _mark(argv))


def requeued_folder(task: str, run_dir: str | None, argv: list[str]) -> Path | None:
    """The run that this very command began before its job was requeued. One job's script may have several."""
    if os.environ.get("SLURM_RESTART_COUNT", "0") == "0":
        return None
    marks = Path(run_dir).expanduser().glob(MARK) if run_dir else Path("runs", task).glob(f"*/{MARK}")
    return max((mark.parent for mark in marks if mark.read_text(encoding="utf-8") == _mark(argv)), default=None)


def requeue() -> None:
    if (job := job_id()) is None:
        return
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning("Job %s could not be requeued: %s", job, error)
    else:
        log.info("Job %s is requeued, and will continue this run.", job)


def _mark(argv: list[str]) -> str:
    return json.dumps({"job": job_id(), "options": argv})
