"""A network from the plain values that a checkpoint records."""

from typing import Any, Literal

from blocks.compression.record import replay
from blocks.detection.arrangements import build_detector
from blocks.network import Network
from blocks.segmentation.arrangements import build_segmenter


def build_network(
    kind: Literal["detector", "segmenter"], compression: dict[str, Any] | None = None, **options: Any
) -> Network:
    """`options` go to the kind's builder; `compression` is the shape that pruning left."""
    network = build_detector(**options) if kind == "detector" else build_segmenter(**options)
    if compression:
        replay(network, compression)
    return network
