"""The automatic split, and split.csv."""

import csv
import hashlib
from collections import defaultdict
from pathlib import Path

from datamodules.sources.findings import Findings, some_of
from datamodules.sources.options import SourceOptions
from datamodules.sources.record import SPLITS, Record, Split
from datamodules.sources.tables import open_table, path_cell


def write_split(records: list[Record], path: Path | str) -> None:
    """Write the table that `split_file` reads back."""
    with open_table(path) as file:
        csv.writer(file).writerows([("image", "split"), *((path_cell(each.name), each.split) for each in records)])


def split_records(
    records: list[Record],
    given: dict[str, Split],
    known: dict[str, str],
    options: SourceOptions,
    findings: Findings,
    *,
    scoring: bool,
) -> None:
    """Set each record's side: as a checkpoint knows it, else as the set gives it, else by the seed."""
    remembered = {record.name: side for record in records for side in SPLITS if known.get(record.name) == side}
    if scoring and not given and not remembered:
        for record in records:
            record.split = "val"
        return
    _assign(records, given | remembered, _by_group(records), options, may_carve=not remembered)
    if not (options.group_by or remembered or any(r.split == "val" and r.has_objects for r in records)):
        # A fixed camera's frames all look alike. They can still be trained on, and the leak is reported below.
        _assign(records, given, [[record] for record in records], options, may_carve=True)
    if given and not remembered and "val" not in given.values() and any(r.split == "val" for r in records):
        findings.say("The set has no validation split, so one is taken from its other images.")
    _report_leaks(records, findings)
    if not scoring and not findings.refused:
        _require_objects(records, options, findings)


def _assign(
    records: list[Record],
    fixed: dict[str, Split],
    groups: list[list[Record]],
    options: SourceOptions,
    *,
    may_carve: bool,
) -> None:
    """Give every record a side. Those in `fixed` keep theirs, and the others follow their group.

    With `may_carve`, a validation or test split that is wanted but absent is taken out of the fixed training images.
    """
    wanted: dict[Split, float] = {"val": options.val_fraction, "test": options.test_fraction}
    present = {fixed.get(record.name) for record in records}
    if may_carve:
        wanted = {side: share for side, share in wanted.items() if side not in present}
    movable = "train" if may_carve and any(wanted.values()) else None
    free = []
    for group in groups:
        sides = [side for side in SPLITS if any(fixed.get(record.name) == side for record in group)]
        for record in group:
            record.split = fixed.get(record.name, sides[0] if sides else "train")
        if sides in ([], [movable]):
            free.append(group)
    # Ordering by a hash, not a shuffle, lets most images keep their side when the set grows.
    free.sort(key=lambda group: hashlib.sha256(repr((options.split_seed, group[0].name)).encode()).digest())
    for side, share in wanted.items():
        if share:
            _fill(side, share, free, records)


def _fill(side: Split, share: float, free: list[list[Record]], records: list[Record]) -> None:
    """Move free groups from training to `side`, up to its share of the images with objects and of those without."""
    for with_objects in (True, False):
        groups = [g for g in free if g[0].split == "train" and any(r.has_objects for r in g) == with_objects]
        alike = [record for record in records if record.has_objects == with_objects]
        held = sum(record.split == side for record in alike)
        training = sum(record.split == "train" for record in alike)
        sizes = [sum(record.has_objects == with_objects for record in group) for group in groups]
        moved = []
        for group, size in zip(groups, sizes, strict=True):
            if held + size / 2 <= share * len(alike) and size < training:
                moved.append(group)
                held, training = held + size, training - size
        if with_objects and not held and groups and min(sizes) < training:
            moved.append(groups[sizes.index(min(sizes))])
        for group in moved:
            for record in group:
                record.split = side


def _report_leaks(records: list[Record], findings: Findings) -> None:
    for group in _by_group(records):
        first = min(group, key=lambda record: SPLITS.index(record.split))
        for record in group:
            if record.split != first.split:
                findings.warn(
                    "Images whose copy or group is in another split, which flatters the scores",
                    record.name,
                    f"it is in {record.split}, but its copy or group mate {first.name} is in {first.split}: a leak.",
                )


def _require_objects(records: list[Record], options: SourceOptions, findings: Findings) -> None:
    usable = [record for record in records if record.has_objects]
    for side, purpose in (("train", "train on"), ("val", "validate on")):
        if any(record.split == side for record in usable):
            continue
        if len({record.group for record in usable}) == 1:
            fix = "Label more images."
            if options.group_by and len(usable) > 1:
                finer = "Lower --data.block_km" if options.group_by == "map" else "Choose smaller groups"
                fix = f"{finer}, or leave out --data.group_by."
            findings.refuse(
                f"Training and validation each need an image with objects, but the set has only one such image or "
                f"group ({some_of([record.name for record in usable])}). {fix}"
            )
        else:
            findings.refuse(f"The set's split leaves no objects to {purpose}. Put labelled images in {side}.")
        return


def _by_group(records: list[Record]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record.group or record.name].append(record)
    return list(groups.values())
