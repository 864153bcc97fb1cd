"""What a scored model leaves behind: summary.json, report.html and a closing table."""

import json
import os
import shlex
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from rich.console import Console
from rich.table import Table

from blocks.compression.cost import cost_of
from callbacks.files import replace_text
from callbacks.report.run_page import write_run_report
from callbacks.wording import counted
from datamodules.base import TaskDataModule
from lightning_modules.base import TaskModule


def write_results(
    folder: Path,
    module: TaskModule,
    data: TaskDataModule,
    split: Literal["val", "test"],
    seconds: float,
    history: list[dict[str, float]],
) -> dict[str, Any]:
    """Gives the summary. `module.evaluation` is of this split, with the weights that the module has now."""
    evaluation, card = module.evaluation, module.card
    assert evaluation is not None
    summary: dict[str, Any] = asdict(cost_of(module.network, module.channels, card.framing.image_size))
    summary |= {"seconds": round(seconds, 1), "threshold": card.threshold}
    summary |= {"mask_threshold": card.mask_threshold} if evaluation.pixels else {}
    summary |= {
        "monitor": module.monitor,
        "score": evaluation.scores[module.monitor],
        "images": len(evaluation.outcomes),
    }
    summary |= {split: evaluation.scores, "breakdown": evaluation.breakdown}
    replace_text(folder / "summary.json", json.dumps(summary, indent=1))
    write_run_report(folder / "report.html", module, data, split, summary, history)

    table = Table(f"{split}, {counted(summary['images'], 'image')}", "", box=None)
    table.columns[1].justify = "right"
    for name, value in evaluation.scores.items():
        table.add_row(name, f"{value:.3f}")
    for name in ("threshold",) * (evaluation.objects is not None) + ("mask_threshold",) * (
        evaluation.pixels is not None
    ):
        table.add_row(name, f"{summary[name]:.3f}")
    table.add_row("parameters", f"{summary['parameters']:,}")
    table.add_row("gflops", f"{summary['gflops']:.2f}")
    Console(highlight=False).print(table)
    recall = evaluation.scores.get("recall", evaluation.scores.get("crater_recall"))
    if split == "val" and module.min_recall and recall is not None and recall < module.min_recall:
        print(
            f"No threshold reaches a recall of {module.min_recall:g}; this one gives the most there is, {recall:.3f}."
        )
    print(f"The report: {folder / 'report.html'}")
    return summary


def suggest(task: str, *words: str | Path) -> str:
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["overflight", task, *map(str, words)])
