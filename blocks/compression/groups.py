"""Which channels must go together, from torch-pruning's dependency graph."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from blocks.compression.narrowing import NARROWABLE, Side, is_channelwise, is_dense, width_of
from blocks.compression.probing import evaluating, watching
from blocks.layers.asff import ASFF
from blocks.network import Network


@dataclass(frozen=True)
class Member:
    """One side of one layer. Its channel `places[i]` is the group's channel `channels[i]`."""

    layer: str
    side: Side
    places: list[int]
    channels: list[int]


@dataclass(frozen=True)
class Group:
    """The output channels of the layer `root`, wherever they are made, added to, normalised or read."""

    root: str
    width: int
    members: list[Member]


def channel_groups(network: Network, image: Tensor) -> list[Group]:
    """Every group that can lose channels. No channel of any layer is in two of them."""
    # Tracing follows gradients, so it needs a copy in which nothing is frozen.
    traced = copy.deepcopy(network)
    names = {layer: name for name, layer in traced.named_modules()}
    fixed = _fixed_layers(traced)
    graph = _trace(traced, image, fixed)
    groups, seen = [], set(fixed)
    for root in names:
        if root in seen or root not in graph.module2node or not is_dense(root) or _meets_attention(graph, root):
            continue
        width = width_of(root, "out")
        sides = _coupled_sides(graph, root, width)
        makers = {layer: item for (layer, side), item in sides.items() if side == "out" and is_dense(layer)}
        whole = all(width_of(layer, "out") == width and item.idxs == item.root_idxs for layer, item in makers.items())
        if whole and seen.isdisjoint(makers) and all(_can_narrow(*key, item.idxs) for key, item in sides.items()):
            members = [Member(names[layer], side, item.idxs, item.root_idxs) for (layer, side), item in sides.items()]
            groups.append(Group(names[root], width, members))
        seen.update(makers)
    return groups


def _fixed_layers(network: Network) -> list[nn.Module]:
    """The layers whose outputs are not features: results, attention's heads, and gates that all channels share."""
    fixed = list(network.output_layers())
    for layer in network.modules():
        if isinstance(layer, ASFF):
            fixed.append(layer.vote)
        elif isinstance(projection := getattr(layer, "qkv", None), nn.Module):
            fixed.append(projection)
        elif is_dense(layer) and width_of(layer, "out") == 1:
            fixed.append(layer)
    return list(dict.fromkeys(fixed))


def _trace(network: Network, image: Tensor, fixed: list[nn.Module]) -> Any:
    """The graph ends at each fixed layer: torch-pruning would misread the reshaping and broadcasting after it."""
    import torch_pruning

    for layer in network.modules():
        for parameter in layer.parameters(recurse=False):
            parameter.requires_grad_(isinstance(layer, NARROWABLE))
    ends: list[Tensor] = []

    def cut(_: nn.Module, output: Tensor) -> Tensor:
        ends.append(output)
        return output.detach()

    def run(*_: object) -> list[Tensor]:
        with watching(fixed, cut):
            network(image)
        return ends

    with evaluating(network), torch.enable_grad():
        return torch_pruning.DependencyGraph().build_dependency(network, image, forward_fn=run, verbose=False)


def _meets_attention(graph: Any, root: nn.Module) -> bool:
    """Whether `root`'s outputs enter a product of two feature maps, round which torch-pruning can loop for ever."""
    waiting, reached = [(graph.module2node[root], graph.get_pruner_of_module(root).prune_out_channels)], set()
    while waiting:
        node, cause = step = waiting.pop()
        if step not in reached:
            reached.add(step)
            waiting += [(link.target, link.handler) for link in node.dependencies if link.is_triggered_by(cause)]
    return any(type(node.grad_fn).__name__.startswith(("Bmm", "ScaledDotProduct")) for node, _ in reached)


def _coupled_sides(graph: Any, root: nn.Module, width: int) -> dict[tuple[nn.Module, Side], Any]:
    """For each layer and side that `root`'s outputs reach, torch-pruning's item, with `idxs` and `root_idxs`."""
    sides: dict[tuple[nn.Module, Side], Any] = {}
    for item in graph.get_pruning_group(root, graph.get_pruner_of_module(root).prune_out_channels, range(width)).items:
        layer = item.dep.target.module
        if isinstance(layer, NARROWABLE):
            sides[layer, "out" if graph.is_out_channel_pruning_fn(item.dep.handler) else "in"] = item
    return sides


def _can_narrow(layer: nn.Module, side: Side, places: list[int]) -> bool:
    return (is_dense(layer) or is_channelwise(layer)) and max(places) < width_of(layer, side)
