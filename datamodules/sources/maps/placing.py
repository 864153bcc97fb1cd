"""Finding which objects of a map's label files lie on each raster."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.sources.files import image_stem, split_name, split_of_stem
from datamodules.sources.findings import Findings, some_of
from datamodules.sources.formats.annotation import Annotation
from datamodules.sources.formats.geojson import CLASS_FIELDS
from datamodules.sources.formats.map_labels import MapLabels
from datamodules.sources.georeference import Georeference, read_georeference
from datamodules.sources.maps.ground import ObjectIndex, describe_extent, outline_of
from datamodules.sources.maps.projecting import project
from datamodules.sources.options import SourceOptions
from datamodules.sources.pairing import ImageIndex
from datamodules.sources.shapes import Shape

SMALLEST_CRATER, LARGEST_CRATER = 3, 512
"""In pixels. A smaller one cannot be seen, and inside a larger one whole training pictures would be crater."""


def place_labels(
    root: Path, images: list[str], files: list[MapLabels], options: SourceOptions, usual_class: str, findings: Findings
) -> dict[str, list[Annotation]]:
    """Each raster's objects, in one annotation for each format."""
    places = _places(root, images)
    for labels in files:
        if labels.faults:
            findings.broken(labels.source, f"{some_of(labels.faults, 5, '; ')}.")
        if not places:
            message = "its objects are on a map, but no image is: none has both a coordinate system and a transform."
            findings.warn("Map labels with no raster, left out", labels.source, message)
    files = [labels for labels in files if places and _settle_system(labels, places, findings)]
    if not files:
        return {}
    index, rasters = ObjectIndex(files, next(iter(places.values()))), ImageIndex(places)
    addresses = [_Address(labels, rasters) for labels in files]
    found: dict[str, dict[int, list[Shape]]] = {name: {} for name in places}
    for number, address in enumerate(addresses):
        for name in address.rasters:
            found[name][number] = []
    for name, place in places.items():
        for number, rows in index.near(place):
            labels, rows = files[number], addresses[number].for_raster(name, rows)
            shapes = project(labels, rows, place, index.starts[number], partial(_wanted, options))
            if shapes.kept or shapes.left_out:
                found[name][number] = shapes.kept
            if shapes.left_out:
                findings.count(_size_topic(options), labels.source, shapes.left_out)
    _report(files, found, places, findings)
    return {
        name: _merged({files[number]: shapes for number, shapes in by_file.items()}, usual_class, findings)
        for name, by_file in found.items()
    }


class _Address:
    """The rasters that a file or its rows name. One that names none labels all that it covers."""

    def __init__(self, labels: MapLabels, rasters: ImageIndex) -> None:
        folder, stem, _ = split_name(labels.source)
        self._features = labels.features
        images = {feature.image for feature in labels.features.values() if feature.image}
        self._named = {image: rasters.named(folder, image) or rasters.named("", image) for image in images}
        self.rasters = rasters.beside(folder, image_stem(stem)) or rasters.elsewhere(folder, image_stem(stem))

    def for_raster(self, name: str, rows: np.ndarray) -> np.ndarray:
        if self.rasters and name not in self.rasters:
            return rows[:0]
        if not any(self._named.values()):
            return rows
        images = (self._features[row].image if row in self._features else "" for row in rows.tolist())
        return rows[np.array([not image or name in self._named[image] for image in images], bool)]


def _places(root: Path, images: list[str]) -> dict[str, Georeference]:
    places = {}
    for name in images:
        try:
            if (place := read_georeference(root / name)) and place.radii:
                places[name] = place
        except InputError:  # A broken image is reported when it is opened for its pixels.
            continue
    return places


def _settle_system(labels: MapLabels, places: dict[str, Georeference], findings: Findings) -> bool:
    """Whether the file's coordinates can be put on the rasters."""
    place = next(iter(places.values()))
    if labels.crs is None and (np.abs(labels.points) > (360, 90)).any():
        if place.crs.is_geographic or np.abs(labels.points).max() <= 360:
            findings.broken(labels.source, "some positions are beyond latitude 90. Longitude must come first.")
            return False
        if any(other.crs != place.crs for other in places.values()):
            findings.broken(labels.source, 'its coordinates are not degrees, and no "crs" says what they are.')
            return False
        findings.count("Files that are not in degrees and name no system, read in the raster's own", labels.source)
        labels.crs = place.crs.to_wkt()
    try:
        for each in {each.radii: each for each in places.values()}.values() if labels.crs else ():
            each.from_crs(np.zeros((0, 2)), labels.crs)
    except InputError as error:
        findings.broken(labels.source, str(error))
        return False
    return True


def _wanted(options: SourceOptions, km: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    sizes, (least, most) = (
        (km, options.diameter_km) if options.diameter_km else (pixels, (SMALLEST_CRATER, LARGEST_CRATER))
    )
    return (least <= sizes) & (sizes <= most)


def _size_topic(options: SourceOptions) -> str:
    if options.diameter_km:
        return "Craters outside --data.diameter_km, left as background"
    return (
        f"Craters under {SMALLEST_CRATER} or over {LARGEST_CRATER} px, left as background (--data.diameter_km chooses)"
    )


def _report(
    files: list[MapLabels],
    found: dict[str, dict[int, list[Shape]]],
    places: dict[str, Georeference],
    findings: Findings,
) -> None:
    placed: dict[int, set[int | None]] = defaultdict(set)
    for by_file in found.values():
        for number, shapes in by_file.items():
            placed[number].update(shape.identity for shape in shapes)
    for number, labels in enumerate(files):
        if labels.skipped:
            findings.count("Points and lines, skipped", labels.source, labels.skipped)
        if labels.reading:
            findings.say(f"In {labels.source}, {labels.reading}.")
        if placed[number] and (unused := len(labels.points) - len(placed[number])):
            findings.count("Objects that are on no raster or of another size, left out", labels.source, unused)
        elif len(labels.points) and not placed[number]:
            name, place = next(iter(places.items()))
            message = (
                f"none of its {len(labels.points):,} objects is on a raster and of a usable size. They span "
                f"{describe_extent(labels.points)}; {name} spans {describe_extent(outline_of(place))} "
                f"at {place.metres_per_pixel:.3g} m a pixel."
            )
            findings.warn("Map labels with no raster, left out", labels.source, message)


def _merged(by_file: dict[MapLabels, list[Shape]], usual_class: str, findings: Findings) -> list[Annotation]:
    unnamed = [labels for labels, shapes in by_file.items() if any(not shape.label for shape in shapes)]
    annotations: dict[str, Annotation] = {}
    for labels, shapes in by_file.items():
        # A GIS keeps a layer, and so a file, for each class.
        stem = split_name(labels.source)[1]
        name = stem if len(unnamed) > 1 and usual_class != "crater" and not split_of_stem(stem) else usual_class
        if labels in unnamed and labels.format == "geojson" and name != "crater":
            fields = ", ".join(CLASS_FIELDS[:2])
            findings.count(
                f"Files whose features have no {fields} or --data.class_field, read as {name!r}", labels.source
            )
        annotation = annotations.setdefault(labels.format, Annotation(labels.format, source=labels.source))
        annotation.shapes += [shape if shape.label else replace(shape, label=name) for shape in shapes]
    for annotation in annotations.values():
        distinct = {(shape.label, shape.box): shape for shape in annotation.shapes}
        if twice := len(annotation.shapes) - len(distinct):
            findings.count("Objects listed twice, used once", annotation.source, twice)
        annotation.shapes = list(distinct.values())
    return list(annotations.values())
