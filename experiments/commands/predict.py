"""`predict`: run a model on an image or a folder tree."""

import argparse
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from rich.progress import track

from callbacks.allocator import keep_freed_memory
from callbacks.files import replacing
from datamodules.errors import InputError
from datamodules.sources.images import find_images
from datamodules.sources.tables import open_table
from datamodules.sources.writers import LabelFormat, label_paths, write_labels
from experiments.cli import COMMANDS
from experiments.inference.gallery import Gallery
from experiments.inference.predictor import Predictor
from experiments.inference.writers import ObjectTable, as_record, mask_names, write_mask

MARK = "predict.json"
"""Says how the results were made, and that the folder's results are ours to replace."""
RESULTS = "detections.csv", "craters.csv", "report.html", "masks"


def main(task: str, argv: list[str]) -> int:
    given = _parser(task).parse_args(argv)
    out = given.out.expanduser()
    images = _images(given.source.expanduser())
    _check_out(out)
    if given.labels:
        label_paths(list(images.values()), given.labels, given.labels_dir or out / "labels")
    keep_freed_memory()
    options = ("threshold", "mask_threshold", "device", "batch_size", "bands")
    predictor = Predictor(given.weights, task=task, **{name: getattr(given, name) for name in options})
    if given.labels and not predictor.finds_objects():
        raise InputError(f"{given.weights} gives only masks, which are labels as they are. Leave out --labels.")
    try:
        objects, failures = _write(predictor, images, out, given)
    except OSError as error:
        raise InputError(
            f"{error.filename or out} cannot be written: {error.strerror}.\n"
            "Close any program that has it open, or give another --out."
        ) from error

    print(
        f"{len(images) - len(failures)} images",
        *([] if objects is None else [f"{objects} found at a score of {predictor.card.threshold:.3f} or more"]),
        sep=", ",
    )
    print("Written:", *(out / name for name in RESULTS if (out / name).exists()), sep="\n  ")
    if failures:
        print(
            f"error: {len(failures)} of {len(images)} images could not be read:",
            *failures.values(),
            sep="\n  ",
            file=sys.stderr,
        )
    return 2 if failures else 0


def _write(
    predictor: Predictor, images: dict[Path, str], out: Path, given: argparse.Namespace
) -> tuple[int | None, dict[str, str]]:
    """Gives the number of objects, None from a network of masks alone, and the message for each unreadable image."""
    card, masks = predictor.card, mask_names(list(images.values()))
    gallery, records, failures, objects = Gallery(card) if given.report else None, [], {}, 0
    used = {"weights": str(given.weights), "source": str(given.source), "threshold": card.threshold}
    out.mkdir(parents=True, exist_ok=True)
    (out / MARK).write_text(json.dumps(used), encoding="utf-8")
    for name in "detections.csv", "craters.csv", "report.html":
        (out / name).unlink(missing_ok=True)  # an earlier run's, which this one might not replace
    with ExitStack() as files:
        table = None
        if predictor.finds_objects():
            craters = card.task == "crater"
            table = ObjectTable(
                files.enter_context(open_table(out / ("craters.csv" if craters else "detections.csv"))), craters
            )
        for path, result in track(predictor.stream(images), "Predicting", len(images), transient=True):
            name = images[path]
            if isinstance(result, InputError):
                failures[name] = str(result)
                if gallery is not None:
                    gallery.fail(name, str(result))
                continue
            objects += len(result.scores)
            if result.picture.note:
                print(result.picture.note)
            if table is not None:
                table.add(name, result)
            if (mask := result.mask) is not None:
                write_mask(mask, out / "masks" / masks[name])
            if gallery is not None:
                gallery.add(name, result.picture, result.found)
            if given.labels:
                records.append(as_record(path, name, result))
    if given.labels:
        write_labels(records, card.classes, given.labels, given.labels_dir or out / "labels")
        print(f"Model-labelled files to correct: {given.labels_dir or out / 'labels'}")
    if gallery is not None:
        gallery.write(out / "report.html")
    with replacing(out / MARK) as draft:
        draft.write_text(json.dumps(used | {"images": len(images), "failures": failures}, indent=1), encoding="utf-8")
    return None if table is None else objects, failures


def _images(source: Path) -> dict[Path, str]:
    """Each image's name relative to the source. Masks that an earlier run wrote inside the source are no input."""
    if not source.exists():
        raise InputError(f"--source {source} does not exist. Give an image, or a folder of them.")
    base = source if source.is_dir() else source.parent
    images = {path: path.relative_to(base).as_posix() for path in find_images(source)}
    written = tuple(
        f"{mark.parent.relative_to(base).as_posix()}/masks/".removeprefix("./") for mark in source.rglob(MARK)
    )
    if not (images := {path: name for path, name in images.items() if not name.startswith(written)}):
        raise InputError(f"There are no images in --source {source} or below it.")
    return images


def _check_out(out: Path) -> None:
    if not (out / MARK).exists() and (theirs := [name for name in RESULTS if (out / name).exists()]):
        raise InputError(f"{out} holds {', '.join(theirs)}, which predict did not write. Give another --out.")


def _parser(task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"overflight {task} predict", description=COMMANDS["predict"], allow_abbrev=False)
    add = parser.add_argument
    add("--weights", type=Path, required=True, metavar="FILE", help="A checkpoint, such as a run's best.ckpt.")
    add("--source", type=Path, required=True, metavar="PATH", help="An image, or a folder tree of them.")
    add("--out", type=Path, required=True, metavar="DIR", help="Where the results go. Earlier ones there are replaced.")
    add("--threshold", type=float, help="The least score to report. By default, the one chosen on validation.")
    add("--mask_threshold", type=float, help="The same for a crater mask's pixels.")
    add("--report", type=_boolean, default=True, metavar="{true,false}", help="Write report.html, a gallery to review.")
    add("--labels", choices=get_args(LabelFormat), help="Also write the findings as label files, to be corrected.")
    add(
        "--labels_dir",
        type=Path,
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
