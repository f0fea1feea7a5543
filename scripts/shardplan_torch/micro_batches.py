"""The code of the ops that the planner adds when it splits a batch: they take a part, or add one to a total."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from .graph import Json, Run, Tile, parse_type


def dense_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def code(entry: Json, entries: Mapping[str, Json], trip: int | None) -> tuple[Run, list[int]]:
    """And which operands it reads. The constants that are ever read are zeros."""
    dtype = parse_type(entry["shape"])[1]
    is_carried = [trip is not None and entries[name]["op"] == "parameter" for name in entry["operands"]]

    def part(stack: Tensor, first_index: int) -> Tensor:
        return stack.narrow(is_carried[first_index:].index(True), trip, 1)

    def update(_: Tile, stack: Tensor, new: Tensor) -> Tensor:
        stack = stack if is_carried[0] else dense_copy(stack)
        part(stack, 2).copy_(new)
        return stack

    rows: dict[str, tuple[Run, int]] = {
        "constant": (lambda tile: torch.zeros(tile.shape, dtype=dtype, device=tile.device), 0),
        "broadcast": (lambda tile, t: t.expand(tile.shape), 1),
        "reshape": (lambda tile, t: t.reshape(tile.shape), 1),
        "convert": (lambda _, t: t.to(dtype), 1),
        "add": (lambda _, total, term: total.add_(term) if is_carried[0] else total + term, 2),
        "maximum": (lambda _, a, b: torch.maximum(a, b), 2),
        "minimum": (lambda _, a, b: torch.minimum(a, b), 2),
        "compare": (lambda _, a, b: a == b, 2),
        "select": (lambda _, which, a, b: torch.where(which, a, b), 3),
        "dynamic-slice": (lambda _, stack: dense_copy(part(stack, 1)), 1),
        "dynamic-update-slice": (update, 2),
    }
    if entry["op"] not in rows:
        raise ValueError(f"the plan's {entry['name']} is a {entry['op']} that is not of this model")
    run, count = rows[entry["op"]]
    return run, list(range(count))
