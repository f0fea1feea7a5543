"""Holds the models that shardplan builds against transformers: parameter counts, and values under XLA.

    check_models.py SHARDPLAN FOLDER

The folder is written by scripts/pytorch/model_references.py.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import xla_driver

Arrays = dict[str, np.ndarray]

DEVICES = 4
TOLERANCE = 2e-4
FIRST_DECAY = 0.9
# Each case takes the next of these, so that together they try every kind of split.
TRAINING = [
    "--layout fsdp=2,tp=2 --remat none --accumulate 1",
    "--layout tp=4 --remat full --accumulate 2",
    "--layout dp=2,cp=2 --zero 1 --remat dots --accumulate 1",
    "--mesh 2x2 --memory-budget none --remat none --accumulate 1 --zero 3",
    "--layout dp=2,tp=2 --no-sequence-parallel --remat attention --accumulate 2",
    "--layout cp=2,tp=2 --remat qkv --accumulate 1",
]


def plan(program: str, config: dict[str, Any], flags: str) -> str:
    command = [program, "-", *flags.split(), "--threads", "1"]
    done = subprocess.run(command, input=json.dumps(config), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{config['model_type']} {flags}: {done.stderr}")
    return done.stdout


def as_stored(arrays: Arrays, label: str, shape: tuple[int, ...], suffix: str = "") -> np.ndarray:
    """A checkpoint's array in the graph's shape: perhaps some of its rows, reshaped, or padded."""
    name, *rows = re.split(r"[\[:\]]", label)
    array = arrays[name + suffix][int(rows[0]) : int(rows[1])] if rows else arrays[name + suffix]
    if array.size != np.prod(shape):
        array = np.pad(array, [(0, wanted - size) for wanted, size in zip(shape, array.shape)])
    return array.reshape(shape)


def shape_of(entry: dict[str, Any]) -> tuple[int, ...]:
    return tuple(int(size) for size in re.findall(r"\d+", entry["shape"].partition("[")[2]))


def run(program: str, config: dict[str, Any], flags: str, arrays: Arrays) -> Arrays:
    flags += " --attention plain --precision f32"
    stored = json.loads(plan(program, config, flags))
    inputs = []
    for entry in stored["inputs"]:
        is_given = entry["label"].partition("[")[0] in arrays and ".exp_avg" not in entry["label"]
        zeros = np.zeros(shape_of(entry), np.float32)
        inputs.append(as_stored(arrays, entry["label"], zeros.shape) if is_given else zeros)
    executable = xla_driver.compile_program(xla_driver.Program(plan(program, config, f"{flags} --emit hlo")), DEVICES)
    shapes = [shape_of(entry) for entry in stored["outputs"]]
    outputs = {}
    for entry, shape, shards, regions in zip(
        stored["outputs"], shapes, xla_driver.execute(executable, inputs), xla_driver.output_regions(executable, shapes)
    ):
        outputs[entry["label"]] = whole = np.zeros(shape, np.float32)
        for shard, region in zip(shards, regions):
            whole[region] = shard
    return outputs


def distance(found: np.ndarray, wanted: np.ndarray, scale: float) -> float:
    return float(np.nan_to_num(np.abs(found - wanted).max() / scale, nan=np.inf))


def training_error(program: str, config: dict[str, Any], flags: str, arrays: Arrays) -> float:
    """From zero, the first moment is a share of the gradient."""
    outputs = run(program, config, flags, arrays)
    errors = [distance(outputs["loss"], arrays["loss"], float(arrays["loss"]))]
    gradients = {name.removesuffix(".exp_avg"): moment for name, moment in outputs.items() if name.endswith(".exp_avg")}
    assert {f"{name.partition('[')[0]}.grad" for name in gradients} == {
        name for name in arrays if name.endswith(".grad")
    }
    # A key's bias has no gradient but rounding.
    floor = 1e-2 * max(np.abs(array).max() for name, array in arrays.items() if name.endswith(".grad"))
    for name, moment in gradients.items():
        wanted = as_stored(arrays, name, moment.shape, ".grad")
        errors.append(distance(moment / (1 - FIRST_DECAY), wanted, max(np.abs(wanted).max(), floor)))
    return max(errors)


def inference_error(program: str, config: dict[str, Any], sizes: str, arrays: Arrays) -> float:
    """Decodes the last token again, from the prefill's cache with that token's entry wiped."""
    wanted, tokens = arrays["logits"], arrays["input_ids"]
    prefill = run(program, config, f"{sizes} --task prefill --layout dp=2,tp=2", arrays)
    caches = {name: cache for name, cache in prefill.items() if name.endswith("_cache")}
    for cache in caches.values():
        cache[:, -1] = 0
    last = {"input_ids": tokens[:, -1:], "position": np.array(tokens.shape[1] - 1, np.int32)}
    decode = run(program, config, f"{sizes} --task decode --layout dp=2,tp=2", arrays | caches | last)
    words = wanted.shape[-1]
    return max(distance(step["logits"][..., :words], wanted, np.abs(wanted).max()) for step in (prefill, decode))


def main() -> int:
    program, folder = sys.argv[1], Path(sys.argv[2])
    xla_driver.start(DEVICES)
    failures = 0
    for number, case in enumerate(json.loads((folder / "cases.json").read_text())):
        flags = "--sequence 16 --batch 4 --layout dp=1 --task prefill --memory-budget none"
        counts = {json.loads(plan(program, config, flags))["model"]["parameters"] for config in case["configs"]}
        config = case["configs"][number % 2]
        passed, words = counts == {case["parameters"]}, f"{counts} parameters of {case['parameters']}"
        if "step" in case:
            arrays = dict(np.load(folder / case["step"]))
            sizes = "--batch {} --sequence {}".format(*arrays["input_ids"].shape)
            training = training_error(program, config, f"{sizes} {TRAINING[number % len(TRAINING)]}", arrays)
            inference = inference_error(program, config, sizes, arrays)
            passed &= max(training, inference) < TOLERANCE
            words += f"; loss and gradients within {training:.0e}, logits within {inference:.0e}"
        print(f"{'ok  ' if passed else 'FAIL'} {config['model_type']}: {words}", flush=True)
        failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
