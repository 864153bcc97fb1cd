"""Our scores after half the time that the peer is given, beside the peer's published ones."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import PEER, ours, whole_process

BOXES, CRATERS = ("ap50", "ap"), ("pixel_f1", "crater_f1")
RUNS = [
    # The set, its task, the peer's periods, and its scores then: YOLOv5n with COCO weights, which we cannot fetch.
    ("nests", "nest", 1, dict(zip(BOXES, (0.836, 0.432), strict=True))),
    ("bridges", "bridge", 1, dict(zip(BOXES, (0.786, 0.333), strict=True))),
    ("overhead10", "bridge", 1, dict(zip(BOXES, (0.753, 0.419), strict=True))),
    ("craters", "crater", 1, dict(zip(CRATERS, (0.587, 0.497), strict=True))),
    ("overhead10", "bridge", 3, dict(zip(BOXES, (0.840, 0.491), strict=True))),
]


def period_of(sets: Path, folder: Path) -> float:
    """The seconds that the peer takes for 12 epochs of the ten-class set."""
    whole_process([*PEER, "period", str(sets / "overhead10"), "period.txt"], folder)
    return float((folder / "period.txt").read_text())


def compare(sets: Path, period: float, folder: Path) -> None:
    print(f"One period is {period:.0f} s.\n\n| Set | Scores | Our seconds | Ours | The peer's seconds | The peer's |")
    print("|---|---|--:|--:|--:|--:|")
    for name, task, periods, quoted in RUNS:
        run, limit = folder / f"{name}-{periods}", round(periods * period / 2)
        fit = ours(f"{task} fit --trainer.accelerator cpu --trainer.max_time 00:00:{limit // 60:02}:{limit % 60:02}")
        whole_process([*fit, "--data.root", str(sets / name), "--run_dir", str(run)], folder)
        scores = json.loads((run / "summary.json").read_text())["val"]
        own, theirs = (", ".join(f"{source[score]:.3f}" for score in quoted) for source in (scores, quoted))
        print(f"| {name} | {', '.join(quoted)} | {limit} | {own} | {periods * period:.0f} | {theirs} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="The folder of nests, bridges, overhead10 and craters.")
    parser.add_argument("--period", type=float, help="In seconds, if it is known for this machine.")
    parser.add_argument("--keep", type=Path, help="A folder for the runs.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sets, folder = given.sets.resolve(), (given.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        compare(sets, given.period or period_of(sets, folder), folder)
