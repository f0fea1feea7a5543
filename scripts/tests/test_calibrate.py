"""Times steps under a profile with known efficiencies, and has calibrate.py find them again."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SHARDPLAN = os.path.abspath(os.environ.get("SHARDPLAN", "build/shardplan"))
PROFILE = """name: mine
device: {flops: 100 TFLOP/s, memory_bandwidth: 1 TB/s, efficiency: {products: %s, memory: %s}}
links: [{topology: switch, bandwidth: 50 GB/s, latency: 2 us, efficiency: %s}]
"""
PRODUCT = """HloModule m
ENTRY e {
  a = bf16[%d,8192] parameter(0)
  b = bf16[8192,8192] parameter(1)
  ROOT c = bf16[%d,8192] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}
"""
# Bound by arithmetic, by memory, and by the link.
STEPS = [(8192, "--mesh 1"), (4, "--mesh 1"), (8192, "--mesh 64 --pin a=[x,-] --pin b=[x,-] --pin c=[x,-]")]


class Calibrate(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "true.yaml").write_text(PROFILE % (0.5, 0.6, 0.7))
        (self.folder / "start.yaml").write_text(PROFILE % (0.7, 0.9, 0.9))
        self.steps = []
        for number, (rows, options) in enumerate(STEPS):
            (self.folder / f"{number}.hlo").write_text(PRODUCT % (rows, rows))
            plan = self.shardplan(f"{number}.hlo", "--profile", "true.yaml", *options.split())
            (self.folder / f"{number}.json").write_text(json.dumps(plan))
            self.steps.append((plan["cost"]["total_seconds"], f"apply {number}.hlo {number}.json"))

    def shardplan(self, *arguments, text=""):
        command = [SHARDPLAN, *arguments]
        return json.loads(subprocess.check_output(command, input=text, cwd=self.folder, text=True))

    def calibrate(self, text, *options):
        (self.folder / "steps").write_text(text)
        files = [str(self.folder / "start.yaml"), str(self.folder / "steps")]
        command = [sys.executable, "scripts/calibrate.py", *files, *options]
        environment = os.environ | {"SHARDPLAN": SHARDPLAN}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def fitted_plan(self, text, *options):
        result = self.calibrate(text, *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.shardplan("apply", "0.hlo", "0.json", "--profile", "-", text=result.stdout)

    def test_the_true_rates_are_found(self):
        lines = "\ufeff# timed\r\n" + "".join(f"{seconds} {words}\r\n" for seconds, words in self.steps)
        profile = self.fitted_plan(lines, "--fit=products", "--fit=memory", "--fit=network")["profile"]
        self.assertAlmostEqual(profile["device"]["efficiency"]["products"], 0.5, delta=0.01)
        self.assertAlmostEqual(profile["device"]["efficiency"]["memory"], 0.6, delta=0.01)
        self.assertAlmostEqual(profile["links"][0]["efficiency"], 0.7, delta=0.01)

    def test_one_step_moves_only_the_rate_that_it_depends_on(self):
        seconds, words = self.steps[0]
        other = {"step_seconds": 9, "options": [*words.split(), "--profile", "v100"]}
        plan = self.fitted_plan(json.dumps({"runs": [{"step_seconds": seconds, "options": words.split()}, other]}))
        self.assertAlmostEqual(plan["cost"]["total_seconds"] / seconds, 1, delta=0.02)
        self.assertEqual(plan["profile"]["device"]["efficiency"].keys(), {"products", "memory"})
        self.assertEqual(plan["profile"]["device"]["efficiency"]["memory"], 0.9)

    def test_a_time_in_the_wrong_unit_earns_a_warning(self):
        seconds, words = self.steps[0]
        for factor in (1e-3, 1e3):
            self.assertIn("warning:", self.calibrate(f"{seconds * factor} {words}").stderr)

    def test_mistakes_have_a_place(self):
        for text, message in [
            ("\n84ms apply 0.hlo 0.json", "steps:2: error: '84ms' is not a step's time"),
            ("1 apply 0.hlo missing.json", "steps:1: error: shardplan gives no plan\nmissing.json"),
            ("# none yet", "there is no step"),
            ('[{"options": []}]', 'run 0: error: a run needs "step_seconds"'),
            ("[1,", "steps:1:4: error:"),
        ]:
            result = self.calibrate(text)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(message, result.stderr)
