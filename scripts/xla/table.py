#!/usr/bin/env python3
"""Measures the table of shardplan-xla(7): predicted, measured and best hand-written step times."""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from planner import TESTDATA, Request, plan, ratio
from styles import STYLES
from xla_judge import Result, judge


@dataclass(frozen=True)
class Row:
    graph: str
    mesh: str
    batch_arguments: str
    budget: str = "none"
    styles: tuple[str, ...] = STYLES  # those that fit the budget


SPLIT_WEIGHTS = ("fsdp", "fsdp+megatron")
ROWS = (
    Row("gpt2_small_train", "2x4", "446,447"),
    Row("bert_large_train", "2x4", "1184,1185,1186,1187"),
    Row("resnet50_train", "2x4", "428,429"),
    Row("llama7b_train", "4x8", "875,876"),
    Row("llama7b_scan_train", "4x8", "38,39"),
    Row("llama70b_scan_train", "32x8", "38,39"),
    Row("moe_8x7b_train", "16x8", "41,42"),
    Row("llama70b_scan_train", "32x8", "38,39", "80GiB", SPLIT_WEIGHTS),
    Row("moe_8x7b_train", "16x8", "41,42", "80GiB", SPLIT_WEIGHTS),
    Row("llama7b_prefill", "2x4", "291", "8GiB", ("megatron", *SPLIT_WEIGHTS)),
)


def succeeded(result: Result) -> Result:
    if not result["ok"]:
        raise RuntimeError(result["error"])
    return result


def hand_written(row: Row, hlo: Path, stablehlo: Path, folder: Path) -> Iterator[tuple[float, str]]:
    """Each style under GSPMD, under Shardy, and with the batch of each activation constrained."""
    program = folder / "style"
    for style in row.styles:
        variants: list[tuple[object, ...]] = [(hlo,), (stablehlo, "--names-from", hlo)]
        if "fsdp" in style:
            variants.append((hlo, "--pin-batch"))
        for variant in variants:
            options = ("--mesh", row.mesh, "--style", style, "--batch-args", row.batch_arguments, "-o", program)
            succeeded(judge("baseline", *variant, *options))
            yield succeeded(judge("measure", program, "--mesh", row.mesh))["step_time_s"], style


def planned_times(shardplan: Path, row: Row, graph: Path, folder: Path) -> tuple[float, float]:
    """Predicted and measured seconds. The finer comparison goes to standard error."""
    planned = plan(shardplan, Request(graph, row.mesh, "judge", ("--memory-budget", row.budget)), folder)
    measured = succeeded(planned.measure())
    print(
        f"{graph.name}: FLOPs {ratio(planned.cost['flops_per_device'], measured['flops_per_device']):.4f},",
        f"communication {ratio(planned.cost['communication_seconds'], measured['communication_s']):.4f},",
        f"{measured['involuntary_rematerializations']} rematerializations",
        file=sys.stderr,
    )
    return planned.cost["total_seconds"], measured["step_time_s"]


def line(shardplan: Path, row: Row, hlo: Path, stablehlo: Path) -> str:
    with tempfile.TemporaryDirectory() as name:
        forms = [planned_times(shardplan, row, graph, Path(name)) for graph in (hlo, stablehlo)]
        best, style = min(hand_written(row, hlo, stablehlo, Path(name)))
    times = (f"{seconds * 1e3:.1f}" for seconds in (*max(forms, key=lambda form: form[1]), best))
    return ".It " + " Ta ".join([row.graph, row.mesh, row.budget, *times]) + f" {style}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shardplan", type=Path, help="the program to measure")
    parser.add_argument("--graphs", type=Path, default=TESTDATA / "large", help="has NAME.hlo and NAME.mlir")
    parser.add_argument("--only", default="", metavar="REGEX", help="the graphs whose name matches")
    args = parser.parse_args()
    for row in (row for row in ROWS if re.search(args.only, row.graph)):
        hlo, stablehlo = (next(args.graphs.glob(f"{row.graph}.{suffix}*"), None) for suffix in ("hlo", "mlir"))
        if hlo and stablehlo:
            print(line(args.shardplan, row, hlo, stablehlo), flush=True)
        else:
            print(f"{row.graph} is not in {args.graphs}", file=sys.stderr)


if __name__ == "__main__":
    main()
