"""Groups of images that the user wants scored apart, such as the clouded ones."""

from collections import defaultdict
from pathlib import Path

from datamodules.errors import InputError
from datamodules.sources.classes import class_key
from datamodules.sources.pairing import ImageIndex
from datamodules.sources.record import Record
from datamodules.sources.tables import read_table


def read_score_groups(path: Path, records: list[Record]) -> dict[str, set[str]]:
    """Each group's record names. An image is given by its path, name or stem, and may be in several groups."""
    index, groups = ImageIndex(record.name for record in records), defaultdict(set)
    spellings: dict[str, str] = {}
    for line, cells in read_table(path, ("image", "group"), "--data.score_groups"):
        named = index.named("", cells["image"])
        if len(named) != 1:
            raise InputError(f"{path}, line {line}: {cells['image']!r} names {len(named)} images of the set, not one.")
        if not cells["group"]:
            raise InputError(f"{path}, line {line}: {cells['image']!r} has no group.")
        groups[spellings.setdefault(class_key(cells["group"]), cells["group"])].add(named[0])
    if not groups:
        raise InputError(f"--data.score_groups {path} lists no image.")
    return dict(groups)
