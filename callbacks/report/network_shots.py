"""The pictures of a run's report that run the network: heat maps, crater overlays and feature maps."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from blocks.compression.redundancy import feature_maps
from blocks.detection.heat import heat_map
from blocks.network import Network
from blocks.runner import run_network
from callbacks.report.marks import mask_tints, outcome_marks
from callbacks.report.shots import Mark, Shot, as_image, shoot
from datamodules.batches import Sample
from datamodules.cache import SampleCache
from datamodules.card import Card
from datamodules.geometry.framing import FILL, STRIDE, padded_side
from datamodules.geometry.scanning import scan
from datamodules.loading import TrainingSet
from lightning_modules.scoring.evaluation import Evaluation
from lightning_modules.scoring.matching import judge

HEAT_MAPS, OVERLAYS, MOST_MAPS = 4, 4, 48
REDUNDANT = 0.9
"""The correlation from which a map counts as a copy of another."""
HEAT_COLOURS = np.array([(20, 10, 80), (140, 30, 130), (240, 70, 50), (255, 180, 30), (255, 255, 170)])


class Layer(NamedTuple):
    name: str
    total: int
    redundant: int
    maps: list[tuple[Shot, bool]]
    """The first few, each with whether it is redundant."""


def heat_maps(network: Network, samples: SampleCache, evaluation: Evaluation) -> list[Shot]:
    shots = []
    for view in typical_views(samples, HEAT_MAPS, evaluation.card):
        width, height = view.size
        heat = heat_map(network, _as_input(view, network))[0, :height, :width].cpu().numpy()
        ramp = [np.interp(np.arange(256), np.linspace(0, 255, len(HEAT_COLOURS)), part) for part in HEAT_COLOURS.T]
        colours = np.stack(ramp, -1).astype(np.float32)[(heat * 255).astype(np.uint8)]
        opacity = 0.25 + 0.45 * heat[..., None]
        blend = np.asarray(as_image(view.pixels)) * (1 - opacity) + colours * opacity
        marks = [Mark(box, "label") for box in view.objects.boxes]
        shots.append(shoot(blend.astype(np.uint8), marks=marks, name=view.record.name))
    return shots


def crater_overlays(network: Network, samples: SampleCache, evaluation: Evaluation) -> list[Shot]:
    """Typical tiles, then those with the most wrong pixels. Each shows its mask and, if there are any, its circles."""
    card, level = evaluation.card, evaluation.card.mask_level
    counts = np.array([outcome.pixel_counts for outcome in evaluation.outcomes])
    worst = np.argsort(-counts[:, 0, level:].sum(1) - counts[:, 1, :level].sum(1))[: OVERLAYS // 2].tolist()
    chosen = list(dict.fromkeys(_typical(samples, OVERLAYS // 2) + worst))
    views, shots = _views(samples, chosen, card), []
    results = scan(partial(run_network, network), views, card.framing, card.suppression_iou, card.threshold)
    for index, view, found in zip(chosen, views, results, strict=True):
        assert view.mask is not None and found.mask is not None
        name, note = view.record.name, "Mask, among the worst" if index in worst else "Mask"
        shots.append(shoot(view.pixels, tints=mask_tints(view.mask, found.mask, card), name=name, note=note))
        if evaluation.objects is not None:
            shots.append(shoot(view.pixels, marks=outcome_marks(judge(view, found), card), name=name, note="Craters"))
    return shots


def layer_maps(network: Network, samples: SampleCache, evaluation: Evaluation) -> Layer:
    [view] = typical_views(samples, 1, evaluation.card)
    # Padding would be alike in every map, and make them all look like copies.
    width, height = (side // STRIDE * STRIDE or side for side in view.size)
    layer = feature_maps(network, _as_input(replace(view, pixels=view.pixels[:height, :width]), network))
    likeness = layer.likeness.numpy()
    originals, maps = _originals(likeness), []
    for index, (values, original) in enumerate(zip(layer.maps[:MOST_MAPS].numpy(), originals, strict=False)):
        low, high = np.percentile(values, (1, 99))
        grey = (255 * ((values - low) / max(high - low, 1e-9)).clip(0, 1)).astype(np.uint8)
        copied = f" ≈ {'inverse of ' if likeness[index, original] < 0 else ''}{original}" if original != index else ""
        maps.append((shoot(grey[..., None], note=f"{index}{copied}", side=128), bool(copied)))
    return Layer(layer.layer, len(originals), len(originals) - len(set(originals)), maps)


def _originals(likeness: np.ndarray) -> list[int]:
    """For each map, the earlier one that it repeats, or itself. Nearest twins alone would spare several of a set."""
    originals: list[int] = []
    for index, row in enumerate(np.abs(likeness)):
        nearest = max(set(originals), key=row.__getitem__, default=index)
        originals.append(nearest if row[nearest] >= REDUNDANT else index)
    return originals


def typical_views(samples: SampleCache, count: int, card: Card) -> list[Sample]:
    """At most so many, and the same ones each time."""
    return _views(samples, _typical(samples, count), card)


def _typical(samples: SampleCache, count: int) -> list[int]:
    """Images spread evenly through those that have objects."""
    pool = [index for index, record in enumerate(samples.records) if record.has_objects] or range(len(samples))
    return list(dict.fromkeys(pool[(2 * step + 1) * len(pool) // (2 * count)] for step in range(count)))


def _views(samples: SampleCache, indices: list[int], card: Card) -> list[Sample]:
    """Of a scene larger than the input, a window near an object. Each view is its own source image."""
    windows = TrainingSet(samples, card.framing.image_size, 1.0).__getitems__([(i, 0) for i in indices])
    return [replace(each, record=replace(each.record, width=each.size[0], height=each.size[1])) for each in windows]


def _as_input(view: Sample, network: Network) -> Tensor:
    image = torch.tensor(view.pixels).permute(2, 0, 1)[None].to(next(network.parameters()))
    width, height = view.size
    return pad(image, (0, padded_side(width) - width, 0, padded_side(height) - height), value=FILL)
