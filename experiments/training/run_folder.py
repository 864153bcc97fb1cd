"""A run's folder. Imports no torch."""

import time
from itertools import count
from pathlib import Path

from datamodules.errors import InputError

RUN_FILES = "config.yaml", "best.ckpt", "last.ckpt", "split.csv", "metrics.csv", "summary.json", "report.html"


def claim_folder(task: str, wanted: str | Path | None) -> Path:
    """Makes the wanted folder, which must hold no run, or a new one named by the time."""
    try:
        if wanted is None:
            return _new_folder(Path("runs", task))
        folder = Path(wanted).expanduser()
        refuse_if_taken(folder)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    except OSError as error:
        raise InputError(f"{error.filename} cannot be made: {error.strerror}. Give another --run_dir.") from error


def refuse_if_taken(folder: Path) -> None:
    if any((folder / name).exists() for name in RUN_FILES):
        resume = (
            f", or continue that run with `fit --ckpt_path {folder / 'last.ckpt'}`" * (folder / "last.ckpt").exists()
        )
        raise InputError(f"{folder} already holds a run, which is never overwritten. Give another --run_dir{resume}.")


def release_if_empty(folder: Path) -> None:
    """A run that ended before its first checkpoint must not block the mended command."""
    if not any(folder.glob("*.ckpt")):
        for name in "config.yaml", "split.csv", "metrics.csv":
            (folder / name).unlink(missing_ok=True)


def _new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    stamp, suffixes = time.strftime("%Y%m%d-%H%M%S"), count(2)
    folder = parent / stamp
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            folder = parent / f"{stamp}-{next(suffixes)}"
