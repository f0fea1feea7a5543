"""A model's plans: the first, and one more with the same weights for each other mode in which it is called."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Placement

from .capture import Settings, autocast_dtype, capture, copy_with, state_of
from .execution import Executable
from .graph import Json
from .layout import Layout, Spec, as_spec
from .lowering import lower
from .planner import Request, agreed_plan, digest
from .signature import Arguments, check_form
from .stages import Stages

# What a plan for another mode takes from the first. Other options may name values that its graph lacks.
INHERITED = ("remat", "overlap", "pipeline_axis", "schedule", "chunks", "cuts")


class Runner:
    def __init__(
        self, model: nn.Module, kind: Any, arguments: Arguments, mesh: DeviceMesh, settings: Settings, request: Request
    ) -> None:
        self.kind, self.settings, self.form = kind, settings, arguments.form
        self.world = self.layout = Layout(mesh)  # the second is of this rank's stage
        self.stages: Stages | None = None
        axis = request.pipeline_axis()
        if axis and self.world.sizes.get(axis, 1) > 1:
            self.layout = self.world.without(axis)
            self.stages = Stages(self.world.group([axis]), self.world.coordinate[axis], self.layout)
        self.compile_options: dict[str, Any] | None = None
        self._input_pins = self._specs_of(arguments.tensors)
        self._weight_pins = self._specs_of(dict(model.named_parameters()))
        self._by_mode: dict[Any, Executable] = {}
        self._by_graph: dict[str, str] = {}
        self._lent: dict[Executable, dict[str, Json]] = {}  # the first plan's entries of the weights that it borrows
        # A stage's module lacks the other stages' weights, which a capture needs.
        self._whole_model = _without_data(model) if self.stages else None

        executable = self._plan(model, arguments, request)
        [self.plan_text] = self._by_graph.values()
        self.weight_specs = _weight_specs(executable)  # of those on this stage
        for name, spec in self._weight_pins.items():
            if self.weight_specs.get(name) != spec:
                raise ValueError(f"{name} is already a DTensor, and the plan places it otherwise")
        planned = {entry["name"]: as_spec(entry["spec"]) for entry in json.loads(self.plan_text)["inputs"]}
        self._weight_pins = {name: planned[value.name] for name, value in executable.step.weights.items()}
        self.input_placements: dict[str, tuple[Placement, ...]] = {
            name: self.layout.placements(executable.lowered.arguments[value])
            for name, value in executable.step.inputs.items()
        }

    def __deepcopy__(self, memo: Any) -> Runner:
        """It holds no weights, so copies of a module can share it."""
        return self

    def call(self, model: nn.Module, arguments: Arguments) -> Any:
        check_form(self.form, arguments.form)
        state = state_of(model)
        if self._whole_model is not None:
            for module, twin in zip(model.modules(), self._whole_model.modules(), strict=True):
                twin.training = module.training
            for name, weight in model.named_parameters():
                self._whole_model.get_parameter(name).requires_grad_(weight.requires_grad)
            model = self._whole_model
        executable = self._by_mode.get(self._mode(model, arguments)) or self._plan_another(model, arguments)
        step = executable.step
        for name in self.weight_specs:
            if not isinstance(state.get(name), DTensor) or state[name].dtype != step.weights[name].dtype:
                raise ValueError(f"{name} was replaced or cast after planning; do that before parallelize")
        state |= {name: self._borrowed(port, state.get(name)) for name, port in self._lent.get(executable, {}).items()}
        tensors = {value: state[name] for name, value in (step.weights | step.buffers).items() if name in state}
        return executable(
            tensors | {step.inputs[name]: t for name, t in arguments.tensors.items()}, self.compile_options
        )

    def _specs_of(self, tensors: dict[str, Tensor]) -> dict[str, Spec]:
        return {name: self.layout.spec_of(name, t) for name, t in tensors.items() if isinstance(t, DTensor)}

    def _mode(self, model: nn.Module, arguments: Arguments) -> Any:
        tensors = (*model.parameters(), *arguments.tensors.values()) if torch.is_grad_enabled() else ()
        training = tuple(module.training for module in model.modules())
        return training, tuple(t.requires_grad for t in tensors), autocast_dtype(self.layout.device.type)

    def _plan_another(self, model: nn.Module, arguments: Arguments) -> Executable:
        first = json.loads(self.plan_text)
        chosen = first["options"]
        options = [f"--{key.replace('_', '-')}={chosen[key]}" for key in INHERITED if chosen.get(key)]
        options.append(f"--accumulate={first.get('micro_batches', 1) if 'accumulate' in chosen or self.stages else 1}")
        if not chosen.get("soft_budget"):
            options.append(f"--memory-budget={chosen['memory_budget']}")
        request = Request(options, files={"--profile": json.dumps(first["profile"])})
        executable = self._plan(model, arguments, request)
        step, lowered = executable.step, executable.lowered
        lacking = [name for name in _weight_specs(executable) if name not in self.weight_specs]
        if any(self.world.from_all_ranks(any(step.weights[name] in lowered.gradients for name in lacking))):
            del self._by_mode[self._mode(model, arguments)]
            raise ValueError("in this mode the model is cut otherwise, and would update weights on another stage")
        lent = {name for names in self.world.from_all_ranks(lacking) for name in names}
        ports = {entry["name"]: entry for entry in first["inputs"]}
        self._lent[executable] = {name: ports[x.name] for name, x in step.weights.items() if name in lent}
        return executable

    def _borrowed(self, port: Json, weight: Tensor | None) -> Tensor:
        """Another mode may read a weight on a stage that does not keep it, as inference does a tied one."""
        assert self.stages
        spec = as_spec(port["spec"])
        with torch.no_grad():
            tile = self.stages.share(
                port, self.layout.local(weight, spec) if port["stage"] == self.stages.own else None
            )
        return self.layout.wrap(tile, spec) if weight is None else weight

    def _plan(self, model: nn.Module, arguments: Arguments, request: Request) -> Executable:
        step = capture(model, self.kind, arguments, self.settings, self.layout.device.type)
        whole_outputs = not self._input_pins
        key = digest(step.document({}, whole_outputs))
        if key not in self._by_graph:
            pins = {step.weights[name]: spec for name, spec in self._weight_pins.items()}
            pins |= {step.inputs[name]: spec for name, spec in self._input_pins.items()}
            if not whole_outputs:
                request = dataclasses.replace(request, options=[*step.cotangent_ties(), *request.options])
            self._by_graph[key] = agreed_plan(step.document(pins, whole_outputs), self.world, request)
        lowered = lower(step, json.loads(self._by_graph[key]), self.layout, self.stages)
        executable = self._by_mode[self._mode(model, arguments)] = Executable(step, lowered, self.layout, whole_outputs)
        return executable


def _weight_specs(executable: Executable) -> dict[str, Spec]:
    specs = executable.lowered.arguments
    return {name: specs[value] for name, value in executable.step.weights.items() if value in specs}


def _without_data(model: nn.Module) -> nn.Module:
    blanks = {name: torch.empty(t.shape, dtype=t.dtype, device="meta") for name, t in state_of(model).items()}
    blanks |= {name: nn.Parameter(blanks[name], weight.requires_grad) for name, weight in model.named_parameters()}
    return copy_with(model, blanks)
