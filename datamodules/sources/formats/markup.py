"""XML labels: Pascal VOC (LabelImg, roLabelImg, CVAT's export), the Gaofen challenge's, and CVAT's own."""

import math
import re

from lxml import etree
from lxml.etree import _Element as Element

from datamodules.sources.formats.annotation import (
    Annotation,
    LabelError,
    class_name,
    is_set,
    number,
    point_list,
    stated_size,
)
from datamodules.sources.shapes import Box, Shape, box_around, box_around_turned, centred_box, outlined


def parse_xml(content: bytes) -> list[Annotation]:
    """The file's annotations; none if it is XML of another kind."""
    if not content.strip():
        return [Annotation("voc")]
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise LabelError(f"the XML is malformed: {error.msg}") from error
    if next(root.iter(etree.Entity), None) is not None:
        raise LabelError("the XML uses entities, which are never expanded. Write their text in place")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.find("image[@name]") is not None:
        return [_cvat_image(image) for image in root.iterfind("image")]
    objects = root.findall("object") + root.findall("objects/object")
    if root.tag != "annotation" and not objects:
        return []
    return [
        Annotation(
            "voc" if root.find("objects") is None else "gaofen",
            [_object(item, f"the object on line {item.sourceline}") for item in objects],
            stated_size(_text(root, "size/width"), _text(root, "size/height")),
            image=_text(root, "filename") or _text(root, "source/filename") or "",
        )
    ]


def _text(element: Element, path: str) -> str | None:
    return (element.findtext(path) or "").strip() or None


def _numbers(element: Element, tags: str, what: str) -> list[float]:
    return [number(_text(element, tag), f"<{tag}> of {what}") for tag in tags.split()]


def _object(item: Element, what: str) -> Shape:
    name = class_name(_text(item, "name") or _text(item, "possibleresult/name"), what)
    return Shape(name, _object_box(item, what), is_set(_text(item, "difficult")))


def _object_box(item: Element, what: str) -> Box:
    if (turned := item.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, "cx cy w h angle", what)
        return box_around_turned(centred_box(x, y, width, height), angle)
    if (upright := item.find("bndbox")) is not None:
        x0, y0, x1, y1 = _numbers(upright, "xmin ymin xmax ymax", what)
        attributes = {_text(entry, "name"): _text(entry, "value") for entry in item.iterfind("attributes/attribute")}
        return _turned(box_around([(x0, y0), (x1, y1)]), attributes.get("rotation"), what)
    if points := item.findall("points/point"):
        if _text(item, "coordinate") not in (None, "pixel"):
            raise LabelError(f"{what} is in {_text(item, 'coordinate')!r} coordinates, not pixels")
        return box_around([xy for point in points for xy in point_list((point.text or "").split(","), what)])
    raise LabelError(f"{what} has no <bndbox>, <robndbox> or <points>")


def _turned(box: Box, degrees: str | None, what: str) -> Box:
    return box_around_turned(box, math.radians(number(degrees or 0, f"the rotation of {what}")))


def _cvat_image(image: Element) -> Annotation:
    size = stated_size(image.get("width"), image.get("height"))
    annotation = Annotation("cvat", size=size, image=image.get("name", ""), shared=True)
    for item in image:
        what = f"the {item.tag} on line {item.sourceline}"
        if item.tag in ("box", "ellipse"):
            keys = ("xtl", "ytl", "xbr", "ybr") if item.tag == "box" else ("cx", "cy", "rx", "ry")
            first, second = point_list([item.get(key) for key in keys], what)
            box = box_around([first, second]) if item.tag == "box" else centred_box(*first, *(2 * r for r in second))
            annotation.shapes.append(
                Shape(class_name(item.get("label"), what), _turned(box, item.get("rotation"), what))
            )
        elif item.tag == "polygon":
            points = point_list(re.split("[,;]", item.get("points", "")), what)
            annotation.shapes.append(outlined(class_name(item.get("label"), what), points))
        elif item.tag == "mask":
            (x, y), (width, height) = point_list([item.get(key) for key in ("left", "top", "width", "height")], what)
            annotation.shapes.append(Shape(class_name(item.get("label"), what), (x, y, x + width, y + height)))
        elif item.tag != "tag":
            annotation.skipped += 1
    return annotation
