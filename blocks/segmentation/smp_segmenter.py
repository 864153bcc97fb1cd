"""Any segmentation-models-pytorch architecture on any timm encoder."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from blocks.compression.probing import evaluating, noise_image
from blocks.errors import NetworkError
from blocks.layers.batch_norm import CoarseBatchNorm
from blocks.layers.normalise import Normalise
from blocks.pretrained import fetching, timm_weight_options
from blocks.segmentation.segmenter import Segmenter

TIMM_PREFIX = "tu-"
ANY_SIZE = {("vit_", "deit", "eva"): {"dynamic_img_size": True}, ("swin",): {"strict_img_size": False}}
"""What frees a family of transformers from the input size that it was published at."""


def smp_architectures() -> list[str]:
    """In lower case."""
    import segmentation_models_pytorch as smp

    return list(smp.MODEL_ARCHITECTURES_MAPPING)


class SmpSegmenter(Segmenter):
    """`weights` is True for the encoder's published weights, a file that holds them, or False for none."""

    def __init__(self, architecture: str, encoder: str, in_channels: int = 1, weights: bool | str = False) -> None:
        import segmentation_models_pytorch as smp

        super().__init__()
        encoder = encoder.removeprefix(TIMM_PREFIX)
        if not timm.is_model(encoder):
            raise NetworkError(f"timm has no encoder named {encoder!r}. timm.list_models() gives the names.")
        options = timm_weight_options(weights)
        published: Any = options.pop("pretrained") or None
        for families, freeing in ANY_SIZE.items():
            options |= freeing if encoder.startswith(families) else {}
        with fetching(encoder, weights):
            self.model: Any = smp.create_model(architecture, TIMM_PREFIX + encoder, published, in_channels, **options)
        self.model.encoder.published = bool(weights)
        statistics = self.model.encoder.model.pretrained_cfg
        self.normalise = Normalise(in_channels, statistics["mean"], statistics["std"])
        for layer in self.model.decoder.modules():
            # Several decoders pool a map to one pixel, which plain batch norm refuses in a batch of one.
            if type(layer) is nn.BatchNorm2d:
                layer.__class__ = CoarseBatchNorm

    @property
    def backbone(self) -> nn.Module:
        """The encoder, under the name by which training finds what to freeze or to train gently."""
        return self.model.encoder

    def check_runs(self, in_channels: int, image_size: int) -> None:
        """smp builds pairs that cannot run: PAN needs 128 px, and some encoders take one size only."""
        try:
            with evaluating(self), torch.no_grad():
                self(noise_image(self, in_channels, min(image_size, 128) // 32 * 32))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise NetworkError(
                f"{self.model.name} cannot take images of {image_size} px or crops of them: {error}\n"
                "Choose a larger --data.image_size, a convolutional backbone, or another architecture."
            ) from error

    def logits(self, images: Tensor) -> Tensor:
        return self.model(self.normalise(images))[:, 0]

    def output_layers(self) -> list[nn.Module]:
        convolutions = [layer for layer in self.model.segmentation_head.modules() if isinstance(layer, nn.Conv2d)]
        return [convolutions[-1]]
