"""XLA's CPU backend cannot run a ragged dot, so each is replaced with JAX's own expansion for CPUs."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import jax
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from conversion import operations

_LISTS = ("lhs_batching", "rhs_batching", "lhs_contracting", "rhs_contracting", "lhs_ragged", "rhs_group")
_TYPES = {"f32": "float32", "f64": "float64", "bf16": "bfloat16", "f16": "float16", "i32": "int32", "i64": "int64"}


def _is_ragged_dot(op: Any) -> bool:
    """Also as the custom call that jax.export once made of it. A composite has an expansion of its own."""
    target = op.attributes["call_target_name"].value if op.name == "stablehlo.custom_call" else op.name
    return target in ("chlo.ragged_dot", "mhlo.ragged_dot")


def _dimension_numbers(op: Any) -> Any:
    text = " ".join(
        str(op.attributes[name])
        for name in ("ragged_dot_dimension_numbers", "mhlo.attributes")
        if name in op.attributes
    )
    lists = re.findall(r"dense<([^>]*)>", text) or [
        "".join(re.findall(rf"{name}_dimensions = \[([^\]]*)\]", text)) for name in _LISTS
    ]
    numbers = [tuple(map(int, re.findall(r"\d+", listed))) for listed in lists]
    return jax.lax.RaggedDotDimensionNumbers(
        ((numbers[2], numbers[3]), (numbers[0], numbers[1])), numbers[4], numbers[5]
    )


def _expansion(op: Any) -> str:
    examples = [jax.ShapeDtypeStruct(x.type.shape, _TYPES[str(x.type.element_type)]) for x in op.operands]
    product = partial(
        jax.lax.ragged_dot_general,
        ragged_dot_dimension_numbers=_dimension_numbers(op),
        preferred_element_type=_TYPES[str(op.result.type.element_type)],
    )
    return str(jax.jit(product, keep_unused=True).lower(*examples).as_text())


def _replace(op: Any, module: Any, prefix: str) -> None:
    expansion = ir.Module.parse(re.sub(r"@(\w+)", rf"@{prefix}\1", _expansion(op)).replace(" public ", " private "))
    for function in list(expansion.body):
        module.body.append(function)
    attributes = {"callee": ir.FlatSymbolRefAttr.get(f"{prefix}main")}
    attributes |= {name: op.attributes[name] for name in ("mhlo.sharding",) if name in op.attributes}
    with ir.InsertionPoint(op), op.location:
        call = ir.Operation.create("func.call", [op.result.type], list(op.operands), attributes)
    op.result.replace_all_uses_with(call.result)
    op.erase()


def expand(mlir: str) -> str:
    if "ragged_dot" not in mlir:
        return mlir
    with make_ir_context():
        module = ir.Module.parse(mlir)
        for number, op in enumerate([op for op in operations(module) if _is_ragged_dot(op)]):
            _replace(op, module, f"ragged{number}_")
        return str(module.operation.get_asm(enable_debug_info=True))
