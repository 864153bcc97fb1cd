"""The size and the scale at which a network was shown its images."""

from dataclasses import dataclass

FILL = 114
"""The grey of padding, in training as in use."""
STRIDE = 32


def usual_size(task: str) -> int:
    """The input size unless one is given. Nests fill more of their photos than objects seen from orbit do."""
    return 320 if task == "nest" else 416


@dataclass(frozen=True)
class Framing:
    """How an image meets the network. A checkpoint stores it."""

    image_size: int
    """The side of the largest piece that the network is given. A larger picture is tiled."""
    long_side: int | None
    """What an image's longer side is resized to first. None keeps its resolution."""
    whole_objects: bool = False
    """A box may reach past the image's edge, as a crater's outline does, but its centre may not."""
    usual_side: int | None = None
    """The training images' median longer side, before resizing. None where it is not known."""
    largest_side: int | None = None
    """The longest such side. None also where they were windows of a scene, whose frames mean nothing."""
    ground_scale: float | None = None
    """Metres down one of the network's pixels, where the training images were on a map: the median."""
    ground_spread: float = 1.0
    """The greatest factor by which one of them differed from that."""
    ground_stretch: float = 1.0
    """How many times wider than high the ground looked in them, by their map's projection."""


def padded_side(side: int) -> int:
    return -(-side // STRIDE) * STRIDE
