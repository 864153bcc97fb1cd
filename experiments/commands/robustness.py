"""`robustness`: score models under blur, noise, light, rotation, occlusion and cloud."""

import csv
import json
import sys
from itertools import product
from pathlib import Path
from time import strftime
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import track
from rich.table import Table

from callbacks.files import check_writable, replacing
from callbacks.tracking.options import WandbOptions
from callbacks.tracking.tables import Lines, log_table
from datamodules.errors import InputError
from datamodules.sources.options import SourceOptions
from datamodules.sources.tables import open_table, text_cell
from experiments.commands.given_options import PlainParser, parse_over_checkpoint

if TYPE_CHECKING:
    from experiments.commands.robustness_scoring import Row

STRENGTHS = [0.25, 0.5, 1.0]


def main(task: str, argv: list[str]) -> int:
    arguments = parse_over_checkpoint(_parser(task), argv)
    wandb = WandbOptions(**arguments.wandb.as_dict())
    # Imported late, so that --help and a mistyped option need no torch.
    from datamodules.augment.corruptions import CORRUPTIONS, check_corruption
    from experiments.commands.robustness_page import comparison, write_robustness_page
    from experiments.commands.robustness_scoring import Bench
    from experiments.inference.runtimes.torch_runtime import choose_device

    names = dict.fromkeys(arguments.corruptions or CORRUPTIONS)
    conditions = list(product(names, sorted(set(arguments.strengths or STRENGTHS))))
    for condition in conditions:
        check_corruption(*condition)
    weights = _weights(arguments.weights)
    out = Path(arguments.out or Path("runs", task, strftime("robustness-%Y%m%d-%H%M%S"))).expanduser()
    table, page = out / "robustness.csv", out / "report.html"
    if page.exists() and not table.exists():
        raise InputError(f"{out} holds another command's report.html, which would be lost. Give another --out.")
    check_writable(table)
    check_writable(page)

    bench = Bench(task, weights, arguments.data, arguments.split, arguments.seed, choose_device(arguments.device))
    rows = bench.score()
    score = _score_name(arguments.score, rows)
    for condition in track(conditions, "Scoring", transient=True, disable=not sys.stdout.isatty()):
        rows += bench.score(*condition)

    _write_table(table, rows)
    write_robustness_page(page, bench, rows, score)
    _print(*comparison(rows, score), [*(f"warning: {text}" for text in bench.warnings), f"Wrote {table} and {page}"])
    _log_to_wandb(wandb, out, task, rows, score)
    return 0


def _parser(task: str) -> PlainParser:
    parser = PlainParser(
        prog=f"overflight {task} robustness",
        description="Score models on the same corrupted images. The --data options default to the first checkpoint's.",
    )
    add = parser.add_argument
    add("--weights", nargs="+", action="extend", required=True, metavar="FILE", help="The checkpoints to compare.")
    add("--out", metavar="DIR", help="Where robustness.csv and report.html go. By default, a new folder in runs.")
    add("--split", choices=["val", "test"], default="val", help="The images to score.")
    add("--corruptions", type=list[str] | None, help="Only these, such as '[blur,cloud]'.")
    add("--strengths", type=list[float], default=STRENGTHS, help="Each above 0 and at most 1.")
    add("--score", help="The score to print and plot. By default, AP50 or, for craters, pixel F1.")
    add("--seed", type=int, default=0, help="Another seed draws other noise, bars and cloud.")
    add("--device", help="Such as cpu or cuda:1. By default, the best one present.")
    parser.add_class_arguments(SourceOptions, "data")
    parser.add_class_arguments(WandbOptions, "wandb", skip={"images", "log_model"})
    return parser


def _weights(words: list[str]) -> list[Path]:
    names: list[str] = []
    for word in words:
        if not word.startswith("[") or Path(word).exists():
            names.append(word)
            continue
        try:
            names += map(str, json.loads(word))
        except ValueError:
            names += [name.strip(" '\"") for name in word.strip("[]").split(",")]
    if not names:
        raise InputError("--weights is an empty list. Give one or more checkpoints.")
    return [Path(name) for name in names]


def _score_name(asked: str | None, rows: list["Row"]) -> str:
    shared = [name for name in rows[0].scores if all(name in row.scores for row in rows)]
    if asked is not None and asked not in shared:
        raise InputError(f"--score is {asked!r}; choose from {', '.join(shared)}.")
    return asked or ("ap50" if "ap50" in shared else "pixel_f1")


def _write_table(path: Path, rows: list["Row"]) -> None:
    scores = list(dict.fromkeys(name for row in rows for name in row.scores))
    with replacing(path) as draft, open_table(draft) as file:
        writer = csv.writer(file)
        writer.writerow(["model", "corruption", "strength", "setting", *scores])
        for row in rows:
            values = [f"{row.scores[name]:.6f}" if name in row.scores else "" for name in scores]
            writer.writerow([text_cell(row.model), row.corruption, f"{row.strength:g}", row.setting, *values])


def _log_to_wandb(options: WandbOptions, out: Path, task: str, rows: list["Row"], score: str) -> None:
    table = [
        {"model": row.model, "corruption": row.corruption, "strength": row.strength, "setting": row.setting}
        | row.scores
        for row in rows
    ]
    charts = {
        name: Lines(
            [row for row in table if row["corruption"] == name or not row["strength"]], "strength", score, "model"
        )
        for name in dict.fromkeys(row.corruption for row in rows if row.strength)
    }
    log_table(options, out, task, "robustness", table, charts)


def _print(header: list[str], lines: list[list], closing: list[str]) -> None:
    console, table = Console(markup=False, highlight=False, emoji=False), Table(box=None)
    for column, title in enumerate(header):
        table.add_column(title, justify="right" if column else "left", overflow="fold")
    for title, *scores in lines:
        table.add_row(title, *(f"{score:.3f}" for score in scores))
    console.print(table)
    console.print(*closing, sep="\n", soft_wrap=True)
