"""The scale at which to show an image to a model, so that objects look as large as they did in training."""

from dataclasses import dataclass

import numpy as np

from datamodules.card import Card
from datamodules.sources.georeference import Georeference
from datamodules.sources.pixels.header import Header

SIZE_TOLERANCE = 1.5
"""An image up to this many times the longest training image is one of their kind."""
GROUND_TOLERANCE = 1.1
LARGEST_SCALE = 8.0
UNSTRETCHED = (1.0,)
STRETCH_TOLERANCE, LARGEST_STRETCH = 1.15, 8.0
LARGEST_UNTAGGED_PHOTO = 51_000_000
"""In pixels. A JPEG whose camera tags were lost is still a photo, if a camera could have taken it."""


@dataclass(frozen=True)
class Plan:
    long_side: int
    """What the image's longer side is resized to."""
    notes: tuple[str, ...] = ()
    """Why, if it is not simply treated as a training image was."""
    stretch: tuple[float, ...] = UNSTRETCHED
    """How many times too wide its map draws things, from top to bottom."""


def plan_for(card: Card, header: Header, place: Georeference | None, tile: bool | None, scale: float | None) -> Plan:
    """`tile` and `scale` are the user's word, where given."""
    framing, side = card.framing, max(header.size)
    frame = framing.long_side or min(side, framing.image_size)

    def tiled(factor: float, reason: str) -> Plan:
        resized, notes = max(round(side * factor), 1), []
        if resized > framing.image_size or resized not in (frame, side):
            size = "its own size" if resized == side else f"{factor:.3g} of its size"
            notes.append(f"{'Tiled' if resized > framing.image_size else 'Shown'} at {size}, {reason}")
        stretch = _stretch(place, framing.ground_stretch) if place and scale is None else UNSTRETCHED
        if stretch != UNSTRETCHED:
            notes.append("Its map stretches the ground, so each tile is put back in shape for the network.")
        return Plan(resized, tuple(notes), stretch)

    if scale is not None:
        return tiled(scale, "as --scale asks.")
    if tile is False:
        return Plan(frame)
    if framing.long_side is None:
        return tiled(1, "since craters look alike at every scale.")
    alike = framing.usual_side is None or side <= SIZE_TOLERANCE * (framing.largest_side or 0)
    whole = not tile and (alike or (place is None and _is_photo(card, header)))
    if place and framing.ground_scale and (metres := place.pixel_sides(np.divide(place.size, 2))[0, 1]) > 0:
        factor = metres / framing.ground_scale
        if not whole or abs(np.log(factor * side / frame)) > np.log(framing.ground_spread * GROUND_TOLERANCE):
            reason = f"from {metres:.3g} m a pixel towards the {framing.ground_scale:.3g} m of training."
            too_coarse = " It is far too coarse for this model: expect little." * bool(factor > LARGEST_SCALE)
            return tiled(min(factor, LARGEST_SCALE), reason + too_coarse)
    if not whole:
        factor = frame / (framing.usual_side or frame)
        return tiled(factor, "as the training images were. If it is one photo like them, give --tile false.")
    if alike or side <= SIZE_TOLERANCE * (framing.usual_side or 0):
        return Plan(frame)
    return Plan(frame, ("Taken for a photo, and shrunk whole as in training. For a mosaic, give --tile true.",))


def _stretch(place: Georeference, in_training: float) -> tuple[float, ...]:
    """A network that knows round craters misses half of those that a map draws twice as wide, as it does at 60°."""
    middles = np.column_stack([np.full(65, place.size[0] / 2), np.linspace(0.5, place.size[1] - 0.5, 65)])
    across, down = place.pixel_sides(middles).T
    stretch = np.nan_to_num(down / np.maximum(across, 1e-12) / in_training, nan=1).clip(
        1 / LARGEST_STRETCH, LARGEST_STRETCH
    )
    stretch[np.abs(np.log(stretch)) < np.log(STRETCH_TOLERANCE)] = 1
    return UNSTRETCHED if (stretch == 1).all() else tuple(stretch.tolist())


def _is_photo(card: Card, header: Header) -> bool:
    """A camera frames its subject alike whatever its pixel count, but a scene with more pixels shows more ground."""
    width, height = header.size
    could_be = width * height <= LARGEST_UNTAGGED_PHOTO and max(width, height) <= 2.5 * min(width, height)
    return header.from_camera or (card.task == "nest" and header.is_jpeg and could_be)
