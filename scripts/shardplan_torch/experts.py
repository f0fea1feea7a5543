"""The product of rows, sorted by expert, with each expert's matrix."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .call import Call
from .graph import Tile, Value


# PyTorch's own op can be traced only in bf16.
@torch.library.custom_op("shardplan::grouped_product", mutates_args=())
def _grouped_product(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    return torch._grouped_mm(_aligned(a), _aligned(b), ends).contiguous()


@_grouped_product.register_fake
def _(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    return a.new_empty(*([len(ends)] if b.ndim == 2 else []), a.shape[0], b.shape[-1])


def _aligned(t: Tensor) -> Tensor:
    """The kernels want rows or columns that start at multiples of 16 bytes."""
    if t.stride(-1) != 1 and t.stride(-2) == 1:
        return _aligned(t.mT).mT
    spare = -t.shape[-1] % (16 // t.element_size())
    return torch.nn.functional.pad(t, (0, spare))[..., : t.shape[-1]] if spare else t.contiguous()


class _GroupedProduct(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weights, ends)
        return _grouped_product(rows, weights, ends)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        rows, weights, ends = ctx.saved_tensors
        if weights.stride(-1) == 1:
            of_weights = _grouped_product(rows.mT, gradient, ends)
        else:
            of_weights = _grouped_product(gradient.mT, rows, ends).mT
        return _grouped_product(gradient, weights.mT, ends), of_weights, None


def rewrite(a: Tensor, b: Tensor, ends: Tensor | None = None, bias: Any = None, out_dtype: Any = None) -> Any:
    is_plain = (a.ndim, b.ndim) == (2, 3) and ends is not None and bias is None and out_dtype in (None, a.dtype)
    return _GroupedProduct.apply(a, b, ends) if is_plain else NotImplemented


def rule(call: Call) -> Value:
    """A tile of rows meets whichever experts they belong to, so the work is even and every device needs all experts."""
    a, b, _ = call.operands
    words, rows = (["tk", "_kn", "_", "tn"], 0) if b.ndim == 3 else (["kt", "tn", "_", "_kn"], 1)

    def run(tile: Tile, s: Tensor, t: Tensor, ends: Tensor) -> Tensor:
        return _grouped_product(s, t, (ends - tile.operand_starts[0][rows]).clamp(0, s.shape[rows]))

    [made] = call.kernel(words[:3], words[3:], run=run, flops="2*t*k*n", follows=False)
    made.op.needs_whole_batch = True
    return made
