"""Runs the shardplan program on a captured step."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

from .errors import ShardplanError
from .graph import Json
from .layout import Layout

PathLike = str | os.PathLike[str]


def graph_text(document: Json) -> str:
    """With an item of each list on a line."""

    def member(item: object) -> str:
        return "[\n  " + ",\n  ".join(map(json.dumps, item)) + "]" if isinstance(item, list) else json.dumps(item)

    return "{" + ",\n ".join(f'"{key}": {member(item)}' for key, item in document.items()) + "}\n"


def digest(document: Json) -> str:
    """Of all but its labels and source lines."""
    instructions = [entry | {"metadata": None} for entry in document["instructions"]]
    return hashlib.sha256(json.dumps(document | {"instructions": instructions}).encode()).hexdigest()


@dataclasses.dataclass(frozen=True)
class Request:
    options: Sequence[str] = ()
    stored: PathLike | None = None  # a plan to check, in place of solving
    files: dict[str, str] = dataclasses.field(default_factory=dict)  # the contents of files to pass, by their flags

    def pipeline_axis(self) -> str | None:
        """Raises no error of its own: the program has better words for a bad plan or flag."""
        if self.stored:
            try:
                return str(json.loads(Path(self.stored).read_bytes())["pipeline"]["axis"])
            except (OSError, ValueError, LookupError, TypeError):
                return None
        words = [part for word in self.options for part in word.split("=", 1)]
        return next((name for flag, name in itertools.pairwise(words) if flag == "--pipeline-axis"), None)


def agreed_plan(document: Json, layout: Layout, request: Request) -> str:
    """The mesh's first rank plans, or checks a stored plan. Every rank gets its answer, or its error."""
    if len(set(layout.from_all_ranks(digest(document)))) > 1:
        raise ValueError("the ranks captured different graphs; give each the same model, mode and shapes of inputs")
    answer: tuple[str, str] | Exception | None = None
    if layout.is_alone or layout.index(layout.sizes) == 0:
        try:
            answer = _plan(document, layout, request)
        except (ShardplanError, OSError, ValueError) as error:
            answer = error
    answer = layout.from_first_rank(answer)
    if isinstance(answer, Exception):
        raise answer
    assert answer
    text, messages = answer
    if messages:
        warnings.warn(messages, stacklevel=4)
    _check(json.loads(text), layout)
    return text


def _plan(document: Json, layout: Layout, request: Request) -> tuple[str, str]:
    stored = request.stored
    with tempfile.TemporaryDirectory(prefix="shardplan.") as folder:
        graph, plan = Path(folder, "graph.json"), Path(stored or Path(folder, "plan.json")).absolute()
        graph.write_text(graph_text(document), encoding="utf-8")
        if stored:
            _shardplan("check", str(graph), str(plan))
            return plan.read_text(encoding="utf-8-sig"), ""
        flags = ["--target=torch", "--mesh=" + ",".join(f"{name}={size}" for name, size in layout.sizes.items())]
        for flag, text in request.files.items():
            path = Path(folder, flag.strip("-") + ".json")
            path.write_text(text, encoding="utf-8")
            flags.append(f"{flag}={path}")
        messages = _shardplan("plan", str(graph), *flags, *request.options, "-o", str(plan))
        return plan.read_text(encoding="utf-8"), messages


def _check(plan: Json, layout: Layout) -> None:
    planned = {axis["name"]: axis["size"] for axis in plan["mesh"]}
    if list(planned.items()) != list(layout.sizes.items()):
        raise ValueError(f"the plan is for the mesh {planned}, not for {layout.sizes}")
    if plan["options"].get("target") != "torch":
        raise ValueError("the plan was not made with --target torch")


def _shardplan(*words: str) -> str:
    """Gives its warnings."""
    packaged = Path(__file__).parent.parent / "shardplan_program" / "shardplan"
    program = os.environ.get("SHARDPLAN") or (str(packaged) if packaged.exists() else "shardplan")
    try:
        done = subprocess.run([program, *words], capture_output=True, encoding="utf-8", check=False)
    except FileNotFoundError:
        raise FileNotFoundError(f"cannot run {program}: put it on the PATH, or set SHARDPLAN to its path") from None
    if done.returncode:
        raise ShardplanError(done.stderr.strip() or done.stdout.strip(), done.returncode)
    return done.stderr.strip()
