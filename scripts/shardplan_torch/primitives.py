"""The ops that the planner knows by themselves, each with its code for one tile."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .graph import Graph, Tile, Value


def full(graph: Graph, shape: Sequence[int], number: Any, dtype: torch.dtype) -> Value:
    def run(tile: Tile) -> Tensor:
        return torch.full((), number, dtype=dtype, device=tile.device)

    literal = {"literal": 0} if number == 0 else {}
    return broadcast(graph, graph.add("constant", [], (), dtype, run, **literal), shape)


def is_zero(value: Value) -> bool:
    while value.op.opcode == "broadcast":
        value = value.op.operands[0]
    return value.op.attributes.get("literal") == 0


def constant(graph: Graph, tensor: Tensor) -> Value:
    def run(tile: Tile) -> Tensor:
        return tile.cut(tensor).to(tile.device)

    return graph.add("constant", [], tensor.shape, tensor.dtype, run)


def broadcast(graph: Graph, x: Value, shape: Sequence[int]) -> Value:
    if x.shape == tuple(shape):
        return x
    dimensions = list(range(len(shape) - x.ndim, len(shape)))
    return graph.add("broadcast", [x], shape, x.dtype, lambda tile, t: t.expand(tile.shape), dimensions=dimensions)


def reshape(graph: Graph, x: Value, shape: Sequence[int]) -> Value:
    # Going there and back would keep the minor one of two joined dimensions whole.
    if x.op.opcode == "reshape":
        x = x.op.operands[0]
    if x.shape == tuple(shape):
        return x
    return graph.add("reshape", [x], shape, x.dtype, lambda tile, t: t.reshape(tile.shape))


def transpose(graph: Graph, x: Value, order: Sequence[int]) -> Value:
    dims = [dim % x.ndim for dim in order]
    if dims == sorted(dims):
        return x
    shape = [x.shape[dim] for dim in dims]
    return graph.add("transpose", [x], shape, x.dtype, lambda _, t: t.permute(dims), dimensions=dims)


def convert(graph: Graph, x: Value, dtype: torch.dtype) -> Value:
    return x if x.dtype == dtype else graph.add("convert", [x], x.shape, dtype, lambda _, t: t.to(dtype))


def barrier(graph: Graph, x: Value) -> Value:
    return graph.add("opt-barrier", [x], x.shape, x.dtype, lambda _, t: t)


def elementwise(
    graph: Graph, name: str, function: Callable[..., Tensor], operands: Sequence[Value], dtype: torch.dtype
) -> Value:
    shape = torch.broadcast_shapes(*(x.shape for x in operands))
    # PyTorch promotes types differently for a tensor without dimensions, so it must arrive as one.
    scalars = [x.ndim == 0 and math.prod(shape) > 0 for x in operands]

    def run(tile: Tile, *tensors: Tensor) -> Tensor:
        return function(*(t.as_strided((), ()) if scalar else t for t, scalar in zip(tensors, scalars)))

    return graph.add("math", [broadcast(graph, x, shape) for x in operands], shape, dtype, run, stem=name, target=name)


def take(graph: Graph, x: Value, dim: int, span: slice) -> Value:
    start, stop, stride = span.indices(x.shape[dim])
    stop = max(start, stop)
    if (start, stop, stride) == (0, x.shape[dim], 1):
        return x
    spans = [[start, stop, stride] if d == dim else [0, size, 1] for d, size in enumerate(x.shape)]
    shape = [len(range(*each)) for each in spans]
    return graph.add(
        "slice", [x], shape, x.dtype, lambda _, t: torch.ops.aten.slice(t, dim, start, stop, stride), slice=spans
    )


def concatenate(graph: Graph, parts: Sequence[Value], dim: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    shape = list(parts[0].shape)
    shape[dim] = sum(part.shape[dim] for part in parts)
    return graph.add(
        "concatenate", parts, shape, parts[0].dtype, lambda _, *tensors: torch.cat(tensors, dim), dimensions=[dim]
    )


REDUCERS: dict[str, Callable[..., Tensor]] = {
    "add": lambda t, dims: t.sum(dims, dtype=t.dtype),
    "maximum": torch.amax,
    "minimum": torch.amin,
}


def reduce(graph: Graph, x: Value, dims: Sequence[int], reducer: str) -> Value:
    if not dims:
        return x
    dims = sorted(dims)
    start = full(graph, (), 0, x.dtype)
    if reducer != "add":
        limits = torch.finfo(x.dtype) if x.dtype.is_floating_point else torch.iinfo(x.dtype)
        start = full(graph, (), limits.min if reducer == "maximum" else limits.max, x.dtype)
    shape = [size for dim, size in enumerate(x.shape) if dim not in dims]

    def run(_: Tile, t: Tensor) -> Tensor:
        return REDUCERS[reducer](t, dims)

    return graph.add("reduce", [x, start], shape, x.dtype, run, reads=[0], dimensions=dims, to_apply=reducer)


def product(graph: Graph, equation: str, a: Value, b: Value) -> Value:
    """An einsum in which each letter is in at least two of the three arrays."""
    left, right, wanted = equation.replace("->", ",").split(",")
    batch = [c for c in wanted if c in left and c in right]
    summed = [c for c in left if c not in wanted]
    free = [c for c in wanted if c not in batch]
    if free and free[0] in right:
        a, b, left, right = b, a, right, left
    made = "".join(batch + [c for c in left if c in free] + [c for c in right if c in free])
    sizes = dict(zip(left + right, a.shape + b.shape))
    dot = graph.add(
        "dot",
        [a, b],
        [sizes[c] for c in made],
        a.dtype,
        lambda tile, s, t: _multiply(left, right, batch, summed, s, t).view(tile.shape),
        lhs_batch_dims=[left.index(c) for c in batch],
        rhs_batch_dims=[right.index(c) for c in batch],
        lhs_contracting_dims=[left.index(c) for c in summed],
        rhs_contracting_dims=[right.index(c) for c in summed],
    )
    return transpose(graph, dot, [made.index(c) for c in wanted])


def _multiply(left: str, right: str, batch: list[str], summed: list[str], a: Tensor, b: Tensor) -> Tensor:
    def grouped(t: Tensor, letters: str, groups: list[list[str]]) -> Tensor:
        sizes = [math.prod(t.shape[letters.index(c)] for c in group) for group in groups]
        return t.permute([letters.index(c) for group in groups for c in group]).reshape(sizes)

    leading = [batch] if batch else []
    rows, columns = [c for c in left if c not in right], [c for c in right if c not in left]
    return grouped(a, left, [*leading, rows, summed]) @ grouped(b, right, [*leading, summed, columns])


def rows_within(indices: Tensor, first: int, count: int) -> tuple[Tensor, Tensor]:
    """Indices into a tile of a table's rows, and which of them belong to other tiles."""
    local = indices - first
    outside = (local < 0) | (local >= count)
    return local.masked_fill(outside, 0), outside


def lookup(graph: Graph, table: Value, indices: Value) -> Value:
    def run(tile: Tile, rows: Tensor, chosen: Tensor) -> Tensor:
        if len(rows) == table.shape[0]:
            return torch.embedding(rows, chosen)
        local, outside = rows_within(chosen, tile.operand_starts[0][0], len(rows))
        # An index that no tile has must fail here as it does in one process.
        local = local.masked_fill((chosen < 0) | (chosen >= table.shape[0]), len(rows))
        return torch.embedding(rows, local).masked_fill_(outside.unsqueeze(-1), 0)

    return graph.add(
        "gather",
        [table, indices],
        (*indices.shape, table.shape[1]),
        table.dtype,
        run,
        stem="embedding",
        offset_dims=[indices.ndim],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=indices.ndim,
        slice_sizes=[1, table.shape[1]],
    )
