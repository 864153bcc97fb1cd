"""Groups of images that the user wants scored apart, such as the clouded ones."""

import csv
import io
from collections import defaultdict
from pathlib import Path

from datamodules.errors import InputError
from datamodules.sources.formats.annotation import LabelError
from datamodules.sources.formats.content import read_text
from datamodules.sources.pairing import ImageIndex
from datamodules.sources.record import Record


def read_score_groups(path: Path, records: list[Record]) -> dict[str, set[str]]:
    """Each group's record names. An image is given by its path, name or stem, and may be in several groups."""
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(read_text(path), newline=""))]
    except (LabelError, csv.Error) as error:
        raise InputError(f"--data.score_groups {path}: {error}.") from error
    numbered = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    header = [cell.lower() for cell in numbered[0][1]] if numbered else []
    index, groups = ImageIndex(record.name for record in records), defaultdict(set)
    for line, row in numbered[1:]:
        cells = dict(zip(header, row, strict=False))
        named = index.named("", cells["image"])
        if len(named) != 1:
            raise InputError(f"{path}, line {line}: {cells['image']!r} names {len(named)} images of the set, not one.")
        groups[cells["group"]].add(named[0])
    return dict(groups)
