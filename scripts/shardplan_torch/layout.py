"""A plan's specs on a DeviceMesh: this rank's tile of an array, and DTensor's placements for it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Placement, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard
from torch.utils._python_dispatch import _disable_current_modes

from .graph import Shape

Spec = tuple[tuple[str, ...], ...]  # for each dimension the axes that split it, major first
AXIS_NAMES = "xyzwv"


def whole(rank: int) -> Spec:
    return ((),) * rank


def as_spec(lists: Iterable[Iterable[str]]) -> Spec:
    return tuple(map(tuple, lists))


class Layout:
    """Every rank of the mesh must make it, as that creates the process groups."""

    def __init__(self, mesh: DeviceMesh) -> None:
        coordinate = mesh.get_coordinate()
        if coordinate is None:
            raise ValueError(f"rank {dist.get_rank()} is not in the mesh")
        names = mesh.mesh_dim_names or tuple(AXIS_NAMES[: mesh.ndim])
        self.mesh = mesh
        self.sizes = dict(zip(names, mesh.shape, strict=True))
        self.coordinate = dict(zip(names, coordinate))
        with _disable_current_modes():
            self.device = torch.empty(0, device=mesh.device_type).device
            ranks = mesh.mesh.flatten().tolist()
            if ranks != sorted(ranks):
                raise ValueError("the mesh's ranks must be in rising order, as init_device_mesh gives them")
            named = mesh if mesh.mesh_dim_names else DeviceMesh(mesh.device_type, mesh.mesh, mesh_dim_names=names)
            self._named = named
            split = [name for name in names if self.sizes[name] > 1]
            self._groups = {
                axes: named.get_group(axes[0]) if len(axes) == 1 else named[axes]._flatten().get_group()
                for count in range(1, len(split) + 1)
                for axes in itertools.combinations(split, count)
            }
        self.first_rank: int = ranks[0]
        self.everyone = self._groups.get(tuple(split))  # None if this rank is alone

    def in_order(self, axes: Iterable[str]) -> tuple[str, ...]:
        """The order of the ranks in the axes' group, major first."""
        return tuple(name for name in self.sizes if name in set(axes) and self.sizes[name] > 1)

    def group(self, axes: Iterable[str]) -> Any:
        return self._groups[self.in_order(axes)]

    def without(self, axis: str) -> Layout:
        """Of the ranks that have this rank's place on the axis."""
        if len(self.sizes) == 1:
            raise ValueError(f"the mesh needs another axis beside {axis}, even if of size 1")
        with _disable_current_modes():
            return Layout(self._named[tuple(name for name in self.sizes if name != axis)])

    def tiles(self, axes: Iterable[str]) -> int:
        return math.prod(self.sizes[axis] for axis in axes)

    def index(self, axes: Iterable[str], coordinate: dict[str, int] | None = None) -> int:
        """Of this rank's tile, or another's, among those that the axes make."""
        index = 0
        for axis in axes:
            index = index * self.sizes[axis] + (coordinate or self.coordinate)[axis]
        return index

    def shape(self, shape: Sequence[int], spec: Spec) -> Shape:
        if any(size % self.tiles(axes) for size, axes in zip(shape, spec, strict=True)):
            raise ValueError(f"{list(shape)} does not split evenly as {[list(axes) for axes in spec]}")
        return tuple(size // self.tiles(axes) for size, axes in zip(shape, spec))

    def starts(self, shape: Sequence[int], spec: Spec) -> Shape:
        return tuple(size * self.index(axes) for size, axes in zip(self.shape(shape, spec), spec))

    def cut(self, tensor: Tensor, spec: Spec) -> Tensor:
        """A view of this rank's tile of a whole tensor."""
        for dim, (start, size) in enumerate(zip(self.starts(tensor.shape, spec), self.shape(tensor.shape, spec))):
            tensor = tensor.narrow(dim, start, size)
        return tensor

    def placements(self, spec: Spec) -> tuple[Placement, ...]:
        """DTensor splits in the mesh's order. An axis that a later one is major to takes strided pieces."""
        names = list(self.sizes)
        placements: dict[str, Placement] = {name: Replicate() for name in names}
        for dim, axes in enumerate(spec):
            for i, axis in enumerate(axes):
                pieces = self.tiles(major for major in axes[:i] if names.index(major) > names.index(axis))
                placements[axis] = _StridedShard(dim, split_factor=pieces) if pieces > 1 else Shard(dim)
        return tuple(placements.values())

    def spec_of(self, name: str, tensor: DTensor) -> Spec:
        if tensor.device_mesh != self.mesh:
            raise ValueError(f"{name} is a DTensor on another mesh than the plan's")
        used = {axis: p for axis, p in zip(self.sizes, tensor.placements) if self.sizes[axis] > 1}
        by_dim = [[axis for axis, p in used.items() if getattr(p, "dim", None) == d] for d in range(tensor.ndim)]
        for spec in itertools.product(*map(itertools.permutations, by_dim)):
            if all(used.get(axis, p) == p for axis, p in zip(self.sizes, self.placements(spec))):
                self.shape(tensor.shape, spec)
                return spec
        raise ValueError(f"{name} has the placements {tensor.placements}; only Shard and Replicate can be planned")

    def wrap(self, local: Tensor, spec: Spec) -> DTensor:
        shape = torch.Size(size * self.tiles(axes) for size, axes in zip(local.shape, spec))
        stride = torch._prims_common.make_contiguous_strides_for(shape)
        return DTensor.from_local(local, self.mesh, self.placements(spec), run_check=False, shape=shape, stride=stride)

    def local(self, tensor: Tensor, spec: Spec) -> Tensor:
        """This rank's tile of a whole tensor, or of a DTensor however it lies."""
        if not isinstance(tensor, DTensor):
            return self.cut(tensor, spec).to(self.device)
        placements = self.placements(spec)
        placed = tensor if tensor.placements == placements else tensor.redistribute(self.mesh, placements)
        local: Tensor = placed.to_local()
        return local.wait() if hasattr(local, "wait") else local

    @property
    def is_alone(self) -> bool:
        """Whether there is nobody to agree with. Fake ranks only pretend to communicate."""
        return self.everyone is None or dist.get_backend(self.everyone) == "fake"

    def from_first_rank(self, item: Any) -> Any:
        items = [item]
        if not self.is_alone:
            dist.broadcast_object_list(items, self.first_rank, self.everyone)
        return items[0]

    def from_all_ranks(self, item: Any) -> list[Any]:
        items = [item] * (1 if self.is_alone else self.mesh.size())
        if not self.is_alone:
            dist.all_gather_object(items, item, self.everyone)
        return items
