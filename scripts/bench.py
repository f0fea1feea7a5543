#!/usr/bin/env python3
"""Measures the figures of shardplan-benchmarks(7), and exits 1 if one misses its target."""

from __future__ import annotations

import argparse
import gzip
import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
PROFILE = ROOT / "testdata/profiles/judge.yaml"
FORBIDDEN = 10**18
MIB = 2**20
T = TypeVar("T")

# Each peer's arguments before the file, and what it prints when it has proved an optimum.
PEERS = {
    "glpsol": (["--lp"], r"INTEGER OPTIMAL SOLUTION FOUND"),
    "cbc": ([], r"Optimal solution found"),
    "highs": ([], r"Status\s+Optimal"),
}
# Graph, mesh, budget; then the most seconds, gap, milliseconds a step and MiB that are allowed.
MODELS = [
    ("llama7b_train", "4x8", "none", 5, 0.01, None, None),
    ("llama70b_train", "32x8", "none", 20, 0.01, None, 1024),
    ("llama7b_train", "2x4x8", "none", 20, 0.02, None, None),
    ("llama7b_train", "2x4x8", "80GiB", 20, 0.02, None, None),
    ("llama7b_scan_train", "4x8", "24GiB", 10, None, 3132 * 1.03, None),
    ("llama70b_scan_train", "32x8", "80GiB", 10, None, 10249 * 1.03, None),
    ("moe_8x7b_train", "16x8", "80GiB", 10, None, 2783 * 1.03, None),
    ("llama7b_decode", "2x4", "10GiB", 20, 0.01, None, None),
    ("llama7b_prefill", "2x4", "8GiB", 10, None, 105.4 * 1.03, None),
]
BY_HAND = ("llama3_8b_train", "llama3_8b_keep_dots_train")
# Graph, format, mesh, and the most seconds that are allowed with --remat auto --accumulate auto.
FITTED = [
    ("llama7b_train", "hlo", "4x8", 20),
    ("llama3_70b_train", "mlir", "4x8", 5),
    ("llama70b_train", "hlo", "32x8", 20),
]
# Graph and mesh; then the most seconds, MiB and gap that are allowed, and whether the baseline is run too.
MANY_AXES = [
    ("llama70b_scan_train", "4x4x4x4", None, None, None, True),
    ("moe_8x7b_train", "2x4x4x4", None, None, None, True),
    ("resnet50_train", "2x2x2x2", 5, 500, None, False),
    ("llama70b_scan_train", "2x2x4x4x4", 15, None, 0.02, False),
]


class Skip(Exception):
    """A section lacks something that it needs."""


@dataclass
class Run:
    output: bytes
    status: int
    seconds: float
    mebibytes: float
    cpu_seconds: float

    def parsed(self) -> Any:
        return json.loads(self.output)


def run(command: list[Any], limit: float = 600, kernel: str = "", folder: Path | None = None) -> Run:
    """Times a whole process, and kills it at the limit."""
    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            cwd=folder,
            env={**os.environ, "SHARDPLAN_KERNEL": kernel},
        )
        timer = threading.Timer(limit, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        timer.cancel()
        output.seek(0)
        return Run(output.read(), process.returncode, seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def apart(work: Callable[..., T], *arguments: Any) -> T:
    """Runs in another process, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def exact_cost(path: Path, solution: list[int]) -> int | None:
    """The cost of a solution by the contest's rules, or None if it is forbidden or passes the limit."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        problem = json.load(file)["problem"]
    nodes, edges = problem["nodes"], problem["edges"]
    cost: int = sum(costs[choice] for costs, choice in zip(nodes["costs"], solution, strict=True))
    for (first, second), costs in zip(edges["nodes"], edges["costs"], strict=True):
        cost += costs[solution[first] * len(nodes["costs"][second]) + solution[second]]
    changes = []
    for (start, end), usages, choice in zip(nodes["intervals"], nodes["usages"], solution, strict=True):
        changes += [(start, usages[choice]), (end, -usages[choice])]
    peak = max(itertools.accumulate(change for _, change in sorted(changes)), default=0)
    return cost if cost < FORBIDDEN and peak <= problem.get("usage_limit", peak) else None


def transformer_layer(name: str, stream: str) -> Iterator[dict[str, Any]]:
    """Attention and a two-layer MLP, of width 4096 with 32 heads, on 16 sequences of 1024."""

    def op(result: str, opcode: str, *operands: str, **attributes: Any) -> dict[str, Any]:
        named = [stream if operand == "in" else name + operand for operand in operands]
        return {"name": name + result, "op": opcode, "operands": named, **attributes}

    def dot(result: str, lhs: str, rhs: str, lhs_dims: list[int], rhs_dims: list[int], **batch: Any) -> dict[str, Any]:
        return op(result, "dot", lhs, rhs, lhs_contracting_dims=lhs_dims, rhs_contracting_dims=rhs_dims, **batch)

    weights = dict.fromkeys(["wq", "wk", "wv"], "4096,32,128")
    for weight, sizes in {**weights, "wo": "32,128,4096", "up": "4096,16384", "down": "16384,4096"}.items():
        yield op(weight, "parameter", shape=f"bf16[{sizes}]")
    yield from (dot(part, "in", "w" + part, [2], [0]) for part in "qkv")
    yield dot("scores", "q", "k", [3], [3], lhs_batch_dims=[0, 2], rhs_batch_dims=[0, 2])
    yield op("weights", "logistic", "scores")
    yield dot("mixed", "weights", "v", [3], [1], lhs_batch_dims=[0, 1], rhs_batch_dims=[0, 2])
    yield dot("attended", "mixed", "wo", [1, 3], [0, 1])
    yield op("middle", "add", "in", "attended")
    yield dot("wide", "middle", "up", [2], [0])
    yield op("active", "tanh", "wide")
    yield dot("narrow", "active", "down", [2], [0])
    yield op("out", "add", "middle", "narrow")


def write_transformer(path: Path, layers: int) -> None:
    instructions = [{"name": "0.out", "op": "parameter", "shape": "bf16[16,1024,4096]"}]
    for layer in range(1, layers + 1):
        instructions += transformer_layer(f"{layer}.", f"{layer - 1}.out")
    path.write_text(json.dumps({"instructions": instructions, "outputs": [f"{layers}.out"]}))


def write_users(path: Path, users: int) -> None:
    """One value that is multiplied by so many weights."""
    instructions: list[dict[str, Any]] = [{"name": "a", "op": "parameter", "shape": "f32[64,64]"}]
    contracting = {"lhs_contracting_dims": [1], "rhs_contracting_dims": [0]}
    for i in range(users):
        instructions.append({"name": f"w{i}", "op": "parameter", "shape": "f32[64,64]"})
        instructions.append({"name": f"y{i}", "op": "dot", "operands": ["a", f"w{i}"], **contracting})
    path.write_text(json.dumps({"instructions": instructions, "outputs": [f"y{i}" for i in range(users)]}))


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.misses = 0

    def report(self, line: str, met: bool) -> None:
        print(f"  {line}{'' if met else '   MISSED'}", flush=True)
        self.misses += not met

    def shardplan(self, *arguments: Any, repeats: int = 1, kernel: str = "") -> Run:
        """The run of median time. All of them must succeed and print the same bytes."""
        runs = [run([self.options.shardplan, *arguments], kernel=kernel) for _ in range(repeats)]
        if any(each.status or each.output != runs[0].output for each in runs):
            raise SystemExit(f"failed, or varied between runs: shardplan {' '.join(map(str, arguments))}")
        return sorted(runs, key=lambda each: each.seconds)[repeats // 2]

    def plan(self, graph: Path, mesh: str, budget: object, *flags: str) -> tuple[Run, dict[str, Any]]:
        """The median of three runs, which must write the same bytes, and the plan's figures."""
        path = self.scratch / "plan.json"
        plans = []
        runs = []
        for _ in range(3):
            settings = ["--mesh", mesh, "--profile", PROFILE, "--memory-budget", budget, *flags]
            runs.append(self.shardplan(graph, *settings, "-o", path))
            plans.append(apart(plan_summary, path))
        if plans.count(plans[0]) != len(plans):
            raise SystemExit(f"the plan of {graph} varied between runs")
        return sorted(runs, key=lambda each: each.seconds)[1], plans[0]

    def problems(self, only: str = "") -> dict[str, Path]:
        if not self.options.iopddl:
            raise Skip("give the folder of IOPDDL files with IOPDDL=")
        found = {re.sub(r".*-|\.json.*", "", path.name): path for path in sorted(self.options.iopddl.glob("*-*.json*"))}
        found = {name: path for name, path in found.items() if not only or name in only.split()}
        if not found:
            raise Skip(f"{self.options.iopddl} has no such problem")
        return found

    def graph(self, name: str, form: str = "hlo") -> Path:
        if not self.options.corpus:
            raise Skip("give the folder of models with CORPUS=")
        for path in self.options.corpus.rglob(f"{name}.{form}*"):
            return Path(path)
        raise Skip(f"{self.options.corpus} has no {name}.{form}")

    def contest(self) -> None:
        """IOPDDL problems with --time-limit 10, checked in exact integers"""
        problems = self.problems()
        records_path = self.options.iopddl / "records.json"
        records = json.loads(records_path.read_text()) if records_path.exists() else {}
        for name, path in problems.items():
            result = self.shardplan("solve", path, "--time-limit", 10)
            answer = result.parsed()
            cost, gap = answer["cost"], answer["gap"]
            line = f"{name}: cost {cost}, gap {gap:.4%}, {result.seconds:.2f} s, {result.mebibytes:.0f} MiB"
            met = apart(exact_cost, path, answer["solution"]) == cost and gap < 0.01 and result.seconds <= 11
            if record := records.get(name):
                line += f", {cost / record['contest_best']:.5f} of the contest's best"
                line += f", {cost / record['prototype']:.5f} of the prototype's"
                met = met and cost <= min(record["contest_best"], 1.01 * record["prototype"])
            self.report(line, met)

    def peers(self) -> None:
        """Time to a proved optimum, beside other solvers on the plain ILP"""
        limit = self.options.peer_seconds
        for name, path in self.problems("B G").items():
            ours = self.shardplan("solve", path, "--gap", 0, repeats=5)
            answer = ours.parsed()
            self.report(f"{name}: shardplan {ours.seconds:.3f} s", answer["lower_bound"] == answer["cost"])
            program = self.scratch / "problem.lp"
            self.shardplan("solve", path, "--emit", "lp", "-o", program)
            for peer, (arguments, proof) in PEERS.items():
                if not shutil.which(peer):
                    print(f"  {name}: {peer} is not installed; skipped")
                    continue
                theirs = run([peer, *arguments, program, *["solve"] * (peer == "cbc")], limit, folder=self.scratch)
                ratio = theirs.seconds / ours.seconds
                if re.search(proof, theirs.output.decode(errors="replace")):
                    self.report(f"{name}: {peer} {theirs.seconds:.1f} s, {ratio:.0f} times as long", ratio >= 100)
                elif theirs.seconds >= limit:
                    self.report(f"{name}: {peer} has no proof in {limit} s, {ratio:.0f} times as long", ratio >= 100)
                else:
                    print(f"  {name}: {peer} gave up after {theirs.seconds:.1f} s")

    def xla(self) -> None:
        """The whole command, beside XLA partitioning the model's fsdp baseline"""
        for name, mesh, batch in [("gpt2_small_train", "2x4", "446,447"), ("llama7b_train", "4x8", "875,876")]:
            graph, baseline = self.graph(name), self.scratch / "baseline.hlo"
            setup = run([ROOT / "scripts/xla/setup.sh"])
            if setup.status:
                raise Skip("JAX is not installed, and scripts/xla/setup.sh could not install it")
            judge = [setup.output.decode().strip(), "-B", ROOT / "scripts/xla/xla_judge.py"]
            run([*judge, "baseline", graph, "--mesh", mesh, "--style", "fsdp", "--batch-args", batch, "-o", baseline])
            theirs = run([*judge, "measure", baseline, "--mesh", mesh]).parsed()["compile_s"]
            ours, plan = self.plan(graph, mesh, "none")
            line = f"{name} on {mesh}: {ours.seconds:.2f} s, gap {plan['gap']:.4%}; XLA {theirs:.2f} s"
            self.report(f"{line}; ratio {ours.seconds / theirs:.3f}", plan["gap"] < 0.01 and ours.seconds <= theirs / 2)

    def models(self) -> None:
        """Large models at the default gap and effort"""
        for name, mesh, budget, *limits in MODELS:
            result, plan = self.plan(self.graph(name), mesh, budget)
            step = plan["total_seconds"] * 1e3
            figures = [result.seconds, plan["gap"], step, result.mebibytes]
            self.report(
                f"{name} on {mesh} in {budget}: {result.seconds:.2f} s, {result.mebibytes:.0f} MiB, "
                f"gap {plan['gap']:.4%}, step {step:.1f} ms",
                plan["fits"] and all(limit is None or figure <= limit for figure, limit in zip(figures, limits)),
            )

    def fit(self) -> None:
        """--remat auto against checkpoints written by hand, and the time to plan with both flags, on h100"""
        h100 = ("--profile", "h100")
        for budget, share in (("80GiB", 1), ("48GiB", 0.95), ("32GiB", 1)):
            graph = self.graph("llama3_8b_no_remat_train", "mlir")
            ours = self.plan(graph, "16x8", budget, *h100, "--remat", "auto")[1]["total_seconds"]
            command = [self.options.shardplan, "--mesh", "16x8", "--memory-budget", budget, *h100]
            runs = [run([*command, self.graph(name, "mlir")]) for name in BY_HAND]
            theirs = min(each.parsed()["cost"]["total_seconds"] for each in runs if not each.status)
            self.report(f"llama3_8b in {budget}: {ours:.3f} s a step, {theirs:.3f} s by hand", ours <= share * theirs)
        for name, form, mesh, limit in FITTED:
            result, plan = self.plan(self.graph(name, form), mesh, "80GiB", *h100, "--remat=auto", "--accumulate=auto")
            line = f"{name} on {mesh}: {result.seconds:.2f} s, step {plan['total_seconds']:.3f} s"
            self.report(line, plan["fits"] and result.seconds <= limit)

    def stages(self) -> None:
        """A scanned 70B in four stages on h100"""
        graph, flags = self.graph("llama3_70b_train", "mlir"), ("--profile=h100", "--pipeline-axis=stage")
        result, plan = self.plan(graph, "stage=4,data=16,model=8", "80GiB", *flags)
        line = f"llama3_70b_train: {result.seconds:.2f} s, step {plan['total_seconds']:.3f} s"
        self.report(line, plan["fits"] and result.seconds <= 10)

    def layers(self) -> None:
        """One transformer layer repeated, on 2x4, with a quarter of the weights and 1 GiB as the budget"""
        previous = None
        for layers in (8, 80, 800):
            graph, budget = self.scratch / "layers.json", (1024 + 96 * layers) * MIB
            apart(write_transformer, graph, layers)
            binds = self.plan(graph, "2x4", "none")[1]["peak_memory_bytes"] > budget
            result, plan = self.plan(graph, "2x4", budget)
            line = f"{layers} layers: {result.seconds:.2f} s, {result.mebibytes:.0f} MiB, gap {plan['gap']:.4%}"
            growth: list[float] = (
                [result.seconds / previous.seconds, result.mebibytes / previous.mebibytes] if previous else []
            )
            line += "; {:.1f} times the time and {:.1f} times the memory".format(*growth) if growth else ""
            self.report(line + ("" if binds else "; the budget does not bind"), binds and all(g <= 12 for g in growth))
            previous = result

    def axes(self) -> None:
        """Four and five axes, beside the baseline build"""
        for name, mesh, *limits, compared in MANY_AXES:
            graph = self.graph(name)
            ours, plan = self.plan(graph, mesh, "none")
            line = f"{name} on {mesh}: {ours.seconds:.2f} s ({ours.cpu_seconds:.2f} of CPU), {ours.mebibytes:.0f} MiB"
            line += f", gap {plan['gap']:.4%}"
            figures = [ours.seconds, ours.mebibytes, plan["gap"]]
            met = all(limit is None or figure <= limit for figure, limit in zip(figures, limits))
            if compared and self.options.baseline:
                path = self.scratch / "baseline.json"
                theirs = run([self.options.baseline.resolve(), graph, "--mesh", mesh, "--profile", PROFILE, "-o", path])
                if theirs.status:
                    raise SystemExit(f"the baseline failed on {name}")
                step = plan["total_seconds"] / apart(plan_summary, path)["total_seconds"]
                cpu, memory = ours.cpu_seconds / theirs.cpu_seconds, ours.mebibytes / theirs.mebibytes
                line += f"; {cpu:.3f} of the baseline's CPU time, {memory:.3f} of its memory, {step:.5f} of its step"
                met = met and cpu <= 0.1 and memory <= 0.2 and step <= 1 + 1e-6
            elif compared:
                line += "; give BASELINE= for the ratios"
            self.report(line, met)
        ours, _ = self.plan(ROOT / "testdata/faults/rank-8.json", "2x2x2x2", "none")
        self.report(f"rank-8 on 2x2x2x2: {ours.seconds:.2f} s", ours.seconds <= 1)

    def deadline(self) -> None:
        """Every model on 2x2x2x4 with --time-limit 2, and its plan checked"""
        if not self.options.corpus:
            raise Skip("give the folder of models with CORPUS=")
        path = self.scratch / "plan.json"
        for graph in sorted(self.options.corpus.rglob("*.hlo*")) + sorted(self.options.corpus.rglob("*.mlir*")):
            flags = ["--mesh", "2x2x2x4", "--profile", PROFILE, "--ignore-shardings", "--time-limit", 2]
            result = run([self.options.shardplan, graph, *flags, "-o", path])
            if result.status == 2:
                print(f"  {graph.name}: needs another mesh; skipped")
                continue
            valid = not result.status and not run([self.options.shardplan, "check", graph, path]).status
            line = f"{graph.name}: {result.seconds:.2f} s" + ("" if valid else ", no valid plan")
            self.report(line, valid and result.seconds <= 2.5)

    def first_second(self) -> None:
        """IOPDDL problems with --time-limit 1"""
        problems = self.problems()
        records_path = self.options.iopddl / "records.json"
        if not records_path.exists():
            raise Skip(f"there is no {records_path}")
        records = json.loads(records_path.read_text())
        for name in sorted(problems.keys() & records.keys()):
            result = run([self.options.shardplan, "solve", problems[name], "--time-limit", 1])
            ratio = float("inf") if result.status else result.parsed()["cost"] / records[name]["contest_best"]
            self.report(f"{name}: {ratio:.5f} of the contest's best, {result.seconds:.2f} s", ratio <= 1)

    def users(self) -> None:
        """One value with 10,000 users, and with 100,000"""
        graph, seconds = self.scratch / "users.json", []
        for users in (10_000, 100_000):
            apart(write_users, graph, users)
            flags = ["--mesh", "2x4", "--profile", PROFILE, "--threads", 1, "-o", self.scratch / "plan.json"]
            seconds.append(self.shardplan(graph, *flags, repeats=3).cpu_seconds)
        growth = seconds[1] / seconds[0]
        self.report(f"{seconds[0]:.2f} s and {seconds[1]:.2f} s of CPU: {growth:.1f} times as long", growth <= 12)

    def sweep(self) -> None:
        """A sweep of meshes on one thread and on two"""
        command = ["sweep", self.graph("llama7b_scan_train"), "--devices", 64, "--max-axes", 3, "--profile", PROFILE]
        one, two = (self.shardplan(*command, "--threads", threads, repeats=3) for threads in (1, 2))
        gain = one.seconds / two.seconds
        line = f"{one.seconds:.2f} s; two threads are {gain:.2f} times as fast"
        self.report(line, gain >= 1.7 and one.output == two.output)

    def tuning(self) -> None:
        """The same bytes from two threads and from the portable kernel, and what each changes in time"""
        for name, path in self.problems("N V").items():
            command = ["solve", path, "--gap", 0, "--threads"]
            one, two = self.shardplan(*command, 1), self.shardplan(*command, 2)
            portable = self.shardplan(*command, 1, kernel="portable")
            self.report(
                f"{name}: {one.seconds:.2f} s; two threads are {one.seconds / two.seconds:.2f} times as fast, "
                f"and AVX2 is {portable.seconds / one.seconds:.2f} times as fast as the portable kernel",
                one.output == two.output == portable.output,
            )


def plan_summary(path: Path) -> dict[str, Any]:
    text = path.read_bytes()
    plan = json.loads(text)
    return {**plan["solver"], **plan["cost"], "digest": hashlib.sha256(text).hexdigest()}


SECTIONS = {
    section.__name__: section
    for section in (
        Bench.contest,
        Bench.peers,
        Bench.xla,
        Bench.models,
        Bench.fit,
        Bench.stages,
        Bench.layers,
        Bench.axes,
        Bench.deadline,
        Bench.first_second,
        Bench.users,
        Bench.sweep,
        Bench.tuning,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shardplan", type=Path, help="the program to measure")
    parser.add_argument("--iopddl", type=Path, help="a folder of contest problems, and perhaps their records.json")
    parser.add_argument("--corpus", type=Path, help="a folder that holds the large models as HLO")
    parser.add_argument("--baseline", type=Path, help="an earlier build, for the ratios on many axes")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--peer-seconds", type=int, default=20, help="after which a peer is stopped (default: 20)")
    options = parser.parse_args()
    options.shardplan = options.shardplan.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for name in options.sections:
            print(f"{name}: {SECTIONS[name].__doc__}", flush=True)
            try:
                SECTIONS[name](bench)
            except Skip as reason:
                print(f"  skipped: {reason}")
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
