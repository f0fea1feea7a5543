"""Partition rules under plain jax.jit, against the whole plan, as XLA compiles both. Nothing is run."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from test_jax_helper import MESH, ROOT

from shardplan_jax import parallelize

LAYERS = int(os.environ.get("RULES_TEST_LAYERS", "2"))
WIDTH, HEADS, VOCABULARY, BATCH, LENGTH = 2048, 16, 32000, 16, 1024


def examples():
    def weight(*shape):
        return jax.ShapeDtypeStruct(shape, jnp.float32)

    layer = {name: weight(WIDTH, HEADS, WIDTH // HEADS) for name in ["query", "key", "value"]}
    layer |= {"out": weight(HEADS, WIDTH // HEADS, WIDTH), "norm_0": weight(WIDTH), "norm_1": weight(WIDTH)}
    layer |= {"up": weight(WIDTH, 4 * WIDTH), "down": weight(4 * WIDTH, WIDTH)}
    params = {"embed": weight(VOCABULARY, WIDTH), "head": weight(WIDTH, VOCABULARY)}
    params |= {f"layer_{i}": layer for i in range(LAYERS)}
    return params, {"mu": params, "nu": params}, jax.ShapeDtypeStruct((BATCH, LENGTH), jnp.int32)


def normalised(x, scale):
    x = x.astype(jnp.float32)
    return (x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * scale).astype(jnp.bfloat16)


def training_step(constrain):
    def dense(x, params, *path, axes=1):
        weight = params[path[0]][path[1]] if len(path) == 2 else params[path[0]]
        product = jnp.tensordot(constrain(x, "/".join(path), "dot", "input"), weight.astype(x.dtype), axes)
        return constrain(product, "/".join(path), "dot", "result")

    def loss_of(params, tokens):
        x = constrain(jnp.take(params["embed"].astype(jnp.bfloat16), tokens, axis=0), "embed", "gather", "result")
        for layer in (f"layer_{i}" for i in range(LAYERS)):
            h = normalised(x, params[layer]["norm_0"])
            q, k, v = (dense(h, params, layer, name) for name in ["query", "key", "value"])
            weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q / 11.3, k))
            x += dense(jnp.einsum("bhqk,bkhd->bqhd", weights, v), params, layer, "out", axes=2)
            h = jax.nn.gelu(dense(normalised(x, params[layer]["norm_1"]), params, layer, "up"))
            x += dense(h, params, layer, "down")
        logits = dense(x, params, "head").astype(jnp.float32)
        wanted = jnp.take_along_axis(logits, jnp.roll(tokens, -1, 1)[..., None], -1)[..., 0]
        return jnp.mean(jax.nn.logsumexp(logits, -1) - wanted)

    def step(params, opt, tokens):
        loss, grads = jax.value_and_grad(loss_of)(params, tokens)
        mu = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, opt["mu"], grads)
        nu = jax.tree.map(lambda n, g: 0.99 * n + 0.01 * g * g, opt["nu"], grads)
        params = jax.tree.map(lambda p, m, n: p - 1e-3 * m / (jnp.sqrt(n) + 1e-8), params, mu, nu)
        return params, {"mu": mu, "nu": nu}, loss

    return step


def sharding_of(rule):
    return NamedSharding(MESH, P(*(tuple(axes) or None for axes in rule["spec"])))


def output_of(*command):
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


class Rules(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def peak_and_traffic(self, module):
        program = self.folder / "program.mlir"
        program.write_text(module)
        judge = ROOT / "scripts" / "xla" / "xla_judge.py"
        found = output_of(sys.executable, "-B", judge, "measure", program, "--mesh", "2x4", "--peak-memory")
        return found["peak_bytes_per_device"], sum(t["payload_bytes"] for t in found["collective_totals"].values())

    def compare(self, *options):
        planned = parallelize(
            training_step(lambda x, *_: x),
            *examples(),
            mesh=MESH,
            donate_argnums=(0, 1),
            options=["--profile=h100", "--threads=1", *options],
        )
        plan = self.folder / "plan.json"
        planned.save(plan)
        rules = output_of(os.environ.get("SHARDPLAN", "shardplan"), "apply", f"{plan}.graph", plan, "--emit=rules")
        self.assertLessEqual(len(rules["parameters"]) + len(rules["constraints"]), 20)

        def constrain(x, weight, op, at):
            found = [
                r for r in rules["constraints"] if (r["op"], r["at"]) == (op, at) and re.search(r["match"], weight)
            ]
            return jax.lax.with_sharding_constraint(x, sharding_of(found[0]))

        def shard(path, _):
            name = jax.tree_util.keystr(path, simple=True, separator="/")
            return next(sharding_of(rule) for rule in rules["parameters"] if re.fullmatch(rule["match"], name))

        named = jax.tree.map_with_path(shard, dict(zip(["params", "opt", "tokens"], examples())))
        shardings = named["params"], named["opt"], named["tokens"]
        self.assertEqual(shardings, planned.in_shardings)
        step = jax.jit(
            training_step(constrain),
            in_shardings=shardings,
            out_shardings=(*shardings[:2], None),
            donate_argnums=(0, 1),
        )
        by_rules, by_plan = map(self.peak_and_traffic, [step.lower(*examples()).as_text(), planned.module])
        for ours, wanted in zip(by_rules, by_plan):
            self.assertLess(ours, 1.1 * wanted)

    def test_the_plan_of_least_time(self):
        self.compare("--memory-budget=8GiB")

    def test_tensor_parallel_layers(self):
        megatron = {"query": "-,model,-", "key": "-,model,-", "value": "-,model,-", "out": "model,-,-"}
        megatron |= {"up": "-,model", "down": "model,-"}
        pins = [f"--pin=params*['{name}']=[{spec}]" for name, spec in megatron.items()]
        self.compare("--batch-axis=data", "--forbid=all-gather:model,all-to-all", *pins)
