"""Removing channels from a whole network."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor

from blocks.compression.groups import Group, channel_groups
from blocks.compression.importance import importance
from blocks.compression.narrowing import Side, narrow, width_of
from blocks.errors import NetworkError
from blocks.network import Network

Kept = dict[tuple[str, Side], list[int]]
"""The channels that stay, for each side of a layer that loses some."""
Cut = tuple[Group, set[int]]
"""A group, and the channels that it loses."""


def plan_removal(network: Network, image: Tensor, wanted_width: Callable[[Group], int]) -> Kept:
    """Each group keeps its `wanted_width` most important channels. The network is not changed."""
    try:
        groups = channel_groups(network, image)
    except Exception as error:
        raise _unprunable(f"its layers could not be traced ({type(error).__name__}: {error})") from error
    cuts = [
        (group, set(importance(network, group).argsort(descending=True, stable=True)[width:].tolist()))
        for group in groups
        if (width := wanted_width(group)) < group.width
    ]
    possible = _survivable(network, image, [], cuts) if cuts else []
    if not groups or (cuts and not possible):
        raise _unprunable("its code fixes the width of every layer")
    if whole := [cut[0].root for cut in cuts if cut not in possible]:
        names = ", ".join(whole[:3]) + (f" and {len(whole) - 3} more" if len(whole) > 3 else "")
        warnings.warn(f"Pruning leaves {names} at full width: the network cannot run otherwise.", stacklevel=2)
    return _kept(network, possible)


def remove(network: Network, kept: Kept) -> None:
    for (name, side), channels in kept.items():
        narrow(network.get_submodule(name), side, channels)


def _kept(network: Network, cuts: list[Cut]) -> Kept:
    lost: dict[tuple[str, Side], set[int]] = defaultdict(set)
    for group, channels in cuts:
        for member in group.members:
            pairs = zip(member.places, member.channels, strict=True)
            lost[member.layer, member.side].update(place for place, channel in pairs if channel in channels)
    return {
        (name, side): [place for place in range(width_of(network.get_submodule(name), side)) if place not in places]
        for (name, side), places in lost.items()
    }


def _survivable(network: Network, image: Tensor, accepted: list[Cut], cuts: list[Cut]) -> list[Cut]:
    """`accepted`, and those of `cuts` that the network still runs with, found by halving.

    No graph shows a width that a `forward` has as a number, or a bare parameter such as SSD's scale for each channel.
    """
    trial = copy.deepcopy(network).eval()
    try:
        remove(trial, _kept(network, accepted + cuts))
        with torch.no_grad():
            trial(image)
    except (RuntimeError, AssertionError, ValueError, IndexError):
        del trial
    else:
        return accepted + cuts
    if len(cuts) == 1:
        return accepted
    half = len(cuts) // 2
    return _survivable(network, image, _survivable(network, image, accepted, cuts[:half]), cuts[half:])


def _unprunable(reason: str) -> NetworkError:
    return NetworkError(
        f"No channel can be removed from this network: {reason}.\n"
        "Choose a convolutional backbone or a smaller one, or leave out --pruning.p."
    )
