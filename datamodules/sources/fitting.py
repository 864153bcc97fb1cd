"""Fitting a label to its image: sizes must agree, and boxes must lie on it."""

import numpy as np

from datamodules.sources.findings import Findings
from datamodules.sources.formats.annotation import Annotation, LabelError
from datamodules.sources.orientation import turn_shape, turn_size
from datamodules.sources.pixels.survey import Survey
from datamodules.sources.record import Record
from datamodules.sources.shapes import Shape

# Fractions written to six places overhang by less than this.
_ROUNDING_PIXELS = 0.05
_WIDEST_CRATER_IN_IMAGES = 20


def turn_needed(stated: tuple[int, int] | None, image: str, survey: Survey) -> int:
    """The EXIF turn that a label of this size needs: 1, unless it was made on the photo's stored pixels."""
    if stated is None or stated == survey.size:
        return 1
    if stated == turn_size(survey.size, survey.orientation):
        return survey.orientation
    change = "turned" if stated == survey.size[::-1] else "resized"
    raise LabelError(
        f"it is for {stated[0]}×{stated[1]} pixels, but {image} is {survey.size[0]}×{survey.size[1]}. "
        f"The image was probably {change} after labelling. Restore it, or change the label to match"
    )


def fit_shapes(annotation: Annotation, image: str, survey: Survey, findings: Findings) -> list[Shape]:
    """The label's shapes in the pixels that a viewer shows, without those that cover nothing."""
    if annotation.error:
        raise LabelError(annotation.error)
    shapes, (width, height) = annotation.shapes, survey.size
    if annotation.relative:
        for shape in shapes:
            shape.scale(width, height)
    elif shapes and (orientation := turn_needed(annotation.size, image, survey)) != 1:
        findings.count("Labels made before their photo's EXIF turn, turned with it", annotation.source)
        shapes = [turn_shape(shape, orientation, survey.size) for shape in shapes]
    if not annotation.relative and shapes and all(0 < max(shape.box) <= 1 < min(width, height) for shape in shapes):
        raise LabelError(f"all coordinates for {image} are within 0 and 1. This format takes pixels, not fractions")
    findings.count("Points and lines, skipped", annotation.source, annotation.skipped)
    kept, widest = [], _WIDEST_CRATER_IN_IMAGES * max(width, height)
    for shape in shapes:
        x0, y0, x1, y1 = shape.box
        if x1 <= x0 or y1 <= y0:
            fault = "has no area"
        elif x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
            fault = "lies outside the image"
        elif x1 - x0 > widest or y1 - y0 > widest:
            fault = "is many times larger than the image"
        else:
            kept.append(shape)
            continue
        message = f"the {shape.label} at {x0:g}, {y0:g}, {x1:g}, {y1:g} on {image} {fault}, and is dropped."
        findings.warn("Objects with no area on their image, dropped", annotation.source, message)
    return kept


def set_objects(record: Record, shapes: list[Shape], labels: list[int], craters: bool, findings: Findings) -> None:
    """Give a record its boxes. A crater's box is not clipped, so that it keeps its centre and diameter."""
    boxes = np.array([shape.box for shape in shapes], np.float32).reshape(-1, 4)
    record.labels = np.array(labels, np.int64)
    record.ignored = np.array([shape.ignored for shape in shapes], bool)
    if craters:
        record.boxes, record.shapes = boxes, tuple(shapes)
        return
    record.boxes = boxes.clip(0, np.array([record.width, record.height] * 2, np.float32))
    over = np.count_nonzero(np.abs(record.boxes - boxes).max(axis=1) > _ROUNDING_PIXELS)
    findings.count("Boxes over their image's edge, clipped", record.name, int(over))
