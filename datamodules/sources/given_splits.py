"""The split that a set comes with: a split.csv, split lists, data.yaml, COCO files or folders."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.sources.files import fold, place_of, split_name, split_of_folder, split_of_stem
from datamodules.sources.findings import Findings
from datamodules.sources.formats.annotation import Annotation, LabelError
from datamodules.sources.formats.content import read_text
from datamodules.sources.pairing import ImageIndex
from datamodules.sources.record import SPLITS, Split, block_name, read_block_name
from datamodules.sources.tables import read_table


@dataclass
class GivenSplit:
    sides: dict[str, Split] = field(default_factory=dict)
    """By the name of an image, or of a block."""
    listed: set[str] = field(default_factory=set)
    """Images that a list names."""
    left_out: set[str] = field(default_factory=set)


def is_split_list(name: str) -> bool:
    folder, stem, suffix = split_name(name)
    is_named_so = place_of(stem) in [(side,) for side in (*SPLITS, "trainval")]
    return suffix == ".txt" and is_named_so and not fold(folder).endswith(("imagesets/layout", "imagesets/action"))


def read_given_split(
    root: Path,
    files: list[str],
    settings: dict[str, dict[str, Any]],
    labels: dict[str, list[Annotation]],
    split_file: str | None,
    findings: Findings,
) -> GivenSplit:
    """The first kind of split that the set has. `labels` holds every image."""
    if split_file is not None:
        return _from_table(Path(split_file), list(labels), findings)
    stems = {fold(split_name(image)[1]) for image in labels}
    lists = [name for name in files if is_split_list(name) and fold(split_name(name)[1]) not in stems]
    lists = [name for name in lists if "imagesets/main/" in name.lower()] or lists
    folders, named_lists = _named_in(settings, files)
    sides = named_lists or {name: split_of_stem(split_name(name)[1]) for name in lists}
    given = _from_lists(root, sides, list(labels), findings)
    if given.listed:
        return given
    claims: dict[str, set[Split]] = {}
    for image, annotations in labels.items():
        by_file = {split_of_stem(split_name(found.source)[1]) for found in annotations if found.shared}
        folder = split_name(image)[0]
        by_folder = [split_of_folder(folder), folders.get(place_of(folder))]
        by_folder += [split_of_folder(split_name(found.source)[0]) for found in annotations]
        claims[image] = {side for side in by_file if side} or set([side for side in by_folder if side][:1])
    return GivenSplit(_one_side_each(claims, findings))


def _named_in(
    settings: dict[str, dict[str, Any]], files: list[str]
) -> tuple[dict[tuple[str, ...], Split], dict[str, Split | None]]:
    """The places that data.yaml gives to exactly one split, and the lists that it names."""
    places: dict[tuple[str, ...], set[Split]] = defaultdict(set)
    lists: dict[str, Split | None] = {}
    for name, document in settings.items():
        for side in SPLITS:
            value = document.get(side, [])
            for written in value if isinstance(value, list) else [value]:
                if not isinstance(written, str):  # As text, lists of aliases could fill all memory.
                    continue
                path = f"{split_name(name)[0]}/{written}".replace("\\", "/")
                if path.lower().endswith(".txt"):
                    lists = {file: side for file in files if path.endswith(f"/{file}")} | lists
                elif written:
                    places[place_of(path)].add(side)
    return {place: found.pop() for place, found in places.items() if len(found) == 1}, lists


def _one_side_each(claims: dict[str, set[Split]], findings: Findings) -> dict[str, Split]:
    chosen = {}
    for image, claimed in claims.items():
        if sides := [side for side in SPLITS if side in claimed]:
            chosen[image] = sides[0]
        if len(sides) > 1:
            message = f"it is listed for {' and '.join(sides)}, and is used only for {sides[0]}."
            findings.warn("Images listed in two splits", image, message)
    return chosen


def _from_lists(root: Path, lists: dict[str, Split | None], images: list[str], findings: Findings) -> GivenSplit:
    index = ImageIndex(images)
    claims: dict[str, set[Split]] = defaultdict(set)
    for name, side in lists.items():
        base = fold(split_name(name)[0]).partition("imagesets")[0]
        try:
            lines = [line.strip() for line in read_text(root / name).splitlines() if line.strip()]
        except LabelError as error:
            findings.refuse(f"{error}.", name)
            continue
        for line in lines:
            found = index.named(f"{base}/{side}", line) or index.named(base, line)
            if not found:
                findings.warn("Listed images that are missing", name, f"it lists {line}, but there is no such image.")
            for image in found:
                claims[image].update([side] if side else [])
    given = GivenSplit(_one_side_each(claims, findings), set(claims))
    # With only a validation or test list, the other images are the ones to train on.
    if any(not sides or "train" in sides for sides in claims.values()):
        _leave_out_others(given, images, findings)
    return given


def _from_table(path: Path, images: list[str], findings: Findings) -> GivenSplit:
    known = {fold(image): image for image in images} | {image: image for image in images}
    claims: dict[str, set[Split]] = defaultdict(set)
    for line, cells in read_table(path, ("image", "split"), "--data.split_file"):
        name, side = cells["image"].replace("\\", "/").removeprefix("./"), split_of_stem(cells["split"])
        if side is None:
            raise InputError(f"{path}, line {line}: the split is {cells['split']!r}, not train, val or test.")
        file, window = read_block_name(name)
        if image := known.get(file) or known.get(fold(file)):
            claims[block_name(image, window) if window else image].add(side)
        else:
            findings.warn("Listed images that are missing", name, f"{path.name} lists it, but there is no such image.")
    if not claims:
        raise InputError(f"--data.split_file {path} names no image of this set. It may belong to another --data.root.")
    given = GivenSplit(_one_side_each(claims, findings), {read_block_name(name)[0] for name in claims})
    _leave_out_others(given, images, findings)
    return given


def _leave_out_others(given: GivenSplit, images: list[str], findings: Findings) -> None:
    given.left_out = set(images) - given.listed
    for image in sorted(given.left_out):
        findings.count("Images that no split list names, left out", image)
