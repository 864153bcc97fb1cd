"""Running a network over labelled samples."""

from collections.abc import Sequence
from functools import partial

from blocks.network import Network
from blocks.runner import run_network
from datamodules.batches import Sample
from datamodules.card import Card
from datamodules.geometry.scanning import scan
from lightning_modules.scoring.matching import Outcome, judge


def outcomes_of(network: Network, card: Card, samples: Sequence[Sample]) -> list[Outcome]:
    """`network` is in eval mode."""
    results = scan(partial(run_network, network), samples, card.framing, card.suppression_iou)
    return [judge(sample, found) for sample, found in zip(samples, results, strict=True)]
