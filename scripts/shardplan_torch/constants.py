"""Works out, during capture, the values that depend on no input."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .graph import Graph, Op, Tile, Value

MOST_ELEMENTS = 2**28  # a mask of 16,384 by 16,384
MOST_TO_COMPARE = 2**24
ELEMENTWISE = ("math", "add", "convert", "copy")
VIEWS = ("broadcast", "transpose", "slice")


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Steps out of a capture."""
    key = torch._C.DispatchKey
    keys = torch._C.DispatchKeySet(key.Functionalize).add(key.AutogradFunctionality).add(key.AutocastCPU)
    with _disable_current_modes(), torch._C._ExcludeDispatchKeyGuard(keys):
        yield


def evaluate(graph: Graph, value: Value) -> Tensor | None:
    """None if it depends on an input, or is too large. A dimension along which it does not vary may have stride 0."""
    known: dict[Value, Tensor | None] = graph.memo.setdefault("constants", {})
    pending = [value]
    with untraced():
        while pending:
            op = pending[-1].op
            operands = [op.operands[i] for i in op.reads]
            missing = [x for x in operands if x not in known]
            varies = op.opcode in ("parameter", "rng") or any(known.get(x, x) is None for x in operands)
            if missing and not varies:
                pending.append(missing[0])
                continue
            results = None if varies else _compute(op, [known[x] for x in operands])
            known.update(zip(op.results, results) if results else dict.fromkeys(op.results))
            pending.pop()
    return known[value]


def _compute(op: Op, operands: list[Tensor]) -> list[Tensor] | None:
    assert op.run
    shape = op.results[0].shape
    if op.opcode in ELEMENTWISE:
        operands = list(torch.broadcast_tensors(*map(_distinct, operands)))
        shape = tuple(operands[0].shape)
    if math.prod(shape) > MOST_ELEMENTS and op.opcode not in VIEWS:
        return None
    made = op.run(
        Tile(torch.device("cpu"), shape, (0,) * len(shape), tuple((0,) * t.ndim for t in operands)), *operands
    )
    results = [made] if isinstance(made, Tensor) else made
    return [_distinct(t).expand(result.shape) for t, result in zip(results, op.results)]


def _distinct(t: Tensor) -> Tensor:
    """Cut to length 1 where it repeats itself. Otherwise a mask would be made for each sequence of the batch."""
    for dim in range(t.ndim):
        if t.shape[dim] > 1 and t.stride(dim) == 0:
            t = t.narrow(dim, 0, 1)
    for dim in range(t.ndim):
        if t.shape[dim] > 1 and t.numel() <= MOST_TO_COMPARE and torch.equal(t, t.narrow(dim, 0, 1).expand_as(t)):
            t = t.narrow(dim, 0, 1)
    return t


def mask_kind(graph: Graph, mask: Value, queries: int, keys: int) -> str | None:
    """Whether an attention mask is always "causal", or always "open"."""
    key = ("mask", mask, queries, keys)
    if key not in graph.memo:
        tensor = evaluate(graph, mask)
        with untraced():
            graph.memo[key] = None if tensor is None else _kind_of(_distinct(tensor), queries, keys)
    kind: str | None = graph.memo[key]
    return kind


def _kind_of(mask: Tensor, queries: int, keys: int) -> str | None:
    if mask.dtype != torch.bool:
        if not ((mask == 0) | (mask <= torch.finfo(mask.dtype).min)).all():
            return None
        mask = mask == 0
    if mask.all():
        return "open"
    if queries == keys and mask.shape[-2:] == (queries, keys):
        return "causal" if (mask == torch.ones(queries, keys, dtype=torch.bool, device="cpu").tril()).all() else None
    return None
