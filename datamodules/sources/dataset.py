"""Reading a whole labelled set: the one way in, for `fit`, `validate` and `check` alike."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.framing import Framing
from datamodules.sources.classes import choose_classes, class_key
from datamodules.sources.files import THREADS
from datamodules.sources.findings import Findings, Problem, some_of
from datamodules.sources.fitting import fit_shapes, set_objects, turn_needed
from datamodules.sources.formats.annotation import LabelError
from datamodules.sources.georeference import read_georeference
from datamodules.sources.groups import assign_groups
from datamodules.sources.layout import Entry, describe_layout, find_entries
from datamodules.sources.maps.blocks import Scene
from datamodules.sources.maps.mapset import MapSet
from datamodules.sources.mask_files import MaskSurvey, choose_codings, survey_mask
from datamodules.sources.options import SourceOptions, check_options
from datamodules.sources.pixels.decoded import ImageError
from datamodules.sources.pixels.photos import LARGEST_PHOTO
from datamodules.sources.pixels.rule import PixelRule
from datamodules.sources.pixels.survey import Survey, choose_rule, survey_image
from datamodules.sources.record import Record, read_block_name
from datamodules.sources.shapes import Shape
from datamodules.sources.splits import split_records

Target = Literal["boxes", "craters"]


@dataclass
class LabelledSet:
    """A set's records, and what was learnt in reading them."""

    records: list[Record]
    classes: list[str]
    pixels: PixelRule
    notes: list[str] = field(default_factory=list)
    """What the user should hear."""
    split_given: bool = False
    """The layout or a split file gave the split."""
    layout: str = ""
    has_instances: bool = True
    """False when some craters are known only from a mask, and so have no boxes."""
    problems: list[Problem] = field(default_factory=list)
    copies: list[list[str]] = field(default_factory=list)
    """The names in each set of near-copies."""


class _Sound(NamedTuple):
    """An image whose files could all be read."""

    record: Record
    survey: Survey
    shapes: list[Shape]
    mask: MaskSurvey | None
    mask_turn: int
    format: str | None


def read_set(
    options: SourceOptions,
    target: Target,
    *,
    known_split: dict[str, str] | None = None,
    scoring: bool = False,
    usual_class: str = "object",
    framing: Framing | None = None,
) -> LabelledSet:
    """Read a set, or raise an InputError that lists everything that stops it from being used.

    Args:
        options: Where the set is and how to read it.
        target: Boxes of any class, or craters.
        known_split: Sides by record name, as a checkpoint remembers them. They win over the set's own.
        scoring: The set will not be trained on. With no split from anywhere, all of it is "val".
        usual_class: For objects on a map that name no class, unless `options.classes` has just one.
        framing: A trained model's, so that a map's blocks show objects at the scale that it knows.
    """
    found = inspect_set(
        options, target, known_split=known_split, scoring=scoring, usual_class=usual_class, framing=framing
    )
    refuse_if_unusable(found, options.root)
    return found


def refuse_if_unusable(found: LabelledSet, root: str | None) -> None:
    if fatal := [problem for problem in found.problems if problem.fatal]:
        lines = [f"{root} cannot be used:", *(f"  {problem}" for problem in fatal)]
        if any(problem.skippable for problem in fatal):
            lines.append("Mend these files, or leave them out with --data.skip_broken true.")
        raise InputError("\n".join(lines))


def inspect_set(
    options: SourceOptions,
    target: Target,
    *,
    known_split: dict[str, str] | None = None,
    scoring: bool = False,
    usual_class: str = "object",
    framing: Framing | None = None,
) -> LabelledSet:
    """As `read_set`, but what can be read is returned, with the fatal problems among the others."""
    check_options(options)
    root, craters, findings = _find_root(options.root), target == "craters", Findings(options.skip_broken)
    bands = tuple(options.bands) if options.bands else None
    usual_class = options.classes[0] if len(options.classes or ()) == 1 and options.classes else usual_class
    entries = find_entries(root, options, craters, "crater" if craters else usual_class, findings)
    sound = _open_all(root, entries, bands, findings)
    records, surveys = [item.record for item in sound], [item.survey for item in sound]
    classes = _label(sound, options.classes, findings, craters=craters, scoring=scoring)
    if not any(record.has_objects for record in records) and not findings.refused:
        # A label that was passed over is the likely cause, so it belongs in the refusal.
        passed_over = some_of([str(problem) for problem in findings.problems])
        findings.refuse(_why_empty(entries, craters) + (f" Passed over: {passed_over}" if passed_over else ""))
    copies = assign_groups(records, surveys, options, findings)

    known, listed = known_split or {}, {name: side for entry in entries for name, side in entry.blocks.items()}
    by_file = {entry.name: entry.split for entry in entries if entry.split}
    scenes = _scenes(sound, {read_block_name(name)[0] for name in listed})
    maps = MapSet(list(scenes.values()), known, listed, options, craters, framing, findings)
    plain = [record for record in records if record.name not in scenes]
    records = plain + [block.record for block in maps.blocks]
    given = {r.name: side for r in records if (side := listed.get(r.name) or by_file.get(read_block_name(r.name)[0]))}
    split_records(records, given, known, options, findings, scoring=scoring)
    # A run's split.csv repeats a split of ours, which is kept apart as it was then.
    records = plain + maps.finish(set() if options.split_file else set(by_file), {*known, *listed})
    records.sort(key=lambda record: (read_block_name(record.name)[0], record.window[1::-1] if record.window else ()))
    surveys = [item.survey for item in sound if item.record.name not in scenes] + maps.surveys
    names = {record.name for record in records}
    copies = [members for members in copies if names.issuperset(members)]

    rule = choose_rule(surveys, bands, findings)
    has_instances = all(len(record.boxes) or not record.mask_pixels for record in records)
    layout = describe_layout(entries)
    return LabelledSet(
        records, classes, rule, findings.notes, bool(given), layout, has_instances, findings.problems, copies
    )


def _find_root(root: str | None) -> Path:
    if not root:
        raise InputError("Give the data set's folder with --data.root.")
    path = Path(root).expanduser()
    if not path.is_dir():
        state = "is a file" if path.exists() else "does not exist"
        raise InputError(f"--data.root {root} {state}. Give the folder that holds the images and their labels.")
    return path


def _open_all(root: Path, entries: list[Entry], bands: tuple[int, ...] | None, findings: Findings) -> list[_Sound]:
    def look(entry: Entry) -> tuple[Survey, MaskSurvey | None] | ImageError:
        try:
            return survey_image(root / entry.name, bands), survey_mask(root / entry.mask) if entry.mask else None
        except ImageError as error:
            return ImageError(error.path, error.cause)  # The original's traceback would keep the pixels alive.

    with ThreadPoolExecutor(THREADS) as pool:
        looks = list(pool.map(look, entries))
    sound = []
    for entry, seen in zip(entries, looks, strict=True):
        label = entry.annotation
        if isinstance(seen, ImageError):
            findings.broken(entry.name if seen.path == root / entry.name else str(entry.mask), seen.cause)
            if label and label.error:
                findings.broken(label.source, f"{label.error}.")
            continue
        survey, mask = seen
        at_fault = label.source if label else ""
        try:
            shapes = fit_shapes(label, entry.name, survey, findings) if label else []
            at_fault = entry.mask or ""
            mask_turn = turn_needed(mask.size if mask else None, entry.name, survey)
        except LabelError as error:
            findings.broken(at_fault, f"{error}.")
            continue
        record = Record(root / entry.name, entry.name, *survey.size)
        sound.append(_Sound(record, survey, shapes, mask, mask_turn, label.format if label else None))
    return sound


def _scenes(sound: list[_Sound], listed: set[str]) -> dict[str, Scene]:
    """The images to cut into blocks: those of a map, and any that is too large to hold."""
    is_map = any(item.format in ("geojson", "catalogue") for item in sound)
    scenes, unnamed = {}, 0
    for record, survey, shapes, _, _, format in sound:
        must_be_cut = record.width * record.height > LARGEST_PHOTO or record.name in listed
        may_be_map = format in ("geojson", "catalogue", "table") or (is_map and format is None)
        place = read_georeference(record.path) if must_be_cut or may_be_map else None
        if must_be_cut or place:
            numbers = [-1 - unnamed - at if s.identity is None else s.identity for at, s in enumerate(shapes)]
            scenes[record.name], unnamed = Scene(record, survey, np.array(numbers, int), place), unnamed + len(shapes)
    return scenes


def _label(
    sound: list[_Sound], wanted: list[str] | None, findings: Findings, *, craters: bool, scoring: bool
) -> list[str]:
    """Give each record its objects and its mask, and return the classes."""
    names = (shape.label for item in sound for shape in item.shapes)
    classes = choose_classes(names, wanted, findings, craters=craters, scoring=scoring)
    numbers = {class_key(name): 0 if craters else number for number, name in enumerate(classes)}
    for item in sound:
        item.shapes[:] = shapes = [shape for shape in item.shapes if class_key(shape.label) in numbers]
        set_objects(item.record, shapes, [numbers[class_key(shape.label)] for shape in shapes], craters, findings)
    masked = [(item, item.mask) for item in sound if item.mask]
    for (item, mask), coding in zip(masked, choose_codings([mask for _, mask in masked], findings), strict=True):
        item.record.mask_file = coding._replace(orientation=item.mask_turn)
        item.record.mask_pixels = mask.count_craters(coding)
    return ["crater"] if craters else classes


def _why_empty(entries: list[Entry], craters: bool) -> str:
    if not entries:
        return "There are no images to use in this folder or below it."
    if not any(entry.labelled for entry in entries):
        return (
            f"None of the {len(entries)} images has a label. Labels are VOC or Gaofen XML, YOLO or DOTA text, "
            f"COCO or labelme JSON, GeoJSON{', a catalogue or masks' * craters}, anywhere under --data.root."
        )
    return f"No label holds {'a crater' if craters else 'an object'}: all {len(entries)} images are background."
