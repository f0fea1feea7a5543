"""The module that parallelize returns."""

from __future__ import annotations

import functools
import json
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, Placement

from . import planner
from .capture import Settings, autocast_dtype, capture, state_of
from .execution import Executable
from .graph import Json
from .layout import Layout, Spec
from .lowering import lower
from .signature import Arguments, check_form


class Runner:
    """A model's plans: the first, and one more with the same weights for each other mode in which it is called."""

    def __init__(self, model: nn.Module, arguments: Arguments, layout: Layout, settings: Settings) -> None:
        self.kind = class_of(model)
        self.layout, self.settings, self.form = layout, settings, arguments.form
        self.input_specs = _specs_of(arguments.tensors, layout)
        self.whole_outputs = not self.input_specs
        self.weight_specs = _specs_of(dict(model.named_parameters()), layout)
        self.plan_text = ""
        self.input_placements: dict[str, tuple[Placement, ...]] = {}
        self.compile_options: dict[str, Any] | None = None
        self._by_mode: dict[Any, Executable] = {}
        self._by_graph: dict[str, str] = {}

    def __deepcopy__(self, memo: Any) -> Runner:
        """It holds no weights, so copies of a module can share it."""
        return self

    def plan_first(
        self,
        model: nn.Module,
        arguments: Arguments,
        options: Sequence[str],
        stored: planner.PathLike | None,
        files: dict[str, str],
    ) -> None:
        executable = self._plan(model, arguments, options, stored, files)
        step, specs = executable.step, executable.lowered.argument_specs
        [self.plan_text] = self._by_graph.values()
        for name, spec in self.weight_specs.items():
            if specs[step.weights[name]] != spec:
                raise ValueError(f"{name} is already a DTensor, and the plan places it otherwise")
        self.weight_specs = {name: specs[value] for name, value in step.weights.items()}
        self.input_placements = {name: self.layout.placements(specs[value]) for name, value in step.inputs.items()}

    def call(self, model: nn.Module, args: Any, kwargs: Any) -> Any:
        arguments = arguments_of(model, args, kwargs)
        check_form(self.form, arguments.form)
        executable = self._by_mode.get(self._mode(model, arguments)) or self._plan_another(model, arguments)
        state, step = state_of(model), executable.step
        for name, value in step.weights.items():
            if not isinstance(state.get(name), DTensor) or state[name].dtype != value.dtype:
                raise ValueError(f"{name} was replaced or cast after planning; do that before parallelize")
        inputs = arguments.tensors
        tensors = [*(state[name] for name in (*step.weights, *step.buffers)), *(inputs[name] for name in step.inputs)]
        return executable(tensors, self.compile_options)

    def _mode(self, model: nn.Module, arguments: Arguments) -> Any:
        tensors = (*model.parameters(), *arguments.tensors.values()) if torch.is_grad_enabled() else ()
        training = tuple(module.training for module in model.modules())
        return training, tuple(t.requires_grad for t in tensors), autocast_dtype(self.layout.device.type)

    def _plan_another(self, model: nn.Module, arguments: Arguments) -> Executable:
        """On the first plan's hardware. Its other options may name values that this graph lacks."""
        first = json.loads(self.plan_text)
        chosen = first["options"]
        options = [f"--{key}={chosen[key]}" for key in ("remat", "overlap") if chosen.get(key)]
        if not chosen.get("soft_budget"):
            options.append(f"--memory-budget={chosen.get('memory_budget') or 'none'}")
        return self._plan(model, arguments, options, None, {"--profile": json.dumps(first["profile"])})

    def _plan(
        self,
        model: nn.Module,
        arguments: Arguments,
        options: Sequence[str],
        stored: planner.PathLike | None,
        files: dict[str, str],
    ) -> Executable:
        step = capture(model, self.kind, arguments, self.settings, self.layout.device.type)
        key = planner.digest(step.document({}, self.whole_outputs))
        if key not in self._by_graph:
            pins = {step.weights[name]: spec for name, spec in self.weight_specs.items()}
            pins |= {step.inputs[name]: spec for name, spec in self.input_specs.items()}
            # A split output's gradient arrives split like it.
            ties = [] if stored or self.whole_outputs else step.cotangent_ties()
            document = step.document(pins, self.whole_outputs)
            self._by_graph[key] = planner.agreed_plan(document, self.layout, [*ties, *options], stored, files)
        lowered = lower(step, json.loads(self._by_graph[key]), self.layout)
        executable = self._by_mode[self._mode(model, arguments)] = Executable(
            step, lowered, self.layout, self.whole_outputs
        )
        return executable


def _specs_of(tensors: dict[str, Tensor], layout: Layout) -> dict[str, Spec]:
    return {name: layout.spec_of(name, t) for name, t in tensors.items() if isinstance(t, DTensor)}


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
        return self._shardplan.call(self, args, kwargs)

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
        self._shardplan.compile_options = options


@functools.cache
def planned_class(kind: type) -> type[Planned]:
    return type(kind.__name__, (Planned, kind), {})
