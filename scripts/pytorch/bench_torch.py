"""Times the capture and the planning of Llama-3 70B, and prices FSDP2 beside the plan. Exits 1 on a miss."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import shardplan_torch
from fake_ranks import Figures, fake_mesh, llama, measure

BATCH, SEQUENCE = 256, 2048
HARDWARE = ["--profile=h100", "--threads=1"]


def pins(specs: dict[str, str]) -> list[str]:
    return [f"--pin={glob}={spec}" for glob, spec in specs.items()]


# These fix the weights and the batch, and leave the rest to the solver, which can only flatter them.
BY_HAND = {
    "FSDP2": [
        "--mesh=x=256",
        "--batch-axis=x",
        *pins({"*norm.weight": "[x]", "*proj.weight": "[x,-]", "*tokens.weight": "[x,-]", "*head.weight": "[x,-]"}),
    ],
    "FSDP2 with tensor parallelism": [
        "--mesh=x=32,y=8",
        "--batch-axis=x",
        *pins({"*norm.weight": "[x]", "*o_proj.weight": "[x,y]", "*down_proj.weight": "[x,y]"}),
        *pins(
            {
                f"*{name}.weight": "[y*x,-]"
                for name in ("q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "tokens", "head")
            }
        ),
    ],
}


def report(line: str, met: bool = True) -> bool:
    print(f"  {line}{'' if met else '  MISSED'}", flush=True)
    return met


def plan(graph: Path, *options: str) -> tuple[dict[str, Any], float]:
    """Its cost, and the seconds of CPU time that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [os.environ["SHARDPLAN"], str(graph), "--target=torch", *HARDWARE, *options]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)["cost"], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def capture(graph: Path, size: str, **changes: Any) -> float:
    start = time.process_time()
    model, batch = llama(size, BATCH, SEQUENCE, **changes)
    shardplan_torch.save_graph(model, kwargs=batch, path=graph, compute_dtype=torch.bfloat16)
    return time.process_time() - start


def described(cost: dict[str, Any]) -> str:
    return f"step {cost['total_seconds']:.3f} s, peak {cost['peak_memory_bytes'] / 2**30:.1f} GiB"


def large_model(graph: Path) -> bool:
    seconds = capture(graph, "70B")
    met = report(f"Llama-3 70B, {BATCH} by {SEQUENCE} tokens: captured in {seconds:.1f} s", seconds < 60)
    ours, seconds = plan(graph, "--mesh=32x8", "--memory-budget=80GiB")
    met &= report(f"on 32x8 in 80 GiB: planned in {seconds:.1f} s, {described(ours)}", seconds < 5 and ours["fits"])
    for name, options in BY_HAND.items():
        theirs, _ = plan(graph, "--memory-budget=80GiB", *options)
        met &= report(f"{name}: {described(theirs)}", ours["total_seconds"] <= theirs["total_seconds"])
    return met


def fake_run() -> bool:
    with fake_mesh((32, 8)) as mesh:
        options = [*HARDWARE, "--memory-budget=24GiB"]
        planned, got, _ = measure(*llama("8B", BATCH, SEQUENCE), mesh, options=options, compute_dtype=torch.bfloat16)
    wanted = Figures.of_plan(planned)
    same, ratio = (got.collectives, got.flops) == (wanted.collectives, wanted.flops), got.peak_bytes / wanted.peak_bytes
    return report(
        f"Llama-3 8B in 24 GiB on 256 fake ranks: collectives, bytes and FLOPs {'equal' if same else 'are not'} "
        f"the plan's, and the peak is {ratio:.3f} times its",
        same and abs(ratio - 1) <= 0.15,
    )


def autoparallel(graph: Path) -> None:
    """On two layers of its own Llama, as it fails on that of transformers."""
    if not importlib.util.find_spec("autoparallel"):
        report("AutoParallel: skipped, as it is not installed")
        return
    ours = capture(graph, "8B", num_hidden_layers=2) + plan(graph, "--mesh=32x8")[1]
    start = time.perf_counter()
    with fake_mesh((32, 8)) as mesh:
        try:
            from autoparallel._testing.models.llama3 import Transformer, TransformerModelArgs
            from autoparallel.api import AutoParallel

            sizes = {"n_layers": 2, "n_kv_heads": 8, "ffn_dim_multiplier": 1.3, "multiple_of": 1024}
            with torch.device("meta"):
                model = Transformer(TransformerModelArgs(**sizes, vocab_size=128256, max_seq_len=SEQUENCE))
            with AutoParallel(model, lambda: torch.zeros(BATCH, SEQUENCE, dtype=torch.int64), mesh) as planner:
                planner.add_parameter_memory_constraint(low=None, high=None)
                planner.optimize_placement()
            outcome = "planned"
        except Exception as error:
            outcome = f"failed with {error!r}"
    report(f"two layers of the 8B: {ours:.1f} s; AutoParallel {outcome} after {time.perf_counter() - start:.1f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shardplan", type=Path, help="the program to measure")
    os.environ["SHARDPLAN"] = str(parser.parse_args().shardplan.resolve())
    with tempfile.TemporaryDirectory() as folder:
        met = [large_model(Path(folder, "graph.json")), fake_run()]
        autoparallel(Path(folder, "graph.json"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
