"""Writing records as label files, to be corrected in a labelling tool and trained on."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

from datamodules.errors import InputError
from datamodules.sources.files import fold
from datamodules.sources.findings import some_of
from datamodules.sources.record import Record

LabelFormat = Literal["voc", "yolo", "coco", "labelme"]
_SUFFIXES = {"voc": ".xml", "yolo": ".txt", "labelme": ".json"}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def own_stems(names: list[str], taken: Sequence[str] = ()) -> list[str]:
    """What to call each image's own files. a.jpg and a.png keep their suffixes, so that their files stay apart."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in names]
    uses = Counter(map(fold, [*stems, *names, *taken]))
    return [stem if uses[fold(stem)] == 1 else name for stem, name in zip(stems, names, strict=True)]


def label_paths(names: list[str], format: LabelFormat, folder: Path | str) -> list[Path]:
    """The files that `write_labels` would write for images of these names.

    Refuses if any exists, or if one of the images has a label there in another format, which the new one might outrank.
    """
    if format not in get_args(LabelFormat):
        raise InputError(f"Labels cannot be written as {format!r}. Choose from {', '.join(get_args(LabelFormat))}.")
    if format == "coco":
        files = ["annotations.json"]
    else:
        files = [stem + _SUFFIXES[format] for stem in own_stems(names, ["classes"] * (format == "yolo"))]
        files += ["classes.txt"] if format == "yolo" else []
    rivals = [stem + suffix for stem in own_stems(names) for suffix in _SUFFIXES.values()]
    if existing := [file for file in dict.fromkeys(files + rivals) if Path(folder, file).exists()]:
        raise InputError(
            f"{folder} already holds {some_of(existing)}. Labels are never overwritten or doubled: use another folder."
        )
    return [Path(folder, file) for file in files]


def write_labels(records: list[Record], classes: list[str], format: LabelFormat, folder: Path | str) -> list[Path]:
    """Write labels that mirror the records' subfolders, and return the files. Nothing is ever overwritten."""
    if blocks := [record.name for record in records if record.window]:
        raise InputError(f"{blocks[0]} is a block of a raster, and has no image file that a label could name.")
    paths = label_paths([record.name for record in records], format, folder)
    if format == "coco":
        contents = [_coco(records, classes)]
    elif format == "yolo":
        contents = [*map(_yolo, records), "".join(f"{name}\n" for name in classes)]
    elif format == "voc":
        contents = [_voc(record, classes) for record in records]
    else:
        contents = [_labelme(record, classes, path) for record, path in zip(records, paths, strict=True)]
    for path, content in zip(paths, contents, strict=True):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", errors="replace") as file:
                file.write(content)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    return paths


def _objects(record: Record) -> Iterator[tuple[list[float], int, bool]]:
    for index, box in enumerate(record.boxes.tolist()):
        ignored = len(record.ignored) > 0 and bool(record.ignored[index])
        yield [round(edge, 2) for edge in box], int(record.labels[index]), ignored


def _voc(record: Record, classes: list[str]) -> str:
    from lxml import etree  # A small install, for prediction only, goes without it.

    def add(parent: etree._Element, tag: str, **children: object) -> etree._Element:
        element = etree.SubElement(parent, tag)
        for name, value in children.items():
            etree.SubElement(element, name).text = str(value)
        return element

    root = etree.Element("annotation")
    etree.SubElement(root, "filename").text = re.sub("[\0-\x1f\ud800-\udfff]", "?", record.path.name)
    add(root, "size", width=record.width, height=record.height, depth=3)
    for box, label, ignored in _objects(record):
        item = add(root, "object", name=classes[label], pose="Unspecified", truncated=0, difficult=int(ignored))
        add(item, "bndbox", **{tag: f"{edge:.10g}" for tag, edge in zip(_CORNERS, box, strict=True)})
    return etree.tostring(root, encoding="unicode", pretty_print=True)


def _yolo(record: Record) -> str:
    width, height = record.width, record.height
    return "".join(
        f"{label} {(x0 + x1) / 2 / width:.6f} {(y0 + y1) / 2 / height:.6f} "
        f"{(x1 - x0) / width:.6f} {(y1 - y0) / height:.6f}\n"
        for (x0, y0, x1, y1), label, _ in _objects(record)
    )


def _coco(records: list[Record], classes: list[str]) -> str:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, record in enumerate(records, 1):
        images.append({"id": image_id, "file_name": record.name, "width": record.width, "height": record.height})
        for (x0, y0, x1, y1), label, ignored in _objects(record):
            width, height = round(x1 - x0, 2), round(y1 - y0, 2)
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": label + 1, "iscrowd": int(ignored)}
                | {"bbox": [x0, y0, width, height], "area": round(width * height, 2), "segmentation": []}
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories})


def _labelme(record: Record, classes: list[str], path: Path) -> str:
    shapes = []
    for (x0, y0, x1, y1), label, ignored in _objects(record):
        kind, points = "rectangle", [[x0, y0], [x1, y1]]
        if classes[label] == "crater" and abs((x1 - x0) - (y1 - y0)) < 0.05:
            x, y = round((x0 + x1) / 2, 3), round((y0 + y1) / 2, 3)
            kind, points = "circle", [[x, y], [x1, y]]
        flags = {"difficult": True} if ignored else {}
        shapes.append({"label": classes[label], "points": points, "group_id": None, "shape_type": kind, "flags": flags})
    try:
        image = Path(os.path.relpath(record.path, path.parent))
    except ValueError:  # Windows has no relative path to another drive.
        image = record.path.absolute()
    about_image = {"imagePath": image.as_posix(), "imageHeight": record.height, "imageWidth": record.width}
    return json.dumps({"version": "5.4.1", "flags": {}, "shapes": shapes, "imageData": None, **about_image}, indent=2)
