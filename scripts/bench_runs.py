#!/usr/bin/env python3
"""Prices published training runs, and prints the error by series.

    bench_runs.py build/shardplan runs.json [--only PATTERN] [--each]

The file is a JSON list of runs, each with a model's "config", the "options" of its command line, the measured
"step_seconds", a "series", and perhaps a "rank_group" of runs that differ only in layout. Fails if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

MOST_MEAN_ERROR = 0.09
NEAR = 0.25
LEAST_SHARE_NEAR = 0.95
MOST_SERIES_ERROR = 0.30
MOST_RANKING_LOSS = 0.05


@dataclass
class Result:
    run: dict[str, Any]
    seconds: float

    @property
    def error(self) -> float:
        return self.seconds / float(self.run["step_seconds"]) - 1

    @property
    def is_pipelined(self) -> bool:
        return any(int(degree) > 1 for degree in re.findall(r"\bpp=(\d+)", " ".join(self.run["options"])))


def price(program: str, run: dict[str, Any]) -> Result | None:
    command = [program, "-", *run["options"], "--threads", "1"]
    done = subprocess.run(command, input=json.dumps(run["config"]), capture_output=True, text=True, check=False)
    # A plan is large, and its cost comes first.
    found = re.search(r'"cost": *\{"total_seconds": *([^,]+),', done.stdout)
    if done.returncode or not found:
        print(f"{run['id']}: {done.stderr.strip()}", file=sys.stderr)
        return None
    return Result(run, float(found[1]))


def grouped(results: list[Result], key: str) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        if result.run.get(key):
            groups[result.run[key]].append(result)
    return groups


def report_errors(title: str, results: list[Result], each: bool) -> bool:
    print(f"{title:<36} runs   error    bias")
    series_errors = []
    for name, series in grouped(results, "series").items():
        series_errors.append(mean(abs(result.error) for result in series))
        print(f"  {name:<34} {len(series):4} {series_errors[-1]:7.1%} {mean(r.error for r in series):+7.1%}")
        for result in series if each else []:
            print(f"      {result.error:+7.1%}  {result.run['step_seconds']:8.3f} s  {' '.join(result.run['options'])}")
    error = mean(abs(result.error) for result in results)
    near = mean(abs(result.error) <= NEAR for result in results)
    print(
        f"  {len(results)} runs: mean error {error:.1%} ({mean(series_errors):.1%} with series weighed equally), "
        f"{near:.1%} within {NEAR:.0%}, worst series {max(series_errors):.1%}\n"
    )
    worst = max(series_errors)
    return max(error, mean(series_errors)) < MOST_MEAN_ERROR and near >= LEAST_SHARE_NEAR and worst <= MOST_SERIES_ERROR


def report_ranking(results: list[Result]) -> bool:
    losses = []
    for name, group in grouped(results, "rank_group").items():
        chosen = min(group, key=lambda result: result.seconds)
        losses.append(chosen.run["step_seconds"] / min(result.run["step_seconds"] for result in group) - 1)
        print(f"{name}: the first of {len(group)} in our ranking ran {losses[-1]:.1%} slower than the fastest")
    return all(loss <= MOST_RANKING_LOSS for loss in losses)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the series, id or options")
    parser.add_argument("--each", action="store_true", help="list every run")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    try:
        runs = json.loads(arguments.runs.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"no runs in '{arguments.runs}' ({error}); give make bench-runs RUNS=FILE")
    runs = [run for run in runs if re.search(arguments.only, " ".join([run["series"], run["id"], *run["options"]]))]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = [result for result in pool.map(lambda run: price(arguments.program, run), runs) if result]
    verdicts = [0 < len(results) == len(runs)]
    for title, is_pipelined in (("Without a pipeline", False), ("With a pipeline", True)):
        part = [result for result in results if result.is_pipelined == is_pipelined]
        verdicts.append(not part or report_errors(title, part, arguments.each))
    verdicts.append(report_ranking(results))
    if len(results) < len(runs):
        print(f"{len(runs) - len(results)} of {len(runs)} runs could not be priced")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
