"""XML labels: Pascal VOC (LabelImg, roLabelImg, CVAT's export), the Gaofen challenge's, and CVAT's own."""

import io
import math
import re
from functools import lru_cache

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
from datamodules.sources.formats.run_lengths import with_runs
from datamodules.sources.shapes import Box, Shape, box_around, box_around_turned, centred_box, outlined

_MOST_UNUSED_ELEMENTS = 100_000
Children = dict[str, Element]


def parse_xml(content: bytes, outlines: bool) -> list[Annotation]:
    """The file's annotations; none if it is XML of another kind. With `outlines`, CVAT's masks are drawn."""
    if not content.strip():
        return [Annotation("voc")]
    images, shapes, unused = [], [], 0
    # Each object is read and let go at once: as a tree, a file takes fifteen times its size.
    ends = etree.iterparse(io.BytesIO(content), resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        for _, element in ends:
            if (tag := element.tag) != (plain := _plain(tag)):
                element.tag = plain
            if (unused := unused + 1) > _MOST_UNUSED_ELEMENTS:
                raise LabelError(f"the XML has over {_MOST_UNUSED_ELEMENTS:,} elements in a row that are not objects")
            if plain == "object" and _path_above(element) in ([], ["objects"]):
                shapes.append(_object(_without_entities(element), f"the object on line {element.sourceline}"))
                element.clear()
                unused = 0
            elif plain == "image" and element.get("name") is not None and _path_above(element) == []:
                images.append(_cvat_image(_without_entities(element), outlines))
                element.clear()
                unused = 0
    except etree.XMLSyntaxError as error:
        raise LabelError(f"the XML is malformed: {error.msg}") from error
    root = _without_entities(ends.root)
    if images or (root.tag != "annotation" and not shapes):
        return images
    parts = _children(root)
    return [
        Annotation(
            "gaofen" if "objects" in parts else "voc",
            shapes,
            stated_size(_text(parts, "size/width"), _text(parts, "size/height")),
            image=_text(parts, "filename") or _text(parts, "source/filename") or "",
        )
    ]


@lru_cache(maxsize=256)
def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def _path_above(element: Element) -> list[str] | None:
    """The tags between an element and the root; None for the root itself."""
    tags = [_plain(above.tag) for above in element.iterancestors()]
    return tags[:-1] if tags else None


def _without_entities(element: Element) -> Element:
    if next(element.iter(etree.Entity), None) is not None:
        raise LabelError("the XML uses entities, which are never expanded. Write their text in place")
    return element


def _children(element: Element) -> Children:
    """The first of each tag. Several times faster than a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _text(children: Children, path: str) -> str | None:
    tag, _, below = path.partition("/")
    if (child := children.get(tag)) is None:
        return None
    return _text(_children(child), below) if below else (child.text or "").strip() or None


def _numbers(element: Element, tags: str, what: str) -> list[float]:
    children = _children(element)
    return [number(_text(children, tag), f"<{tag}> of {what}") for tag in tags.split()]


def _object(element: Element, what: str) -> Shape:
    item = _children(element)
    name = class_name(_text(item, "name") or _text(item, "possibleresult/name"), what)
    return Shape(name, _object_box(item, what), is_set(_text(item, "difficult")))


def _object_box(item: Children, what: str) -> Box:
    if "robndbox" in item:
        x, y, width, height, angle = _numbers(item["robndbox"], "cx cy w h angle", what)
        return box_around_turned(centred_box(x, y, width, height), angle)
    if "bndbox" in item:
        x0, y0, x1, y1 = _numbers(item["bndbox"], "xmin ymin xmax ymax", what)
        attributes = {_text(each, "name"): _text(each, "value") for each in map(_children, item.get("attributes", ()))}
        return _turned(box_around([(x0, y0), (x1, y1)]), attributes.get("rotation"), what)
    if points := [point for point in item.get("points", ()) if point.tag == "point"]:
        if _text(item, "coordinate") not in (None, "pixel"):
            raise LabelError(f"{what} is in {_text(item, 'coordinate')!r} coordinates, not pixels")
        return box_around([xy for point in points for xy in point_list((point.text or "").split(","), what)])
    raise LabelError(f"{what} has no <bndbox>, <robndbox> or <points>")


def _turned(box: Box, degrees: str | None, what: str) -> Box:
    return box_around_turned(box, math.radians(number(degrees, f"the rotation of {what}"))) if degrees else box


def _cvat_image(image: Element, outlines: bool) -> Annotation:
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
            shape = Shape(class_name(item.get("label"), what), (x, y, x + width, y + height))
            if outlines and (runs := item.get("rle")):
                counts = [int(number(run, f"a run of {what}")) for run in runs.split(",")]
                shape = with_runs(shape, counts, (int(x), int(y), int(width), int(height)), what, by_column=False)
            annotation.shapes.append(shape)
        elif item.tag != "tag":
            annotation.skipped += 1
    return annotation
