"""`predict`: run a model on an image or a folder tree."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any, get_args

from callbacks.allocator import keep_freed_memory
from callbacks.wording import counted
from datamodules.errors import InputError
from datamodules.sources.findings import some_of
from datamodules.sources.images import find_images
from datamodules.sources.writers import LabelFormat, label_paths, write_labels
from experiments.cli import COMMANDS
from experiments.extras import import_extra
from experiments.inference.journal import stamp_of
from experiments.inference.opening import Opened
from experiments.inference.predictor import Predictor
from experiments.inference.progress import Progress
from experiments.inference.results import Results, earlier_masks, occupying, refuse_foreign_results
from experiments.inference.runtimes import Runtime

PREDICTOR_OPTIONS = "threshold", "mask_threshold", "device", "runtime", "batch_size", "bands", "tile", "scale"


def main(task: str, argv: list[str]) -> int:
    given = _options(task, argv)
    images = _images(given.source)
    refuse_foreign_results(given.out)
    if given.labels:
        label_paths(list(images.values()), given.labels, given.labels_dir)
    if given.labels == "voc":
        import_extra("lxml", "lxml")
    keep_freed_memory()
    predictor = Predictor(given.weights, task=task, **{name: getattr(given, name) for name in PREDICTOR_OPTIONS})
    if given.labels and not predictor.finds_objects:
        raise InputError(f"{given.weights} gives only masks, which are labels as they are. Leave out --labels.")
    if given.area and not predictor.finds_objects:
        raise InputError(f"{given.weights} gives only masks, so it counts no craters. Leave out --area.")
    try:
        with occupying(given.out):
            results = _predict(predictor, images, given)
    except BrokenPipeError:  # Standard output's, and no fault of --out.
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename or given.out} cannot be written: {error.strerror or error}.\n"
            "Make room on the disk, close any program that has the file open, or give another --out."
        ) from error

    found = f", {results.objects} found at a score of {predictor.card.threshold:.3f} or more"
    print(f"{counted(len(results.done), 'image')}{found * predictor.finds_objects}")
    print("Written:", *(given.out / name for name in results.written()), sep="\n  ")
    if earlier := results.left_over():
        print(f"Left in {given.out} from an earlier predict: {some_of(earlier)}")
    if given.labels:
        print(f"Model-labelled files to correct: {given.labels_dir}")
    if results.failures:
        heading = f"error: {len(results.failures)} of {len(images)} images failed:"
        print(heading, *results.failures.values(), sep="\n  ", file=sys.stderr)
    return 2 if results.failures else 0


def _predict(predictor: Predictor, images: dict[Path, str], given: argparse.Namespace) -> Results:
    area = None
    if given.area:
        from experiments.inference.counting_area import CountingArea

        area = CountingArea.read(given.area)
    options = {"objects": predictor.finds_objects, "gallery": given.report, "resume": given.resume}
    results = Results(given.out, predictor.card, images, _settings(predictor, given), area=area, **options)
    if results.journal.continues:
        print(f"Continuing an interrupted run: {len(results.done)} of {len(images)} images were done.", flush=True)
    elif results.journal.was_interrupted and given.resume:
        print("An interrupted run here had another model, source or options: starting afresh.", flush=True)
    progress = Progress(len(images), len(results.done))
    try:
        _fill(results, predictor, progress)
    except KeyboardInterrupt:
        progress.clear()
        results.close(finished=False)
        print(
            f"{len(results.done)} of {len(images)} images are done. Run the same command to continue.", file=sys.stderr
        )
        raise
    finally:
        progress.clear()
    results.close(finished=True)
    if given.labels:
        write_labels(list(results.done.values()), predictor.card.classes, given.labels, given.labels_dir)
    results.journal.remove()
    return results


def _fill(results: Results, predictor: Predictor, progress: Progress) -> None:
    def watch(image: Opened, share: float) -> None:
        progress.tell(results.images[image.path], image.notes)
        progress.show(share)

    left = [path for path in results.images if path not in results.done]
    for path, result in predictor.stream(left, scratch=results.journal.folder, watch=watch):
        if isinstance(result, InputError):
            results.fail(path, str(result))
        else:
            try:
                progress.tell(results.images[path], result.notes + results.add(path, result))
            except InputError as error:  # --area does not suit this image's map.
                results.fail(path, f"{path}: {error}")
        progress.done += 1
        progress.show()


def _settings(predictor: Predictor, given: argparse.Namespace) -> dict[str, Any]:
    """All that the results depend on."""
    files = {"weights": predictor.weights, "source": given.source, "area": given.area}
    return (
        {name: path and str(path.absolute()) for name, path in files.items()}
        | {"threshold": predictor.card.threshold, "mask_threshold": predictor.card.mask_threshold}
        | {name: getattr(given, name) for name in ("bands", "tile", "scale", "report")}
        | {"stamps": [stamp_of(path) for path in (predictor.weights, given.area) if path]}
    )


def _images(source: Path) -> dict[Path, str]:
    """Each image's name relative to the source."""
    if not source.exists():
        raise InputError(f"--source {source} does not exist. Give an image, or a folder of them.")
    base, masks = source if source.is_dir() else source.parent, earlier_masks(source)
    paths = [path for path in find_images(source) if masks.isdisjoint(path.parents)]
    if not paths:
        raise InputError(f"There are no images in --source {source} or below it.")
    return {path: path.relative_to(base).as_posix() for path in paths}


def _options(task: str, argv: list[str]) -> argparse.Namespace:
    given = _parser(task).parse_args(argv)
    if given.labels_dir and not given.labels:
        raise InputError(f"--labels_dir needs --labels: one of {', '.join(get_args(LabelFormat))}.")
    given.labels_dir = given.labels_dir or given.out / "labels"
    given.bands = given.bands and [band for word in given.bands for band in word]
    for option in ("out", "labels_dir") if given.labels else ("out",):
        folder = getattr(given, option)
        if file := next(filter(os.path.isfile, (folder, *folder.parents)), None):
            raise InputError(f"--{option} must be a folder, but {file} is a file.")
    return given


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser(task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"overflight {task} predict", description=COMMANDS["predict"], allow_abbrev=False)
    add = parser.add_argument
    packaged = " By default, the crater model in the package." * (task == "crater")
    about_weights = f"A checkpoint, such as a run's best.ckpt, or an ONNX file from `export`.{packaged}"
    add("--weights", type=_path, required=not packaged, metavar="FILE", help=about_weights)
    add("--source", type=_path, required=True, metavar="PATH", help="An image, or a folder tree of them.")
    about_out = "Where the results go. Earlier ones there are replaced. By default, predictions/."
    add("--out", type=_path, default=Path("predictions"), metavar="DIR", help=about_out)
    add("--threshold", type=float, help="The least score to report. By default, the one chosen on validation.")
    add("--mask_threshold", type=float, help="The same for a crater mask's pixels.")
    switch: dict[str, Any] = {"type": _boolean, "metavar": "{true,false}"}
    add("--tile", **switch, help="true: each image is a scene to tile. false: shrink each whole. By default, judged.")
    add(
        "--scale", type=float, metavar="FACTOR", help="Resize every image by this, and tile it. 1 keeps its resolution."
    )
    parser.set_defaults(area=None)
    if task == "crater":
        add("--area", type=_path, metavar="FILE", help="GeoJSON polygons: the area to count for Craterstats.")
    add("--report", **switch, default=True, help="Write report.html, a gallery to review.")
    add("--resume", **switch, default=True, help="Go on from an interrupted run with the same model and options.")
    add("--labels", choices=get_args(LabelFormat), help="Also write the findings as label files, to be corrected.")
    add(
        "--labels_dir",
        type=_path,
        metavar="DIR",
        help="Where those go, by default OUT/labels. None is ever overwritten.",
    )
    add("--device", help="cpu, cuda, cuda:N or mps. By default, the best one present.")
    add("--runtime", choices=get_args(Runtime), help="What runs an ONNX file. By default, onnxruntime.")
    add("--batch_size", type=int, default=8, help="Images or tiles in one call of the network.")
    about_bands = "The bands to read, counted from 1, as '[3,2,1]' or 3 2 1. By default, as in training."
    add("--bands", type=_bands, nargs="+", metavar="N", help=about_bands)
    return parser


def _bands(text: str) -> list[int]:
    """One number, or a list as `--data.bands` takes it."""
    words = re.split(r"[\s,]+", text.strip("[], "))
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a band's number, nor a list such as '[3,2,1]'")
    return [int(word) for word in words]


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"
