"""`export`: write a checkpoint as one ONNX file."""

from pathlib import Path
from typing import Any

from callbacks.files import check_writable, replacing
from datamodules.errors import InputError
from datamodules.sources.options import SourceOptions
from experiments.cli import COMMANDS
from experiments.commands.given_options import PlainParser, parse_over_checkpoint
from experiments.inference.runtimes import Runtime, is_checkpoint
from experiments.inference.runtimes.openvino_runtime import import_openvino

MOST_DRIFT = 0.03


def main(task: str, argv: list[str]) -> int:
    arguments = parse_over_checkpoint(_parser(task), argv)
    weights, out = Path(arguments.weights).expanduser(), Path(arguments.out).expanduser()
    if not is_checkpoint(weights):
        raise InputError(f"{weights} is not a checkpoint. Give the best.ckpt in a run's folder.")
    if out.suffix.lower() != ".onnx" or out.resolve() == weights.resolve():
        raise InputError(f"--out is {out}; give a name that ends in .onnx, and is not the checkpoint's.")
    if not 0 < arguments.max_drift <= 1:
        raise InputError(f"--max_drift is {arguments.max_drift}; give a share above 0 and at most 1.")
    source = None if arguments.source is None else Path(arguments.source).expanduser()
    if source and not (arguments.int8 and source.exists()):
        cause = "does not exist" if arguments.int8 else "is used only with --int8 true"
        raise InputError(f"--source {source} {cause}. It gives the images that int8 is calibrated on.")
    check_writable(out)
    if arguments.runtime == "openvino":
        import_openvino()  # If it is missing, say so before the work.
    most_drift = arguments.max_drift if arguments.int8 else None
    _export(task, weights, out, arguments.data, source, most_drift, arguments.runtime)
    return 0


def _export(
    task: str,
    weights: Path,
    out: Path,
    data: dict[str, Any],
    source: Path | None,
    most_drift: float | None,
    runtime: Runtime | None,
) -> None:
    """In int8 if `most_drift` is given."""
    # Imported late, so that --help and a mistyped option need no torch.
    from experiments.commands.export_report import print_comparison
    from experiments.commands.export_tiles import unlabelled_pictures
    from experiments.commands.export_versions import Exporter
    from lightning_modules.checkpoint import load_network, read_checkpoint

    network, card = load_network(weights, task)
    pictures = unlabelled_pictures(source, card) if source else None
    labelled = None
    if data or (most_drift and not source):
        from experiments.commands.export_scoring import LabelledImages  # and with it, Lightning

        try:
            labelled = LabelledImages(card, read_checkpoint(weights), data)
        except InputError as error:
            if most_drift and not source:
                raise InputError(f"{error}\nTo calibrate on images that have no labels, give --source.") from error
            raise
        pictures = pictures or labelled.pictures()
    exporter = Exporter(network, card)
    versions = [exporter.float32()]
    if most_drift and pictures:
        versions.append(exporter.int8(pictures, most_drift))
    with replacing(out) as draft:
        draft.write_bytes(versions[-1].content)
    print(f"Wrote {out} ({versions[-1].megabytes:.2f} MB)", flush=True)
    if labelled or most_drift or runtime:
        print_comparison(exporter, [exporter.checkpoint(), *versions], labelled, runtime)


def _parser(task: str) -> PlainParser:
    parser = PlainParser(
        prog=f"overflight {task} export",
        description=f"{COMMANDS['export']} With --int8 or any --data option, it is scored and timed as well. "
        "The --data options default to the checkpoint's.",
    )
    add = parser.add_argument
    add("--weights", required=True, metavar="FILE", help="A checkpoint, such as a run's best.ckpt.")
    add("--out", required=True, metavar="FILE.onnx", help="The file to write. An earlier one is replaced.")
    add("--int8", type=bool, default=False, help="Smaller, and faster on a CPU. Calibrated on the set's images.")
    add("--source", metavar="PATH", help="Calibrate on this image, scene or folder instead. It needs no labels.")
    add(
        "--max_drift",
        type=float,
        default=MOST_DRIFT,
        help="The share of the findings that int8 may change. Layers stay in float32 as needed to keep within it.",
    )
    add("--runtime", type=Runtime | None, help="With openvino, the file is scored and timed on that as well.")
    parser.add_class_arguments(SourceOptions, "data")
    return parser
