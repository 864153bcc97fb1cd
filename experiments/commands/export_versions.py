"""A checkpoint, and the ONNX files that are made from it."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial

import onnx

from blocks.compression.cost import megabytes_of
from blocks.export.folding import fold_batch_norms
from blocks.export.tracing import for_any_batch, traced
from blocks.network import Network
from blocks.runner import run_network
from datamodules.card import Card
from datamodules.geometry.scanning import Scannable
from datamodules.geometry.search import Run
from experiments.commands.export_check import check_agreement
from experiments.commands.export_int8 import to_int8
from experiments.commands.export_tiles import calibration_tiles
from experiments.inference.runtimes.onnx_file import INPUT, metadata_for
from experiments.inference.runtimes.onnxruntime_runtime import load_onnxruntime

log = logging.getLogger("overflight")


@dataclass(eq=False)
class Version:
    name: str
    run: Run
    megabytes: float
    content: bytes = b""


class Exporter:
    """Works on the CPU. `network` is in eval mode."""

    def __init__(self, network: Network, card: Card) -> None:
        self.network, self.card = network, card

    def checkpoint(self) -> Version:
        """As `predict` runs it."""
        folded = deepcopy(self.network)
        fold_batch_norms(folded, self.card.pixels.channels)
        return Version("checkpoint", partial(run_network, folded), megabytes_of(self.network))

    def float32(self) -> Version:
        """Refused unless it agrees with the checkpoint."""
        version = self._version("ONNX float32", self._graph)
        gaps = check_agreement(partial(run_network, self.network), version.run, self.card)
        boxes = f" and {gaps.pixels:.1g} px" * self.network.finds_objects
        log.info("In float32 it agrees with the checkpoint to %.1g in score%s.", gaps.score, boxes)
        return version

    def int8(self, pictures: Iterable[Scannable], most_drift: float) -> Version:
        tiles = calibration_tiles(self._version("", self._graph).run, self.card, pictures)
        log.info("Choosing the layers for int8. Images or tiles: %d.", len(tiles))
        result = to_int8(self._graph, tiles, most_drift)
        log.info(
            "Of %d convolutions, %d run in int8 and %d more are stored in it. The findings drift by %.3f.",
            *(result.layers, len(result.computed), len(result.stored), result.drift),
        )
        return self._version("ONNX int8", result.model)

    @cached_property
    def _graph(self) -> onnx.ModelProto:
        return traced(self.network, self.card.pixels.channels, INPUT)

    def _version(self, name: str, graph: onnx.ModelProto) -> Version:
        model = for_any_batch(graph, self.network)
        onnx.helper.set_model_props(model, metadata_for(self.card, model.graph.SerializeToString()))
        content = model.SerializeToString()
        return Version(name, load_onnxruntime(content, "cpu"), len(content) / 1e6, content)
