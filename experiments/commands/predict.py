"""`predict`: run a model on an image or a folder tree."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from rich.progress import track

from callbacks.allocator import keep_freed_memory
from datamodules.errors import InputError
from datamodules.sources.images import find_images
from datamodules.sources.writers import LabelFormat, label_paths, write_labels
from experiments.cli import COMMANDS
from experiments.inference.predictor import Predictor
from experiments.inference.results import Results, earlier_masks, refuse_foreign_results, results_in
from experiments.inference.writers import as_record


def main(task: str, argv: list[str]) -> int:
    given = _parser(task).parse_args(argv)
    given.labels_dir = given.labels_dir or given.out / "labels"
    images = _images(given.source)
    refuse_foreign_results(given.out)
    if given.labels:
        label_paths(list(images.values()), given.labels, given.labels_dir)
    keep_freed_memory()
    options = ("threshold", "mask_threshold", "device", "batch_size", "bands")
    predictor = Predictor(given.weights, task=task, **{name: getattr(given, name) for name in options})
    if given.labels and not predictor.finds_objects:
        raise InputError(f"{given.weights} gives only masks, which are labels as they are. Leave out --labels.")
    try:
        results = _predict(predictor, images, given)
    except OSError as error:
        raise InputError(
            f"{error.filename or given.out} cannot be written: {error.strerror}.\n"
            "Close any program that has it open, or give another --out."
        ) from error

    found = f", {results.objects} found at a score of {predictor.card.threshold:.3f} or more"
    print(f"{results.images} images{found * predictor.finds_objects}")
    print("Written:", *(given.out / name for name in results_in(given.out)), sep="\n  ")
    if given.labels:
        print(f"Model-labelled files to correct: {given.labels_dir}")
    if results.failures:
        heading = f"error: {len(results.failures)} of {len(images)} images could not be read:"
        print(heading, *results.failures.values(), sep="\n  ", file=sys.stderr)
    return 2 if results.failures else 0


def _predict(predictor: Predictor, images: dict[Path, str], given: argparse.Namespace) -> Results:
    card, records = predictor.card, []
    origin = {"weights": str(given.weights), "source": str(given.source), "threshold": card.threshold}
    results = Results(given.out, card, images.values(), origin, table=predictor.finds_objects, gallery=given.report)
    for path, result in track(predictor.stream(images), "Predicting", len(images), transient=True):
        if isinstance(result, InputError):
            results.fail(images[path], str(result))
            continue
        results.add(images[path], result)
        if result.picture.note:
            print(result.picture.note)
        if given.labels:
            records.append(as_record(path, images[path], result))
    results.finish()
    if given.labels:
        write_labels(records, card.classes, given.labels, given.labels_dir)
    return results


def _images(source: Path) -> dict[Path, str]:
    """Each image's name relative to the source."""
    if not source.exists():
        raise InputError(f"--source {source} does not exist. Give an image, or a folder of them.")
    base, masks = source if source.is_dir() else source.parent, earlier_masks(source)
    paths = [path for path in find_images(source) if masks.isdisjoint(path.parents)]
    if not paths:
        raise InputError(f"There are no images in --source {source} or below it.")
    return {path: path.relative_to(base).as_posix() for path in paths}


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser(task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"overflight {task} predict", description=COMMANDS["predict"], allow_abbrev=False)
    add = parser.add_argument
    add("--weights", type=_path, required=True, metavar="FILE", help="A checkpoint, such as a run's best.ckpt.")
    add("--source", type=_path, required=True, metavar="PATH", help="An image, or a folder tree of them.")
    add(
        "--out", type=_path, required=True, metavar="DIR", help="Where the results go. Earlier ones there are replaced."
    )
    add("--threshold", type=float, help="The least score to report. By default, the one chosen on validation.")
    add("--mask_threshold", type=float, help="The same for a crater mask's pixels.")
    add("--report", type=_boolean, default=True, metavar="{true,false}", help="Write report.html, a gallery to review.")
    add("--labels", choices=get_args(LabelFormat), help="Also write the findings as label files, to be corrected.")
    add(
        "--labels_dir",
        type=_path,
        metavar="DIR",
        help="Where those go, by default OUT/labels. None is ever overwritten.",
    )
    add("--device", help="cpu, cuda, cuda:N or mps. By default, the best one present.")
    add("--batch_size", type=int, default=8, help="Images or tiles in one call of the network.")
    add(
        "--bands",
        type=int,
        nargs="+",
        metavar="N",
        help="The bands to read, counted from 1. By default, as in training.",
    )
    return parser


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"
