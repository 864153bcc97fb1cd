"""The options that say which files make a data set, and how it is split."""

import re
from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError


@dataclass
class SourceOptions:
    """Where a data set is and how to read it.

    Args:
        root: The data set's folder. Its layout and label format are recognised.
        classes: The classes to use, by name. Other objects become background. By default, all.
        split_file: A split.csv of an earlier run, used in place of the set's own split.
        val_fraction: The share of images kept for validation when the set has no validation split.
        test_fraction: The share of images kept for testing when the set has no test split.
        split_seed: The seed of the automatic split.
        unlabelled: Whether images with no label file are background or are skipped. By default they are
            background, unless they are over half of the set.
        skip_broken: Leave out broken images and labels instead of stopping.
        bands: The bands to read, counted from 1, such as [4,3,2]. By default, red, green and blue, or grey.
        group_by: What an automatic split keeps on one side, besides copies: "folder", "map", or a regular
            expression whose first group (or whole match) in the file name is the flight, tower or scene.
        block_km: The side of a block of the map, for group_by "map".
        block_px: The side of the blocks that a raster with map labels is cut into. By default about 1024 for craters,
            and for boxes about twelve objects across.
        diameter_km: The least and the greatest diameter of a catalogue's craters to use, such as [5,20]. By default,
            those of 3 to 512 pixels.
        class_field: The GeoJSON property that names an object's class. By default label, class, class_name, category
            or class_id.
        label_format: The only format to read, where a set holds several.
    """

    root: str | None = None
    classes: list[str] | None = None
    split_file: str | None = None
    val_fraction: float = 0.2
    test_fraction: float = 0.0
    split_seed: int = 0
    unlabelled: Literal["background", "skip"] | None = None
    skip_broken: bool = False
    bands: list[int] | None = None
    group_by: str | None = None
    block_km: float = 1.0
    block_px: int | None = None
    diameter_km: list[float] | None = None
    class_field: str | None = None
    label_format: (
        Literal["labelme", "voc", "gaofen", "cvat", "coco", "dota", "yolo", "geojson", "catalogue", "table", "masks"]
        | None
    ) = None


def check_options(options: SourceOptions) -> None:
    """Refuse values that no data set could satisfy."""
    if not 0 < options.val_fraction < 1:
        raise InputError(f"--data.val_fraction is {options.val_fraction}; it must be above 0 and below 1.")
    if not 0 <= options.test_fraction < 1 - options.val_fraction:
        raise InputError(
            f"--data.test_fraction is {options.test_fraction}; it must be at least 0, "
            f"and with --data.val_fraction {options.val_fraction} leave some images to train on."
        )
    if options.bands is not None and min(options.bands, default=0) < 1:
        raise InputError(f"--data.bands is {options.bands}; list one or more bands, counted from 1.")
    if options.classes is not None and not options.classes:
        raise InputError("--data.classes is empty; name a class, or leave the option out to use all.")
    if not options.block_km > 0:
        raise InputError(f"--data.block_km is {options.block_km}; it must be above 0.")
    if options.block_px is not None and not 64 <= options.block_px <= 8192:
        raise InputError(f"--data.block_px is {options.block_px}; give a side from 64 to 8192.")
    if (sizes := options.diameter_km) is not None and not (len(sizes) == 2 and 0 <= sizes[0] < sizes[1]):
        raise InputError(f"--data.diameter_km is {sizes}; give the least and the greatest diameter, such as '[5,20]'.")
    try:
        re.compile(options.group_by or "")
    except re.error as error:
        raise InputError(
            f"--data.group_by '{options.group_by}' is not folder, map or a regular expression: {error}."
        ) from error
