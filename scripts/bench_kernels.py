#!/usr/bin/env python3
"""Prints the errors of the built-in profiles against timed collectives, products and attention.

The file is JSON with the lists "collectives", "gemm" and "attention". Each block names its "accelerator" and has
"columns" and "rows"; shardplan-model(7) gives the sources. The exit status is 1 if a figure misses its target.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

MIB = 1 << 20
HOST = 8
MEDIAN_TARGET = 0.10
SPELLING_TARGET = 0.02
PROFILES = {"A100": "a100", "H100": "h100"}
KINDS = {
    "all_reduce": "all-reduce",
    "all_gather": "all-gather",
    "reduce_scatter": "reduce-scatter",
    "all_to_all": "all-to-all",
}
SUM = "sum {\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n  ROOT s = f32[] add(a, b)\n}\n"


def cost_of(shardplan: str, lines: list[str], *options: str) -> dict[str, Any]:
    text = f"HloModule m\n{SUM}ENTRY e {{\n" + "\n".join(lines) + "\n}\n"
    command = [shardplan, "-", "--memory-budget", "none", "--threads", "1", "--emit", "json", *options]
    result = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    cost: dict[str, Any] = json.loads(result.stdout)["cost"]
    return cost


def collective_seconds(shardplan: str, profile: str, kind: str, sizes: list[int], payload: int) -> float:
    """Of a program whose pins leave it only this collective, over the whole mesh."""
    devices, axes = 1, "*".join("xyzw"[: len(sizes)])
    for size in sizes:
        devices *= size
    elements = payload // 4
    if kind in ("all-reduce", "reduce-scatter"):
        lines = [f"a = f32[{devices},{elements}] parameter(0)", "z = f32[] constant(0)"]
        lines.append(f"ROOT b = f32[{elements}] reduce(a, z), dimensions={{0}}, to_apply=sum")
        result = "[-]" if kind == "all-reduce" else f"[{axes}]"
    else:
        shape = f"f32[{devices},{elements if kind == 'all-to-all' else elements // devices}]"
        lines = [f"a = {shape} parameter(0)", f"ROOT b = {shape} negate(a)"]
        result = f"[-,{axes}]" if kind == "all-to-all" else "[-,-]"
    options = ["--profile", profile, "--mesh", "x".join(map(str, sizes)), "--pin", f"a=[{axes},-]"]
    options += ["--pin", f"b={result}", "--forbid", ",".join(other for other in KINDS.values() if other != kind)]
    total = cost_of(shardplan, lines, *options)["collectives"][kind]
    if total["count"] == 1 and total["payload_bytes"] != payload:
        raise ValueError(f"the {kind} of {payload} bytes was planned as {total}")
    return float(total["seconds"])


def product_seconds(shardplan: str, profile: str, m: int, n: int, k: int) -> float:
    lines = [f"a = bf16[{m},{k}] parameter(0)", f"b = bf16[{k},{n}] parameter(1)"]
    lines.append(f"ROOT c = bf16[{m},{n}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}")
    return float(cost_of(shardplan, lines, "--profile", profile, "--mesh", "1")["total_seconds"])


def attention_seconds(shardplan: str, profile: str, row: dict[str, Any], width: int) -> float:
    """Causal, and forward only."""
    batch, length, heads = row["batch"], row["seq"], row["heads"]
    lines = [f"q = bf16[{batch},{length},{heads},{width}] parameter(0)"]
    lines += [
        f"{name} = bf16[{batch},{length},{row['kv_heads']},{width}] parameter({i})" for i, name in enumerate("kv", 1)
    ]
    config = json.dumps({"cudnn_fmha_backend_config": {"mask_type": "CAUSAL"}})
    lines.append(
        f"ROOT o = (bf16[{batch},{heads},{length},{width}], u8[0]) custom-call(q, k, v), "
        f'custom_call_target="__cudnn$fmhaSoftmax", backend_config={config}'
    )
    return float(cost_of(shardplan, lines, "--profile", profile, "--mesh", "1", "--werror")["total_seconds"])


def timed_rows(block: dict[str, Any]) -> list[dict[str, Any]]:
    if block["accelerator"] not in PROFILES or "microseconds" not in block["columns"]:
        return []
    return [dict(zip(block["columns"], row)) for row in block["rows"]]


def collective_ratios(shardplan: str, blocks: list[dict[str, Any]]) -> dict[str, list[float]]:
    """Predicted over measured, from 1 MiB up, on one host or on whole hosts of a stated network."""
    ratios = defaultdict(list)
    for block in blocks:
        whole_hosts = block["devices"] == HOST * block["hosts"] and block["network"] != "not stated"
        if block["op"] not in KINDS or (block["hosts"] > 1 and not whole_hosts):
            continue
        for row in timed_rows(block):
            if row["bytes"] < MIB:
                continue
            profile, kind = PROFILES[block["accelerator"]], KINDS[block["op"]]
            seconds = collective_seconds(shardplan, profile, kind, [block["devices"]], row["bytes"])
            names = ["one host", f"one host, {kind}"]
            for name in names if block["hosts"] == 1 else [f"{block['hosts']} hosts, {kind} ({block['network']})"]:
                ratios[f"{profile}, {name}"].append(seconds * 1e6 / row["microseconds"])
    return ratios


def product_ratios(shardplan: str, blocks: list[dict[str, Any]]) -> dict[str, list[float]]:
    ratios = defaultdict(list)
    for block in blocks:
        for row in timed_rows(block):
            profile = PROFILES[block["accelerator"]]
            seconds = product_seconds(shardplan, profile, row["m"], row["n"], row["k"])
            ratios[f"{profile}, products timed alone"].append(seconds * 1e6 / row["microseconds"])
    return ratios


def attention_ratios(shardplan: str, blocks: list[dict[str, Any]]) -> dict[str, list[float]]:
    ratios = defaultdict(list)
    for block in blocks:
        for row in timed_rows(block) if block["causal"] and block["passes"] == "forward" else []:
            profile = PROFILES[block["accelerator"]]
            seconds = attention_seconds(shardplan, profile, row, block["head_dim"])
            ratios[f"{profile}, attention timed alone"].append(seconds * 1e6 / row["microseconds"])
    return ratios


def spelling_difference(shardplan: str) -> float:
    """The most that a collective on 32 devices changes with how their mesh is written."""
    differences = []
    for profile in ("a100", "h100", "mi300x", "tpu-v5p", "tpu-v6e"):
        for kind in KINDS.values():
            for payload in (MIB, 1024 * MIB):
                meshes = ([32], [4, 8], [8, 4], [2, 4, 4])
                times = [collective_seconds(shardplan, profile, kind, sizes, payload) for sizes in meshes]
                differences.append(max(times) / min(times) - 1)
                if differences[-1] > SPELLING_TARGET:
                    print(f"{profile}, {kind} of {payload} bytes on {meshes}: {times}")
    return max(differences)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shardplan")
    parser.add_argument("kernels", type=Path)
    arguments = parser.parse_args()
    measured = json.loads(arguments.kernels.read_text())
    ratios = collective_ratios(arguments.shardplan, measured["collectives"])
    ratios |= product_ratios(arguments.shardplan, measured["gemm"])
    ratios |= attention_ratios(arguments.shardplan, measured["attention"])

    missed = False
    print(f"{'':48} {'rows':>5} {'median':>7} {'90th':>7} {'bias':>7}")
    for name, values in sorted(ratios.items()):
        errors = sorted(abs(value - 1) for value in values)
        median, high, bias = statistics.median(errors), errors[len(errors) * 9 // 10], statistics.median(values) - 1
        print(f"{name:48} {len(values):5} {median:7.1%} {high:7.1%} {bias:+7.1%}")
        missed |= name.endswith("one host") and median > MEDIAN_TARGET
    difference = spelling_difference(arguments.shardplan)
    print(f"32 devices, written in four ways, differ by at most {difference:.1%}")
    return int(missed or difference > SPELLING_TARGET)


if __name__ == "__main__":
    sys.exit(main())
