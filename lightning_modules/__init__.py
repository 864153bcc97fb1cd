"""What a training step is."""

from datamodules.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"NestModule": "nest", "CraterModule": "crater", "BridgeModule": "bridge"})
