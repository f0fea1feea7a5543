"""Small training steps for the tests of pipelines, and what they give on one device."""

import jax
import jax.numpy as jnp
import numpy as np

VOCABULARY, WIDTH, HEADS, BATCH, LENGTH = 32, 16, 2, 8, 8
STEPS = 3


def weights(seed):
    rng = np.random.default_rng(seed)
    return lambda *shape: (rng.standard_normal(shape) * 0.2).astype(np.float32)


def attention(q, k, v):
    q, k, v = (x.reshape(*x.shape[:2], HEADS, -1) for x in (q, k, v))
    scores = jnp.where(jnp.tri(LENGTH, dtype=bool), jnp.einsum("bqhd,bkhd->bhqk", q, k), -1e9)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(*q.shape[:2], -1)


def norm(x, scale):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-5) * (1 + scale)


def cross_entropy(logits, tokens):
    """Token 0 is padding, so the count that it divides by depends on the whole batch."""
    targets = jnp.roll(tokens, -1, 1)
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), targets[..., None], -1)[..., 0]
    return -jnp.sum(chosen * (targets != 0)) / jnp.sum(targets != 0)


def gpt2(layers):
    """Unrolled, with biases and tied embeddings."""
    new = weights(0)
    shapes = {"norm1": [WIDTH], "qkv": [WIDTH, 3 * WIDTH], "out": [WIDTH, WIDTH], "norm2": [WIDTH]}
    shapes |= {"up": [WIDTH, 2 * WIDTH], "down": [2 * WIDTH, WIDTH], "bias": [WIDTH]}
    parameters = {"tokens": new(VOCABULARY, WIDTH), "positions": new(LENGTH, WIDTH), "norm": new(WIDTH)}
    parameters["layers"] = [{name: new(*shape) for name, shape in shapes.items()} for _ in range(layers)]

    def loss(p, tokens):
        x = p["tokens"][tokens] + p["positions"]
        for w in p["layers"]:
            x += attention(*jnp.split(norm(x, w["norm1"]) @ w["qkv"], 3, -1)) @ w["out"]
            x += jax.nn.gelu(norm(x, w["norm2"]) @ w["up"]) @ w["down"] + w["bias"]
        return cross_entropy(norm(x, p["norm"]) @ p["tokens"].T, tokens)

    return loss, parameters


def llama(layers, checkpoint=False):
    """Scanned, with a head of its own."""
    new = weights(1)
    shapes = {"norm1": [WIDTH], "norm2": [WIDTH], **{name: [WIDTH, WIDTH] for name in "qkvo"}}
    shapes |= {"gate": [WIDTH, 2 * WIDTH], "up": [WIDTH, 2 * WIDTH], "down": [2 * WIDTH, WIDTH]}
    parameters = {"tokens": new(VOCABULARY, WIDTH), "head": new(WIDTH, VOCABULARY), "norm": new(WIDTH)}
    parameters["layers"] = {name: new(layers, *shape) for name, shape in shapes.items()}

    def rotary(x):
        angles = jnp.arange(LENGTH)[:, None] * 0.3 ** jnp.arange(WIDTH // 2)
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate(
            [a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1
        )

    def layer(x, w):
        h = norm(x, w["norm1"])
        x += attention(rotary(h @ w["q"]), rotary(h @ w["k"]), h @ w["v"]) @ w["o"]
        h = norm(x, w["norm2"])
        return x + (jax.nn.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"], None

    def loss(p, tokens):
        x, _ = jax.lax.scan(jax.checkpoint(layer) if checkpoint else layer, p["tokens"][tokens], p["layers"])
        return cross_entropy(norm(x, p["norm"]) @ p["head"], tokens)

    return loss, parameters


def training(loss, parameters):
    """A step of momentum with the gradient's global norm clipped, and its first state."""

    def step(state, batch):
        value, gradients = jax.value_and_grad(loss)(state["weights"], batch)
        size = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradients)))
        scale, rate = jnp.minimum(1, 0.1 / size), 0.5 / (1 + state["count"])
        momentum = jax.tree.map(lambda m, g: 0.9 * m + scale * g, state["momentum"], gradients)
        new = jax.tree.map(lambda w, m: w - rate * m, state["weights"], momentum)
        return {"weights": new, "momentum": momentum, "count": state["count"] + 1}, value

    return step, {"weights": parameters, "momentum": jax.tree.map(np.zeros_like, parameters), "count": np.int32(0)}


def token_batches():
    return list(np.random.default_rng(2).integers(0, VOCABULARY, (STEPS, BATCH, LENGTH), np.int32))


def run(step, state, batches):
    losses = []
    for batch in batches:
        state, loss = step(state, batch)
        losses.append(float(loss))
    return losses, state
