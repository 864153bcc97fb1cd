"""A run's `report.html`."""

from pathlib import Path
from typing import Any, Literal

from blocks.compression.probing import evaluating
from blocks.detection.detector import Detector
from callbacks.report import network_shots, run_charts, run_shots
from callbacks.report.mistakes import find_mistakes
from callbacks.report.page import score_title, write_page
from datamodules.base import TaskDataModule
from datamodules.cache import SampleCache
from lightning_modules.base import TaskModule
from lightning_modules.scoring.evaluation import Evaluation

COSTS = {
    "parameters": ("Parameters", "{:,.0f}"),
    "megabytes": ("Megabytes", "{:.2f}"),
    "gflops": ("GFLOPs", "{:.2f}"),
    "seconds": ("Seconds", "{:,.0f}"),
    "threshold": ("Threshold", "{:.3f}"),
    "mask_threshold": ("Mask threshold", "{:.3f}"),
}


def write_run_report(
    path: Path,
    module: TaskModule,
    data: TaskDataModule,
    split: Literal["val", "test"],
    summary: dict[str, Any],
    history: list[dict[str, float]],
) -> None:
    """Reports the module's latest validation or test. `history` is empty unless it was just trained."""
    evaluation, network = module.evaluation, module.network
    if evaluation is None:
        raise ValueError("There is nothing to report: validate or test the module first.")
    samples, craters = data.samples(data.scored_split(split)), evaluation.pixels is not None
    with evaluating(network):
        looks = isinstance(network, Detector) and not craters
        heat = network_shots.heat_maps(network, samples, evaluation) if looks else []
        overlays = network_shots.crater_overlays(network, samples, evaluation) if craters else []
        layer = network_shots.layer_maps(network, samples, evaluation) if craters else None
    counts_craters = craters and evaluation.objects is not None
    write_page(
        Path(path),
        Path(__file__).with_name("run.html"),
        card=evaluation.card,
        architecture=module.blueprint["architecture"],
        root=data.source.root,
        split=split,
        images=len(samples),
        has_instances=data.labelled.has_instances,
        scores=[(score_title(name), f"{score:.3f}") for name, score in evaluation.scores.items()],
        costs=[(title, form.format(summary[name])) for name, (title, form) in COSTS.items() if name in summary],
        history=run_charts.history_charts(history, module.monitor),
        curves=run_charts.threshold_charts(evaluation),
        tables=run_charts.breakdown_tables(evaluation),
        recall_by_diameter=run_charts.recall_by_diameter(evaluation) if counts_craters else None,
        size_frequency=run_charts.size_frequency(evaluation) if counts_craters else None,
        batch=run_shots.augmented_batch(data, evaluation.card) if history else [],
        mistakes=None if evaluation.objects is None else _mistakes(samples, evaluation),
        heat=heat,
        overlays=overlays,
        layer=layer,
        redundant_from=network_shots.REDUNDANT,
    )


def _mistakes(samples: SampleCache, evaluation: Evaluation) -> dict[str, Any]:
    mistakes = find_mistakes(evaluation.outcomes, evaluation.card)
    worst = {"Misses": mistakes.misses, "False alarms": mistakes.false_alarms}
    return {
        "worst": [
            (title, len(cases), run_shots.close_ups(run_shots.varied(cases)[: run_shots.WORST], samples, evaluation))
            for title, cases in worst.items()
        ],
        "doubts": run_shots.label_doubts(mistakes, samples, evaluation),
    }
