"""The default for craters: the default detector, which also draws a mask."""

from torch import Tensor, nn
from torch.nn import functional as F

from blocks.detection.detector import Detector
from blocks.layers.conv import Conv
from blocks.network import Targets
from blocks.segmentation.loss import mask_loss

MASK_GAIN = 3.0
SHUFFLE = 2


class MaskedDetector(Detector):
    """`detector`'s parts, and a mask head on its finest level. Gives `boxes`, `scores` and `mask`.

    The boxes tell touching and nested objects apart, which the regions of a mask cannot.
    """

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector.backbone, detector.neck, detector.head)
        width = self.neck.channels[0]
        self.mask_stem = Conv(width, width, 3, 1, nn.ReLU)
        self.mask_output = nn.Conv2d(width, SHUFFLE**2, 1)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        return self.decode(features) | {"mask": self._mask_logits(features, images).sigmoid()}

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        features = self.features(images)
        of_mask = mask_loss(self._mask_logits(features, images), targets)
        return self.feature_loss(features, targets) | {name: MASK_GAIN * loss for name, loss in of_mask.items()}

    def output_layers(self) -> list[nn.Module]:
        return [*super().output_layers(), self.mask_output]

    def _mask_logits(self, features: list[Tensor], images: Tensor) -> Tensor:
        """(B, H, W) float32."""
        coarse = F.pixel_shuffle(self.mask_output(self.mask_stem(features[0])), SHUFFLE)
        return F.interpolate(coarse.float(), images.shape[2:], mode="bilinear")[:, 0]
