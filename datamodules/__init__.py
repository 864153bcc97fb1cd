"""How files become batches."""

from datamodules.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {f"{task.title()}{kind}": task for task in ("nest", "crater", "bridge") for kind in ("DataModule", "Augment")}
    | {"InputError": "errors"},
)
