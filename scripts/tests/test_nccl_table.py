"""Runs nccl_table.py on sample logs, and shardplan on what it prints."""

import json
import os
import subprocess
import sys
import unittest

SHARDPLAN = os.environ.get("SHARDPLAN", "build/shardplan")


def run(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def convert(*arguments, text=""):
    return run(sys.executable, "scripts/nccl_table.py", *arguments, text=text)


class NcclTable(unittest.TestCase):
    def test_tables_reach_the_plan(self):
        tables = convert("testdata/nccl/two_hosts.txt", "testdata/nccl/all_reduce.txt").stdout
        profile = run(SHARDPLAN, "profiles", "h100").stdout + tables
        plan = run(SHARDPLAN, "testdata/formats/graph.json", "--mesh", "2x4", "--profile", "-", text=profile)
        self.assertEqual(
            json.loads(plan.stdout)["profile"]["collectives"],
            [
                {"collective": "all-gather", "devices": 2, "link": 1, "points": [[2**20, 52.43e-6], [2**21, 83.89e-6]]},
                {"collective": "all-reduce", "devices": 4, "link": 0, "points": [[1024, 14.5e-6], [2**26, 912e-6]]},
            ],
        )

    def test_unnamed_collective_is_asked_for(self):
        with open("testdata/nccl/all_reduce.txt", encoding="utf-8") as log:
            text = log.read()
        refused = convert("-", text=text)
        self.assertEqual(refused.returncode, 2)
        self.assertIn("--collective", refused.stderr)
        self.assertIn("collective: all-to-all", convert("-", "--collective", "all-to-all", text=text).stdout)

    def test_other_text_is_refused(self):
        refused = convert("README.md")
        self.assertEqual((refused.returncode, refused.stdout), (2, ""))
        self.assertIn("no table of times", refused.stderr)
