"""The choice of values, of trials to stop and of devices, with no process started."""

import math
from statistics import fmean

import pytest

from datamodules.errors import InputError
from experiments.search.choosing import next_trial, should_stop
from experiments.search.dimensions import read_dimension
from experiments.search.plan import Plan
from experiments.search.slots import share_out, visible_gpus
from experiments.search.space import Halving, Space
from experiments.search.trials import Trial


def search(method, parameters, outcome, count):
    dimensions = {name: read_dimension(entry) for name, entry in parameters.items()}
    space = Space("", method, dimensions, [], None, None, None, {})
    plan, trials = Plan("nest", space, dimensions, [], {"seed_everything": 0, "a": 1}, "ap"), []
    while len(trials) < count and (trial := next_trial(plan, trials)):
        score = outcome(trial.values["a"])
        trial.state, trial.summary = ("failed", {}) if score is None else ("finished", {"score": score})
        trials.append(trial)
    return [trial.values["a"] for trial in trials]


def test_bayes_closes_in_on_the_peak_and_keeps_away_from_failures():
    wide = {"a": {"distribution": "log_uniform_values", "min": 1e-6, "max": 100}}

    def outcome(value):
        return None if value > 1 else -abs(math.log10(value) + 3)

    learnt, blind = (search(method, wide, outcome, 40) for method in ("bayes", "random"))
    misses = [fmean(abs(math.log10(value) + 3) for value in values[20:]) for values in (learnt, blind)]
    assert misses[0] < misses[1] / 2 and learnt[0] == 1
    assert sum(value > 1 for value in learnt[20:]) <= 1
    assert search("bayes", wide, outcome, 10) == learnt[:10]


@pytest.mark.parametrize("method", ["bayes", "random"])
def test_a_small_space_is_tried_once_over(method):
    assert sorted(search(method, {"a": {"min": 1, "max": 9}}, float, 30)) == list(range(1, 10))


def test_a_trial_stops_only_at_a_band_where_it_is_behind():
    halving = Halving([2, 4], 2)
    peers = [Trial(0, {}, state="finished", curve=[0, score, 0.8, 0.9]) for score in (0.5, 0.7)]
    peers.append(Trial(2, {}, state="stopped", curve=[0, 0.1]))

    def stops(curve, seen=0, others=peers, **kind):
        trial = Trial(9, {}, curve=curve, **kind)
        return should_stop(halving, trial, seen, [*others, trial])

    assert stops([0, 0.49]) and stops([0, 0.49, 0.6])  # The median at the band is 0.5.
    assert not stops([0, 0.51]) and not stops([0.51, 0])
    assert not stops([0]) and not stops([0, 0, 0], seen=2)
    assert not stops([0, 0, 0, 0])
    assert not stops([0, 0], is_defaults=True) and not stops([0, 0], others=peers[:2])


@pytest.mark.parametrize(
    ("gpus", "devices", "parallel", "expected"),
    [
        ("0123", "auto", None, ["0", "1", "2", "3"]),
        ("01234", 2, None, ["0,1", "2,3"]),
        ("57", "1", 3, ["5", "7", "5"]),
        ("0123", "auto", 2, ["0", "1"]),
        ("0123", [1, 3], None, [None]),
        ("0123", -1, None, [None]),
        ("", 2, None, [None]),
        ("", "auto", 2, [None, None]),
    ],
)
def test_trials_spread_over_the_gpus(gpus, devices, parallel, expected):
    slots = share_out(list(gpus), devices, parallel)
    assert [variables.get("CUDA_VISIBLE_DEVICES") for variables in slots.variables] == expected
    assert slots.options == ["--trainer.devices=1"] * (bool(gpus) and devices == "auto")


def test_trials_keep_to_a_schedulers_gpus_and_share_the_cores(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.get_num_threads", lambda: 12)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-aa, GPU-bb")
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert share_out(visible_gpus(), "auto", None).variables == [
        {"CUDA_VISIBLE_DEVICES": name, "OMP_NUM_THREADS": "6"} for name in ("GPU-aa", "GPU-bb")
    ]
    with pytest.raises(InputError, match="number 2"):
        share_out(visible_gpus(), 4, None)
