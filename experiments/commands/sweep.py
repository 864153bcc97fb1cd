"""`sweep`: search for better settings, or run a grid, with one `fit` process for each trial."""

import argparse
import logging
import sys
from pathlib import Path

from datamodules.errors import InputError
from experiments.cli import COMMANDS
from experiments.search.agent import write_agent_file
from experiments.search.choosing import grid_values
from experiments.search.fit_process import USERS_MISTAKE
from experiments.search.plan import Plan, brief, make_plan
from experiments.search.plots import plot_search, plot_table
from experiments.search.results import write_best, write_confirmation, write_trials
from experiments.search.running import Runner
from experiments.search.slots import share_out, visible_gpus
from experiments.search.space import read_space, space_names
from experiments.search.table import make_table
from experiments.search.table_files import publish
from experiments.search.trials import RECORD, Ledger, Trial, open_ledger
from experiments.training.results import suggest
from experiments.training.run_folder import claim_folder, occupying_for_sweep

log = logging.getLogger("overflight")
TRIALS = 20


def main(task: str, argv: list[str]) -> int:
    own, options = _parser(task).parse_known_args(argv)
    plan = make_plan(task, read_space(task, own.space), options, own.seeds)
    if own.for_wandb:
        write_agent_file(own.for_wandb.expanduser(), plan, own.trials)
        print(f"Next, from this folder: wandb sweep {own.for_wandb}")
        return 0
    uses_gpus = plan.settings["trainer.accelerator"] in ("auto", "gpu", "cuda")
    devices = -1 if "trainer.devices" in plan.dimensions else plan.settings["trainer.devices"]
    slots = share_out(visible_gpus() if uses_gpus else [], devices, own.parallel)

    folder = own.run_dir.expanduser() if own.run_dir else claim_folder(task, None)
    with occupying_for_sweep(folder, RECORD, "For more trials at once, give that one --parallel."):
        ledger = open_ledger(folder, plan)
        limit = own.trials or plan.space.run_cap or (sys.maxsize if plan.is_grid else TRIALS)
        count = min(limit, sum(1 for _ in grid_values(plan))) if plan.is_grid else limit
        log.info("%d trials, %d at a time, by %s, into %s", count, len(slots.variables), plan.score, folder)
        try:
            Runner(plan, ledger, slots, limit).run()
        except (KeyboardInterrupt, SystemExit):
            print("To continue:", suggest(task, "sweep", *argv, *([] if own.run_dir else ["--run_dir", folder])))
            raise
        return _conclude(plan, ledger)


def _parser(task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"overflight {task} sweep",
        description=f"{COMMANDS['sweep']} Other options go to every trial's fit, and are then not swept.",
        allow_abbrev=False,
    )
    add, names = parser.add_argument, ", ".join(space_names(task))
    add("--space", default="default", metavar="NAME_OR_FILE", help=f"One of {names}, or a file in W&B's format.")
    add("--trials", type=_count, metavar="N", help=f"In all. Default: the file's run_cap, a whole grid, or {TRIALS}.")
    add("--run_dir", type=Path, metavar="DIR", help="A new folder, or that of a sweep to continue.")
    add("--seeds", type=_seeds, metavar="LIST", help="The seeds that each row of a grid runs with, such as '[0,1,2]'.")
    add("--parallel", type=_count, metavar="N", help="Trials at once. Default: as many as the GPUs hold, or 1.")
    add("--for_wandb", type=Path, metavar="FILE", help="Only write the space, with these options, for `wandb sweep`.")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _seeds(text: str) -> list[int]:
    words = text.strip("[] ").replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of seeds, such as '[0,1,2]'")
    return list(dict.fromkeys(map(int, words)))


def _conclude(plan: Plan, ledger: Ledger) -> int:
    folder, best = ledger.folder, ledger.best
    failed = [trial for trial in ledger.trials if trial.state == "failed"]
    crashed = any(trial.status != USERS_MISTAKE for trial in failed)
    write_trials(plan, ledger)
    if best is None:
        reason = f"No trial finished. {failed[0].reason if failed else ''}\nEach has a log in {folder}."
        if not crashed:
            raise InputError(reason)
        print(reason, file=sys.stderr)
        return 1
    config = write_best(folder, best)
    if plan.is_grid:
        table = make_table(plan, ledger)
        publish(table, folder)
        plot_table(table, plan.score, folder / "table.png")
        print(f"\nIn {folder}: table.csv, table.md, table.png, trials.csv")
    else:
        plot_search(plan, ledger)
        _print_best(plan, ledger, best)
        print(f"In {folder}: trials.csv, trials.png, parameters.png")
    print("To rerun the best trial:", suggest(plan.task, "fit", "--config", config))
    if failed:
        advice = " Repeating the command with its --run_dir tries them again." * plan.is_grid
        print(f"{len(failed)} of {len(ledger.trials)} trials failed; trials.csv says why.{advice}", file=sys.stderr)
    return int(crashed)


def _print_best(plan: Plan, ledger: Ledger, best: Trial) -> None:
    defaults = next((trial for trial in ledger.finished if trial.is_defaults), None)
    score = f"{plan.score} {best.score:.4f}"
    if best is defaults:
        print(f"\nNo trial beat the defaults: {score}.")
        return
    print(
        f"\nThe best is {best.name}: {score}" + (f", where the defaults have {defaults.score:.4f}" if defaults else "")
    )
    for name, value in best.values.items():
        print(f"  {name} {brief(value)}" + (f" (default {brief(defaults.values[name])})" if defaults else ""))
    if defaults:
        grid = write_confirmation(plan, ledger.folder, defaults, best)
        print(
            "Part of that gain is luck. To compare the two on new seeds:", suggest(plan.task, "sweep", "--space", grid)
        )
