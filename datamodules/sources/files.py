"""Finding a set's files, and what their folders' names mean."""

import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from datamodules.errors import InputError
from datamodules.sources.pixels.decoded import ImageError
from datamodules.sources.pixels.decoding import raster_driver
from datamodules.sources.record import Split

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".avif"}
    | {".tif", ".tiff", ".jp2", ".pgm", ".ppm", ".cub", ".qub", ".vic", ".img", ".lbl"}
)
_RAW_SUFFIXES, _LABEL_SUFFIXES = (".img", ".qub"), (".lbl", ".xml")
_JUNK = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"})
_MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "gt", "groundtruth", "annotation", "annotations", "ann", "anns"}
    | {"segmentationclass", "segmentationobject"}
)
_IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "jpegimages", "pngimages", "photos", "tiles"})
_ROLE_WORDS = (
    _MASK_WORDS | _IMAGE_WORDS | {"labeltxt", "xml", "xmls", "json", "txt", "instances", "coco", "dir", "list"}
)
_SPLIT_WORDS: dict[str, Split] = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
THREADS = min(8, os.cpu_count() or 1)
"""For reading images. Decoders release the interpreter's lock."""


def fold(name: str) -> str:
    """A name without what differs between systems: letter case, and how accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def split_name(name: str) -> tuple[str, str, str]:
    """The folder, stem and lower-case suffix of a path written with either kind of slash."""
    folder, _, file = name.replace("\\", "/").rpartition("/")
    stem, dot, suffix = file.rpartition(".")
    return (folder, stem, dot + suffix.lower()) if stem else (folder, file, "")


def image_stem(name: str) -> str:
    """A file name without its folder and, if it has one, its image suffix. Other dots belong to the stem."""
    _, stem, suffix = split_name(name)
    return stem if suffix in IMAGE_SUFFIXES else name.replace("\\", "/").rpartition("/")[2]


def list_files(root: Path) -> list[str]:
    """Every file under `root` that is not junk, sorted, as relative paths with forward slashes."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.") from error

    names: list[str] = []
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder above would be walked for ever.
        above = {parent.resolve() for parent in (here, *here.parents)}
        subfolders[:] = [name for name in subfolders if not _is_junk(name) and (here / name).resolve() not in above]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        names += [prefix + name for name in files if not _is_junk(name)]
    return sorted(names)


def find_images(path: Path | str) -> list[Path]:
    """The file itself or its detached label, or every image in a folder tree, sorted."""
    path = Path(path)
    if path.is_file():
        if path.suffix.lower() not in _RAW_SUFFIXES:
            return [path]
        namesakes = (file for file in path.parent.iterdir() if fold(file.stem) == fold(path.stem))
        labels = [file.name for file in namesakes if file.suffix.lower() in _LABEL_SUFFIXES]
        return [path.parent / name for name in images_among(path.parent, sorted([path.name, *labels]))]
    if not path.is_dir():
        raise InputError(f"{path} does not exist. Give an image, or a folder of images.")
    return [path / name for name in images_among(path, list_files(path))]


def images_among(root: Path, files: list[str]) -> list[str]:
    """The files to open as images. A planetary image with a detached label is opened by that label."""
    parts = {name: split_name(name) for name in files}
    raw = {(folder, fold(stem)): name for name, (folder, stem, suffix) in parts.items() if suffix in _RAW_SUFFIXES}
    detached = {
        raw[folder, fold(stem)]: name
        for name, (folder, stem, suffix) in reversed(parts.items())
        if suffix in _LABEL_SUFFIXES and (folder, fold(stem)) in raw and _is_raster(root / name)
    }
    # Any other .lbl describes a table, or an image that can be opened without it.
    return sorted(detached.get(name, name) for name in files if parts[name][2] in IMAGE_SUFFIXES - {".lbl"})


def _is_raster(path: Path) -> bool:
    try:
        return raster_driver(path) is not None
    except ImageError:
        return False


@lru_cache(maxsize=4096)
def place_of(folder: str) -> tuple[str, ...]:
    """A folder without the words that only say what kind of file it holds.

    An image and its label share a place: `images/train` and `train_labels` are both `("train",)`.
    """
    parts = ("_".join(word for word in _words(part) if word not in _ROLE_WORDS) for part in folder.split("/"))
    return tuple(_split_word(part) or part for part in parts if part.strip("_"))


def split_of_folder(folder: str) -> Split | None:
    return next((_SPLIT_WORDS[part] for part in reversed(place_of(folder)) if part in _SPLIT_WORDS), None)


def split_of_stem(stem: str) -> Split | None:
    """The split that a name such as `instances_val2017` mentions, if it mentions only one."""
    splits = {split for word in _words(stem) if (split := _split_word(word))}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=4096)
def holds_labels(folder: str) -> bool:
    """Whether the innermost folder that names a kind of file names labels or masks rather than images."""
    for word in reversed(_words(folder)):
        if word in _MASK_WORDS or word in _IMAGE_WORDS or word == "labeltxt":
            return word not in _IMAGE_WORDS
    return False


def _words(text: str) -> list[str]:
    return re.split(r"[-_. /]", fold(text))


def _split_word(word: str) -> Split | None:
    return _SPLIT_WORDS.get(re.sub(r"_?\d{4}$", "", word))


def _is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _JUNK
