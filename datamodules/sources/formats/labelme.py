"""labelme JSON: polygons, circles, rectangles and masks."""

import base64
import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from datamodules.sources.formats.annotation import Annotation, LabelError, class_name, is_set, point_list, stated_size
from datamodules.sources.shapes import Shape, box_around

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def parse_labelme(document: dict[str, Any]) -> Annotation:
    annotation = Annotation(
        "labelme",
        size=stated_size(document.get("imageWidth"), document.get("imageHeight")),
        image=str(document.get("imagePath") or ""),
        embedded=bool(document.get("imageData")),
    )
    objects: dict[object, Shape] = {}
    for position, entry in enumerate(document["shapes"], 1):
        if entry.get("shape_type") in _WITHOUT_AREA:
            annotation.skipped += 1
            continue
        shape = _shape(entry, f"shape {position}")
        # Polygons that share a group are the visible pieces of one object.
        key = (shape.label, entry["group_id"]) if shape.polygons and entry.get("group_id") is not None else position
        if key in objects:
            polygons = objects[key].polygons + shape.polygons
            shape = replace(shape, box=box_around(np.concatenate(polygons)), polygons=polygons)
        objects[key] = shape
    annotation.shapes = list(objects.values())
    return annotation


def _shape(entry: dict[str, Any], what: str) -> Shape:
    kind = entry.get("shape_type") or "polygon"
    points = point_list([value for x, y in entry["points"] for value in (x, y)], what)
    ignored = is_set(entry.get("difficult")) or is_set((entry.get("flags") or {}).get("difficult"))
    shape = Shape(class_name(entry.get("label"), what), box_around(points), ignored)
    if kind in ("rectangle", "rotation", "oriented_rectangle"):
        return shape
    if kind == "polygon":
        return replace(shape, polygons=(np.array(points),))
    if kind == "circle":
        if len(points) != 2:
            raise LabelError(f"{what} is a circle of {len(points)} points; it needs its centre and a point on its rim")
        (x, y), radius = points[0], math.dist(*points)
        return replace(shape, box=(x - radius, y - radius, x + radius, y + radius), circle=(x, y, radius))
    if kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(entry["mask"])), formats=["PNG"]) as image:
            bitmap = np.asarray(image.convert("L")) > 0
        left, top = int(shape.box[0]), int(shape.box[1])
        return replace(shape, box=(left, top, left + bitmap.shape[1], top + bitmap.shape[0]), bitmap=bitmap)
    raise LabelError(f"{what} has the unknown shape_type {kind!r}")
