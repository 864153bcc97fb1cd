"""A run's folder, or a sweep's. Imports no torch."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from datamodules.errors import InputError
from experiments.locks import LOCK, folder_lock
from experiments.training.slurm import MARK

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


@contextmanager
def occupying(folder: Path, is_new: bool) -> Iterator[None]:
    """Keeps every other `fit` out. The system frees the lock however the process ends."""
    with folder_lock(folder, f"A run is going on in {folder}. Stop it first, or give another --run_dir."):
        if is_new:
            refuse_if_taken(folder)  # Another may have come and gone since the folder was claimed.
        for name in RUN_FILES:
            for draft in folder.glob(f".{name}.*.partial"):  # of a run that was killed as it wrote
                draft.unlink()
        try:
            yield
        finally:
            if is_new:
                _release_if_empty(folder)


def occupying_for_sweep(folder: Path, record: str, if_busy: str) -> AbstractContextManager[None]:
    """The folder must be new, empty, or that of a sweep which keeps the file `record`."""
    try:
        names = {path.name for path in folder.iterdir()} - {LOCK} if folder.exists() else set()
    except OSError as error:
        raise InputError(f"{folder} cannot be used: {error.strerror}. Give another --run_dir.") from error
    if names and record not in names:
        raise InputError(f"{folder} exists and is not a sweep's folder. Give a new --run_dir.")
    return folder_lock(folder, f"Another sweep is running in {folder}. {if_busy}")


def _release_if_empty(folder: Path) -> None:
    """A run that ended before it saved any training must not block the mended command."""
    # A best.ckpt from before the first scores were written is only a copy of the weights that a fine-tune was given.
    has_best = (folder / "best.ckpt").exists() and (folder / "metrics.csv").exists()
    if not has_best and not (folder / "last.ckpt").exists():
        for name in "config.yaml", "split.csv", "metrics.csv", "best.ckpt", MARK:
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
