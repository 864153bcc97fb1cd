"""`prune`: train each P, plain and depthwise, and choose the network to ship."""

import argparse
import json
import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser
from rich.console import Console
from rich.table import Table

from blocks.compression.record import shape_of
from callbacks.files import replace_text
from callbacks.pruning_rows import Goal, row_name
from callbacks.pruning_sweep import FACTORS, Sweep, checked_factors, sweep_pruning
from callbacks.tracking.options import WandbOptions
from callbacks.tracking.tables import Lines, log_table
from datamodules.errors import InputError
from experiments.commands.prune_rows import RowTrainer
from experiments.training.layers import dotted
from experiments.training.run_folder import claim_folder, occupying_for_sweep
from lightning_modules.checkpoint import KEY, load_network, read_checkpoint

RECORD = "sweep.json"
SET_BY_THE_SWEEP = ("pruning.p", "pruning.depthwise", "model.p", "model.depthwise", "ckpt_path")
FULL_UNET = ["--model.p", "1", "--model.depthwise", "false"]
"""The paper's preset is DS_P4 already, and the rows are fractions of the full network."""


def main(task: str, argv: list[str]) -> int:
    own, options = _parser(task).parse_known_args(argv)
    goal, factors = Goal(own.tolerance, own.max_latency_ms, own.max_megabytes), checked_factors(own.factors)
    flags, configs = _flags(options), [_read_config(path) for path in own.config]
    for name in SET_BY_THE_SWEEP:
        if name in flags:
            raise InputError(f"prune sets --{name} for each row. Give --factors, and --run_dir to continue a sweep.")
    settings = {name: value for config in configs for name, value in config.items()} | flags
    # Where the rows are logged has no bearing on whether they compare.
    wandb = _wandb_options({name: settings.pop(name) for name in list(settings) if name.startswith("wandb.")})
    init_from = own.init_from or settings.get("init_from")
    from_first_row = settings.get("pruning.mode") == "trained" and not init_from
    if init_from:
        _check_start(init_from, task, factors[0])

    folder = own.run_dir.expanduser() if own.run_dir else claim_folder(task, None)
    options = [*(word for path in own.config for word in ("--config", path)), *options]
    options += FULL_UNET if task == "crater" and not init_from else []
    if wandb.project and not wandb.group:
        wandb = replace(wandb, group=folder.resolve().name)
        options += [f"--wandb.group={wandb.group}"]
    trainer = RowTrainer(task, options, init_from, from_first_row)
    with occupying_for_sweep(folder, RECORD, "Wait for it, or give another --run_dir."):
        _begin_or_continue(folder, {"task": task, "init_from": init_from} | settings, argv)
        sweep = sweep_pruning(trainer, folder, [1, *factors] if from_first_row else factors, goal)
    _print(sweep, folder)
    table = [
        {"row": row_name(row.p, row.depthwise), "kind": "depthwise" if row.depthwise else "plain"}
        | {name: value for name, value in asdict(row).items() if name != "checkpoint"}
        | {"chosen": row is sweep.chosen}
        for row in sweep.rows
    ]
    charts = {"size": Lines(table, "parameters", "score", "kind"), "speed": Lines(table, "latency_ms", "score", "kind")}
    log_table(wandb, folder, task, "pruning", table, charts)
    return 1 if sweep.failures else 0


def _parser(task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"overflight {task} prune",
        description="Train each P, plain and depthwise, and choose a network. Other options go to every row's fit.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--factors", type=_numbers, default=FACTORS, metavar="LIST", help="The values of P. Default: '[1,2,4,8]'.")
    add("--run_dir", type=Path, metavar="DIR", help="A new folder, or that of a sweep to continue.")
    add("--tolerance", type=float, help="The score that a smaller network may lose. Default: 0.01; 0 with a budget.")
    add("--max_latency_ms", type=float, metavar="MS", help="Choose the best that takes at most this for an image.")
    add("--max_megabytes", type=float, metavar="MB", help="Choose the best whose float32 weights fit in this.")
    add("--init_from", metavar="FILE", help="Prune this checkpoint's weights, and fine-tune them.")
    add("--config", "-c", action="append", default=[], metavar="FILE", help="fit's options, as YAML.")
    return parser


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, such as '[1,2,4,8]'") from None


def _flags(options: list[str]) -> dict[str, Any]:
    """`--a 1 --b=2` -> {"a": "1", "b": "2"}. Whether they are right is for `fit` to say."""
    flags, name = {}, ""
    for word in options:
        if word.startswith("--"):
            name, _, word = word[2:].partition("=")
        flags[name] = word
    return flags


def _wandb_options(settings: dict[str, Any]) -> WandbOptions:
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(WandbOptions, "wandb")
    try:
        given = parser.parse_args([f"--{name}={value}" for name, value in settings.items()])
    except ArgumentError as error:
        raise InputError(str(error)) from error
    return WandbOptions(**given.wandb.as_dict())


def _read_config(path: str) -> dict[str, Any]:
    try:
        options = dotted(yaml.safe_load(Path(path).expanduser().read_bytes()) or {})
    except (OSError, yaml.YAMLError, AttributeError) as error:
        raise InputError(f"--config {path} cannot be read as YAML options: {error}") from error
    return {name: str(value) for name, value in options.items() if value is not None}


def _check_start(path: str, task: str, least_p: float) -> None:
    """Pruning only shrinks, so a row wider than its start would be trained under a false name."""
    shape = shape_of(load_network(path, task)[0], read_checkpoint(path)[KEY]["network"]["compression"])
    if shape.depthwise:
        raise InputError(
            f"{path} is already depthwise, so it can give no plain rows.\n"
            "Start from a plain network, or prune this one further with fit --init_from and --pruning.p."
        )
    if least_p < shape.p:
        raise InputError(f"{path} already has P = {shape.p:g}. Give --factors from {shape.p:g} up.")


def _begin_or_continue(folder: Path, settings: dict[str, Any], argv: list[str]) -> None:
    """Starts a sweep in `folder`, or checks that the one there has these settings: its rows must compare."""
    path = folder / RECORD
    if path.exists():
        command, began = _read_record(path)
        if any(folder.glob("*/*.ckpt")):  # Until a row has weights, a mistyped option may be mended.
            if changed := sorted({name for name, _ in began.items() ^ settings.items()}):
                raise InputError(
                    f"The sweep in {folder} began with another {', '.join(changed)}, so new rows would not compare.\n"
                    f"Give a new --run_dir, or its own options: {began['task']} prune {command}"
                )
            return
    replace_text(path, json.dumps({"command": shlex.join(argv), "settings": settings}, indent=1))


def _read_record(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        record = json.loads(path.read_bytes())
        return record["command"], dict(record["settings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or prune did not write it. Give a new --run_dir.") from error


def _print(sweep: Sweep, folder: Path) -> None:
    table = Table("Row", box=None)
    for heading in "Parameters", "MB", "GFLOPs", "Latency, ms", "Score", "":
        table.add_column(heading, justify="right")
    for row in sweep.rows:
        costs = f"{row.parameters:,}", f"{row.megabytes:.2f}", f"{row.gflops:.3f}", f"{row.latency_ms:.1f}"
        table.add_row(row_name(row.p, row.depthwise), *costs, f"{row.score:.3f}", "chosen" * (row is sweep.chosen))
    if sweep.rows:
        Console(highlight=False).print(table)
        print(f"Chosen: {sweep.chosen.checkpoint}" if sweep.chosen else "No row fits the budget. Add a larger P.")
        print(f"The table and its plot: {folder / 'pruning.csv'}, {folder / 'pruning.png'}")
    for name, reason in sweep.failures.items():
        print(f"{name} failed. {reason}", file=sys.stderr)
    if sweep.failures:
        print(f"To try the failed rows again, repeat the command with --run_dir {folder}.", file=sys.stderr)
