#!/usr/bin/env python3
"""Turns the output of nccl-tests into the `collectives` section of a shardplan profile.

    all_reduce_perf -b 1K -e 1G -f 2 -g 8 > all_reduce.txt
    shardplan profiles h100 > cluster.yaml
    nccl_table.py all_reduce.txt all_gather.txt >> cluster.yaml

Each run's collective is read from its text, or else from the file's name. A run on one host gets link 0 of
the profile and one on several hosts link 1. Times are the out-of-place ones.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

COLLECTIVES = {
    "allreduce": "all-reduce",
    "allgather": "all-gather",
    "reducescatter": "reduce-scatter",
    "alltoall": "all-to-all",
    "sendrecv": "collective-permute",
}
START = re.compile(r"#\s*Collective test starting:\s*(\S+)")
RANK = re.compile(r"#\s*Rank\s+(\d+)\s+(?:Group\s+(\d+)\s+)?Pid\s+\d+\s+on\s+(\S+)")
HEADER = re.compile(r"#\s*(size\s+count\s.*)")


@dataclass
class Run:
    name: str
    hosts: dict[int, str] = field(default_factory=dict)  # by rank, in the first group
    microseconds: dict[int, list[float]] = field(default_factory=dict)  # by bytes


def add_row(run: Run, words: list[str], columns: list[str]) -> None:
    """Old releases leave the redop column blank, so the time is found from the right."""
    from_right = len(columns) - columns.index("time")
    if len(words) >= from_right + 2 and words[0].isdigit() and words[1].isdigit() and int(words[0]) > 0:
        run.microseconds.setdefault(int(words[0]), []).append(float(words[-from_right]))


def read_runs(text: str, name: str) -> list[Run]:
    runs = [Run(name)]
    columns: list[str] = []
    for line in text.splitlines():
        if start := START.search(line):
            runs.append(Run(start[1]))
        elif rank := RANK.search(line):
            if runs[-1].microseconds:
                runs.append(Run(name))
            if rank[2] in (None, "0"):
                runs[-1].hosts[int(rank[1])] = rank[3]
        elif header := HEADER.search(line):
            columns = header[1].split()
        elif "time" in columns and "NCCL" not in line:
            add_row(runs[-1], line.split(), columns)
    return [run for run in runs if run.microseconds]


def collective_of(run: Run) -> str:
    letters = re.sub("[^a-z]", "", run.name.lower())
    for spelling, collective in COLLECTIVES.items():
        if spelling in letters:
            return collective
    raise ValueError(f"cannot tell the collective from '{run.name}'; give --collective")


def tables_of(path: str, arguments: argparse.Namespace) -> list[tuple[tuple[str, int, int], Run]]:
    text = (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode("utf-8-sig")
    tables = []
    for run in read_runs(text, Path(path).name):
        devices = arguments.devices or len(run.hosts)
        if devices < 2:
            raise ValueError("the run lists fewer than two ranks; give --devices")
        link = arguments.link if arguments.link is not None else int(len(set(run.hosts.values())) > 1)
        tables.append(((arguments.collective or collective_of(run), devices, link), run))
    if not tables:
        raise ValueError("no table of times; give the whole output of a run, such as all_reduce_perf's")
    return tables


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="FILE", help="the output of a run, or - for standard input")
    parser.add_argument("--collective", choices=COLLECTIVES.values(), help="where the output does not say")
    parser.add_argument("--devices", type=int, help="the size of a group, in place of the count of ranks")
    parser.add_argument("--link", type=int, help="the position, in the profile's links, of the one crossed")
    arguments = parser.parse_args()

    merged: dict[tuple[str, int, int], dict[int, list[float]]] = {}
    for path in arguments.files:
        try:
            for key, run in tables_of(path, arguments):
                for size, times in run.microseconds.items():
                    merged.setdefault(key, {}).setdefault(size, []).extend(times)
        except (OSError, ValueError) as error:
            print(f"{path}: error: {error}", file=sys.stderr)
            return 2

    print("collectives:")
    for (collective, devices, link), points in sorted(merged.items()):
        print(f"  - collective: {collective}\n    devices: {devices}\n    link: {link}\n    points:")
        for size, times in sorted(points.items()):
            print(f"      - [{size}, {statistics.median(times):g} us]")
    return 0


if __name__ == "__main__":
    sys.exit(main())
