"""`check`: read a data set as `fit` would, and say what was found."""

import json
from pathlib import Path

import numpy as np
from jsonargparse.typing import PositiveInt
from rich.console import Console
from rich.table import Table

from callbacks.files import check_writable
from datamodules.geometry.framing import usual_size
from datamodules.sources.dataset import LabelledSet, inspect_set, refuse_if_unusable
from datamodules.sources.masks import read_mask
from datamodules.sources.options import SourceOptions
from datamodules.sources.record import Record, read_block_name
from datamodules.sources.summary import count_table, size_advice
from experiments.commands.given_options import PlainParser, parse_options


def main(task: str, argv: list[str]) -> int:
    arguments = parse_options(_parser(task), argv)
    data = arguments.data.as_dict()
    image_size, options, craters = data.pop("image_size"), SourceOptions(**data), task == "crater"
    json_path, report_path = _output(arguments.json, "check.json"), _output(arguments.report, "check.html")

    found = inspect_set(options, "craters" if craters else "boxes", usual_class=task)
    found.notes += size_advice(found.records, image_size, craters)
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    _print(console, found)
    if json_path:
        _write(console, json_path, json.dumps(_as_json(found, craters)))
    if report_path:
        from experiments.commands.check_page import render_page

        _write(console, report_path, render_page(found, str(options.root), image_size, craters))
    refuse_if_unusable(found, options.root)
    console.print("This set is ready for fit.")
    return 0


def _parser(task: str) -> PlainParser:
    parser = PlainParser(
        prog=f"overflight {task} check",
        description="Read a data set as fit would, and say what was found. The status is 2 if fit would refuse it.",
    )
    parser.add_class_arguments(SourceOptions, "data")
    parser.add_argument(
        "--data.image_size",
        type=PositiveInt,
        default=usual_size(task),
        help="The input size at which to judge whether objects are large enough.",
    )
    parser.add_argument("--json", metavar="FILE", help="Write every image, object and problem to this file.")
    parser.add_argument("--report", metavar="FILE", help="Write a page with drawn labels, object sizes and copies.")
    return parser


def _output(value: str | None, usual_name: str) -> Path | None:
    """The file to write, tried before the work starts. `true` and `false` mean what they do for other commands."""
    if value is None or value.lower() == "false":
        return None
    path = Path(usual_name if value.lower() == "true" else value).expanduser()
    check_writable(path)
    return path


def _write(console: Console, path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")
    console.print(f"Wrote {path}")


def _print(console: Console, found: LabelledSet) -> None:
    console.print(f"Layout: {found.layout}")
    if found.records:
        console.print(f"Split: {'given' if found.split_given else 'automatic'}. Channels: {found.pixels.channels}.")
        header, *rows = count_table(found)
        table = Table(box=None, padding=(0, 2))
        for column, title in enumerate(header):
            table.add_column(title, justify="right" if column else "left")
        for row in rows:
            table.add_row(*row)
        console.print("", table, "", sep="\n")
    for note in found.notes:
        console.print(f"note: {note}")
    for problem in found.problems:
        if not problem.fatal:
            console.print(f"warning: {problem}")


def _as_json(found: LabelledSet, craters: bool) -> dict[str, object]:
    def content(record: Record) -> dict[str, object]:
        if craters:
            return {"mask_pixels": record.mask_pixels if record.mask_file else int(np.sum(read_mask(record) == 1))}
        objects = zip(record.labels.tolist(), record.boxes.tolist(), record.ignored.tolist(), strict=True)
        return {
            "objects": [
                {"label": found.classes[label], "box": [round(edge, 3) for edge in box]}
                | ({"ignored": True} if ignored else {})
                for label, box, ignored in objects
            ]
        }

    return {
        "classes": found.classes,
        "images": [
            {"path": record.name, "width": record.width, "height": record.height, "split": record.split}
            | ({"file": read_block_name(record.name)[0], "window": record.window} if record.window else {})
            | content(record)
            for record in found.records
        ],
        "problems": [
            {"path": problem.path, "message": problem.message, "fatal": problem.fatal} for problem in found.problems
        ],
        "layout": found.layout,
        "notes": found.notes,
        "copies": found.copies,
    }
