"""Small data sets as other tools write them, made without the product's own writers."""

import json
import zlib
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from datamodules.sources.dataset import LabelledSet, inspect_set, read_set
from datamodules.sources.options import SourceOptions

WIDTH, HEIGHT = 80, 60
BOX = (10, 20, 50, 45)
NEST = [("nest", BOX)]


def put(path: Path, content: str | bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def texture(seed, size=(WIDTH, HEIGHT)) -> Image.Image:
    cells = np.random.default_rng(zlib.crc32(str(seed).encode())).integers(40, 200, (15, 20, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def save(image: Image.Image | np.ndarray, path: Path, **how) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **how)
    return path


def photo(path: Path, size=(WIDTH, HEIGHT), **how) -> Path:
    return save(texture(path.parts[-3:], size), path, **how)


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def raster(path: Path, bands: np.ndarray, colours=None, driver="GTiff", **profile) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = bands.shape
    profile.setdefault("transform", rasterio.Affine(2, 0, 0, 0, -2, 0))
    with rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **profile) as file:
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in colours]
        file.write(bands)
    return path


def voc(objects=NEST, size=(WIDTH, HEIGHT), inside="") -> str:
    items = "".join(
        f"<object><name>{name}</name>{inside}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, (x0, y0, x1, y1) in objects
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>\n<filename>stale.jpg</filename>{stated}\n{items}</annotation>"


def gaofen(objects=NEST) -> str:
    items = "".join(
        f"<object><coordinate>pixel</coordinate><possibleresult><name>{name}</name></possibleresult><points>"
        + "".join(f"<point>{x}, {y}</point>" for x, y in [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])
        + "</points></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    return f"<annotation><source><filename>1.tif</filename></source><objects>{items}</objects></annotation>"


def dota(objects=NEST) -> str:
    lines = (f"{x0} {y0} {x1} {y0} {x1} {y1} {x0} {y1} {name} 0\n" for name, (x0, y0, x1, y1) in objects)
    return "imagesource:GoogleEarth\ngsd:0.5\n" + "".join(lines)


def yolo(objects=NEST, names=("nest",), size=(WIDTH, HEIGHT)) -> str:
    w, h = size
    return "".join(
        f"{names.index(name)} {(x0 + x1) / 2 / w} {(y0 + y1) / 2 / h} {(x1 - x0) / w} {(y1 - y0) / h}\n"
        for name, (x0, y0, x1, y1) in objects
    )


def shape(kind: str, points, label="crater", **more) -> dict:
    return {"label": label, "shape_type": kind, "points": points, **more}


def labelme(shapes, size=(WIDTH, HEIGHT), **more) -> str:
    return json.dumps({"shapes": shapes, "imageWidth": size[0], "imageHeight": size[1], **more}, ensure_ascii=False)


def rectangles(objects=NEST) -> list[dict]:
    return [shape("rectangle", [box[:2], box[2:]], name) for name, box in objects]


def coco(images: dict, names=("nest",), **extra) -> str:
    """Ids have gaps, and the first category is a parent that nothing uses, as in Roboflow's export."""
    categories = [{"id": 0, "name": "things"}] + [{"id": 3 * n + 2, "name": name} for n, name in enumerate(names)]
    annotations = [
        {"image_id": 7 * n, "category_id": 3 * names.index(name) + 2, "bbox": [x0, y0, x1 - x0, y1 - y0], **extra}
        for n, objects in enumerate(images.values())
        for name, (x0, y0, x1, y1) in objects
    ]
    listed = [{"id": 7 * n, "file_name": name} for n, name in enumerate(images)]
    return json.dumps({"images": listed, "annotations": annotations, "categories": categories}, ensure_ascii=False)


def labelled(root: Path, *stems, objects=NEST) -> None:
    """Photos with VOC XML beside them."""
    for stem in stems:
        photo(root / f"{stem}.jpg")
        put(root / f"{stem}.xml", voc(objects))


def read(root: Path, target="boxes", **options) -> LabelledSet:
    """As for scoring, so that one image is enough."""
    return read_set(SourceOptions(root=str(root), **options), target, scoring=True)


def read_for_fit(root: Path, target="boxes", **options) -> LabelledSet:
    return read_set(SourceOptions(root=str(root), **options), target)


def problems(root: Path, target="boxes", **options) -> dict[str, str]:
    found = inspect_set(SourceOptions(root=str(root), **options), target, scoring=True)
    return {problem.path: problem.message for problem in found.problems}


def objects_of(found: LabelledSet) -> dict[str, list]:
    return {
        record.name: [
            (found.classes[label], tuple(round(edge, 2) for edge in box))
            for label, box in zip(record.labels, record.boxes.tolist(), strict=True)
        ]
        for record in found.records
    }


def sides_of(found: LabelledSet) -> dict[str, str]:
    return {record.name: record.split for record in found.records}


def said(found: LabelledSet) -> str:
    return "\n".join(found.notes)
