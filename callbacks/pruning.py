"""The callback that makes a network really smaller before it trains."""

import logging
from typing import Any, Literal, get_args

from lightning import Callback, Trainer

from blocks.compression.compress import LEAST_WIDTH, Mode, check_options, compress
from blocks.compression.cost import parameters_of
from blocks.errors import NetworkError

log = logging.getLogger("overflight")


class Pruning(Callback):
    """Removes channels and swaps convolutions for depthwise-separable ones, as `fit` starts.

    Args:
        p: Keep 1/P of the unpruned network's channels. 1 leaves the widths as they are.
        depthwise: Swap every full k×k convolution, but the first and the outputs, for a separable pair.
        mode: `afresh` draws new weights, as the crater paper does, and so discards a pretrained backbone. `trained`
            keeps the important channels and factorises the kernels. `auto` is `trained` if the weights came from a
            checkpoint.
        least_width: No layer is narrowed below this many channels. The paper's U-Net may go down to 4.
    """

    def __init__(
        self,
        p: float = 1.0,
        depthwise: bool = False,
        mode: Literal["auto", "afresh", "trained"] = "auto",
        least_width: int = LEAST_WIDTH,
    ) -> None:
        check_options(p, least_width)
        if mode not in ("auto", *get_args(Mode)):
            raise NetworkError(f"There is no pruning mode named {mode!r}. Choose from auto, afresh, trained.")
        self.p, self.depthwise, self.mode, self.least_width = p, depthwise, mode, least_width

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        # Any later, and DDP and the optimiser would hold the old parameters. The new shape depends on no weight's
        # value, so every rank, and a resumed run, arrives at the same one.
        if stage != "fit" or (self.p == 1 and not self.depthwise):
            return
        mode: Mode = ("trained" if pl_module.is_trained else "afresh") if self.mode == "auto" else self.mode
        network, before = pl_module.network, parameters_of(pl_module.network)
        record = compress(
            network, pl_module.channels, self.p, self.depthwise, mode, self.least_width, pl_module.compression
        )
        if record is None:
            return
        pl_module.reshaped(record, fresh=mode == "afresh")
        if trainer.is_global_zero:
            log.info(
                "Pruned to P = %g%s: %s parameters, from %s. %s",
                record["p"],
                ", depthwise" if record["depthwise"] else "",
                f"{parameters_of(network):,}",
                f"{before:,}",
                "Every weight starts afresh, pretrained ones too."
                if mode == "afresh"
                else "The weights left are kept.",
            )
