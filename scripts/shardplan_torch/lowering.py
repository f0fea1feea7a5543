"""From a step and its plan to this rank's two programs, in the order of the plan's schedule."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from .collectives import Move
from .graph import Json, Op, Tile, Value
from .layout import Layout, Spec, as_spec
from .program import Program, Slot, Task, needed_for
from .step import Step


@dataclasses.dataclass(frozen=True)
class Lowered:
    forward: Program  # from weights, buffers and inputs to outputs, changes of buffers, and what is saved
    backward: Program  # from what is saved and the cotangents to the gradients
    argument_specs: dict[Value, Spec]
    result_specs: list[Spec]  # by Step.results


def lower(step: Step, plan: Json, layout: Layout) -> Lowered:
    walk = _Walk(step, plan, layout)
    results = [
        walk.operand("return", i, entry["name"], len(plan["shardings"])) for i, entry in enumerate(plan["outputs"])
    ]
    count = len(results) - len(step.gradients)
    outputs, gradients = results[:count], results[count:]
    for_outputs, needed = needed_for(outputs), needed_for(results)
    cotangents = [walk.slots[value.name] for value in step.cotangents.values()]
    first: list[Task] = []
    second: list[Task] = []
    late = set(cotangents)
    for task in _in_time_order([task for task in walk.tasks if task in needed]):
        # Autograd must not be handed a tensor that is still on its way, so a collective counts when it is waited for.
        ends = walk.waits.get(task, task).time
        is_late = task not in for_outputs and (ends >= walk.turn or not late.isdisjoint(task.operands))
        (second if is_late else first).append(task)
        late.update(task.results if is_late else ())
    reads = [*(slot for task in second for slot in task.operands), *gradients]
    saved = list(dict.fromkeys(slot for slot in reads if slot not in late))
    arguments = [*step.weights.values(), *step.buffers.values(), *step.inputs.values()]
    specs = {entry["name"]: as_spec(entry["spec"]) for entry in plan["inputs"]}
    return Lowered(
        Program([walk.slots[value.name] for value in arguments], first, outputs + saved),
        Program(saved + cotangents, second, gradients),
        {value: specs[value.name] for value in (*arguments, *step.cotangents.values())},
        [as_spec(entry["spec"]) for entry in plan["outputs"]],
    )


def _in_time_order(tasks: list[Task]) -> list[Task]:
    """A task that is needed before its time runs then."""
    ordered: dict[Task, None] = {}
    pending = sorted(tasks, key=lambda task: task.time)[::-1]
    while pending:
        missing = [slot.task for slot in pending[-1].operands if slot.task and slot.task not in ordered]
        if missing:
            pending.append(missing[0])
        else:
            ordered[pending.pop()] = None
    return list(ordered)


class _Walk:
    """Makes a task for each instruction of the plan, and two for each collective."""

    def __init__(self, step: Step, plan: Json, layout: Layout) -> None:
        self.layout = layout
        self.tasks: list[Task] = []
        self.waits: dict[Task, Task] = {}  # by the task that issues
        self.slots: dict[str, Slot] = {}  # by the name of a value, in its own spec
        self.turn = float(len(plan["shardings"]))  # the time at which the backward pass starts
        self._entries = {entry["name"]: entry for entry in plan["shardings"]}
        self._times = {name: time for time, name in enumerate([*self._entries, "return"])}
        self._captured = {value.name: value for op in step.graph.ops for value in op.results}
        self._values: dict[str, Value] = {}  # the captured one that each of the plan's stands for
        self._reshards: list[Json] = plan["reshards"]
        self._reshard_slots: dict[int, Slot] = {}
        self._reshard_of: dict[tuple[str, int], int] = {}  # by user and operand
        self._continues: list[int | None] = []  # by reshard
        ends: dict[tuple[str, Spec], int] = {}
        for number, reshard in enumerate(self._reshards):
            self._continues.append(ends.get((reshard["value"], as_spec(reshard["from"]))))
            ends[reshard["value"], as_spec(reshard["to"])] = number
            self._reshard_of |= {(user["name"], user["operand"]): number for user in reshard["users"]}
        entries, time = plan["shardings"], 0
        while time < len(entries):
            head = entries[time]
            if head["op"] == "opt-barrier":
                count = len(head["operands"])
                self._barrier(entries[time : time + count], time)
            else:
                count = len(self._original(head).op.results)
                self._instruction(entries[time : time + count], time)
            time += count

    def _task(self, function: Callable[..., Any], operands: list[Slot], time: float, count: int = 1) -> Task:
        task = Task(function, operands, time)
        task.results = [Slot(task) for _ in range(count)]
        self.tasks.append(task)
        return task

    def _original(self, entry: Json) -> Value:
        """A recomputed value is a copy of one that was captured."""
        if entry["name"] in self._captured:
            return self._captured[entry["name"]]
        if "clone_of" in entry:
            return self._original(self._entries[entry["clone_of"]])
        if "copy_of" in entry:
            return self._captured[entry["copy_of"]]
        raise ValueError(f"the plan's {entry['name']} is not of this model")

    def _barrier(self, entries: list[Json], time: int) -> None:
        """It only keeps the planner from sharing resharded copies across it."""
        head = entries[0]
        for i, (entry, operand) in enumerate(zip(entries, head["operands"])):
            self._values[entry["name"]] = self._values[operand]
            self.slots[entry["name"]] = self.operand(head["name"], i, operand, time)
        self.turn = min(self.turn, time)

    def _instruction(self, entries: list[Json], time: int) -> None:
        """`entries` has one for each of its results."""
        head = entries[0]
        values = [self._original(entry) for entry in entries]
        self._values |= {entry["name"]: value for entry, value in zip(entries, values)}
        op = values[0].op
        if op.run is None:
            self.slots[head["name"]] = Slot()
            return
        if op.origin.backward:
            self.turn = min(self.turn, time)
        steps = head.get("steps", [])
        if any(len(entries) > 1 or step["collective"] not in ("all-reduce", "reduce-scatter") for step in steps):
            raise ValueError(f"{head['name']} is pinned to a spec that its op cannot give; pin its user instead")
        scattered = [axis for step in steps if step["collective"] == "reduce-scatter" for axis in step["axes"]]
        spec = tuple(tuple(axis for axis in axes if axis not in scattered) for axes in head["spec"])
        operands = [self.operand(head["name"], i, head["operands"][i], time) for i in op.reads]
        task = self._task(functools.partial(op.run, self._tile(op, head, spec)), operands, time, len(entries))
        self.slots |= {entry["name"]: slot for entry, slot in zip(entries, task.results)}
        reducer = op.attributes.get("to_apply", "add")
        self.slots[head["name"]] = self._moved(task.results[0], values[0], spec, steps, time, reducer)

    def _tile(self, op: Op, entry: Json, spec: Spec) -> Tile:
        layout, shape = self.layout, op.results[0].shape
        starts = tuple(layout.starts(op.operands[i].shape, as_spec(entry["operand_specs"][i])) for i in op.reads)
        return Tile(layout.device, layout.shape(shape, spec), layout.starts(shape, spec), starts)

    def operand(self, user: str, position: int, name: str, time: int) -> Slot:
        number = self._reshard_of.get((user, position))
        return self.slots[name] if number is None else self._resharded(number, time)

    def _resharded(self, number: int, time: int) -> Slot:
        if number not in self._reshard_slots:
            reshard, earlier = self._reshards[number], self._continues[number]
            name, source = reshard["value"], as_spec(reshard["from"])
            is_own = source == as_spec(self._entries[name]["spec"])
            slot = self.slots[name] if earlier is None or is_own else self._resharded(earlier, time)
            self._reshard_slots[number] = self._moved(slot, self._values[name], source, reshard["steps"], time, "add")
        return self._reshard_slots[number]

    def _moved(self, slot: Slot, value: Value, spec: Spec, steps: list[Json], time: int, reducer: str) -> Slot:
        for step in steps:
            target = as_spec(step["to"])
            move = Move(
                self.layout, step["collective"], self.layout.in_order(step["axes"]), value.shape, spec, target, reducer
            )
            if move.collective == "slice":
                task = self._task(move.slice(), [slot], time)
            else:
                issue = self._task(move.issue(), [slot], self._time_of(step.get("issue_before"), time, 0.5))
                waited = self._time_of(step.get("wait_before"), time, 0.25)
                task = self.waits[issue] = self._task(move.wait(), issue.results, waited)
            slot, spec = task.results[0], target
        return slot

    def _time_of(self, name: str | None, otherwise: int, lead: float) -> float:
        return otherwise if name is None else self._times[name] - lead
