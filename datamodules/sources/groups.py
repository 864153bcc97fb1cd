"""Which images must stay on one side of a split: copies, and what the user groups."""

import math
import re
from collections.abc import Hashable, Iterable

import numpy as np

from datamodules.sources.files import split_name
from datamodules.sources.findings import Findings
from datamodules.sources.georeference import Georeference
from datamodules.sources.options import SourceOptions
from datamodules.sources.pixels.survey import Survey
from datamodules.sources.record import Record, Window

_ROBOFLOW_SIBLING = re.compile(r"(.+)\.rf\.[0-9a-z]+$", re.IGNORECASE)


def find_copies(records: list[Record], surveys: list[Survey]) -> list[tuple[int, int]]:
    """Pairs of records that show one picture, going by their pixels or by Roboflow's names."""
    from datamodules.sources.pixels.copies import similar_pairs

    originals = (_ROBOFLOW_SIBLING.match(split_name(record.name)[1]) for record in records)
    return similar_pairs([survey.thumbnail for survey in surveys]) + _sharing(m and m[1] for m in originals)


def assign_groups(
    records: list[Record], surveys: list[Survey], options: SourceOptions, findings: Findings
) -> list[list[str]]:
    """Set each record's group, and return the names in each set of copies."""
    copies = find_copies(records, surveys)
    keys = [_user_key(record, survey, options) for record, survey in zip(records, surveys, strict=True)]
    if options.group_by and records and all(key is None for key in keys):
        lack = "has a position" if options.group_by == "map" else f"has a name like that ({records[0].name} has not)"
        findings.refuse(f"--data.group_by is '{options.group_by}', but no image {lack}.")
    elif options.group_by:
        for record, key in zip(records, keys, strict=True):
            if key is None:
                findings.count("Images that --data.group_by puts in no group", record.name)
    for members in _connected(len(records), copies + _sharing(keys)):
        for member in members:
            records[member].group = records[members[0]].name
    sets = [[records[member].name for member in members] for members in _connected(len(records), copies)]
    for names in sets:
        for name in names[1:]:
            findings.count("Copies of another image", name)
    return [names for names in sets if len(names) > 1]


def map_block(place: Georeference, window: Window, block_km: float) -> str:
    """The group of a raster's window: the square of the ground that holds its middle."""
    lon, lat = np.radians(place.to_lonlat(np.reshape(window.box, (2, 2)).mean(0))[0])
    step = block_km * 1000 / place.radii[0]
    row = np.floor(lat / step)
    return f"square {np.floor(lon * np.cos(min(abs(row + 0.5) * step, np.pi / 2)) / step):.0f}, {row:.0f}"


def _user_key(record: Record, survey: Survey, options: SourceOptions) -> Hashable:
    if not options.group_by:
        return None
    if options.group_by == "folder":
        return split_name(record.name)[0]
    if options.group_by == "map":
        return survey.map_km and tuple(math.floor(km / options.block_km) for km in survey.map_km)
    match = re.search(options.group_by, record.path.name) or re.search(options.group_by, record.name)
    return match and match[1 if match.re.groups else 0]


def _sharing(keys: Iterable[Hashable]) -> list[tuple[int, int]]:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, index), index) for index, key in enumerate(keys) if key is not None]


def _connected(count: int, pairs: list[tuple[int, int]]) -> list[list[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(count))
    for pair in pairs:
        sets.merge(*pair)
    return sorted(sorted(members) for members in sets.subsets())
