"""What happens around training."""

from datamodules.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "EMA": "ema",
        "FitAnchors": "anchors",
        "History": "history",
        "Pruning": "pruning",
        "RunCheckpoints": "checkpoints",
        "RunProgress": "progress_bar",
        "SafeCheckpointIO": "checkpoints",
        "SyncNorm": "sync_norm",
        "ValidationPace": "pace",
        "WandbOptions": "tracking.options",
        "WandbTracking": "tracking.callback",
        "keep_freed_memory": "allocator",
        "sweep_pruning": "pruning_sweep",
    },
)
