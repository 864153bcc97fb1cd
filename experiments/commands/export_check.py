"""Does an exported graph compute what its checkpoint does?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blocks.errors import NetworkError
from datamodules.card import Card
from datamodules.geometry.framing import STRIDE
from datamodules.geometry.search import Run

TOLERANCE = 1e-3
"""Of a score, and of a coordinate as a share of the image's side or of itself, whichever is larger."""
MOST_UNMATCHED = 0.02
"""Rounding can break a tie between two peaks or proposals the other way."""
MOST_SEARCHED = 1000
MOST_SIDE = 640


@dataclass
class Agreement:
    """The largest differences."""

    pixels: float = 0.0
    score: float = 0.0


def check_agreement(original: Run, exported: Run, card: Card) -> Agreement:
    """Compares them on two batches that differ in size, height and width from each other and from the traced one."""
    agreement = Agreement()
    for images in _trial_batches(card):
        batch = "{} images of {}×{}".format(len(images), *images.shape[2:0:-1])
        wanted = original(images)
        if not all(np.isfinite(output).all() for output in wanted.values()):
            raise NetworkError("The checkpoint gives values that are not finite. Give one from a run that converged.")
        try:
            given = exported(images)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise _refusal(f"fails on {batch}: {str(error)[:300]}") from error
        if any(given[name].shape != output.shape for name, output in wanted.items()):
            raise _refusal(f"gives outputs of another shape on {batch}")
        if "mask" in wanted:
            if not (gap := float(np.abs(given["mask"] - wanted["mask"]).max())) <= TOLERANCE:
                raise _refusal(f"gives a mask that differs by {gap:.2g} on {batch}")
            agreement.score = max(agreement.score, gap)
        if "boxes" in wanted:
            for ours, theirs in zip(_candidates(wanted), _candidates(given), strict=True):
                if (gaps := _matched_gaps(ours, theirs, max(images.shape[1:3]))) is None:
                    raise _refusal(f"gives other boxes or scores on {batch}")
                agreement.pixels = max(agreement.pixels, float(gaps[:, :4].max()))
                agreement.score = max(agreement.score, float(gaps[:, 4:].max()))
    return agreement


def _trial_batches(card: Card) -> Iterator[np.ndarray]:
    """Blocks of three sizes, which excite a trained network as plain noise does not."""
    random, side = np.random.default_rng(0), min(card.framing.image_size, MOST_SIDE)
    for count, height, width in (1, side, side), (2, 6 * STRIDE, 5 * STRIDE):
        layers = [
            random.integers(0, 86, (count, height // block, width // block, card.pixels.channels), np.uint8)
            .repeat(block, 1)
            .repeat(block, 2)
            for block in (1, 8, STRIDE)
        ]
        yield layers[0] + layers[1] + layers[2]


def _candidates(outputs: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([outputs["boxes"], outputs["scores"]], 2)


def _matched_gaps(wanted: np.ndarray, given: np.ndarray, side: int) -> np.ndarray | None:
    """Both (A, 4 + classes) -> the differences of the rows that agree, in any order; None if too few do."""
    allowed = np.full_like(wanted, TOLERANCE)
    allowed[:, :4] *= np.maximum(np.abs(wanted[:, :4]), side)
    gaps = np.abs(given - wanted)
    for row in np.flatnonzero(~(gaps <= allowed).all(1))[:MOST_SEARCHED]:
        to_all = np.abs(given - wanted[row])
        gaps[row] = to_all[(to_all / allowed[row]).max(1).argmin()]
    agree = (gaps <= allowed).all(1)
    return gaps[agree] if agree.mean() >= 1 - MOST_UNMATCHED else None


def _refusal(cause: str) -> NetworkError:
    return NetworkError(
        f"Nothing was written, since the exported network {cause}.\n"
        "Use the checkpoint with `predict`, or train with another backbone."
    )
