"""The JAX helper, on eight CPU devices. SHARDPLAN names the program."""

import collections
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib import _jax as xla

from shardplan_jax import ShardplanError, parallelize

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)

ROOT = Path(__file__).parents[2]
MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))
# On a device this slow, even a small model is worth splitting.
SLOW = ["--profile", str(ROOT / "testdata" / "profiles" / "slow-device.yaml")]
VOCABULARY, WIDTH, HEADS, BATCH, LENGTH = 64, 32, 4, 8, 16


def initial_state():
    rng = np.random.default_rng(0)

    def weight(*shape):
        return (rng.standard_normal(shape) * shape[0] ** -0.5).astype(np.float32)

    def layer():
        return {
            "qkv": weight(WIDTH, 3, HEADS, WIDTH // HEADS),
            "out": weight(WIDTH, WIDTH),
            "up": weight(WIDTH, 4 * WIDTH),
            "down": weight(4 * WIDTH, WIDTH),
        }

    params = {"embedding": weight(VOCABULARY, WIDTH), "layers": [layer(), layer()]}
    return {"params": params, "momentum": jax.tree.map(np.zeros_like, params), "count": np.int32(0)}


def batches():
    return np.random.default_rng(1).integers(0, VOCABULARY, (10, BATCH, LENGTH), dtype=np.int32)


def transformer_loss(params, tokens, on_hidden):
    x = params["embedding"][tokens]
    for layer in params["layers"]:
        q, k, v = jnp.einsum("bld,dthe->tblhe", jax.nn.standardize(x), layer["qkv"])
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"]
        x += on_hidden(jax.nn.gelu(jax.nn.standardize(x) @ layer["up"])) @ layer["down"]
    scores = jax.nn.log_softmax(x[:, :-1] @ params["embedding"].T)
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], axis=-1).mean()


def train_step(state, tokens, on_hidden=lambda hidden: hidden):
    loss, grads = jax.value_and_grad(transformer_loss)(state["params"], tokens, on_hidden)
    momentum = jax.tree.map(lambda m, g: 0.9 * m + g, state["momentum"], grads)
    params = jax.tree.map(lambda p, m: p - 0.05 * m, state["params"], momentum)
    return {**state, "params": params, "momentum": momentum, "count": state["count"] + 1}, loss


def dropout_step(constrain):
    def step(state, tokens):
        key, used = jax.random.split(state["key"])

        def dropout(hidden):
            return constrain(hidden) * jax.random.bernoulli(used, 0.9, hidden.shape)

        return train_step({**state, "key": key}, tokens, dropout)

    return step


def losses(step, state, *more):
    found = []
    for tokens in batches():
        state, loss = step(state, tokens, *more)
        found.append(float(loss))
    return found


def collectives(hlo):
    kinds = "all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute"
    return collections.Counter(re.findall(rf" = (.*?) ({kinds})(?:-start)?\(", hlo))


def compiled_directly(module):
    options = xla.CompileOptions()
    options.num_partitions = 8
    options.device_assignment = xla.DeviceAssignment.create(np.arange(8).reshape(1, 8))
    options.executable_build_options.use_spmd_partitioning = True
    options.executable_build_options.use_shardy_partitioner = True
    executable = jax.devices()[0].client.compile_and_load(module, xla.DeviceList(tuple(jax.devices())), options)
    return executable.hlo_modules()[0].to_string()


def random_plan(seed):
    return [*SLOW, "--solver", "random", "--seed", str(seed)]


class Case(unittest.TestCase):
    def assert_runs_its_module(self, planned, *arguments):
        """Right values alone would not show that the plan's inner constraints arrived."""
        found = collectives(planned.jitted.lower(*arguments).compile().as_text())
        self.assertTrue(found)
        self.assertEqual(found, collectives(compiled_directly(planned.module)))


class Training(Case):
    def assert_trains(self, planned, reference, state, *more, context=None):
        expected = losses(jax.jit(reference), state, *more)
        with context or contextlib.nullcontext():
            (placed,) = planned.place(state)
            self.assert_runs_its_module(planned, placed, batches()[0], *more)
            np.testing.assert_allclose(losses(planned, placed, *more), expected, rtol=1e-5)
        return placed

    def test_donated_state(self):
        state = initial_state()
        planned = parallelize(train_step, state, batches()[0], mesh=MESH, donate_argnums=0, options=SLOW)
        first = self.assert_trains(planned, train_step, state)
        self.assertTrue(first["params"]["embedding"].is_deleted())
        self.assertEqual(jax.tree.structure(planned.in_shardings), jax.tree.structure((state, 0)))
        self.assertIn("state['params']['embedding']", [entry["label"] for entry in planned.plan["inputs"]])

    def test_undonated_state(self):
        state = initial_state()
        planned = parallelize(train_step, state, batches()[0], mesh=MESH, options=random_plan(1))
        self.assertEqual(planned.in_shardings[0], planned.out_shardings[0])
        first = self.assert_trains(planned, train_step, state)
        self.assertFalse(first["params"]["embedding"].is_deleted())

    def test_typed_key_and_constraint(self):
        state = {**initial_state(), "key": jax.random.key(3)}
        wanted = NamedSharding(MESH, P("model", None, "data"))
        step = dropout_step(lambda hidden: jax.lax.with_sharding_constraint(hidden, wanted))
        planned = parallelize(step, state, batches()[0], mesh=MESH, donate_argnums=0, options=SLOW)
        kept = [entry["spec"] for entry in planned.plan["shardings"] if entry["op"] == "constraint"]
        self.assertIn([["model"], [], ["data"]], kept)
        self.assert_trains(planned, dropout_step(lambda hidden: hidden), state)

    def test_placed_examples(self):
        examples = jax.device_put((initial_state(), batches()[0]), NamedSharding(MESH, P()))
        planned = parallelize(train_step, *examples, mesh=MESH, donate_argnums=0, options=SLOW)
        unplaced = parallelize(train_step, initial_state(), batches()[0], mesh=MESH, donate_argnums=0, options=SLOW)
        self.assertEqual(planned.plan["cost"], unplaced.plan["cost"])
        self.assert_trains(planned, train_step, initial_state())

    def test_under_set_mesh(self):
        state = initial_state()
        explicit = jax.make_mesh((2, 4), ("data", "model"), (AxisType.Explicit,) * 2)
        with jax.set_mesh(explicit):
            planned = parallelize(train_step, state, batches()[0], mesh=explicit, donate_argnums=0, options=SLOW)
        self.assertNotIn("constraint", {entry["op"] for entry in planned.plan["shardings"]})
        self.assert_trains(planned, train_step, state, context=jax.set_mesh(explicit))

    def test_unused_argument(self):
        def step(state, tokens, _unused):
            return train_step(state, tokens)

        state, unused = {**initial_state(), "a_spare": np.ones((8, 8), np.float32)}, np.ones(24, np.float32)
        planned = parallelize(step, state, batches()[0], unused, mesh=MESH, donate_argnums=0, options=SLOW)
        self.assertEqual(planned.plan["inputs"][-1]["shape"], "f32[24]")
        self.assert_trains(planned, step, state, unused)


def matrices(*shapes):
    rng = np.random.default_rng(2)
    return [rng.standard_normal(shape).astype(np.float32) / 8 for shape in shapes]


def with_constraints(weights, x):
    """A closed constraint and one with an open dimension, and their gradients."""

    def loss(weights):
        hidden = jax.lax.with_sharding_constraint(jax.nn.relu(x @ weights[0]), P("data", "model"))
        return jnp.sum(jax.lax.with_sharding_constraint(hidden @ weights[1], P("data", P.UNCONSTRAINED)) ** 2)

    return jax.grad(loss)(weights)


def with_shard_map(weights, x):
    def per_device(w, hidden):
        part = jax.lax.psum_scatter(jax.nn.relu(hidden) @ w, "model", scatter_dimension=1, tiled=True)
        part = jax.lax.ppermute(part, "model", [(i, (i + 1) % 4) for i in range(4)])
        part, _ = jax.lax.scan(lambda carried, _: (jnp.tanh(carried), None), part, length=2)
        return jax.lax.psum(part + jax.lax.axis_index("model"), "model")

    mapped = jax.shard_map(per_device, in_specs=(P("model"), P("data", "model")), out_specs=P("data"))
    return jnp.cumsum(mapped(weights[1], x @ weights[0]), axis=0)


def with_library_ops(weights, x):
    """jax.export wraps these in composites and custom calls."""
    values, positions = jax.lax.top_k(jax.lax.erf(x @ weights[0]), 4)
    return values, positions, jnp.arcsinh(x @ weights[1])


class ProgramsOnTheMesh(Case):
    def test_agree_with_jit(self):
        *weights, x = matrices((64, 64), (64, 64), (32, 64))
        for function in (with_constraints, with_shard_map, with_library_ops):
            with jax.set_mesh(MESH):
                expected = jax.jit(function)(weights, x)
            for options in (SLOW, *(random_plan(seed) for seed in range(1, 3))):
                with self.subTest(function.__name__, options=options[2:]):
                    planned = parallelize(function, weights, x, mesh=MESH, options=options)
                    jax.tree.map(
                        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), planned(weights, x), expected
                    )
                    if options is not SLOW:
                        self.assert_runs_its_module(planned, weights, x)


def swap(p, m):
    return m + 1, p * 2


class Interface(Case):
    def test_feedback_overrides_order(self):
        p, m = matrices((8, 8), (8, 8))
        pins = ["--pin=p=[data,-]", "--pin=m=[-,model]"]
        in_order = parallelize(swap, p, m, mesh=MESH, donate_argnums=(0, 1), options=pins)
        self.assertEqual(in_order.out_shardings, in_order.in_shardings)
        crossed = parallelize(swap, p, m, mesh=MESH, donate_argnums=(0, 1), options=pins, feedback={0: 1, 1: 0})
        self.assertEqual(crossed.out_shardings, crossed.in_shardings[::-1])
        new_m, new_p = crossed(p, m)
        np.testing.assert_allclose(crossed(new_p, new_m)[1], 4 * p)

    def test_feedback_must_fit(self):
        p, m = matrices((8, 8), (4, 8))
        for feedback, message in (({0: 0}, "result 0 has not the structure"), ({2: 0}, "for 2 results")):
            with self.assertRaisesRegex(ValueError, message):
                parallelize(swap, p, m, mesh=MESH, feedback=feedback)

    def test_state_is_found_at_any_depth(self):
        def step(x, state):
            return x.sum(), ({"w": state["inner"]["w"] * 2}, None)

        x, w = matrices((8, 8), (8, 8))
        pins = ["--pin=x=[data,-]", "--pin=state['inner']['w']=[-,model]"]
        planned = parallelize(step, x, {"inner": {"w": w}, "rate": 0.5}, mesh=MESH, options=[*pins, *random_plan(1)])
        self.assertEqual(planned.out_shardings[1][0]["w"].spec, P(None, "model"))

    def test_batch_of_keys(self):
        def draw(keys):
            return jax.vmap(lambda key: jax.random.normal(key, (8,)))(keys), jax.vmap(jax.random.split)(keys)

        keys = jax.random.split(jax.random.key(0), 16)
        numbers, more = parallelize(draw, keys, mesh=MESH, options=random_plan(2))(keys)
        np.testing.assert_allclose(numbers, draw(keys)[0], atol=1e-5)
        self.assertTrue((more == draw(keys)[1]).all())

    def test_stored_plan(self):
        *weights, x = matrices((64, 64), (64, 64), (32, 64))
        planned = parallelize(with_constraints, weights, x, mesh=MESH, options=random_plan(1))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plan.json")
            planned.save(path)
            loaded = parallelize(with_constraints, weights, x, mesh=MESH, plan=path)
            self.assertEqual(loaded.in_shardings, planned.in_shardings)
            self.assertEqual(*(re.findall("<@mesh.*?>", each.module) for each in (loaded, planned)))
            with self.assertRaises(ShardplanError) as refusal:
                parallelize(with_constraints, weights, x[:16], mesh=MESH, plan=path)
            self.assertEqual(refusal.exception.status, 1)
            with self.assertRaisesRegex(ValueError, "the plan is for the mesh"):
                parallelize(with_constraints, weights, x, mesh=AbstractMesh((4, 2), MESH.axis_names), plan=path)

    def test_absent_devices(self):
        w, x = jax.ShapeDtypeStruct((8192, 8192), jnp.bfloat16), jax.ShapeDtypeStruct((65536, 8192), jnp.bfloat16)
        planned = parallelize(jnp.dot, x, w, mesh=AbstractMesh((32, 8), ("data", "model")), platform="tpu")
        self.assertEqual(planned.plan["cost"]["flops_per_device"], 2 * 65536 * 8192 * 8192 // 256)
        lowered = planned.jitted.trace(x, w).lower(lowering_platforms=("tpu",))
        self.assertIn("mhlo.num_partitions = 256", lowered.as_text())

    def test_errors_and_warnings_come_through(self):
        p, m = matrices((8, 8), (8, 8))
        with self.assertRaises(ShardplanError) as refusal:
            parallelize(swap, p, m, mesh=MESH, options=["--memory-budget", "1"])
        self.assertEqual(refusal.exception.status, 3)
        with self.assertWarnsRegex(UserWarning, "trip"):
            parallelize(lambda x: jax.lax.while_loop(lambda y: y.sum() < 9, jnp.exp, x), p, mesh=MESH)
        with mock.patch.dict(os.environ, SHARDPLAN="/absent"), self.assertRaisesRegex(FileNotFoundError, "PATH"):
            parallelize(swap, p, m, mesh=MESH)

    def test_example(self):
        example = ROOT / "scripts" / "examples" / "train.py"
        spec, *found = subprocess.check_output([sys.executable, example], text=True).splitlines()
        self.assertRegex(spec, "data|model")
        self.assertEqual(len(found), 10)
        self.assertLess(float(found[-1]), float(found[0]))
