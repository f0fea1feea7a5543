"""Holds our own graphs, profiles and plans against the JSON Schemas, and broken ones too."""

import copy
import json
import unittest
from pathlib import Path

import jsonschema
import yaml
from program import GRAPH, shardplan


def errors(kind, document):
    schema = json.loads(Path(f"scripts/schemas/{kind}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return [error.message[:200] for error in jsonschema.Draft202012Validator(schema).iter_errors(document)]


def own_json(is_plan):
    documents = [(path, json.loads(path.read_text())) for path in sorted(Path("testdata").rglob("*.json"))]
    return [(path, each) for path, each in documents if ("shardings" if is_plan else "instructions") in each]


def with_change(document, path, value):
    changed = inner = copy.deepcopy(document)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return changed


class Schemas(unittest.TestCase):
    def assert_valid(self, kind, documents):
        self.assertTrue(documents)
        for name, document in documents:
            with self.subTest(name=name):
                self.assertEqual(errors(kind, document), [])

    def test_graphs(self):
        programs = ["op_zoo.hlo", "op_zoo.mlir", "cond_train.hlo", "shard_map.mlir", "constraints_train.hlo"]
        converted = [(name, json.loads(shardplan("convert", f"testdata/models/{name}.gz"))) for name in programs]
        self.assert_valid("graph", own_json(is_plan=False) + converted)

    def test_profiles(self):
        paths = [*Path("mesh-profiles").glob("*.yaml"), *Path("testdata").rglob("profiles/*.yaml")]
        paths.append(Path("testdata/formats/profile.yaml"))
        self.assert_valid("profile", [(path, yaml.safe_load(path.read_text())) for path in paths])

    def test_plans(self):
        lines = [
            "cond_train.hlo.gz --mesh 2x2x2 --solver random",
            "lapack_calls.mlir.gz --mesh 4 --solver greedy",
            "mlp_train.hlo.gz --mesh 2x4 --merge-reductions --micro-batches 2 --profile testdata/formats/profile.yaml",
            "mlp_infer.hlo.gz --profile wormhole",
        ]
        plans = own_json(is_plan=True)
        plans += [(line, json.loads(shardplan(*f"testdata/models/{line}".split()))) for line in lines]
        self.assert_valid("plan", plans)
        self.assert_valid("profile", [(name, plan["profile"]) for name, plan in plans])

    def test_broken_files(self):
        plan = json.loads(Path("testdata/formats/plan.json").read_text())
        samples = {"graph": json.loads(Path(GRAPH).read_text()), "plan": plan, "profile": plan["profile"]}
        for kind, path, value in [
            ("graph", ["version"], 2),
            ("graph", ["ouptuts"], []),
            ("graph", ["instructions", 0, "shape"], "8192x4096"),
            ("graph", ["instructions", 2, "operands"], "x"),
            ("profile", ["device", "memroy"], 1),
            ("profile", ["links", 0, "bandwidth"], "fast"),
            ("plan", ["solver", "status"], "fine"),
            ("plan", ["shardings", 0, "spec"], "[x,-]"),
            ("plan", ["reshards", 0, "steps", 0, "collective"], "broadcast"),
        ]:
            with self.subTest(kind=kind, path=path):
                self.assertTrue(errors(kind, with_change(samples[kind], path, value)))
