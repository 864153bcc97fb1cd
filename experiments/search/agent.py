"""A space with the user's options in its command, for `wandb sweep`."""

from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from experiments.search.dimensions import Choices
from experiments.search.plan import Plan
from experiments.search.results import write_yaml
from experiments.search.space import agent_command


def write_agent_file(path: Path, plan: Plan, trials: int | None) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Give --for_wandb a new name.")
    document = plan.space.document | agent_command(plan.task, plan.options)
    document["method"] = plan.space.method
    document["metric"] = {"name": f"val/{plan.score}", "goal": "maximize"}
    # `wandb sweep` decides where the runs go, and its agent overrules `fit`'s own options.
    document |= {name: owner for name in ("project", "entity") if (owner := plan.settings[f"wandb.{name}"])}
    document["parameters"] = {
        name: {"values": [_for_agent(value) for value in each.values]}
        if isinstance(each, Choices)
        else _range(document["parameters"], name)
        for name, each in plan.dimensions.items()
    }
    write_yaml(path, document | ({"run_cap": trials} if trials else {}))


def _for_agent(value: Any) -> Any:
    """The agent would write Python's `None`, which `fit` takes for a word."""
    return "null" if value is None else value


def _range(parameters: dict[str, Any], name: str) -> dict[str, Any]:
    """The file's own entry, which may be nested."""
    if name in parameters:
        return parameters[name]
    group = next(key for key in parameters if name.startswith(f"{key}."))
    return _range(parameters[group]["parameters"], name.removeprefix(f"{group}."))
