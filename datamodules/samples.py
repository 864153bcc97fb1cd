"""From a record to a sample in memory."""

from dataclasses import replace

import numpy as np

from datamodules.batches import Objects, Sample
from datamodules.geometry.boxes import rescaled
from datamodules.geometry.discs import split_into_boxes
from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule, read_record
from datamodules.sources.masks import hidden_area, read_mask
from datamodules.sources.record import IGNORE, Record


def load_boxes(record: Record, rule: PixelRule, framing: Framing) -> Sample:
    picture = read_record(record, rule, framing.long_side)
    height, width = picture.pixels.shape[:2]
    boxes = rescaled(record.boxes, (record.width, record.height), (width, height))
    pixels, valid = picture.pixels, picture.valid
    if record.hidden:
        shown = ~hidden_area(record, (width, height))
        pixels, valid = pixels * shown[..., None], shown if valid is None else valid & shown
    return Sample(record, pixels, Objects(boxes, record.labels, record.ignored), valid)


def load_craters(record: Record, rule: PixelRule, framing: Framing) -> Sample:
    """Where the labels are a mask alone, single craters are split out of it."""
    sample, mask = load_boxes(record, rule, framing), read_mask(record)
    if sample.valid is not None:
        mask = np.where(sample.valid, mask, IGNORE).astype(np.uint8)
    boxes, _, ignored = sample.objects
    if not len(boxes):
        boxes = split_into_boxes(mask == 1)
        ignored = np.zeros(len(boxes), bool)
    return replace(sample, mask=mask, objects=Objects(boxes, np.zeros(len(boxes), np.int64), ignored))
