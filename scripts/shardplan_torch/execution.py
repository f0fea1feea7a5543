"""A planned step as one node of autograd."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from .graph import Value
from .layout import Layout, Spec
from .lowering import Lowered
from .step import Step


@dataclasses.dataclass(frozen=True, eq=False)
class Executable:
    step: Step
    lowered: Lowered
    layout: Layout
    whole_outputs: bool

    def __call__(self, tensors: Mapping[Value, Tensor], compile_options: dict[str, Any] | None) -> Any:
        outputs = _Node.apply(self, compile_options, *(tensors[value] for value in self.lowered.arguments))
        made = dict(zip(self.lowered.outputs, outputs, strict=True))
        return pytree.tree_unflatten([made.get(*item) for item in self.step.returned.items()], self.step.structure)

    @functools.cached_property
    def weight_count(self) -> int:
        """They are the first arguments."""
        return len(self.lowered.arguments) - len(self.step.buffers) - len(self.step.inputs)

    def forward(self, tensors: Sequence[Tensor], options: dict[str, Any] | None) -> tuple[list[Tensor], list[Tensor]]:
        """The outputs, and what the backward pass needs."""
        step, layout, lowered = self.step, self.layout, self.lowered
        given = dict(zip(lowered.arguments, tensors))
        changed = [step.buffers[name] for name in step.changes]
        tiles = [layout.local(t, lowered.arguments[value]).detach() for value, t in given.items()]
        # The backward pass may need a buffer as it was.
        tiles = [tile.clone() if value in changed else tile for value, tile in zip(given, tiles)]
        taken = _storages(tiles)
        results = lowered.forward.run(tiles, options)
        count = len(lowered.outputs)
        for value, new in zip(changed, results[count:]):
            given[value].copy_(new)
        outputs = []
        for (name, spec), tile in zip(lowered.outputs.items(), _owned(results[:count], taken)):
            is_plain = not spec or (self.whole_outputs and name in step.principal)
            outputs.append(tile if is_plain else layout.wrap(tile, spec))
        return outputs, results[count + len(changed) :]

    def cotangents(self, gradients: Sequence[Tensor | None]) -> list[Tensor]:
        layout, tiles = self.layout, []
        for name, gradient in zip(self.lowered.outputs, gradients):
            value = self.step.cotangents.get(name)
            if value is None and gradient is not None:
                raise RuntimeError(
                    f"a gradient arrived for {name}, but the plan differentiates only the loss; "
                    "pass differentiate_all=True to parallelize"
                )
            if value is not None:
                zeros = torch.zeros((), dtype=value.dtype, device=layout.device).expand(value.shape)
                tiles.append(layout.local(zeros if gradient is None else gradient, self.lowered.cotangents[name]))
        return tiles

    def backward(self, tiles: list[Tensor], distributed: Sequence[bool], options: dict[str, Any] | None) -> Any:
        lowered = self.lowered
        taken = _storages(tiles[len(tiles) - len(lowered.cotangents) :])
        made = dict(zip(lowered.gradients, _owned(lowered.backward.run(tiles, options), taken)))
        return [
            self._gradient(made[value], lowered.gradients[value], wraps) if value in made else None
            for value, wraps in zip(lowered.arguments, distributed)
        ]

    def _gradient(self, tile: Tensor, spec: Spec, wraps: bool) -> Tensor:
        if wraps:
            return self.layout.wrap(tile, spec)
        return self.layout.wrap(tile, spec).full_tensor() if any(spec) else tile


def _storages(tensors: Sequence[Tensor]) -> set[int]:
    return {t.untyped_storage()._cdata for t in tensors}


def _owned(tensors: Sequence[Tensor], taken: set[int]) -> list[Tensor]:
    """Dense, and each with memory of its own, as the caller may write into them. Clipping does, into gradients."""
    owned = []
    for tensor in tensors:
        is_own = tensor.is_contiguous() and taken.isdisjoint(_storages([tensor]))
        owned.append(tensor.detach() if is_own else tensor.clone(memory_format=torch.contiguous_format))
        taken |= _storages(owned[-1:])
    return owned


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, executable: Executable, options: dict[str, Any] | None, *tensors: Tensor) -> Any:
        with torch.autocast(executable.layout.device.type, enabled=False):
            outputs, saved = executable.forward(tensors, options)
        ctx.executable, ctx.options = executable, options
        ctx.distributed = [isinstance(t, DTensor) for t in tensors]
        # The weights are saved only so that autograd notices if they change before the backward pass.
        ctx.save_for_backward(*tensors[: executable.weight_count], *saved)
        ctx.set_materialize_grads(False)
        named = zip(executable.lowered.outputs, outputs)
        ctx.mark_non_differentiable(*(t for name, t in named if name not in executable.step.differentiable))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("a planned backward pass cannot itself be differentiated (create_graph=True)")
        executable: Executable = ctx.executable
        tiles = [*ctx.saved_tensors[executable.weight_count :], *executable.cotangents(gradients)]
        ctx.maybe_clear_saved_tensors()
        with torch.autocast(executable.layout.device.type, enabled=False):
            return None, None, *executable.backward(tiles, ctx.distributed, ctx.options)
