"""A search-space file in W&B's format."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from datamodules.errors import InputError
from experiments.search.dimensions import LARGEST_GRID, Choices, Dimension, Numbers, read_dimension

SHIPPED = Path(__file__).parents[1] / "sweeps"
METHODS = "bayes", "random", "grid"
MOST_BANDS = 20


@dataclass(frozen=True)
class Halving:
    """At each band, a count of validations, only the best 1 / `eta` of the trials go on."""

    bands: list[int]
    eta: float


@dataclass(frozen=True)
class Space:
    name: str
    method: str
    dimensions: dict[str, Dimension]
    """By the name of `fit`'s option."""
    options: list[str]
    """What the file's `command` gives every trial."""
    score: str | None
    halving: Halving | None
    run_cap: int | None
    document: dict[str, Any]
    """As the file has it."""


def space_names(task: str) -> list[str]:
    return sorted(path.stem for path in (SHIPPED / task).glob("*.yaml"))


def read_space(task: str, name_or_file: str) -> Space:
    path = SHIPPED / task / f"{name_or_file}.yaml" if name_or_file in space_names(task) else Path(name_or_file)
    try:
        document = yaml.safe_load(path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(
            f"--space {name_or_file}: {error.strerror}. Give a YAML file, or one of {', '.join(space_names(task))}."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"--space {name_or_file} is not YAML: {error}") from error
    try:
        return _space(task, document, path.stem)
    except ValueError as error:
        raise InputError(f"--space {name_or_file}: {error}.") from error


def agent_command(task: str, options: list[str]) -> dict[str, Any]:
    """The keys that make `wandb agent` run `fit` with these options, and after them the swept ones."""
    command = ["${env}", "${interpreter}", "-m", "${program}", "fit", *options, "${args}"]
    return {"program": f"experiments.{task}", "command": command}


def _space(task: str, document: Any, stem: str) -> Space:
    if not isinstance(document, dict) or not document.get("parameters"):
        raise ValueError("it needs `parameters`, such as `model.lr: {min: 0.001, max: 0.01}`")
    method, run_cap = document.get("method", "bayes"), document.get("run_cap")
    if method not in METHODS:
        raise ValueError(f"`method` is {method!r}; choose from {', '.join(METHODS)}")
    if run_cap is not None and not (isinstance(run_cap, int) and run_cap > 0):
        raise ValueError("`run_cap` must be a whole number above 0")
    dimensions = dict(_dimensions(document["parameters"], "", method == "grid"))
    size = math.prod(len(each.values) for each in dimensions.values() if isinstance(each, Choices))
    if method == "grid" and size > LARGEST_GRID:
        raise ValueError(f"a grid of {size:,} trials is over the limit of {LARGEST_GRID:,}; choose `method: bayes`")
    score, halving = _score(document.get("metric")), _halving(document.get("early_terminate"))
    name = str(document.get("name", stem))
    return Space(name, method, dimensions, _options(task, document), score, halving, run_cap, document)


def _dimensions(parameters: Any, prefix: str, is_grid: bool) -> Iterator[tuple[str, Dimension]]:
    if not isinstance(parameters, dict):
        raise ValueError("`parameters` must map each option's name to its values")
    for key, entry in parameters.items():
        name = f"{prefix}{key}"
        if isinstance(entry, dict) and "parameters" in entry:
            yield from _dimensions(entry["parameters"], f"{name}.", is_grid)
            continue
        try:
            dimension = read_dimension(entry)
            yield name, dimension.every() if is_grid and isinstance(dimension, Numbers) else dimension
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def _options(task: str, document: dict[str, Any]) -> list[str]:
    command = document.get("command") or []
    if not isinstance(command, list):
        raise ValueError("`command` must be a list of words")
    words = [str(word) for word in command]
    start = words.index("fit") if "fit" in words else len(words)
    for word in str(document.get("program")), *words[:start]:
        for other in SHIPPED.iterdir():
            if other.name != task and word in (other.name, f"experiments.{other.name}"):
                raise ValueError(f"it is for the task {other.name}; run it with `overflight {other.name} sweep`")
    options = [word for word in words[start + 1 :] if not word.startswith("${args")]
    if macros := [word for word in options if "${" in word]:
        raise ValueError(f"only `wandb agent` fills in {macros[0]}; remove it, and give that option to `sweep`")
    return options


def _score(metric: Any) -> str | None:
    if metric is None:
        return None
    if not isinstance(metric, dict) or "name" not in metric or metric.get("goal", "maximize") != "maximize":
        raise ValueError("`metric` must be a validation score to raise, such as {name: val/ap, goal: maximize}")
    return str(metric["name"]).removeprefix("val/")


def _halving(entry: Any) -> Halving | None:
    if entry is None:
        return None
    try:
        eta = float(entry.get("eta", 3))
        if "min_iter" in entry:
            bands = [int(entry["min_iter"] * eta**power) for power in range(MOST_BANDS)]
        else:
            bands = [int(entry["max_iter"] / eta**power) for power in range(entry["s"], 0, -1)]
    except (AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
        eta, bands = 0, []
    if eta <= 1 or min(bands, default=0) < 1 or entry.get("type") != "hyperband":
        raise ValueError(
            "`early_terminate` needs `type: hyperband`, an `eta` above 1, and `min_iter`, or `max_iter` and `s`"
        )
    return Halving(bands, eta)
