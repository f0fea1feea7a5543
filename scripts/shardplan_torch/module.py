"""The module that parallelize returns."""

from __future__ import annotations

import functools
import json
import types
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, Placement

from . import planner
from .graph import Json
from .runner import Runner
from .signature import Arguments


def arguments_of(model: nn.Module, args: Any, kwargs: Any) -> Arguments:
    return Arguments.of(types.MethodType(class_of(model).forward, model), args, kwargs)


def class_of(model: nn.Module) -> Any:
    """The one that the user wrote."""
    if "forward" in vars(model):
        raise TypeError("the model's forward was replaced on the instance; pass the model as its class defines it")
    return model._shardplan.kind if isinstance(model, Planned) else type(model)


class Planned(nn.Module):  # type: ignore[misc]
    """A copy of a model, and still of its class, that runs a plan. Call it as the original."""

    _shardplan: Runner

    @torch.compiler.disable
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._shardplan.call(self, arguments_of(self, args, kwargs))

    @property
    def plan(self) -> Json:
        """The plan's JSON, as shardplan-plan(5) describes it."""
        plan: Json = json.loads(self._shardplan.plan_text)
        return plan

    @property
    def input_placements(self) -> dict[str, tuple[Placement, ...]]:
        """By argument, the placements in which a DTensor is taken without communication."""
        return dict(self._shardplan.input_placements)

    def save(self, path: planner.PathLike) -> None:
        """Stores the plan, for review and for `parallelize(..., plan=path)`."""
        Path(path).write_text(self._shardplan.plan_text, encoding="utf-8")

    def compile(self, **options: Any) -> None:
        """Has torch.compile, with these options, compile this rank's forward and backward pass when they next run."""
        if self._shardplan.stages:
            raise ValueError("the sends and receives of a pipeline cannot be compiled")
        self._shardplan.compile_options = options

    def clip_grad_norm_(self, max_norm: float) -> Tensor:
        """As torch.nn.utils.clip_grad_norm_, which would see only one stage of a pipeline."""
        runner = self._shardplan
        norm = nn.utils.get_total_norm([weight.grad for weight in self.parameters() if weight.grad is not None])
        norm = norm.full_tensor() if isinstance(norm, DTensor) else norm.to(runner.layout.device)
        if runner.stages:
            norm = norm.square()
            dist.all_reduce(norm, group=runner.stages.group)
            norm = norm.sqrt()
        nn.utils.clip_grads_with_norm_(self.parameters(), max_norm, norm)
        return norm


@functools.cache
def planned_class(kind: type) -> type[Planned]:
    return type(kind.__name__, (Planned, kind), {})
