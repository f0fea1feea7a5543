#!/usr/bin/env python3
"""Writes the training steps of Alpa's shard_parallel tests as gzipped HLO, into the folder given."""

import gzip
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

Arrays = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]
Update = Callable[[Arrays, Any, Arrays], tuple[Arrays, Any]]


class Model(NamedTuple):
    loss: Callable[[Arrays, Arrays], Array]
    weights: Shapes
    batch: Shapes
    uses_adam: bool = True


def squared_error(output: Array, batch: Arrays) -> Array:
    return jnp.mean((output - batch["y"]) ** 2)


def dense_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}_kernel": (inputs, outputs), f"{name}_bias": (outputs,)}


def dense(weights: Arrays, name: str, x: Array) -> Array:
    return x @ weights[f"{name}_kernel"] + weights[f"{name}_bias"]


def norm_shapes(name: str, width: int) -> Shapes:
    return {f"{name}_scale": (width,), f"{name}_shift": (width,)}


def norm(weights: Arrays, name: str, x: Array, axes: tuple[int, ...] = (-1,)) -> Array:
    mean = x.mean(axes, keepdims=True)
    variance = (x * x).mean(axes, keepdims=True) - mean * mean
    return (x - mean) * (jax.lax.rsqrt(variance + 1e-5) * weights[f"{name}_scale"]) + weights[f"{name}_shift"]


def mlp(layers: int, size: int, width: int) -> Model:
    def loss(weights: Arrays, batch: Arrays) -> Array:
        x = batch["x"]
        for i in range(layers):
            x = dense(weights, f"layer{i}", jax.nn.relu(x) if i else x)
        return squared_error(x, batch)

    shapes: Shapes = {}
    for i in range(layers):
        shapes |= dense_shapes(f"layer{i}", width, width)
    return Model(loss, shapes, {"x": (size, width), "y": (size, width)})


def attention_shapes(name: str, width: int) -> Shapes:
    return (
        dense_shapes(f"{name}_qkv", width, 3 * width)
        | dense_shapes(f"{name}_out", width, width)
        | norm_shapes(f"{name}_norm1", width)
    )


def attention(weights: Arrays, name: str, heads: int, x: Array) -> Array:
    # Q, K and V are interleaved, so that a split of the columns is a split of the heads.
    qkv = dense(weights, f"{name}_qkv", x).reshape(*x.shape[:2], heads, -1, 3)
    q, k, v = (qkv[..., i] for i in range(3))
    scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[-1]))
    mixed = jnp.einsum("bhqk,bkhd->bqhd", scores, v).reshape(x.shape)
    return norm(weights, f"{name}_norm1", x + dense(weights, f"{name}_out", mixed))


def bert(size: int, length: int, width: int, recompute: bool = False) -> Model:
    names = ["layer0", "layer1"]

    def layer(name: str, weights: Arrays, x: Array) -> Array:
        x = attention(weights, name, 8, x)
        hidden = jax.nn.gelu(dense(weights, f"{name}_up", x))
        return norm(weights, f"{name}_norm2", x + dense(weights, f"{name}_down", hidden))

    def loss(weights: Arrays, batch: Arrays) -> Array:
        x = batch["x"]
        for name in names:
            run = partial(layer, name)
            x = jax.checkpoint(run)(weights, x) if recompute else run(weights, x)
        return squared_error(x, batch)

    shapes: Shapes = {}
    for name in names:
        shapes |= attention_shapes(name, width) | norm_shapes(f"{name}_norm2", width)
        shapes |= dense_shapes(f"{name}_up", width, 4 * width) | dense_shapes(f"{name}_down", 4 * width, width)
    return Model(loss, shapes, {"x": (size, length, width), "y": (size, length, width)})


def tied_embedding(words: int = 1024) -> Model:
    def loss(weights: Arrays, batch: Arrays) -> Array:
        table = weights["table"]
        # Alpa replaces the look-up of an embedding by this product.
        logits = jax.nn.one_hot(batch["ids"], words) @ table @ table.T
        return -jnp.sum(jax.nn.one_hot(batch["next_ids"], words) * jax.nn.log_softmax(logits))

    return Model(loss, {"table": (words, 8)}, {"ids": (8, 8), "next_ids": (8, 8)})


def top_two(gates: Array) -> Array:
    """From [group, token, expert] to the weight of each token in each of an expert's seats."""
    groups, tokens, experts = gates.shape
    seats = 2 * tokens // experts
    taken = jnp.zeros((groups, 1, experts))
    shares = []
    for _ in range(2):
        chosen = jax.nn.one_hot(gates.argmax(-1), experts)
        seat = ((jnp.cumsum(chosen, 1) - chosen + taken) * chosen).sum(-1).astype(jnp.int32)
        shares.append(jnp.einsum("gte,gts->gtes", gates * chosen, jax.nn.one_hot(seat, seats)))
        taken += chosen.sum(1, keepdims=True)
        gates *= 1 - chosen
    return shares[0] + shares[1]


def mixture(width: int = 64, experts: int = 16) -> Model:
    def loss(weights: Arrays, batch: Arrays) -> Array:
        x = attention(weights, "attention", 16, batch["x"])
        groups = x.reshape(-1, 32, width)
        shares = top_two(jax.nn.softmax(groups @ weights["gate"]))
        seated = jnp.einsum("gtes,gtm->egsm", (shares > 0).astype(x.dtype), groups)
        hidden = jax.nn.relu(jnp.einsum("egsm,emh->egsh", seated, weights["experts_up"]))
        answers = jnp.einsum("egsh,ehm->gesm", hidden, weights["experts_down"])
        mixed = jnp.einsum("gtes,gesm->gtm", shares, answers).reshape(x.shape)
        return squared_error(norm(weights, "norm2", x + mixed), batch)

    shapes = attention_shapes("attention", width) | norm_shapes("norm2", width) | {"gate": (width, experts)}
    shapes |= {"experts_up": (experts, width, 4 * width), "experts_down": (experts, 4 * width, width)}
    return Model(loss, shapes, {"x": (64, 16, width), "y": (64, 16, width)})


def dense_and_experts() -> Model:
    def loss(weights: Arrays, batch: Arrays) -> Array:
        x = (batch["x"] @ weights["layer0"] @ weights["layer1"]).reshape(-1, 4, 4)
        x = jnp.einsum("bem,emh->beh", x, weights["experts_up"])
        x = jnp.einsum("beh,ehm->bem", x, weights["experts_down"]).reshape(-1, 16)
        return squared_error(x @ weights["layer2"] @ weights["layer3"], batch)

    shapes: Shapes = {f"layer{i}": (16, 16) for i in range(4)}
    shapes |= {"experts_up": (4, 4, 32), "experts_down": (4, 32, 4)}
    return Model(loss, shapes, {"x": (256, 16), "y": (256, 16)})


def convolutions(layers: int, size: int, channels: int) -> Model:
    def loss(weights: Arrays, batch: Arrays) -> Array:
        x = batch["x"]
        for i in range(layers):
            x = jax.lax.conv_general_dilated(
                x, weights[f"layer{i}_kernel"], (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = jax.nn.relu(norm(weights, f"layer{i}", x, (0, 1, 2)))
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 1, 1, 1), "SAME")
        return squared_error(x, batch)

    shapes: Shapes = {}
    for i in range(layers):
        shapes |= {f"layer{i}_kernel": (3, 3, channels, channels)} | norm_shapes(f"layer{i}", channels)
    side = 16 >> layers
    return Model(loss, shapes, {"x": (size, 16, 16, channels), "y": (size, side, side, channels)}, False)


def adam(weights: Arrays, state: Any, gradients: Arrays) -> tuple[Arrays, Any]:
    first = {name: 0.9 * state["first"][name] + 0.1 * g for name, g in gradients.items()}
    second = {name: 0.999 * state["second"][name] + 0.001 * g * g for name, g in gradients.items()}
    weights = {name: w - 0.01 * first[name] / (jnp.sqrt(second[name]) + 1e-8) for name, w in weights.items()}
    return weights, {"first": first, "second": second}


def momentum(weights: Arrays, state: Any, gradients: Arrays) -> tuple[Arrays, Any]:
    state = {name: 0.9 * state[name] + g for name, g in gradients.items()}
    return {name: w - 0.1 * state[name] for name, w in weights.items()}, state


def abstract(shapes: Shapes) -> dict[str, Any]:
    return {
        name: jax.ShapeDtypeStruct(shape, jnp.int32 if name.endswith("ids") else jnp.float32)
        for name, shape in shapes.items()
    }


def training_step(model: Model) -> str:
    update: Update = adam if model.uses_adam else momentum

    def step(weights: Arrays, state: Any, batch: Arrays) -> tuple[Arrays, Any]:
        return update(weights, state, jax.grad(model.loss)(weights, batch))

    weights = abstract(model.weights)
    state = {"first": weights, "second": weights} if model.uses_adam else weights
    text: str = jax.jit(step, donate_argnums=(0, 1)).lower(weights, state, abstract(model.batch)).as_text("hlo")
    return text


MODELS = {
    "mlp_long_batch": mlp(6, 256, 32),
    "mlp_wide": mlp(6, 32, 256),
    "mlp_micro_batch": mlp(2, 128, 16),
    "bert_long_batch": bert(64, 64, 32),
    "bert_wide": bert(8, 8, 128),
    "bert_wide_recomputed": bert(8, 8, 128, recompute=True),
    "tied_embedding": tied_embedding(),
    "mixture": mixture(),
    "dense_and_experts": dense_and_experts(),
    "conv_long_batch": convolutions(3, 16, 4),
    "conv_wide": convolutions(4, 8, 256),
}

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: alpa_graphs.py FOLDER")
    for title, entry in MODELS.items():
        Path(sys.argv[1], f"{title}.hlo.gz").write_bytes(gzip.compress(training_step(entry).encode(), mtime=0))
