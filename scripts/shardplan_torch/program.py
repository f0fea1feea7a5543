"""Straight-line code for one rank, which frees each tensor after its last use."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx


@dataclasses.dataclass(eq=False)
class Slot:
    """A tensor on this rank."""

    task: Task | None = None  # that makes it; None for an argument


@dataclasses.dataclass(eq=False)
class Task:
    function: Callable[..., Any]
    operands: list[Slot]
    time: float  # when the plan runs it, as a position in its schedule
    results: list[Slot] = dataclasses.field(default_factory=list)
    number: int = dataclasses.field(default_factory=itertools.count().__next__)  # breaks ties alike on every rank


def needed_for(slots: Iterable[Slot], done: Container[Task] = ()) -> set[Task]:
    tasks: set[Task] = set()
    pending = list(slots)
    while pending:
        task = pending.pop().task
        if task and task not in tasks and task not in done:
            tasks.add(task)
            pending += task.operands
    return tasks


def in_time_order(tasks: set[Task], done: Container[Task] = ()) -> list[Task]:
    """A task that is needed before its time runs then."""
    ordered: dict[Task, None] = {}
    pending = sorted(tasks, key=lambda task: (task.time, task.number), reverse=True)
    while pending:
        sources = [slot.task for slot in pending[-1].operands if slot.task]
        missing = [task for task in sources if task not in ordered and task not in done]
        if missing:
            pending.append(missing[0])
        else:
            ordered[pending.pop()] = None
    return list(ordered)


class Program:
    def __init__(self, arguments: Sequence[Slot], tasks: Sequence[Task], results: Sequence[Slot]) -> None:
        self._arguments, self._results = arguments, results
        last_reader = {slot: task for task in tasks for slot in (*task.results, *task.operands)}
        dying: dict[Task, list[Slot]] = {task: [] for task in tasks}
        for slot in last_reader.keys() - set(results):
            dying[last_reader[slot]].append(slot)
        self._tasks = list(dying.items())
        self._compiled: Callable[..., list[Tensor]] | None = None

    def run(self, tensors: list[Tensor], compile_options: dict[str, Any] | None) -> list[Tensor]:
        """Empties the list, so that its tensors can be freed on the way."""
        if compile_options is None:
            return self._interpret(tensors)
        if self._compiled is None:
            examples = [t.detach() for t in tensors]  # distinct, even if one tensor is passed twice
            traced = make_fx(lambda *t: self._interpret(list(t)), tracing_mode="fake", _allow_non_fake_inputs=True)
            self._compiled = _boxed(traced(*examples), compile_options)
        return self._compiled(tensors)

    def _interpret(self, tensors: list[Tensor]) -> list[Tensor]:
        held = dict(zip(self._arguments, tensors, strict=True))
        tensors.clear()
        for task, dying in self._tasks:
            made = task.function(*[held[slot] for slot in task.operands])
            held.update(zip(task.results, [made] if isinstance(made, Tensor) else made, strict=True))
            del made
            for slot in dying:
                del held[slot]
        return [held[slot] for slot in self._results]


def _boxed(module: torch.fx.GraphModule, options: dict[str, Any]) -> Callable[[list[Tensor]], list[Tensor]]:
    """Dynamo lets go of the items of a list that is marked as autograd's own are."""
    module.graph.set_codegen(torch.fx.graph._BoxedCodeGen())
    module.recompile()
    torch._dynamo.utils.set_locals_to_steal(module, ["args_list"])
    compiled: Callable[[list[Tensor]], list[Tensor]] = torch.compile(module, **{"dynamic": False} | options)
    return compiled
