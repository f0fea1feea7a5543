"""Functions that share placed state through `like=`, and the graph that a saved plan keeps."""

import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from test_jax_helper import (
    BATCH,
    HEADS,
    LENGTH,
    MESH,
    SLOW,
    WIDTH,
    batches,
    initial_state,
    train_step,
    transformer_loss,
)

from shardplan_jax import parallelize

PROMPT = 8
BY_LAST = [*SLOW, "--solver", "shard-last"]


def make_state(seed):
    turn = jax.random.uniform(seed)  # one draw, since a generator for each weight takes long to compile
    params = jax.tree.map(lambda w: jnp.sin(turn * jnp.arange(w.size)).reshape(w.shape) / 8, initial_state()["params"])
    return {"params": params, "momentum": jax.tree.map(jnp.zeros_like, params), "count": jnp.int32(0)}


def evaluate(weights, tokens):
    return transformer_loss(weights, tokens, lambda hidden: hidden)


def extend(params, cache, tokens, start):
    """The next token of each sequence, and the cache with these tokens in it."""
    x, filled = params["embedding"][tokens], []
    seen = jnp.arange(LENGTH) <= start + jnp.arange(tokens.shape[1])[:, None]
    for layer, old in zip(params["layers"], cache):
        q, k, v = jnp.einsum("bld,dthe->tblhe", jax.nn.standardize(x), layer["qkv"])
        new = {n: jax.lax.dynamic_update_slice_in_dim(old[n], a, start, 1) for n, a in [("k", k), ("v", v)]}
        x += jax.nn.dot_product_attention(q, new["k"], new["v"], mask=seen[None, None]).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(jax.nn.standardize(x) @ layer["up"]) @ layer["down"]
        filled.append(new)
    return filled, jnp.argmax(x[:, -1:] @ params["embedding"].T, -1)


def prefill(params, prompt):
    empty = jnp.zeros((BATCH, LENGTH, HEADS, WIDTH // HEADS))
    return extend(params, [{"k": empty, "v": empty}] * 2, prompt, 0)


def generate(prefill, decode, params, prompt):
    cache, token = prefill(params, prompt)
    tokens = [np.asarray(token)]
    for position in range(PROMPT, LENGTH):
        cache, token = decode(params, cache, tokens[-1], np.int32(position))
        tokens.append(np.asarray(token))
    return np.hstack(tokens)


class Like(unittest.TestCase):
    """The first plan is a poor one, so that no other would agree with it unasked."""

    def test_training_evaluation_and_initialisation_share_state(self):
        seed, tokens = jax.random.key(0), batches()[0]
        shapes = jax.eval_shape(make_state, seed)
        train = parallelize(train_step, shapes, tokens, mesh=MESH, donate_argnums=0, options=BY_LAST)
        with warnings.catch_warnings(action="error", category=UserWarning):
            init = parallelize(make_state, seed, mesh=MESH, like=train)
            score = parallelize(evaluate, shapes["params"], tokens, mesh=MESH, like=train, options=SLOW)
        self.assertEqual(init.out_shardings, train.in_shardings[0])
        self.assertEqual(score.in_shardings[0], train.in_shardings[0]["params"])
        state, _ = train(init(seed), tokens)
        wanted, _ = jax.jit(train_step)(jax.jit(make_state)(seed), tokens)
        np.testing.assert_allclose(score(state["params"], tokens), jax.jit(evaluate)(wanted["params"], tokens), 1e-4)

    def test_decode_takes_the_weights_and_cache_of_prefill(self):
        params, prompt = initial_state()["params"], batches()[0][:, :PROMPT]
        first = parallelize(prefill, params, prompt, mesh=MESH, options=BY_LAST)
        cache, token = jax.eval_shape(prefill, params, prompt)
        with self.assertWarnsRegex(UserWarning, r"1 of 14 arguments .*: tokens \[like-unmatched"):
            rest = parallelize(extend, params, cache, token, 0, mesh=MESH, donate_argnums=1, like=first, options=SLOW)
        np.testing.assert_array_equal(
            generate(first, rest, *first.place(params, prompt)),
            generate(jax.jit(prefill), jax.jit(extend), params, prompt),
        )

    def test_check_accepts_a_saved_plan_with_a_key_and_an_unused_argument(self):
        def step(x, key, unused):
            return x @ x.T * jax.random.uniform(key)

        examples = np.ones((64, 64), np.float32), jax.random.key(0), np.zeros(8, np.float32)
        planned = parallelize(step, *examples, mesh=MESH, options=SLOW)
        with tempfile.TemporaryDirectory() as folder:
            plan = Path(folder, "step.json")
            planned.save(plan)
            check = [os.environ.get("SHARDPLAN", "shardplan"), "check", f"{plan}.graph", plan, "--strict"]
            self.assertIn(b'"valid": true', subprocess.run(check, capture_output=True, check=True).stdout)
            self.assertEqual(parallelize(step, *examples, mesh=MESH, like=plan).in_shardings, planned.in_shardings)
