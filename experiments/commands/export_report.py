"""Score, size and speed, before and after."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from callbacks.wording import counted
from datamodules.geometry.framing import FILL
from experiments.commands.export_int8 import milliseconds
from experiments.commands.export_versions import Exporter, Version
from experiments.inference.runtimes import Runtime
from experiments.inference.runtimes.openvino_runtime import load_openvino

if TYPE_CHECKING:
    from experiments.commands.export_scoring import LabelledImages

SHOWN = "ap50", "ap", "f1", "pixel_f1", "crater_f1"
MOST_LOSS = 0.02


def print_comparison(
    exporter: Exporter, versions: list[Version], labelled: "LabelledImages | None", runtime: Runtime | None
) -> None:
    """`versions` are the checkpoint, float32 and perhaps int8."""
    is_int8 = len(versions) > 2
    if runtime == "openvino":
        versions = versions + [
            replace(each, name=each.name.replace("ONNX", "OpenVINO"), run=load_openvino(each.content, "cpu", 0))
            for each in versions[1:]
        ]
    runs, side = [version.run for version in versions], exporter.card.framing.image_size
    times = milliseconds(runs, np.full((1, side, side, exporter.card.pixels.channels), FILL, np.uint8))
    scores = labelled.scores(runs, exporter.network.finds_objects) if labelled else [{}] * len(runs)
    names = [name for name in SHOWN if name in scores[0]]
    print(f"\n{'':16}", *(f"{title:>9}" for title in (*names, "MB", "ms")))
    for version, own, time in zip(versions, scores, times, strict=True):
        print(f"{version.name:16}", *(f"{own[name]:9.4f}" for name in names), f"{version.megabytes:9.2f} {time:9.2f}")
    scored = (
        f"Scored on {counted(len(labelled.scored), 'image')}." if labelled else "For scores, give --data.root as well."
    )
    print(f"{scored} Timed on this CPU, for one image of {side}×{side}.")
    if not is_int8:
        return
    if names and (loss := scores[0][names[0]] - scores[-1][names[0]]) > MOST_LOSS:
        print(f"warning: int8 loses {loss:.3f} of {names[0]}. Lower --max_drift, or export without --int8.")
    if times[-1] >= times[-2]:
        print("warning: int8 is no faster than float32 on this CPU. Time both on the device that will run them.")
