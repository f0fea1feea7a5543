"""Orders one stage's tasks as the pipeline's schedule has them, with its sends and receives."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .graph import Json, parse_type
from .layout import Layout, as_spec
from .program import Slot, Task, in_time_order, needed_for
from .walk import Walk

IN_LOOP = ("forward", "backward", "weights")


@dataclasses.dataclass(frozen=True)
class Stages:
    """This rank's peers: those with the same tiles on the other stages."""

    group: Any
    own: int
    layout: Layout

    def blank(self, port: Json) -> Tensor:
        shape, dtype = parse_type(port["shape"])
        return torch.empty(self.layout.shape(shape, as_spec(port["spec"])), dtype=dtype, device=self.layout.device)

    def send(self, stage: int, tensor: Tensor) -> list[Any]:
        tensor = tensor.to(self.layout.device).contiguous()
        return [(dist.isend(tensor, group=self.group, group_dst=stage), tensor)]

    def receive(self, stage: int, port: Json) -> list[Any]:
        tensor = self.blank(port)
        return [(dist.irecv(tensor, group=self.group, group_src=stage), tensor)]

    def share(self, port: Json, tensor: Tensor | None = None) -> Tensor:
        """Gives every stage the result of one."""
        tensor = self.blank(port) if tensor is None else tensor.contiguous()
        dist.broadcast(tensor, group=self.group, group_src=port["stage"])
        return tensor


def _wait(transfer: tuple[Any, Tensor]) -> Tensor:
    work, tensor = transfer
    work.wait()
    return tensor


class Order:
    """Both ends start a transfer where the whole schedule makes its value, and wait where it is used. As all ranks
    keep to that one order, none can wait for another that waits for it."""

    def __init__(self, walk: Walk, pipeline: Json, stages: Stages) -> None:
        self.tasks: dict[Task, None] = {}
        self._walk, self._stages, self._functions = walk, stages, pipeline["functions"]
        under_way: dict[tuple[int, int], list[Task]] = {}  # by the function and the micro-batch that wait
        for number, trip in pipeline["tasks"]:
            function = self._functions[number]
            self.tasks |= dict.fromkeys(under_way.pop((number, trip), []))
            if function["stage"] == stages.own and function["pass"] in IN_LOOP:
                slots = walk.trips[trip].slots
                self.add(slots[port["value"]] for port in function["outputs"] if port["value"] in slots)
            for transfer in pipeline["transfers"]:
                if transfer["from"] == number:
                    self._transfer(transfer, trip, under_way)

    def add(self, slots: Iterable[Slot]) -> None:
        self.tasks |= dict.fromkeys(in_time_order(needed_for(slots, self.tasks), self.tasks))

    def _slot(self, function: Json, side: str, buffer: int, trip: int) -> Slot:
        [name] = [port["value"] for port in function[side] if port["buffer"] == buffer]
        return (self._walk.trips[trip] if function["pass"] in IN_LOOP else self._walk.outside).slots[name]

    def _transfer(self, transfer: Json, trip: int, under_way: dict[tuple[int, int], list[Task]]) -> None:
        stages, source, target = self._stages, self._functions[transfer["from"]], self._functions[transfer["to"]]
        if source["stage"] == stages.own:
            sent, arrived = self._slot(source, "outputs", transfer["from_buffer"], trip), Slot()
            self.add([sent])
            start = self._walk.task(functools.partial(stages.send, target["stage"]), [sent], 0)
        elif target["stage"] == stages.own:
            arrived = self._slot(target, "inputs", transfer["buffer"], trip)
            start = self._walk.task(functools.partial(stages.receive, source["stage"], transfer), [], 0)
        else:
            return
        self.tasks[start] = None
        under_way.setdefault((transfer["to"], trip), []).append(Task(_wait, start.results, 0, [arrived]))
