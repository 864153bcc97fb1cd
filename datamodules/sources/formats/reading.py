"""Reading every label file of a set, each by the parser for its format."""

import json
from pathlib import Path

from PIL import Image

from datamodules.sources.files import fold, image_stem, split_name
from datamodules.sources.formats.annotation import Annotation, LabelError
from datamodules.sources.formats.coco import parse_coco
from datamodules.sources.formats.content import LARGEST_LABEL, read_content, read_text
from datamodules.sources.formats.labelme import parse_labelme
from datamodules.sources.formats.markup import parse_xml
from datamodules.sources.formats.text import parse_text
from datamodules.sources.formats.yolo_names import ClassNames

FORMAT_NAMES = {
    "labelme": "labelme JSON", "voc": "Pascal VOC XML", "gaofen": "Gaofen XML", "cvat": "CVAT XML",
    "coco": "COCO JSON", "dota": "DOTA text", "yolo": "YOLO text", "masks": "masks",
}  # fmt: skip
"""In order of preference, for an image that is labelled in several."""
FORMATS_BY_SUFFIX = {".xml": ("voc", "gaofen", "cvat"), ".json": ("labelme", "coco"), ".txt": ("yolo", "dota")}
_LARGEST_SHARED_FILE = 2**30


def read_labels(root: Path, name: str, image_stems: set[str], names: ClassNames) -> list[Annotation]:
    """A file's annotations: none if it is no label, and one with `error` set if it is broken."""
    folder, stem, suffix = split_name(name)
    limit = LARGEST_LABEL if fold(image_stem(stem)) in image_stems else _LARGEST_SHARED_FILE
    try:
        if suffix == ".txt":
            annotations = [parse_text(read_text(root / name), names.for_folder(folder))]
        else:
            annotations = (parse_xml if suffix == ".xml" else parse_json)(read_content(root / name, limit))
    except LabelError as error:
        annotations = [Annotation(FORMATS_BY_SUFFIX[suffix][0], error=str(error))]
    for annotation in annotations:
        annotation.source = name
    return annotations


def parse_json(content: bytes) -> list[Annotation]:
    if not content.strip():
        return [Annotation("labelme")]
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise LabelError(f"the JSON is malformed: {error}") from error
    try:
        if isinstance(document, dict) and "shapes" in document:
            return [parse_labelme(document)]
        if isinstance(document, dict) and len({"images", "annotations", "categories"} & set(document)) > 1:
            return parse_coco({"annotations": [], **document})
    except LabelError:
        raise
    except KeyError as error:
        raise LabelError(f"an entry lacks {error}") from error
    except (TypeError, ValueError, AttributeError, OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise LabelError(f"an entry has the wrong form: {error}") from error
    return []
