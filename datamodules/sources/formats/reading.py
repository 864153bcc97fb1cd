"""Reading every label file of a set, each by the parser for its format."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from datamodules.sources.files import fold, image_stem, split_name
from datamodules.sources.formats.annotation import Annotation, LabelError
from datamodules.sources.formats.catalogue import parse_table
from datamodules.sources.formats.coco import parse_coco
from datamodules.sources.formats.content import LARGEST_LABEL, open_text, read_content, read_text
from datamodules.sources.formats.geojson import is_geojson, parse_geojson
from datamodules.sources.formats.labelme import parse_labelme
from datamodules.sources.formats.map_labels import MapLabels
from datamodules.sources.formats.markup import parse_xml
from datamodules.sources.formats.text import parse_text
from datamodules.sources.formats.yolo_names import ClassNames

FORMAT_NAMES = {
    "labelme": "labelme JSON", "voc": "Pascal VOC XML", "gaofen": "Gaofen XML", "cvat": "CVAT XML",
    "coco": "COCO JSON", "dota": "DOTA text", "yolo": "YOLO text",
    "geojson": "GeoJSON", "catalogue": "a crater catalogue", "table": "a table of objects", "masks": "masks",
}  # fmt: skip
"""In order of preference, for an image that is labelled in several."""
FORMATS_BY_SUFFIX = {
    ".xml": ("voc", "gaofen", "cvat"), ".json": ("labelme", "coco", "geojson"), ".txt": ("yolo", "dota"),
    ".geojson": ("geojson",), ".csv": ("table", "catalogue"), ".tsv": ("table", "catalogue"),
}  # fmt: skip
_LARGEST_SHARED_FILE = 2**30


@dataclass
class LabelReader:
    """Reads the label files under one root."""

    root: Path
    image_stems: set[str]
    names: ClassNames
    outlines: bool
    """Run-length masks are drawn. Boxes do not need them."""
    class_field: str | None

    def read(self, name: str) -> Sequence[Annotation | MapLabels]:
        """A file's labels: none if it is no label, and an annotation with `error` set if it is broken."""
        try:
            found = self._parse(name)
        except LabelError as error:
            found = [Annotation(FORMATS_BY_SUFFIX[split_name(name)[2]][0], error=str(error))]
        for labels in found:
            labels.source = name
        return found

    def _parse(self, name: str) -> Sequence[Annotation | MapLabels]:
        path, (folder, stem, suffix) = self.root / name, split_name(name)
        if suffix == ".txt":
            return [parse_text(read_text(path), self.names.for_folder(folder))]
        if suffix in (".csv", ".tsv"):
            return _read_table(path)
        for_one_image = suffix != ".geojson" and fold(image_stem(stem)) in self.image_stems
        content = read_content(path, LARGEST_LABEL if for_one_image else _LARGEST_SHARED_FILE)
        return parse_xml(content, self.outlines) if suffix == ".xml" else self._parse_json(content, suffix)

    def _parse_json(self, content: bytes, suffix: str) -> Sequence[Annotation | MapLabels]:
        if not content.strip() and suffix == ".json":
            return [Annotation("labelme")]
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise LabelError(f"the JSON is malformed: {error}") from error
        try:
            if is_geojson(document):
                return [parse_geojson(document, self.class_field)]
            if suffix == ".geojson":
                raise LabelError("it is neither a FeatureCollection nor a Feature")
            if isinstance(document, dict) and "shapes" in document:
                return [parse_labelme(document)]
            if isinstance(document, dict) and len({"images", "annotations", "categories"} & set(document)) > 1:
                return parse_coco({"annotations": [], **document}, self.outlines)
        except LabelError:
            raise
        except KeyError as error:
            raise LabelError(f"an entry lacks {error}") from error
        except _WRONG_FORM as error:
            raise LabelError(f"an entry has the wrong form: {error}") from error
        return []


_WRONG_FORM = TypeError, ValueError, AttributeError, OverflowError, OSError, SyntaxError, Image.DecompressionBombError


def _read_table(path: Path) -> Sequence[Annotation | MapLabels]:
    try:
        with open_text(path, _LARGEST_SHARED_FILE) as file:
            catalogue, annotations = parse_table(file)
    except csv.Error as error:
        raise LabelError(f"the table is malformed: {error}") from error
    return [catalogue, *annotations] if catalogue else annotations
