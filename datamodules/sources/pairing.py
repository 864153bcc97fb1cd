"""Which image each label belongs to."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from datamodules.sources.files import fold, holds_labels, image_stem, place_of, split_name, split_of_stem
from datamodules.sources.findings import Findings, some_of
from datamodules.sources.formats.annotation import Annotation
from datamodules.sources.record import SPLITS


class ImageIndex:
    """Finds images by stem, and tells those of one stem apart by their folders."""

    def __init__(self, images: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
        for image in images:
            folder, stem, _ = split_name(image)
            self._by_stem[fold(stem)].append(image)
            self._by_place[place_of(folder), fold(stem)].append(image)
        self._places = {place for place, _ in self._by_place}

    def beside(self, folder: str, stem: str) -> list[str]:
        """Images of this stem in the same place as `folder`."""
        return self._by_place.get((place_of(folder), fold(stem)), [])

    def elsewhere(self, folder: str, stem: str) -> list[str]:
        """Images of this stem in the places most like `folder`."""
        place = set(place_of(folder))
        # A label whose own place has images has lost its image: a namesake in a sibling folder is another photo.
        has_own_images = place_of(folder) in self._places
        likeness = {}
        for image in self._by_stem.get(fold(stem), []):
            other = set(place_of(split_name(image)[0]))
            if len((place | other) & set(SPLITS)) < 2 and (place <= other or not has_own_images):
                likeness[image] = len(place & other)
        best = max(likeness.values(), default=0)
        return [image for image, shared in likeness.items() if shared == best]

    def named(self, folder: str, name: str) -> list[str]:
        """Images that a list or label in `folder` may mean by `name`, which may be a stale path."""
        inner = split_name(name)[0]
        places = (posixpath.normpath(posixpath.join(folder, inner)), inner)
        stem = image_stem(name)
        found = self.beside(places[0], stem) or self.elsewhere(places[0], stem) or self.elsewhere(places[1], stem)
        return narrow(found or self._ending_like(name), name)

    def _ending_like(self, name: str) -> list[str]:
        ending = "/" + fold(name.replace("\\", "/"))
        return [image for image in self._by_stem.get(fold(image_stem(name)), []) if ending.endswith(f"/{fold(image)}")]


def narrow(images: list[str], *names: str) -> list[str]:
    """Of several images, those whose file name, or else whose stem, is exactly one of `names`."""
    if len(images) < 2:
        return images
    wanted = [split_name(name)[1:] for name in names]
    stems = [image_stem(name) for name in names]
    return (
        [image for image in images if split_name(image)[1:] in wanted]
        or [image for image in images if split_name(image)[1] in stems]
        or images
    )


def pair_labels(
    root: Path, images: list[str], annotations: list[Annotation], findings: Findings
) -> dict[str, list[Annotation]]:
    """Each image's annotations. A labelme file may add an image: one outside the root, or one that it holds."""
    index = ImageIndex(images)
    paired: dict[str, list[Annotation]] = {image: [] for image in images}
    candidates = [(annotation, *_candidates(annotation, index)) for annotation in annotations]
    taken = {(found[0], annotation.format) for annotation, found, sure in candidates if sure and len(found) == 1}
    for annotation, found, sure in candidates:
        if not sure:
            found = [image for image in found if (image, annotation.format) not in taken]
        if not found and annotation.format == "labelme":
            found = _labelme_image(root, annotation, index)
        if len(found) == 1:
            paired.setdefault(found[0], []).append(annotation)
        elif found:
            findings.broken(annotation.source, f"it could belong to any of {some_of(found)}. Rename all but one.")
            for image in found:
                if not paired.get(image, True):
                    del paired[image]
        else:
            _report_stray(annotation, findings)
    return paired


def _candidates(annotation: Annotation, index: ImageIndex) -> tuple[list[str], bool]:
    """The images that an annotation may belong to, and whether they lie where it says."""
    folder, stem, _ = split_name(annotation.source)
    if annotation.shared:
        split = split_of_stem(stem)
        in_split = index.named(f"{folder}/{split}", annotation.image) if split and split not in place_of(folder) else []
        return in_split or index.named(folder, annotation.image), True
    if annotation.format == "table":  # A table that could not be read is not its namesake's label.
        return [], True
    if annotation.format == "masks":
        stem = annotation.image
    beside = index.beside(folder, image_stem(stem)) or index.beside(folder, stem)
    if len(beside) > 1:
        beside = [image for image in beside if split_name(image)[0] == folder] or beside
    return narrow(beside or index.elsewhere(folder, image_stem(stem)), stem, annotation.image), bool(beside)


def _labelme_image(root: Path, annotation: Annotation, index: ImageIndex) -> list[str]:
    folder = split_name(annotation.source)[0]
    written = posixpath.normpath(posixpath.join(folder, annotation.image.replace("\\", "/")))
    if annotation.image and len(written) < 255 and (root / written).is_file():
        return [written]
    if annotation.embedded:
        return [annotation.source]
    return index.named(folder, annotation.image) if annotation.image else []


def _report_stray(annotation: Annotation, findings: Findings) -> None:
    folder, stem, suffix = split_name(annotation.source)
    if annotation.error and not annotation.shared:
        # It may be a read-me, or the one file that labels the whole set.
        if suffix == ".geojson":
            findings.broken(annotation.source, f"{annotation.error}.")
        elif suffix in (".csv", ".tsv"):
            findings.warn("Tables that are not labels", annotation.source, f"{annotation.error}.")
        elif suffix != ".txt" and (holds_labels(f"{folder}/{stem}") or split_of_stem(stem) or "coco" in fold(stem)):
            findings.broken(annotation.source, f"{annotation.error}.")
        elif suffix != ".txt" or holds_labels(folder):
            findings.warn("Unreadable files that match no image", annotation.source, f"{annotation.error}.")
    elif annotation.shapes or annotation.image or holds_labels(folder):
        wanted = annotation.image if annotation.shared else f"named {image_stem(stem)}"
        findings.warn("Labels with no image, left out", annotation.source, f"there is no image {wanted}.")
