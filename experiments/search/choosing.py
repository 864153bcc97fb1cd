"""What to try next, and which trial to give up.

Both are worked out afresh from the trials so far, so a sweep that goes on has no other state to restore.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from statistics import median_low
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from experiments.search.dimensions import Choices, Dimension
from experiments.search.plan import SEED, Plan
from experiments.search.space import Halving
from experiments.search.trials import Trial

RANDOM_TRIALS = 6
"""Before these have ended, there is too little to learn from."""
LEAST_PEERS = 3
DRAWS = 50
"""After so many draws that were all tried before, a space counts as used up."""

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def grid_values(plan: Plan) -> Iterator[dict[str, Any]]:
    """Every row runs with one seed before any with the next, so that a grid cut short has a whole table."""
    axes = {name: each.values for name, each in plan.dimensions.items() if isinstance(each, Choices)}
    names = sorted(axes, key=lambda name: name != SEED)
    for values in product(*(axes[name] for name in names)):
        yield {name: values[names.index(name)] for name in axes}


def next_trial(plan: Plan, trials: list[Trial]) -> Trial | None:
    """None once the space has nothing new."""
    if not trials and not plan.is_grid and "config" not in plan.dimensions:
        return Trial(0, {name: plan.settings.get(name) for name in plan.dimensions}, is_defaults=True)
    tried = [trial.values for trial in trials]
    candidates = grid_values(plan) if plan.is_grid else _draws(plan, trials)
    return next((Trial(len(trials), values) for values in candidates if values not in tried), None)


def should_stop(halving: Halving, trial: Trial, seen: int, trials: list[Trial]) -> bool:
    """Whether a trial that had `seen` validations at the last look has since reached a band, and is behind there."""
    lengths = [len(other.curve) for other in trials if other.state == "finished"]
    bands = [band for band in halving.bands if seen < band <= len(trial.curve)]
    # The defaults are what the others are measured by; and at its last validation a trial has nothing left to save.
    if trial.is_defaults or not bands or len(trial.curve) >= median_low(lengths or [0]):
        return False
    band = bands[-1]

    def at_band(curve: list[float]) -> FrozenTrial:
        return create_trial(value=0, intermediate_values={band: max(curve[:band])})

    # Stopped trials count as peers too, or the bar would rise with every trial that they leave out.
    study = optuna.create_study(direction="maximize")
    study.add_trials(at_band(other.curve) for other in trials if other is not trial and len(other.curve) >= band)
    pruner = optuna.pruners.PercentilePruner(100 / halving.eta, n_startup_trials=LEAST_PEERS)
    return pruner.prune(study, at_band(trial.curve))


def _draws(plan: Plan, trials: list[Trial]) -> Iterator[dict[str, Any]]:
    distributions: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(range(len(each.values))) if isinstance(each, Choices) else FloatDistribution(0, 1)
        for name, each in plan.dimensions.items()
    }
    base = plan.settings[SEED]
    seed = (1_000_003 * (base if isinstance(base, int) else 0) + len(trials)) % 2**32
    at_random = optuna.samplers.RandomSampler(seed)
    learning = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=seed, multivariate=True, constant_liar=True
    )
    study = optuna.create_study(direction="maximize", sampler=learning if plan.space.method == "bayes" else at_random)
    for trial in trials:
        places = {name: _place(each, trial.values[name]) for name, each in plan.dimensions.items()}
        if None not in places.values():
            study.add_trial(create_trial(params=places, distributions=distributions, **_outcome(trial)))
    for _ in range(DRAWS):
        places = study.ask(distributions).params
        yield {name: _value(each, places[name]) for name, each in plan.dimensions.items()}
        study.sampler = at_random  # That draw was tried before, and TPE would keep to it.


def _place(dimension: Dimension, value: Any) -> float | None:
    if isinstance(dimension, Choices):
        return dimension.values.index(value) if value in dimension.values else None
    return dimension.place_of(value)


def _value(dimension: Dimension, place: Any) -> Any:
    return dimension.values[place] if isinstance(dimension, Choices) else dimension.value_at(place)


def _outcome(trial: Trial) -> dict[str, Any]:
    if trial.state == "finished":
        return {"value": trial.score}
    if trial.state == "stopped":
        return {"state": TrialState.PRUNED, "intermediate_values": {len(trial.curve): trial.score}}
    # TPE overlooks a failed trial, and would return to settings that diverge. Pruned with no score, it ranks last.
    return {"state": TrialState.PRUNED if trial.state == "failed" else TrialState.RUNNING}
