"""The P sweep, over a function that only pretends to train."""

import csv
import math
from pathlib import Path

import pytest
from PIL import Image

from blocks.errors import NetworkError
from callbacks.pruning_rows import Goal, Row
from callbacks.pruning_sweep import sweep_pruning
from datamodules.errors import InputError

ROWS = {
    "P1": Row(1, False, 4000, 16.0, 8.0, 0.795, latency_ms=40),
    "DS_P1": Row(1, True, 600, 2.4, 1.0, 0.80, latency_ms=30),
    "P4": Row(4, False, 250, 1.0, 0.5, 0.79, latency_ms=4),
    "DS_P4": Row(4, True, 50, 0.2, 0.1, 0.70, latency_ms=5),
}


class Pretender:
    def __init__(self, **troubles: BaseException) -> None:
        self.troubles, self.asked = troubles, []

    def __call__(self, p: float, depthwise: bool, folder: Path) -> Row:
        self.asked.append(folder.name)
        if folder.name in self.troubles:
            raise self.troubles[folder.name]
        return next(row for row in ROWS.values() if (row.p, row.depthwise) == (p, depthwise))


@pytest.mark.parametrize(
    ("goal", "name"),
    [
        (Goal(), "P4"),
        (Goal(tolerance=0.009), "DS_P1"),
        (Goal(tolerance=0.2), "DS_P4"),
        (Goal(max_latency_ms=35), "DS_P1"),
        (Goal(max_latency_ms=35, tolerance=0.01), "P4"),
        (Goal(max_megabytes=0.5), "DS_P4"),
        (Goal(max_megabytes=0.5, max_latency_ms=4.5), None),
    ],
)
def test_the_choice(goal, name):
    assert goal.choose(list(ROWS.values())) is ROWS.get(name)


def test_the_table_and_the_plot(tmp_path):
    sweep_pruning(Pretender(), tmp_path, [4, 1, 4.0])
    assert (tmp_path / "pruning.csv").read_text().splitlines() == [
        "p,depthwise,parameters,gflops,latency_ms,score,chosen",
        "1,False,4000,8,40,0.795,False",
        "1,True,600,1,30,0.8,False",
        "4,False,250,0.5,4,0.79,True",
        "4,True,50,0.1,5,0.7,False",
    ]
    colours = {colour for _, colour in Image.open(tmp_path / "pruning.png").convert("RGB").getcolors(10**6)}
    assert {(0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00)} <= colours


def test_a_plot_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "pruning.png").mkdir()
    with pytest.raises(InputError, match=r"pruning\.png could not be written"):
        sweep_pruning(Pretender(), tmp_path, [1])


def test_an_interrupted_sweep_goes_on_where_it_stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        sweep_pruning(Pretender(P4=KeyboardInterrupt()), tmp_path, [1, 4])
    sweep = sweep_pruning(second := Pretender(), tmp_path, [1, 4])
    assert second.asked == ["P4", "DS_P4"] and sweep.rows == list(ROWS.values())


def test_a_failed_row_harms_no_other_and_is_tried_again(tmp_path):
    sweep = sweep_pruning(Pretender(P1=MemoryError("full"), DS_P1=InputError("odd")), tmp_path, [1, 4])
    assert sweep.failures == {"P1": "MemoryError: full", "DS_P1": "InputError: odd"}
    with (tmp_path / "pruning.csv").open() as file:
        assert [row["p"] for row in csv.DictReader(file)] == ["4", "4"]
    assert not sweep_pruning(second := Pretender(), tmp_path, [1, 4]).failures
    assert second.asked == ["P1", "DS_P1"]


def test_a_score_that_is_not_a_number_is_a_failure(tmp_path):
    sweep = sweep_pruning(
        lambda p, depthwise, _: Row(p, depthwise, 9, 1, 1, 0.5 if depthwise else math.nan), tmp_path, [1]
    )
    assert list(sweep.failures) == ["P1"] and sweep.chosen.depthwise


def test_a_mistake_in_the_first_row_stops_the_sweep(tmp_path):
    with pytest.raises(InputError, match="no such root"):
        sweep_pruning(pretender := Pretender(P1=InputError("no such root")), tmp_path, [1, 4])
    assert pretender.asked == ["P1"]


def test_wrong_factors_and_goals_are_refused_before_training(tmp_path):
    with pytest.raises(NetworkError, match=r"P is 0\.5"):
        sweep_pruning(pretender := Pretender(), tmp_path, [1, 0.5])
    assert pretender.asked == []
    with pytest.raises(InputError, match="--factors is empty"):
        sweep_pruning(pretender, tmp_path, [])
    for option in "tolerance", "max_latency_ms", "max_megabytes":
        with pytest.raises(InputError, match=f"--{option} is -1"):
            Goal(**{option: -1})


def test_latencies_are_all_measured_after_the_last_row(tmp_path, monkeypatch):
    pretender, trained_by_then = Pretender(), []
    monkeypatch.setattr(Row, "measure_latency", lambda _: trained_by_then.append(len(pretender.asked)))
    sweep_pruning(pretender, tmp_path, [1, 4])
    assert trained_by_then == [4, 4, 4, 4]
