"""GeoJSON: polygons, and points that have a diameter."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from datamodules.sources.formats.annotation import LabelError, class_name, is_set, number
from datamodules.sources.formats.map_labels import Feature, MapLabels, diameter_field

# Not `name`, which on a map is that of the one bridge or crater.
CLASS_FIELDS = "label", "class", "class_name", "classname", "category", "class_id"
_CODE = re.compile(r"(?:urn:ogc:def:crs:|https?://www\.opengis\.net/def/crs/)?(\w+)[:/](?:[\d.]*[:/])?(\w+)", re.I)
_DEFINITION = re.compile(r"[A-Z_]+\[.*\]|\+proj=[\w\s=+.,-]+", re.DOTALL)
_DAMAGE = TypeError, ValueError, AttributeError, KeyError, IndexError, OverflowError, RecursionError
_diameter_field = lru_cache(maxsize=64)(diameter_field)


def is_geojson(document: object) -> bool:
    return isinstance(document, dict) and document.get("type") in ("FeatureCollection", "Feature")


def parse_geojson(document: dict[str, Any], class_field: str | None) -> MapLabels:
    entries = document.get("features") if document["type"] == "FeatureCollection" else [document]
    if not isinstance(entries, list):
        raise LabelError('the FeatureCollection has no list of "features"')
    labels = MapLabels("geojson", np.zeros((0, 2)), np.zeros(0), crs=_crs(document.get("crs")))
    rows: list[tuple[float, ...]] = []
    for position, entry in enumerate(entries, 1):
        what = f"feature {position}"
        try:
            found = _objects(entry, class_field, what)
        except _DAMAGE as error:
            labels.faults.append(str(error) if isinstance(error, LabelError) else f"{what} has the wrong form: {error}")
            continue
        labels.skipped += not found
        for row, feature in found:
            labels.features[len(rows)] = feature
            rows.append(row)
    table = np.reshape(rows, (-1, 3))
    labels.points, labels.diameters = table[:, :2], table[:, 2]
    return labels


def _objects(entry: Any, class_field: str | None, what: str) -> list[tuple[tuple[float, ...], Feature]]:
    given = {key: value for key, value in (entry.get("properties") or {}).items() if value not in (None, "")}
    properties = {key.lower(): value for key, value in given.items()}
    names = [properties[key] for key in ([class_field.lower()] if class_field else CLASS_FIELDS) if key in properties]
    if class_field and not names:
        raise LabelError(f"{what} has no {class_field!r} (--data.class_field); it has {', '.join(given) or 'nothing'}")
    feature = Feature(
        label=class_name(names[0], what) if names else None,
        ignored=is_set(properties.get("difficult")) or is_set(properties.get("ignore")),
        image=str(properties.get("image", "")),
    )
    parts = list(_parts(entry["geometry"], what))
    if rings := tuple(part for kind, part in parts if kind == "Polygon"):
        return [((*rings[0][0].tolist(), math.nan), feature._replace(rings=rings))]
    if properties.get("position_of") == "camera" or not (size := _diameter_field(tuple(given))):
        return []
    if (diameter := number(given[size[0]], f"the {size[0]} of {what}") * size[1]) <= 0:
        raise LabelError(f"the {size[0]} of {what} is not above 0")
    return [((*part[0].tolist(), diameter), feature) for _, part in parts]


def _parts(geometry: Any, what: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each point, and each polygon's outer ring."""
    if geometry is None:
        return
    kind = geometry["type"].removeprefix("Multi")
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member, what)
    elif kind in ("Point", "Polygon"):
        for part in filter(None, [geometry["coordinates"]] if kind == geometry["type"] else geometry["coordinates"]):
            points = np.array([(x, y) for x, y, *_ in (part[0] if kind == "Polygon" else [part])], float)
            if not points.size or not (np.abs(points) < 1e10).all():
                raise LabelError(f"{what} has a coordinate that is missing or is not a usable number")
            yield kind, points
    elif kind != "LineString":
        raise LabelError(f"{what} has the unknown geometry {geometry['type']!r}")


def _crs(member: Any) -> str | None:
    """Only a code or a definition is passed on: given any other text, GDAL would open it as a file or a URL."""
    if not member:
        return None
    properties = member.get("properties") or {}
    name = str(properties.get("name") or f"{member.get('type')}:{properties.get('code', '')}").strip()
    if code := _CODE.fullmatch(name):
        # A GIS gives this to any file that had none, also one of the Moon.
        name = f"{code[1]}:{code[2]}".upper()
        return None if name in ("OGC:CRS84", "EPSG:4326") else name
    if _DEFINITION.fullmatch(name):
        return name
    raise LabelError(
        f'its "crs" is {name[:80]!r}. Give a code such as EPSG:32633, or save it in longitude and latitude'
    )
