"""A scene's finished rows, on disk."""

import shutil
import tempfile
import weakref
from pathlib import Path

import numpy as np


class DiskShelf:
    """Arrays by name. In a given folder they outlive the process, so that another can go on from them."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(tempfile.mkdtemp(prefix="overflight-scene-"))
        if folder is None:
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if not all(map(_is_whole, self.folder.glob("*.npy"))):
            self.discard()
        self.folder.mkdir(parents=True, exist_ok=True)

    def __contains__(self, name: str) -> bool:
        return (self.folder / f"{name}.npy").exists()

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        draft = self.folder / f"{name}.partial"
        # numpy writes any other layout value by value.
        with draft.open("wb") as file:
            np.save(file, np.ascontiguousarray(values))
        draft.replace(self.folder / f"{name}.npy")

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_whole(path: Path) -> bool:
    """A power cut can leave a file that has its name but not its content."""
    try:
        np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        return False
    return True
