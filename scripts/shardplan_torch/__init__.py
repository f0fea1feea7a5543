"""Runs a PyTorch model under a plan of shardplan's. See shardplan-torch(7)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.distributed.device_mesh import DeviceMesh

from . import weights
from .capture import Settings, capture
from .errors import CaptureError, ShardplanError
from .module import Planned, arguments_of, class_of, planned_class
from .planner import PathLike, Request, graph_text
from .runner import Runner

__all__ = ["CaptureError", "Planned", "ShardplanError", "parallelize", "save_graph"]


def parallelize(
    model: nn.Module,
    *examples: Any,
    mesh: DeviceMesh,
    kwargs: Mapping[str, Any] | None = None,
    options: Sequence[str] = (),
    plan: PathLike | None = None,
    like: Planned | PathLike | None = None,
    compute_dtype: torch.dtype | None = None,
    optimizer_states: int = 2,
    differentiate_all: bool = False,
    init: weights.Initialiser | None = None,
) -> Planned:
    """Plans `model(*examples, **kwargs)` and its backward pass. Every rank of the mesh must call it.

    options: words for shardplan's command line, such as ["--profile", "h100", "--memory-budget", "70GiB"].
    plan: a stored plan to check and run, in place of solving.
    like: a planned module or a stored plan. Weights and inputs of the same name and shape are placed as there.
    compute_dtype: weights and floating-point inputs are cast to this where they are used.
    optimizer_states: how many tensors like a weight the optimizer keeps: 2 for Adam, 1 for momentum.
    differentiate_all: plan for gradients of all outputs, even if one is called "loss".
    init: initialises one module of a model from the meta device, as for Module.apply.
    """
    if isinstance(options, str):
        raise TypeError("options is a list of words, such as ['--profile', 'h100']")
    if plan is not None and (options or like is not None):
        raise ValueError("a stored plan carries its own options")
    if isinstance(model, Planned) and model._shardplan.stages:
        raise ValueError("a stage of a pipeline cannot be planned again")
    files = {"--like": like._shardplan.plan_text} if isinstance(like, Planned) else {}
    if like is not None and not isinstance(like, Planned):
        options = [f"--like={Path(like)}", *options]
    arguments = arguments_of(model, examples, kwargs or {})
    settings = Settings(compute_dtype, optimizer_states, differentiate_all)
    runner = Runner(model, class_of(model), arguments, mesh, settings, Request(options, plan, files))
    planned = weights.placed(model, runner.weight_specs, runner.layout, runner.world, init)
    planned.__class__ = planned_class(runner.kind)
    assert isinstance(planned, Planned)
    planned._shardplan = runner
    return planned


def save_graph(
    model: nn.Module,
    *examples: Any,
    path: PathLike,
    kwargs: Mapping[str, Any] | None = None,
    compute_dtype: torch.dtype | None = None,
    optimizer_states: int = 2,
    differentiate_all: bool = False,
) -> None:
    """Writes the graph that `parallelize` would plan, for `shardplan --target torch`. It needs no devices."""
    settings = Settings(compute_dtype, optimizer_states, differentiate_all)
    step = capture(model, class_of(model), arguments_of(model, examples, kwargs or {}), settings, "cpu")
    Path(path).write_text(graph_text(step.document({}, whole_outputs=True)), encoding="utf-8")
