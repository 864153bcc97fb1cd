"""Every detector by name, as a backbone, a neck and a head that options can swap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

from blocks.detection.adapter.one_stage import RetinaHead, SsdHead
from blocks.detection.adapter.pyramids import FPN, SsdBackbone
from blocks.detection.adapter.two_stage import RcnnHead
from blocks.detection.backbones.cspdarknet import PUBLISHED_STEM, CspDarknet
from blocks.detection.backbones.short_mobilenet import MOBILENET, SHORTENED, ShortMobileNet
from blocks.detection.backbones.timm_backbone import TimmBackbone
from blocks.detection.backbones.yolov5 import Yolov5Backbone
from blocks.detection.detector import Detector
from blocks.detection.heads.centres import CentreHead
from blocks.detection.heads.darknet import Yolov3Head, Yolov4Head
from blocks.detection.heads.points import PointHead
from blocks.detection.heads.yolov5 import Yolov5Head
from blocks.detection.necks.afpn import AFPN
from blocks.detection.necks.attended import Attended
from blocks.detection.necks.bifpn import BiFPN
from blocks.detection.necks.darknet import Yolov3Neck, Yolov4Neck
from blocks.detection.necks.light import LightNeck
from blocks.detection.necks.pan import PAN
from blocks.detection.necks.unchanged import Unchanged
from blocks.detection.necks.upsample import UpsampleNeck
from blocks.detection.parts import Head, Pyramid
from blocks.errors import NetworkError
from blocks.network import Network

Architecture = Literal[
    "overflight",
    "yolov5s",
    "mma_yolov5",
    "yolov4",
    "yolov3",
    "centernet",
    "efficientdet",
    "ssd",
    "ssdlite",
    "retinanet",
    "faster_rcnn",
]
NeckName = Literal["light", "pan", "afpn", "yolov4", "yolov3", "upsample", "bifpn", "fpn"]
HeadName = Literal["points", "yolov5", "yolov4", "yolov3", "centres", "retina", "rcnn"]

LIGHT_WIDTH = 48
LEAST_WIDTH = 4


@dataclass(frozen=True)
class Arrangement:
    backbone: str
    neck: NeckName
    head: HeadName
    attention: bool = False
    width: int | None = None
    """None is the neck's own."""


ARRANGEMENTS: dict[str, Arrangement] = {
    "overflight": Arrangement("short_mobilenet", "light", "points"),
    "yolov5s": Arrangement("yolov5s", "pan", "yolov5"),
    "mma_yolov5": Arrangement(MOBILENET, "afpn", "yolov5", attention=True),
    "yolov4": Arrangement("cspdarknet53_mish", "yolov4", "yolov4"),
    "yolov3": Arrangement("darknet53.c2ns_in1k", "yolov3", "yolov3"),
    "centernet": Arrangement("resnet18.tv_in1k", "upsample", "centres"),
    "efficientdet": Arrangement("efficientnet_b0.ra_in1k", "bifpn", "retina"),
    "retinanet": Arrangement("resnet50.tv_in1k", "fpn", "retina"),
    "faster_rcnn": Arrangement("resnet50.tv_in1k", "fpn", "rcnn"),
}


def build_detector(
    architecture: Architecture,
    classes: int,
    in_channels: int = 3,
    *,
    image_size: int,
    backbone: str | None = None,
    neck: NeckName | None = None,
    head: HeadName | None = None,
    attention: bool | None = None,
    width: int | None = None,
    dropout: float = 0.0,
    tight_boxes: bool = False,
    pretrained: bool | str = False,
) -> Network:
    """The named detector. A part left as None is the architecture's own.

    `backbone` is "short_mobilenet", "short_mobilenet_large", "yolov5s", "cspdarknet53_mish" or any timm name.
    `attention` puts MSDA before the head. `width` is the neck's base width; YOLOv4's backbone scales with its neck.
    `image_size` only weighs YOLOv5's objectness loss: every detector takes any size. `pretrained` is for the backbone:
    True for its published weights, if it has any, or a file that holds them. It never changes the network's shape.
    """
    _check_choice("architecture", architecture, Architecture)
    _check_choice("neck", neck, NeckName)
    _check_choice("head", head, HeadName)
    for option, value, least in (
        ("classes", classes, 1),
        ("in_channels", in_channels, 1),
        ("width", width, LEAST_WIDTH),
    ):
        if value is not None and value < least:
            raise NetworkError(f"{option} is {value}, but must be at least {least}.")
    if not 0 <= dropout < 1:
        raise NetworkError(f"dropout is {dropout}, but must be from 0 to below 1.")
    options = {"backbone": backbone, "neck": neck, "head": head, "attention": attention, "width": width}
    swaps: dict[str, Any] = {option: value for option, value in options.items() if value is not None}
    if architecture in ("ssd", "ssdlite"):
        return _ssd(architecture, classes, in_channels, pretrained, [option for option in swaps if swaps[option]])
    parts = replace(ARRANGEMENTS[architecture], **swaps)
    trunk = _backbone(parts, in_channels, pretrained)
    if dropout and isinstance(trunk, TimmBackbone):
        trunk.skip_blocks(dropout)
    pyramid = Attended(_neck(parts, trunk)) if parts.attention else _neck(parts, trunk)
    _check_fit(parts, pyramid)
    return Detector(trunk, pyramid, _head(parts.head, pyramid, classes, image_size, tight_boxes), dropout)


def _ssd(architecture: str, classes: int, in_channels: int, pretrained: bool | str, swapped: list[str]) -> Detector:
    if swapped:
        raise NetworkError(
            f"{architecture} is one piece, with no neck: leave out {' and '.join(swapped)}, or choose retinanet."
        )
    trunk = SsdBackbone(in_channels, pretrained, lite=architecture == "ssdlite")
    return Detector(trunk, Unchanged(trunk), SsdHead(trunk, classes, lite=architecture == "ssdlite"))


def _backbone(parts: Arrangement, in_channels: int, pretrained: bool | str) -> Pyramid:
    if parts.backbone == "yolov5s":
        if isinstance(pretrained, str):
            raise NetworkError(
                f"The yolov5s backbone has no published weights, so it cannot read {pretrained}. "
                "Leave out pretrained, or choose a timm backbone."
            )
        return Yolov5Backbone(in_channels)
    if parts.backbone == "cspdarknet53_mish":
        stem = parts.width // 4 if parts.width and parts.neck == "yolov4" else PUBLISHED_STEM
        return CspDarknet(in_channels, pretrained, stem)
    strides = (4, 8, 16, 32) if (parts.neck, parts.head) == ("fpn", "rcnn") else (8, 16, 32)
    if parts.backbone in SHORTENED:
        return ShortMobileNet(parts.backbone, in_channels, pretrained, strides)
    return TimmBackbone(parts.backbone, in_channels, pretrained, strides)


def _neck(parts: Arrangement, source: Pyramid) -> Pyramid:
    # RetinaNet's anchors for the largest objects sit at strides 64 and 128.
    extended = parts.head == "retina"
    necks: dict[str, Callable[..., Pyramid]] = {
        "light": partial(LightNeck, width=LIGHT_WIDTH),
        "pan": PAN,
        "afpn": AFPN,
        "yolov4": Yolov4Neck,
        "yolov3": Yolov3Neck,
        "upsample": UpsampleNeck,
        "bifpn": partial(BiFPN, extended=extended),
        "fpn": partial(FPN, extended=extended),
    }
    return necks[parts.neck](source, **({"width": parts.width} if parts.width else {}))


def _head(name: HeadName, source: Pyramid, classes: int, image_size: int, tight_boxes: bool) -> Head:
    heads: dict[str, Callable[[Pyramid, int], Head]] = {
        "points": partial(PointHead, tight=tight_boxes),
        "yolov5": partial(Yolov5Head, image_size=image_size),
        "yolov4": Yolov4Head,
        "yolov3": Yolov3Head,
        "centres": CentreHead,
        "retina": RetinaHead,
        "rcnn": RcnnHead,
    }
    return heads[name](source, classes)


def _check_choice(option: str, value: str | None, choices: object) -> None:
    if value is not None and value not in get_args(choices):
        raise NetworkError(f"There is no {option} named {value!r}. Choose from {', '.join(get_args(choices))}.")


def _check_fit(parts: Arrangement, neck: Pyramid) -> None:
    if parts.head == "centres" and len(neck.strides) != 1:
        need = "one fine map: choose the upsample neck"
    elif parts.head.startswith("yolo") and len(neck.strides) != 3:
        need = "three maps: choose any other neck"
    elif parts.head in ("retina", "rcnn") and len(set(neck.channels)) != 1:
        need = "maps of one width: choose the fpn or bifpn neck"
    else:
        return
    raise NetworkError(f"The {parts.head} head cannot follow the {parts.neck} neck. It needs {need}, or another head.")
