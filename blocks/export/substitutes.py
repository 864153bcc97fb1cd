"""Equal forms of the operations that the exporter refuses, fixes at the size that it saw, or makes slow."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

CUBIC = -0.5
"""The coefficient of torch's antialiased bicubic kernel."""


class Substitutes(TorchFunctionMode):
    """Inside this context they replace the originals, also in the code of timm, smp and torchvision."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        return SUBSTITUTES.get(func, func)(*args, **(kwargs or {}))


def _unflatten(tensor: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    dim %= tensor.dim()
    return tensor.reshape(*tensor.shape[:dim], *sizes, *tensor.shape[dim + 1 :])


def _adaptive_avg_pool2d(maps: Tensor, output_size: int | Sequence[int]) -> Tensor:
    sizes = [output_size] * 2 if isinstance(output_size, int) else list(output_size)
    if sizes == [1, 1]:
        return F.adaptive_avg_pool2d(maps, 1)

    def shares(old: int, new: int) -> Tensor:
        bins, cells = torch.arange(new)[:, None], torch.arange(old)
        return (((cells + 1) * new > bins * old) & (cells * new < (bins + 1) * old)).float()

    return _resampled(maps, sizes, shares)


def _mean(tensor: Tensor, *args: Any, **options: Any) -> Tensor:
    """As pooling, the mean over a map runs in ONNX Runtime's blocked layout, with no conversion there and back."""
    if tensor.dim() == 4 and args == ((2, 3),) and options == {"keepdim": True}:
        return F.adaptive_avg_pool2d(tensor, 1)
    return torch.mean(tensor, *args, **options)


def _softplus(values: Tensor) -> Tensor:
    """ONNX Runtime's own is not vectorised, and takes a twentieth of the default network's time."""
    return (values.clamp(max=20).exp() + 1).log().maximum(values)


def _interpolate(maps: Tensor, size: Any = None, **options: Any) -> Tensor:
    """PSPNet pools by area, and vision transformers resize their position embedding with antialiasing."""
    if options.get("mode") == "area" and size is not None:
        return _adaptive_avg_pool2d(maps, size)
    if not (options.get("antialias") and options["mode"] == "bicubic"):
        return F.interpolate(maps, size, **options)

    def shares(old: int, new: int) -> Tensor:
        step = torch.ones(()) * old / new
        centres = (torch.arange(new).float()[:, None] + 0.5) * step
        away = (torch.arange(old).float() + 0.5 - centres).abs() / step.clamp(min=1)
        near = ((CUBIC + 2) * away - (CUBIC + 3)) * away * away + 1
        far = CUBIC * (((away - 5) * away + 8) * away - 4)
        return torch.where(away < 1, near, far * (away < 2).float())

    return _resampled(maps, size, shares)


def _resampled(maps: Tensor, sizes: Sequence[int], shares: Callable[[int, int], Tensor]) -> Tensor:
    """(B, C, H, W) -> (B, C, *sizes). `shares(old, new)` is (new, old): what each cell gives to each new one."""
    rows, columns = (shares(old, new) for old, new in zip(maps.shape[2:], sizes, strict=True))
    return (rows / rows.sum(1, keepdim=True)) @ maps @ (columns / columns.sum(1, keepdim=True)).t()


SUBSTITUTES: dict[Any, Callable[..., Tensor]] = {
    Tensor.unflatten: _unflatten,
    torch.unflatten: _unflatten,
    F.adaptive_avg_pool2d: _adaptive_avg_pool2d,
    Tensor.mean: _mean,
    F.softplus: _softplus,
    F.interpolate: _interpolate,
}
