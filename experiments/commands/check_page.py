"""The page that `check --report` writes: drawn labels, object sizes, copies and problems, in one file."""

import base64
import io
from importlib.resources import files
from itertools import pairwise

import numpy as np
from jinja2 import Environment, StrictUndefined
from PIL import Image, ImageFilter

from datamodules.sources.dataset import LabelledSet
from datamodules.sources.images import read_record
from datamodules.sources.masks import read_mask
from datamodules.sources.record import IGNORE, Record
from datamodules.sources.scale import SMALLEST_OBJECT, object_sides
from datamodules.sources.summary import count_table

_SAMPLES = 24
_SAMPLE_SIDE = 560
_COPY_SETS = 30
_COPIES_A_SET = 6
_COPY_SIDE = 160
_SIZE_STEPS = (0, 4, 8, 16, 32, 64, 128, 256)


def render_page(found: LabelledSet, root: str, image_size: int, craters: bool) -> str:
    template = files("experiments.commands").joinpath("check.html").read_text(encoding="utf-8")
    by_name = {record.name: record for record in found.records}
    copies = [sorted((by_name[name] for name in names), key=lambda record: record.split) for names in found.copies]
    copies.sort(key=lambda records: not _leaks(records))
    return (
        Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            found=found,
            root=root,
            image_size=image_size,
            craters=craters,
            table=count_table(found) if found.records else [],
            sizes=_size_bars(found.records, image_size),
            samples=[(record, _picture(record, found, _SAMPLE_SIDE, craters)) for record in _samples(found.records)],
            copies=[
                (_leaks(records), [(record, _picture(record, found, _COPY_SIDE)) for record in _both_ends(records)])
                for records in copies[:_COPY_SETS]
            ],
        )
    )


def _leaks(copies: list[Record]) -> bool:
    return len({record.split for record in copies}) > 1


def _both_ends(copies: list[Record]) -> list[Record]:
    """A few of a set that is sorted by split, so that both sides of a leak are shown."""
    return [*copies[:-1][: _COPIES_A_SET - 1], copies[-1]]


def _samples(records: list[Record]) -> list[Record]:
    """One image of each class first, then others spread evenly through the set."""
    by_class = {label: record for record in records for label in record.labels.tolist()}
    spread = [records[index] for index in np.linspace(0, len(records) - 1, min(_SAMPLES, len(records)), dtype=int)]
    return list(dict.fromkeys([*by_class.values(), *spread]))[:_SAMPLES]


def _size_bars(records: list[Record], image_size: int) -> list[tuple[str, int, bool]]:
    """Each range of sizes, its count of objects, and whether it is too small."""
    sides = object_sides(records, image_size)
    return [
        (
            f"{low}–{high} px" if high < np.inf else f"over {low} px",
            int(((low <= sides) & (sides < high)).sum()),
            high <= SMALLEST_OBJECT,
        )
        for low, high in pairwise((*_SIZE_STEPS, np.inf))
        if len(sides)
    ]


def _picture(record: Record, found: LabelledSet, side: int, with_mask: bool = False) -> str:
    pixels = read_record(record, found.pixels, side).pixels
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]).convert("RGB")
    if with_mask:
        mask = np.asarray(Image.fromarray(read_mask(record)).resize(image.size, Image.Resampling.NEAREST))
        inside = np.asarray(Image.fromarray(mask == 1).convert("L").filter(ImageFilter.MinFilter(3))) > 0
        opacity = np.where(inside, 40, 220) * (mask == 1)
        image.paste((255, 190, 40), mask=Image.fromarray(opacity.astype(np.uint8)))
        image.paste((90, 140, 255), mask=Image.fromarray((mask == IGNORE) * np.uint8(110)))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
