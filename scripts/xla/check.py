#!/usr/bin/env python3
"""Checks shardplan's plans against XLA: the same values, and the work and memory that were predicted."""

from __future__ import annotations

import argparse
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planner import TESTDATA, Planned, Request, plan, ratio

FLOPS_TOLERANCE = 0.02
COMMUNICATION_TOLERANCE = 0.10
MEDIAN_MEMORY = (0.85, 1.15)
LEAST_MEMORY = 0.75
LEAST_MEMORY_WITH_CONVOLUTIONS = 0.55  # the CPU backend's convolutions need large scratch buffers
RANDOM_PLANS = 5

NEED_EIGHT_DEVICES = ("constraints_train", "shard_map")  # so there is no one-device run to compare with
ON_OTHER_MESHES = ("gpt2_train", "resnet_train")
QUICK_MODELS = ("mlp_train", "cond_train", "grad_accum_train", "op_zoo")


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str
    memory: float | None = None  # predicted over measured


Check = Callable[[Planned], Verdict]


def values(planned: Planned) -> Verdict:
    result = planned.run()
    if result["ok"]:
        return Verdict(True, f"{result['outputs']} outputs")
    return Verdict(False, str(result.get("error") or (result.get("f64") or result)["failures"][:3]))


def corrupted(planned: Planned) -> Verdict:
    """The comparison of values must be able to fail."""
    planned.program.write_text(planned.program.read_text().replace(" maximum(", " minimum("))
    result = planned.run()
    return Verdict(result.get("failed_outputs", 0) > 0, f"{result.get('failed_outputs')} outputs differ")


def price(planned: Planned) -> Verdict:
    measured = planned.measure()
    if not measured["ok"]:
        return Verdict(False, measured["error"])
    flops = ratio(planned.cost["flops_per_device"], measured["flops_per_device"])
    seconds = ratio(planned.cost["communication_seconds"], measured["communication_s"])
    repeats = measured["involuntary_rematerializations"]
    passed = abs(flops - 1) <= FLOPS_TOLERANCE and abs(seconds - 1) <= COMMUNICATION_TOLERANCE and not repeats
    return Verdict(passed, f"FLOPs {flops:.3f}, communication {seconds:.3f}, {repeats} rematerializations")


def memory(planned: Planned) -> Verdict:
    measured = planned.measure("--peak-memory")
    if not measured["ok"]:
        return Verdict(False, measured["error"])
    share = ratio(planned.cost["peak_memory_bytes"], measured["peak_bytes_per_device"])
    least = LEAST_MEMORY_WITH_CONVOLUTIONS if "resnet" in planned.request.graph.name else LEAST_MEMORY
    return Verdict(share >= least, f"{share:.3f}", share)


def random_plan(seed: int) -> tuple[str, ...]:
    return ("--solver", "random", "--seed", str(seed))


def op_checks(quick: bool) -> Iterator[tuple[Check, Request]]:
    """Programs of unconnected ops in awkward shapes, where a random plan tries a strategy of each."""
    for graph in sorted((TESTDATA / "ops").glob("*.hlo")):
        for mesh in ("2x4", "2x2x2"):
            for seed in range(1, 2 if quick else RANDOM_PLANS + 1):
                request = Request(graph, mesh, "judge", random_plan(seed))
                yield from ((values, request), (price, request))


def model_checks(quick: bool) -> Iterator[tuple[Check, Request]]:
    plans = [(), *(random_plan(seed) for seed in range(1, 2 if quick else RANDOM_PLANS + 1))]
    for graph in sorted((TESTDATA / "models").glob("*.gz")):
        name = graph.name.partition(".")[0]
        if name in NEED_EIGHT_DEVICES or (quick and name not in QUICK_MODELS):
            continue
        for mesh in ("2x4", "8", "2x2x2") if name in ON_OTHER_MESHES else ("2x4",):
            yield from ((values, Request(graph, mesh, "slow-device", options)) for options in plans)
        chosen = Request(graph, "2x4", "slow-device")
        if name.endswith("_train"):
            yield price, chosen
            if chosen.is_hlo:
                yield memory, chosen


def all_checks(quick: bool) -> Iterator[tuple[Check, Request]]:
    yield corrupted, Request(TESTDATA / "models" / "mlp_infer.hlo.gz", "2x4", "slow-device")
    yield from op_checks(quick)
    yield from model_checks(quick)


def title(job: tuple[Check, Request]) -> str:
    return f"{job[0].__name__} {job[1]}"


def perform(shardplan: Path, job: tuple[Check, Request]) -> Verdict:
    check, request = job
    with tempfile.TemporaryDirectory() as folder:
        try:
            return check(plan(shardplan, request, Path(folder)))
        except subprocess.CalledProcessError as failure:
            return Verdict(False, failure.stderr.strip())


def show(name: str, verdict: Verdict) -> Verdict:
    print("ok  " if verdict.passed else "FAIL", f"{name}: {verdict.detail}", flush=True)
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shardplan", type=Path, help="the program to check")
    parser.add_argument("--quick", action="store_true", help="a few models, and one random plan of each")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the checks whose line matches")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [job for job in all_checks(args.quick) if re.search(args.only, title(job))]
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("fork")) as pool:
        results = pool.map(partial(perform, args.shardplan), jobs)
        verdicts = [show(title(job), verdict) for job, verdict in zip(jobs, results, strict=True)]
    if shares := [verdict.memory for verdict in verdicts if verdict.memory is not None]:
        median = statistics.median(shares)
        detail = f"median {median:.3f}, from {min(shares):.3f} to {max(shares):.3f}"
        verdicts.append(show("memory", Verdict(MEDIAN_MEMORY[0] <= median <= MEDIAN_MEMORY[1], detail)))
    failures = sum(not verdict.passed for verdict in verdicts)
    print(f"{len(verdicts)} checks, {failures} failed")
    return 1 if failures or not verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
