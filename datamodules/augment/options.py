"""Every augmentation's probability and strength."""

from dataclasses import dataclass, fields
from typing import Literal

from datamodules.errors import InputError

ErasingForm = Literal["image", "object", "both"]


@dataclass(frozen=True)
class Augment:
    """How training pictures are varied. A name ending in `_p` is the probability for each picture.

    Args:
        crop: A training picture's side as a share of the input size. Objects keep their scale; steps get cheaper.
        last_crop: The same, once mosaic has ended.
        focus_p: Centre a piece near an object, and not anywhere.
        mosaic_p: Build the picture from pieces of four images.
        mosaic_until: The share of the schedule after which mosaic ends.
        mosaic_layout: `crops` takes a piece from anywhere in each image; `corners` is YOLO's, where the images meet.
        least_visible: A cut box that keeps less than this share of its area is neither object nor background.
        least_of_possible: So is one that keeps less than this share of the most that its piece could hold of it. Unlike
            a high `least_visible`, it lets large objects be learnt.
        shift: How far a picture may move past its image's edge, as a share of its side.
        zoom_p: Zoom in or out.
        zoom: The scale runs from 1 − zoom to 1 + zoom.
        stretch: The most that width and height change against each other, as a share.
        flip_p: Mirror left and right.
        vertical_flip_p: Mirror top and bottom.
        transpose_p: Swap rows and columns. With both flips this gives every quarter turn.
        rotate_p: Turn by any angle. A box becomes the box around its turned inscribed ellipse.
        rotate_degrees: The largest turn, each way.
        turn_until: The share of the schedule after which pictures keep their top up, so that the network learns the
            set's own light and lean.
        brightness_p: Change brightness, contrast and colour balance.
        brightness: The gain runs from 1 − brightness to 1 + brightness.
        contrast: The same for the spread around the mean.
        tint: The same for each channel's own gain.
        colour_p: Change hue and saturation, in pictures of three channels.
        hue: The largest turn of the colour wheel, at most 0.5.
        saturation: Saturation's gain runs from 1 − saturation to 1 + saturation.
        blur_p: Gaussian blur.
        blur_sigma: Its largest sigma, in pixels.
        noise_p: Gaussian noise.
        noise_mean: Its mean, on the scale from 0 to 255.
        noise_sigma: Its sigma, on that scale.
        occlusion_p: Draw opaque bars across objects, as a tower's struts do.
        occlusion_bars: Bars in a picture.
        occlusion_width: A bar's largest width, as a share of its object's size.
        erasing_p: Fill a rectangle with random pixels.
        erasing_form: One rectangle anywhere in the `image`, one inside each `object`, or `both`.
        erasing_least_area: Its least area as a share of the picture or object (sl in the article).
        erasing_most_area: Its largest (sh).
        erasing_aspect: Its height to width runs from this to the inverse (r1).
        cloud_p: Lay generated cloud and haze over the picture.
        cloud_opacity: The opacity of the thickest cloud.
    """

    crop: float = 0.62
    last_crop: float = 0.62
    focus_p: float = 0.5
    mosaic_p: float = 1.0
    mosaic_until: float = 0.8
    mosaic_layout: Literal["crops", "corners"] = "crops"
    least_visible: float = 0.3
    least_of_possible: float = 0.0
    shift: float = 0.1
    zoom_p: float = 1.0
    zoom: float = 0.4
    stretch: float = 0.0
    flip_p: float = 0.5
    vertical_flip_p: float = 0.0
    transpose_p: float = 0.0
    rotate_p: float = 0.0
    rotate_degrees: float = 180.0
    turn_until: float = 1.0
    brightness_p: float = 1.0
    brightness: float = 0.3
    contrast: float = 0.2
    tint: float = 0.05
    colour_p: float = 0.0
    hue: float = 0.015
    saturation: float = 0.7
    blur_p: float = 0.05
    blur_sigma: float = 1.5
    noise_p: float = 0.05
    noise_mean: float = 0.0
    noise_sigma: float = 8.0
    occlusion_p: float = 0.0
    occlusion_bars: int = 3
    occlusion_width: float = 0.15
    erasing_p: float = 0.0
    erasing_form: ErasingForm = "image"
    erasing_least_area: float = 0.02
    erasing_most_area: float = 0.2
    erasing_aspect: float = 0.3
    cloud_p: float = 0.0
    cloud_opacity: float = 0.9

    def __post_init__(self) -> None:
        ranges = {field.name: (0.0, 1.0) for field in fields(self) if field.type is float} | {
            "crop": (0.05, 2),
            "last_crop": (0.05, 2),
            "zoom": (0, 0.9),
            "rotate_degrees": (0, 180),
            "hue": (0, 0.5),
            "blur_sigma": (0.1, 10),
            "noise_mean": (-255, 255),
            "noise_sigma": (0, 255),
            "occlusion_bars": (1, 100),
            "erasing_most_area": (self.erasing_least_area, 1),
            "erasing_aspect": (0.01, 1),
        }
        for name, (least, most) in ranges.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(
                    f"--data.augment.{name} is {getattr(self, name)}; give a value from {least} to {most}."
                )
