"""Pipelines on eight CPU devices, against one device. SHARDPLAN names the program.

Compiling takes most of the time, so each schedule runs once. With SHARDPLAN_ALL_CASES set, as by
`make test-pipelines`, it runs with both models, and with 2 and 4 stages.
"""

import functools
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pipeline_models as models
from jax.sharding import AbstractMesh, Mesh

from shardplan_jax import ShardplanError, parallelize
from shardplan_jax_pipeline import Pieces

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)

SLOW = ["--profile", str(Path(__file__).parents[2] / "testdata" / "profiles" / "slow-device.yaml"), "--threads=1"]
SCHEDULES = ["gpipe", "1f1b", "interleaved", "zero-bubble"]


def mesh_of(**sizes):
    return Mesh(np.array(jax.devices()[: np.prod(list(sizes.values()))]).reshape(*sizes.values()), tuple(sizes))


def pipelined(function, *examples, mesh, options=(), **more):
    return parallelize(function, *examples, mesh=mesh, options=["--pipeline-axis=stage", *SLOW, *options], **more)


@functools.cache
def on_one_device(model, *arguments):
    step, state = models.training(*model(*arguments))
    return step, state, models.run(jax.jit(step), state, models.token_batches())


class PipelineTest(unittest.TestCase):
    def assert_same(self, got, wanted):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(np.asarray(a), b, rtol=2e-5, atol=2e-6), got, wanted)

    def assert_trains(self, model, mesh, *options):
        step, state, wanted = on_one_device(*model)
        batches = models.token_batches()
        planned = pipelined(step, state, batches[0], mesh=mesh, options=options, donate_argnums=0)
        got = models.run(planned, state, batches)
        self.assert_same(got, wanted)
        return planned, got[1]

    def test_each_schedule_gives_the_losses_and_weights_of_one_device(self):
        cases = itertools.product(enumerate([models.gpt2, models.llama]), enumerate(SCHEDULES), [2, 4])
        for (m, model), (s, schedule), stages in cases:
            if os.environ.get("SHARDPLAN_ALL_CASES") or (m, stages) == (s // 2, 4 if s == 1 else 2):
                layers = 2 * stages if schedule == "interleaved" else 4
                with self.subTest(model=model.__name__, schedule=schedule, stages=stages):
                    mesh = mesh_of(stage=stages, data=8 // stages)
                    self.assert_trains((model, layers), mesh, f"--schedule={schedule}", "--accumulate=4")

    def test_a_stack_of_equal_pieces_is_one_array_and_any_other_is_pieces(self):
        mesh = mesh_of(data=2, stage=2)
        pin = "--pin=*'layers']['q']=[-,data,-]"
        planned, state = self.assert_trains((models.llama, 4, True), mesh, "--accumulate=2", "--cuts=2", pin)
        self.assertEqual(state["weights"]["layers"]["q"].sharding.spec, jax.P("stage", "data", None))
        self.assertEqual(state["weights"]["layers"]["q"].sharding, planned.in_shardings[0]["weights"]["layers"]["q"])
        planned, state = self.assert_trains((models.llama, 4, True), mesh_of(stage=2), "--accumulate=1", "--cuts=3")
        (placed,) = planned.place(on_one_device(models.llama, 4, True)[1])
        for stack in state["weights"]["layers"]["q"], placed["weights"]["layers"]["q"]:
            self.assertIsInstance(stack, Pieces)
            self.assertEqual([array.shape[0] for array in stack.arrays], [3, 1])

    def test_stages_recompute_to_fit_and_a_stored_plan_runs(self):
        step, state, wanted = on_one_device(models.llama, 4)
        batches, mesh = models.token_batches(), mesh_of(stage=2)
        options = ["--accumulate=2", "--schedule=gpipe"]
        peak = pipelined(step, state, batches[0], mesh=mesh, options=options).plan["cost"]["peak_memory_bytes"]
        options += ["--remat=auto", f"--memory-budget={peak * 4 // 5}"]
        planned = pipelined(step, state, batches[0], mesh=AbstractMesh((2,), ("stage",)), options=options)
        self.assertTrue(planned.plan["recomputed"])
        with tempfile.TemporaryDirectory() as folder:
            planned.save(Path(folder, "plan.json"))
            stored = parallelize(step, state, batches[0], mesh=mesh, plan=Path(folder, "plan.json"))
        self.assert_same(models.run(stored, state, batches), wanted)

    def test_inference_with_dropout_and_a_value_that_skips_stages(self):
        def predict(weights, x, key):
            skip = x = jnp.tanh(x @ weights[0])
            for i, w in enumerate(weights[1:]):
                x = jnp.tanh(x @ w) * jax.random.bernoulli(jax.random.fold_in(key, i), 0.8, x.shape)
            return x + skip, skip

        new = models.weights(3)
        arguments = [new(16, 16) for _ in range(4)], new(8, 16), jax.random.key(0)
        planned = pipelined(predict, *arguments, mesh=mesh_of(stage=4, data=2), options=["--accumulate=2"], feedback={})
        self.assert_same(planned(*arguments), predict(*arguments))
        stages = [function["stage"] for function in planned.plan["pipeline"]["functions"]]
        self.assertIn((0, 3), [(stages[t["from"]], stages[t["to"]]) for t in planned.plan["pipeline"]["transfers"]])
        with self.assertRaisesRegex(ValueError, r"float32\[4, 16\], but the plan is for float32\[8, 16\]"):
            planned(arguments[0], new(4, 16), arguments[2])

    def test_a_partial_sum_is_finished_before_it_leaves_a_function(self):
        options = "--merge-reductions", "--batch-axis=data", "--accumulate=4"
        with self.assertWarnsRegex(UserWarning, "partial-between-functions"):
            self.assert_trains((models.gpt2, 2), mesh_of(stage=2, data=2), *options)

    def test_more_stages_than_layers_are_refused(self):
        step, state = models.training(*models.llama(3))
        with self.assertRaisesRegex(ShardplanError, "has 3 layers, too few for 4 stages"):
            pipelined(step, state, models.token_batches()[0], mesh=mesh_of(stage=4))

    def test_two_processes(self):
        with socket.socket() as a, socket.socket() as b, socket.socket() as c:
            for each in a, b, c:
                each.bind(("127.0.0.1", 0))
            ports = [str(each.getsockname()[1]) for each in (a, b, c)]
        script = str(Path(__file__).with_name("pipeline_process.py"))
        processes = [
            subprocess.Popen(
                [sys.executable, "-B", script, str(rank), *ports, *SLOW], stdout=subprocess.PIPE, text=True
            )
            for rank in range(2)
        ]
        for process in processes:
            self.addCleanup(process.kill)
        for process in processes:
            output, _ = process.communicate(timeout=600)
            self.assertEqual((process.returncode, output.splitlines()[-1:]), (0, ["same as on one device"]))
