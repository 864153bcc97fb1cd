"""Sorting a folder's files into images, labels, masks and split lists, and pairing them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from datamodules.sources.files import fold, holds_labels, images_among, list_files, split_name
from datamodules.sources.findings import Findings
from datamodules.sources.formats.annotation import Annotation
from datamodules.sources.formats.map_labels import MapLabels
from datamodules.sources.formats.reading import FORMAT_NAMES, FORMATS_BY_SUFFIX, LabelReader
from datamodules.sources.formats.yolo_names import ClassNames, is_name_list, read_settings
from datamodules.sources.given_splits import is_split_list, read_given_split
from datamodules.sources.maps.placing import place_labels
from datamodules.sources.options import SourceOptions
from datamodules.sources.pairing import pair_labels
from datamodules.sources.record import Split, read_block_name

_MASK_ENDING = re.compile(r"[-_. ](mask|masks|label|gt|seg)$", re.IGNORECASE)
_RESULT_TABLES = "craters.", "detections."
_RESULTS_MARK = "predict.json"


@dataclass(eq=False, slots=True)
class Entry:
    """An image and the files that go with it, all by their paths relative to the root."""

    name: str
    annotation: Annotation | None = None
    mask: str | None = None
    split: Split | None = None
    listed: bool = False
    """A split list names it."""
    blocks: dict[str, Split] = field(default_factory=dict)
    """The sides that a split file gives to its blocks, by their names."""

    @property
    def labelled(self) -> bool:
        return self.annotation is not None or self.mask is not None


def find_entries(
    root: Path, options: SourceOptions, craters: bool, usual_class: str, findings: Findings
) -> list[Entry]:
    """The images to use, with their labels and the split that the set gives them.

    `usual_class` is for objects on a map that name none.
    """
    files = list_files(root)
    images, masks = _images_and_masks(images_among(root, files))
    settings = read_settings(root, files, findings) if any(name.lower().endswith(".txt") for name in files) else {}
    stems = {fold(split_name(image)[1]) for image in images}
    names = ClassNames(root, files, settings, findings)
    reader = LabelReader(root, stems, names, craters, options.class_field)
    label_files = [name for name in files if _may_be_label(name, stems, options.label_format)]
    labels, masks = _own_or_predicted(reader, label_files, masks, files, options, findings)
    annotations = [each for each in labels if isinstance(each, Annotation)]
    on_map = [each for each in labels if isinstance(each, MapLabels)]
    # Among labelled photos, a table of another kind is a flight log. On a map it may be a catalogue that was not read.
    if not on_map and (masks or any(each.shapes for each in annotations)):
        annotations = [each for each in annotations if each.shared or each.format != "table"]
    paired = pair_labels(root, images, annotations, findings)
    if on_map:
        for name, placed in place_labels(root, list(paired), on_map, options, usual_class, findings).items():
            paired[name] += placed
    entries = {name: Entry(name, _preferred(name, found, findings)) for name, found in sorted(paired.items())}
    if craters and options.label_format in (None, "masks"):
        _attach_masks(root, entries, masks, findings)
    elif masks:
        findings.say(f"{len(masks)} images are taken for masks, and are not used ({masks[0]} is one).")
    if any(a.relative and a.shapes and names.for_folder(split_name(a.source)[0]) is None for a in annotations):
        findings.say("No data.yaml or classes.txt names the YOLO classes, so their numbers are their names.")

    given = read_given_split(root, files, settings, paired, options.split_file, findings)
    for entry in entries.values():
        entry.split, entry.listed = given.sides.get(entry.name), entry.name in given.listed
    for name, side in given.sides.items():
        if name not in entries:
            entries[read_block_name(name)[0]].blocks[name] = side
    return _without_unlabelled([entries[name] for name in entries if name not in given.left_out], options, findings)


def describe_layout(entries: list[Entry]) -> str:
    """Such as "Pascal VOC XML in Annotations, images in JPEGImages"."""

    def folders(names: list[str]) -> str:
        found = sorted({split_name(name)[0] or "the root" for name in names})
        return " and ".join(found) if len(found) < 4 else f"{len(found)} folders"

    labels = [(entry.annotation.format, entry.annotation.source) for entry in entries if entry.annotation]
    labels += [("masks", entry.mask) for entry in entries if entry.mask]
    formats = " and ".join(FORMAT_NAMES[name] for name, _ in Counter(name for name, _ in labels).most_common())
    found = f"{formats} in {folders([source for _, source in labels])}" if labels else "no labels"
    return f"{found}; images in {folders([entry.name for entry in entries])}" if entries else "no images"


def _own_or_predicted(
    reader: LabelReader,
    names: list[str],
    masks: list[str],
    files: list[str],
    options: SourceOptions,
    findings: Findings,
) -> tuple[list[Annotation | MapLabels], list[str]]:
    """The labels and the masks. What `predict` left in a set is used only if the set has no labels of its own."""

    def read(some: list[str]) -> list[Annotation | MapLabels]:
        return [
            each
            for name in some
            for each in reader.read(name)
            if options.label_format in (None, each.format)
            or (isinstance(each, Annotation) and (each.error or not each.shapes))
        ]

    folders = [name.removesuffix(_RESULTS_MARK) for name in files if name.rpartition("/")[2] == _RESULTS_MARK]
    starts = tuple(folder + table for folder in folders for table in _RESULT_TABLES)
    tables = [name for name in names if name.startswith(starts)]
    own_masks = [mask for mask in masks if not mask.startswith(tuple(f"{folder}masks/" for folder in folders))]
    own = read([name for name in names if name not in tables])
    if own_masks or any(isinstance(each, MapLabels) or each.shapes for each in own):
        if passed_over := tables + sorted(set(masks) - set(own_masks)):
            findings.count("Results of predict, not used since the set has labels", passed_over[0], len(passed_over))
        return own, own_masks
    # A list that was corrected would disagree with the masks that were drawn with it.
    return own + (predicted := read(tables)), [] if predicted else masks


def _images_and_masks(names: list[str]) -> tuple[list[str], list[str]]:
    pictures = {name: split_name(name) for name in names}
    stems = {fold(stem) for _, stem, _ in pictures.values()}
    outside = {fold(stem) for folder, stem, _ in pictures.values() if not holds_labels(folder)}
    plain = {name: fold(_MASK_ENDING.sub("", stem)) for name, (_, stem, _) in pictures.items()}
    # A folder named like labels holds masks only if it mirrors images elsewhere: photos may lie beside their XML.
    mask_folders = {
        folder for name, (folder, _, _) in pictures.items() if holds_labels(folder) and plain[name] in outside
    }
    masks = {
        name
        for name, (folder, stem, _) in pictures.items()
        if folder in mask_folders or (plain[name] != fold(stem) and plain[name] in stems)
    }
    return [name for name in pictures if name not in masks], sorted(masks)


def _may_be_label(name: str, image_stems: set[str], only_format: str | None) -> bool:
    _, stem, suffix = split_name(name)
    if suffix not in FORMATS_BY_SUFFIX or only_format not in (None, *FORMATS_BY_SUFFIX[suffix]):
        return False
    if "imagesets/" in name.lower() or name.lower().endswith(".aux.xml"):
        return False
    return fold(stem) in image_stems or not (is_name_list(name) or is_split_list(name))


def _preferred(image: str, annotations: list[Annotation], findings: Findings) -> Annotation | None:
    if len(annotations) < 2:
        return annotations[0] if annotations else None
    first, *others = sorted(annotations, key=lambda found: list(FORMAT_NAMES).index(found.format))
    if any(other.format != first.format for other in others):
        topic = (
            f"Images labelled in several formats, read from {FORMAT_NAMES[first.format]} (--data.label_format chooses)"
        )
        findings.count(topic, image)
    for other in others:
        if other.format == first.format and [s.box for s in other.shapes] != [s.box for s in first.shapes]:
            first.error = first.error or f"{other.source} also labels {image}, and differently. Remove one of them"
    return first


def _attach_masks(root: Path, entries: dict[str, Entry], masks: list[str], findings: Findings) -> None:
    # A mask pairs as a label would that had the image's own stem.
    stems = {fold(split_name(name)[1]) for name in entries}
    stand_ins = []
    for mask in masks:
        stem = split_name(mask)[1]
        image = stem if fold(stem) in stems else _MASK_ENDING.sub("", stem)
        if "segmentationobject" not in mask.lower():
            stand_ins.append(Annotation("masks", source=mask, image=image))
    for name, found in pair_labels(root, list(entries), stand_ins, findings).items():
        if len(found) > 1:
            findings.broken(name, f"both {found[0].source} and {found[1].source} are its mask. Remove one.")
            del entries[name]
        elif found:
            entries[name].mask = found[0].source


def _without_unlabelled(entries: list[Entry], options: SourceOptions, findings: Findings) -> list[Entry]:
    if not any(entry.labelled for entry in entries):
        return entries
    skipped = {entry for entry in entries if not entry.labelled and options.unlabelled == "skip"}
    tests = [entry for entry in entries if entry.split == "test"]
    if options.unlabelled is None and not any(entry.labelled for entry in tests):
        skipped.update(tests)  # Challenges publish their test images without labels.
    for entry in entries:
        if not entry.labelled:
            findings.count(
                f"Images with no label file, {'left out' if entry in skipped else 'used as background'}", entry.name
            )
    entries = [entry for entry in entries if entry not in skipped]
    doubtful = sum(not entry.labelled and not entry.listed for entry in entries)
    if options.unlabelled is None and doubtful > len(entries) / 2:
        findings.refuse(
            f"{doubtful} of {len(entries)} images have no label file; perhaps they are not labelled yet. "
            "Give --data.unlabelled background if they hold no objects, or --data.unlabelled skip to leave them out."
        )
    return entries
