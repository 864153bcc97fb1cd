"""Draws accuracy against latency, for the README, from the tables in docs/benchmarks.md.

python benchmarks/plot.py
"""

from itertools import takewhile
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
OURS, THEIRS = "#1565c0", "#6b6b6b"


def table_under(heading: str) -> list[list[str]]:
    section = (DOCS / "benchmarks.md").read_text(encoding="utf-8").partition(f"# {heading}\n")[2]
    lines = takewhile(bool, section[section.index("\n|") + 1 :].splitlines())
    return [[cell.strip(" *`") for cell in line.split("|")[1:-1]] for line in lines][2:]


if __name__ == "__main__":
    latency = {name: float(milliseconds.split()[0]) for name, milliseconds, _ in table_under("Latency")}
    figure = Figure((7, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, training, _, score, *_ in table_under("Sizes and longer runs"):
        place, colour = (latency[name], float(score)), THEIRS if name.startswith("YOLO") else OURS
        axes.plot(*place, "o", color=colour)
        axes.annotate(
            f"{name}, {training}",
            place,
            (7, -3),
            textcoords="offset points",
            color=colour,
            size=9,
        )
    for name in "YOLO26n", "YOLO11n":
        axes.axvline(latency[name], color=THEIRS, linestyle=":", linewidth=1, ymax=0.2)
        axes.annotate(
            f"{name}\n(not scored)", (latency[name], 0.02), xycoords=("data", "axes fraction"), color=THEIRS, size=8
        )
    axes.set(xlabel="Milliseconds an image at 416², ONNX Runtime on two cores", ylabel="AP on ten classes from above")
    axes.set(xlim=(0, latency["YOLO11n"] * 1.3), ylim=(0.38, 0.52))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "accuracy_and_latency.png")
