"""What a user runs."""

from datamodules.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"Predictor": "inference.predictor"})
