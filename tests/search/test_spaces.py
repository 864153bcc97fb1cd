"""Space files: what they mean here, and what `wandb agent` makes of them."""

import math
import os
from pathlib import Path
from statistics import fmean
from unittest import mock

import pytest
import timm
import yaml
from wandb import wandb_agent

from datamodules.errors import InputError
from experiments.commands.fit import FitCLI
from experiments.search.choosing import grid_values
from experiments.search.dimensions import Choices, read_dimension
from experiments.search.plan import make_plan
from experiments.search.space import SHIPPED, read_space
from experiments.search.table import PUBLISHED, make_table
from experiments.search.trials import Ledger

FILES = [(path.parent.name, path.stem) for path in sorted(SHIPPED.glob("*/*.yaml"))]
PLACES = [(step + 0.5) / 600 for step in range(600)]


@pytest.mark.parametrize(
    ("entry", "ends_and_middle"),
    [
        ("{min: 0.0, max: 3}", [0, 1.5, 3]),
        ("{min: 2, max: 6}", [2, 4, 6]),
        ("{distribution: log_uniform_values, min: 1e-4, max: 1e-2}", [1e-4, 1e-3, 1e-2]),
        ("{distribution: log_uniform, min: 0, max: 2}", [1, math.e, math.e**2]),
        ("{distribution: inv_log_uniform, min: 0, max: 2}", [math.e**-2, 1 / math.e, 1]),
        ("{distribution: q_log_uniform_values, min: 8, max: 128, q: 8}", [8, 32, 128]),
        ("{distribution: q_uniform, min: 0.1, max: 0.5, q: 0.1}", [0.1, 0.3, 0.5]),
        ("{distribution: normal, mu: 5, sigma: 0.5}", [3, 5, 7]),
        ("{distribution: log_normal, sigma: 0.25}", [1 / math.e, 1, math.e]),
    ],
)
def test_distributions_are_wandbs(entry, ends_and_middle):
    numbers = read_dimension(yaml.safe_load(entry))
    assert [numbers.value_at(place) for place in (0, 0.5, 1)] == pytest.approx(ends_and_middle, rel=1e-5)
    for value in map(numbers.value_at, PLACES[::50]):
        assert numbers.value_at(numbers.place_of(value)) == pytest.approx(value, rel=1e-5)
    assert numbers.place_of(ends_and_middle[2] * 2) is None


def test_whole_numbers_are_equally_likely_and_a_grid_takes_each():
    numbers = read_dimension({"min": 1, "max": 3})
    drawn = [numbers.value_at(place) for place in PLACES]
    assert [drawn.count(value) for value in (1, 2, 3)] == [200] * 3 and isinstance(drawn[0], int)
    assert numbers.every() == Choices([1, 2, 3])
    assert read_dimension({"distribution": "q_uniform", "min": 0, "max": 0.3, "q": 0.1}).every().values[3] == 0.3
    bell = read_dimension({"distribution": "normal"})
    assert fmean(abs(bell.value_at(place)) < 1 for place in PLACES) == pytest.approx(0.683, abs=0.005)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1, 2]", "needs `parameters`"),
        ("parameters: {a: [", "not YAML"),
        ("parameters: {model.lr: 0.1}", "model.lr: give `values"),
        ("parameters: {model.lr: {min: 2, max: 1}}", "below `max`"),
        ("parameters: {model.lr: {min: low, max: 1}}", "`min` must be a number"),
        ("parameters: {model.lr: {values: []}}", "one value or more"),
        ("parameters: {model.lr: {valeus: [1]}}", "`valeus` is not supported"),
        ("parameters: {model.lr: {distribution: beta}}", "'beta' is not supported"),
        ("parameters: {model.lr: {distribution: log_uniform_values, min: 0, max: 1}}", "above 0"),
        ("{method: grid, parameters: {model.lr: {min: 0.1, max: 0.2}}}", "a grid needs `values`"),
        ("{method: grid, parameters: {a: {min: 1, max: 99}, b: {min: 1, max: 99}}}", "9,801 trials"),
        ("{method: best, parameters: {a: {value: 1}}}", "choose from bayes"),
        ("{metric: {name: val/ap, goal: minimize}, parameters: {a: {value: 1}}}", "score to raise"),
        ("{early_terminate: {type: hyperband}, parameters: {a: {value: 1}}}", "`min_iter`"),
        ("{program: experiments.crater, parameters: {a: {value: 1}}}", "for the task crater"),
        ("{command: [fit, '${envvar:ROOT}'], parameters: {a: {value: 1}}}", "only `wandb agent`"),
    ],
)
def test_a_wrong_file_is_refused_with_its_fault(tmp_path, text, message):
    (tmp_path / "space.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_space("nest", str(tmp_path / "space.yaml"))


@pytest.mark.parametrize(("entry", "bands"), [("min_iter: 3", [3, 9, 27]), ("max_iter: 27, s: 2", [3, 9])])
def test_hyperbands_brackets(tmp_path, entry, bands):
    (tmp_path / "a.yaml").write_text(f"early_terminate: {{type: hyperband, {entry}}}\nparameters: {{a: {{value: 1}}}}")
    assert read_space("nest", str(tmp_path / "a.yaml")).halving.bands[:3] == bands


def agents_command(path: Path, values: dict) -> list[str]:
    """What wandb's own agent starts when a server hands it these values. No server is asked."""
    document = yaml.safe_load(path.read_bytes())
    order = {"run_id": "run", "program": document["program"], "args": {k: {"value": v} for k, v in values.items()}}
    with (
        mock.patch.dict(os.environ, WANDB_DIR=str(Path.cwd())),
        mock.patch.object(wandb_agent, "AgentProcess") as start,
    ):
        agent = wandb_agent.Agent(api=None, queue=None)
        agent._sweep_command = document["command"]
        agent._command_run(order)
    return start.call_args.kwargs["command"]


@pytest.mark.parametrize(("task", "name"), FILES)
def test_a_shipped_file_under_wandbs_agent_and_here(task, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = make_plan(task, read_space(task, name), [], None)
    values = {
        key: each.values[-1] if isinstance(each, Choices) else each.value_at(0.37)
        for key, each in plan.dimensions.items()
    }
    command = agents_command(SHIPPED / task / f"{name}.yaml", values)
    start = command.index("python")
    assert command[start : start + 4] == ["python", "-m", f"experiments.{task}", "fit"]
    config = FitCLI(task, "fit", command[start + 4 :]).config
    assert {key: config[key] for key in values} == values
    assert f"val/{config.model.monitor}" == plan.space.document["metric"]["name"]
    if plan.is_grid:
        table, paper = make_table(plan, Ledger(tmp_path, {}, [])), yaml.safe_load(PUBLISHED.read_bytes())[task]
        assert [row.name for row in table.rows] == [row["name"] for row in paper[plan.space.name]["rows"]]
        assert len(list(grid_values(plan))) == 3 * len(table.rows)
        assert len(table.changes) == sum(len(each["paper"]) for each in paper[plan.space.name].get("changes", []))
        for backbone in {row.values.get("model.backbone", "yolov5s") for row in table.rows} - {"yolov5s"}:
            assert timm.get_pretrained_cfg(backbone).has_weights


@pytest.mark.parametrize("task", ["nest", "crater", "bridge"])
def test_a_shipped_search_surrounds_the_defaults(task):
    cli = FitCLI(task, "fit", ["--preset=default"])
    pretrained = {f"model.{name}": value for name, value in cli._model_class.when_pretrained.items()}
    for name, each in read_space(task, "default").dimensions.items():
        default = pretrained.get(name, cli.config[name])
        assert default in each.values if isinstance(each, Choices) else each.place_of(default) is not None, name


def test_the_file_for_wandb_carries_the_users_options(cli, scenes):
    Path("own.yaml").write_text(
        "parameters:\n"
        "  model: {parameters: {lr: {distribution: log_uniform_values, min: 1e-5, max: 1e-2}}}\n"
        "  model.clip_norm: {values: [null, 5]}\n"
        "  model.dropout: {values: [0.1, 0.2]}\n"
        "  ema.decay: {value: 0.9}\n"
    )
    words = (
        "sweep",
        "--space",
        "own.yaml",
        "--data.root",
        scenes["nest"],
        "--model.dropout=0.3",
        "--for_wandb",
        "w.yaml",
    )
    assert cli("nest", *words, "--trials", 7, "--wandb.project=lab")[0] == 0 and not Path("runs").exists()
    written = yaml.safe_load(Path("w.yaml").read_bytes())
    assert (written["method"], written["run_cap"], written["metric"]["name"]) == ("bayes", 7, "val/ap")
    assert list(written["parameters"]) == ["model.lr", "model.clip_norm"]
    assert written["project"] == "lab" and "entity" not in written
    values = {"model.lr": 2e-05, "model.clip_norm": written["parameters"]["model.clip_norm"]["values"][0]}
    command = agents_command(Path("w.yaml"), values)
    config = FitCLI("nest", "fit", command[command.index("fit") + 1 :]).config
    assert (config.model.lr, config.model.clip_norm, config.model.dropout, config.ema.decay) == (2e-5, None, 0.3, 0.9)
    assert config.data.root == str(scenes["nest"])
    assert "exists already" in cli("nest", *words)[1]
