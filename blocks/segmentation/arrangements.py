"""Every segmenter by name."""

from blocks.detection.arrangements import build_detector
from blocks.detection.detector import Detector
from blocks.errors import NetworkError
from blocks.network import Network
from blocks.segmentation.masked_detector import MaskedDetector
from blocks.segmentation.smp_segmenter import SmpSegmenter, smp_architectures
from blocks.segmentation.unet import UNet, check_factor

SMP_PREFIX = "smp_"
SMP_ENCODER = "resnet18.tv_in1k"


def build_segmenter(
    architecture: str = "overflight",
    in_channels: int = 1,
    *,
    image_size: int,
    backbone: str | None = None,
    width: int | None = None,
    p: float = 1,
    depthwise: bool = False,
    pretrained: bool | str = False,
) -> Network:
    """The named segmenter, in upper or lower case.

    "overflight" is the default detector with a mask head; `width` is its neck's. "unet" is the crater paper's, shaped
    by `p` and `depthwise`. Any other name is segmentation-models-pytorch's, such as "fpn" or "deeplabv3plus", and may
    start with "smp_": its own U-Net is "smp_unet". `backbone` is any timm name. `pretrained` is for the backbone: True
    for its published weights, if it has any, or a file that holds them.
    """
    name = architecture.lower()
    check_factor(p)
    if in_channels < 1:
        raise NetworkError(f"in_channels is {in_channels}, but must be at least 1.")
    if name == "unet":
        if backbone or width is not None or isinstance(pretrained, str):
            raise NetworkError(
                "The paper's U-Net has no backbone, width or pretrained weights to choose; p sets its size. "
                "For a U-Net on a timm encoder, choose smp_unet."
            )
        return UNet(in_channels, p, depthwise)
    if p != 1 or depthwise:
        raise NetworkError(
            f"p and depthwise shape only the paper's U-Net, 'unet'. To shrink {architecture}, "
            "use --pruning.p and --pruning.depthwise."
        )
    if name == "overflight":
        detector = build_detector(
            "overflight", 1, in_channels, image_size=image_size, backbone=backbone, width=width, pretrained=pretrained
        )
        assert isinstance(detector, Detector)
        return MaskedDetector(detector)
    if name.removeprefix(SMP_PREFIX) not in smp_architectures():
        theirs = ", ".join(SMP_PREFIX + known if known == "unet" else known for known in smp_architectures())
        raise NetworkError(f"There is no architecture named {architecture!r}. Choose from overflight, unet, {theirs}.")
    if width is not None:
        raise NetworkError(f"{architecture} has no width to choose. To narrow it, use --pruning.p.")
    network = SmpSegmenter(name.removeprefix(SMP_PREFIX), backbone or SMP_ENCODER, in_channels, pretrained)
    network.check_runs(in_channels, image_size)
    return network
