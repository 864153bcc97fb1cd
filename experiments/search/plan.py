"""A space joined to the user's options, and checked by `fit`'s own parser before anything trains."""

import json
import logging
from dataclasses import dataclass, fields
from typing import Any

import yaml

import lightning_modules
from datamodules.errors import InputError
from datamodules.sources.options import SourceOptions
from experiments.commands.fit import FitCLI
from experiments.search.dimensions import Choices, Dimension
from experiments.search.space import Space
from experiments.training.layers import dotted

log = logging.getLogger("overflight")
SEED = "seed_everything"
SET_BY_THE_SWEEP = "run_dir", "ckpt_path"


@dataclass(frozen=True)
class Plan:
    task: str
    space: Space
    dimensions: dict[str, Dimension]
    """What trials differ in."""
    options: list[str]
    """`fit`'s, for every trial."""
    settings: dict[str, Any]
    """Every option's value under those, by its dotted name."""
    score: str

    @property
    def is_grid(self) -> bool:
        return self.space.method == "grid"


def make_plan(task: str, space: Space, given: list[str], seeds: list[int] | None) -> Plan:
    """Later wins: `--config`, the space's `command`, its parameters, the user's flags."""
    flagged = {word[2:].partition("=")[0] for word in given if word.startswith("--")}
    for name in SET_BY_THE_SWEEP:
        if name in flagged or name in space.dimensions:
            raise InputError(f"sweep sets --{name} for each trial. To continue a sweep, give its folder as --run_dir.")
    if seeds and (space.method != "grid" or SEED in flagged):
        raise InputError(f"--seeds repeats the rows of a grid. For a search, or for one seed, give only --{SEED}.")
    constants = {
        name: each.values[0]
        for name, each in space.dimensions.items()
        if isinstance(each, Choices) and not each.values[1:]
    }
    monitor = flags({"model.monitor": space.score}) if space.score else []
    monitor = [word for word in monitor if word not in space.options]
    options = [*space.options, *monitor, *flags(constants), *given]
    cli = FitCLI(task, "fit", options)
    settings = dotted(yaml.safe_load(cli.parser.dump(cli.config, skip_unset=False)))

    dimensions = space.dimensions | ({SEED: Choices(seeds)} if seeds else {})
    pinned = {name: settings.get(name) for name in dimensions if name in flagged and name != "config"}
    for name, value in pinned.items():
        log.info("--%s is given, so it stays %s in every trial.", name, as_text(value))
    if space.method == "grid":
        dimensions |= {name: Choices([value]) for name, value in pinned.items()}
    else:
        dimensions = {name: each for name, each in dimensions.items() if name not in constants | pinned}
    if not dimensions:
        raise InputError("Every parameter of the space has one value, so there is nothing to search. Run `fit`.")
    plan = Plan(task, space, dimensions, options, settings, settings["model.monitor"])
    _check(plan, cli)
    reading = {f"data.{field.name}" for field in fields(SourceOptions)}
    if settings["data.root"] is not None and reading.isdisjoint(dimensions):
        cli.build_data().labelled  # noqa: B018  (a wrong set is refused once, not by every trial)
    return plan


def flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name}={as_text(value)}" for name, value in values.items()]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else as_text(value)


def _check(plan: Plan, cli: FitCLI) -> None:
    scores = getattr(lightning_modules, f"{plan.task.title()}Module").score_names
    if plan.score not in scores:
        raise InputError(f"The metric is {plan.score!r}; choose from {', '.join(f'val/{name}' for name in scores)}.")
    if "model.monitor" in plan.dimensions and plan.dimensions["model.monitor"] != Choices([plan.score]):
        raise InputError("model.monitor cannot be swept: trials are compared by one score, the space's `metric`.")
    if plan.settings["trainer.num_nodes"] != 1:
        raise InputError("A sweep runs on one machine. Leave out --trainer.num_nodes, or run `wandb agent` on each.")
    if plan.settings["ckpt_path"]:
        raise InputError("The config has a ckpt_path, so every trial would continue one run. Use init_from.")
    for name, each in plan.dimensions.items():
        for value in each.values if isinstance(each, Choices) else (each.value_at(0), each.value_at(1)):
            try:
                cli.parser.parse_args(flags({name: value}), namespace=cli.config.clone())
            except InputError as error:
                raise InputError(f"fit does not take the space's {name} of {as_text(value)}: {error}") from error
