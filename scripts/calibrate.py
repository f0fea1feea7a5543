#!/usr/bin/env python3
"""Fits a shardplan profile's efficiencies to measured training steps, and prints the new profile.

    calibrate.py h100 steps.txt > cluster.yaml

Each line of the file is a step's time in seconds, and then the arguments with which shardplan prices that step:

    0.84  apply step.hlo step.plan.json
    14.2  config.json --sequence 8192 --batch 512 --layout fsdp=64,tp=8 --remat full --accumulate 1

The file may instead be a JSON list of runs, alone or under "runs". Each has "step_seconds", "options", and a
model's "config" unless the options name a graph. Runs of one "series" together count as one step. Paths are from
the file's folder. A step whose --profile is another one is left out. The errors go to standard error.
"""

from __future__ import annotations

import argparse
import copy
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Profile = dict[str, Any]
Slowness = dict[str, float]  # by rate: one over its efficiency

DEVICE_RATES = ("products", "attention", "memory")
LINK_RATES = {"link": 0, "network": -1}
# A step is measured to about 3%, and a profile's figure is good to about 30%. This keeps a rate that the steps say
# little about near its first value.
PRIOR_WEIGHT = (0.03 / 0.3) ** 2
# Past this, an error counts by its size and not its square, so that one odd step cannot decide the fit.
OUTLIER = 0.1
POOR_FIT = 0.25
LEAST_EFFICIENCY = 0.01
PROBE = 0.1
ROUNDS = 4
EMPTY_GRAPH = "HloModule m\nENTRY e {\n  ROOT x = f32[] parameter(0)\n}\n"


class InputError(Exception):
    pass


@dataclass
class Step:
    place: str
    series: str
    seconds: float
    arguments: list[str]


def step_seconds(value: object, place: str) -> float:
    try:
        seconds = float(str(value).removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{place}: error: '{value}' is not a step's time; give it in seconds, like 0.84")
    return seconds


def steps_from_lines(text: str, name: str) -> list[Step]:
    steps = []
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{name}:{number}"
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise InputError(f"{place}: error: {error}") from error
        if words:
            arguments = words[2:] if words[1:2] == ["shardplan"] else words[1:]
            steps.append(Step(place, place, step_seconds(words[0], place), arguments))
    return steps


def steps_from_json(text: str, name: str, scratch: Path) -> list[Step]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}:{error.lineno}:{error.colno}: error: {error.msg}") from error
    runs = document.get("runs") if isinstance(document, dict) else document
    if not isinstance(runs, list):
        raise InputError(f'{name}: error: there is no list of "runs"')
    steps = []
    for number, run in enumerate(runs):
        place = f"{name}: run {number}"
        if not isinstance(run, dict) or "step_seconds" not in run or not isinstance(run.get("options"), list):
            raise InputError(f'{place}: error: a run needs "step_seconds" and a list of "options"')
        arguments = [str(word) for word in run["options"]]
        if "config" in run:
            config = scratch / f"config{number}.json"
            config.write_text(json.dumps(run["config"]))
            arguments.insert(0, str(config))
        seconds = step_seconds(run["step_seconds"], place)
        steps.append(Step(str(run.get("id", place)), str(run.get("series", place)), seconds, arguments))
    return steps


def take_profile_flag(step: Step) -> str | None:
    words = [part for word in step.arguments for part in (word.split("=", 1) if word[:10] == "--profile=" else [word])]
    if "--profile" not in words[:-1]:
        return None
    at = words.index("--profile")
    step.arguments = words[:at] + words[at + 2 :]
    return words[at + 1]


def read_steps(path: Path, profile: str, scratch: Path) -> list[Step]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: error: {error}") from error
    is_json = text.lstrip()[:1] in ("{", "[")
    steps = steps_from_json(text, str(path), scratch) if is_json else steps_from_lines(text, str(path))
    own = [
        step for step in steps if Path(take_profile_flag(step) or profile).stem.lower() == Path(profile).stem.lower()
    ]
    if not own:
        raise InputError(f"{path}: error: there is no step for the profile '{profile}'")
    if len(own) < len(steps):
        print(f"{path}: steps left out for naming another profile: {len(steps) - len(own)}", file=sys.stderr)
    return own


@dataclass
class Planner:
    program: str
    folder: Path
    jobs: int

    def plan(self, place: str, arguments: list[str], text: str, folder: Path | None) -> dict[str, Any]:
        command = [self.program, *arguments, "--emit", "json", "--threads", "1"]
        if arguments[:1] in (["apply"], ["check"]):
            command = [self.program, "apply", *arguments[1:], "--emit", "json"]
        result = subprocess.run(command, input=text, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode or not result.stdout:
            raise InputError(f"{place}: error: shardplan gives no plan\n{result.stderr.rstrip()}")
        plan: dict[str, Any] = json.loads(result.stdout)
        return plan

    def profile(self, name: str) -> Profile:
        """As shardplan stores it in a plan: JSON, in plain numbers."""
        profile: Profile = self.plan(name, ["-", "--mesh", "1", "--profile", name], EMPTY_GRAPH, None)["profile"]
        return profile

    def ratios(self, steps: list[Step], profile: Profile) -> list[float]:
        """Each step's predicted time over its measured one."""

        def ratio(step: Step) -> float:
            plan = self.plan(step.place, [*step.arguments, "--profile", "-"], json.dumps(profile), self.folder)
            if not plan["cost"]["total_seconds"]:
                raise InputError(f"{step.place}: error: this step takes no time under the profile")
            return float(plan["cost"]["total_seconds"]) / step.seconds

        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(ratio, steps))


def efficiency_of(profile: Profile, rate: str) -> float:
    if rate in LINK_RATES:
        if not profile.get("links"):
            raise InputError(f"error: the profile has no links, so '{rate}' cannot be fitted")
        return float(profile["links"][LINK_RATES[rate]].get("efficiency", 1))
    given = profile["device"].get("efficiency", {})
    return float(given.get(rate, given.get("products", 1) if rate == "attention" else 1))


def with_slowness(profile: Profile, slowness: Slowness) -> Profile:
    changed = copy.deepcopy(profile)
    for rate, value in slowness.items():
        if rate in LINK_RATES:
            changed["links"][LINK_RATES[rate]]["efficiency"] = float(f"{1 / value:.3g}")
        else:
            changed["device"].setdefault("efficiency", {})[rate] = float(f"{1 / value:.3g}")
    return changed


def series_weights(steps: list[Step]) -> list[float]:
    sizes = Counter(step.series for step in steps)
    return [1 / sizes[step.series] for step in steps]


def mean_error(ratios: list[float], weights: list[float]) -> float:
    return sum(weight * abs(ratio - 1) for ratio, weight in zip(ratios, weights)) / sum(weights)


def descend(
    start: Slowness, now: Slowness, slopes: dict[str, list[float]], ratios: list[float], weights: list[float]
) -> Slowness:
    """Least squares on the logarithms of the ratios, taken as linear in those of the rates, one rate at a time."""
    best, errors = dict(now), [math.log(ratio) for ratio in ratios]
    for _ in range(2000):
        for rate, slope in slopes.items():
            robust = [weight * OUTLIER / max(abs(error), OUTLIER) for weight, error in zip(weights, errors)]
            gradient = PRIOR_WEIGHT * math.log(best[rate] / start[rate])
            gradient += sum(w * s * e for w, s, e in zip(robust, slope, errors))
            curvature = PRIOR_WEIGHT + sum(w * s * s for w, s in zip(robust, slope))
            value = min(max(best[rate] * math.exp(-gradient / curvature), 1), 1 / LEAST_EFFICIENCY)
            errors = [error + s * math.log(value / best[rate]) for error, s in zip(errors, slope)]
            best[rate] = value
    return best


@dataclass
class Fit:
    slowness: Slowness  # of the rates that the steps depend on
    before: list[float]
    after: list[float]


def fit(planner: Planner, steps: list[Step], profile: Profile, rates: list[str]) -> Fit:
    start = {rate: 1 / efficiency_of(profile, rate) for rate in rates}
    weights = series_weights(steps)
    before = planner.ratios(steps, with_slowness(profile, start))
    now, ratios = dict(start), before
    slopes: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        for rate in rates:
            probed = planner.ratios(steps, with_slowness(profile, now | {rate: now[rate] * (1 + PROBE)}))
            if probed != ratios or rate in slopes:
                slopes[rate] = [math.log(new / old, 1 + PROBE) for new, old in zip(probed, ratios)]
        last, now = now, descend(start, now, slopes, ratios, weights)
        ratios = planner.ratios(steps, with_slowness(profile, now))
        if all(abs(now[rate] / last[rate] - 1) < PROBE for rate in rates):
            break
    return Fit({rate: now[rate] for rate in slopes}, before, ratios)


def print_errors(steps: list[Step], profile: Profile, rates: list[str], result: Fit) -> None:
    lines = [f"{'measured':>11} {'before':>8} {'after':>8}"]
    for step, before, after in zip(steps, result.before, result.after):
        lines.append(f"{step.seconds:9.4g} s {before - 1:+8.1%} {after - 1:+8.1%}  {step.place}")
    for rate in rates:
        if rate not in result.slowness:
            lines.append(f"{rate}: no step depends on it")
            continue
        lines.append(f"{rate}: {efficiency_of(profile, rate):.1%} -> {1 / result.slowness[rate]:.1%}")
        if result.slowness[rate] in (1, 1 / LEAST_EFFICIENCY):
            lines.append(f"warning: '{rate}' is at its limit; check the peaks, and that the times are in seconds")
    if any(abs(ratio - 1) > POOR_FIT for ratio in result.after):
        lines.append(f"warning: some steps are still over {POOR_FIT:.0%} off; check their arguments, or --fit network")
    if any(
        step.arguments[:1] not in (["apply"], ["check"]) and "--layout" not in str(step.arguments) for step in steps
    ):
        lines.append("warning: some steps were planned anew; give the plan that ran, as 'apply GRAPH PLAN' or --layout")
    print("\n".join(lines), file=sys.stderr)


def profile_text(profile: Profile) -> str:
    """YAML, with a line for each key of a section and each item of a list."""
    lines = []
    for key, value in profile.items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {inner}: {json.dumps(part)}" for inner, part in value.items())]
        elif isinstance(value, list):
            lines += [f"{key}:", *(f"  - {json.dumps(item)}" for item in value)]
        else:
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("profile", metavar="PROFILE", help="the one to start from: a built-in name or a file")
    parser.add_argument("steps", metavar="STEPS", type=Path, help="the measured steps")
    parser.add_argument(
        "--fit",
        action="append",
        choices=[*DEVICE_RATES, *LINK_RATES],
        help="a rate to fit, once for each (default: the device's three); 'link' is the innermost link",
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="steps to price at once")
    arguments = parser.parse_args()
    rates = list(dict.fromkeys(arguments.fit or DEVICE_RATES))
    program = shutil.which(os.environ.get("SHARDPLAN", "shardplan"))
    if not program:
        parser.error("shardplan is not on the path; name it in the variable SHARDPLAN")
    planner = Planner(os.path.abspath(program), arguments.steps.parent, max(arguments.jobs or 1, 1))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            profile = planner.profile(arguments.profile)
            steps = read_steps(arguments.steps, arguments.profile, Path(scratch))
            result = fit(planner, steps, profile, rates)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2

    print_errors(steps, profile, rates, result)
    weights = series_weights(steps)
    print(f"# Fitted by calibrate.py: {', '.join(result.slowness) or 'nothing'}. Measured steps: {len(steps)}.")
    before, after = mean_error(result.before, weights), mean_error(result.after, weights)
    print(f"# Their mean error was {before:.1%}, and is {after:.1%}.")
    print(profile_text(with_slowness(profile, result.slowness)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
