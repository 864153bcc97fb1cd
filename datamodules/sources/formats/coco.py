"""COCO JSON: one file that labels many images."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from datamodules.sources.formats.annotation import (
    Annotation,
    LabelError,
    class_name,
    is_set,
    number,
    point_list,
    stated_size,
)
from datamodules.sources.formats.run_lengths import unpack_counts, with_runs
from datamodules.sources.shapes import Shape, box_around, box_around_turned, outlined


def parse_coco(document: dict[str, Any], outlines: bool) -> list[Annotation]:
    """With `outlines`, run-length masks are drawn also for objects that have a box."""
    # Ids are compared as text: some tools quote them in one list and not in another.
    names = {str(category["id"]): category["name"] for category in document.get("categories", [])}
    images: dict[str, Annotation] = {}
    for image in document["images"]:
        if str(image["id"]) in images:
            raise LabelError(f"two images have the id {image['id']}, so their objects cannot be told apart")
        size = stated_size(image.get("width"), image.get("height"))
        images[str(image["id"])] = Annotation("coco", size=size, image=str(image["file_name"]), shared=True)
    for position, entry in enumerate(document["annotations"], 1):
        what = f"annotation {entry.get('id', position)}"
        annotation = images.get(str(entry["image_id"]))
        if annotation is None:
            raise LabelError(f'{what} has the image_id {entry["image_id"]}, which is not among "images"')
        try:
            if str(entry["category_id"]) not in names:
                raise LabelError(f'{what} has the category_id {entry["category_id"]}, which is not among "categories"')
            annotation.shapes.append(_shape(entry, class_name(names[str(entry["category_id"])], what), what, outlines))
        except LabelError as error:
            # Only this image is lost, so that the rest of the file can still be used.
            annotation.error = f"{error} (image {annotation.image})"
    return list(images.values())


def _shape(entry: dict[str, Any], name: str, what: str, outlines: bool) -> Shape:
    segmentation = entry.get("segmentation")
    has_runs = isinstance(segmentation, dict) and bool(segmentation.get("counts"))
    rings = segmentation if isinstance(segmentation, list) else []
    rings = [ring for ring in rings if isinstance(ring, list) and len(ring) >= 6]
    pieces = [outlined(name, point_list(ring, what)) for ring in rings]
    if entry.get("bbox"):
        if len(entry["bbox"]) != 4:
            raise LabelError(f"the bbox of {what} has {len(entry['bbox'])} values, not x, y, width and height")
        (x, y), (width, height) = point_list(entry["bbox"], what)
        degrees = number((entry.get("attributes") or {}).get("rotation") or 0, f"the rotation of {what}")
        box = box_around_turned(box_around([(x, y), (x + width, y + height)]), math.radians(degrees))
    elif pieces:
        box = box_around(np.reshape([piece.box for piece in pieces], (-1, 2)))
    elif has_runs:
        box, outlines = (0, 0, 0, 0), True
    else:
        raise LabelError(f"{what} has neither a bbox nor a segmentation")
    shape = Shape(name, box, is_set(entry.get("iscrowd")) or is_set(entry.get("ignore")))
    if has_runs and outlines:
        counts, (height, width) = entry["segmentation"]["counts"], map(int, entry["segmentation"]["size"])
        counts = unpack_counts(counts) if isinstance(counts, str) else list(map(int, counts))
        return with_runs(shape, counts, (0, 0, width, height), what, by_column=True)
    return replace(shape, polygons=tuple(polygon for piece in pieces for polygon in piece.polygons))
